"""Builds the convolutions that the speed-ups need."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import window_of
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, TensorType

CONVOLUTIONS = ("tfl.conv_2d", "tfl.depthwise_conv_2d")


def is_pointwise(op: Op) -> bool:
    """Whether it is a convolution that computes each pixel from one pixel."""
    return op.name in CONVOLUTIONS and op.operands[1].shape[1:3] == (1, 1)


def channel_wise(
    tf: TflBuilder,
    x: Value,
    scale: Array | Constant,
    shift: Array,
    like: TensorType,
    strides: Sequence[int] = (1, 1),
    activation: str = "NONE",
) -> Value:
    """x * scale + shift, as a depthwise convolution with a window of one pixel."""
    weights = scale if isinstance(scale, Constant) else scale.reshape(1, 1, 1, -1)
    return tf.tfl(
        "depthwise_conv_2d",
        *(x, tf.const(weights), tf.const(shift)),
        like=like,
        depth_multiplier=1,
        dilation_h_factor=1,
        dilation_w_factor=1,
        stride_h=strides[0],
        stride_w=strides[1],
        padding="VALID",
        **{ACTIVATION: activation},
    )


def first_window(conv: Op) -> Array:
    """The row and column of the input where it starts: negative in the padding."""
    if (pairs := window_of(conv).paddings(conv.operands[0].shape[1:3])) is None:
        raise Unknown("the padding depends on an unknown size")
    return -np.array([before for before, _ in pairs])


def framed(tf: TflBuilder, x: Value, starts: Array, stops: Array) -> Value:
    """These rows and columns of the images, with zeros wherever they lie outside."""
    sizes = np.array([x.size_of(1), x.size_of(2)])
    first, last = np.maximum(starts, 0), np.minimum(stops, sizes)
    if (last - first != sizes).any():
        x = tf.Slice(x, [0, *first.tolist(), 0], [-1, *(last - first).tolist(), -1])
    amounts = np.stack([first - starts, stops - last], 1)
    return tf.Pad(x, [[0, 0], *amounts.tolist(), [0, 0]]) if amounts.any() else x
