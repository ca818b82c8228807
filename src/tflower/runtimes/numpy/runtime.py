"""The runtime for the formats that we read: the file is read back, and interpreted."""

from __future__ import annotations

import time
from collections.abc import Callable

from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.types import TensorType
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import Calls, Failure, Results, Runtime


class ReadBack(Runtime):
    name = "the interpreter"

    def __init__(self, module: Op, read: Callable[[], Op]) -> None:
        """`read` imports the file, with the same signatures as `module`."""
        super().__init__(module)
        self._read = read
        if any(map(bound_inputs, self.functions.values())):
            self.reset = max(self.functions, key=len) + "/reset"

    def run(self, calls: Calls, timeout: float) -> Results:
        return self._interpret(self._read, calls, timeout)

    def run_module(self, calls: Calls, timeout: float) -> Results:
        return self._interpret(lambda: self.module, calls, timeout)

    def observable(self, function: Op) -> list[Value]:
        return [
            value
            for op in function.body
            for value in op.results
            if isinstance(value.type, TensorType)
            and value.dtype not in (types.resource, types.variant)
        ]

    def _interpret(self, module: Callable[[], Op], calls: Calls, timeout: float) -> Results:
        results: Results = []
        deadline = time.monotonic() + timeout

        def keep_time(op: Op, operands: object) -> None:
            if time.monotonic() > deadline:
                raise ValueError(f"there is no result after {timeout:.0f} s")

        try:
            session = Session(module())
            for key, feed in calls:
                if key == self.reset:
                    session.state = {}
                results.append({} if key == self.reset else session.run(key, feed, guard=keep_time))
        except Error as failure:
            first = failure.diagnostics[0]
            message = f"the written model does not run: {first.message}"
            raise Failure(message, len(results), first._location) from failure
        return results
