"""Ops that move blocks of space to and from the channels."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.array.blocks import block_shapes
from tflower.ops.core.windows import is_channels_first


@lowering("tf.SpaceToDepth", "tf.DepthToSpace")
def lower_depth_blocks(tf: HloBuilder, op: Op) -> Outcome:
    [x], n, first = op.operands, op.attrs["block_size"], is_channels_first(op)
    x = tf.Transpose(x, [0, 2, 3, 1]) if first else x
    apart, joined = block_shapes(op, tf.extents(x), n)
    y = tf.reshaped(tf.Transpose(tf.reshaped(x, apart), [0, 1, 3, 2, 4, 5]), joined)
    return tf.Transpose(y, [0, 3, 1, 2]) if first else y
