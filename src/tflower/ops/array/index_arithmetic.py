"""Ops that compute indices and axes from shapes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.rewrite import LATE, NO_MATCH
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import sum_like
from tflower.ops.core.registry import (
    Computed,
    decomposition,
    evaluation,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import broadcast, same_shape, sizes_in


@shape_rule("tf.ConcatOffset")
def offsets_shape(axis: Value, *shapes: Value) -> list[Shape]:
    return [x.shape for x in shapes]


@evaluation("tf.ConcatOffset")
def concat_offsets(axis: Array, *shapes: Array) -> list[Array]:
    offsets = np.zeros_like(shapes)
    offsets[1:, axis] = np.cumsum(shapes, 0)[:-1, axis]
    return list(offsets)


@decomposition("tf.ConcatOffset")
def offsets_as_sums(tf: TfBuilder, op: Op) -> Outcome:
    axis, *shapes = op.operands
    mask = np.eye(shapes[0].size_of(0), dtype=int)[axis.item()]
    steps = [tf.Mul(shape, mask) for shape in shapes[:-1]]
    return list(itertools.accumulate(steps, tf.AddV2, initial=tf.ZerosLike(shapes[0])))


@shape_rule("tf.BroadcastGradientArgs")
def broadcast_axes_shape(a: Value, b: Value) -> list[Shape]:
    return [(ANY,)] * 2


@evaluation("tf.BroadcastGradientArgs")
def broadcast_axes(a: Array, b: Array) -> list[Array]:
    """Every axis where a shape has size 1, unless the shapes are equal."""
    rank = len(broadcast(tuple(a.tolist()), tuple(b.tolist())))
    padded = (np.pad(x, (rank - len(x), 0), constant_values=1) for x in (a, b))
    return [np.flatnonzero((x == 1) & (not np.array_equal(a, b))) for x in padded]


@decomposition("tf.BroadcastGradientArgs")
def broadcast_axes_by_comparing(tf: TfBuilder, op: Op) -> Outcome:
    a, b = op.operands
    rank, results = max(a.size_of(0), b.size_of(0)), []
    for x in (a, b):
        is_one = tf.Equal(tf.PadV2(x, [[rank - x.size_of(0), 0]], 1), 1)
        if a.shape == b.shape:
            is_one = tf.LogicalAnd(is_one, tf.Any(tf.NotEqual(a, b), 0))
        results.append(tf.cast(tf.Reshape(tf.Where(is_one), [-1]), x.dtype))
    return results


@shape_rule("tf.UnravelIndex")
def unravel_shape(indices: Value, sizes: Value) -> Shape:
    return (*sizes.shape, *indices.shape)


@evaluation("tf.UnravelIndex")
def unravel(indices: Array, sizes: Array) -> Array:
    return np.array(np.unravel_index(indices, sizes.tolist()))


@decomposition("tf.UnravelIndex")
def unravel_by_dividing(tf: TfBuilder, op: Op) -> Outcome:
    indices, sizes = op.operands
    sizes = tf.ExpandDims(sizes, 1) if indices.rank else sizes
    strides = tf.Cumprod(sizes, 0, exclusive=True, reverse=True)
    return tf.FloorMod(tf.FloorDiv(indices, strides), sizes)


shape_rule("tf.DataFormatDimMap", "tf.DataFormatVecPermute")(same_shape)


def _places_in(layout: Sequence[str], letters: Sequence[str]) -> list[int]:
    return [layout.index(letter) for letter in letters]


def _vector_order(length: int, source: str, target: str) -> list[int]:
    """A vector two shorter than the layout has only the spatial axes."""
    kept: Any = source if length == len(source) else set(source) - set("NC")
    return _places_in(*([letter for letter in x if letter in kept] for x in (source, target)))


@evaluation("tf.DataFormatDimMap")
def map_axes(axes: Array, *, src_format: str, dst_format: str) -> Computed:
    return np.take(_places_in(dst_format, src_format), axes)


@evaluation("tf.DataFormatVecPermute")
def permute_vector(x: Array, *, src_format: str, dst_format: str) -> Computed:
    return x[_vector_order(len(x), src_format, dst_format)]


@simplification("tf.DataFormatDimMap", "tf.DataFormatVecPermute")
def layout_change_is_gather(tf: TfBuilder, op: Op) -> Outcome:
    x, source, target = op.operands[0], attribute(op, "src_format"), attribute(op, "dst_format")
    if op.name == "tf.DataFormatVecPermute":
        return tf.GatherV2(x, _vector_order(x.size_of(0), source, target), 0)
    places = tf.const(_places_in(target, source), x.dtype)
    return tf.GatherV2(places, tf.FloorMod(x, len(source)), 0)


@simplification("tf.Reshape", priority=LATE)
def sum_over_broadcast_axes(tf: TfBuilder, op: Op) -> Outcome:
    """Fixes the axes of the sum by which a training graph undoes broadcasting.

    Before: reshape(sum(dy, broadcast_gradient_args(shape(x), shape(other))), shape(x))
    """
    negation = op.operands[0].producer("tf.Neg")
    total = (negation or op).operands[0].producer("tf.Sum")
    if total is None or (axes := total.operands[1].producer("tf.BroadcastGradientArgs")) is None:
        return NO_MATCH
    dy, sizes = total.operands[0], axes.operands[total.operands[1].index]
    shape = sizes.producer("tf.Shape")
    x = shape.operands[0] if shape else tf.Fill(sizes, tf.const(0, dy.dtype))
    whole = broadcast(*map(sizes_in, axes.operands))
    if dy.rank != len(whole) or not x.has_rank:
        return NO_MATCH
    summed = sum_like(tf, dy, x)
    return tf.Reshape(tf.Neg(summed) if negation else summed, op.operands[1])
