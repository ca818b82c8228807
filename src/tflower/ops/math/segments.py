"""Reductions over the rows that share a number, and counts."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import conjugate, rows_or_zeros, where
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.shapes import requested_by, sizes_in

_COMBINERS: dict[str, Any] = {
    "Sum": np.add,
    "Prod": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}
UNSORTED = {f"tf.UnsortedSegment{kind}": kind for kind in _COMBINERS}
_COUNTED = {f"tf.Segment{kind}V2": kind for kind in _COMBINERS}
_SORTED = {f"tf.Segment{kind}": kind for kind in (*_COMBINERS, "Mean")}


def of_empty_segment(kind: str, dtype: np.dtype[Any]) -> Any:
    if kind in ("Sum", "Prod"):
        return int(kind == "Prod")
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
    return limits.min if kind == "Max" else limits.max


def _reduce(kind: str, x: Array, ids: Array, count: int) -> Array:
    """Rows with a negative number are dropped."""
    if x.shape[: ids.ndim] != ids.shape:
        raise ValueError("the segment ids do not match the data's first axes")
    result = np.full((count, *x.shape[ids.ndim :]), of_empty_segment(kind, x.dtype), x.dtype)
    _COMBINERS[kind].at(result, ids[ids >= 0], x[ids >= 0])
    return result


@shape_rule(*UNSORTED, *_COUNTED)
def counted_shape(x: Value, ids: Value, count: Value) -> Shape:
    return (*sizes_in(count), *x.shape[ids.rank :])


@evaluation(*UNSORTED, *_COUNTED)
def reduce_segments(x: Array, ids: Array, count: Array, *, op: Op) -> Array:
    return _reduce((UNSORTED | _COUNTED)[op.name], x, ids, count.item())


@decomposition(*_COUNTED)
def counted_is_unsorted(tf: TfBuilder, op: Op) -> Outcome:
    return tf.call(f"UnsortedSegment{_COUNTED[op.name]}", *op.operands)


@decomposition(*UNSORTED)
def segments_by_mask(tf: TfBuilder, op: Op) -> Outcome:
    """For the integers that have no builtin. A sum scatters; the rest mask each segment's rows."""
    (x, ids, count), kind = op.operands, UNSORTED[op.name]
    if not x.dtype.is_integer or x.dtype is types.i32:
        return NO_MATCH
    inner, count = tf.sizes(x)[ids.rank :], tf.Reshape(tf.cast(count, types.i32), [])
    ids = tf.cast(tf.Reshape(ids, [-1]), types.i32)
    x = tf.Reshape(x, [tf.size(ids, 0), *inner])
    if kind == "Sum":
        rows = tf.ExpandDims(tf.AddV2(tf.Maximum(ids, -1), 1), 1)
        totals = tf.ScatterNd(rows, x, [tf.AddV2(count, 1), *inner])
        return tf.Slice(totals, [1] + [0] * len(inner), [count, *inner])
    belongs = tf.Equal(tf.ExpandDims(tf.Range(0, count, 1), 1), ids)
    belongs = tf.Reshape(belongs, tf.sizes(belongs) + [1] * len(inner))
    neutral = tf.const(of_empty_segment(kind, x.dtype.numpy), x.dtype)
    return tf.call(kind, tf.SelectV2(belongs, x, neutral), 1)


@shape_rule(*_SORTED)
def sorted_shape(x: Value, ids: Value) -> Shape:
    return (ANY if ids.constant is None else max(ids.ints(), default=-1) + 1, *x.shape[1:])


@evaluation(*_SORTED)
def reduce_sorted_segments(x: Array, ids: Array, *, op: Op) -> Computed:
    if (np.diff(ids, prepend=0) < 0).any():
        raise ValueError("the segment ids must rise from at least 0")
    kind, counts = _SORTED[op.name], np.bincount(ids).reshape(-1, *[1] * (x.ndim - 1))
    result = _reduce("Sum" if kind == "Mean" else kind, x, ids, len(counts))
    if kind == "Mean":
        return result / np.maximum(counts, 1)
    return result if kind == "Prod" else np.where(counts > 0, result, 0)


@decomposition(*_SORTED)
def sorted_as_unsorted(tf: TfBuilder, op: Op) -> Outcome:
    """SEGMENT_SUM would not do: it fails where a number is skipped."""
    x, ids, kind = op.operands[0], tf.cast(op.operands[1], types.i32), _SORTED[op.name]
    count = tf.AddV2(tf.Max(tf.PadV2(ids, [[1, 0]], -1), 0), 1)
    [result] = tf.call(f"UnsortedSegment{'Sum' if kind == 'Mean' else kind}", x, ids, count)
    if kind in ("Sum", "Prod"):
        return result
    counts = tf.UnsortedSegmentSum(tf.OnesLike(ids), ids, count)
    counts = tf.Reshape(counts, [-1] + [1] * (x.rank - 1))
    if kind == "Mean":
        return tf.Div(result, tf.cast(tf.Maximum(counts, 1), x.dtype))
    return tf.SelectV2(tf.Greater(counts, 0), result, 0)


@shape_rule("tf.Bincount", "tf.DenseBincount")
def bincount_shape(x: Value, size: Value, weights: Value, *, op: Op) -> Shape:
    return (*(x.shape[:-1] if op.name == "tf.DenseBincount" else ()), *sizes_in(size))


