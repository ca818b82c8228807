"""The gradients of pooling and of morphological dilation, and the ops that compute them.

Of equal elements in a window, the first gets the whole gradient.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import reshape_like, spread_over_taps, zeros_like
from tflower.ops.core.registry import Gradients, decomposition, evaluation, gradient, shape_rule
from tflower.ops.core.shapes import requested_shape, same_shape
from tflower.ops.core.windows import (
    WINDOW_ATTRIBUTES,
    Window,
    build_channels_last,
    build_layout,
    channels_last,
    is_channels_first,
    to_channels_last,
    to_layout,
)
from tflower.ops.nn.patches import margins_for, places_of_taps, winners, winning_taps
from tflower.ops.nn.pooling import pool_window

_AVERAGE_GRADIENTS = ("tf.AvgPoolGrad", "tf.AvgPool3DGrad")
# From the windows to their winners, and back.
_TO_WINNERS = ("tf.MaxPoolGrad", "tf.MaxPoolGradV2", "tf.MaxPool3DGrad")
_FROM_WINNERS = ("tf.MaxPoolGradGrad", "tf.MaxPoolGradGradV2", "tf.MaxPool3DGradGrad")
_DILATION_GRADIENTS = ("tf.Dilation2DBackpropInput", "tf.Dilation2DBackpropFilter")

shape_rule(*_AVERAGE_GRADIENTS)(requested_shape)
shape_rule(*_TO_WINNERS, "tf.MaxPoolGradWithArgmax", _DILATION_GRADIENTS[0])(same_shape)
shape_rule(*_FROM_WINNERS, _DILATION_GRADIENTS[1])(lambda x, second, *rest: second.shape)


@gradient("tf.AvgPool", "tf.AvgPool3D")
def average_pool_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.call(
        f"{op.name[3:]}Grad", tf.Shape(op.operands[0]), dy, **op.pick(*WINDOW_ATTRIBUTES)
    )


@gradient(*_AVERAGE_GRADIENTS)
def shares_gradient(tf: TfBuilder, op: Op, dx: Value) -> Gradients:
    return None, *tf.call(op.name[3:].removesuffix("Grad"), dx, **op.pick(*WINDOW_ATTRIBUTES))


@evaluation(*_AVERAGE_GRADIENTS)
def share_out(sizes: Array, dy: Array, *, op: Op) -> Array:
    window, dy = pool_window(op), to_channels_last(dy, op)
    shape = channels_last(sizes.tolist(), is_channels_first(op))
    places = window.pad(np.arange(math.prod(shape)).reshape(shape), -1)
    read = np.stack([places[seen] for _, seen in window.taps(shape[1:-1])])
    return to_layout(_summed_at(read, dy / (read >= 0).sum(0), shape), op)


def _summed_at(places: Array, dy: Array, shape: Sequence[int]) -> Array:
    """Places are in the flattened result. A negative one is in the padding."""
    places, dy = np.broadcast_arrays(places, dy)
    return np.bincount(places[places >= 0], dy[places >= 0], math.prod(shape)).reshape(shape)


@decomposition(*_AVERAGE_GRADIENTS)
def share_out_axis_by_axis(tf: TfBuilder, op: Op) -> Outcome:
    sizes, dy = op.operands[0], build_channels_last(tf, op.operands[1], op)
    window = pool_window(op)
    lengths = channels_last(tf.call("Unpack", sizes, num=dy.rank), is_channels_first(op))[1:-1]
    axes = zip(lengths, margins_for(tf, lengths, window), window.sizes, window.strides, strict=True)
    for axis, (length, (before, _), size, stride) in enumerate(axes, 1):
        starts = tf.Sub(tf.Mul(tf.Range(0, tf.size(dy, axis), 1), stride), before)
        taps = tf.AddV2(tf.ExpandDims(starts, 1), tf.Range(0, size, 1))
        counts = tf.cast(tf.LogicalAnd(tf.GreaterEqual(taps, 0), tf.Less(taps, length)), dy.dtype)
        weights = tf.RealDiv(counts, tf.Sum(counts, 1, keep_dims=True))
        dy = spread_over_taps(tf, dy, taps, weights, axis, length)
    return build_layout(tf, dy, op)


@gradient("tf.MaxPool", "tf.MaxPoolV2", "tf.MaxPool3D")
def max_pool_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    x, *window = op.operands
    name = "MaxPoolGradV2" if window else f"{op.name[3:]}Grad"
    return tf.call(name, x, op.result, dy, *window, **op.pick(*WINDOW_ATTRIBUTES))


def _window(op: Op, given: Sequence[Array]) -> Window:
    """The V2 ops take their window's sizes and strides as operands."""
    fed = {name: x.tolist() for name, x in zip(("ksize", "strides"), given, strict=False)}
    return pool_window(Op("tf.MaxPool", attrs=op.attrs | fed))


