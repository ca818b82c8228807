"""Max and average pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Skip, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule, simplification
from tflower.ops.core.shapes import with_rank
from tflower.ops.core.windows import (
    Window,
    channels_last,
    in_layout,
    is_channels_first,
    spatial,
    to_channels_last,
    to_layout,
)
from tflower.ops.math.reduction import lowest


def pool_window(op: Op) -> Window:
    return Window.of(op, spatial(op, "ksize"))


def _channel_group(op: Op) -> int:
    """MaxPool may pool disjoint groups of channels, as maxout does, if it pools no space."""
    *others, group = op.attrs["ksize"]
    is_maxout = op.name == "tf.MaxPool" and others == [1, 1, 1] and not is_channels_first(op)
    return int(group) if is_maxout and list(op.attrs["strides"]) == [1, 1, 1, group] else 1


@shape_rule("tf.MaxPool", "tf.AvgPool", "tf.MaxPool3D", "tf.AvgPool3D")
def pool_shape(x: Value, *, op: Op) -> Shape:
    first = is_channels_first(op)
    if (group := _channel_group(op)) > 1:
        return (*with_rank(x, 4)[:3], with_rank(x, 4)[3] // group)
    batch, *sizes, channels = channels_last(with_rank(x, len(op.attrs["ksize"])), first)
    return in_layout((batch, *pool_window(op).output_sizes(sizes), channels), first)


def _combine(x: Array, window: Window, combine: np.ufunc, identity: Any) -> Array:
    shape: Any = (len(x), *window.output_sizes(x.shape[1:-1]), x.shape[-1])
    padded, result = window.pad(x, identity), np.full(shape, identity, x.dtype)
    for _, seen in window.taps(x.shape[1:-1]):
        combine(result, padded[seen], out=result)
    return result


@evaluation("tf.MaxPool", "tf.MaxPool3D")
def max_pool(x: Array, *, op: Op) -> Array:
    if (group := _channel_group(op)) > 1:
        return np.asarray(x.reshape(*x.shape[:3], x.shape[3] // group, group).max(4))
    return to_layout(
        _combine(to_channels_last(x, op), pool_window(op), np.maximum, lowest(x.dtype)), op
    )


@evaluation("tf.MaxPoolV2")
def max_pool_v2(x: Array, ksize: Array, strides: Array, *, op: Op) -> Array:
    attrs = op.attrs | {"ksize": ksize.tolist(), "strides": strides.tolist()}
    return max_pool(x, op=Op("tf.MaxPool", attrs=attrs))


@evaluation("tf.AvgPool", "tf.AvgPool3D")
def average_pool(x: Array, *, op: Op) -> Array:
    """Padding does not count toward the average."""
    x, window = to_channels_last(x, op), pool_window(op)
    counts = _combine(np.ones((1, *x.shape[1:-1], 1), x.dtype), window, np.add, 0)
    return to_layout(_combine(x, window, np.add, 0) / counts, op)


@simplification("tf.MaxPoolV2")
def fix_window(tf: TfBuilder, op: Op) -> Outcome:
    x, ksize, strides = op.operands
    return tf.MaxPool(
        x, ksize=ksize.ints(), strides=strides.ints(), **op.pick("padding", "data_format")
    )


@simplification("tf.MaxPool")
def maxout_is_reduction(tf: TfBuilder, op: Op) -> Outcome:
    if (group := _channel_group(op)) == 1:
        return NO_MATCH
    *outer, channels = tf.sizes(op.operands[0])
    return tf.Max(tf.Reshape(op.operands[0], [*outer, tf.FloorDiv(channels, group), group]), 4)


@decomposition("tf.MaxPool3D", "tf.AvgPool3D")
def pool_planes_then_depth(tf: TfBuilder, op: Op) -> Outcome:
    """Even an average that ignores padding separates, since each plane has the same count."""
    if is_channels_first(op):
        return Skip("its channels come first")
    [x], window = op.operands, pool_window(op)

    def pool(images: Value, sizes: Shape, strides: Shape) -> Value:
        if {*sizes, *strides} == {1}:
            return images
        attrs = {"ksize": [1, *sizes, 1], "strides": [1, *strides, 1], "padding": window.padding}
        return (tf.MaxPool if op.name == "tf.MaxPool3D" else tf.AvgPool)(images, **attrs)

    batch, depth, height, width, channels = tf.sizes(x)
    planes = tf.Reshape(x, [tf.product([batch, depth]), height, width, channels])
    planes = pool(planes, window.sizes[1:], window.strides[1:])
    area = tf.sizes(planes)[1:3]
    columns = tf.Reshape(planes, [batch, depth, tf.product(area), channels])
    columns = pool(columns, (window.sizes[0], 1), (window.strides[0], 1))
    return tf.Reshape(columns, [batch, tf.size(columns, 1), *area, channels])
