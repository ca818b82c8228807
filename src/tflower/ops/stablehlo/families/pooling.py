"""Reductions over windows: pooling, running totals, and any other by combining shifted slices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.shapes import replaced
from tflower.ops.core.windows import Window
from tflower.ops.math.reduction import lowest
from tflower.ops.stablehlo.families.padding import is_same, margins_of, padded
from tflower.ops.stablehlo.families.reduction import is_identity, plain_combiner, reduction_name
from tflower.ops.stablehlo.families.slicing import strided
from tflower.ops.stablehlo.rules import Imported, Importer, ints, rule, word
from tflower.ops.stablehlo.sizes import arranged, dim_of, entries, fixed, minus

_SETTINGS = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
_RUNNING = {"add": "Cumsum", "multiply": "Cumprod"}
_MOST_SLICES = 1024


class _Axis(NamedTuple):
    size: Size = 1
    stride: int = 1
    spacing: int = 1
    dilation: int = 1
    margins: tuple[Size, Size] = (0, 0)


@rule("reduce_window", "stablehlo.dynamic_reduce_window")
def reduce_window(tf: Importer, op: Op, *operands: Value) -> Imported:
    count, rank = len(op.results), op.results[0].rank
    dtypes, given = [result.dtype for result in op.results] * 2, operands[2 * count :]
    whole = [tf.cast(x, dtype) for x, dtype in zip(operands, dtypes, strict=False)]
    inputs, starts = whole[:count], whole[count:]
    settings: list[Sequence[Size]] = [entries(tf, x) for x in given[:4]]
    sizes, *steps = settings or [ints(op, name, [1] * rank) for name in _SETTINGS]
    strides, spacings, dilations = (fixed(x, "strides") for x in steps)
    margins = margins_of(tf, op, rank, given[4] if given else None)
    axes = list(map(_Axis, sizes, strides, spacings, dilations, margins))
    if op.results[0].is_static and 0 in op.results[0].shape:
        return [tf.Fill(op.results[0].static_shape, start) for start in starts]
    moving = [index for index, axis in enumerate(axes) if axis != _Axis()]
    combiner = plain_combiner(op.body) if count == 1 else None
    combiner = combiner if is_identity(combiner, starts[0]) else None

    if len(moving) == 1 and (sides := _running_side(axes[moving[0]], inputs[0], moving[0])):
        return _running(tf, op.body, combiner, inputs, starts, moving[0], sides == "after")
    is_dense = {*spacings, *dilations} == {1} and inputs[0].dtype.is_float
    if combiner in ("add", "maximum", "minimum") and is_dense and 0 < len(moving) <= 3:
        if combiner == "minimum":
            return tf.Neg(_pool(tf, True, tf.Neg(inputs[0]), axes, moving))
        return _pool(tf, combiner == "maximum", inputs[0], axes, moving)
    gaps = [spacing - 1 for spacing in spacings]
    inputs = [padded(tf, x, start, margins, gaps) for x, start in zip(inputs, starts, strict=True)]
    for index in moving:
        inputs = _by_slices(tf, op.body, inputs, index, axes[index])
    return inputs if combiner else tf.apply(op.body, [*starts, *inputs])


@rule("select_and_scatter")
def unpool(tf: Importer, op: Op, x: Value, source: Value, start: Value) -> Imported:
    """The gradient of max pooling."""
    choosing, adding = (region.blocks[0] for region in op.regions)
    test = choosing.terminator.operands[0].producer("stablehlo.compare")
    is_max = (
        test and test.operands == choosing.arguments and word(test, "comparison_direction") == "GE"
    )
    sizes, strides = (ints(op, name, [1] * x.rank) for name in _SETTINGS[:2])
    still = [axis for axis in range(x.rank) if sizes[axis] == strides[axis] == 1]
    if not is_max or plain_combiner(adding) != "add" or x.rank not in (4, 5) or len(still) < 2:
        raise Unknown("it is not the gradient of max pooling")
    margins, ends = margins_of(tf, op, x.rank, None), (still[0], still[-1])
    order = [ends[0], *(axis for axis in range(x.rank) if axis not in ends), ends[1]]
    x = padded(tf, x, tf.const(lowest(x.dtype.numpy), x.dtype), margins)
    x, source = (arranged(tf, y, range(x.rank), order) for y in (x, source))
    attrs = {"ksize": [sizes[i] for i in order], "strides": [strides[i] for i in order]}
    name = "MaxPool" + "3D" * (x.rank == 5)
    [pooled] = tf.call(name, x, padding="VALID", **attrs)
    [y] = tf.call(f"{name}Grad", x, pooled, source, padding="VALID", **attrs)
    crops = [(minus(tf, 0, low), minus(tf, 0, high)) for low, high in margins]
    return tf.AddV2(padded(tf, arranged(tf, y, order, range(x.rank)), 0, crops), start)


def _running_side(axis: _Axis, x: Value, index: int) -> str:
    """If each window is all of the axis before an element, or all of it after."""
    if axis[1:4] != (1, 1, 1) or dim_of(axis.size) != x.shape[index]:
        return ""
    margins, rest = tuple(map(dim_of, axis.margins)), x.shape[index] - 1
    return "before" if margins == (rest, 0) else "after" if margins == (0, rest) else ""


def _running(
    tf: Importer,
    body: Block,
    combiner: str | None,
    inputs: list[Value],
    starts: Sequence[Value],
    axis: int,
    reverse: bool,
) -> list[Value]:
    x, length = inputs[0], inputs[0].shape[axis]
    if combiner in _RUNNING and x.dtype.numpy.kind != "b":
        return tf.call(_RUNNING[combiner], x, axis, reverse=reverse)
    if not isinstance(length, int):
        if not (name := reduction_name(combiner, x)):
            raise Unknown("its windows are of an unknown size, and it is no plain reduction")
        places = tf.Reshape(tf.Range(0, tf.size(x, axis), 1), [-1] + [1] * (x.rank - 1 - axis))
        is_seen = (tf.LessEqual if reverse else tf.GreaterEqual)(tf.ExpandDims(places, 1), places)
        return tf.call(name, tf.SelectV2(is_seen, tf.ExpandDims(x, axis), starts[0]), axis + 1)
    # Each step doubles how far the totals reach.
    for power in range((length - 1).bit_length()):
        reach = -(1 << power) if reverse else 1 << power
        margins = replaced([(0, 0)] * x.rank, axis, (reach, -reach))
        moved = [padded(tf, y, start, margins) for y, start in zip(inputs, starts, strict=True)]
        inputs = tf.apply(body, [*inputs, *moved] if reverse else [*moved, *inputs])
    return inputs


def _pool(tf: TfBuilder, is_max: bool, x: Value, axes: list[_Axis], moving: list[int]) -> Value:
    """The first and the last of the axes that do not move are the batch and the channels."""
    still = [index for index in range(x.rank) if index not in moving]
    if len(still) > 2:
        if x.rank > 5:
            whole, order = tf.sizes(x), [*still[:-1], *moving, still[-1]]
            outer, inner = (
                [whole[i] for i in part] for part in (still[:-1], order[len(still) - 1 :])
            )
            images = tf.Reshape(arranged(tf, x, range(x.rank), order), [tf.product(outer), *inner])
            own = [_Axis(), *(axes[i] for i in moving), _Axis()]
            y = _pool(tf, is_max, images, own, list(range(1, len(moving) + 1)))
            return arranged(tf, tf.Reshape(y, [*outer, *tf.sizes(y)[1:]]), order, range(x.rank))
        channels = still[-1] if still[-1] == x.rank - 1 else still[1]
        moving = [i for i in range(x.rank) if i not in (still[0], channels)]
        still = [still[0], channels]
    batch, channels = [*still, -1, -2][:2] if still != [x.rank - 1] else (-1, still[0])
    order = [batch, *[-3] * (len(moving) == 1), *moving, channels]
    own = [axes[index] if index >= 0 else _Axis() for index in order[1:-1]]
    images = arranged(tf, x, range(x.rank), order)
    sizes, margins = fixed([axis.size for axis in own], "windows"), [axis.margins for axis in own]
    window = Window(tuple(sizes), tuple(axis.stride for axis in own), (1,) * len(own), "VALID")
    is_fixed = all(isinstance(size, int) for size in images.shape[1:-1])
    if set(margins) != {(0, 0)} and (is_max or is_fixed) and is_same(window, images, margins):
        window = replace(window, padding="SAME")
    else:
        filler = tf.const(-np.inf if is_max else 0, x.dtype)
        images = padded(tf, images, filler, [(0, 0), *margins, (0, 0)])
    name = ("MaxPool" if is_max else "AvgPool") + "3D" * (len(own) == 3)
    attrs = {"ksize": [1, *sizes, 1], "strides": [1, *window.strides, 1]}
    [y] = tf.call(name, images, padding=window.padding, **attrs)
    if is_max:
        return arranged(tf, y, order, range(x.rank))
    y = arranged(tf, y, order, range(x.rank))
    if window.padding == "VALID":
        return tf.Mul(y, math.prod(sizes))
    counts = tf.const(_counts(window, images)[None, ..., None], x.dtype)
    return tf.Mul(y, arranged(tf, counts, order, range(x.rank)))


def _counts(window: Window, images: Value) -> np.ndarray:
    """How many elements each window holds, leaving out the padding."""
    sizes = [images.size_of(axis) for axis in range(1, images.rank - 1)]
    inside = window.pad(np.ones((1, *sizes, 1)))
    return np.asarray(sum(inside[seen] for _, seen in window.taps(sizes)))[0, ..., 0]


def _by_slices(
    tf: Importer, body: Block, inputs: list[Value], index: int, axis: _Axis
) -> list[Value]:
    [size] = fixed([axis.size], "windows")
    if size > _MOST_SLICES:
        raise Unknown(f"its window has {size} elements on one axis, and it is no plain pooling")

    def tap(x: Value, number: int) -> Value:
        end = minus(tf, tf.size(x, index), (size - 1 - number) * axis.dilation)
        begin = replaced([0] * x.rank, index, number * axis.dilation)
        steps = replaced([1] * x.rank, index, axis.stride)
        return strided(tf, x, begin, replaced(tf.sizes(x), index, end), steps)

    totals = [tap(x, 0) for x in inputs]
    for number in range(1, size):
        totals = tf.apply(body, [*totals, *(tap(x, number) for x in inputs)])
    return totals