@evaluation(*_TO_WINNERS, *_FROM_WINNERS)
def route(x: Array, y: Array, given: Array, *window: Array, op: Op) -> Array:
    x, given = to_channels_last(x, op), to_channels_last(given, op)
    _, places, _ = winners(x, _window(op, window))
    is_back = op.name in _FROM_WINNERS
    return to_layout(given.take(places) if is_back else _summed_at(places, given, x.shape), op)


def _build_summed_at(tf: TfBuilder, places: Value, dy: Value, like: Value) -> Value:
    places, dy = tf.Reshape(tf.cast(places, types.i32), [-1]), tf.Reshape(dy, [-1])
    return reshape_like(tf, tf.UnsortedSegmentSum(dy, places, tf.product(tf.sizes(like))), like)


def _build_route(tf: TfBuilder, op: Op, given: Value, is_back: bool) -> Value:
    x, given = (build_channels_last(tf, images, op) for images in (op.operands[0], given))
    window = _window(op, [operand.array() for operand in op.operands[3:]])
    places = places_of_taps(tf, x, window, winning_taps(tf, x, window))
    if is_back:
        return build_layout(tf, tf.GatherV2(tf.Reshape(given, [-1]), places, 0), op)
    return build_layout(tf, _build_summed_at(tf, places, given, x), op)


@decomposition(*_TO_WINNERS, *_FROM_WINNERS)
def route_by_index(tf: TfBuilder, op: Op) -> Outcome:
    return _build_route(tf, op, op.operands[2], op.name in _FROM_WINNERS)


@gradient(*_TO_WINNERS, *_FROM_WINNERS)
def route_gradient(tf: TfBuilder, op: Op, cotangent: Value) -> Gradients:
    x, y, *_ = op.operands
    return (
        lambda: zeros_like(tf, x),
        lambda: zeros_like(tf, y),
        lambda: _build_route(tf, op, cotangent, op.name in _TO_WINNERS),
    )


@gradient("tf.MaxPoolWithArgmax")
def argmax_pool_gradient(tf: TfBuilder, op: Op, dy: Value, _: None) -> Gradients:
    attrs = op.pick(*WINDOW_ATTRIBUTES, "include_batch_in_index")
    return tf.MaxPoolGradWithArgmax(op.operands[0], dy, op.results[1], **attrs)


@evaluation("tf.MaxPoolGradWithArgmax")
def route_to_places(x: Array, dy: Array, places: Array, *, include_batch_in_index: bool) -> Array:
    starts = np.arange(len(x)).reshape(-1, 1, 1, 1) * math.prod(x.shape[1:])
    return _summed_at(places if include_batch_in_index else places + starts, dy, x.shape)


@decomposition("tf.MaxPoolGradWithArgmax")
def route_to_places_as_segments(tf: TfBuilder, op: Op) -> Outcome:
    x, dy, places = op.operands
    if not attribute(op, "include_batch_in_index"):
        starts = tf.Mul(tf.Range(0, tf.size(x, 0), 1), tf.product(tf.sizes(x)[1:]))
        places = tf.AddV2(tf.cast(places, types.i32), tf.Reshape(starts, [-1, 1, 1, 1]))
    return _build_summed_at(tf, places, dy, x)


@gradient("tf.Dilation2D")
def dilation_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    attrs = op.pick("rates", *WINDOW_ATTRIBUTES)
    return (
        lambda: tf.Dilation2DBackpropInput(*op.operands, dy, **attrs),
        lambda: tf.Dilation2DBackpropFilter(*op.operands, dy, **attrs),
    )


@evaluation(*_DILATION_GRADIENTS)
def route_dilation(x: Array, weights: Array, dy: Array, *, op: Op) -> Array:
    _, places, taps = winners(x, Window.of(op, weights.shape[:2]), weights=weights)
    if op.name.endswith("Input"):
        return _summed_at(places, dy, x.shape)
    return _summed_at(taps * x.shape[3] + np.arange(x.shape[3]), dy, weights.shape)


@decomposition(*_DILATION_GRADIENTS)
def route_dilation_by_index(tf: TfBuilder, op: Op) -> Outcome:
    x, weights, dy = op.operands
    window, channels = Window.of(op, [weights.size_of(0), weights.size_of(1)]), tf.size(x, 3)
    taps = winning_taps(tf, x, window, weights)
    if op.name.endswith("Input"):
        return _build_summed_at(tf, places_of_taps(tf, x, window, taps), dy, x)
    places = tf.AddV2(tf.Mul(taps, channels), tf.Range(0, channels, 1))
    return _build_summed_at(tf, places, dy, weights)
