"""Gather, whose starts are moved to fit, and scatter, which drops a window that does not fit."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tflower.ir import types
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.inference import refine
from tflower.ops.stablehlo.families.reduction import plain_combiner
from tflower.ops.stablehlo.families.slicing import moved_to_fit, part
from tflower.ops.stablehlo.rules import Imported, Importer, dimension_numbers, ints, rule
from tflower.ops.stablehlo.sizes import arranged, as_index, dim_of, entries, minus

_SCATTERS = {"add": "Add", "subtract": "Sub", "maximum": "Max", "minimum": "Min", "": "Update"}
_OF_BOOLEANS = {"or": "maximum", "add": "maximum", "and": "minimum", "multiply": "minimum"}


class _Windows(NamedTuple):
    """Windows of a tensor. Its axes are labelled by number, and those of the batch by name."""

    starts: Value
    """The batch's axes, then one with a start on each of `indexed`."""
    indexed: list[int]
    batch: list[Hashable]
    paired: dict[int, Hashable]
    """The axes on which each window is at its own place on an axis of the batch."""
    layout: list[Hashable]
    """The axes of the gathered tensor, or of the updates."""


def _windows(tf: TfBuilder, op: Op, x: Value, indices: Value, name: str, *keys: str) -> _Windows:
    numbers = dimension_numbers(op, name)
    offsets, collapsed, indexed, own, theirs = (numbers[key] for key in keys)
    vector, labels = numbers["index_vector_dim"] or 0, [f"batch{i}" for i in range(indices.rank)]
    batch: list[Hashable] = [label for axis, label in enumerate(labels) if axis != vector]
    starts = arranged(tf, as_index(tf, indices), labels, [*batch, f"batch{vector}"])
    refine(starts, starts.tensor_type.with_shape((*starts.shape[:-1], len(indexed))))
    kept, rest = (axis for axis in range(x.rank) if axis not in collapsed + own), iter(batch)
    count = len(batch) + len(offsets)
    if len(offsets) + len(collapsed + own) != x.rank or max(offsets, default=-1) >= count:
        raise ValueError("its dimension numbers do not fit its operands")
    layout = [next(kept if axis in offsets else rest) for axis in range(count)]
    paired = {axis: labels[other] for axis, other in zip(own, theirs, strict=True)}
    return _Windows(starts, indexed, batch, dict(paired), layout)


def _places(
    tf: TfBuilder, windows: _Windows, sizes: Sequence[Size], axes: Sequence[int]
) -> tuple[Value, list[Hashable]]:
    """The index on `axes` of every element of every window, and the labels of all but its last."""
    wide = [axis for axis in axes if sizes[axis] != 1]
    labels = [*windows.batch, *wide]
    places = windows.starts
    if len(axes) > len(windows.indexed):
        extra = [0, len(axes) - len(windows.indexed)]
        places = tf.Pad(places, [*[[0, 0]] * len(windows.batch), extra])
    places = arranged(tf, places, [*windows.batch, "index"], [*labels, "index"])
    for position, axis in enumerate(axes):
        if (label := windows.paired.get(axis, axis)) in labels:
            count = sizes[axis] if axis in wide else tf.size(windows.starts, labels.index(label))
            unit = [int(other == position) for other in range(len(axes))]
            steps = tf.Mul(tf.ExpandDims(tf.Range(0, count, 1), 1), unit)
            steps = arranged(tf, steps, [label, "index"], [*labels[labels.index(label) :], "index"])
            places = tf.AddV2(places, steps)
    return places, labels


@rule("gather", "dynamic_gather")
def gather(tf: Importer, op: Op, x: Value, indices: Value, *given: Value) -> Imported:
    windows = _windows(
        tf, op, x, indices, "dimension_numbers", "offset_dims", "collapsed_slice_dims",
        "start_index_map", "operand_batching_dims", "start_indices_batching_dims",
    )  # fmt: skip
    sizes: Sequence[Size] = entries(tf, given[0]) if given else ints(op, "slice_sizes")
    starts, indexed, batch, paired, layout = windows
    # A collapsed slice is of one, or else of none where there are no indices.
    sizes = [1 if i in indexed and i not in layout else size for i, size in enumerate(sizes)]
    if op.result.is_static and 0 in op.result.shape:
        return tf.Fill(op.result.static_shape, tf.const(0, x.dtype))
    if set(starts.shape[:-1]) <= {1} and not paired:
        found = dict(zip(indexed, entries(tf, starts), strict=True))
        corner = moved_to_fit(tf, x, [found.get(axis, 0) for axis in range(x.rank)], sizes)
        return arranged(tf, part(tf, x, corner, sizes), range(x.rank), layout)

    others = [axis for axis in range(x.rank) if axis not in indexed and axis not in paired]
    x = part(
        tf, x, [0] * x.rank, [sizes[i] if i in others else n for i, n in enumerate(tf.sizes(x))]
    )
    rooms = [minus(tf, tf.size(x, axis), sizes[axis]) for axis in indexed]
    if len(indexed) == 1 and sizes[axis := indexed[0]] == 1:
        rest = [label for label in batch if label not in paired.values()]
        rows = arranged(tf, starts, [*batch, "index"], [*paired.values(), *rest])
        rows = tf.Minimum(tf.Maximum(rows, 0), rooms[0])
        order = [*paired, *(i for i in range(x.rank) if i not in paired)]
        x, at = arranged(tf, x, range(x.rank), order), order.index(axis)
        labels = [*paired.values(), *order[len(paired) : at], *rest, *order[at + 1 :]]
        return arranged(tf, tf.GatherV2(x, rows, at, batch_dims=len(paired)), labels, layout)
    windows = windows._replace(starts=tf.Minimum(tf.Maximum(starts, 0), rooms))
    places, labels = _places(tf, windows, sizes, axes := [*indexed, *paired])
    picked = tf.GatherNd(arranged(tf, x, range(x.rank), [*axes, *others]), places)
    return arranged(tf, picked, [*labels, *others], layout)


