"""Ops that make tensors from sizes and a few numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.array.tensor_lists import TensorList
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import broadcasting, sum_like, where
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    no_gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import (
    axis_in,
    inserted,
    requested_by,
    requested_shape,
    same_shape,
    sizes_in,
)

shape_rule("tf.ZerosLike", "tf.OnesLike", "tf.MatrixBandPart")(same_shape)


shape_rule("tf.Fill", "tf.Empty")(requested_shape)


@evaluation("tf.Fill", symbolic=True)
def fill(sizes: Array, value: Array) -> Computed:
    return np.broadcast_to(value, sizes.reshape(-1).tolist())


def _filler(op: Op) -> Any:
    return b"" if op.result.dtype is types.string else int(op.name == "tf.OnesLike")


@evaluation("tf.ZerosLike", "tf.OnesLike")
def filled_like(x: Array | TensorList, *, op: Op) -> Computed:
    if isinstance(x, TensorList):
        return x.zeroed()
    return np.broadcast_to(np.array(_filler(op), x.dtype), x.shape)


@evaluation("tf.Empty")
def empty(sizes: Array, *, op: Op) -> Computed:
    return np.full(sizes.tolist(), _filler(op), op.result.dtype.numpy)


@simplification("tf.Empty")
def empty_is_fill(tf: TfBuilder, op: Op) -> Outcome:
    return tf.Fill(op.operands[0], tf.const(_filler(op), op.result.dtype))


@simplification("tf.ZerosLike", "tf.OnesLike")
def filled_like_is_fill(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return (
        NO_MATCH
        if x.dtype is types.variant
        else tf.Fill(tf.Shape(x), tf.const(_filler(op), x.dtype))
    )


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    if delta == 0 or (start > limit if delta > 0 else start < limit):
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    if start.dtype.kind in "iu":
        return len(range(int(start), int(limit), int(delta)))
    return math.ceil(float(abs((limit - start) / delta)))


@shape_rule("tf.Range")
def range_shape(start: Value, limit: Value, delta: Value) -> Shape:
    if all(x.constant is not None for x in (start, limit, delta)):
        return (_range_length(start.array(), limit.array(), delta.array()),)
    if start.dtype.is_integer and delta.filled_with() == 1 and start.has_rank and limit.has_rank:
        return (sizes_in(limit)[0] - sizes_in(start)[0],)
    return (ANY,)


@evaluation("tf.Range")
def arange(start: Array, limit: Array, delta: Array) -> Computed:
    return start + np.arange(_range_length(start, limit, delta)).astype(start.dtype) * delta


def range_by_counting(tf: TfBuilder, start: Value, limit: Value, delta: Value) -> Value:
    count = tf.cast(tf.Ceil(tf.Abs(tf.RealDiv(tf.Sub(limit, start), delta))), types.i32)
    return tf.AddV2(tf.Mul(tf.cast(tf.Range(0, count, 1), delta.dtype), delta), start)


shape_rule("tf.LinSpace")(requested_by(2))


@evaluation("tf.LinSpace")
def linspace(start: Array, stop: Array, count: Array) -> Computed:
    return np.linspace(start, stop, int(count))


@decomposition("tf.LinSpace")
def linspace_as_range(tf: TfBuilder, op: Op) -> Outcome:
    start, stop, count = *op.operands[:2], tf.cast(op.operands[2], types.i32)
    step = tf.RealDiv(tf.Sub(stop, start), tf.cast(tf.Maximum(tf.Sub(count, 1), 1), start.dtype))
    return tf.AddV2(tf.Mul(tf.cast(tf.Range(0, count, 1), start.dtype), step), start)


@shape_rule("tf.OneHot")
def one_hot_shape(indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Shape:
    return inserted(indices.shape, axis_in(axis, indices.rank + 1), sizes_in(depth)[0])


@evaluation("tf.OneHot")
def one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Computed:
    if depth < 0:
        raise ValueError("the depth must not be negative")
    return np.moveaxis(np.where(indices[..., None] == np.arange(int(depth)), on, off), -1, axis)


@evaluation("tf.MatrixBandPart")
def band_part(x: Array, lower: Array, upper: Array) -> Computed:
    below = np.arange(x.shape[-2])[:, None] - np.arange(x.shape[-1])
    return np.where(
        ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper)), x, x.dtype.type(0)
    )


@decomposition("tf.MatrixBandPart")
def band_part_as_mask(tf: TfBuilder, op: Op) -> Outcome:
    x, lower, upper = op.operands[0], *(tf.cast(bound, types.i32) for bound in op.operands[1:])
    rows, columns = (tf.Range(0, tf.size(x, axis), 1) for axis in (-2, -1))
    below = tf.Sub(tf.ExpandDims(rows, 1), columns)

    def within(distance: Value, bound: Value) -> Value:
        is_unbounded = tf.Less(bound, 0)
        return (
            is_unbounded
            if is_unbounded.filled_with()
            else tf.LogicalOr(tf.LessEqual(distance, bound), is_unbounded)
        )

    return tf.SelectV2(tf.LogicalAnd(within(below, lower), within(tf.Neg(below), upper)), x, 0)


no_gradient("tf.OnesLike", "tf.Range", "tf.ZerosLike")

gradient("tf.Fill")(lambda tf, op, dy: (None, sum_like(tf, dy, op.operands[1])))
gradient("tf.MatrixBandPart")(lambda tf, op, dy: tf.MatrixBandPart(dy, *op.operands[1:]))


@gradient("tf.OneHot")
def one_hot_gradient(tf: TfBuilder, op: Op, dy: Value, *, axis: int) -> Gradients:
    indices, depth, *_ = op.operands
    is_on = tf.OneHot(indices, depth, True, False, axis=axis)
    return broadcasting(
        tf, op, None, None, lambda: where(tf, is_on, dy), lambda: tf.SelectV2(is_on, 0, dy)
    )
