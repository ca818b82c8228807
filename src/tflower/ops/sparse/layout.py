"""Rearranging sparse tensors. Each is three operands: indices, values and the dense shape."""

from __future__ import annotations

import math

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import ANY, Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import values_by_number
from tflower.ops.core.registry import decomposition, differentiable_form, evaluation, shape_rule
from tflower.ops.core.rows import filled, require_within, sparse_shapes
from tflower.ops.core.shapes import axis_in, merged, sizes_in, with_rank
from tflower.ops.sparse.grouping import ascending, rows_at, rows_where, sorting_order


def require_sparse(indices: Array, values: Array, shape: Array) -> None:
    if values.ndim != 1 or shape.ndim != 1 or indices.shape != (len(values), len(shape)):
        raise ValueError("the indices, values and shape of a sparse tensor do not fit together")
    require_within(indices, shape)


def row_major_order(indices: Array) -> Array:
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def sparse_rank(indices: Value, shape: Value) -> Dim:
    return merged(with_rank(indices, 2)[1], with_rank(shape, 1)[0], "ranks")


def fixed_rank(indices: Value, shape: Value) -> int:
    if not isinstance(rank := sparse_rank(indices, shape), int):
        raise Unknown("the rank of a sparse tensor is unknown")
    return rank


def column(tf: TfBuilder, indices: Value, axis: int) -> Value:
    """Where each value lies along one axis."""
    return tf.Reshape(tf.Slice(tf.cast(indices, types.i32), [0, axis], [-1, 1]), [-1])


@shape_rule("tf.SparseAdd", "tf.SparseSlice", "tf.SparseSparseMaximum", "tf.SparseSparseMinimum")
def same_rank_shapes(indices: Value, values: Value, shape: Value, *others: Value) -> list[Shape]:
    return sparse_shapes(sparse_rank(indices, shape))


@shape_rule("tf.SparseReorder")
def reorder_shapes(indices: Value, values: Value, shape: Value) -> list[Shape]:
    return sparse_shapes(sparse_rank(indices, shape), with_rank(values, 1)[0])


@evaluation("tf.SparseReorder")
def reorder(indices: Array, values: Array, shape: Array) -> list[Array]:
    order = row_major_order(indices)
    return [indices[order], values[order]]


@decomposition("tf.SparseReorder")
def reorder_by_sorting(tf: TfBuilder, op: Op) -> Outcome:
    indices, values, shape = op.operands
    return rows_at(tf, sorting_order(tf, indices, fixed_rank(indices, shape)), indices, values)


@shape_rule("tf.SparseReshape")
def reshape_shapes(indices: Value, shape: Value, new_shape: Value) -> list[Shape]:
    [rank] = with_rank(new_shape, 1)
    return [(with_rank(indices, 2)[0], rank), (rank,)]


@evaluation("tf.SparseReshape")
def reshape(indices: Array, shape: Array, new_shape: Array) -> list[Array]:
    size, sizes = math.prod(shape.tolist()), new_shape.tolist()
    if sizes.count(-1) == 1 and 0 not in sizes:
        sizes[sizes.index(-1)] = size // -math.prod(sizes)
    if math.prod(sizes) != size or min(sizes, default=0) < 0:
        raise ValueError(f"the shape {shape.tolist()} cannot become {new_shape.tolist()}")
    if sizes == shape.tolist():
        return [indices, shape]
    places = indices @ _strides(shape.tolist())
    return [places[:, None] // _strides(sizes) % np.array(sizes, np.int64), np.array(sizes)]


def _strides(sizes: list[int]) -> Array:
    return np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)


@decomposition("tf.SparseReshape")
def reshape_by_strides(tf: TfBuilder, op: Op) -> Outcome:
    """In 64 bits throughout: a sparse tensor may well have more than 2**31 places."""
    indices, shape, new_shape = op.operands

    def strides(sizes: Value) -> Value:
        count = sizes.size_of(0)
        is_later = np.arange(count) > np.arange(count)[:, None]
        return tf.Prod(tf.SelectV2(is_later, sizes, 1), 1)

    is_inferred = tf.Less(new_shape, 0)
    others = tf.Maximum(tf.Prod(tf.SelectV2(is_inferred, 1, new_shape), 0), 1)
    sizes = tf.SelectV2(is_inferred, tf.FloorDiv(tf.Prod(shape, 0), others), new_shape)
    places = tf.Sum(tf.Mul(indices, strides(shape)), 1, keep_dims=True)
    steps = tf.FloorDiv(places, tf.Maximum(strides(sizes), 1))
    return [tf.FloorMod(steps, tf.Maximum(sizes, 1)), sizes]


@shape_rule("tf.SparseFillEmptyRows")
def fill_empty_rows_shapes(
    indices: Value, values: Value, shape: Value, default: Value
) -> list[Shape]:
    rows = sizes_in(shape)[0] if shape.is_static else ANY
    return [*sparse_shapes(sparse_rank(indices, shape))[:2], (rows,), with_rank(values, 1)]


@evaluation("tf.SparseFillEmptyRows")
def fill_empty_rows(indices: Array, values: Array, shape: Array, default: Array) -> list[Array]:
    """Also says which rows were empty, and where each of the old values went."""
    require_within(indices[:, 0], shape[0], "a row")
    is_empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
    added = np.zeros((is_empty.sum(), indices.shape[1]), indices.dtype)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, filled([len(added)], default)])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return [all_indices[order], all_values[order], is_empty, np.argsort(order)[: len(values)]]


