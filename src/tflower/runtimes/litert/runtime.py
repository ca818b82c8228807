"""What all runtimes of .tflite files share, and LiteRT on the CPU."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from tflower.backends.tflite import writer
from tflower.backends.tflite.builtins import TENSOR_TYPES
from tflower.backends.tflite.empty import may_be_empty
from tflower.backends.tflite.extremes.exact_forms import ONLY_TESTED
from tflower.backends.tflite.flex import flex_counts
from tflower.backends.tflite.lower.detection import without_leftovers
from tflower.backends.tflite.lstm import LSTM
from tflower.backends.tflite.state import INITIALIZES, RESETS_STATE
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.runtimes.litert import process
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed, Run, Runtime

_NODE = re.compile(r"Node (?:\w+ \()?number (\d+)")


class TfliteRuntime(Runtime):
    """It runs the file in a child process, with its `engine`."""

    engine: process.Engine

    def __init__(
        self, module: Op, file: Path | None = None, child: process.Process | None = None
    ) -> None:
        """A `child` saves starting a process for each file."""
        super().__init__(module, file)
        self._child = child
        self.functions = {k: f for k, f in self.functions.items() if INITIALIZES not in f.attrs}
        self.reset = next((k for k, f in self.functions.items() if RESETS_STATE in f.attrs), None)
        self.may_leak_state = any(op.name == LSTM for op in module.walk())
        self.keeps_infinity = all(ONLY_TESTED not in f.attrs for f in self.functions.values())

    def takes_empty(self, key: str, name: str, axis: int) -> bool:
        return may_be_empty(function := self.functions[key], named_inputs(function)[name], axis)

    def observable(self, function: Op) -> list[Value]:
        results = (value for op in writer.operators(function) for value in op.results)
        return [value for value in results if value.dtype in TENSOR_TYPES]

    def of(self, module: Op) -> Self:
        return type(self)(module, None, self._child)

    @contextmanager
    def warmed(self) -> Iterator[None]:
        before, self._child = self._child, process.Process(self.engine, self.file)
        try:
            yield
        finally:
            self._child.close()
            self._child = before

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        def run(key: str, feed: Feed) -> dict[str, Array]:
            function = self.functions[key]
            try:
                return without_leftovers(function, self._call(child, file, key, feed, seconds))
            except Failure as failure:
                number, ops = _NODE.search(str(failure)), writer.operators(function)
                if number and int(number[1]) < len(ops):
                    failure.location = ops[int(number[1])].location
                raise

        with self._loaded() as (child, file):
            yield run

    def _call(
        self, child: process.Process, file: Path, key: str, feed: Feed, seconds: float
    ) -> dict[str, Array]:
        return child.call(file, key, feed, seconds)

    @contextmanager
    def _loaded(self) -> Iterator[tuple[process.Process, Path]]:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tflower-"))
            child = self._child or stack.enter_context(closing(process.Process(self.engine)))
            file = self.file or Path(folder, "model.tflite")
            if not self.file:
                with file.open("wb") as stream:
                    writer.write(self.module, stream)
            stack.enter_context(child.holding(file))
            yield child, file


class LiteRT(TfliteRuntime):
    name = "LiteRT"
    kernels = "XNNPACK"
    engine = process.XNNPACK

    def obstacle(self) -> str:
        if flex_counts(self.module):
            return "the file needs the Flex delegate, which LiteRT's Python package lacks"
        if not process.is_installed():
            return "LiteRT is not installed (pip install ai-edge-litert)"
        return ""


class PlainLiteRT(LiteRT):
    """Without XNNPACK, as on a device that lacks it, or for the ops that a delegate leaves."""

    kernels = "the plain kernels"
    engine = process.PLAIN
    is_slow = True


class ReferenceLiteRT(PlainLiteRT):
    """Its kernels round alike whatever the sizes of their tensors, as a microcontroller's do."""

    kernels = "the reference kernels"
    engine = process.REFERENCE
