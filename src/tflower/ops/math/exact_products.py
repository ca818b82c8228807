"""Sums of products of bytes, computed exactly by the float32 kernels that every target has."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tflower.ir import types
from tflower.ir.core import Unknown, Value
from tflower.ir.types import ScalarType
from tflower.ops.core.builder import TfBuilder

_EXACT = 2**24
_LARGEST = 255
"""In magnitude: a byte, or the difference of two."""


def is_product_of_bytes(a: Value, b: Value, result: ScalarType) -> bool:
    """With a result that an int32 holds."""
    is_narrow = result.is_integer and result.numpy.itemsize <= 4
    return is_narrow and all(x.dtype in (types.i8, types.ui8) for x in (a, b))


def exact_product(
    tf: TfBuilder,
    product: Callable[[Value, Value], Value],
    x: Value,
    weights: Value,
    summed: Sequence[int],
) -> Value:
    """As int32. `summed` are the axes of the weights that each result adds up.

    Where a sum could be too large for float32, x is multiplied a few bits at a time.
    """
    x, weights = tf.cast(x, types.f32), tf.cast(weights, types.f32)
    if weights.constant is None:
        gain = _LARGEST * math.prod(weights.size_of(axis) for axis in summed)
    else:
        gain = int(np.abs(weights.array()).sum(tuple(summed), float).max(initial=1))
    if 2 * gain > _EXACT:
        raise Unknown("it adds up too many integers for float32 to hold")
    base = 1 << (_EXACT // max(gain, 1)).bit_length() - 1

    def by_digits(x: Value, largest: int) -> Value:
        if largest * gain <= _EXACT:
            return tf.cast(tf.Round(product(x, weights)), types.i32)
        high = tf.Floor(tf.Mul(x, 1 / base))
        low = by_digits(tf.Sub(x, tf.Mul(high, base)), base)
        return tf.AddV2(tf.Mul(by_digits(high, -(-largest // base)), base), low)

    return by_digits(x, _LARGEST)
