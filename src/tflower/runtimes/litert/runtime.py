"""What all runtimes of .tflite files share, and LiteRT on the CPU."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from tflower.backends.tflite import writer
from tflower.backends.tflite.builtins import TENSOR_TYPES
from tflower.backends.tflite.empty import may_be_empty
from tflower.backends.tflite.extremes.exact_forms import ONLY_TESTED
from tflower.backends.tflite.flex import OPAQUE, flex_counts, uses_files
from tflower.backends.tflite.lower.detection import without_leftovers
from tflower.backends.tflite.lstm import LSTM
from tflower.backends.tflite.state import INITIALIZES, RESETS_STATE
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.core import Op, Value
from tflower.ir.dims import unknowns_in
from tflower.ir.types import Array, none
from tflower.runtimes.litert import process
from tflower.runtimes.runtime import SECONDS_PER_CALL, Calls, Failure, Feed, Results, Run, Runtime

_NODE = re.compile(r"Node (?:\w+ \()?number (\d+)")


class _EarlyCall(NamedTuple):
    key: str
    feed: Feed
    outputs: Future[dict[str, Array]]


def _as_in_source(function: Op, outputs: dict[str, Array]) -> dict[str, Array]:
    narrowed = (name for name in function.attrs.get(tfl.NARROWED, ()) if name in outputs)
    return without_leftovers(function, outputs) | {x: outputs[x].astype("int64") for x in narrowed}


def _is_bounded(function: Op) -> bool:
    """Whether the inputs' sizes decide all the work, so that an unvetted feed cannot add to it."""
    if any(op.regions for op in function.body):
        return False
    inputs = function.body.arguments
    values = [*inputs, *(x for op in function.body for x in op.results if x.type is not none)]
    if not all(x.has_rank for x in values):
        return False
    given, sizes = ({size for x in side for size in x.shape} for side in (inputs, values))
    return all(unknowns_in(size) <= given for size in sizes)


class TfliteRuntime(Runtime):
    """It runs the file in a child process, with its `engine`."""

    engine: process.Engine
    runs_beside = True
    _spare: process.Process | None = None
    _pool: ThreadPoolExecutor | None = None
    """While it is warmed, this waits for the calls that are made early."""
    _loading: Future[dict[str, Array]] | None = None

    def __init__(
        self, module: Op, file: Path | None = None, child: process.Process | None = None
    ) -> None:
        """A `child` saves starting a process for each file."""
        super().__init__(module, file)
        self._child, self._uses_files = child, uses_files(module)
        self._early: list[_EarlyCall] = []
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

    def are_identical(self, key: str, other: str) -> bool:
        """As they are stored, but for the names of tensors. Weights must be the same buffers."""
        model = writer.ModelWriter(self.module).model
        found = [
            (
                (signature.inputs, signature.outputs, graph.inputs, graph.outputs, graph.operators),
                [vars(tensor) | {"name": ""} for tensor in graph.tensors],
            )
            for signature in model.signatures
            if signature.key in (key, other)
            for graph in [model.subgraphs[signature.subgraph]]
        ]
        return len(found) == 2 and found[0] == found[1]

    def adopt(self, child: process.Process) -> None:
        """A process of its engine that has started already, for the next `warmed` to use up."""
        self._spare = child

    @contextmanager
    def warmed(self) -> Iterator[None]:
        before, self._pool = self._child, ThreadPoolExecutor(1)
        self._child = child = self._spare or process.Process(self.engine, self.file)
        if self._spare and self.file:
            self._loading = self._pool.submit(child.ask, self.file, "prepare")
        try:
            yield
        finally:
            self._pool.shutdown(wait=False)
            child.close()  # Any call that still waits then fails at once.
            self._child, self._early = before, []
            self._pool = self._spare = self._loading = None

    def foresee(self, calls: Calls) -> None:
        if not (self._pool and self._child and self.file and self._were_foreseen(calls)):
            return
        for key, feed in calls[len(self._early) :]:
            if not _is_bounded(self.functions[key]):
                return
            call = self._call, self._child, self.file, key, feed, SECONDS_PER_CALL
            self._early.append(_EarlyCall(key, feed, self._pool.submit(*call)))

    def _were_foreseen(self, calls: Calls) -> bool:
        """Whether they start with all the calls that have been begun."""
        begun = [(call.key, id(call.feed)) for call in self._early]
        return begun == [(key, id(feed)) for key, feed in calls[: len(begun)]]

    def run(self, calls: Calls, timeout: float = SECONDS_PER_CALL) -> Results:
        if not self._were_foreseen(calls):  # The source rejected a feed.
            assert self._child and self.file
            early, self._early = self._early, []
            wait([call.outputs for call in early if not call.outputs.cancel()])
            with suppress(Failure):
                self._child.call(self.file, None, {})
        return super().run(calls, timeout)

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        def run(key: str, feed: Feed) -> dict[str, Array]:
            function = self.functions[key]
            try:
                if early:
                    begun = early.pop(0)
                    assert begun.key == key and begun.feed is feed
                    return _as_in_source(function, begun.outputs.result())
                return _as_in_source(function, self._call(child, file, key, feed, seconds))
            except Failure as failure:
                number, ops = _NODE.search(str(failure)), writer.operators(function)
                if number and int(number[1]) < len(ops):
                    failure.location = ops[int(number[1])].location
                raise

        early, self._early = self._early, []
        wait(filter(None, [self._loading, *(call.outputs for call in early)]))
        with self._loaded() as (child, file):
            yield run

    def _call(
        self, child: process.Process, file: Path, key: str, feed: Feed, seconds: float
    ) -> dict[str, Array]:
        if self._uses_files:
            raise Failure("the model reads or writes paths of its own choice, so it is not run")
        outputs = child.call(file, key, feed, seconds)
        self.cpu_seconds = child.cpu_seconds
        return outputs

    @contextmanager
    def _loaded(self) -> Iterator[tuple[process.Process, Path]]:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tflower-"))
            if not (child := self._child) or child.has_ended:
                child = stack.enter_context(closing(process.Process(self.engine)))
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
        if any(OPAQUE in op.attrs for op in self.module.walk()):
            return "the file has custom ops, whose kernels are the app's"
        if flex_counts(self.module):
            return (
                "the file needs the Flex delegate, which LiteRT's Python package lacks "
                "(install tensorflow-cpu==2.15.1 in another Python, and name that with "
                "--runtime-python)"
            )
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


class DeviceRuntime(TfliteRuntime):
    """The runtime that a file was made for. LiteRT's CPU has run the file first."""

    is_slow = is_device = True
    only_compiles = False
    """It gives no results, and has `compile` in place of `start`."""

    def compile(self) -> int:
        """Returns how many ops are left to the CPU. Raises Failure."""
        with self._loaded() as (child, file):
            count: int = child.ask(file, "compile")["cpu_ops"]
            return count
