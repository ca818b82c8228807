"""XLA's gather, whose slices are moved to fit, and its scatter, which drops one that does not."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflower.dialects import stablehlo_syntax
from tflower.formats import protos
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Scope, decomposition, evaluation, nested_kernel, shape_rule
from tflower.ops.core.shapes import same_shape, sizes_in
from tflower.ops.xla.expansion import (
    OnArrays,
    as_stablehlo,
    dimension_numbers,
    fields_of,
    on_arrays,
    regions_of,
)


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


def _vectors_first(starts: Array, axis: int) -> Array:
    return starts[None] if axis == starts.ndim else np.moveaxis(starts, axis, 0)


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
    starts = _vectors_first(starts, numbers.index_vector_dim)
    corner: list[Any] = [np.zeros(starts.shape[1:], np.intp)] * x.ndim
    for axis, start in zip(numbers.start_index_map, starts, strict=True):
        corner[axis] = np.clip(start.astype(np.intp), 0, x.shape[axis] - int(sizes[axis]))
    slices = np.lib.stride_tricks.sliding_window_view(x, sizes.tolist())[tuple(corner)]
    batch_rank = starts.ndim - 1
    collapsed = tuple(batch_rank + axis for axis in numbers.collapsed_slice_dims)
    return np.asarray(slices.squeeze(collapsed).transpose(_order(numbers, batch_rank)))


@decomposition("tf.XlaGather")
def gather_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    axes = stablehlo_syntax.numbers("gather", **fields_of(_numbers(op)))
    return as_stablehlo(tf, op, "dynamic_gather", *op.operands, dimension_numbers=axes)


shape_rule("tf.XlaScatter")(same_shape)


def combine_at(combine: OnArrays, x: Array, places: Array, updates: Array) -> Array:
    """`places` count through all of x. Each round takes the next update of every place."""
    result, order = x.flatten(), np.argsort(places, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    by_turn = order[np.argsort(turns, kind="stable")]
    for chosen in np.split(by_turn, np.cumsum(np.bincount(turns)))[:-1]:
        [result[places[chosen]]] = combine(result[places[chosen]], updates[chosen])
    return result.reshape(x.shape)


@nested_kernel("tf.XlaScatter")
def scatter(op: Op, scope: Scope) -> OnArrays:
    combine = on_arrays(op, "update_computation", scope)

    def run(x: Array, starts: Array, updates: Array) -> list[Array]:
        numbers = dimension_numbers(op, "ScatterDimensionNumbers")
        if numbers.input_batching_dims:
            raise ValueError("batching dimensions are not supported")
        inner = list(numbers.update_window_dims)
        updates = np.moveaxis(updates, inner, range(-len(inner), 0))
        starts = _vectors_first(starts, numbers.index_vector_dim).astype(np.int64)
        window = iter(updates.shape[starts.ndim - 1 :])
        sizes = [1 if i in numbers.inserted_window_dims else next(window, 0) for i in range(x.ndim)]
        if np.greater(sizes, x.shape).any():
            raise ValueError("a window of the updates is larger than the operand")
        corners = np.zeros((x.ndim, math.prod(starts.shape[1:])), np.int64)
        for axis, start in zip(numbers.scatter_dims_to_operand_dims, starts, strict=True):
            corners[axis] = start.ravel()
        fits = ((corners.T >= 0) & (np.subtract(x.shape, sizes) >= corners.T)).all(1)
        steps = np.indices(sizes).reshape(x.ndim, 1, math.prod(sizes))
        places = np.ravel_multi_index(tuple(corners[:, fits, None] + steps), x.shape)
        updates = updates.reshape(fits.size, math.prod(sizes))[fits]
        return [combine_at(combine, x, np.ravel(places), updates.ravel())]

    return run


@decomposition("tf.XlaScatter")
def scatter_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    fields = fields_of(dimension_numbers(op, "ScatterDimensionNumbers"))
    axes = stablehlo_syntax.numbers("scatter", **fields)
    regions = regions_of(op, "update_computation")
    return as_stablehlo(
        tf, op, "scatter", *op.operands, regions=regions, scatter_dimension_numbers=axes
    )
