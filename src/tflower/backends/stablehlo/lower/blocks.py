"""Ops that move blocks of space to and from the channels."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.core.windows import is_channels_first


@lowering("tf.SpaceToDepth", "tf.DepthToSpace")
def lower_depth_blocks(tf: HloBuilder, op: Op) -> Outcome:
    [x], n, first = op.operands, op.attrs["block_size"], is_channels_first(op)
    x = tf.Transpose(x, [0, 2, 3, 1]) if first else x
    batch, height, width, channels = tf.extents(x)
    if op.name == "tf.SpaceToDepth":
        apart = (batch, height // n, n, width // n, n, channels)
        joined = (batch, height // n, width // n, channels * n * n)
    else:
        apart = (batch, height, width, n, n, channels // (n * n))
        joined = (batch, height * n, width * n, channels // (n * n))
    y = tf.reshaped(tf.Transpose(tf.reshaped(x, apart), [0, 1, 3, 2, 4, 5]), joined)
    return tf.Transpose(y, [0, 3, 1, 2]) if first else y
