"""Other forms of the ops that combine the elements along an axis."""

from __future__ import annotations

import math

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.devices.rewrites.parts import cut, filled, joined, require_plain, viewed
from tflower.devices.rewrites.table import rewrite
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.core.shapes import replaced

_COMBINED_BY = {
    "tfl.reduce_all": "LogicalAnd",
    "tfl.reduce_any": "LogicalOr",
    "tfl.reduce_max": "Maximum",
    "tfl.reduce_min": "Minimum",
    "tfl.reduce_prod": "Mul",
    "tfl.sum": "AddV2",
}
_MOST_LARGEST = 32


@rewrite("reduce_all", "reduce_any")
def logic_to_extreme(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    if not math.prod(x.static_shape):
        return Skip("it has no elements")
    extreme = tf.Min if op.name == "tfl.reduce_all" else tf.Max
    found = extreme(tf.cast(x, types.f32), axes, keep_dims=bool(op.attrs.get("keep_dims")))
    return tf.Greater(found, 0.5)


@rewrite(*_COMBINED_BY)
def reduce_by_halves(tf: TflBuilder, op: Op) -> Outcome:
    """Each step combines one half of an axis with the other. An odd element waits for the end."""
    require_plain(op)
    (x, axes), combine = op.operands, getattr(tf, _COMBINED_BY[op.name])
    if not math.prod(x.static_shape):
        return Skip("it has no elements")
    for axis in sorted({axis % x.rank for axis in axes.ints()}):
        odd: list[Value] = []
        while (size := x.size_of(axis)) > 1:
            half = size // 2
            odd += [cut(tf, x, axis, size - 1, size)] if size % 2 else []
            x = combine(cut(tf, x, axis, 0, half), cut(tf, x, axis, half, 2 * half))
        for element in odd:
            x = combine(x, element)
    return viewed(tf, x, op.result.shape)


@rewrite("mean", only_float=True)
def mean_to_sum(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    count = math.prod(x.static_shape) // math.prod(op.result.static_shape)
    total = tf.tfl("sum", x, axes, like=op.result, **op.pick("keep_dims"))
    return tf.RealDiv(total, count)


@rewrite("cumsum")
def cumsum_by_shifts(tf: TflBuilder, op: Op) -> Outcome:
    """Each step doubles the number of terms that every element has."""
    require_plain(op)
    x, is_reversed = op.operands[0], op.attrs.get("reverse")
    size = x.size_of(axis := op.operands[1].item() % x.rank)

    def shifted(x: Value, count: int) -> Value:
        zeros = filled(tf, x, replaced(x.static_shape, axis, count), 0)
        if count == size:
            return zeros
        if is_reversed:
            return joined(tf, [cut(tf, x, axis, count, size), zeros], axis)
        return joined(tf, [zeros, cut(tf, x, axis, 0, size - count)], axis)

    for step in range((size - 1).bit_length()):
        x = tf.AddV2(x, shifted(x, 1 << step))
    return shifted(x, 1) if op.attrs.get("exclusive") else x


@rewrite("arg_max", "arg_min")
def place_of_extreme(tf: TflBuilder, op: Op) -> Outcome:
    """For integers that float32 cannot hold."""
    x, axis = op.operands
    if x.dtype is not types.i32:
        return Skip("it is not on int32")
    extreme = (tf.Max if op.name == "tfl.arg_max" else tf.Min)(x, axis, keep_dims=True)
    return tf.tfl("arg_max", tf.cast(tf.Equal(x, extreme), types.f32), axis, like=op.result)


@rewrite("topk_v2")
def largest_one_by_one(tf: TflBuilder, op: Op) -> Outcome:
    """Minus infinity marks what is taken, so the input's own ranks as the least finite number."""
    x, count = op.operands
    if x.dtype is not types.f32 or not 0 < count.item() <= _MOST_LARGEST:
        return Skip("it is not a few of some floats")
    left, last = tf.Maximum(x, np.finfo(np.float32).min), x.rank - 1
    values, places = [], []
    for _ in range(count.item()):
        places.append(tf.ExpandDims(tf.ArgMax(left, last, output_type=types.i32), last))
        is_taken = tf.Equal(places[-1], np.arange(x.size_of(last)))
        values.append(tf.Max(tf.SelectV2(is_taken, x, -np.inf), last, keep_dims=True))
        left = tf.SelectV2(is_taken, -np.inf, left)
    return [joined(tf, values, last), joined(tf, places, last)]
