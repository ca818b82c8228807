"""The legacy quantized ops, as float32 arithmetic on their codes.

Their ranges are usually measured as the model runs, which no integer kernel of TFLite allows. Each
result is a Cast of float codes, which the next op looks through.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.registry import decomposition
from tflower.ops.core.rounding import build_round_away, build_truncated
from tflower.ops.quantized.codes import LARGEST_FLOAT_IN_INT32, Codes, code_of
from tflower.ops.quantized.fake_quantization import build_steps_per_unit, channel_shape
from tflower.ops.quantized.legacy import (
    HEADROOM,
    POOLS,
    PRODUCTS,
    RECTIFIERS,
    blending_unit,
    result_codes,
)


class _Range(NamedTuple):
    """What the codes of one tensor mean."""

    codes: Codes
    low: Value
    high: Value


def _floats(tf: TfBuilder, x: Value) -> Value:
    cast = x.producer("tf.Cast")
    return tf.cast(cast.operands[0] if cast else x, types.f32)


def _read(tf: TfBuilder, x: Value, low: Value, high: Value) -> tuple[Value, _Range]:
    return _floats(tf, x), _Range(
        Codes.of(x.dtype.numpy), *(tf.reshape(e, ()) for e in (low, high))
    )


def _results(tf: TfBuilder, op: Op, x: Value, span: _Range) -> list[Value]:
    return [tf.cast(x, op.results[0].dtype), span.low, span.high]


def _clipped(tf: TfBuilder, x: Value, codes: Codes) -> Value:
    return tf.ClipByValue(x, float(codes.lowest), min(codes.highest, LARGEST_FLOAT_IN_INT32))


def _step(tf: TfBuilder, span: _Range) -> Value:
    return tf.RealDiv(tf.Sub(span.high, span.low), float(span.codes.steps))


def _scale(tf: TfBuilder, span: _Range) -> Value:
    return tf.DivNoNan(float(span.codes.steps), tf.Sub(span.high, span.low))


def _middle(tf: TfBuilder, span: _Range) -> Value:
    return tf.Mul(tf.AddV2(span.low, span.high), 0.5)


def _encode(tf: TfBuilder, x: Value, span: _Range) -> Value:
    scale = _scale(tf, span)
    start = tf.Sub(build_round_away(tf, tf.Mul(span.low, scale)), float(span.codes.lowest))
    return _clipped(tf, tf.Sub(build_round_away(tf, tf.Mul(x, scale)), start), span.codes)


def _decode(tf: TfBuilder, x: Value, span: _Range) -> Value:
    step = _step(tf, span)
    on_grid = tf.Mul(build_round_away(tf, tf.RealDiv(span.low, step)), step)
    start = tf.SelectV2(tf.Equal(step, 0), span.low, on_grid)
    return tf.AddV2(tf.Mul(x, step), tf.Sub(start, tf.Mul(step, float(span.codes.lowest))))


def _code_of(tf: TfBuilder, value: float, span: _Range) -> Value:
    """As near as float32 can come to TensorFlow's float64."""
    codes, low, high = span
    if low.constant is not None and high.constant is not None:
        return tf.const(float(code_of(value, codes, low.array(), high.array())))
    if codes.is_wide:
        return build_round_away(tf, tf.Mul(tf.Sub(value, _middle(tf, span)), _scale(tf, span)))
    # Dividing first keeps the tie of a symmetric range exact.
    at, start = (
        build_round_away(tf, tf.Mul(tf.DivNoNan(point, tf.Sub(high, low)), codes.steps))
        for point in (value, low)
    )
    return tf.AddV2(tf.Sub(at, start), codes.lowest)


def _channel_range(tf: TfBuilder, op: Op, codes: Codes) -> _Range:
    x, *ends = op.operands
    shape = [] if attribute(op, "axis") == -1 else channel_shape(op, x.rank)
    return _Range(codes, *(tf.Reshape(end, shape) for end in ends))


@decomposition("tf.QuantizeV2")
def quantize(tf: TfBuilder, op: Op) -> Outcome:
    x, mode = op.operands[0], attribute(op, "mode")
    codes, low, high = _channel_range(tf, op, result_codes(op))
    reach = tf.Maximum(tf.Maximum(tf.Abs(low), tf.Abs(high)), 1)
    least_width = tf.Mul(reach, float(attribute(op, "ensure_minimum_range")))
    low = tf.Minimum(low, 0)
    span = _Range(codes, low, tf.Maximum(tf.Maximum(high, tf.AddV2(low, least_width)), 0))
    if mode == "MIN_FIRST":
        stored = _encode(tf, x, span)
    elif mode == "MIN_COMBINED":
        steps = tf.AddV2(tf.Mul(tf.Sub(x, low), _scale(tf, span)), float(codes.lowest))
        stored = _clipped(tf, build_round_away(tf, steps), codes)
    else:
        codes = Codes(codes.lowest + attribute(op, "narrow_range"), codes.highest)
        scale = tf.Minimum(
            build_steps_per_unit(tf, codes.lowest, span.low),
            build_steps_per_unit(tf, codes.highest, span.high),
        )
        span = _Range(codes, *(tf.RealDiv(float(code), scale) for code in codes))
        steps = _clipped(tf, tf.Mul(x, scale), codes)
        to_even = attribute(op, "round_mode") == "HALF_TO_EVEN"
        stored = tf.Round(steps) if to_even else build_round_away(tf, steps)
    ends = (tf.reshape(end, op.results[1].shape) for end in (span.low, span.high))
    return _results(tf, op, stored, _Range(codes, *ends))


