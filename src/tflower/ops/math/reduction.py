"""Reductions along axes, and the places of extremes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Size, Skip, TfBuilder
from tflower.ops.core.cotangents import broadcast_like, conjugate
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import axis_in, replaced, sizes_in

REDUCTIONS = ("tf.Sum", "tf.Mean", "tf.Prod", "tf.Max", "tf.Min", "tf.All", "tf.Any")
_MOST_SUMMED_AXES = 6


def lowest(dtype: np.dtype[Any]) -> Any:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def highest(dtype: np.dtype[Any]) -> Any:
    return np.iinfo(dtype).max if dtype.kind in "iu" else np.inf


def reduced_axes(axes: Array, rank: int) -> tuple[int, ...]:
    return tuple(sorted({axis_in(int(axis), rank) for axis in axes.flat}))


@shape_rule(*REDUCTIONS, "tf.EuclideanNorm")
def reduction_shape(x: Value, axes: Value, *, keep_dims: bool) -> Shape:
    if axes.constant is None:
        return (ANY,) * (x.rank if keep_dims else x.rank - len(sizes_in(axes)))
    return reduced_shape(x.shape, axes, keep_dims)


def reduced_shape(shape: Shape, axes: Value, keep_dims: bool) -> Shape:
    reduced = reduced_axes(axes.array(), len(shape))
    kept = (axis for axis in range(len(shape)) if keep_dims or axis not in reduced)
    return tuple(1 if axis in reduced else shape[axis] for axis in kept)


def _sum(x: Array, axes: tuple[int, ...], keep_dims: bool) -> Computed:
    """NumPy sums pairwise only along a contiguous last axis; elsewhere float32 would drift."""
    is_pairwise = axes == (x.ndim - 1,) and x.flags.c_contiguous
    return x.sum(
        axes,
        np.float64 if x.dtype == np.float32 and not is_pairwise else x.dtype,
        keepdims=keep_dims,
    )


@evaluation("tf.Sum", symbolic=True)
def reduce_sum(x: Array, axes: Array, *, keep_dims: bool) -> Computed:
    return _sum(x, reduced_axes(axes, x.ndim), keep_dims)


@evaluation("tf.Mean")
def reduce_mean(x: Array, axes: Array, *, keep_dims: bool) -> Computed:
    reduced = reduced_axes(axes, x.ndim)
    count = math.prod(x.shape[axis] for axis in reduced)
    if x.dtype.kind not in "iu":
        return _sum(x, reduced, keep_dims) / count
    total = _sum(x.astype(np.int64), reduced, keep_dims)
    return np.sign(total) * (np.abs(total) // max(count, 1))


@evaluation("tf.Prod", symbolic=True)
def reduce_product(x: Array, axes: Array, *, keep_dims: bool) -> Computed:
    return x.prod(reduced_axes(axes, x.ndim), x.dtype, keepdims=keep_dims)


@evaluation("tf.Max", "tf.Min")
def reduce_extreme(x: Array, axes: Array, *, op: Op, keep_dims: bool) -> Computed:
    find, start = (x.max, lowest) if op.name == "tf.Max" else (x.min, highest)
    return find(reduced_axes(axes, x.ndim), keepdims=keep_dims, initial=start(x.dtype))


@evaluation("tf.All", "tf.Any")
def reduce_logical(x: Array, axes: Array, *, op: Op, keep_dims: bool) -> Computed:
    return (x.all if op.name == "tf.All" else x.any)(reduced_axes(axes, x.ndim), keepdims=keep_dims)


@evaluation("tf.EuclideanNorm")
def euclidean_norm(x: Array, axes: Array, *, keep_dims: bool) -> Computed:
    return np.sqrt(_sum(np.abs(x) ** 2, reduced_axes(axes, x.ndim), keep_dims))


@decomposition("tf.EuclideanNorm")
def norm_as_sum(tf: TfBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    if x.dtype.is_complex:
        return Skip("it is not real")
    total = tf.Sum(tf.Square(x), axes, **op.pick("keep_dims"))
    if x.dtype.is_float:
        return tf.Sqrt(total)
    # Float32 has too few digits for the root, but one step of Newton's method has enough.
    total = tf.cast(total, types.i64)
    root = tf.Maximum(tf.cast(tf.Sqrt(tf.cast(total, types.f32)), types.i64), 1)
    root = tf.FloorDiv(tf.AddV2(root, tf.FloorDiv(total, root)), 2)
    return tf.cast(tf.Sub(root, tf.cast(tf.Greater(tf.Square(root), total), types.i64)), x.dtype)


@simplification(*REDUCTIONS)
def reduce_nothing(tf: TfBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    if any(x.shape[axis] != 1 for axis in reduced_axes(axes.array(), x.rank)):
        return NO_MATCH
    return tf.reshape(x, op.result.shape)


@shape_rule("tf.ArgMax", "tf.ArgMin")
def arg_shape(x: Value, axis: Value) -> Shape:
    return (
        (ANY,) * (x.rank - 1)
        if axis.constant is None
        else replaced(x.shape, axis_in(axis.item(), x.rank))
    )


@evaluation("tf.ArgMax", "tf.ArgMin")
def arg_extreme(x: Array, axis: Array, *, op: Op) -> Computed:
    return (x.argmax if op.name == "tf.ArgMax" else x.argmin)(axis.item())


def _with_kept_axes(tf: TfBuilder, op: Op, y: Value) -> Value:
    """Something shaped like a reduction's result, made to broadcast against its input."""
    x, axes = op.operands
    if attribute(op, "keep_dims"):
        return y
    if axes.constant is None or not x.has_rank:
        return tf.Reshape(y, tf.Shape(tf.Sum(x, axes, keep_dims=True)))
    return functools.reduce(tf.ExpandDims, reduced_axes(axes.array(), x.rank), y)