@decomposition("tf.SparseFillEmptyRows")
def fill_empty_rows_by_sorting(tf: TfBuilder, op: Op) -> Outcome:
    indices, values, shape, default = op.operands
    rows = column(tf, indices, 0)
    counts = tf.UnsortedSegmentSum(tf.Fill(tf.Shape(rows), 1), rows, tf.GatherV2(shape, 0, 0))
    is_empty = tf.Equal(counts, 0)
    added = tf.Mul(tf.Where(is_empty), np.arange(fixed_rank(indices, shape)) == 0)
    all_indices = tf.ConcatV2([indices, added], 0)
    all_values = tf.ConcatV2([values, tf.Fill([tf.size(added, 0)], default)], 0)
    order = ascending(tf, column(tf, all_indices, 0))
    new_places = tf.cast(tf.Slice(ascending(tf, order), [0], tf.Shape(rows)), types.i64)
    return [*rows_at(tf, order, all_indices, all_values), is_empty, new_places]


@shape_rule("tf.SparseConcat")
def concat_shapes(*operands: Value) -> list[Shape]:
    return sparse_shapes(sparse_rank(operands[0], operands[-1]))


@evaluation("tf.SparseConcat")
def concat(*operands: Array, concat_dim: int) -> list[Array]:
    count = len(operands) // 3
    indices, values, shapes = operands[:count], operands[count:-count], np.stack(operands[-count:])
    is_joined = np.arange(shapes.shape[1]) == axis_in(concat_dim, shapes.shape[1])
    if (shapes != shapes[0])[:, ~is_joined].any():
        raise ValueError(f"the shapes {shapes.tolist()} differ on another axis than {concat_dim}")
    offsets = (np.cumsum(shapes, 0) - shapes) * is_joined
    moved = np.concatenate([part + offset for part, offset in zip(indices, offsets, strict=True)])
    order = row_major_order(moved)
    return [moved[order], np.concatenate(values)[order], offsets[-1] + shapes[-1]]


@decomposition("tf.SparseConcat")
def concat_then_reorder(tf: TfBuilder, op: Op) -> Outcome:
    count = len(op.operands) // 3
    indices, values, shapes = op.operands[:count], op.operands[count:-count], op.operands[-count:]
    rank = fixed_rank(indices[0], shapes[0])
    is_joined, moved, whole = np.arange(rank) == attribute(op, "concat_dim") % rank, [], shapes[0]
    for part, shape in zip(indices[1:], shapes[1:], strict=True):
        moved.append(tf.AddV2(part, tf.Mul(whole, is_joined)))
        whole = tf.AddV2(whole, tf.Mul(shape, is_joined))
    joined = tf.ConcatV2([indices[0], *moved], 0), tf.ConcatV2(values, 0)
    return [*tf.call("SparseReorder", *joined, whole), whole]


@evaluation("tf.SparseSlice")
def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> list[Array]:
    moved = indices - start
    is_inside = ((moved >= 0) & (moved < size)).all(1)
    return [moved[is_inside], values[is_inside], np.maximum(np.minimum(size, shape - start), 0)]


@decomposition("tf.SparseSlice")
def slice_by_masking(tf: TfBuilder, op: Op) -> Outcome:
    indices, values, shape, start, size = op.operands
    moved = tf.Sub(indices, start)
    is_inside = tf.All(tf.LogicalAnd(tf.GreaterEqual(moved, 0), tf.Less(moved, size)), 1)
    sizes = tf.Maximum(tf.Minimum(size, tf.Sub(shape, start)), 0)
    return [*rows_where(tf, is_inside, moved, values), sizes]


@shape_rule("tf.SparseSplit")
def split_shapes(
    axis: Value, indices: Value, values: Value, shape: Value, *, num_split: int
) -> list[Shape]:
    parts = [sparse_shapes(sparse_rank(indices, shape)) for _ in range(num_split)]
    return [part[kind] for kind in range(3) for part in parts]


@evaluation("tf.SparseSplit")
def split(
    axis: Array, indices: Array, values: Array, shape: Array, *, num_split: int
) -> list[Array]:
    """The first parts are one longer, if the size does not divide."""
    along = axis_in(axis.item(), len(shape))
    if not 1 <= num_split <= shape[along]:
        raise ValueError(f"a size of {shape[along]} cannot be split in {num_split}")
    length, longer = divmod(shape[along], num_split)
    start, size, parts = np.zeros_like(shape), shape.copy(), []
    for number in range(num_split):
        size[along] = length + (number < longer)
        parts.append(sparse_slice(indices, values, shape, start, size))
        start[along] += size[along]
    return [part[kind] for kind in range(3) for part in parts]


@decomposition("tf.SparseSplit")
def split_into_slices(tf: TfBuilder, op: Op) -> Outcome:
    (axis, indices, values, shape), count = op.operands, attribute(op, "num_split")
    rank = fixed_rank(indices, shape)
    is_split = tf.Equal(tf.FloorMod(axis, rank), list(range(rank)))
    lengths, longer = tf.FloorDiv(shape, count), tf.FloorMod(shape, count)
    start, parts = tf.ZerosLike(shape), []
    for number in range(count):
        length = tf.AddV2(lengths, tf.cast(tf.Greater(longer, number), types.i64))
        size = tf.SelectV2(is_split, length, shape)
        parts.append(tf.call("SparseSlice", indices, values, shape, start, size))
        start = tf.SelectV2(is_split, tf.AddV2(start, length), start)
    return [part[kind] for kind in range(3) for part in parts]


differentiable_form(
    "tf.SparseConcat",
    "tf.SparseFillEmptyRows",
    "tf.SparseReorder",
    "tf.SparseSlice",
    "tf.SparseSplit",
)(values_by_number)
