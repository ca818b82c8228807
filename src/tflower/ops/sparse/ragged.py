"""Ragged tensors: flat values, and for each ragged axis a partition of them into rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape, Symbol, product
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, Skip, TfBuilder
from tflower.ops.core.cotangents import values_by_number
from tflower.ops.core.registry import (
    decomposition,
    differentiable_form,
    evaluation,
    no_gradient,
    shape_rule,
)
from tflower.ops.core.rows import (
    filled,
    lengths_of,
    require_within,
    rows_and_columns,
    sparse_shapes,
    splits_of,
)
from tflower.ops.core.shapes import broadcast, sizes_in, with_rank
from tflower.ops.sparse.grouping import largest, places_in_rows, row_lengths, row_splits, rows_at
from tflower.ops.sparse.layout import fill_empty_rows


def _nested_lengths(nested_splits: Sequence[Array], count: int) -> list[Array]:
    """The row lengths of each ragged axis, outermost first."""
    counts = [*(len(splits) - 1 for splits in nested_splits[1:]), count]
    return list(map(lengths_of, nested_splits, counts))


def _coordinates(nested_lengths: Sequence[Array]) -> Array:
    """The index, on the first axis and each ragged one, of each flat value."""
    coordinates = np.arange(len(nested_lengths[0]))[:, None]
    for lengths in nested_lengths:
        rows, columns = rows_and_columns(lengths)
        coordinates = np.column_stack([coordinates[rows], columns])
    return coordinates


def _extents(nested_lengths: Sequence[Array]) -> list[int]:
    return [len(nested_lengths[0]), *(int(lengths.max(initial=0)) for lengths in nested_lengths)]


@shape_rule("tf.RaggedTensorToTensor")
def to_tensor_shape(
    shape: Value,
    values: Value,
    default: Value,
    *partitions: Value,
    row_partition_types: Sequence[str],
) -> Shape:
    """A size that is computed at run time may turn out to be -1, so it says nothing."""
    has_count = row_partition_types[0] == "FIRST_DIM_SIZE"
    rows = sizes_in(partitions[0])[0] if has_count else with_rank(partitions[0], 1)[0] - 1
    natural: Shape = (rows, *[ANY] * (len(partitions) - has_count), *values.shape[1:])
    if not shape.rank:
        return natural
    wanted = sizes_in(shape) if shape.is_static else (ANY,) * len(natural)
    outer = len(natural) - values.rank + 1
    sizes: list[Dim] = [
        own if size == -1 else size if isinstance(size, int) else ANY
        for size, own in zip(wanted, natural, strict=True)
    ]
    return (*sizes[:outer], *natural[outer:])


@evaluation("tf.RaggedTensorToTensor")
def to_tensor(
    shape: Array,
    values: Array,
    default: Array,
    *partitions: Array,
    row_partition_types: Sequence[str],
) -> Array:
    """Rows are padded or cropped to `shape`, where -1 stands for the longest."""
    nested_lengths = _partition_lengths(row_partition_types, partitions, len(values))
    sizes = _extents(nested_lengths)
    if shape.ndim:
        wanted = zip(shape.tolist(), [*sizes, *values.shape[1:]], strict=True)
        whole = [own if size < 0 else size for size, own in wanted]
        sizes, inner = whole[: len(sizes)], whole[len(sizes) :]
        if tuple(inner) != values.shape[1:]:
            raise ValueError(f"the shape {shape.tolist()} does not fit the values")
    coordinates = _coordinates(nested_lengths)
    is_inside = (coordinates < sizes).all(1)
    dense = filled([*sizes, *values.shape[1:]], default)
    dense[tuple(coordinates[is_inside].T)] = values[is_inside]
    return dense


def _partition_lengths(
    kinds: Sequence[str], partitions: Sequence[Array], count: int
) -> list[Array]:
    nested_lengths, rows = [], None
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            rows = partition.item()
            continue
        if kind == "ROW_SPLITS" and rows in (None, len(partition) - 1):
            lengths = lengths_of(partition, partition[-1])
        elif kind == "VALUE_ROWIDS" and rows is not None and (np.diff(partition) >= 0).all():
            require_within(partition, rows, "a row")
            lengths = np.bincount(partition, minlength=rows)
        else:
            raise ValueError(f"a {kind} partition is out of order, or does not fit the one before")
        nested_lengths.append(lengths)
        rows = lengths.sum()
    if rows != count or not nested_lengths:
        raise ValueError(f"the partitions do not describe {count} values")
    return nested_lengths


def _as_splits(tf: TfBuilder, kinds: Sequence[str], partitions: Sequence[Value]) -> list[Value]:
    nested_splits: list[Value] = []
    rows: Size = 0
    for kind, given in zip(kinds, partitions, strict=True):
        partition = tf.cast(given, types.i32)
        if kind == "FIRST_DIM_SIZE":
            rows = tf.Reshape(partition, [])
        elif kind == "ROW_SPLITS":
            nested_splits.append(partition)
            rows = tf.Max(partition, 0)
        else:
            lengths = tf.UnsortedSegmentSum(tf.OnesLike(partition), partition, rows)
            nested_splits.append(row_splits(tf, lengths))
            rows = tf.size(partition, 0)
    return nested_splits


@decomposition("tf.RaggedTensorToTensor")
def to_tensor_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    """Makes one axis dense at a time, starting from the innermost."""
    shape, dense, default, *partitions = op.operands
    if dense.dtype is types.string:
        return Skip("strings cannot be padded")
    nested_splits = _as_splits(tf, attribute(op, "row_partition_types"), partitions)

    def size(axis: int, natural: Size) -> Value:
        wanted = tf.cast(tf.GatherV2(shape, axis, 0) if shape.rank else shape, types.i32)
        return tf.SelectV2(tf.Less(wanted, 0), natural, wanted)

    def gathered(rows: Value, places: Value, limits: Size) -> Value:
        """Places at or past their limits get the default."""
        padding = tf.BroadcastTo(default, [1, *tf.sizes(rows)[1:]])
        chosen = tf.SelectV2(tf.Less(places, limits), places, tf.size(rows, 0))
        return tf.GatherV2(tf.ConcatV2([rows, padding], 0), chosen, 0)

    for axis, given in reversed(list(enumerate(nested_splits, 1))):
        splits = tf.ExpandDims(tf.cast(given, types.i32), 1)
        ends = tf.Slice(splits, [1, 0], [-1, 1])
        starts = tf.Slice(splits, [0, 0], tf.Shape(ends))
        longest = tf.Max(tf.Pad(tf.Sub(ends, starts), [[1, 0], [0, 0]]), [0, 1])
        dense = gathered(dense, tf.AddV2(starts, tf.Range(0, size(axis, longest), 1)), ends)
    if not shape.rank or sizes_in(shape)[0] == -1:
        return dense
    count = tf.size(dense, 0)
    return gathered(dense, tf.Range(0, size(0, count), 1), count)


@shape_rule("tf.RaggedTensorToSparse")
def to_sparse_shapes(*operands: Value) -> list[Shape]:
    *nested_splits, values = operands
    if not values.has_rank:
        return sparse_shapes(ANY)
    return sparse_shapes(len(nested_splits) + values.rank, product(values.shape))


@evaluation("tf.RaggedTensorToSparse")
def to_sparse(*operands: Array) -> list[Array]:
    *nested_splits, values = operands
    nested_lengths = _nested_lengths(nested_splits, len(values))
    shape = np.array([*_extents(nested_lengths), *values.shape[1:]])
    for axis in range(1, values.ndim):
        nested_lengths.append(np.full(math.prod(values.shape[:axis]), values.shape[axis]))
    return [_coordinates(nested_lengths), values.ravel(), shape]


@decomposition("tf.RaggedTensorToSparse")
def to_sparse_from_the_inside(tf: TfBuilder, op: Op) -> Outcome:
    *nested_splits, values = op.operands
    flat, sizes = tf.Reshape(values, [tf.product(tf.sizes(values))]), tf.sizes(values)
    rows, columns = tf.Range(0, tf.size(flat, 0), 1), []
    for size in reversed(sizes[1:]):
        columns.append(tf.FloorMod(rows, tf.Maximum(size, 1)))
        rows = tf.FloorDiv(rows, tf.Maximum(size, 1))
    count, extents = sizes[0], sizes[1:]
    for splits in reversed(nested_splits):
        rows, column = rows_at(tf, rows, *places_in_rows(tf, splits, count))
        columns.append(column)
        count = tf.Sub(tf.size(splits, 0), 1)
        extents.insert(0, largest(tf, row_lengths(tf, tf.cast(splits, types.i32))))
    indices = tf.Pack([rows, *reversed(columns)], axis=1)
    return tf.cast_like([indices, flat, tf.Pack([count, *extents])], op)


@shape_rule("tf.RaggedRange")
def range_shapes(*operands: Value) -> list[Shape]:
    is_known = all(x.has_rank for x in operands)
    rows = product(broadcast(*(x.shape for x in operands))) if is_known else ANY
    return [(rows + 1,), (ANY,)]


@evaluation("tf.RaggedRange")
def ragged_range(*operands: Array) -> list[Array]:
    starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, operands))
    if not deltas.all():
        raise ValueError("a step is zero")
    if starts.dtype.kind == "f":
        counts = np.ceil((limits - starts) / deltas)
    else:
        counts = -((starts.astype(np.int64) - limits) // deltas)
    lengths = np.maximum(counts, 0).astype(np.int64)
    rows, columns = rows_and_columns(lengths)
    return [splits_of(lengths), starts[rows] + columns * deltas[rows]]


@decomposition("tf.RaggedRange")
def range_by_spreading(tf: TfBuilder, op: Op) -> Outcome:
    starts, limits, deltas = (x if x.rank else tf.ExpandDims(x, 0) for x in op.operands)
    if starts.dtype.is_float:
        counts = tf.Ceil(tf.RealDiv(tf.Sub(limits, starts), deltas))
    else:
        counts = tf.Neg(tf.FloorDiv(tf.Sub(starts, limits), deltas))
    splits = row_splits(tf, tf.cast(tf.Maximum(counts, 0), types.i32))
    rows, columns = places_in_rows(tf, splits)
    starts, deltas = (
        x if x.shape == (1,) else tf.GatherV2(tf.BroadcastTo(x, tf.Shape(counts)), rows, 0)
        for x in (starts, deltas)
    )
    values = tf.AddV2(tf.Mul(tf.cast(columns, starts.dtype), deltas), starts)
    return tf.cast_like([splits, values], op)


@shape_rule("tf.RaggedGather")
def gather_shapes(*operands: Value, op: Op) -> list[Shape | None]:
    values, indices = operands[-2:]
    shapes: list[Shape | None] = [(ANY,)] * (len(op.results) - 1)
    for axis in range(indices.rank if indices.has_rank else 0):
        shapes[axis] = (product(indices.shape[: axis + 1]) + 1,)
    return [*shapes, (ANY, *values.shape[1:]) if values.has_rank else None]


@evaluation("tf.RaggedGather")
def gather(*operands: Array) -> list[Array]:
    *nested_splits, values, indices = operands
    require_within(indices, len(nested_splits[0]) - 1)
    results = [
        np.arange(math.prod(indices.shape[:axis]) + 1) * indices.shape[axis]
        for axis in range(1, indices.ndim)
    ]
    chosen = indices.ravel()
    for splits, lengths in zip(
        nested_splits, _nested_lengths(nested_splits, len(values)), strict=True
    ):
        results.append(splits_of(lengths[chosen]))
        rows, columns = rows_and_columns(lengths[chosen])
        chosen = splits[chosen][rows] + columns
    # A scalar index takes one row, so the outermost partition goes.
    return [*results[not indices.ndim :], values[chosen]]


@decomposition("tf.RaggedGather")
def gather_axis_by_axis(tf: TfBuilder, op: Op) -> Outcome:
    *nested_splits, values, indices = op.operands
    sizes = tf.sizes(indices)
    results = [
        tf.Mul(tf.Range(0, tf.AddV2(tf.product(sizes[:axis]), 1), 1), sizes[axis])
        for axis in range(1, indices.rank)
    ]
    chosen = tf.Reshape(tf.cast(indices, types.i32), [tf.product(sizes)])
    for given in nested_splits:
        starts, ends = (
            tf.cast(tf.GatherV2(given, rows, 0), types.i32)
            for rows in (chosen, tf.AddV2(chosen, 1))
        )
        results.append(row_splits(tf, tf.Sub(ends, starts)))
        rows, columns = places_in_rows(tf, results[-1])
        chosen = tf.AddV2(tf.GatherV2(starts, rows, 0), columns)
    return tf.cast_like([*results[not indices.rank :], tf.GatherV2(values, chosen, 0)], op)


@shape_rule("tf.RaggedFillEmptyRows")
def fill_empty_rows_shapes(rows: Value, values: Value, count: Value, default: Value) -> list[Shape]:
    size = Symbol()
    return [(size,), (size,), sizes_in(count) if count.is_static else (ANY,), with_rank(values, 1)]


@evaluation("tf.RaggedFillEmptyRows")
def fill_empty_ragged_rows(rows: Array, values: Array, count: Array, default: Array) -> list[Array]:
    indices, *others = fill_empty_rows(rows[:, None], values, count.reshape(1), default)
    return [indices[:, 0], *others]


@decomposition("tf.RaggedFillEmptyRows")
def fill_as_sparse(tf: TfBuilder, op: Op) -> Outcome:
    rows, values, count, default = op.operands
    indices, shape = tf.ExpandDims(rows, 1), tf.Reshape(count, [1])
    indices, *others = tf.call("SparseFillEmptyRows", indices, values, shape, default)
    return [tf.Squeeze(indices, squeeze_dims=[1]), *others]


no_gradient("tf.RaggedRange")
differentiable_form(
    "tf.RaggedFillEmptyRows",
    "tf.RaggedGather",
    "tf.RaggedTensorToSparse",
    "tf.RaggedTensorToTensor",
)(values_by_number)
