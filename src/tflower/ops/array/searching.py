"""Ops that look for elements: distinct ones, their places in an order, and ranks."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape, Symbol
from tflower.ir.types import Array
from tflower.ops.control.repetition import repeat
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import ungathered
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.shapes import axis_in, replaced, same_shape, sizes_in, with_rank

_UNIQUES = ("tf.Unique", "tf.UniqueV2", "tf.UniqueWithCounts", "tf.UniqueWithCountsV2")
_LONGEST_LINEAR_SEARCH = 128
_MOST_COLUMNS_UNROLLED = 4


def _unique_axis(axes: Sequence[int], rank: int) -> int:
    return axis_in(axes[0], rank) if axes else 0


@shape_rule(*_UNIQUES)
def unique_shape(x: Value, axes: Value | None = None) -> list[Shape]:
    shape = with_rank(x, 1) if axes is None else x.shape
    axis, count = _unique_axis([] if axes is None else axes.ints(), len(shape)), Symbol()
    return [replaced(shape, axis, count), (shape[axis],), (count,)]


@evaluation(*_UNIQUES)
def unique(x: Array, axes: Array | None = None, *, op: Op) -> list[Array]:
    """In order of first appearance. No NaN equals another."""
    axis = _unique_axis([] if axes is None else axes.tolist(), x.ndim)
    keys = np.unique(x.ravel(), return_inverse=True, equal_nan=False)[1].reshape(x.shape)
    _, first, numbers, counts = np.unique(keys, True, True, True, axis if x.ndim > 1 else None)
    order = np.argsort(first)
    results = [np.take(x, first[order], axis), np.argsort(order)[numbers.ravel()], counts[order]]
    return results[: len(op.results)]


def _keys(tf: TfBuilder, x: Value) -> Value:
    """For a vector: int32s from 0 to its length, which are equal where its elements are."""
    return tf.call("Unique", tf.Bitcast(x, type=types.i64) if x.dtype is types.ui64 else x)[1]


def _first_matches(tf: TfBuilder, rows: Value, among: Value) -> Value:
    """The place of the first row that equals each, or the count of them if none does.

    Strings can only be compared pair by pair, so this holds a few of the pairs at a time.
    """
    count, most = tf.size(among, 0), _LONGEST_LINEAR_SEARCH

    def compare(tf: TfBuilder, number: Value, found: Value) -> list[Value]:
        start = tf.Mul(number, most)
        places = tf.Range(start, tf.Minimum(tf.AddV2(start, most), count), 1)
        is_same = tf.All(tf.Equal(tf.ExpandDims(rows, 1), tf.GatherV2(among, places, 0)), 2)
        return [tf.Minimum(found, tf.Min(tf.SelectV2(is_same, places, count), 1))]

    steps = tf.FloorDiv(tf.AddV2(count, most - 1), most)
    return repeat(tf, steps, [tf.Fill([tf.size(rows, 0)], count)], compare, unrolled=1)[0]


def first_places(tf: TfBuilder, numbers: Value, distinct: Value) -> Value:
    """Where each of the distinct elements first appears."""
    return tf.UnsortedSegmentMin(tf.Range(0, tf.size(numbers, 0), 1), numbers, tf.size(distinct, 0))


def _row_numbers(tf: TfBuilder, rows: Value) -> Value:
    """In order of first appearance. Each column in turn splits the rows that agree so far."""
    if rows.dtype is types.string:
        return _keys(tf, _first_matches(tf, rows, rows))
    count, width = tf.sizes(rows)
    flat = tf.Reshape(rows, [tf.product([count, width])])
    keys = tf.cast(tf.Reshape(_keys(tf, flat), [count, width]), types.i64)
    spacing = count if isinstance(count, int) else tf.cast(count, types.i64)

    def split(tf: TfBuilder, column: Value, numbers: Value) -> list[Value]:
        own = tf.Mul(tf.GatherV2(keys, column, 1), spacing)
        return [tf.call("Unique", tf.AddV2(own, tf.cast(numbers, types.i64)))[1]]

    return repeat(tf, width, [tf.Fill([count], 0)], split, unrolled=_MOST_COLUMNS_UNROLLED)[0]


@decomposition(*_UNIQUES[1:])
def unique_of_vector(tf: TfBuilder, op: Op) -> Outcome:
    x, dtype = op.operands[0], op.results[1].dtype
    if x.rank == 1:
        distinct, numbers = tf.call("Unique", x)
    else:
        axis = _unique_axis(op.operands[1].ints(), x.rank)
        slices = tf.Transpose(x, [axis, *replaced(range(x.rank), axis)])
        length, *inner = tf.sizes(slices)
        numbers = _row_numbers(tf, tf.Reshape(slices, [length, tf.product(inner)]))
        distinct = tf.GatherV2(x, first_places(tf, numbers, tf.call("Unique", numbers)[0]), axis)
    count = tf.size(distinct, 0 if x.rank == 1 else axis)
    counts = tf.UnsortedSegmentSum(tf.OnesLike(numbers), numbers, count)
    return [distinct, tf.cast(numbers, dtype), tf.cast(counts, dtype)][: len(op.results)]


@shape_rule("tf.ListDiff")
def difference_shape(x: Value, removed: Value) -> list[Shape]:
    return [(Symbol(),)] * 2


@evaluation("tf.ListDiff")
def difference(x: Array, removed: Array) -> list[Array]:
    if x.dtype.hasobject:  # NumPy would compare every pair.
        unwanted = set(removed.tolist())
        places = np.flatnonzero([string not in unwanted for string in x.tolist()])
    else:
        places = np.flatnonzero(~np.isin(x, removed))
    return [x[places], places]


@decomposition("tf.ListDiff")
def difference_by_counting(tf: TfBuilder, op: Op) -> Outcome:
    x, removed = op.operands
    lengths = [y.shape[0] for y in op.operands]
    if any(isinstance(n, int) and n <= _LONGEST_LINEAR_SEARCH for n in lengths):
        matches = tf.Sum(tf.cast(tf.Equal(tf.ExpandDims(x, 1), removed), types.i32), 1)
    elif x.dtype is types.string:
        first = _first_matches(tf, tf.ExpandDims(x, 1), tf.ExpandDims(removed, 1))
        matches = tf.cast(tf.Less(first, tf.size(removed, 0)), types.i32)
    else:
        keys, length = _keys(tf, tf.ConcatV2([x, removed], 0)), tf.size(x, 0)
        unwanted = tf.Slice(keys, [length], [-1])
        counts = tf.UnsortedSegmentSum(tf.OnesLike(unwanted), unwanted, tf.Size(keys))
        matches = tf.GatherV2(counts, tf.Slice(keys, [0], [length]), 0)
    places = tf.Reshape(tf.Where(tf.Equal(matches, 0)), [-1])
    return [tf.GatherV2(x, places, 0), tf.cast(places, op.results[1].dtype)]


@shape_rule("tf.UpperBound", "tf.LowerBound")
def bound_shape(ordered: Value, values: Value) -> Shape:
    return with_rank(values, 2)


@evaluation("tf.UpperBound", "tf.LowerBound")
def bound(ordered: Array, values: Array, *, op: Op) -> Computed:
    is_upper = op.name == "tf.UpperBound"
    rows = [
        np.searchsorted(row, wanted, "right" if is_upper else "left")
        for row, wanted in zip(ordered, values, strict=True)
    ]
    places = np.reshape(rows, values.shape)
    # NumPy sorts NaN last. In TensorFlow no comparison with it holds.
    return places if is_upper else np.where(values != values, 0, places)


@decomposition("tf.UpperBound", "tf.LowerBound")
def bound_by_comparing(tf: TfBuilder, op: Op) -> Outcome:
    """Counts the elements that come before each value: all at once, or by bisection if many."""
    ordered, values = op.operands

    def precedes(element: Value, value: Value) -> Value:
        if op.name == "tf.LowerBound":
            return tf.Less(element, value)
        return tf.LogicalNot(tf.Less(value, element))

    length = ordered.shape[1]
    if not isinstance(length, int) or length <= _LONGEST_LINEAR_SEARCH:
        is_before = precedes(tf.ExpandDims(ordered, 1), tf.ExpandDims(values, 2))
        return tf.cast(tf.Sum(tf.cast(is_before, types.i32), 2), op.result.dtype)
    count = tf.Fill(tf.Shape(values), 0)
    for power in range(int(math.log2(length)), -1, -1):
        further = tf.Minimum(tf.AddV2(count, 1 << power), length)
        element = tf.GatherV2(ordered, tf.Sub(further, 1), 1, batch_dims=1)
        count = tf.SelectV2(precedes(element, values), further, count)
    return tf.cast(count, op.result.dtype)


shape_rule("tf.Bucketize")(same_shape)


@evaluation("tf.Bucketize")
def bucketize(x: Array, *, boundaries: Sequence[float]) -> Computed:
    compared = x if x.dtype.kind == "f" else x.astype(np.float32)
    return np.searchsorted(np.array(boundaries, np.float32), compared, "right")


@shape_rule("tf.TopKV2")
def top_k_shape(x: Value, k: Value) -> list[Shape]:
    return [(*x.shape[:-1], *sizes_in(k))] * 2


@evaluation("tf.TopKV2")
def top_k(x: Array, k: Array) -> list[Array]:
    """Of equal elements, the first comes first."""
    if not 0 <= k <= x.shape[-1]:
        raise ValueError(f"k is {k}")
    indices = (
        x.shape[-1] - 1 - np.argsort(x[..., ::-1], -1, kind="stable")[..., ::-1][..., : int(k)]
    )
    return [np.take_along_axis(x, indices, -1), indices]


@shape_rule("tf.InTopK", "tf.InTopKV2")
def in_top_k_shape(scores: Value, targets: Value, *k: Value) -> Shape:
    return with_rank(targets, 1)


@evaluation("tf.InTopK", "tf.InTopKV2")
def in_top_k(scores: Array, targets: Array, given: Array | None = None, *, k: int = 0) -> Computed:
    is_class = (targets >= 0) & (targets < scores.shape[1])
    own = np.take_along_axis(scores, np.where(is_class, targets, 0)[:, None], 1)
    is_high = (scores > own).sum(1) < (k if given is None else given)
    return is_class & np.isfinite(scores).all(1) & is_high


@decomposition("tf.InTopK", "tf.InTopKV2")
def in_top_k_by_counting(tf: TfBuilder, op: Op) -> Outcome:
    scores, targets, *given = op.operands
    k = tf.cast(given[0], types.i32) if given else attribute(op, "k")
    classes = tf.cast(tf.Range(0, tf.size(scores, 1), 1), targets.dtype)
    is_own = tf.Equal(tf.ExpandDims(targets, 1), classes)
    own = tf.Sum(tf.SelectV2(is_own, scores, 0), 1, keep_dims=True)
    higher = tf.Sum(tf.cast(tf.Greater(scores, own), types.i32), 1)
    is_valid = tf.LogicalAnd(tf.Any(is_own, 1), tf.All(tf.IsFinite(scores), 1))
    return tf.LogicalAnd(is_valid, tf.Less(higher, k))


@shape_rule("tf.NthElement")
def nth_shape(x: Value, n: Value) -> Shape:
    return x.shape[:-1]


@evaluation("tf.NthElement")
def nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    if not 0 <= n < x.shape[-1]:
        raise ValueError(f"n is {n}")
    place = x.shape[-1] - 1 - int(n) if reverse else int(n)
    return np.partition(x, place)[..., place]


@decomposition("tf.NthElement")
def nth_as_top_k(tf: TfBuilder, op: Op) -> Outcome:
    x, n = op.operands
    k = tf.AddV2(n, 1) if attribute(op, "reverse") else tf.Sub(tf.size(x, -1), n)
    return tf.GatherV2(tf.call("TopKV2", x, k)[0], tf.Sub(k, 1), -1)


@shape_rule("tf.ApproxTopK")
def approximate_top_k_shape(x: Value, *, k: int, reduction_dimension: int) -> list[Shape]:
    return [replaced(x.shape, axis_in(reduction_dimension, x.rank), k)] * 2


@evaluation("tf.ApproxTopK")
def approximate_top_k(x: Array, *, k: int, reduction_dimension: int, is_max_k: bool) -> list[Array]:
    """Only a TPU approximates."""
    order = np.argsort(-x if is_max_k else x, reduction_dimension, kind="stable")
    places = np.take(order, range(k), reduction_dimension)
    return [np.take_along_axis(x, places, reduction_dimension), places]


@decomposition("tf.ApproxTopK")
def approximate_as_exact(tf: TfBuilder, op: Op) -> Outcome:
    [x], sign = op.operands, 1 if attribute(op, "is_max_k") else -1
    swap, axis = list(range(x.rank)), attribute(op, "reduction_dimension")
    swap[axis], swap[-1] = swap[-1], swap[axis]
    values, places = tf.call("TopKV2", tf.Transpose(tf.Mul(x, sign), swap), attribute(op, "k"))
    return [tf.Mul(tf.Transpose(values, swap), sign), tf.Transpose(places, swap)]


@gradient("tf.TopKV2")
def top_k_gradient(tf: TfBuilder, op: Op, dy: Value, _: None) -> Gradients:
    last = dy.rank - 1
    return ungathered(tf, dy, op.results[1], last, tf.size(op.operands[0], last), last)


@gradient("tf.NthElement")
def nth_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Equal elements share it evenly."""
    is_nth = tf.cast(tf.Equal(op.operands[0], tf.ExpandDims(op.result, -1)), dy.dtype)
    return tf.Mul(is_nth, tf.ExpandDims(tf.RealDiv(dy, tf.Sum(is_nth, -1)), -1))


@gradient("tf.Unique")
def unique_gradient(tf: TfBuilder, op: Op, dy: Value, _: None) -> Gradients:
    """The first of equal elements stands for them all."""
    return ungathered(tf, dy, first_places(tf, op.results[1], dy), 0, tf.size(op.operands[0], 0))
