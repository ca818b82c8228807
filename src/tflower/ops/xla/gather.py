"""XLA's gather: a slice of one size at each of many starts, which are clamped to fit."""

from __future__ import annotations

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tflower.formats import protos
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import sizes_in


def dimension_numbers(op: Op, message: str) -> protos.Message:
    try:
        return protos.new(f"xla.{message}").FromString(to_bytes(op.attrs["dimension_numbers"]))
    except DecodeError:
        raise ValueError("its dimension numbers are malformed") from None


def _numbers(op: Op) -> protos.Message:
    numbers = dimension_numbers(op, "GatherDimensionNumbers")
    if numbers.operand_batching_dims:
        raise ValueError("batching dimensions are not supported")
    return numbers


def _order(numbers: protos.Message, batch_rank: int) -> list[int]:
    """For each axis of the result, its place among the batch's axes followed by the slice's."""
    batch, offsets = iter(range(batch_rank)), list(numbers.offset_dims)
    axes = range(batch_rank + len(offsets))
    return [batch_rank + offsets.index(axis) if axis in offsets else next(batch) for axis in axes]


@shape_rule("tf.XlaGather")
def gather_shape(x: Value, starts: Value, sizes: Value, *, op: Op) -> Shape:
    numbers = _numbers(op)
    batch = [size for axis, size in enumerate(starts.shape) if axis != numbers.index_vector_dim]
    kept = [
        size
        for axis, size in enumerate(sizes_in(sizes))
        if axis not in numbers.collapsed_slice_dims
    ]
    return tuple((batch + kept)[axis] for axis in _order(numbers, len(batch)))


@evaluation("tf.XlaGather")
def gather(x: Array, starts: Array, sizes: Array, *, op: Op) -> Array:
    numbers = _numbers(op)
    starts = (
        starts[None]
        if numbers.index_vector_dim == starts.ndim
        else np.moveaxis(starts, numbers.index_vector_dim, 0)
    )
    corner: list[Any] = [np.zeros(starts.shape[1:], np.intp)] * x.ndim
    for axis, start in zip(numbers.start_index_map, starts, strict=True):
        corner[axis] = np.clip(start.astype(np.intp), 0, x.shape[axis] - int(sizes[axis]))
    slices = np.lib.stride_tricks.sliding_window_view(x, sizes.tolist())[tuple(corner)]
    batch_rank = starts.ndim - 1
    collapsed = tuple(batch_rank + axis for axis in numbers.collapsed_slice_dims)
    return np.asarray(slices.squeeze(collapsed).transpose(_order(numbers, batch_rank)))


@decomposition("tf.XlaGather")
def gather_as_gather_nd(tf: TfBuilder, op: Op) -> Outcome:
    """The indexed axes come first and are looked up element by element; the rest come whole."""
    numbers, (x, starts, _), sizes = _numbers(op), op.operands, op.operands[2].ints()
    indexed, vector = list(numbers.start_index_map), numbers.index_vector_dim
    axes = indexed + [axis for axis in range(x.rank) if axis not in indexed]
    starts = tf.cast(starts, types.i32)
    if vector == starts.rank:
        starts = tf.ExpandDims(starts, -1)
    starts = tf.Transpose(
        starts, [*(axis for axis in range(starts.rank) if axis != vector), vector]
    )
    batch_rank, extent = starts.rank - 1, [sizes[axis] for axis in indexed]
    starts = tf.Maximum(
        tf.Minimum(starts, tf.Sub([tf.size(x, axis) for axis in indexed], extent)), 0
    )
    for _ in indexed:
        starts = tf.ExpandDims(starts, -2)
    places = tf.AddV2(starts, np.moveaxis(np.indices(extent), 0, -1))
    x = tf.Slice(
        x, [0] * x.rank, [-1 if axis in indexed else size for axis, size in enumerate(sizes)]
    )
    slices = tf.GatherNd(tf.Transpose(x, axes), places)
    slices = tf.Transpose(
        slices, [*range(batch_rank), *(batch_rank + axes.index(axis) for axis in range(x.rank))]
    )
    if collapsed := [batch_rank + axis for axis in numbers.collapsed_slice_dims]:
        slices = tf.Squeeze(slices, squeeze_dims=collapsed)
    return tf.Transpose(slices, _order(numbers, batch_rank))
