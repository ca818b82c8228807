"""Keras on the model that it loaded: the reference for what was imported from it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.types import Array
from tflower.runtimes.keras.traced import Engine, State
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed, Run, Runtime


class Keras(Runtime):
    name = "Keras"

    def __init__(self, module: Op, engine: Engine) -> None:
        super().__init__(module)
        self._engine = engine

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        state: State = {}

        def run(signature: str, feed: Feed) -> dict[str, Array]:
            nonlocal state
            try:
                outputs, state = self._engine.run(feed, state, seconds)
            except Error as failure:
                raise Failure(failure.diagnostics[0].message) from None
            return outputs

        yield run