@gradient("tf.Sum", "tf.Mean")
def sum_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    x, axes = op.operands
    if op.name == "tf.Mean":
        if axes.constant is None or not x.has_rank:
            count: Size = tf.FloorDiv(tf.Size(x), tf.Maximum(tf.Size(dy), 1))
        else:
            count = tf.product([tf.size(x, axis) for axis in reduced_axes(axes.array(), x.rank)])
        dy = tf.RealDiv(dy, tf.Cast(count, DstT=dy.dtype))
    return broadcast_like(tf, _with_kept_axes(tf, op, dy), x)


@gradient("tf.Max", "tf.Min")
def extreme_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Equal extremes share it evenly."""
    x, axes = op.operands
    is_extreme = tf.cast(tf.Equal(x, _with_kept_axes(tf, op, op.result)), dy.dtype)
    share = tf.RealDiv(_with_kept_axes(tf, op, dy), tf.Sum(is_extreme, axes, keep_dims=True))
    return tf.Mul(is_extreme, share)


@gradient("tf.Prod")
def product_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Each element gets the product of the others, with no division that a zero would spoil."""
    x, axes = op.operands
    dx, factors = _with_kept_axes(tf, op, dy), conjugate(tf, x)
    for axis in reduced_axes(axes.array(), x.rank):
        for reverse in (False, True):
            dx = tf.Mul(dx, tf.Cumprod(factors, axis, exclusive=True, reverse=reverse))
        factors = tf.Prod(factors, axis, keep_dims=True)
    return dx


@gradient("tf.EuclideanNorm")
def norm_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    dy = tf.Mul(tf.AddV2(dy, tf.Conj(dy)), 0.5) if dy.dtype.is_complex else dy
    return tf.Mul(op.operands[0], _with_kept_axes(tf, op, tf.RealDiv(dy, op.result)))


@decomposition("tf.Sum")
def sum_axis_by_axis(tf: TfBuilder, op: Op) -> Outcome:
    """For the many axes that TensorFlow's gradient of Tile sums over."""
    x, axes = op.operands
    if x.rank <= _MOST_SUMMED_AXES:
        return NO_MATCH
    sizes, reduced = tf.sizes(x), reduced_axes(axes.array(), x.rank)
    for axis in reduced:
        outer, inner = tf.product(sizes[:axis]), tf.product(sizes[axis + 1 :])
        x, sizes[axis] = tf.Sum(tf.Reshape(x, [outer, sizes[axis], inner]), 1), 1
    keeps = attribute(op, "keep_dims")
    return tf.Reshape(x, [size for axis, size in enumerate(sizes) if keeps or axis not in reduced])
