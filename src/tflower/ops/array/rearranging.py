"""Ops that move elements along an axis, or deal rows out and put them back together."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import rows_or_zeros
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import counts_up, same_shape

_STITCHES = ("tf.DynamicStitch", "tf.ParallelDynamicStitch")

shape_rule("tf.Reverse", "tf.ReverseSequence", "tf.Roll")(same_shape)


@evaluation("tf.Reverse")
def reverse_marked_axes(x: Array, marks: Array) -> Array:
    return np.flip(x, tuple(np.flatnonzero(marks)))


@simplification("tf.Reverse")
def reverse_is_v2(tf: TfBuilder, op: Op) -> Outcome:
    return tf.ReverseV2(op.operands[0], np.flatnonzero(op.operands[1].array()).tolist())


@evaluation("tf.ReverseSequence")
def reverse_sequences(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    require_within(lengths, x.shape[seq_dim] + 1)
    steps, ends = np.arange(x.shape[seq_dim]), lengths[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    moved = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))[np.arange(len(ends))[:, None], sources]
    return np.moveaxis(moved, (0, 1), (batch_dim, seq_dim))


@evaluation("tf.Roll")
def roll(x: Array, shifts: Array, axes: Array) -> Array:
    return np.roll(x, shifts.tolist(), axes.tolist())


@decomposition("tf.Roll")
def roll_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    """If the axes are known only at run time, every axis is rolled, most of them by nothing."""
    x, shifts, axes = op.operands
    for axis in (
        range(x.rank) if axes.constant is None else sorted({a % x.rank for a in axes.ints()})
    ):
        length = tf.size(x, axis)
        period = tf.Maximum(length, 1)
        own = tf.SelectV2(_names_axis(tf, axes, axis, x.rank), tf.Reshape(shifts, [-1]), 0)
        own = tf.cast(tf.FloorMod(own, tf.cast(period, own.dtype)), types.i32)
        shift = tf.Reshape(own, []) if own.shape == (1,) else tf.Sum(own, 0)
        x = tf.GatherV2(x, tf.FloorMod(tf.Sub(tf.Range(0, length, 1), shift), period), axis)
    return x


def _names_axis(tf: TfBuilder, axes: Value, axis: int, rank: int) -> Value:
    return tf.Equal(tf.FloorMod(tf.cast(tf.Reshape(axes, [-1]), types.i32), rank), axis)


@decomposition("tf.Reverse", "tf.ReverseV2")
def reverse_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    """For axes that are known only at run time."""
    x, axes = op.operands
    if axes.constant is not None:
        return NO_MATCH
    for axis in range(x.rank):
        if op.name == "tf.Reverse":
            is_reversed = tf.GatherV2(axes, axis, 0)
        else:
            is_reversed = tf.Any(_names_axis(tf, axes, axis, x.rank), 0)
        places = tf.Range(0, length := tf.size(x, axis), 1)
        x = tf.GatherV2(
            x, tf.SelectV2(is_reversed, tf.Sub(tf.Sub(length, 1), places), places), axis
        )
    return x


@shape_rule("tf.DynamicPartition")
def partition_shape(x: Value, parts: Value, *, num_partitions: int) -> list[Shape]:
    return [
        (ANY if parts.constant is None else parts.ints().count(part), *x.shape[parts.rank :])
        for part in range(num_partitions)
    ]


@evaluation("tf.DynamicPartition")
def partition(x: Array, parts: Array, *, num_partitions: int) -> list[Array]:
    require_within(parts, num_partitions)
    return [x[parts == part] for part in range(num_partitions)]


def _as_rows(tf: TfBuilder, x: Value, numbers: Value) -> Value:
    """With one axis in place of those that it shares with `numbers`."""
    return tf.Reshape(x, [tf.product(tf.sizes(numbers)), *tf.sizes(x)[numbers.rank :]])


@decomposition("tf.DynamicPartition")
def partition_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    rows, parts = _as_rows(tf, *op.operands), tf.Reshape(op.operands[1], [-1])
    return [
        tf.GatherV2(rows, tf.Reshape(tf.Where(tf.Equal(parts, part)), [-1]), 0)
        for part in range(attribute(op, "num_partitions"))
    ]


@shape_rule(*_STITCHES)
def stitch_shape(*operands: Value) -> Shape:
    places, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    is_fixed = all(x.constant is not None for x in places)
    count = 1 + max((i for x in places for i in x.ints()), default=-1) if is_fixed else ANY
    return (count, *parts[0].shape[places[0].rank :])


@evaluation(*_STITCHES)
def stitch(*operands: Array) -> Array:
    places, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    count = 1 + max(x.max(initial=-1) for x in places)
    filler = b"" if parts[0].dtype.hasobject else 0
    result = np.full((count, *parts[0].shape[places[0].ndim :]), filler, parts[0].dtype)
    for where, part in zip(places, parts, strict=True):
        require_within(where, count)
        if part.shape != (*where.shape, *result.shape[1:]):
            raise ValueError("a part does not fit its indices")
        result[where, ...] = part
    return result


@simplification(*_STITCHES)
def look_up_in_joined_shards(tf: TfBuilder, op: Op) -> Outcome:
    """A lookup in a sharded embedding needs no size that depends on the data.

    Before: stitch(partition(range(n), shard), [gather(table_k, partition(ids, shard)_k) ...])
    After:  gather(concat(tables), ids + first_row_of[shard])
    """
    half = len(op.operands) // 2
    lookups = [x.op for x in op.operands[half:] if x.op and x.op.name == "tf.GatherV2"]
    if len(lookups) < half or any(
        x.operands[2].item() or attribute(x, "batch_dims") for x in lookups
    ):
        return NO_MATCH
    tables = [x.operands[0] for x in lookups]
    places, ids = (
        _partition_into(op.operands[:half]),
        _partition_into([x.operands[1] for x in lookups]),
    )
    if not (places and ids) or (shard := ids.operands[1]) is not places.operands[1]:
        return NO_MATCH
    if not counts_up(places.operands[0]):
        return NO_MATCH
    if {ids.operands[0].rank, shard.rank} != {1} or any(x.constant is None for x in tables):
        return NO_MATCH
    starts = np.cumsum([0, *(x.size_of(0) for x in tables[:-1])])
    offsets = tf.GatherV2(tf.const(starts, ids.operands[0].dtype), shard, 0)
    return tf.GatherV2(tf.ConcatV2(tables, 0), tf.AddV2(ids.operands[0], offsets), 0)


def _partition_into(parts: list[Value]) -> Op | None:
    op = parts[0].producer("tf.DynamicPartition")
    return op if op and op.results == parts else None


@decomposition(*_STITCHES)
def stitch_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    """TensorFlow leaves undefined the rows that nothing names. Here they are zeros."""
    half = len(op.operands) // 2
    pairs = list(zip(op.operands[half:], op.operands[:half], strict=True))
    rows = tf.ConcatV2([_as_rows(tf, part, where) for part, where in pairs], 0)
    places = tf.ConcatV2([tf.Reshape(where, [-1]) for _, where in pairs], 0)
    count = tf.AddV2(tf.Max(tf.PadV2(places, [[1, 0]], -1), 0), 1)
    latest = tf.UnsortedSegmentMax(tf.Range(0, tf.size(places, 0), 1), places, count)
    if latest.constant is not None and min(latest.ints(), default=0) >= 0:
        return tf.GatherV2(rows, latest, 0)
    return rows_or_zeros(tf, rows, latest)


gradient("tf.Reverse", "tf.ReverseSequence")(lambda tf, op, dy: tf.rebuild(op, dy, op.operands[1]))


@gradient("tf.Roll")
def roll_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    _, shifts, axes = op.operands
    return tf.Roll(dy, tf.Neg(shifts), axes)
