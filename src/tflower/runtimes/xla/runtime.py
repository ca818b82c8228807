"""XLA, as verification's runtime."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from tflower.backends.stablehlo import writer, xla
from tflower.backends.stablehlo.state import state_results
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.types import Array, TensorType
from tflower.runtimes.runtime import Calls, Failure, Results, Runtime


class Xla(Runtime):
    name = "XLA"

    def __init__(self, module: Op, file: Path, initial_state: Mapping[str, Array]) -> None:
        super().__init__(module)
        [(key, self._function)] = self.functions.items()
        self._file, self._initial_state = file, list(initial_state.values())
        self._new_state = list(state_results(self._function).values())
        self.reset = f"{key}/reset" if initial_state else None

    def obstacle(self) -> str:
        return "" if xla.is_installed() else f"JAX is not installed ({xla.INSTALL})"

    def run(self, calls: Calls, timeout: float) -> Results:
        return self._run(self._file.read_bytes(), calls, timeout)

    def run_module(self, calls: Calls, timeout: float) -> Results:
        return self._run(writer.text_of(self._function).encode(), calls, timeout)

    def observable(self, function: Op) -> list[Value]:
        return [value for op in function.body for value in op.results]

    def _run(self, code: bytes, calls: Calls, timeout: float) -> Results:
        device, is_dynamic = xla.Device("cpu"), writer.is_dynamic(self._function)

        @functools.cache
        def compiled(*types: TensorType) -> Any:
            return device.compile(xla.refined(code, types) if is_dynamic else code)

        state, results = self._initial_state, list[dict[str, Array]]()
        for key, feed in calls:
            if key == self.reset:
                state, results = self._initial_state, [*results, {}]
                continue
            arguments = [*(feed[name] for name in named_inputs(self._function)), *state]
            try:
                executable = compiled(*map(xla.type_of, arguments))
                arrays = _within(timeout, functools.partial(device.run, executable, arguments))
            except TimeoutError:
                raise Failure(f"XLA gave no result in {timeout:.0f} s", len(results)) from None
            except xla.XlaError as fault:
                raise Failure(f"XLA cannot run the module: {fault}", len(results)) from None
            results.append(dict(zip(named_outputs(self._function), arrays, strict=True)))
            state = [results[-1][name] for name in self._new_state]
        return results


def _within(seconds: float, work: Callable[[], list[Array]]) -> list[Array]:
    """XLA cannot be interrupted, so a loop that never ends is left behind on its thread."""
    outcome: Future[list[Array]] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as fault:
            outcome.set_exception(fault)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
