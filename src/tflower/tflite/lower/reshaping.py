"""Ops that read or change a tensor's shape, or permute its axes."""

from __future__ import annotations

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.tflite.builder import LOWERINGS, TflBuilder


@LOWERINGS.on("tf.Shape")
def lower_shape(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("shape", *op.operands, like=op.result)


@LOWERINGS.on("tf.Reshape")
def lower_reshape(tf: TflBuilder, op: Op) -> Outcome:
    x, target = op.operands
    target = (
        tf.const(op.result.static_shape, types.i32) if op.result.is_static else tf.int32(target)
    )
    return tf.tfl("reshape", x, tf.reshape(target, (op.result.rank,)), like=op.result)


@LOWERINGS.on("tf.Squeeze")
def lower_squeeze(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(
        "squeeze", *op.operands, like=op.result, squeeze_dims=attribute(op, "squeeze_dims")
    )


@LOWERINGS.on("tf.ExpandDims")
def lower_expand_dims(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("expand_dims", op.operands[0], tf.int32(op.operands[1]), like=op.result)


@LOWERINGS.on("tf.Transpose")
def lower_transpose(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    return tf.tfl("transpose", x, tf.FloorMod(tf.int32(axes), op.result.rank), like=op.result)


@LOWERINGS.on("tf.BroadcastTo")
def lower_broadcast_to(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("broadcast_to", *op.operands, like=op.result)


@LOWERINGS.on("tf.BroadcastArgs")
def lower_broadcast_args(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("broadcast_args", *op.operands, like=op.result)
