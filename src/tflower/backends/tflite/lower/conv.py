"""Convolutions."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.lower.windows import window_attrs
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.core.builder import Size
from tflower.ops.core.windows import Window, is_channels_first


def _is_grouped(op: Op) -> bool:
    channels = op.operands[0].shape[3]
    return isinstance(channels, int) and channels != op.operands[1].shape[3]


def _is_dilated(op: Op) -> bool:
    return (op.attrs["dilation_h_factor"], op.attrs["dilation_w_factor"]) != (1, 1)


declare("conv_2d", "f32", options="Conv2D", features={6: _is_grouped})
declare("conv_3d", "f32", options="Conv3D")
declare("conv_3d_transpose", "f32", options="Conv3D", data=2)
declare("depthwise_conv_2d", "f32", options="DepthwiseConv2D", features={2: _is_dilated})
declare(
    "transpose_conv",
    "f32",
    options="TransposeConv",
    data=2,
    features={
        3: lambda op: op.operands[3].type is not types.none,
        4: lambda op: op.attrs[ACTIVATION] != "NONE",
    },
)


def _zero_bias(tf: TflBuilder, outputs: int) -> Value:
    """The kernels for convolution insist on one."""
    return tf.const(np.zeros(outputs, np.float32))


def _depthwise(tf: TflBuilder, op: Op, multiplier: int) -> Outcome:
    """The window may be sized at run time, as that of a blur of random width is."""
    x, weights = op.operands
    outputs = weights.size_of(2) * weights.size_of(3)
    return tf.tfl(
        "depthwise_conv_2d",
        x,
        tf.Reshape(weights, [1, tf.size(weights, 0), tf.size(weights, 1), outputs]),
        _zero_bias(tf, outputs),
        like=op.result,
        depth_multiplier=multiplier,
        **window_attrs(op, Window.of(op, weights.shape[:2]), dilated=True),
    )


def _is_chosen_by_caller(op: Op, size: Dim) -> bool:
    """XNNPACK counts a filter's groups once, from the shapes that the inputs have at that time."""
    while (parent := op.parent) and not op.info.isolated:
        op = parent
    inputs = op.body.arguments if op.info.isolated and not isinstance(size, int) else ()
    return any(size in x.shape for x in inputs if x.has_rank)


@LOWERINGS.on("tf.Conv2D")
def lower_conv(tf: TflBuilder, op: Op) -> Outcome:
    x, weights = op.operands
    *window, inputs, outputs = weights.static_shape
    if inputs == 1 and isinstance(groups := x.shape[3], int) and groups > 1:
        return _depthwise(tf, op, outputs // groups)
    if _is_chosen_by_caller(op, x.shape[3]):
        weights = _block_diagonal(tf, weights, tf.size(x, 3))
    attrs = window_attrs(op, Window.of(op, window), dilated=True)
    filters, bias = tf.Transpose(weights, [3, 0, 1, 2]), _zero_bias(tf, outputs)
    return tf.tfl("conv_2d", x, filters, bias, like=op.result, **attrs)


@LOWERINGS.on("tf.DepthwiseConv2dNative")
def lower_depthwise_conv(tf: TflBuilder, op: Op) -> Outcome:
    return _depthwise(tf, op, op.operands[1].size_of(3))


@LOWERINGS.on("tf.Conv3D")
def lower_conv_3d(tf: TflBuilder, op: Op) -> Outcome:
    x, weights = op.operands
    *window, inputs, _ = weights.static_shape
    if isinstance(channels := x.shape[4], int) and channels != inputs:
        return _group_by_group(tf, op, channels // inputs)
    if not isinstance(channels, int):
        weights = _block_diagonal(tf, weights, tf.size(x, 4))
    attrs = window_attrs(op, Window.of(op, window), dilated=True)
    return tf.tfl("conv_3d", x, weights, None, like=op.result, **attrs)


@LOWERINGS.on("tf.Conv2DBackpropInput", "tf.Conv3DBackpropInputV2")
def lower_transposed_conv(tf: TflBuilder, op: Op) -> Outcome:
    sizes, weights, x = op.operands
    *lengths, outputs, _ = weights.static_shape
    window, sizes = Window.of(op, lengths), tf.int32(sizes)
    if sizes.size_of(0) < x.rank:
        sizes = tf.ConcatV2([[tf.size(x, 0)], sizes, [outputs]], 0)
    if is_channels_first(op):
        return Skip("its channels come first")
    if isinstance(channels := op.result.shape[-1], int) and channels != outputs:
        groups = channels // outputs
        return _group_by_group(tf, op, groups, tf.FloorDiv(sizes, [1] * (x.rank - 1) + [groups]))
    if window.padding == "EXPLICIT":
        before, after = np.array([(0, 0), *window.explicit, (0, 0)], np.int32).T
        uncropped = tf.AddV2(sizes, before + after)
        [whole] = tf.rebuild(op, uncropped, weights, x, padding="VALID", explicit_paddings=())
        return tf.Slice(whole, before, sizes)
    sizes = tf.const(op.result.static_shape) if op.result.is_static else sizes
    for axis, step in enumerate(window.dilations):
        weights = weights if step == 1 else _dilated(tf, weights, axis, step)
    if not isinstance(channels, int):
        weights = _block_diagonal(tf, weights, tf.GatherV2(sizes, x.rank - 1, 0))
    if x.rank == 5:
        attrs = window_attrs(op, window) | {f"dilation_{axis}_factor": 1 for axis in "dhw"}
        return tf.tfl("conv_3d_transpose", sizes, weights, x, None, like=op.result, **attrs)
    filters = tf.Transpose(weights, [2, 0, 1, 3])
    return tf.tfl(
        "transpose_conv", sizes, filters, x, None, like=op.result, **window_attrs(op, window)
    )


def _group_by_group(tf: TflBuilder, op: Op, groups: int, *sizes: Value) -> Value:
    """CONV_3D and TRANSPOSE_CONV have no groups. `sizes` are those of a transposed one's result."""
    last = op.result.rank - 1
    parts = (tf.call("Split", last, x, num_split=groups) for x in op.operands[-2:])
    return tf.ConcatV2(
        [tf.rebuild(op, *sizes, *pair)[0] for pair in zip(*parts, strict=True)], last
    )


def _block_diagonal(tf: TflBuilder, weights: Value, channels: Size) -> Value:
    """An ungrouped filter that does the same, where the number of groups is found at run time."""
    *_, in_group, others = weights.static_shape
    rows = tf.Range(0, channels, 1)
    column_groups = tf.FloorDiv(tf.Mul(np.arange(others), tf.FloorDiv(channels, in_group)), others)
    is_joined = tf.Equal(tf.ExpandDims(tf.FloorDiv(rows, in_group), 1), column_groups)
    repeated = tf.GatherV2(weights, tf.FloorMod(rows, in_group), weights.rank - 2)
    return tf.SelectV2(is_joined, repeated, 0)


def _dilated(tf: TflBuilder, weights: Value, axis: int, step: int) -> Value:
    """With zeros between the taps, since TRANSPOSE_CONV has no dilation."""
    size = weights.size_of(axis)
    zeros = tf.Pad(weights, [[0, int(i == axis)] for i in range(weights.rank)])
    taps = [size if i % step else i // step for i in range((size - 1) * step + 1)]
    return tf.GatherV2(zeros, taps, axis)
