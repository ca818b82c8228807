"""The gradients of convolutions, and the ops that compute a filter's.

A convolution, its transpose and its filter's gradient are each linear in two of the same three
tensors, so each one's gradients are the other two.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    differentiable_form,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.shapes import replaced, requested_by, same_shape
from tflower.ops.core.windows import (
    WINDOW_ATTRIBUTES,
    Window,
    build_channels_last,
    build_layout,
    channel_axis,
    channels_last,
    is_channels_first,
    spatial,
    to_channels_last,
)
from tflower.ops.nn.patches import gather_patches, margins_for

_DEPTHWISE = "DepthwiseConv2dNative"
# A convolution, then the ops for its images and for its filter.
_TRIPLES = (
    ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    (_DEPTHWISE, f"{_DEPTHWISE}BackpropInput", f"{_DEPTHWISE}BackpropFilter"),
)
_TRIPLE_OF = {f"tf.{name}": triple for triple in _TRIPLES for name in triple}
_CONVOLUTIONS, _FOR_IMAGES, _FOR_FILTERS = (
    [f"tf.{name}" for name in names] for names in zip(*_TRIPLES, strict=True)
)


def _groups(op: Op) -> int:
    """An unknown number of channels is taken to be the filter's."""
    x, weights = op.operands
    channels, inputs = channels_last(x.shape, is_channels_first(op))[-1], weights.shape[-2]
    if _DEPTHWISE in op.name or not (isinstance(channels, int) and isinstance(inputs, int)):
        return 1
    return channels // inputs


@gradient(*_CONVOLUTIONS)
def conv_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """On a CPU, TensorFlow's ops for these gradients take neither dilations nor groups."""
    (x, weights), (_, for_images, for_filter) = op.operands, _TRIPLE_OF[op.name]
    if max(attribute(op, "dilations")) > 1 or (x.has_rank and _groups(op) > 1):
        return NO_MATCH
    return (
        lambda: tf.call(for_images, tf.Shape(x), weights, dy, **op.pick(*WINDOW_ATTRIBUTES))[0],
        lambda: tf.call(for_filter, x, tf.Shape(weights), dy, **op.pick(*WINDOW_ATTRIBUTES))[0],
    )


@differentiable_form(*_CONVOLUTIONS)
def dilation_as_blocks(tf: TfBuilder, op: Op) -> Outcome:
    x, weights = op.operands
    window = Window.of(op, weights.shape[:-2])
    if max(window.dilations) == 1:
        return NO_MATCH
    rates = enumerate(window.dilations)
    reaches = [tf.Mul(tf.Sub(tf.size(weights, axis), 1), rate) for axis, rate in rates]
    x, paddings, crops = build_channels_last(tf, x, op), [], []
    for axis, (before, after) in enumerate(margins_for(tf, tf.sizes(x)[1:-1], window, reaches), 1):
        padded = tf.AddV2(tf.size(x, axis), tf.AddV2(before, after))
        spare = tf.FloorMod(tf.Neg(padded), window.dilations[axis - 1])
        paddings.append([before, tf.AddV2(after, spare)])
        crops.append([0, spare])
    blocks = tf.SpaceToBatchND(x, window.dilations, paddings)
    [y] = tf.call(op.name[3:], blocks, weights, strides=[1] * x.rank, padding="VALID")
    y = tf.BatchToSpaceND(y, window.dilations, crops)
    if max(window.strides) > 1:
        everything, unused = (1 << x.rank) - 1, [0] * x.rank
        steps = [1, *window.strides, 1]
        y = tf.StridedSlice(y, unused, unused, steps, begin_mask=everything, end_mask=everything)
    return build_layout(tf, y, op)


@differentiable_form("tf.Conv2D", "tf.Conv3D")
def groups_apart(tf: TfBuilder, op: Op) -> Outcome:
    (x, weights), groups = op.operands, _groups(op)
    if groups == 1:
        return NO_MATCH
    if x.rank == 4 and weights.shape[2] == 1 and len(set(spatial(op, "strides"))) == 1:
        weights = tf.Reshape(weights, [*tf.sizes(weights)[:2], groups, -1])
        return tf.DepthwiseConv2dNative(x, weights, **op.pick(*WINDOW_ATTRIBUTES))
    axis = channel_axis(op, x.rank)
    images = tf.call("Split", axis, x, num_split=groups)
    filters = tf.call("Split", x.rank - 1, weights, num_split=groups)
    return tf.ConcatV2(
        [tf.rebuild(op, *pair)[0] for pair in zip(images, filters, strict=True)], axis
    )


@gradient(*_FOR_IMAGES)
def transposed_conv_gradient(tf: TfBuilder, op: Op, dx: Value) -> Gradients:
    (_, weights, y), (forward, _, for_filter) = op.operands, _TRIPLE_OF[op.name]
    return (
        None,
        lambda: tf.call(for_filter, dx, tf.Shape(weights), y, **op.pick(*WINDOW_ATTRIBUTES))[0],
        lambda: tf.call(forward, dx, weights, **op.pick(*WINDOW_ATTRIBUTES))[0],
    )


