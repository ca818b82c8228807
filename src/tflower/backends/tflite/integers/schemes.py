"""Integer types for activations, and conversions between them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import declare, declare_quantized
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Unknown, Value
from tflower.ir.types import Array, QuantizedType, TensorType

declare("quantize", "f32")
declare("dequantize", "f16:3")
declare_quantized("quantize dequantize:2")
declare_quantized("quantize:2 dequantize:3", bits=16)

STEPS = 255
SMALLEST_SCALE = 1e-8
"""Below this, LiteRT overflows as it quantizes the 6 of a ReLU6."""
_SIGN_OFFSET = 128
_LARGEST_INT16 = 32767


def int8(scale: float, zero_point: int) -> QuantizedType:
    """The scale is rounded as the file will store it, so that equal types compare equal."""
    return QuantizedType(True, 8, types.f32, (float(np.float32(scale)),), (zero_point,))


def int16(scale: float) -> QuantizedType:
    """LiteRT's 16-bit kernels take no zero point."""
    return replace(int8(scale, 0), bits=16)


def starting_at(scale: float, lowest: int) -> QuantizedType:
    """The type whose least value is `lowest * scale`."""
    return int8(scale, -_SIGN_OFFSET - lowest)


def covering(low: float, high: float, bits: int = 8) -> QuantizedType:
    """The type that spans a range, widened to hold zero exactly."""
    low, high = min(low, 0), max(high, 0)
    if bits == 16:
        return int16(max(max(-low, high) / _LARGEST_INT16, SMALLEST_SCALE))
    scale = max((high - low) / STEPS, SMALLEST_SCALE)
    return starting_at(scale, round(low / scale))


def bounds(scheme: QuantizedType) -> tuple[float, float]:
    limits, [scale], [zero] = np.iinfo(scheme.storage.numpy), scheme.scales, scheme.zero_points
    return (limits.min - zero) * scale, (limits.max - zero) * scale


def with_sign(scheme: QuantizedType, signed: bool) -> QuantizedType:
    """The same values, stored as int8 or as uint8."""
    shift = _SIGN_OFFSET * (scheme.signed - signed)
    return replace(scheme, signed=signed, zero_points=(scheme.zero_points[0] + shift,))


def same_values(a: QuantizedType, b: QuantizedType) -> bool:
    return with_sign(a, b.signed) == b


def scheme_of(x: Value) -> QuantizedType:
    if not isinstance(element := x.tensor_type.element, QuantizedType):
        raise Unknown("a tensor is not quantized")
    return element


def scale_of(x: Value) -> float:
    return scheme_of(x).scales[0]


def typed(x: Value, scheme: QuantizedType) -> TensorType:
    return TensorType(x.tensor_type.shape, scheme)


def stored(values: Array, scheme: QuantizedType) -> Array:
    """The nearest stored values, under a scheme for the whole tensor or for each channel."""
    shape = [-1 if axis == scheme.axis else 1 for axis in range(values.ndim)]
    scales, zero_points = (np.reshape(x, shape) for x in (scheme.scales, scheme.zero_points))
    limits = np.iinfo(scheme.storage.numpy)
    nearest = np.clip(np.rint(values / scales) + zero_points, limits.min, limits.max)
    return np.asarray(nearest).astype(scheme.storage.numpy)


def constant(tf: TflBuilder, values: Array, scheme: QuantizedType) -> Value:
    return tf.const(Constant.of(stored(values, scheme), scheme))


def symmetric(bits: int, scales: Array, axis: int) -> QuantizedType:
    """For weights and biases, with one scale or one for each slice along `axis`."""
    steps = tuple(scales.astype(np.float32).tolist())
    return QuantizedType(
        True, bits, types.f32, steps, (0,) * len(steps), axis if len(steps) > 1 else None
    )


def before_sign_change(x: Value) -> Value:
    """The tensor that `x` is a copy of in the other signedness, or else `x`."""
    if change := x.producer("tfl.quantize"):
        [source] = change.operands
        if source.dtype is not types.f32 and same_values(scheme_of(source), scheme_of(x)):
            return source
    return x


def quantized(tf: TflBuilder, x: Value, scheme: QuantizedType) -> Value:
    """A float or quantized tensor, as `scheme`."""
    if x.dtype is not types.f32:
        x = before_sign_change(x)
        if scheme_of(x) == scheme:
            return x
        rounding = x.producer("tfl.quantize") if same_values(scheme_of(x), scheme) else None
        if rounding and rounding.operands[0].dtype is not types.i16:
            [x] = rounding.operands
    return tf.tfl("quantize", x, like=typed(x, scheme))


def dequantized(tf: TflBuilder, x: Value) -> Value:
    return tf.tfl("dequantize", x, like=TensorType(x.tensor_type.shape, types.f32))


def as_stored(array: Array, x: Value) -> Array:
    """Floats, for a tensor that may be quantized."""
    element = x.tensor_type.element
    needs_rounding = isinstance(element, QuantizedType) and array.dtype.kind == "f"
    return stored(array, scheme_of(x)) if needs_rounding else array


def as_real(array: Array, x: Value) -> Array:
    """The numbers that a tensor's stored values stand for."""
    if not isinstance(scheme := x.tensor_type.element, QuantizedType):
        return array
    real: Array = (array.astype(types.f32.numpy) - scheme.zero_points[0]) * scheme.scales[0]
    return real
