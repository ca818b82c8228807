"""Between stored integers and the real numbers that they stand for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.types import Array, QuantizedType, TensorType
from tflower.ops.core.builder import TfBuilder


def stored_type(type: TensorType) -> TensorType:
    """Without the scale. NumPy computes poorly on fewer than 8 bits, so those are held in 8."""
    if not isinstance(scheme := type.element, QuantizedType):
        return type.erased
    narrow = types.i8 if scheme.signed else types.ui8
    return TensorType(type.erased.shape, scheme.storage if scheme.bits >= 8 else narrow)


def _along_axis(numbers: Sequence[float], type: TensorType, scheme: QuantizedType) -> Array:
    if scheme.axis is None:
        return np.array(numbers[0], np.float32)
    later_axes = len(type.shape or ()) - scheme.axis - 1
    return np.array(numbers, np.float32).reshape(-1, *[1] * later_axes)


def to_real(tf: TfBuilder, x: Value, type: TensorType) -> Value:
    if not isinstance(scheme := type.element, QuantizedType):
        return x
    x = tf.cast(x, types.f32)
    if any(scheme.zero_points):
        x = tf.Sub(x, _along_axis(scheme.zero_points, type, scheme))
    return tf.Mul(x, _along_axis(scheme.scales, type, scheme))


def to_stored(tf: TfBuilder, x: Value, type: TensorType) -> Value:
    """The kernels saturate at the limits of the storage, even where the type states narrower."""
    if not isinstance(scheme := type.element, QuantizedType) or not x.dtype.is_float:
        return tf.cast(x, stored_type(type).dtype)
    steps = tf.Round(tf.RealDiv(tf.cast(x, types.f32), _along_axis(scheme.scales, type, scheme)))
    # In float64, since float32 cannot hold the greatest int32.
    steps = tf.cast(steps, types.f64 if scheme.bits > 16 else types.f32)
    if any(scheme.zero_points):
        steps = tf.AddV2(steps, _along_axis(scheme.zero_points, type, scheme))
    lowest = -(1 << scheme.bits - 1) if scheme.signed else 0
    steps = tf.Minimum(tf.Maximum(steps, float(lowest)), float(lowest + (1 << scheme.bits) - 1))
    return tf.cast(steps, stored_type(type).dtype)


def rounded(tf: TfBuilder, x: Value, type: TensorType) -> Value:
    """The nearest real numbers that the type can hold."""
    return to_real(tf, to_stored(tf, x, type), type)


def as_symmetric(type: TensorType) -> TensorType:
    """int8 with the same scales, and no zero points."""
    if not isinstance(scheme := type.element, QuantizedType):
        raise ValueError("its integer weights have no scale")
    zeros = (0,) * len(scheme.scales)
    return TensorType(
        type.shape, QuantizedType(True, 8, types.f32, scheme.scales, zeros, scheme.axis)
    )
