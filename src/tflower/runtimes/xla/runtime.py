"""XLA, as verification's runtime."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tflower.backends.stablehlo import writer, xla
from tflower.backends.stablehlo.state import state_arguments, state_results
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.symbols import symbol_table
from tflower.ir.types import Array, TensorType
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed, Run, Runtime

T = TypeVar("T")


class Xla(Runtime):
    name = "XLA"
    cost_of_new_sizes = 60_000

    def __init__(self, module: Op, file: Path | None = None) -> None:
        super().__init__(module, file)
        [(key, self._function)] = self.functions.items()
        self.reset = f"{key}/reset" if state_arguments(self._function) else None

    def obstacle(self) -> str:
        return "" if xla.is_installed() else f"JAX is not installed ({xla.INSTALL})"

    def takes_empty(self, key: str, name: str, axis: int) -> bool:
        """Refinement refuses what takes a row of an empty axis, even where it would not run."""
        names = (op.name for op in self._function.walk())
        return not any(
            name.endswith(("gather", "dynamic_slice", "_update_slice")) for name in names
        )

    def observable(self, function: Op) -> list[Value]:
        return [value for op in function.body for value in op.results]

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        code = self.file.read_bytes() if self.file else writer.text_of(self._function).encode()
        device, is_dynamic = xla.Device("cpu"), writer.is_dynamic(self._function)

        @functools.cache
        def compiled(*types: TensorType) -> Any:
            return device.compile(xla.refined(code, types) if is_dynamic else code)

        def run(key: str, feed: Feed) -> dict[str, Array]:
            if key == self.reset:
                state[:] = initial
                return {}
            arguments = [*(feed[name] for name in named_inputs(self._function)), *state]
            try:
                executable = compiled(*map(xla.type_of, arguments))
                arrays = within(seconds, functools.partial(device.run, executable, arguments))
            except TimeoutError:
                raise Failure(f"XLA gave no result in {seconds:.0f} s") from None
            except xla.XlaError as fault:
                raise Failure(f"XLA cannot run the module: {fault}") from None
            results = dict(zip(named_outputs(self._function), arrays, strict=True))
            state[:] = [results[name] for name in state_results(self._function).values()]
            return results

        symbols, names = symbol_table(self.module), state_arguments(self._function).values()
        state = list(initial := [symbols[name].attrs["value"].array() for name in names])
        yield run


def within(seconds: float, work: Callable[[], T]) -> T:
    """XLA cannot be interrupted, so a loop that never ends is left behind on its thread."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as fault:
            outcome.set_exception(fault)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