@decomposition("tf.Dequantize")
def dequantize(tf: TfBuilder, op: Op) -> Outcome:
    x, mode = _floats(tf, op.operands[0]), attribute(op, "mode")
    codes, low, high = span = _channel_range(tf, op, Codes.of(op.operands[0].dtype.numpy))
    if mode == "MIN_FIRST":
        values = _decode(tf, x, span)
    elif mode == "MIN_COMBINED":
        values = tf.AddV2(tf.Mul(tf.Sub(x, float(codes.lowest)), _step(tf, span)), low)
    else:
        step = tf.RealDiv(high, float(codes.highest))
        if codes.lowest:
            first = codes.lowest + attribute(op, "narrow_range")
            step = tf.Maximum(step, tf.RealDiv(low, float(first)))
        values = tf.Mul(x, step)
    return tf.cast(values, op.result.dtype)


def _used_range(tf: TfBuilder, x: Value, span: _Range) -> list[Value]:
    """A range of 2³² codes has its middle between the codes -1 and 0."""
    axes = tf.Range(0, tf.Rank(x), 1)
    least, most = (
        tf.AddV2(tf.Mul(tf.AddV2(code, 0.5), _step(tf, span)), _middle(tf, span))
        for code in (tf.Min(x, axes), tf.Max(x, axes))
    )
    return [tf.Minimum(least, 0), most]


@decomposition("tf.RequantizationRange", "tf.Requantize", "tf.QuantizeDownAndShrinkRange")
def requantize(tf: TfBuilder, op: Op) -> Outcome:
    x, span = _read(tf, *op.operands[:3])
    if not span.codes.is_wide:
        return Skip("its input is not qint32")
    ends = op.operands[3:] or _used_range(tf, x, span)
    if op.name == "tf.RequantizationRange":
        return ends
    new = _Range(result_codes(op), *ends)
    if new.codes.lowest:
        return _results(tf, op, _encode(tf, _decode(tf, x, span), new), new)
    # Unlike `_encode`, this does not move the range's start to a whole step.
    scale = _scale(tf, new)
    shift = tf.AddV2(tf.Mul(tf.Sub(_middle(tf, span), new.low), scale), 0.5)
    stored = tf.Floor(tf.AddV2(tf.Mul(x, tf.Mul(_step(tf, span), scale)), shift))
    return _results(tf, op, _clipped(tf, stored, new.codes), new)


def _read_both(tf: TfBuilder, op: Op) -> list[tuple[Value, _Range]]:
    a, b, low_a, high_a, low_b, high_b = op.operands
    return [_read(tf, a, low_a, high_a), _read(tf, b, low_b, high_b)]


@decomposition(*PRODUCTS)
def product(tf: TfBuilder, op: Op) -> Outcome:
    factors, codes = _read_both(tf, op), result_codes(op)
    a, b = (tf.Sub(x, _code_of(tf, 0, span)) for x, span in factors)
    if op.name == "tf.QuantizedConv2D":
        sums = tf.Conv2D(a, b, **op.pick("strides", "padding", "dilations"))
    elif op.name == "tf.QuantizedMatMul":
        sums = tf.MatMul(a, b, **op.pick("transpose_a", "transpose_b"))
    else:
        sums = tf.Mul(a, b)
    step = tf.Mul(*(_step(tf, span) for _, span in factors))
    return _results(tf, op, sums, _Range(codes, *(tf.Mul(step, float(code)) for code in codes)))


@decomposition(*HEADROOM)
def add(tf: TfBuilder, op: Op) -> Outcome:
    terms = _read_both(tf, op)
    reach = tf.Maximum(*(tf.Maximum(tf.Neg(span.low), span.high) for _, span in terms))
    limit = tf.Mul(reach, HEADROOM[op.name])
    wide = _Range(result_codes(op), tf.Neg(limit), limit)

    def widened(x: Value, span: _Range) -> Value:
        if op.name == "tf.QuantizedBiasAdd":
            return _encode(tf, _decode(tf, x, span), wide)

        def convert(code: Value) -> Value:
            return build_round_away(tf, tf.Mul(_decode(tf, code, span), _scale(tf, wide)))

        if x.is_static and np.prod(x.static_shape) == 1:
            return convert(x)
        # TensorFlow converts only the codes 0 and 1, and extrapolates.
        zero, one = convert(tf.const(0.0)), convert(tf.const(1.0))
        return tf.AddV2(tf.Mul(x, tf.Sub(one, zero)), zero)

    return _results(tf, op, tf.AddV2(*(widened(*term) for term in terms)), wide)


