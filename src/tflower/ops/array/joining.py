"""Ops that join, split, repeat or reverse tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape, total
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import part_of, reshape_like
from tflower.ops.core.registry import Gradients, evaluation, gradient, shape_rule, simplification
from tflower.ops.core.shapes import (
    axis_in,
    inserted,
    merged,
    merged_shapes,
    replaced,
    same_shape,
    sizes_in,
    with_rank,
)


@shape_rule("tf.ConcatV2")
def concat_shape(*operands: Value) -> Shape | None:
    *parts, axis_value = operands
    if (rank := next((x.rank for x in parts if x.has_rank), None)) is None:
        return None
    if axis_value.constant is None:
        return (ANY,) * rank
    axis = axis_in(axis_value.item(), rank)
    columns = enumerate(zip(*(with_rank(x, rank) for x in parts), strict=True))
    return tuple(
        total(sizes) if i == axis else functools.reduce(merged, sizes) for i, sizes in columns
    )


@evaluation("tf.ConcatV2", symbolic=True)
def concat(*operands: Array) -> Array:
    return np.concatenate(operands[:-1], operands[-1].item())


@evaluation("tf.Concat")
def concat_v1(axis: Array, *parts: Array) -> Array:
    return np.concatenate(parts, axis.item())


@simplification("tf.Concat")
def concat_is_v2(tf: TfBuilder, op: Op) -> Outcome:
    return tf.ConcatV2(op.operands[1:], op.operands[0])


@simplification("tf.ConcatV2")
def drop_empty_parts(tf: TfBuilder, op: Op) -> Outcome:
    *parts, axis = op.operands
    kept = [x for x in parts if x.shape[axis.item()] != 0] or parts[:1]
    return kept[0] if len(kept) == 1 else tf.ConcatV2(kept, axis) if kept != parts else NO_MATCH


shape_rule("tf.Concat")(lambda axis, *parts: concat_shape(*parts, axis))


@shape_rule("tf.ParallelConcat")
def parallel_concat_shape(*parts: Value) -> Shape:
    return (len(parts), *merged_shapes(parts)[1:])


@evaluation("tf.ParallelConcat")
def parallel_concat(*parts: Array) -> Array:
    return np.concatenate(parts)


@simplification("tf.ParallelConcat")
def parallel_concat_is_concat(tf: TfBuilder, op: Op) -> Outcome:
    return tf.ConcatV2(op.operands, 0)


@shape_rule("tf.Pack")
def pack_shape(*parts: Value, axis: int) -> Shape:
    shape = merged_shapes(parts)
    return inserted(shape, axis_in(axis, len(shape) + 1), len(parts))


@evaluation("tf.Pack", symbolic=True)
def pack(*parts: Array, axis: int) -> Array:
    return np.stack(parts, axis) if len(parts) > 1 else np.expand_dims(parts[0], axis)


@simplification("tf.Pack")
def pack_of_one(tf: TfBuilder, op: Op) -> Outcome:
    return (
        tf.ExpandDims(op.operands[0], attribute(op, "axis")) if len(op.operands) == 1 else NO_MATCH
    )


@shape_rule("tf.Unpack")
def unpack_shape(x: Value, *, axis: int, num: int) -> list[Shape]:
    merged(x.shape[axis], num)
    return [replaced(x.shape, axis_in(axis, x.rank))] * num


@evaluation("tf.Unpack", symbolic=True)
def unpack(x: Array, *, axis: int, num: int) -> list[Array]:
    merged(x.shape[axis], num)
    return [np.moveaxis(x, axis, 0)[index, ...] for index in range(num)]


@simplification("tf.Unpack")
def unpack_of_pack(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    axis, inner = attribute(op, "axis") % x.rank, x.producer("tf.Pack")
    if inner and attribute(inner, "axis") % x.rank == axis:
        return inner.operands
    return tf.Squeeze(x, squeeze_dims=[axis]) if len(op.results) == 1 else NO_MATCH


@shape_rule("tf.Split")
def split_shape(axis_value: Value, x: Value, *, num_split: int) -> list[Shape]:
    size = x.shape[axis := axis_in(axis_value.item(), x.rank)]
    if isinstance(size, int) and size % num_split:
        raise ValueError(f"{size} does not divide into {num_split} parts")
    return [replaced(x.shape, axis, size // num_split)] * num_split


@evaluation("tf.Split", symbolic=True)
def split(axis: Array, x: Array, *, num_split: int) -> list[Array]:
    return np.split(x, num_split, axis.item())


def _part_sizes(sizes: Shape, whole: Shape, axis: int) -> Shape:
    rest = whole[axis] - total(size for size in sizes if size != -1)
    if -1 not in sizes:
        merged(rest, 0, "sizes left over")
    return tuple(rest if size == -1 else size for size in sizes)


@shape_rule("tf.SplitV")
def split_v_shape(x: Value, sizes: Value, axis_value: Value) -> list[Shape]:
    axis = axis_in(axis_value.item(), x.rank)
    return [replaced(x.shape, axis, size) for size in _part_sizes(sizes_in(sizes), x.shape, axis)]


@evaluation("tf.SplitV", symbolic=True)
def split_v(x: Array, sizes: Array, axis: Array) -> list[Array]:
    lengths = np.array(_part_sizes(tuple(sizes.tolist()), x.shape, axis.item()), np.int64)
    return np.split(x, np.cumsum(lengths[:-1]), axis.item())


@simplification("tf.Split", "tf.SplitV")
def split_into_one(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[op.name == "tf.Split"] if len(op.results) == 1 else NO_MATCH


@shape_rule("tf.Tile")
def tile_shape(x: Value, multiples: Value) -> Shape:
    counts = sizes_in(multiples)
    return tuple(
        size * count for size, count in zip(with_rank(x, len(counts)), counts, strict=True)
    )


@evaluation("tf.Tile", symbolic=True)
def tile(x: Array, multiples: Array) -> Array:
    return np.tile(x, multiples.tolist())


@simplification("tf.Tile")
def tile_once(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[0] if set(op.operands[1].ints()) <= {1} else NO_MATCH


shape_rule("tf.ReverseV2")(same_shape)


@evaluation("tf.ReverseV2", symbolic=True)
def reverse(x: Array, axes: Array) -> Array:
    return np.flip(x, tuple(axes.flat))


@gradient("tf.ConcatV2")
def concat_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    *parts, axis_value = op.operands
    axis = axis_value.item()
    lengths = [tf.size(x, axis) for x in parts]
    starts: Iterable[Size] = itertools.accumulate([0, *lengths[:-1]], tf.AddV2)
    return [
        functools.partial(part_of, tf, dy, axis, start, length)
        for start, length in zip(starts, lengths, strict=True)
    ]


@gradient("tf.Pack")
def pack_gradient(tf: TfBuilder, op: Op, dy: Value, *, axis: int) -> Gradients:
    return tf.call("Unpack", dy, num=len(op.operands), axis=axis)


@gradient("tf.Unpack")
def unpack_gradient(tf: TfBuilder, op: Op, *cotangents: Value, axis: int) -> Gradients:
    return tf.Pack(cotangents, axis=axis)


@gradient("tf.Split", "tf.SplitV")
def split_gradient(tf: TfBuilder, op: Op, *cotangents: Value) -> Gradients:
    axis = op.operands[0 if op.name == "tf.Split" else 2]
    dx = tf.ConcatV2(cotangents, axis) if len(cotangents) > 1 else cotangents[0]
    return (None, dx) if op.name == "tf.Split" else dx


@gradient("tf.Tile")
def tile_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """An axis at a time, which keeps the rank low."""
    x, multiples = op.operands
    sizes, tiled = tf.sizes(x), tf.sizes(dy)
    for axis, known in enumerate(sizes_in(multiples)):
        if known != 1:
            count = tf.GatherV2(tf.cast(multiples, types.i32), axis, 0)
            inner = tf.product([sizes[axis], *tiled[axis + 1 :]])
            dy = tf.Sum(tf.Reshape(dy, [tf.product(sizes[:axis]), count, inner]), 1)
    return reshape_like(tf, dy, x)


gradient("tf.ReverseV2")(lambda tf, op, dy: tf.ReverseV2(dy, op.operands[1]))
