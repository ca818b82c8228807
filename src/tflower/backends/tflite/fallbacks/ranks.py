"""Computes an op on a view with fewer axes, where its builtin does not take so many."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.fallbacks.dtypes import saturated_int32
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ops.array.slicing import selectors
from tflower.ops.core.builder import Size
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.core.shapes import replaced
from tflower.ops.math.reduction import REDUCTIONS, reduced_axes

FEWER_AXES: RuleSet[TflBuilder] = RuleSet()

_ALWAYS_TAKEN = 4
"""Every kernel takes this many axes."""


def _merged(tf: TflBuilder, x: Value, groups: Sequence[Sequence[int]]) -> Value:
    """Each group of neighbouring axes becomes one. An axis below zero is one that `x` lacks."""
    sizes = tf.sizes(x)
    return tf.Reshape(x, [tf.product([sizes[a] for a in axes if a >= 0]) for axes in groups])


def _result_sizes(tf: TflBuilder, op: Op) -> list[Size] | Value:
    """Those of a broadcasting op, read from its operands."""
    sizes: list[Size] = []
    for axis, size in enumerate(op.result.shape, -op.result.rank):
        sources = [x for x in op.operands if x.rank >= -axis and x.shape[axis] == size]
        if not sources:
            shape, *others = (tf.Shape(x) for x in op.operands)
            for other in others:
                shape = tf.BroadcastArgs(shape, other)
            return shape
        sizes.append(tf.size(sources[0], axis))
    return sizes


@FEWER_AXES.on(*ELEMENT_WISE)
def merge_axes_that_broadcast_alike(tf: TflBuilder, op: Op) -> Outcome:
    if not LOWERINGS.rules_for(op.name):
        return NO_MATCH  # With no builtin, it is refused or goes to Flex whatever its rank.
    shape, rank = op.result.shape, op.result.rank
    if rank <= _ALWAYS_TAKEN:
        return NO_MATCH

    def pattern(axis: int) -> Hashable:
        sizes = [x.shape[axis - rank] if x.rank >= rank - axis else 1 for x in op.operands]
        # An unknown size that might be 1 or the whole keeps its own axis.
        is_plain = all(size in (1, shape[axis]) for size in sizes)
        return tuple(size == 1 for size in sizes) if is_plain else axis

    axes = [axis for axis in range(rank) if shape[axis] != 1]
    groups = [list(group) for _, group in itertools.groupby(axes, pattern)]
    sizes = _result_sizes(tf, op)
    if len(groups) > _ALWAYS_TAKEN:
        operands = [tf.Reshape(tf.BroadcastTo(x, sizes), [-1]) for x in op.operands]
    else:
        operands = [
            _merged(tf, x, [[a + x.rank - rank for a in axes] for axes in groups]) if x.rank else x
            for x in op.operands
        ]
    return tf.Reshape(tf.rebuild(op, *operands)[0], sizes)


@FEWER_AXES.on(*ELEMENT_WISE)
def squeeze_afterwards(tf: TflBuilder, op: Op) -> Outcome:
    """A squeeze of every axis that is 1 at run time hides the rank, so it goes last."""
    hidden = {x for x in op.operands if not x.has_rank or x.rank}
    squeeze = next(iter(hidden)).producer("tfl.squeeze") if len(hidden) == 1 else None
    if squeeze is None or squeeze.attrs["squeeze_dims"]:
        return NO_MATCH
    operands = [squeeze.operands[0] if x in hidden else x for x in op.operands]
    return tf.Squeeze(tf.rebuild(op, *operands)[0])


@FEWER_AXES.on(*REDUCTIONS)
def merge_axes_that_reduce_alike(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    reduced, sizes = reduced_axes(axes.array(), x.rank), tf.sizes(x)
    groups = [list(group) for _, group in itertools.groupby(range(x.rank), reduced.__contains__)]
    if x.rank <= _ALWAYS_TAKEN or len(groups) == x.rank:
        return NO_MATCH
    merged_axes = tf.const([index for index, group in enumerate(groups) if group[0] in reduced])
    [result] = tf.rebuild(op, _merged(tf, x, groups), merged_axes)
    kept = [axis for axis in range(x.rank) if op.result.rank == x.rank or axis not in reduced]
    return tf.Reshape(result, [1 if axis in reduced else sizes[axis] for axis in kept])


@FEWER_AXES.on("tf.Transpose")
def transpose_runs_of_axes(tf: TflBuilder, op: Op) -> Outcome:
    """Axes that stay neighbours move as one. If that is not enough, one run moves at a time."""
    x = op.operands[0]
    if x.rank <= _ALWAYS_TAKEN:
        return NO_MATCH
    order, sizes = [axis % x.rank for axis in op.operands[1].ints()], tf.sizes(x)
    present = [axis for axis in range(x.rank) if x.shape[axis] != 1]
    wanted: list[list[int]] = []
    for axis in (axis for axis in order if axis in present):
        if wanted and present.index(axis) == present.index(wanted[-1][-1]) + 1:
            wanted[-1].append(axis)
        else:
            wanted.append([axis])
    runs = sorted(wanted)

    def extent(part: list[list[int]]) -> Size:
        return tf.product([sizes[axis] for run in part for axis in run])

    if len(runs) < x.rank:
        x = tf.Transpose(_merged(tf, x, runs), [runs.index(run) for run in wanted])
    else:
        for place, run in enumerate(wanted):
            if (now := runs.index(run)) != place:
                parts = runs[:place], runs[place:now], [run], runs[now + 1 :]
                x = tf.Transpose(tf.Reshape(x, [extent(part) for part in parts]), [0, 2, 1, 3])
                runs.insert(place, runs.pop(now))
    return tf.Reshape(x, [sizes[axis] for axis in order])


def _around(tf: TflBuilder, x: Value, axis: int) -> Value:
    """A view in which one axis is the second of three."""
    return _merged(tf, x, [range(axis), [axis], range(axis + 1, x.rank)])


def _restored(tf: TflBuilder, view: Value, x: Value, axis: int) -> Value:
    """Undoes `_around`, though the axis may have changed its size or gone."""
    kept = [tf.size(view, 1)] if view.rank == 3 else []
    return tf.Reshape(view, list(replaced(tf.sizes(x), axis, *kept)))


@FEWER_AXES.on("tf.ConcatV2")
def concat_views(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.rank <= _ALWAYS_TAKEN:
        return NO_MATCH
    parts, axis = op.operands[:-1], op.operands[-1].item() % op.result.rank
    return _restored(tf, tf.ConcatV2([_around(tf, x, axis) for x in parts], 1), parts[0], axis)


@FEWER_AXES.on("tf.Split", "tf.SplitV")
def split_view(tf: TflBuilder, op: Op) -> Outcome:
    x, *sizes, axis_value = op.operands[::-1] if op.name == "tf.Split" else op.operands
    if x.rank <= _ALWAYS_TAKEN:
        return NO_MATCH
    axis = axis_value.item() % x.rank
    view, second = _around(tf, x, axis), tf.const(1)
    parts = tf.rebuild(op, view, *sizes, second) if sizes else tf.rebuild(op, second, view)
    return [_restored(tf, part, x, axis) for part in parts]


@FEWER_AXES.on("tf.Pad", "tf.PadV2", "tf.MirrorPad")
def pad_each_axis(tf: TflBuilder, op: Op) -> Outcome:
    x, paddings, *value = op.operands
    if x.rank <= _ALWAYS_TAKEN:
        return NO_MATCH
    for axis in range(x.rank):
        pair = tf.GatherV2(tf.int32(paddings), [axis], 0)
        if pair.filled_with() != 0:
            amounts = tf.Pad(pair, [[1, 1], [0, 0]])
            x = _restored(tf, tf.rebuild(op, _around(tf, x, axis), amounts, *value)[0], x, axis)
    return x


@FEWER_AXES.on("tf.Slice")
def slice_each_axis(tf: TflBuilder, op: Op) -> Outcome:
    x, begin, size = op.operands
    if x.rank <= _ALWAYS_TAKEN:
        return NO_MATCH
    for axis in range(x.rank):
        if x.shape[axis] != op.result.shape[axis]:
            start, length = (tf.GatherV2(tf.int32(bound), axis, 0) for bound in (begin, size))
            cut = tf.Slice(_around(tf, x, axis), [0, start, 0], [-1, length, -1])
            x = _restored(tf, cut, x, axis)
    return x


@FEWER_AXES.on("tf.StridedSlice")
def stride_each_axis(tf: TflBuilder, op: Op) -> Outcome:
    x, *bounds = op.operands
    if x.rank <= _ALWAYS_TAKEN:
        return NO_MATCH
    axis = 0
    for kind, entry, from_start, to_end in selectors(op, x.rank, bounds[0].size_of(0)):
        if kind == "new":
            x = tf.ExpandDims(x, axis)
        elif entry >= 0:
            begin, end, stride = (
                tf.GatherV2(saturated_int32(tf, bound), entry, 0) for bound in bounds
            )
            is_range = kind == "range"
            cut = tf.StridedSlice(
                _around(tf, x, axis),
                *([0, begin, 0], [0, end, 0], [1, stride, 1]),
                begin_mask=0b101 | (is_range and from_start) << 1,
                end_mask=0b101 | (is_range and to_end) << 1,
                shrink_axis_mask=(not is_range) << 1,
            )
            x = _restored(tf, cut, x, axis)
        axis += kind != "index"
    return x
