"""Counting the values in each row of a sparse or ragged tensor, as multi-hot encodings do."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import part_of, refuse_gradient
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.rows import lengths_of, rows_and_columns, sparse_shapes
from tflower.ops.core.shapes import sizes_in, with_rank
from tflower.ops.sparse.grouping import Groups, largest, places_in_rows, rows_where
from tflower.ops.sparse.layout import column, fixed_rank, require_sparse, sparse_rank


def _weights(values: Array, weights: Array) -> Array:
    if weights.size not in (0, values.size):
        raise ValueError("there must be one weight for each value, or none")
    return weights.ravel() if weights.size else np.ones(values.size, weights.dtype)


def _dense_counts(
    rows: Array, values: Array, weights: Array, shape: tuple[int, int], is_binary: bool
) -> Array:
    """Values that have no bin are left out."""
    has_bin = (values >= 0) & (values < shape[1])
    places = rows[has_bin], values[has_bin]
    counts = np.zeros(shape, weights.dtype)
    if is_binary:
        counts[places] = 1
    else:
        np.add.at(counts, places, _weights(values, weights)[has_bin])
    return counts


def _size(size: Value) -> Dim:
    return sizes_in(size)[0] if size.is_static else ANY


@shape_rule("tf.SparseBincount")
def sparse_bincount_shape(
    indices: Value, values: Value, shape: Value, size: Value, weights: Value
) -> Shape:
    rank = fixed_rank(indices, shape)
    rows = sizes_in(shape)[0] if shape.is_static else ANY
    return (_size(size),) if rank == 1 else (rows, _size(size))


@evaluation("tf.SparseBincount")
def sparse_bincount(
    indices: Array, values: Array, shape: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    require_sparse(indices, values, shape)
    if len(shape) > 1:
        return _dense_counts(indices[:, 0], values, weights, (shape[0], size.item()), binary_output)
    _require_natural(values)
    counts = _dense_counts(np.zeros_like(values), values, weights, (1, size.item()), binary_output)
    return counts.ravel()


@shape_rule("tf.RaggedBincount")
def ragged_bincount_shape(splits: Value, values: Value, size: Value, weights: Value) -> Shape:
    return (with_rank(splits, 1)[0] - 1, _size(size))


@evaluation("tf.RaggedBincount")
def ragged_bincount(
    splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    _require_natural(values)
    rows, _ = rows_and_columns(lengths_of(splits, values.size))
    shape = (len(splits) - 1, size.item())
    return _dense_counts(rows, values.ravel(), weights, shape, binary_output)


def _require_natural(values: Array) -> None:
    if (values < 0).any():
        raise ValueError(f"the value {values.min()} is negative, so it has no bin")


def _sparse_counts(
    op: Op, rows: Array, row_count: int | None, values: Array, weights: Array
) -> list[Array]:
    """With no `row_count` the result is a vector. Two lengths bound its size, unless negative."""
    _require_natural(values)
    least, most, is_binary = (attribute(op, x) for x in ("minlength", "maxlength", "binary_output"))
    has_bin = (values < most) | (most < 0)
    places = np.stack([rows[has_bin], values[has_bin]], 1)
    indices, groups = np.unique(places, axis=0, return_inverse=True)
    counts = np.full(len(indices), is_binary, weights.dtype)
    if not is_binary:
        np.add.at(counts, groups.reshape(-1), _weights(values, weights)[has_bin])
    size = most if most >= 0 else max(values.max(initial=0) + 1, least)
    if row_count is None:
        return [indices[:, 1:], counts, np.array([size])]
    return [indices, counts, np.array([row_count, size])]


@shape_rule("tf.DenseCountSparseOutput")
def dense_count_shapes(values: Value, weights: Value) -> list[Shape]:
    return sparse_shapes(values.rank if values.has_rank else ANY)


@evaluation("tf.DenseCountSparseOutput")
def dense_count(values: Array, weights: Array, *, op: Op) -> list[Array]:
    if values.ndim not in (1, 2):
        raise ValueError("the values must be a vector or a matrix")
    rows = np.indices(np.atleast_2d(values).shape)[0].ravel()
    row_count = len(values) if values.ndim == 2 else None
    return _sparse_counts(op, rows, row_count, values.ravel(), weights)


@shape_rule("tf.SparseCountSparseOutput")
def sparse_count_shapes(indices: Value, values: Value, shape: Value, weights: Value) -> list[Shape]:
    rank = sparse_rank(indices, shape)
    return sparse_shapes(min(rank, 2) if isinstance(rank, int) else ANY)


@evaluation("tf.SparseCountSparseOutput")
def sparse_count(
    indices: Array, values: Array, shape: Array, weights: Array, *, op: Op
) -> list[Array]:
    require_sparse(indices, values, shape)
    rows, row_count = (indices[:, 0], shape[0]) if len(shape) > 1 else (values * 0, None)
    return _sparse_counts(op, rows, row_count, values, weights)


@shape_rule("tf.RaggedCountSparseOutput")
def ragged_count_shapes(splits: Value, values: Value, weights: Value) -> list[Shape]:
    return sparse_shapes(2)


@evaluation("tf.RaggedCountSparseOutput")
def ragged_count(splits: Array, values: Array, weights: Array, *, op: Op) -> list[Array]:
    rows, _ = rows_and_columns(lengths_of(splits, len(values)))
    return _sparse_counts(op, rows, len(splits) - 1, values, weights)


def _build_rows(tf: TfBuilder, op: Op) -> tuple[Value, Value, Size | None]:
    """The values as a vector, the row of each, and how many rows there are, or None for no rows."""
    values = op.operands["Dense" not in op.name]
    flat = tf.Reshape(values, [count := tf.product(tf.sizes(values))])
    if "Ragged" in op.name:
        splits = op.operands[0]
        return flat, places_in_rows(tf, splits, count)[0], tf.Sub(tf.size(splits, 0), 1)
    if "Dense" in op.name and values.rank == 2:
        rows = tf.FloorDiv(tf.Range(0, count, 1), tf.Maximum(tf.size(values, 1), 1))
        return flat, rows, tf.size(values, 0)
    if "Dense" not in op.name and fixed_rank(op.operands[0], op.operands[2]) > 1:
        count = tf.cast(tf.GatherV2(op.operands[2], 0, 0), types.i32)
        return flat, column(tf, op.operands[0], 0), count
    return flat, tf.Fill([count], 0), None


def _build_counts(tf: TfBuilder, op: Op, bins: Value, count: Size) -> Value:
    weights, binary = op.operands[-1], op.pick("binary_output")
    return tf.DenseBincount(bins, count, tf.Reshape(weights, [-1]), **binary)


@decomposition("tf.RaggedBincount", "tf.SparseBincount")
def count_in_one_vector(tf: TfBuilder, op: Op) -> Outcome:
    (values, rows, row_count), size = _build_rows(tf, op), tf.Reshape(op.operands[-2], [])
    has_bin = tf.LogicalAnd(tf.GreaterEqual(values, 0), tf.Less(values, size))
    size = tf.cast(size, types.i32)
    sizes = [size] if row_count is None else [row_count, size]
    bins = tf.AddV2(tf.Mul(rows, size), tf.cast(values, types.i32))
    count = tf.product(sizes)
    return tf.Reshape(_build_counts(tf, op, tf.SelectV2(has_bin, bins, count), count), sizes)


@decomposition(
    "tf.DenseCountSparseOutput", "tf.RaggedCountSparseOutput", "tf.SparseCountSparseOutput"
)
def count_by_grouping(tf: TfBuilder, op: Op) -> Outcome:
    values, rows, row_count = _build_rows(tf, op)
    values, most = tf.cast(values, types.i64), attribute(op, "maxlength")
    groups = Groups.of(tf, tf.Pack([tf.cast(rows, types.i64), values], axis=1), 2)
    places = groups.distinct
    counts = _build_counts(tf, op, groups.numbers, tf.size(places, 0))
    if most >= 0:
        places, counts = rows_where(tf, tf.Less(tf.GatherV2(places, 1, 1), most), places, counts)
        size = tf.const(most, types.i64)
    else:
        size = tf.Maximum(tf.AddV2(largest(tf, values), 1), attribute(op, "minlength"))
    if row_count is None:
        return [part_of(tf, places, 1, 1, 1), counts, tf.Pack([size])]
    return [places, counts, tf.Pack([tf.cast(tf.Identity(row_count), types.i64), size])]


refuse_gradient(
    "tf.DenseCountSparseOutput", "tf.RaggedBincount", "tf.RaggedCountSparseOutput",
    "tf.SparseBincount", "tf.SparseCountSparseOutput",
)  # fmt: skip