@evaluation("tf.Bincount", "tf.DenseBincount")
def bincount(
    x: Array, size: Array, weights: Array, *, op: Op, binary_output: bool = False
) -> Array:
    if (x < 0).any():
        raise ValueError("a number to count is negative")
    weights = weights.reshape(x.shape) if weights.size else np.ones(x.shape, weights.dtype)
    is_batched = op.name == "tf.DenseBincount" and x.ndim == 2
    bins, rows = size.item(), len(x) if is_batched else 1
    places = x + np.arange(rows)[:, None] * bins if is_batched else x
    if binary_output:
        weights = np.ones_like(weights)
    counts = _reduce("Sum", weights, np.where(x < bins, places, -1), rows * bins)
    counts = np.minimum(counts, 1) if binary_output else counts
    return counts.reshape(rows, bins) if is_batched else counts


@decomposition("tf.Bincount", "tf.DenseBincount")
def bincount_as_segments(tf: TfBuilder, op: Op) -> Outcome:
    x, size, weights = op.operands
    is_binary = op.name == "tf.DenseBincount" and attribute(op, "binary_output")
    is_counted, bins = tf.Less(x, size), tf.Reshape(tf.cast(size, types.i32), [])
    places, sizes = tf.cast(x, types.i32), list[Size]([bins])
    if op.result.rank == 2:
        sizes.insert(0, tf.size(x, 0))
        places = tf.AddV2(places, tf.ExpandDims(tf.Mul(tf.Range(0, sizes[0], 1), bins), 1))
    places = tf.Reshape(tf.SelectV2(is_counted, places, -1), [-1])
    weights, ones = tf.Reshape(weights, [-1]), tf.Fill(tf.Shape(places), tf.const(1, weights.dtype))
    if is_binary or weights.shape == (0,):
        weights = ones
    elif not weights.is_static:
        # Empty weights stand for ones, and these may turn out to be empty.
        weights = tf.Slice(tf.ConcatV2([weights, ones], 0), [0], tf.Shape(places))
    counts = tf.Reshape(tf.UnsortedSegmentSum(weights, places, tf.product(sizes)), sizes)
    return tf.Minimum(counts, 1) if is_binary else counts


shape_rule("tf.HistogramFixedWidth")(requested_by(2))


@evaluation("tf.HistogramFixedWidth")
def histogram(x: Array, limits: Array, bins: Array) -> Array:
    low, high = limits
    if not low < high or bins <= 0 or np.isnan(x).any():
        raise ValueError("the range or the number of bins is empty, or a value is NaN")
    step = float(high) / int(bins) - float(low) / int(bins)
    places = np.minimum((np.maximum(x, low) - low).astype(np.float64) / step, bins - 1)
    return np.bincount(places.astype(np.int64).ravel(), minlength=int(bins))


def _bins_of_floats(tf: TfBuilder, x: Value, low: Value, high: Value, bins: Value) -> Value:
    places = tf.RealDiv(tf.Mul(tf.Sub(x, low), bins), tf.Sub(high, low))
    return tf.Maximum(tf.Minimum(places, tf.Sub(bins, 1)), 0)


def _bins_of_integers(tf: TfBuilder, x: Value, low: Value, high: Value, bins: Value) -> Value:
    """A vast range loses its last bits first, so that no product overflows."""
    reach = tf.Sub(tf.FloorDiv(high, 2), tf.FloorDiv(low, 2))
    unit = tf.AddV2(tf.FloorDiv(reach, tf.FloorDiv(2**61, bins)), 1)
    x, low, high = (tf.FloorDiv(y, unit) for y in (tf.ClipByValue(x, low, high), low, high))
    return tf.Minimum(tf.FloorDiv(tf.Mul(tf.Sub(x, low), bins), tf.Sub(high, low)), tf.Sub(bins, 1))


@decomposition("tf.HistogramFixedWidth")
def histogram_as_bincount(tf: TfBuilder, op: Op) -> Outcome:
    own = op.operands[0].dtype
    dtype = types.i64 if own.is_integer else own if own is types.f64 else types.f32
    x, limits, bins = (tf.cast(value, dtype) for value in op.operands)
    low, high = tf.call("Unpack", limits, num=2)
    find = _bins_of_integers if own.is_integer else _bins_of_floats
    places = tf.cast(find(tf, x, low, high, bins), types.i32)
    return tf.cast(tf.Bincount(places, op.operands[2], tf.const([], types.i32)), op.result.dtype)


gradient("tf.UnsortedSegmentSum")(lambda tf, op, dy: rows_or_zeros(tf, dy, op.operands[1]))


@gradient("tf.UnsortedSegmentMax", "tf.UnsortedSegmentMin")
def segment_extreme_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Equal extremes share it evenly."""
    x, ids, count = op.operands
    is_extreme = tf.cast(tf.Equal(x, rows_or_zeros(tf, op.result, ids)), dy.dtype)
    share = tf.RealDiv(dy, tf.Maximum(tf.UnsortedSegmentSum(is_extreme, ids, count), 1))
    return tf.Mul(rows_or_zeros(tf, share, ids), is_extreme)


@gradient("tf.UnsortedSegmentProd")
def segment_product_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Each row gets the product of the others, which is zero if any of them is."""
    x, ids, count = op.operands
    is_zero = tf.Equal(x, 0)
    nonzero, zeros = tf.SelectV2(is_zero, 1, x), tf.cast(is_zero, types.i32)
    total = tf.Mul(dy, conjugate(tf, tf.UnsortedSegmentProd(nonzero, ids, count)))
    is_alone = tf.Equal(rows_or_zeros(tf, tf.UnsortedSegmentSum(zeros, ids, count), ids), zeros)
    return where(tf, is_alone, tf.RealDiv(rows_or_zeros(tf, total, ids), conjugate(tf, nonzero)))
