"""Forms that XLA's CPU back end runs faster than the canonical ones."""

from __future__ import annotations

import functools
import math

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, RuleSet, Skip
from tflower.ops.registry import SIMPLIFICATIONS
from tflower.ops.windows import Window, is_channels_first
from tflower.passes.simplify import simplify_with
from tflower.stablehlo.builder import HloBuilder

_RULES: RuleSet[HloBuilder] = RuleSet()
_MOST_TAPS = 81
"""Each position in a window adds three ops, and so time to compile."""


def tune_for_cpu(module: Op) -> None:
    simplify_with(module, RuleSet(SIMPLIFICATIONS, _RULES), HloBuilder)


@_RULES.on("tf.DepthwiseConv2dNative", "tf.Conv2D")
def depthwise_as_shifted_products(tf: HloBuilder, op: Op) -> Outcome:
    """XLA fuses these into one loop, which is several times quicker than its convolution."""
    x, weights = op.operands
    if x.dtype is not types.f32 or is_channels_first(op) or 0 in op.result.shape:
        return Skip("")
    *taps, inputs, _ = weights.static_shape
    *sizes, channels = (x.size_of(axis) for axis in (1, 2, 3))
    if math.prod(taps) > _MOST_TAPS or (op.name == "tf.Conv2D" and not inputs == 1 < channels):
        return Skip("")
    window, outputs = Window.of(op, taps), op.result.size_of(-1)
    if outputs != channels:
        x = tf.GatherV2(x, np.repeat(np.arange(channels), outputs // channels).tolist(), -1)
    x = tf.Pad(x, [(0, 0), *(window.paddings(sizes) or ()), (0, 0)])
    weights, products = tf.Reshape(weights, [*taps, outputs]), []
    for tap, (_, rows, columns) in window.taps(sizes):
        begin, end = [0, rows.start, columns.start], [0, rows.stop, columns.stop]
        seen = tf.StridedSlice(x, begin, end, [1, *window.strides], end_mask=1)
        products.append(tf.Mul(seen, tf.GatherNd(weights, tap)))
    return functools.reduce(tf.AddV2, products)
