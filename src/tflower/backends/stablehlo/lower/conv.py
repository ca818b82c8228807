"""Convolutions."""

from __future__ import annotations

from typing import Any

from tflower.backends.stablehlo.builder import FULL_PRECISION, HloBuilder, lowering
from tflower.backends.stablehlo.extents import Extent, are_fixed, shape_of
from tflower.backends.stablehlo.lower.windows import (
    Margins,
    margins_of,
    spatial_extents,
    with_fixed_margins,
)
from tflower.dialects.stablehlo_syntax import conv_numbers, pairs
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType
from tflower.ops.core.windows import Window, channels_last, in_layout, is_channels_first


def _convolve(
    tf: HloBuilder,
    op: Op,
    x: Value,
    weights: Value,
    like: TensorType,
    groups: int,
    margins: Margins,
    **window: list[int],
) -> Value:
    """The weights' axes are the window's, the inputs and the outputs."""
    space = range(x.rank - 2)
    batch, *sizes, channels = channels_last(range(x.rank), is_channels_first(op))
    axes = [batch, channels, *sizes]
    return tf.hlo(
        "convolution",
        *(x, weights),
        like=like,
        dimension_numbers=conv_numbers(axes, [x.rank - 2, x.rank - 1, *space], axes),
        padding=pairs(margins),
        feature_group_count=groups,
        batch_group_count=1,
        precision_config=FULL_PRECISION,
        **window,
    )


def _groups(images: Value, weights: Value, op: Op) -> int:
    """Only the number of channels implies them, so it must be known."""
    channels = images.size_of(1 if is_channels_first(op) else -1)
    return max(channels // max(weights.size_of(-2), 1), 1)


def _zeros(tf: HloBuilder, result: Value) -> Value:
    return tf.spread(tf.const(0, result.dtype), result.static_shape)


@lowering("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative")
def lower_conv(tf: HloBuilder, op: Op) -> Outcome:
    x, weights = op.operands
    if op.result.is_static and 0 in op.result.shape:
        return _zeros(tf, op.result)
    window = Window.of(op, [weights.size_of(axis) for axis in range(x.rank - 2)])
    if op.name == "tf.DepthwiseConv2dNative":
        groups = weights.size_of(-2)
        weights = tf.Reshape(weights, [*window.sizes, 1, -1])
    else:
        groups = _groups(x, weights, op)
    margins = margins_of(window, spatial_extents(tf, x, op))
    x, margins = with_fixed_margins(tf, x, margins, tf.const(0, x.dtype), op)
    return _convolve(
        *(tf, op, x, weights, op.result.tensor_type, groups, margins),
        window_strides=list(window.strides),
        rhs_dilation=list(window.dilations),
    )


def _reversed_filter(tf: HloBuilder, weights: Value, groups: int) -> Value:
    """The filter that takes each group's outputs back to its inputs."""
    *sizes, inputs, outputs = weights.static_shape
    space = list(range(len(sizes)))
    apart = tf.Reshape(tf.ReverseV2(weights, space), [*sizes, inputs, groups, outputs // groups])
    swapped = tf.Transpose(apart, [*space, *reversed(range(len(sizes), apart.rank))])
    return tf.Reshape(swapped, [*sizes, outputs // groups, groups * inputs])


@lowering("tf.Conv2DBackpropInput", "tf.Conv3DBackpropInputV2", sizes=[0])
def lower_transposed_conv(tf: HloBuilder, op: Op) -> Outcome:
    """A convolution of the input with gaps between its elements, by the reversed filter."""
    (given, weights, x), first = op.operands, is_channels_first(op)
    window, stated = Window.of(op, weights.static_shape[:-2]), channels_last(op.result.shape, first)
    wanted = tf.entries(given)
    wanted = wanted if len(wanted) == x.rank - 2 else list(channels_last(wanted, first)[1:-1])
    wanted = [a if isinstance(a, int) else b for a, b in zip(stated[1:-1], wanted, strict=True)]
    forward, groups = margins_of(window, wanted), _groups(op.result, weights, op)
    channels = groups * weights.size_of(-2)

    # On each axis: the padding, and where in the convolution's result the wanted part starts.
    margins: Margins = []
    starts, lengths = list[Extent](), list[Extent]()
    spans: Any = window.spans
    axes = zip(spatial_extents(tf, x, op), wanted, forward, spans, window.strides, strict=True)
    for size, length, (before, _), span, stride in axes:
        spread = (size - 1) * stride + 1
        is_exact = are_fixed(exact := (span - 1 - before, length + before - spread))
        margins.append(exact if is_exact else (span - 1, span + stride - 2))
        starts.append(0 if is_exact else before)
        lengths.append(spread + sum(margins[-1]) - span + 1)

    batch = tf.extent(x, 0)
    like = TensorType(shape_of(in_layout([batch, *lengths, channels], first)), x.dtype)
    y = _convolve(
        *(tf, op, x, _reversed_filter(tf, weights, groups), like, groups, margins),
        lhs_dilation=list(window.strides),
        rhs_dilation=list(window.dilations),
    )
    return tf.sliced(
        y, in_layout([0, *starts, 0], first), in_layout([batch, *wanted, channels], first)
    )
