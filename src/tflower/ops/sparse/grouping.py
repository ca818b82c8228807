"""Sorting, grouping and spreading in tf ops, for the decompositions of sparse and ragged ops."""

from __future__ import annotations

from typing import NamedTuple

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.cotangents import part_of


def ascending(tf: TfBuilder, keys: Value) -> Value:
    """The order that sorts a vector of integers. TopKV2 keeps equal keys in their order."""
    return tf.call("TopKV2", tf.Sub(-1, keys), tf.size(keys, 0))[1]


def sorting_order(tf: TfBuilder, indices: Value, rank: int) -> Value:
    """Row-major, a column at a time from the last: one number for each place could overflow."""
    order = tf.Range(0, tf.size(indices, 0), 1)
    for axis in reversed(range(rank)):
        keys = tf.GatherV2(tf.GatherV2(indices, axis, 1), order, 0)
        order = tf.GatherV2(order, ascending(tf, keys), 0)
    return order


def rows_at(tf: TfBuilder, places: Value, *parts: Value) -> list[Value]:
    return [tf.GatherV2(part, places, 0) for part in parts]


def rows_where(tf: TfBuilder, is_kept: Value, *parts: Value) -> list[Value]:
    return rows_at(tf, tf.Squeeze(tf.Where(is_kept), squeeze_dims=[1]), *parts)


def largest(tf: TfBuilder, x: Value) -> Value:
    """Of a vector, or 0 if that is greater."""
    return tf.Max(tf.Pad(x, [[1, 0]]), 0)


def starts_of_runs(tf: TfBuilder, rows: Value) -> Value:
    """Which rows of a matrix differ from the one before."""
    places = tf.Range(0, tf.size(rows, 0), 1)
    before = tf.GatherV2(rows, tf.Maximum(tf.Sub(places, 1), 0), 0)
    changes = tf.Sum(tf.cast(tf.NotEqual(rows, before), types.i32), 1)
    return tf.LogicalOr(tf.Equal(places, 0), tf.Greater(changes, 0))


def run_numbers(tf: TfBuilder, rows: Value) -> Value:
    return tf.Sub(tf.Cumsum(tf.cast(starts_of_runs(tf, rows), types.i32), 0), 1)


class Groups(NamedTuple):
    """The rows of a matrix of indices, with those that are equal together."""

    distinct: Value
    """In row-major order."""
    numbers: Value
    """Which of those each row is."""

    @staticmethod
    def of(tf: TfBuilder, indices: Value, rank: int) -> Groups:
        order = sorting_order(tf, indices, rank)
        ordered = tf.GatherV2(indices, order, 0)
        numbers = tf.UnsortedSegmentSum(run_numbers(tf, ordered), order, tf.size(indices, 0))
        return Groups(rows_where(tf, starts_of_runs(tf, ordered), ordered)[0], numbers)

    def reduced(self, tf: TfBuilder, values: Value, kind: str = "Sum") -> Value:
        count = tf.size(self.distinct, 0)
        return tf.call(f"UnsortedSegment{kind}", values, self.numbers, count)[0]

    def sizes(self, tf: TfBuilder) -> Value:
        return self.reduced(tf, tf.OnesLike(self.numbers))


def row_lengths(tf: TfBuilder, splits: Value) -> Value:
    ends = part_of(tf, splits, 0, 1, -1)
    return tf.Sub(ends, part_of(tf, splits, 0, 0, tf.size(ends, 0)))


def row_splits(tf: TfBuilder, lengths: Value) -> Value:
    return tf.Cumsum(tf.Pad(lengths, [[1, 0]]), 0)


def places_in_rows(tf: TfBuilder, splits: Value, count: Size | None = None) -> tuple[Value, Value]:
    """The row and the column of each value, as int32. `count` is how many values there are."""
    splits = tf.cast(splits, types.i32)
    count = tf.Max(splits, 0) if count is None else count
    starts = tf.UnsortedSegmentSum(tf.OnesLike(splits), splits, tf.AddV2(count, 1))
    rows = tf.Sub(part_of(tf, tf.Cumsum(starts, 0), 0, 0, count), 1)
    return rows, tf.Sub(tf.Range(0, count, 1), tf.GatherV2(splits, rows, 0))
