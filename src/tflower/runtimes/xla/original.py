"""XLA on the StableHLO that a model came with: the reference for what was imported from it."""

from __future__ import annotations

import functools

from tflower.backends.stablehlo import xla
from tflower.ir.core import Op
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.runtime import Calls, Failure, Results
from tflower.runtimes.xla.runtime import within


class Original(ReadBack):
    """The interpreter hands each XlaCallModule to XLA, and runs only the tf ops around them."""

    name = "XLA"

    def __init__(self, module: Op) -> None:
        super().__init__(module, lambda: module)

    def obstacle(self) -> str:
        return "" if xla.is_installed() else f"JAX is not installed ({xla.INSTALL})"

    def run(self, calls: Calls, timeout: float) -> Results:
        try:
            return within(timeout, functools.partial(super().run, calls, timeout))
        except TimeoutError:
            raise Failure(f"XLA gave no result in {timeout:.0f} s") from None