@decomposition(*RECTIFIERS)
def rectify(tf: TfBuilder, op: Op) -> Outcome:
    x, span = _read(tf, *op.operands)
    x = tf.Maximum(x, _clipped(tf, _code_of(tf, 0, span), span.codes))
    if (ceiling := RECTIFIERS[op.name]) is not None:
        x = tf.Minimum(x, _clipped(tf, _code_of(tf, ceiling, span), span.codes))
    return _results(tf, op, x, span)


@decomposition("tf.QuantizedReshape")
def reshape(tf: TfBuilder, op: Op) -> Outcome:
    stored, target, low, high = op.operands
    x, span = _read(tf, stored, low, high)
    return _results(tf, op, tf.Reshape(x, target), span)


@decomposition(*POOLS)
def pool(tf: TfBuilder, op: Op) -> Outcome:
    (x, span), window = _read(tf, *op.operands), op.pick("ksize", "strides", "padding")
    if op.name == "tf.QuantizedMaxPool":
        return _results(tf, op, tf.MaxPool(x, **window), span)
    if span.codes.lowest:
        return Skip("its input is signed")
    # A whole average may come out just under itself; no other is within this margin.
    margin = 0.5 / float(np.prod(window["ksize"]))
    return _results(tf, op, tf.Floor(tf.AddV2(tf.AvgPool(x, **window), margin)), span)


@decomposition("tf.QuantizedConcat")
def concat(tf: TfBuilder, op: Op) -> Outcome:
    axis, *operands = op.operands
    count, codes = len(operands) // 3, result_codes(op)
    inputs = [_read(tf, *operands[index::count]) for index in range(count)]
    low = tf.Minimum(functools.reduce(tf.Minimum, [span.low for _, span in inputs]), 0)
    high = functools.reduce(tf.Maximum, [span.high for _, span in inputs])
    if codes.lowest:
        high = tf.Maximum(tf.Neg(low), tf.Abs(high))
        low = tf.Neg(high)
    whole = _Range(codes, low, high)
    parts = [
        tf.SelectV2(
            tf.LogicalAnd(tf.Equal(span.low, low), tf.Equal(span.high, high)),
            x,
            _encode(tf, _decode(tf, x, span), whole),
        )
        for x, span in inputs
    ]
    return _results(tf, op, tf.ConcatV2(parts, axis), whole)


@decomposition("tf.QuantizedResizeBilinear")
def resize_bilinear(tf: TfBuilder, op: Op) -> Outcome:
    stored, size, low, high = op.operands
    if stored.dtype.is_float:
        return Skip("its images are not quantized")
    x, span = _read(tf, stored, low, high)
    one, half = float(blending_unit(span.codes)), attribute(op, "half_pixel_centers") / 2

    def neighbours(images: Value, axis: int) -> tuple[Value, Value, Value]:
        count = tf.GatherV2(size, axis - 1, 0)
        old, new = (tf.cast(n, types.f32) for n in (tf.GatherV2(tf.Shape(x), axis, 0), count))
        aligned = tf.Mul(tf.Sign(tf.Sub(new, 1)), float(attribute(op, "align_corners")))
        scale = tf.RealDiv(tf.Sub(old, aligned), tf.Sub(new, aligned))
        at = tf.Sub(tf.Mul(tf.AddV2(tf.cast(tf.Range(0, count, 1), types.f32), half), scale), half)
        before, after = (
            tf.GatherV2(images, tf.cast(tf.ClipByValue(edge, 0, tf.Sub(old, 1)), types.i32), axis)
            for edge in (tf.Floor(at), tf.Ceil(at))
        )
        weights = tf.Floor(tf.Mul(tf.Sub(at, tf.Floor(at)), one))
        return before, tf.Sub(after, before), tf.Reshape(weights, [-1] + [1] * (3 - axis))

    def scaled_down(fixed: Value) -> Value:
        return build_truncated(tf, tf.Mul(fixed, 1 / one))

    left, rise, weights = neighbours(x, 2)
    top, rise, weights = neighbours(tf.AddV2(tf.Mul(left, one), tf.Mul(rise, weights)), 1)
    blended = tf.AddV2(top, tf.Mul(scaled_down(rise), weights))
    return _results(tf, op, scaled_down(tf.AddV2(blended, one / 2)), span)
