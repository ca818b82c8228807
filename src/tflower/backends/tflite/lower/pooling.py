"""Pooling."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.lower.windows import window_attrs
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.nn.pooling import pool_window

declare("average_pool_2d", "f32", options="Pool2D")
declare("max_pool_2d", "f32", options="Pool2D")


@LOWERINGS.on("tf.MaxPool", "tf.AvgPool")
def lower_pool(tf: TflBuilder, op: Op) -> Outcome:
    window, name = pool_window(op), "max_pool_2d" if op.name == "tf.MaxPool" else "average_pool_2d"
    height, width = window.sizes
    return tf.tfl(
        name,
        *op.operands,
        like=op.result,
        filter_height=height,
        filter_width=width,
        **window_attrs(op, window),
    )