@rule("scatter")
def scatter(tf: Importer, op: Op, *operands: Value) -> Imported:
    count = len(op.results)
    pairs = enumerate(zip(operands[:count], operands[count + 1 :], strict=True))
    return [_scatter(tf, op, x, operands[count], updates, index) for index, (x, updates) in pairs]


def _scatter(tf: Importer, op: Op, x: Value, indices: Value, updates: Value, index: int) -> Value:
    windows = _windows(
        tf, op, x, indices, "scatter_dimension_numbers", "update_window_dims",
        "inserted_window_dims", "scatter_dims_to_operand_dims", "input_batching_dims",
        "scatter_indices_batching_dims",
    )  # fmt: skip
    starts, indexed, _, paired, layout = windows
    if 0 in (*x.shape, *updates.shape):
        return x
    sizes = [tf.size(updates, layout.index(i)) if i in layout else 1 for i in range(x.rank)]
    rooms = [minus(tf, tf.size(x, axis), sizes[axis]) for axis in indexed]
    is_inside = tf.LogicalAnd(
        tf.GreaterEqual(starts, 0), tf.LessEqual(starts, tf.Reshape(rooms, [-1]))
    )
    fits, kind = tf.All(is_inside, -1, keep_dims=True), _kind(op.body, index)
    always_fits = fits.constant is not None and bool(fits.array().all())

    if set(starts.shape[:-1]) <= {1} and not paired and (kind is not None or len(op.results) == 1):
        found = dict(zip(indexed, entries(tf, starts), strict=True))
        corner = moved_to_fit(tf, x, [found.get(axis, 0) for axis in range(x.rank)], sizes)
        old, new = part(tf, x, corner, sizes), arranged(tf, updates, layout, range(x.rank))
        if kind != "":
            count = len(op.results)
            wanted = [op.body.terminator.operands[index]]
            [new] = tf.apply(op.body, [*[old] * count, *[new] * count], wanted)
        new = new if always_fits else tf.SelectV2(tf.Reshape(fits, []), new, old)
        return new if old is x else tf.XlaDynamicUpdateSlice(x, new, corner)

    axes = [*indexed, *paired]
    axes += (i for i in range(x.rank) if i not in axes and dim_of(sizes[i]) != x.shape[i])
    order = [*axes, *(i for i in range(x.rank) if i not in axes)]
    table = arranged(tf, x, range(x.rank), order)
    whole = tf.sizes(table)
    if not always_fits:
        # What does not fit is written to spare rows, which are cut off after.
        spare = [whole[0], *[0] * (len(indexed) - 1)]
        windows = windows._replace(starts=tf.SelectV2(fits, starts, spare))
        table = tf.Pad(table, [[0, sizes[axes[0]]], *[[0, 0]] * (x.rank - 1)])
    places, labels = _places(tf, windows, sizes, axes)
    updates = arranged(tf, updates, layout, [*labels, *order[len(axes) :]])
    if kind is None and op.attrs.get("unique_indices") and len(op.results) == 1:
        kind, [updates] = "", tf.apply(op.body, [tf.GatherNd(table, places), updates])
    table = part(tf, _written(tf, kind, table, places, updates), [0] * x.rank, whole)
    return arranged(tf, table, order, range(x.rank))


def _kind(body: Block, index: int) -> str | None:
    """The op that combines an element with its update, which is empty if it only replaces it."""
    results = body.terminator.operands
    if results[index] is body.arguments[len(results) + index]:
        return ""
    return plain_combiner(body, index)


def _written(tf: TfBuilder, kind: str | None, x: Value, places: Value, updates: Value) -> Value:
    if x.dtype is types.i1 and kind in ("", *_OF_BOOLEANS):
        x, updates = tf.cast(x, types.i32), tf.cast(updates, types.i32)
        return tf.NotEqual(_written(tf, _OF_BOOLEANS.get(kind, kind), x, places, updates), 0)
    if kind in _SCATTERS:
        return tf.call(f"TensorScatter{_SCATTERS[kind]}", x, places, updates)[0]
    if kind != "multiply":
        raise Unknown("it combines updates by more than a sum, a product or an extreme")
    sizes = tf.sizes(x)[: places.size_of(-1)]
    rows = tf.Sum(tf.Mul(places, [tf.product(sizes[i + 1 :]) for i in range(len(sizes))]), -1)
    factors = tf.UnsortedSegmentProd(updates, rows, tf.product(sizes))
    return tf.Mul(x, tf.Reshape(factors, tf.Shape(x)))
