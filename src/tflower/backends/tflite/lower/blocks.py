"""Ops that move blocks of space to and from the batch or the channels."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip

declare(
    "batch_to_space_nd", "f32 i32 i64", most_axes=4, features={3: lambda op: op.result.rank != 4}
)
declare(
    "space_to_batch_nd", "f32 i32 i64", most_axes=4, features={3: lambda op: op.result.rank != 4}
)
declare("depth_to_space", "f32 i8:2 ui8 i32 i64", options="DepthToSpace")
declare("space_to_depth", "f32 i8:2 ui8 i32 i64", options="SpaceToDepth")


@LOWERINGS.on("tf.SpaceToBatchND", "tf.BatchToSpaceND")
def lower_batch_blocks(tf: TflBuilder, op: Op) -> Outcome:
    x, block, margins = op.operands
    if x.rank != block.size_of(0) + 2 or x.rank < 3:
        return Skip("LiteRT needs exactly one axis after the spatial ones")
    name = "space_to_batch_nd" if op.name == "tf.SpaceToBatchND" else "batch_to_space_nd"
    return tf.tfl(name, x, tf.int32(block), tf.int32(margins), like=op.result)


@LOWERINGS.on("tf.SpaceToDepth", "tf.DepthToSpace")
def lower_depth_blocks(tf: TflBuilder, op: Op) -> Outcome:
    name = "space_to_depth" if op.name == "tf.SpaceToDepth" else "depth_to_space"
    return tf.tfl(name, *op.operands, like=op.result, **op.pick("block_size"))
