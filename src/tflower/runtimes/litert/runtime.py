"""LiteRT, as verification's runtime."""

from __future__ import annotations

import tempfile
from pathlib import Path

from tflower.backends.tflite import writer
from tflower.backends.tflite.builtins import TENSOR_TYPES
from tflower.backends.tflite.flex import flex_counts
from tflower.backends.tflite.lower.detection import without_leftovers
from tflower.backends.tflite.lstm import LSTM
from tflower.backends.tflite.state import INITIALIZES, RESETS_STATE
from tflower.ir.core import Op, Value
from tflower.ir.locations import UNKNOWN
from tflower.runtimes.litert import process
from tflower.runtimes.runtime import Calls, Failure, Results, Runtime


class LiteRT(Runtime):
    name = "LiteRT"

    def __init__(self, module: Op, file: Path) -> None:
        super().__init__(module)
        self._file = file
        self.functions = {k: f for k, f in self.functions.items() if INITIALIZES not in f.attrs}
        self.reset = next((k for k, f in self.functions.items() if RESETS_STATE in f.attrs), None)
        self.may_leak_state = any(op.name == LSTM for op in module.walk())

    def obstacle(self) -> str:
        if flex_counts(self.module):
            return "the file needs the Flex delegate, which LiteRT's Python package lacks"
        if not process.is_installed():
            return "LiteRT is not installed (pip install ai-edge-litert)"
        return ""

    def run(self, calls: Calls, timeout: float) -> Results:
        return self._run(self._file, calls, timeout)

    def run_module(self, calls: Calls, timeout: float) -> Results:
        with tempfile.TemporaryDirectory(prefix="tflower-") as folder:
            with (path := Path(folder, "probe.tflite")).open("wb") as file:
                writer.write(self.module, file)
            return self._run(path, calls, timeout)

    def observable(self, function: Op) -> list[Value]:
        results = (value for op in writer.operators(function) for value in op.results)
        return [value for value in results if value.dtype in TENSOR_TYPES]

    def defined(self, calls: Calls, results: Results) -> Results:
        """The results, less what is only left over in LiteRT's memory."""
        pairs = zip(calls, results, strict=True)
        return [without_leftovers(self.functions[key], found) for (key, _), found in pairs]

    def _run(self, file: Path, calls: Calls, timeout: float) -> Results:
        try:
            return self.defined(calls, process.run(file, calls, timeout))
        except process.RuntimeFailure as failure:
            operators = writer.operators(self.functions[calls[failure.call][0]])
            is_known = failure.operator is not None and failure.operator < len(operators)
            location = operators[failure.operator or 0].location if is_known else UNKNOWN
            raise Failure(str(failure), failure.call, location) from None
