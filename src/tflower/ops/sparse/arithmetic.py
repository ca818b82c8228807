"""Arithmetic on sparse tensors, and the sums over chosen rows that embedding lookups use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import conjugate, part_of, refuse_gradient, ungathered
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.rows import require_within, sparse_shapes
from tflower.ops.core.shapes import sizes_in, with_rank
from tflower.ops.math.binary import divide
from tflower.ops.math.matrices import magnitude
from tflower.ops.math.reduction import lowest, reduced_axes, reduced_shape
from tflower.ops.sparse.grouping import Groups, rows_where, run_numbers
from tflower.ops.sparse.layout import (
    column,
    fixed_rank,
    require_sparse,
    row_major_order,
    sparse_rank,
)

_SEGMENT_OPS = [
    f"tf.SparseSegment{kind}{variant}"
    for kind in ("Sum", "Mean", "SqrtN")
    for variant in ("", "WithNumSegments")
]
_WITH_DENSE: dict[str, Any] = {
    "tf.SparseDenseCwiseAdd": np.add,
    "tf.SparseDenseCwiseDiv": divide,
    "tf.SparseDenseCwiseMul": np.multiply,
}
_EXTREMES: dict[str, Any] = {
    "tf.SparseSparseMaximum": np.maximum,
    "tf.SparseSparseMinimum": np.minimum,
}


def _sums(values: Array, places: Any, shape: Sequence[int]) -> Array:
    """In double precision, since the values are added one at a time."""
    sums = np.zeros(shape, np.float64 if values.dtype.kind == "f" else values.dtype)
    np.add.at(sums, places, values.astype(sums.dtype, copy=False))
    return sums


@shape_rule(*_SEGMENT_OPS)
def segment_shape(data: Value, rows: Value, segments: Value, count: Value | None = None) -> Shape:
    return (sizes_in(count)[0] if count and count.is_static else ANY, *data.shape[1:])


@evaluation(*_SEGMENT_OPS)
def segment_sums(
    data: Array, rows: Array, segments: Array, count: Array | None = None, *, op: Op
) -> Computed:
    size = segments.max(initial=-1) + 1 if count is None else count.item()
    if rows.shape != segments.shape or (np.diff(segments) < 0).any():
        raise ValueError("there must be one segment id for each index, and they must not decrease")
    require_within(rows, len(data))
    require_within(segments, size, "a segment id")
    sums = _sums(data[rows], segments, (size, *data.shape[1:]))
    if "Sum" in op.name:
        return sums
    counts = np.bincount(segments, minlength=size).clip(1).reshape(-1, *[1] * (data.ndim - 1))
    return sums / (counts if "Mean" in op.name else np.sqrt(counts))


@decomposition(*_SEGMENT_OPS)
def gather_then_sum(tf: TfBuilder, op: Op) -> Outcome:
    data, rows, segments, *count = op.operands

    def sums(x: Value) -> Value:
        return tf.UnsortedSegmentSum(x, segments, *count) if count else tf.SegmentSum(x, segments)

    totals = sums(tf.GatherV2(data, rows, 0))
    if "Sum" in op.name:
        return totals
    counts = tf.Maximum(sums(tf.Fill(tf.Shape(rows), tf.const(1, data.dtype))), 1)
    counts = tf.Reshape(counts, [-1] + [1] * (data.rank - 1))
    return tf.RealDiv(totals, counts if "Mean" in op.name else tf.Sqrt(counts))


@shape_rule("tf.SparseTensorDenseMatMul")
def matmul_shape(
    indices: Value, values: Value, shape: Value, b: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Shape:
    return (sizes_in(shape)[adjoint_a] if shape.is_static else ANY, with_rank(b, 2)[not adjoint_b])


@evaluation("tf.SparseTensorDenseMatMul")
def matmul(
    indices: Array, values: Array, shape: Array, b: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    require_sparse(indices, values, shape)
    if len(shape) != 2:
        raise ValueError("the sparse tensor is not a matrix")
    if adjoint_a:
        indices, values, shape = indices[:, ::-1], values.conj(), shape[::-1]
    b = b.T.conj() if adjoint_b else b
    if shape[1] != len(b):
        raise ValueError(f"the inner sizes {shape[1]} and {len(b)} differ")
    return _sums(values[:, None] * b[indices[:, 1]], indices[:, 0], (shape[0], b.shape[1]))


@decomposition("tf.SparseTensorDenseMatMul")
def matmul_as_segments(tf: TfBuilder, op: Op) -> Outcome:
    indices, values, shape, b = op.operands
    outer = int(attribute(op, "adjoint_a"))
    b = conjugate(tf, tf.Transpose(b, [1, 0])) if attribute(op, "adjoint_b") else b
    values = conjugate(tf, values) if outer else values
    chosen = tf.GatherV2(b, column(tf, indices, 1 - outer), 0)
    products = tf.Mul(chosen, tf.ExpandDims(values, 1))
    return tf.UnsortedSegmentSum(products, column(tf, indices, outer), tf.GatherV2(shape, outer, 0))


@shape_rule("tf.SparseTensorDenseAdd")
def dense_add_shape(indices: Value, values: Value, shape: Value, b: Value) -> Shape:
    return b.shape


@evaluation("tf.SparseTensorDenseAdd")
def dense_add(indices: Array, values: Array, shape: Array, b: Array) -> Computed:
    require_sparse(indices, values, shape)
    if tuple(shape) != b.shape:
        raise ValueError(f"the sparse tensor has the shape {shape.tolist()}")
    return b + _sums(values, tuple(indices.T), b.shape)


@decomposition("tf.SparseTensorDenseAdd")
def dense_add_by_scattering(tf: TfBuilder, op: Op) -> Outcome:
    indices, values, _, b = op.operands
    return tf.AddV2(b, tf.ScatterNd(tf.cast(indices, types.i32), values, tf.Shape(b)))


@shape_rule(*_WITH_DENSE, "tf.SparseSoftmax")
def values_shape(indices: Value, values: Value, *others: Value) -> Shape:
    return with_rank(values, 1)


@evaluation(*_WITH_DENSE)
def with_dense(indices: Array, values: Array, shape: Array, dense: Array, *, op: Op) -> Computed:
    require_sparse(indices, values, shape)
    return _WITH_DENSE[op.name](values, np.broadcast_to(dense, shape.tolist())[tuple(indices.T)])


@decomposition(*_WITH_DENSE)
def with_dense_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    indices, values, _, dense = op.operands
    if dense.rank:
        own = part_of(tf, indices, 1, tf.Sub(tf.size(indices, 1), dense.rank), dense.rank)
        last = tf.Sub(tf.Shape(dense, out_type=own.dtype), 1)
        dense = tf.GatherNd(dense, tf.Minimum(own, last))
    return tf.call(op.name[-3:], values, dense)


def _groups(indices: Array) -> tuple[Array, Array]:
    """The distinct indices in row-major order, and which of them each index is."""
    distinct, groups = np.unique(indices, axis=0, return_inverse=True)
    return distinct, groups.reshape(-1)


def _maxima(values: Array, groups: Array, count: int) -> Array:
    maxima = np.full(count, lowest(values.dtype), values.dtype)
    np.maximum.at(maxima, groups, values)
    return maxima


@evaluation("tf.SparseSoftmax")
def softmax(indices: Array, values: Array, shape: Array) -> Computed:
    """The result is in row-major order, whatever the order of the indices."""
    require_sparse(indices, values, shape)
    rows, groups = _groups(indices[:, :-1])
    powers = np.exp(values - _maxima(values, groups, len(rows))[groups])
    return (powers / _sums(powers, groups, [len(rows)])[groups])[row_major_order(indices)]


@decomposition("tf.SparseSoftmax")
def softmax_by_segments(tf: TfBuilder, op: Op) -> Outcome:
    outer = fixed_rank(op.operands[0], op.operands[2]) - 1
    indices, values = tf.call("SparseReorder", *op.operands)
    rows, most = run_numbers(tf, part_of(tf, indices, 1, 0, outer)), tf.size(values, 0)
    peaks = tf.StopGradient(tf.UnsortedSegmentMax(values, rows, most))
    powers = tf.Exp(tf.Sub(values, tf.GatherV2(peaks, rows, 0)))
    return tf.RealDiv(powers, tf.GatherV2(tf.UnsortedSegmentSum(powers, rows, most), rows, 0))


@evaluation("tf.SparseAdd")
def add(*operands: Array) -> list[Array]:
    """Only where both tensors have a value is a sum below the threshold dropped."""
    a_indices, a_values, shape, b_indices, b_values, b_shape, threshold = operands
    if not np.array_equal(shape, b_shape):
        raise ValueError(f"the shapes {shape.tolist()} and {b_shape.tolist()} differ")
    indices, groups = _groups(np.concatenate([a_indices, b_indices]))
    sums = _sums(np.concatenate([a_values, b_values]), groups, [len(indices)])
    is_kept = (np.bincount(groups) == 1) | (np.abs(sums) >= threshold)
    return [indices[is_kept], sums[is_kept], shape]


def _merged(tf: TfBuilder, op: Op) -> tuple[Groups, Value]:
    """The places of two sparse tensors, and the values of both."""
    a_indices, a_values, shape, b_indices, b_values = op.operands[:5]
    places = Groups.of(tf, tf.ConcatV2([a_indices, b_indices], 0), fixed_rank(a_indices, shape))
    return places, tf.ConcatV2([a_values, b_values], 0)


@decomposition("tf.SparseAdd")
def add_by_grouping(tf: TfBuilder, op: Op) -> Outcome:
    places, values = _merged(tf, op)
    sums, threshold = places.reduced(tf, values), op.operands[-1]
    is_large = tf.GreaterEqual(magnitude(tf, sums), threshold)
    is_kept = tf.LogicalOr(tf.Equal(places.sizes(tf), 1), is_large)
    return [*rows_where(tf, is_kept, places.distinct, sums), op.operands[2]]


@evaluation(*_EXTREMES)
def extremes(*operands: Array, op: Op) -> list[Array]:
    """A value that is not stored counts as zero."""
    a_indices, a_values, shape, b_indices, b_values, b_shape = operands
    if not np.array_equal(shape, b_shape):
        raise ValueError(f"the shapes {shape.tolist()} and {b_shape.tolist()} differ")
    indices, groups = _groups(np.concatenate([a_indices, b_indices]))
    sides = zip((a_values, b_values), np.split(groups, [len(a_values)]), strict=True)
    return [indices, _EXTREMES[op.name](*(_sums(*side, [len(indices)]) for side in sides))]


@decomposition(*_EXTREMES)
def extremes_by_grouping(tf: TfBuilder, op: Op) -> Outcome:
    places, values = _merged(tf, op)
    is_first = tf.Less(tf.Range(0, tf.size(values, 0), 1), tf.size(op.operands[1], 0))
    sides = (places.reduced(tf, tf.SelectV2(is_first, *x)) for x in ((values, 0), (0, values)))
    return [places.distinct, *tf.call(op.name.removeprefix("tf.SparseSparse"), *sides)]


@shape_rule("tf.SparseReduceMax", "tf.SparseReduceSum")
def reduce_shape(
    indices: Value, values: Value, shape: Value, axes: Value, *, keep_dims: bool
) -> Shape:
    return reduced_shape(sizes_in(shape), axes, keep_dims)


@shape_rule("tf.SparseReduceMaxSparse", "tf.SparseReduceSumSparse")
def reduce_to_sparse_shapes(
    indices: Value, values: Value, shape: Value, axes: Value, *, keep_dims: bool
) -> list[Shape]:
    rank = sparse_rank(indices, shape)
    if not keep_dims:
        is_known = isinstance(rank, int) and axes.constant is not None
        rank = len(reduce_shape(indices, values, shape, axes, keep_dims=False)) if is_known else ANY
    return sparse_shapes(rank)


@evaluation("tf.SparseReduceMaxSparse", "tf.SparseReduceSumSparse")
def reduce_to_sparse(
    indices: Array, values: Array, shape: Array, axes: Array, *, op: Op, keep_dims: bool
) -> list[Array]:
    require_sparse(indices, values, shape)
    is_kept = ~np.isin(np.arange(len(shape)), reduced_axes(axes, len(shape)))
    places, groups = _groups(indices * is_kept)
    is_sum = "Sum" in op.name
    totals = (
        _sums(values, groups, [len(places)]) if is_sum else _maxima(values, groups, len(places))
    )
    if keep_dims:
        return [places, totals, np.where(is_kept, shape, 1)]
    return [places[:, is_kept], totals, shape[is_kept]]


@evaluation("tf.SparseReduceMax", "tf.SparseReduceSum")
def reduce_to_dense(*operands: Array, op: Op, keep_dims: bool) -> Array:
    """Only the stored values count, and a slice that has none gives zero."""
    indices, totals, shape = reduce_to_sparse(*operands, op=op, keep_dims=keep_dims)
    if not shape.size:
        return np.asarray(totals.sum())
    return _sums(totals, tuple(indices.T), shape.tolist())


def _kept_axes(op: Op) -> Array:
    indices, _, shape, axes = op.operands
    rank = fixed_rank(indices, shape)
    return ~np.isin(np.arange(rank), reduced_axes(axes.array(), rank))


@decomposition("tf.SparseReduceMax", "tf.SparseReduceSum")
def reduce_by_scattering(tf: TfBuilder, op: Op) -> Outcome:
    (indices, values, shape, _), is_kept = op.operands, _kept_axes(op)
    sizes = tf.SelectV2(is_kept, tf.cast(shape, types.i32), 1)
    places = tf.Mul(tf.cast(indices, types.i32), is_kept)
    if op.name == "tf.SparseReduceSum":
        totals = tf.ScatterNd(places, values, sizes)
    else:
        numbers = _flat_places(tf, places, sizes)
        maxima = tf.Reshape(tf.UnsortedSegmentMax(values, numbers, tf.Prod(sizes, 0)), sizes)
        counts = tf.ScatterNd(places, tf.OnesLike(numbers), sizes)
        totals = tf.SelectV2(tf.Greater(counts, 0), maxima, 0)
    if attribute(op, "keep_dims") or is_kept.all():
        return totals
    return tf.Squeeze(totals, squeeze_dims=np.flatnonzero(~is_kept).tolist())


@decomposition("tf.SparseReduceMaxSparse", "tf.SparseReduceSumSparse")
def reduce_by_grouping(tf: TfBuilder, op: Op) -> Outcome:
    (indices, values, shape, _), is_kept = op.operands, _kept_axes(op)
    places = Groups.of(tf, tf.Mul(indices, is_kept), len(is_kept))
    totals = places.reduced(tf, values, "Sum" if "Sum" in op.name else "Max")
    if attribute(op, "keep_dims"):
        return [places.distinct, totals, tf.SelectV2(is_kept, shape, 1)]
    kept = np.flatnonzero(is_kept).tolist()
    return [tf.GatherV2(places.distinct, kept, 1), totals, tf.GatherV2(shape, kept, 0)]


refuse_gradient("tf.SparseReduceMax", "tf.SparseReduceMaxSparse", "tf.SparseReduceSumSparse")


def _flat_places(tf: TfBuilder, indices: Value, shape: Value) -> Value:
    return tf.Sum(tf.Mul(indices, tf.Cumprod(shape, 0, exclusive=True, reverse=True)), 1)


@gradient("tf.SparseAdd")
def add_gradient(tf: TfBuilder, op: Op, _: None, dy: Value, __: None) -> Gradients:
    """Each value gets the cotangent at its index, unless its sum was dropped."""
    shape, count = op.operands[2], tf.size(dy, 0)

    def at(indices: Value) -> Value:
        places = _flat_places(tf, tf.ConcatV2([op.results[0], indices], 0), shape)
        found = part_of(tf, tf.call("Unique", places)[1], 0, count, -1)
        return tf.GatherV2(tf.Pad(dy, [[0, 1]]), tf.Minimum(found, count), 0)

    return None, lambda: at(op.operands[0]), None, None, lambda: at(op.operands[3])


@gradient("tf.SparseTensorDenseMatMul")
def matmul_gradient(
    tf: TfBuilder, op: Op, dy: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Gradients:
    indices, values, _, b = op.operands
    b = tf.ConjugateTranspose(b, [1, 0]) if adjoint_b else b
    rows = tf.GatherV2(dy, column(tf, indices, int(adjoint_a)), 0)
    inner = column(tf, indices, int(not adjoint_a))
    dvalues = tf.Sum(tf.Mul(rows, conjugate(tf, tf.GatherV2(b, inner, 0))), 1)
    factors = tf.ExpandDims(values if adjoint_a else conjugate(tf, values), 1)
    db = ungathered(tf, tf.Mul(rows, factors), inner, 0, tf.size(b, 0))
    return (
        None,
        conjugate(tf, dvalues) if adjoint_a else dvalues,
        None,
        tf.ConjugateTranspose(db, [1, 0]) if adjoint_b else db,
    )


_SEGMENT_GRADIENTS = [f"tf.SparseSegment{kind}Grad" for kind in ("Sum", "Mean", "SqrtN")]
shape_rule(*_SEGMENT_GRADIENTS)(lambda dy, rows, segments, count: (*sizes_in(count), *dy.shape[1:]))


@evaluation(*_SEGMENT_GRADIENTS)
def segment_sums_back(dy: Array, rows: Array, segments: Array, count: Array, *, op: Op) -> Array:
    require_within(rows, count)
    require_within(segments, len(dy), "a segment id")
    counts = np.bincount(segments)[segments].reshape(-1, *[1] * (dy.ndim - 1))
    divisors = 1 if "Sum" in op.name else counts if "Mean" in op.name else np.sqrt(counts)
    return _sums(dy[segments] / divisors, rows, (count.item(), *dy.shape[1:]))


@decomposition(*_SEGMENT_GRADIENTS)
def gather_then_sum_back(tf: TfBuilder, op: Op) -> Outcome:
    dy, rows, segments, count = op.operands
    if "Sum" not in op.name:
        ones = tf.Fill(tf.Shape(rows), tf.const(1, dy.dtype))
        counts = tf.Maximum(tf.UnsortedSegmentSum(ones, segments, tf.size(dy, 0)), 1)
        counts = tf.Reshape(counts, [-1] + [1] * (dy.rank - 1))
        dy = tf.RealDiv(dy, counts if "Mean" in op.name else tf.Sqrt(counts))
    return tf.UnsortedSegmentSum(tf.GatherV2(dy, segments, 0), rows, count)
