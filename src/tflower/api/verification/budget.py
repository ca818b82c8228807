"""Bounds the work that a generated input may cause.

A model may take a scale or a count as an input. A made-up value can then ask for a huge tensor, or
for a loop that never ends.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op
from tflower.ops.inference import result_sizes

_ELEMENTS = 1 << 25
_STATED_ELEMENTS = 1 << 26
_STEPS, _STEPS_ON_GIVEN_INPUTS = 200_000, 1_000_000
_PASSES_OVER_DATA = 100
_LONGEST_SHAPE = 16


class Budget:
    """Called before each op. It allows for the model's own size, and well beyond."""

    def __init__(self, *modules: Op) -> None:
        ops = [op for module in modules for op in module.walk()]
        sizes = [math.prod(x.static_shape) for op in ops for x in op.results if x.is_static]
        constants = [x for op in ops if isinstance(x := op.attrs.get("value"), Constant)]
        # A shape or a splat can claim any size, but weights take room in the model's files.
        sizes = [min(size, _STATED_ELEMENTS) for size in (*sizes, *(x.size for x in constants))]
        sizes += [x.size for x in constants if x.size > SMALL and x.single_value() is None]
        self._most_elements = max(_ELEMENTS, 4 * max(sizes, default=0))
        self._most_steps = _STEPS + 10 * len(ops)
        self._most_work = _PASSES_OVER_DATA * (_ELEMENTS + sum(sizes))
        self.overruns = 0
        self.start()

    def start(self) -> None:
        self._steps = self._work = 0

    def __call__(self, op: Op, operands: Sequence[Any]) -> None:
        arrays = [x for x in operands if isinstance(x, np.ndarray)]
        sizes = [x.size for x in arrays]
        sizes += [math.prod(x.static_shape) for x in op.results if x.is_static]
        if any(x.dtype.kind == "i" and x.size <= _LONGEST_SHAPE for x in arrays):
            sizes += result_sizes(op, operands)
        self._steps, self._work = self._steps + 1, self._work + sum(sizes)
        if max(sizes, default=0) > self._most_elements:
            self._overrun(f"a tensor would have {max(sizes):,} elements")
        if self._steps > self._most_steps or self._work > self._most_work:
            self._overrun("the model runs for too long")

    def _overrun(self, why: str) -> None:
        self.overruns += 1
        raise ValueError(why)


class StepLimit:
    """For inputs that the user gave, where only a loop that never ends is in doubt."""

    def __init__(self, module: Op) -> None:
        self.steps_left = _STEPS_ON_GIVEN_INPUTS + 10 * len(module.walk())

    def __call__(self, op: Op, operands: Sequence[Any]) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise ValueError("the model runs for too long")
