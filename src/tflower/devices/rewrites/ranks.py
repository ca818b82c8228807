"""An op on another view of its tensors, for a kernel that mistakes some shapes.

The view has four axes, of which the first is 1, since that is what kernels are mostly made for.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.devices.rewrites.dtypes import data_places
from tflower.devices.rewrites.parts import (
    ELEMENT_WISE,
    IMAGE_AXES,
    cut,
    joined,
    require_modest,
    shaped,
    viewed,
)
from tflower.devices.rewrites.table import LAST, RESHAPING, rewrite
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome, Skip

_REDUCERS = ("mean", "sum", "reduce_max", "reduce_min", "reduce_prod", "reduce_all", "reduce_any")
_AXIS_OPERANDS = {"tfl.cumsum": 1, "tfl.reverse_v2": 1, "tfl.split": 0, "tfl.split_v": 2}
_AXIS_OPERANDS |= {"tfl.arg_max": 1, "tfl.arg_min": 1}
_ALONG_THE_LAST = ("tfl.softmax", "tfl.log_softmax", "tfl.topk_v2")
_MOST_BATCHES = 16


def _padded(shape: Sequence[int], rank: int = IMAGE_AXES) -> tuple[int, ...]:
    return (*[1] * (rank - len(shape)), *shape)


def _restored(tf: TflBuilder, op: Op, views: Sequence[Value]) -> list[Value]:
    return [viewed(tf, x, old.shape) for x, old in zip(views, op.results, strict=True)]


@rewrite(*ELEMENT_WISE, priority=RESHAPING)
def elements_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    """Neighbouring axes merge where every operand broadcasts along both or neither."""
    whole = op.result.static_shape
    shapes = [_padded(x.static_shape, len(whole)) for x in op.operands]
    axes = [axis for axis, size in enumerate(whole) if size != 1]
    groups = [[axis] for axis in axes]
    if len(groups) >= IMAGE_AXES:
        runs = itertools.groupby(axes[:-1], lambda axis: [shape[axis] == 1 for shape in shapes])
        groups = [*(list(run) for _, run in runs), axes[-1:]]

    def merged(shape: Sequence[int]) -> tuple[int, ...]:
        return _padded([math.prod(shape[axis] for axis in group) for group in groups])

    views = {
        x: x if x.constant and not x.rank else viewed(tf, x, merged(shape))
        for x, shape in zip(op.operands, shapes, strict=True)
    }
    operands = dict(enumerate(map(views.__getitem__, op.operands)))
    return _restored(tf, op, [tf.revised(op, operands, shaped(op.result, merged(whole)))])


@rewrite(*ELEMENT_WISE, priority=LAST)
def broadcast_apart(tf: TflBuilder, op: Op) -> Outcome:
    whole = op.result.static_shape
    if all(x.shape == whole for x in op.operands):
        return Skip("it broadcasts nothing")
    require_modest(math.prod(whole))

    def spread(x: Value) -> Value:
        if x.shape == whole:
            return x
        if x.constant is not None:
            return tf.const(Constant.of(np.broadcast_to(x.array(), whole), x.tensor_type.element))
        return tf.tfl("broadcast_to", x, tf.const(whole), like=shaped(x, whole))

    return tf.revised(op, dict(enumerate(map(spread, op.operands))), op.result)


def _axes_of(op: Op, rank: int) -> range:
    if op.name in _ALONG_THE_LAST:
        axes = [-1]
    elif "axis" in op.attrs:
        axes = [op.attrs["axis"]]
    else:
        axes = op.operands[_AXIS_OPERANDS.get(op.name, 1)].ints()
    axes = sorted({axis % rank for axis in axes})
    if not axes or op.attrs.get("batch_dims") or len(axes) <= axes[-1] - axes[0]:
        raise Unknown("its axes are not neighbours")
    return range(axes[0], axes[-1] + 1)


def _around_axis(tf: TflBuilder, op: Op, *, keeps_last: bool) -> Outcome:
    """As [1, before, along, after], or with `keeps_last` as [1, 1, before, along]."""
    places = data_places(op)
    shape = op.operands[places[0]].static_shape
    axes = _axes_of(op, len(shape))
    before, after = math.prod(shape[: axes.start]), math.prod(shape[axes.stop :])
    if (keeps_last and after > 1) or not before * after:
        return Skip("its axis is not the last")
    axis = IMAGE_AXES - 2 + keeps_last

    def view(x: Value) -> list[int]:
        along = math.prod(x.static_shape) // (before * after)
        return [1, 1, before, along] if keeps_last else [1, before, along, after]

    operands = [viewed(tf, x, view(x)) if i in places else x for i, x in enumerate(op.operands)]
    attrs, shapes = dict(op.attrs), list(map(view, op.results))
    if op.name == "tfl.gather":
        operands[1] = viewed(tf, operands[1], [math.prod(operands[1].static_shape)])
    if "axis" in attrs:
        attrs["axis"] = axis
    elif op.name not in _ALONG_THE_LAST:
        index = _AXIS_OPERANDS.get(op.name, 1)
        operands[index] = tf.const([axis] if operands[index].rank else axis)
    if op.name.removeprefix("tfl.") in _REDUCERS:
        attrs["keep_dims"] = True
    elif op.name.startswith("tfl.arg_"):
        del shapes[0][axis]
    like = [shaped(x, shape) for x, shape in zip(op.results, shapes, strict=True)]
    return _restored(tf, op, tf.tfl_results(op.name, *operands, like=like, **attrs))


_ALONG_ANY = (*_REDUCERS, *_AXIS_OPERANDS, "concatenation", "gather")


@rewrite(*_ALONG_ANY, *_ALONG_THE_LAST, priority=RESHAPING)
def last_axis_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    return _around_axis(tf, op, keeps_last=True)


@rewrite(*_ALONG_ANY, priority=RESHAPING)
def axis_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    return _around_axis(tf, op, keeps_last=False)


@rewrite(*_REDUCERS, rounds_otherwise=True, priority=RESHAPING)
def reduce_axis_by_axis(tf: TflBuilder, op: Op) -> Outcome:
    x, given = op.operands
    *others, last = sorted({axis % x.rank for axis in given.ints()})
    if not others or (op.name == "tfl.mean" and not x.dtype.is_float):
        return Skip("it has one axis, or would round twice")
    if x.tensor_type.element != op.result.tensor_type.element:
        return Skip("it changes its scale")
    for axes in ([last], others):
        like = shaped(x, [1 if axis in axes else size for axis, size in enumerate(x.shape)])
        x = tf.revised(op, {0: x, 1: tf.const(axes)}, like, keep_dims=True)
    return _restored(tf, op, [x])


@rewrite("pad", "padv2", "mirror_pad", "slice", "tile", priority=RESHAPING)
def each_axis_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    """One op for each axis that changes."""
    x, wanted = op.operands[0], op.result.static_shape
    parameters = [y.array() for y in op.operands[1 : 2 + (op.name == "tfl.slice")]]
    for axis, size in enumerate(wanted):
        if size == (shape := x.static_shape)[axis]:
            continue
        view = [1, math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])]
        idle = [
            np.full((IMAGE_AXES, *y.shape[1:]), op.name == "tfl.tile", np.int32) for y in parameters
        ]
        for new, old in zip(idle, parameters, strict=True):
            new[2] = old[axis]
        like = shaped(op.result, changed := [*view[:2], size, view[3]])
        given = [viewed(tf, x, view), tf.const(idle[0]), *[tf.const(changed) for _ in idle[1:]]]
        x = tf.revised(op, dict(enumerate(given)), like)
        x = viewed(tf, x, [*shape[:axis], size, *shape[axis + 1 :]])
    return x


@rewrite("reshape")
def scalar_by_other_means(tf: TflBuilder, op: Op) -> Outcome:
    """A scalar is packed into a vector, and the only element of a tensor is its sum."""
    x = op.operands[0]
    if not x.rank and op.result.rank:
        vector = tf.tfl("pack", x, like=shaped(x, [1]), axis=0, values_count=1)
        return viewed(tf, vector, op.result.shape)
    if x.rank and not op.result.rank:
        axes = tf.const(list(range(x.rank)))
        name = "sum" if x.dtype.is_float else "reduce_all" if x.dtype is types.i1 else "reduce_max"
        return tf.tfl(name, x, axes, like=op.result, keep_dims=False)
    return Skip("it neither takes nor gives a scalar")


@rewrite("transpose", priority=RESHAPING)
def transpose_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    x, given = op.operands
    if x.rank >= IMAGE_AXES:
        return Skip("it has four axes already")
    added = IMAGE_AXES - x.rank
    order = [*range(added), *(axis % x.rank + added for axis in given.ints())]
    operands = {0: viewed(tf, x, _padded(x.static_shape)), 1: tf.const(order)}
    like = shaped(op.result, _padded(op.result.static_shape))
    return _restored(tf, op, [tf.revised(op, operands, like)])


@rewrite("batch_matmul", priority=RESHAPING)
def product_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    if any(x.shape[:-2] != op.result.shape[:-2] for x in op.operands):
        return Skip("it broadcasts")

    def view(x: Value) -> tuple[int, ...]:
        return (1, math.prod(x.static_shape[:-2]), *x.static_shape[-2:])

    operands = {index: viewed(tf, x, view(x)) for index, x in enumerate(op.operands)}
    return _restored(tf, op, [tf.revised(op, operands, shaped(op.result, view(op.result)))])


@rewrite(
    *"""conv_2d depthwise_conv_2d average_pool_2d max_pool_2d resize_bilinear depth_to_space
    space_to_depth resize_nearest_neighbor""".split(),
    priority=LAST,
)
def image_by_image(tf: TflBuilder, op: Op) -> Outcome:
    x, like = op.operands[0], shaped(op.result, (1, *op.result.shape[1:]))
    if not 1 < (count := x.size_of(0)) <= _MOST_BATCHES:
        return Skip("it has one image, or too many")
    images = (cut(tf, x, 0, index, index + 1) for index in range(count))
    return joined(tf, [tf.revised(op, {0: image}, like) for image in images], 0)