@gradient(*_FOR_FILTERS)
def filter_gradient_gradient(tf: TfBuilder, op: Op, dweights: Value) -> Gradients:
    (x, _, y), (forward, for_images, _) = op.operands, _TRIPLE_OF[op.name]
    return (
        lambda: tf.call(for_images, tf.Shape(x), dweights, y, **op.pick(*WINDOW_ATTRIBUTES))[0],
        None,
        lambda: tf.call(forward, x, dweights, **op.pick(*WINDOW_ATTRIBUTES))[0],
    )


shape_rule(*_FOR_FILTERS)(requested_by(1))


@evaluation(*_FOR_FILTERS)
def filter_gradient(x: Array, sizes: Array, dy: Array, *, op: Op) -> Array:
    x, dy = to_channels_last(x, op), to_channels_last(dy, op)
    *lengths, inputs, _ = sizes.tolist()
    window, inputs = Window.of(op, lengths), 1 if _DEPTHWISE in op.name else inputs
    if (len(x), *window.output_sizes(x.shape[1:-1])) != dy.shape[:-1]:
        raise ValueError("the convolution's result would not have the gradient's sizes")
    groups, count = x.shape[-1] // inputs, math.prod(dy.shape[:-1])
    padded, columns = (
        window.pad(x),
        dy.reshape(count, groups, dy.shape[-1] // groups).swapaxes(0, 1),
    )
    result = np.empty((*lengths, inputs, dy.shape[-1]), x.dtype)
    for tap, seen in window.taps(x.shape[1:-1]):
        rows = padded[seen].reshape(count, groups, inputs).transpose(1, 2, 0)
        result[tap] = (rows @ columns).swapaxes(0, 1).reshape(inputs, -1)
    return result.reshape(sizes.tolist())


@decomposition(*_FOR_FILTERS)
def filter_gradient_from_patches(tf: TfBuilder, op: Op) -> Outcome:
    x, dy = (build_channels_last(tf, images, op) for images in op.operands[::2])
    *lengths, inputs, outputs = op.result.static_shape
    taps, groups = math.prod(lengths), 1
    if _DEPTHWISE in op.name:
        groups, inputs, outputs = inputs, 1, inputs * outputs
    elif isinstance(channels := x.shape[-1], int):
        groups = channels // inputs
    patches = gather_patches(tf, x, Window.of(op, lengths), 0)
    if groups == 1:
        rows, columns = tf.Reshape(patches, [-1, taps * inputs]), tf.Reshape(dy, [-1, outputs])
        return tf.Reshape(tf.MatMul(rows, columns, transpose_a=True), op.result.static_shape)
    rows = tf.Transpose(tf.Reshape(patches, [-1, taps, groups, inputs]), [2, 1, 3, 0])
    columns = tf.Transpose(tf.Reshape(dy, [-1, groups, outputs // groups]), [1, 0, 2])
    products = tf.BatchMatMulV2(tf.Reshape(rows, [groups, taps * inputs, -1]), columns)
    return tf.Reshape(tf.Transpose(products, [1, 0, 2]), op.result.static_shape)


def spaced_out(tf: TfBuilder, images: Value, strides: Sequence[int]) -> Value:
    """With zeros after each pixel, so that pixels lie a stride apart."""
    for axis, stride in enumerate(strides, 1):
        if stride > 1:
            sizes = tf.sizes(images)
            rows = [tf.product(sizes[: axis + 1]), 1, tf.product(sizes[axis + 1 :])]
            padded = tf.Pad(tf.Reshape(images, rows), [[0, 0], [0, stride - 1], [0, 0]])
            images = tf.Reshape(padded, replaced(sizes, axis, tf.product([sizes[axis], stride])))
    return images


@decomposition("tf.DepthwiseConv2dNativeBackpropInput")
def transposed_depthwise_as_depthwise(tf: TfBuilder, op: Op) -> Outcome:
    """The input, spaced out and padded, is convolved with the reversed filter."""
    sizes, weights, y = op.operands
    *lengths, channels, multiplier = weights.static_shape
    window = Window.of(op, lengths)
    y = spaced_out(tf, build_channels_last(tf, y, op), window.strides)
    y = tf.Pad(y, [[0, 0], *([span - 1] * 2 for span in window.spans), [0, 0]])
    flipped = tf.Reshape(tf.ReverseV2(weights, [0, 1]), [*lengths, channels * multiplier, 1])
    dilations = [1, *window.dilations, 1]
    x = tf.DepthwiseConv2dNative(y, flipped, strides=[1] * 4, padding="VALID", dilations=dilations)
    if multiplier > 1:
        x = tf.Sum(tf.Reshape(x, [*tf.sizes(x)[:3], channels, multiplier]), 4)
    wanted = channels_last(tf.call("Unpack", sizes, num=4), is_channels_first(op))[1:3]
    starts = [before for before, _ in margins_for(tf, wanted, window)]
    return build_layout(tf, tf.Slice(x, [0, *starts, 0], [-1, *wanted, -1]), op)


# These take a tensor in place of its sizes. TensorFlow cannot run them either.
shape_rule("tf.Conv2DBackpropInputV2", "tf.Conv3DBackpropInput")(same_shape)
shape_rule("tf.Conv2DBackpropFilterV2", "tf.Conv3DBackpropFilter")(lambda x, w, dy: w.shape)
