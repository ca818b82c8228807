"""The ops that graph_transforms' `quantize_nodes` emits, on codes that travel with their range."""

from __future__ import annotations

import functools

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.array.joining import concat_shape
from tflower.ops.array.reshaping import reshape
from tflower.ops.core.registry import (
    SHAPE_RULES,
    Computed,
    bind,
    evaluation,
    no_gradient,
    shape_rule,
)
from tflower.ops.core.rounding import round_away
from tflower.ops.core.shapes import same_shape
from tflower.ops.math.matmul import flips
from tflower.ops.media.resizing import pixels_around, source_positions
from tflower.ops.nn.conv import conv
from tflower.ops.nn.pooling import average_pool, max_pool
from tflower.ops.quantized.codes import (
    Codes,
    code_of,
    decode,
    encode,
    step_size,
    value_of,
    widening,
)
from tflower.ops.quantized.fake_quantization import channel_shape, steps_per_unit

PRODUCTS = ("tf.QuantizedConv2D", "tf.QuantizedMatMul", "tf.QuantizedMul")
POOLS = ("tf.QuantizedMaxPool", "tf.QuantizedAvgPool")
RECTIFIERS = {"tf.QuantizedRelu": None, "tf.QuantizedRelu6": 6.0}
HEADROOM = {"tf.QuantizedAdd": 2**14, "tf.QuantizedBiasAdd": 2**17}
"""How many times wider than its operands' ranges a sum's range is."""

_SCALARS: list[Shape] = [(), ()]
_FRACTION_BITS = 16


def result_codes(op: Op) -> Codes:
    return Codes.of(op.results[0].dtype.numpy)


def _scalars(*ends: Array) -> list[Array]:
    return [end.reshape(()) for end in ends]


shape_rule("tf.Dequantize")(same_shape)


@shape_rule("tf.QuantizeV2")
def quantize_shapes(x: Value, low: Value, high: Value, *, axis: int) -> list[Shape | None]:
    ends = () if axis == -1 or low.shape == (1,) else low.shape
    return [x.tensor_type.shape, ends, ends]


@shape_rule(*RECTIFIERS, "tf.QuantizedBiasAdd", "tf.Requantize", "tf.QuantizeDownAndShrinkRange")
def same_shape_with_range(x: Value, *others: Value) -> list[Shape | None]:
    return [x.tensor_type.shape, *_SCALARS]


@shape_rule("tf.RequantizationRange")
def range_shapes(*operands: Value) -> list[Shape]:
    return _SCALARS


@shape_rule(
    *PRODUCTS, *POOLS, "tf.QuantizedAdd", "tf.QuantizedReshape", "tf.QuantizedResizeBilinear"
)
def float_op_shape_with_range(*operands: Value, op: Op) -> list[Shape]:
    rule = bind(SHAPE_RULES[op.name.replace("Quantized", "")], op)
    return [rule(*operands[: 1 if op.name in POOLS else 2]), *_SCALARS]


