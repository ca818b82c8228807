"""Ops that read or change a tensor's shape, or permute its axes."""

from __future__ import annotations

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.tflite.builder import LOWERINGS, TflBuilder
from tflower.tflite.builtins import ANY_TYPE, declare, has_axes

declare("broadcast_args", "i32 i64")
declare("broadcast_to", "f32 i8:3 ui8 i16:3 i32 i64 i1 complex<f32>", features={2: lambda op: True})
declare("expand_dims", ANY_TYPE)
declare("reshape", ANY_TYPE)
declare("shape", ANY_TYPE, options="Shape")
declare("squeeze", f"{ANY_TYPE} string:2", options="Squeeze")
declare(
    "transpose",
    "f32 i8:2 ui8 i16:5 i32 i64 i1:3",
    most_axes=6,
    features={4: has_axes(5), 6: has_axes(6)},
)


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
