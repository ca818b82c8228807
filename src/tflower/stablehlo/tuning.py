"""Forms that XLA's CPU back end runs faster than the canonical ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome, RuleSet, Skip
from tflower.ops.pooling import pool_window
from tflower.ops.reduction import lowest
from tflower.ops.registry import SIMPLIFICATIONS
from tflower.ops.windows import Window, is_channels_first
from tflower.passes.simplify import simplify_with
from tflower.stablehlo.builder import HloBuilder

_RULES: RuleSet[HloBuilder] = RuleSet()
_MOST_TAPS = 81
"""Each position in a window adds three ops, and so time to compile."""


def tune_for_cpu(module: Op) -> None:
    simplify_with(module, RuleSet(SIMPLIFICATIONS, _RULES), HloBuilder)


def _shifted(
    tf: HloBuilder, op: Op, x: Value, window: Window, filler: Any
) -> Iterator[tuple[tuple[int, ...], Value]]:
    """Each position in the window, with all that it sees."""
    sizes = [x.size_of(axis) for axis in range(1, x.rank - 1)]
    if is_channels_first(op) or math.prod(window.sizes) not in range(1, _MOST_TAPS + 1):
        raise Unknown("")
    if 0 in op.result.shape:
        raise Unknown("")
    x = tf.PadV2(x, [(0, 0), *(window.paddings(sizes) or ()), (0, 0)], filler)
    for tap, (_, *parts) in window.taps(sizes):
        begin, end, strides = zip(
            *((part.start, part.stop, part.step) for part in parts), strict=True
        )
        yield tap, tf.StridedSlice(x, [0, *begin], [0, *end], [1, *strides], end_mask=1)


@_RULES.on("tf.DepthwiseConv2dNative", "tf.Conv2D")
def depthwise_as_shifted_products(tf: HloBuilder, op: Op) -> Outcome:
    """XLA fuses these into one loop, where it would run the convolution a channel at a time."""
    x, weights = op.operands
    *sizes, inputs, _ = weights.static_shape
    channels, outputs = x.size_of(-1), op.result.size_of(-1)
    if x.dtype is not types.f32 or (op.name == "tf.Conv2D" and not inputs == 1 < channels):
        return Skip("")
    if outputs != channels:
        x = tf.GatherV2(x, np.repeat(np.arange(channels), outputs // channels).tolist(), -1)
    weights = tf.Reshape(weights, [*sizes, outputs])
    shifted = _shifted(tf, op, x, Window.of(op, sizes), 0)
    return functools.reduce(tf.AddV2, (tf.Mul(y, tf.GatherNd(weights, tap)) for tap, y in shifted))


@_RULES.on("tf.MaxPool")
def pool_as_shifted_maxima(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    shifted = _shifted(tf, op, x, pool_window(op), lowest(x.dtype.numpy))
    return functools.reduce(tf.Maximum, (y for _, y in shifted))