@shape_rule("tf.QuantizedConcat")
def concat_shape_with_range(axis: Value, *others: Value) -> list[Shape | None]:
    return [concat_shape(*others[: len(others) // 3], axis), *_SCALARS]


@evaluation("tf.QuantizeV2")
def quantize(
    x: Array,
    low: Array,
    high: Array,
    *,
    op: Op,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    ensure_minimum_range: float,
) -> list[Computed]:
    if (high < low).any():
        raise ValueError("the range ends below its start")
    codes, shape = result_codes(op), channel_shape(op, x.ndim) if low.size > 1 else []
    low, high = low.reshape(shape), high.reshape(shape)
    least_width = np.maximum(1, np.maximum(abs(low), abs(high))) * np.float32(ensure_minimum_range)
    low = np.minimum(low, 0)
    high = np.maximum(np.maximum(high, low + least_width), 0)
    if mode == "MIN_FIRST":
        stored = encode(x, codes, low, high)
    elif mode == "MIN_COMBINED":
        steps = (np.clip(x, low, high) - low) * (np.float32(codes.steps) / (high - low))
        stored = round_away(steps + codes.lowest) if codes.lowest else np.floor(steps + 0.5)
    else:
        first = codes.lowest + narrow_range
        scale = np.minimum(steps_per_unit(first, low), steps_per_unit(codes.highest, high))
        low, high = np.float32(first) / scale, np.float32(codes.highest) / scale
        steps = np.clip(x, low, high) * scale
        stored = np.rint(steps) if round_mode == "HALF_TO_EVEN" else round_away(steps)
    return [codes.clipped(stored), *(np.reshape(end, shape[:1]) for end in (low, high))]


@evaluation("tf.Dequantize")
def dequantize(
    x: Array, low: Array, high: Array, *, op: Op, mode: str, narrow_range: bool
) -> Computed:
    codes, shape = Codes.of(x.dtype), channel_shape(op, x.ndim) if low.size > 1 else []
    low, high = low.reshape(shape), high.reshape(shape)
    if mode == "MIN_FIRST":
        return decode(x, low, high)
    if mode == "MIN_COMBINED":
        return (x.astype(np.float32) - codes.lowest) * step_size(codes, low, high) + low
    step = high / codes.highest
    if codes.lowest:
        step = np.maximum(step, low / (codes.lowest + narrow_range))
    return x.astype(np.float32) * step


@evaluation("tf.RequantizationRange")
def used_range(x: Array, low: Array, high: Array) -> list[Array]:
    codes, (low, high) = Codes.of(x.dtype), _scalars(low, high)
    least = value_of(int(x.min(initial=codes.highest)), codes, low, high)
    most = value_of(int(x.max(initial=codes.lowest)), codes, low, high)
    return [np.array(end, np.float32) for end in (min(least, 0), most)]


@evaluation("tf.Requantize")
def requantize(
    x: Array, low: Array, high: Array, new_low: Array, new_high: Array, *, op: Op
) -> list[Computed]:
    """To quint8, TensorFlow computes in fixed point."""
    codes, width = result_codes(op), float(new_high - new_low)
    if codes.lowest or not width:
        return [encode(decode(x, low, high), codes, new_low, new_high), new_low, new_high]
    one = 1 << _FRACTION_BITS
    gain = int(codes.steps * one * float(high - low) / width)
    middle = int((low + high) / 2 * np.float32(codes.steps / width) * one)
    start = int(round_away(one * (float(new_low) * codes.steps) / width))
    fixed = (x.astype(np.int64) * gain >> 32) + (middle - start + one // 2)
    return [codes.clipped(fixed >> _FRACTION_BITS), new_low, new_high]


@evaluation("tf.QuantizeDownAndShrinkRange")
def requantize_to_used_range(x: Array, low: Array, high: Array, *, op: Op) -> list[Computed]:
    new_low, new_high = used_range(x, low, high)
    return requantize(x, low, high, new_low, new_high, op=op)


@evaluation(*PRODUCTS)
def product(a: Array, b: Array, *ends: Array, op: Op) -> list[Computed]:
    """Exact, as float64 holds any sum that int32 does."""
    low_a, high_a, low_b, high_b = _scalars(*ends)
    codes_a, codes_b, codes = Codes.of(a.dtype), Codes.of(b.dtype), result_codes(op)
    a = a.astype(np.float64) - code_of(0, codes_a, low_a, high_a)
    b = b.astype(np.float64) - code_of(0, codes_b, low_b, high_b)
    if op.name == "tf.QuantizedMatMul":
        flip_a, flip_b = flips(op)
        sums = (a.T if flip_a else a) @ (b.T if flip_b else b)
    else:
        sums = a * b if op.name == "tf.QuantizedMul" else conv(a, b, op=op)
    step = step_size(codes_a, low_a, high_a) * step_size(codes_b, low_b, high_b)
    return [codes.clipped(sums), step * np.float32(codes.lowest), step * np.float32(codes.highest)]


@evaluation(*HEADROOM)
def add(a: Array, b: Array, *ends: Array, op: Op) -> list[Computed]:
    low_a, high_a, low_b, high_b = _scalars(*ends)
    codes = result_codes(op)
    limit = np.array(max(high_a, high_b, -low_a, -low_b) * HEADROOM[op.name], np.float32)
    terms = [(a, low_a, high_a), (b, low_b, high_b)]
    if op.name == "tf.QuantizedBiasAdd":
        wide = [encode(decode(*term), codes, -limit, limit) for term in terms]
        return [sum(wide) + code_of(0, codes, -limit, limit), -limit, limit]

    def widened(x: Array, low: Array, high: Array) -> Computed:
        if x.size == 1 and a.size + b.size > 2:
            return code_of(value_of(x.item(), Codes.of(x.dtype), low, high), codes, -limit, limit)
        start, step = widening(Codes.of(x.dtype), low, high, limit)
        return start + x.astype(np.int64) * step

    total = widened(*terms[0]) + widened(*terms[1])
    return [np.reshape(total, np.broadcast_shapes(a.shape, b.shape)), -limit, limit]


@evaluation(*RECTIFIERS)
def rectify(x: Array, low: Array, high: Array, *, op: Op) -> list[Computed]:
    codes, ceiling = Codes.of(x.dtype), RECTIFIERS[op.name]
    top = codes.highest if ceiling is None else code_of(ceiling, codes, low, high)
    return [np.clip(x, *codes.clipped([code_of(0, codes, low, high), top])), low, high]


@evaluation("tf.QuantizedReshape")
def reshape_codes(x: Array, target: Array, low: Array, high: Array) -> list[Computed]:
    return [reshape(x, target), *_scalars(low, high)]


@evaluation(*POOLS)
def pool(x: Array, low: Array, high: Array, *, op: Op) -> list[Computed]:
    if op.name == "tf.QuantizedMaxPool":
        return [max_pool(x, op=op), low, high]
    return [np.trunc(average_pool(x.astype(np.float64), op=op)), low, high]


@evaluation("tf.QuantizedConcat")
def concat(axis: Array, *operands: Array, op: Op) -> list[Computed]:
    count, codes = len(operands) // 3, result_codes(op)
    lows, highs = _scalars(*operands[count : 2 * count]), _scalars(*operands[2 * count :])
    low, high = (
        np.minimum(functools.reduce(np.minimum, lows), 0),
        functools.reduce(np.maximum, highs),
    )
    if codes.lowest:
        high = np.maximum(-low, abs(high))
        low = -high
    parts = [
        x if (start, end) == (low, high) else encode(decode(x, start, end), codes, low, high)
        for x, start, end in zip(operands[:count], lows, highs, strict=True)
    ]
    return [np.concatenate(parts, axis.item()), low, high]


def blending_unit(codes: Codes) -> int:
    """The fixed-point 1 of QuantizedResizeBilinear."""
    return 1 << (30 if codes.is_wide else 7)


@evaluation("tf.QuantizedResizeBilinear")
def resize_bilinear(
    x: Array, size: Array, low: Array, high: Array, *, align_corners: bool, half_pixel_centers: bool
) -> list[Computed]:
    if x.dtype.kind == "f":
        raise ValueError("the images must be quint8 or qint32")
    one = blending_unit(Codes.of(x.dtype))

    def neighbours(images: Array, axis: int) -> tuple[Array, Array, Array]:
        old = images.shape[axis]
        at = source_positions(old, int(size[axis - 1]), align_corners, half_pixel_centers)
        before, after, share = pixels_around(images, axis, at - half_pixel_centers / 2)
        return before, after - before, (share * one).astype(np.int64)

    def scaled_down(fixed: Array) -> Computed:
        return np.sign(fixed) * (np.abs(fixed) // one)

    left, rise, weights = neighbours(x.astype(np.int64), 2)
    top, rise, weights = neighbours(left * one + rise * weights, 1)
    return [scaled_down(top + scaled_down(rise) * weights + one // 2), low, high]


# Their only floats are the ends of ranges.
no_gradient(
    *PRODUCTS, *POOLS, *RECTIFIERS, *HEADROOM, "tf.Dequantize", "tf.QuantizeDownAndShrinkRange",
    "tf.QuantizeV2", "tf.QuantizedConcat", "tf.QuantizedReshape", "tf.QuantizedResizeBilinear",
    "tf.RequantizationRange", "tf.Requantize",
)  # fmt: skip
