"""Convolutions whose filter is sized at run time, as a blur of random width is."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.windows import Window
from tflower.tflite.builder import LOWERINGS, TflBuilder
from tflower.tflite.lower.windows import window_attrs


@LOWERINGS.on("tf.DepthwiseConv2dNative")
def lower_varying_depthwise_conv(tf: TflBuilder, op: Op) -> Outcome:
    """The kernel works out its padding afresh whenever the filter's shape changes."""
    x, weights = op.operands
    if weights.is_static:
        return Skip("")
    multiplier = weights.size_of(3)
    outputs = weights.size_of(2) * multiplier
    return tf.tfl(
        "depthwise_conv_2d",
        x,
        tf.Reshape(weights, [1, tf.size(weights, 0), tf.size(weights, 1), outputs]),
        tf.const(np.zeros(outputs, np.float32)),
        like=op.result,
        depth_multiplier=multiplier,
        **window_attrs(op, Window.of(op, weights.shape[:2]), dilated=True),
    )
