"""Convolutions that compute neighbouring pixels together, for XLA's CPU back end.

In such a form, a NaN or an infinity would reach neighbours whose windows do not hold it. So each
checks its input as it runs, and has the plain convolution to fall back on.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from tflower.backends.stablehlo import winograd
from tflower.backends.stablehlo.tuning import LANES, plain_filter
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.symbols import entry_functions
from tflower.ops.control.control_flow import build_if
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.windows import Window

_COLOURS = 3
_FEWEST_OUTPUTS = 8
_FEWEST_PIXELS = 64 * 64
"""A smaller result does not repay the check."""


def group_pixels(module: Op) -> None:
    """One sweep, which does not come to the convolutions that it makes."""
    for function in entry_functions(module):
        for op in [op for op in function.walk() if op.name == "tf.Conv2D"]:
            with suppress(Unknown):
                _group(op)


def _group(conv: Op) -> None:
    (x, weights), shape = conv.operands, plain_filter(conv)
    if shape is None or not x.is_static or weights.constant is None or len(weights.uses) > 1:
        return
    window, tf = Window.of(conv, shape[:2]), TfBuilder.preceding(conv)
    if window.dilations != (1, 1):
        return
    if side := winograd.side_of_tiles(conv):
        conv.replace_with([winograd.by_tiles(tf, conv, side)])
    elif (count := _run_length(conv, window)) > 1:
        conv.replace_with([_by_runs(tf, conv, window, count)])


def _run_length(conv: Op, window: Window) -> int:
    *pixels, outputs = conv.result.static_shape
    _, width, inputs, _ = conv.operands[1].static_shape
    is_first_layer = inputs == _COLOURS and _FEWEST_OUTPUTS <= outputs <= LANES // 2
    if not is_first_layer or width <= window.strides[1] or math.prod(pixels) < _FEWEST_PIXELS:
        return 1
    return math.gcd(LANES // outputs, pixels[-1])


def _by_runs(tf: TfBuilder, conv: Op, window: Window, count: int) -> Value:
    """A first layer has too few outputs to fill XLA's kernel, so neighbours become more of them."""
    (x, weights), (down, across) = conv.operands, window.strides
    rooms = ((i * across, (count - 1 - i) * across) for i in range(count))
    shifted = [np.pad(weights.array(), [(0, 0), room, (0, 0), (0, 0)]) for room in rooms]

    def wide(tf: TfBuilder) -> list[Value]:
        padded = tf.Pad(x, [(0, 0), *(window.paddings(x.shape[1:3]) or ()), (0, 0)])
        strides = [1, down, across * count, 1]
        y = tf.Conv2D(padded, np.concatenate(shifted, -1), strides=strides, padding="VALID")
        return [tf.Reshape(y, list(conv.result.static_shape))]

    is_finite = tf.IsFinite(tf.Sum(x, [0, 1, 2, 3]))
    y = build_if(tf, is_finite, wide, lambda tf: tf.rebuild(conv, x, weights)).result
    return tf.Reshape(y, list(conv.result.static_shape))
