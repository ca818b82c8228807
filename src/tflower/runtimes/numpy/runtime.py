"""The interpreter, which is the usual reference, and runs the formats that we read back."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from tflower.dialects.tf_saved_model import bound_inputs
from tflower.interpreter.program import Guard
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.types import Array, TensorType
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed, Run, Runtime


class ReadBack(Runtime):
    name = "the interpreter"
    new_guard: Callable[[], Guard] | None = None
    """If set, it gives the guard of each call."""

    def __init__(self, module: Op, read: Callable[[], Op] | None = None) -> None:
        """`read` imports the file, with the same signatures. Without it, `module` itself runs."""
        super().__init__(module)
        self._read = read
        if any(map(bound_inputs, self.functions.values())):
            self.reset = max(self.functions, key=len) + "/reset"

    def of(self, module: Op) -> Self:
        other = type(self)(module)
        other.reset = self.reset
        return other

    def takes_empty(self, key: str, name: str, axis: int) -> bool:
        return True

    def observable(self, function: Op) -> list[Value]:
        return [
            value
            for op in function.body
            for value in op.results
            if isinstance(value.type, TensorType)
            and value.dtype not in (types.resource, types.variant)
        ]

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        def run(key: str, feed: Feed) -> dict[str, Array]:
            deadline, own = time.monotonic() + seconds, self.new_guard and self.new_guard()

            def guard(op: Op, operands: Sequence[Any]) -> Any:
                if time.monotonic() > deadline:
                    raise ValueError(f"there is no result after {seconds:.0f} s")
                return own and own(op, operands)

            if key == self.reset:
                session.state = {}
                return {}
            with self._failing():
                return session.run(key, feed, guard=guard)

        with self._failing():
            session = Session(self._read() if self._read else self.module)
        yield run

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except Error as failure:
            first = failure.diagnostics[0]
            lead = "the written model does not run: " if self._read else ""
            raise Failure(lead + first.message, first._location) from failure
