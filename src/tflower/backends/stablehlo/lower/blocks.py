"""Ops that move blocks of space to and from the channels."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.array.blocks import block_shapes
from tflower.ops.core.windows import build_channels_last, build_layout


@lowering("tf.SpaceToDepth", "tf.DepthToSpace")
def lower_depth_blocks(tf: HloBuilder, op: Op) -> Outcome:
    x = build_channels_last(tf, op.operands[0], op)
    apart, joined = block_shapes(op, tf.extents(x), op.attrs["block_size"])
    y = tf.reshaped(tf.Transpose(tf.reshaped(x, apart), [0, 1, 3, 2, 4, 5]), joined)
    return build_layout(tf, y, op)
