"""XLA on the StableHLO that a model came with: the reference for what was imported from it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from tflower.backends.stablehlo import xla
from tflower.ir.types import Array
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed, Run
from tflower.runtimes.xla.runtime import within


class Original(ReadBack):
    """The interpreter hands each XlaCallModule to XLA, and runs only the tf ops around them."""

    name = "XLA"

    def obstacle(self) -> str:
        return "" if xla.is_installed() else f"JAX is not installed ({xla.INSTALL})"

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        def run(key: str, feed: Feed) -> dict[str, Array]:
            try:
                return within(seconds, functools.partial(unbounded, key, feed))
            except TimeoutError:
                raise Failure(f"XLA gave no result in {seconds:.0f} s") from None

        with super().start(seconds) as unbounded:
            yield run
