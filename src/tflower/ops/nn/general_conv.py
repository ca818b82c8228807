"""tf.Conv, whose rank and layout are attributes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import inverse_permutation
from tflower.ops.core.windows import Window, channels_last, explicit_paddings
from tflower.ops.nn.conv import conv


def _plain_attrs(window: Window) -> dict[str, Any]:
    return {
        "strides": (1, *window.strides, 1),
        "dilations": (1, *window.dilations, 1),
        "padding": window.padding,
    }


def _convolve(x: Array, weights: Array, window: Window) -> Array:
    """With channels last, and any explicit padding applied first."""
    if window.padding == "EXPLICIT":
        x = np.pad(x, [(0, 0), *np.maximum(window.explicit, 0), (0, 0)])
        cropped = (
            slice(max(-a, 0), size + min(b, 0))
            for (a, b), size in zip(window.explicit, x.shape[1:], strict=False)
        )
        x, window = (x[(slice(None), *cropped)], replace(window, padding="VALID"))
    return conv(x, weights, op=Op("tf.Conv2D", attrs=_plain_attrs(window)))


def _build(tf: TfBuilder, x: Value, weights: Value, window: Window) -> Value:
    if window.padding == "EXPLICIT":
        amounts = np.array([(0, 0), *window.explicit, (0, 0)])
        x, crops = tf.Pad(x, np.maximum(amounts, 0).tolist()), np.maximum(-amounts, 0)
        if crops.any():
            x = tf.Slice(x, crops[:, 0].tolist(), tf.Sub(tf.Shape(x), crops.sum(1).tolist()))
        window = replace(window, padding="VALID")
    if x.rank > 3:
        return tf.call(f"Conv{x.rank - 2}D", x, weights, **_plain_attrs(window))[0]
    wide = Window((1, *window.sizes), (1, *window.strides), (1, *window.dilations), window.padding)
    return tf.Squeeze(
        _build(tf, tf.ExpandDims(x, 1), tf.ExpandDims(weights, 0), wide), squeeze_dims=[1]
    )


def _conv_window(op: Op, sizes: Shape) -> Window:
    first = attribute(op, "data_format") == "CHANNELS_FIRST"
    dilations = attribute(op, "dilations") or (1,) * (len(sizes) + 2)
    strides, dilations = (channels_last(x, first)[1:-1] for x in (op.attrs["strides"], dilations))
    return Window(sizes, strides, dilations, op.attrs["padding"], explicit_paddings(op, first))


def _conv_axes(op: Op, rank: int) -> list[int]:
    """The permutation that puts the channels last."""
    axes, channels = list(range(rank)), attribute(op, "batch_dims")
    return (
        [*axes[:channels], *axes[channels + 1 :], channels]
        if attribute(op, "data_format") == "CHANNELS_FIRST"
        else axes
    )


@shape_rule("tf.Conv")
def conv_shape(x: Value, weights: Value, *, op: Op, batch_dims: int) -> Shape:
    axes = _conv_axes(op, x.rank)
    shape = [x.shape[axis] for axis in axes]
    sizes = _conv_window(op, weights.shape[:-2]).output_sizes(shape[batch_dims:-1])
    shape = [*shape[:batch_dims], *sizes, weights.shape[-1]]
    return tuple(shape[axis] for axis in inverse_permutation(axes))


@evaluation("tf.Conv")
def any_rank_conv(x: Array, weights: Array, *, op: Op, batch_dims: int) -> Array:
    x = x.transpose(axes := _conv_axes(op, x.ndim))
    batch, image = x.shape[:batch_dims], x.shape[batch_dims:]
    result = _convolve(
        x.reshape(math.prod(batch), *image), weights, _conv_window(op, weights.shape[:-2])
    )
    return result.reshape(*batch, *result.shape[1:]).transpose(inverse_permutation(axes))


@decomposition("tf.Conv")
def any_rank_conv_as_plain(tf: TfBuilder, op: Op) -> Outcome:
    (x, weights), count = op.operands, attribute(op, "batch_dims")
    if not 3 <= weights.rank <= 5:
        return Skip("it has more than three spatial axes")
    x = tf.Transpose(x, axes := _conv_axes(op, x.rank))
    sizes = tf.sizes(x)
    images = tf.Reshape(x, [tf.product(sizes[:count]), *sizes[count:]])
    result = _build(tf, images, weights, _conv_window(op, weights.shape[:-2]))
    return tf.Transpose(
        tf.Reshape(result, [*sizes[:count], *tf.sizes(result)[1:]]), inverse_permutation(axes)
    )
