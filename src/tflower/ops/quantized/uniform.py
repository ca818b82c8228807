"""The ops on codes that have a scale and a zero point, with the arithmetic of their CPU kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array, ScalarType, TensorType
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, no_gradient, shape_rule
from tflower.ops.core.rounding import build_round_away, round_away
from tflower.ops.core.shapes import broadcast, same_shape
from tflower.ops.math.exact_products import exact_product
from tflower.ops.quantized.codes import LARGEST_FLOAT_IN_INT32, Codes
from tflower.ops.xla.expansion import dimension_numbers
from tflower.ops.xla.products import Convolution

_DOT, _CONVOLUTION = "tf.UniformQuantizedDot", "tf.UniformQuantizedConvolution"
_HYBRIDS = (f"{_DOT}Hybrid", f"{_CONVOLUTION}Hybrid")
_IN_GROUPS = "groups of examples are not supported"
_BYTE, _WORD = Codes.of(np.dtype(np.int8)), Codes.of(np.dtype(np.int32))

shape_rule(
    "tf.UniformDequantize", "tf.UniformQuantize", "tf.UniformRequantize",
    "tf.UniformQuantizedClipByValue",
)(same_shape)  # fmt: skip
shape_rule("tf.UniformQuantizedAdd")(lambda a, b, *scales: broadcast(a.shape, b.shape))
shape_rule(_DOT, _HYBRIDS[0])(lambda a, b, *scales: (a.shape[0], b.shape[1]))
no_gradient(*_HYBRIDS)


def _sizes_along(axis: int, rank: int) -> list[int]:
    """The shape in which one number for each place on an axis broadcasts. -1 is no axis."""
    return [-1] + [1] * (rank - 1 - axis) if axis >= 0 else []


def _layout(op: Op, side: str, rank: int) -> list[int]:
    return _sizes_along(attribute(op, f"{side}quantization_axis"), rank)


def _shaped(sizes: list[int], *parameters: Array) -> list[Array]:
    return [x.reshape(sizes if x.ndim else ()) for x in parameters]


def _build_shaped(tf: TfBuilder, sizes: list[int], *parameters: Value) -> list[Value]:
    return [tf.Reshape(x, sizes) if x.rank else x for x in parameters]


def _range(op: Op, side: str = "") -> Codes:
    return Codes(*(op.attrs[f"{side}quantization_{end}_val"] for end in ("min", "max")))


def _clamped(tf: TfBuilder, x: Value, codes: Codes) -> Value:
    highest = min(codes.highest, LARGEST_FLOAT_IN_INT32) if x.dtype.is_float else codes.highest
    return tf.Maximum(tf.Minimum(x, highest), codes.lowest)


def _centred(tf: TfBuilder, x: Value, zero: Value, dtype: ScalarType) -> Value:
    return tf.Sub(tf.cast(x, dtype), tf.cast(zero, dtype))


def _codes(x: Array, inverse: Array, zero: Array, codes: Codes) -> Array:
    return codes.clipped(np.floor(x * inverse + np.float32(0.5)).astype(float) + zero)


def _build_codes(tf: TfBuilder, x: Value, inverse: Value, zero: Value, codes: Codes) -> Value:
    steps = tf.Floor(tf.AddV2(tf.Mul(x, inverse), 0.5))
    if codes.is_wide:
        steps = tf.cast(_clamped(tf, steps, _WORD), types.i64)
    return _clamped(tf, tf.AddV2(steps, tf.cast(zero, steps.dtype)), codes)


@evaluation("tf.UniformQuantize")
def quantize(x: Array, *parameters: Array, op: Op) -> Array:
    scale, zero = _shaped(_layout(op, "", x.ndim), *parameters)
    return _codes(x, 1 / scale, zero, _range(op))


@decomposition("tf.UniformQuantize")
def quantize_by_arithmetic(tf: TfBuilder, op: Op) -> Outcome:
    x, *parameters = op.operands
    scale, zero = _build_shaped(tf, _layout(op, "", x.rank), *parameters)
    return tf.cast(_build_codes(tf, x, tf.RealDiv(1, scale), zero, _range(op)), op.result.dtype)


@evaluation("tf.UniformDequantize")
def dequantize(x: Array, *parameters: Array, op: Op) -> Computed:
    scale, zero = _shaped(_layout(op, "", x.ndim), *parameters)
    return (x.astype(np.int32) - zero).astype(np.float32) * scale


@decomposition("tf.UniformDequantize")
def dequantize_by_arithmetic(tf: TfBuilder, op: Op) -> Outcome:
    x, *parameters = op.operands
    scale, zero = _build_shaped(tf, _layout(op, "", x.rank), *parameters)
    exact = types.i32 if Codes.of(x.dtype.numpy).is_wide else types.f32
    return tf.Mul(tf.cast(_centred(tf, x, zero, exact), types.f32), scale)


def _fixed_point(ratio: Array) -> tuple[Array, Array]:
    """A multiplier of 31 bits, and the power of two by which the product is then divided."""
    if not (np.isfinite(ratio) & (ratio > 0)).all():
        raise ValueError("its scales must be positive and finite")
    fraction, power = np.frexp(ratio)
    multiplier = round_away(fraction * 2.0**31).astype(np.int64)
    carry = multiplier >> 31
    multiplier, power = multiplier >> carry, power + carry
    multiplier = np.select([power < -31, power > 30], [0, _WORD.highest], multiplier)
    return multiplier, 1 << 31 - np.clip(power, -31, 30)


def _rescaled(x: Array, ratio: Array) -> Array:
    multiplier, divisor = _fixed_point(ratio)
    return _WORD.clipped((x.astype(np.int64) * multiplier + divisor // 2) // divisor)


def _build_rescaled(tf: TfBuilder, x: Value, ratio: Array) -> Value:
    """As int64."""
    try:
        multiplier, divisor = _fixed_point(ratio)
    except ValueError as fault:
        raise Unknown(str(fault)) from None
    x = tf.cast(x, types.i64)
    if (multiplier == divisor).all():
        return x
    return _clamped(tf, tf.FloorDiv(tf.AddV2(tf.Mul(x, multiplier), divisor // 2), divisor), _WORD)


def _build_result(tf: TfBuilder, op: Op, steps: Value, zero: Value) -> Value:
    codes = _clamped(tf, tf.AddV2(steps, tf.cast(zero, types.i64)), _range(op, "output_"))
    return tf.cast(codes, op.result.dtype)


def _addends(op: Op) -> list[tuple[int, str]]:
    return list(enumerate(["lhs_", "rhs_"] if op.name.endswith("Add") else ["input_"]))


@evaluation("tf.UniformRequantize", "tf.UniformQuantizedAdd")
def rescale_and_add(*operands: Array, op: Op) -> Array:
    count = len(addends := _addends(op))
    rank = max(x.ndim for x in operands[:count])
    unit, total = _shaped(_layout(op, "output_", rank), *operands[-2:])
    for index, side in addends:
        x, own = operands[index], operands[count + 2 * index :][:2]
        scale, zero = _shaped(_layout(op, side, x.ndim), *own)
        total = total + _rescaled(x.astype(np.int32) - zero, scale.astype(float) / unit)
    return _range(op, "output_").clipped(total)


@decomposition("tf.UniformRequantize", "tf.UniformQuantizedAdd")
def rescale_and_add_in_int64(tf: TfBuilder, op: Op) -> Outcome:
    count, terms = len(addends := _addends(op)), []
    unit, offset = _build_shaped(tf, _layout(op, "output_", op.result.rank), *op.operands[-2:])
    for index, side in addends:
        x, own = op.operands[index], op.operands[count + 2 * index :][:2]
        scale, zero = _build_shaped(tf, _layout(op, side, x.rank), *own)
        ratio = scale.array().astype(float) / unit.array()
        terms.append(_build_rescaled(tf, _centred(tf, x, zero, types.i32), ratio))
    return _build_result(tf, op, tf.AddV2(*terms) if count > 1 else terms[0], offset)


@evaluation("tf.UniformQuantizedClipByValue")
def clip(x: Array, *ends: Array, op: Op) -> Computed:
    low, high = _shaped(_layout(op, "", x.ndim), *ends[:2])
    return np.minimum(np.maximum(x, low), high)


@decomposition("tf.UniformQuantizedClipByValue")
def clip_as_integers(tf: TfBuilder, op: Op) -> Outcome:
    x, *ends = (tf.cast(y, types.i32) for y in op.operands[:3])
    low, high = _build_shaped(tf, _layout(op, "", x.rank), *ends)
    return tf.cast(tf.Minimum(tf.Maximum(x, low), high), op.result.dtype)


def _product(op: Op, rank: int) -> Convolution:
    """A product of matrices is a convolution with no spatial axis."""
    if op.name.startswith(_DOT):
        return Convolution([0, 1], [0, 1], [0, 1], (), (), (), 1, 1)
    n = dimension_numbers(op, "UniformQuantizedConvolutionDimensionNumbersAttr", "")
    if not n.input_spatial_dimensions:
        n.Clear()
        n.input_feature_dimension = n.kernel_input_feature_dimension = 1
        n.output_feature_dimension = 1
        for side in ("input", "kernel", "output"):
            getattr(n, f"{side}_spatial_dimensions").extend(range(2, rank))
    steps = (attribute(op, key) for key in ("window_strides", "lhs_dilation", "rhs_dilation"))
    groups = (attribute(op, f"{kind}_group_count") for kind in ("feature", "batch"))
    return Convolution.of(n, *(given or [1] * (rank - 2) for given in steps), *groups)


def _margins(op: Op, product: Convolution, x: Shape, weights: Shape) -> list[tuple[Dim, Dim]]:
    if op.attrs.get("padding") != "SAME":
        flat = op.attrs.get("explicit_padding") or [0, 0] * len(product.strides)
        return list(zip(flat[::2], flat[1::2], strict=True))
    margins: list[tuple[Dim, Dim]] = []
    for length, span, stride in product.extents(x, weights):
        if not isinstance(needed := (-(-length // stride) - 1) * stride + span - length, int):
            raise Unknown("its padding depends on an unknown size")
        margins.append((max(needed, 0) // 2, (max(needed, 0) + 1) // 2))
    return margins


@shape_rule(_CONVOLUTION, _HYBRIDS[1])
def convolved_shape(x: Value, weights: Value, *scales: Value, op: Op) -> Shape:
    product = _product(op, x.rank)
    return product.shape(x.shape, weights.shape, _margins(op, product, x.shape, weights.shape))


def _sums(op: Op, x: Array, weights: Array, zero: Array) -> Array:
    """x is already less its zero point."""
    product = _product(op, x.ndim)
    [zero] = _shaped(_sizes_along(product.filters[-1], x.ndim), zero)
    x, weights = x.astype(float), weights.astype(float) - zero
    if not product.strides:
        return np.asarray(x @ weights).astype(np.int32)
    margins = _margins(op, product, x.shape, weights.shape)
    return product.evaluate(x, weights, margins).astype(np.int32)


def _build_sums(tf: TfBuilder, op: Op, x: Value, weights: Value, zero: Value) -> Value:
    product = _product(op, x.rank)
    [zero] = _build_shaped(tf, _sizes_along(product.filters[-1], x.rank), zero)

    def multiply(a: Value, b: Value) -> Value:
        if not product.strides:
            return tf.MatMul(a, b)
        margins: Any = _margins(op, product, a.shape, b.shape)
        like = TensorType(op.result.shape, types.f32)
        return product.build(tf, a, b, tf.const(margins), like)

    weights = _centred(tf, weights, zero, types.f32)
    return exact_product(tf, multiply, x, weights, product.filters[:-1])


def _by_channel(op: Op, rank: int) -> list[int]:
    return _sizes_along(_product(op, rank).result[-1], rank)


@evaluation(_DOT, _CONVOLUTION)
def multiply(x: Array, weights: Array, scale: Array, zero: Array, *rest: Array, op: Op) -> Array:
    gain, _, unit, offset = _shaped(_by_channel(op, x.ndim), *rest)
    sums = _sums(op, x.astype(np.int32) - zero, weights, rest[1])
    ratio = scale.astype(float) * gain / unit
    return _range(op, "output_").clipped(_rescaled(sums, ratio) + offset)


@decomposition(_DOT, _CONVOLUTION)
def multiply_in_floats(tf: TfBuilder, op: Op) -> Outcome:
    x, weights, scale, zero, *rest = op.operands
    gain, _, unit, offset = _build_shaped(tf, _by_channel(op, x.rank), *rest)
    sums = _build_sums(tf, op, _centred(tf, x, zero, types.f32), weights, rest[1])
    ratio = scale.array().astype(float) * gain.array() / unit.array()
    return _build_result(tf, op, _build_rescaled(tf, sums, ratio), offset)


@evaluation(*_HYBRIDS)
def quantize_and_multiply(
    x: Array, weights: Array, gain: Array, zero: Array, *, op: Op
) -> Computed:
    """Each example is quantized to bytes over its own range."""
    product = _product(op, x.ndim)
    if product.batch_groups > 1:
        raise ValueError(_IN_GROUPS)
    axes = tuple(product.images[1:])
    low, high = (end(x, axes, keepdims=True, initial=0).astype(float) for end in (np.min, np.max))
    width = np.where(high - low < _BYTE.steps / np.finfo(np.float32).max, _BYTE.steps, high - low)
    scale, inverse = (y.astype(np.float32) for y in (width / _BYTE.steps, _BYTE.steps / width))
    offset = _BYTE.clipped(round_away(_BYTE.lowest - low / scale))
    sums = _sums(op, _codes(x, inverse, offset, _BYTE) - offset, weights, zero)
    [gain] = _shaped(_by_channel(op, x.ndim), gain)
    return sums.astype(np.float32) * scale.reshape(_sizes_along(product.result[0], x.ndim)) * gain


@decomposition(*_HYBRIDS)
def quantize_and_multiply_in_floats(tf: TfBuilder, op: Op) -> Outcome:
    x, weights, gain, zero = op.operands
    product = _product(op, x.rank)
    if product.batch_groups > 1:
        raise Unknown(_IN_GROUPS)
    low = tf.Minimum(tf.Min(x, product.images[1:], keep_dims=True), 0)
    width = tf.Sub(tf.Maximum(tf.Max(x, product.images[1:], keep_dims=True), 0), low)
    width = tf.SelectV2(tf.Less(width, _BYTE.steps / np.finfo(np.float32).max), _BYTE.steps, width)
    scale = tf.RealDiv(width, _BYTE.steps)
    offset = _clamped(tf, build_round_away(tf, tf.Sub(_BYTE.lowest, tf.RealDiv(low, scale))), _BYTE)
    codes = _build_codes(tf, x, tf.RealDiv(_BYTE.steps, width), offset, _BYTE)
    sums = tf.cast(_build_sums(tf, op, tf.Sub(codes, offset), weights, zero), types.f32)
    scale = tf.Reshape(scale, _sizes_along(product.result[0], x.rank))
    return tf.Mul(tf.Mul(sums, scale), *_build_shaped(tf, _by_channel(op, x.rank), gain))
