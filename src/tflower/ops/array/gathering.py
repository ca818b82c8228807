"""Ops that pick elements by index."""

from __future__ import annotations

import math

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.array.scattering import ignores_bad_indices
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import sum_like, ungathered
from tflower.ops.core.registry import Gradients, evaluation, gradient, shape_rule, simplification
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import axis_in

shape_rule("tf.Gather")(lambda x, indices: (*indices.shape, *x.shape[1:]))


@shape_rule("tf.GatherV2")
def gather_shape(x: Value, indices: Value, axis_value: Value, *, batch_dims: int) -> Shape:
    axis = axis_in(axis_value.item(), x.rank)
    return (*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])


@evaluation("tf.GatherV2", symbolic=True)
def gather(x: Array, indices: Array, axis_value: Array, *, batch_dims: int) -> Array:
    axis, batch = axis_in(axis_value.item(), x.ndim), indices.shape[:batch_dims]
    require_within(indices, x.shape[axis])
    if not batch:
        return np.asarray(np.take(x, indices, axis), x.dtype)
    if x.shape[: len(batch)] != batch:
        raise ValueError("the batch sizes of the tensor and its indices differ")
    picked = indices.shape[len(batch) :]
    aligned = indices.reshape(
        *batch, *[1] * (axis - len(batch)), math.prod(picked), *[1] * (x.ndim - axis - 1)
    )
    return np.take_along_axis(x, aligned, axis).reshape(
        *x.shape[:axis], *picked, *x.shape[axis + 1 :]
    )


@evaluation("tf.Gather")
def gather_v1(x: Array, indices: Array) -> Array:
    return gather(x, indices, np.array(0), batch_dims=0)


@simplification("tf.Gather")
def gather_is_v2(tf: TfBuilder, op: Op) -> Outcome:
    return tf.GatherV2(*op.operands, 0)


@shape_rule("tf.GatherNd")
def gather_nd_shape(x: Value, indices: Value) -> Shape:
    return (*indices.shape[:-1], *x.shape[indices.size_of(-1) :])


@evaluation("tf.GatherNd")
def gather_nd(x: Array, indices: Array, *, op: Op) -> Array:
    depth = indices.shape[-1]
    shape, bounds = (*indices.shape[:-1], *x.shape[depth:]), np.array(x.shape[:depth])
    if not ignores_bad_indices(op):
        require_within(indices, bounds)
        return np.broadcast_to(x[(*np.moveaxis(indices, -1, 0), ...)], shape)
    is_inside = ((indices >= 0) & (indices < bounds)).all(-1)
    result = np.full(shape, b"" if x.dtype.hasobject else 0, x.dtype)
    result[is_inside] = x[tuple(indices[is_inside].T)]
    return result


@simplification("tf.GatherNd")
def mask_bad_indices(tf: TfBuilder, op: Op) -> Outcome:
    """TFLite would fail on an index that is out of range, and XLA would clamp it."""
    if not ignores_bad_indices(op):
        return NO_MATCH
    x, indices = op.operands
    depth = indices.size_of(-1)
    bounds = tf.Slice(tf.Shape(x, out_type=indices.dtype), [0], [depth])
    is_valid = tf.LogicalAnd(tf.GreaterEqual(indices, 0), tf.Less(indices, bounds))
    picked, is_inside = tf.GatherNd(x, tf.SelectV2(is_valid, indices, 0)), tf.All(is_valid, -1)
    for _ in range(depth, x.rank):
        is_inside = tf.ExpandDims(is_inside, -1)
    return tf.SelectV2(is_inside, picked, tf.const(b"" if x.dtype is types.string else 0, x.dtype))


@shape_rule("tf.Where")
def where_shape(x: Value) -> Shape:
    return (ANY, x.rank if x.has_rank else ANY)


evaluation("tf.Where")(np.argwhere)


@gradient("tf.GatherV2")
def gather_gradient(tf: TfBuilder, op: Op, dy: Value, *, batch_dims: int) -> Gradients:
    x, indices, axis_value = op.operands
    axis = axis_in(axis_value.item(), x.rank)
    batch_dims += indices.rank if batch_dims < 0 else 0
    return ungathered(tf, dy, indices, axis, tf.size(x, axis), batch_dims)


@gradient("tf.GatherNd")
def gather_nd_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    x, indices = op.operands
    if not (depth := indices.size_of(-1)):
        return sum_like(tf, dy, x)
    count = tf.product(tf.sizes(indices)[:-1])
    rows = tf.Reshape(tf.cast(indices, types.i32), [count, depth])
    updates = tf.Reshape(dy, [count, *tf.sizes(x)[depth:]])
    return tf.ScatterNd(rows, updates, tf.Shape(x), **op.pick("bad_indices_policy"))
