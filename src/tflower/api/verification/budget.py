"""Bounds the work that a generated input may cause.

A model may take a scale or a count as an input. A made-up value can then ask for a huge tensor, or
for a loop that never ends.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ops.inference import result_sizes

_ELEMENTS = 1 << 25
_STEPS = 200_000
_PASSES_OVER_DATA = 100
_LONGEST_SHAPE = 16


class Budget:
    """Called before each op. It allows for the model's own size, and well beyond."""

    def __init__(self, *modules: Op) -> None:
        ops = [op for module in modules for op in module.walk()]
        sizes = [math.prod(x.static_shape) for op in ops for x in op.results if x.is_static]
        sizes += [x.size for op in ops if isinstance(x := op.attrs.get("value"), Constant)]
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
