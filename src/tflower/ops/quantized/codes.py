"""The arithmetic of TensorFlow's legacy quantized tensors: integer codes, and a float range.

The kernels convert between codes and floats in two ways, one in float32 and one in float64. They
round differently, and a model's offsets depend on it, so both are here.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflower.ir import types
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.registry import Computed
from tflower.ops.core.rounding import round_away

PLAIN_INTEGERS = {
    ScalarType(f"!tf_type.q{plain.numpy.name}"): plain
    for plain in (types.i8, types.ui8, types.i16, types.ui16, types.i32)
}
LARGEST_FLOAT_IN_INT32 = float(2**31 - 128)


class Codes(NamedTuple):
    """What a quantized type can hold."""

    lowest: int
    highest: int

    @staticmethod
    def of(dtype: np.dtype[Any]) -> Codes:
        return Codes(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))

    @property
    def steps(self) -> int:
        return self.highest - self.lowest

    @property
    def is_wide(self) -> bool:
        """Whether there are more than float32 can tell apart."""
        return self.steps > 2**24

    def clipped(self, codes: Computed) -> Array:
        whole: Array = np.clip(np.asarray(codes, np.float64), self.lowest, self.highest)
        return whole.astype(np.int64)


def step_size(codes: Codes, low: Array, high: Array) -> Computed:
    return (high - low) / np.float32(codes.steps)


def encode(x: Array, codes: Codes, low: Array, high: Array) -> Array:
    scale = np.float32(0 if low == high else codes.steps / float(high - low))
    start = round_away(low * scale) - np.float32(codes.lowest)
    return codes.clipped(np.minimum(round_away(x * scale) - start, LARGEST_FLOAT_IN_INT32))


def decode(x: Array, low: Array, high: Array) -> Computed:
    codes = Codes.of(x.dtype)
    step = step_size(codes, low, high)
    start = low if low == high else round_away(low / step) * step
    return (start - np.float32(codes.lowest) * step) + x.astype(np.float32) * step


def _wide_range(codes: Codes, low: Array, high: Array) -> float:
    """The range, with one more step."""
    return float(high - low) * ((codes.steps + 1) / codes.steps)


def code_of(value: float, codes: Codes, low: Array, high: Array) -> int:
    """In float64. It may lie outside the type."""
    if low == high:
        return codes.lowest
    scale = (codes.steps + 1) / _wide_range(codes, low, high)
    return int(round_away(value * scale) - round_away(float(low) * scale)) + codes.lowest


def value_of(code: int, codes: Codes, low: Array, high: Array) -> float:
    """In float64, rounded to float32."""
    if low == high:
        return float(low)
    step = _wide_range(codes, low, high) / (codes.steps + 1)
    start = round_away(low / np.float32(step)) * np.float32(step)
    return float(np.float32(float(start) + (code - codes.lowest) * step))


def widening(codes: Codes, low: Array, high: Array, limit: Array) -> tuple[int, int]:
    """The start and the step that take 8-bit codes to 32-bit ones in [-limit, limit]."""
    wide = Codes.of(np.dtype(np.int32))
    zero, one = (code_of(value_of(code, codes, low, high), wide, -limit, limit) for code in (0, 1))
    return zero, one - zero
