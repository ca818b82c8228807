"""Ops that make tensors from sizes and a few numbers."""

from __future__ import annotations

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.tflite.builder import LOWERINGS, TflBuilder
from tflower.tflite.builtins import declare

declare("fill", "f32 i32 i64 i8:3 i16:3 i1:2", data=1)
declare("one_hot", "f32 i32 i64 i1", options="OneHot", data=2)
declare("range", "f32 i32 i64:2")


@LOWERINGS.on("tf.Fill", "tf.Range")
def lower_directly(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(op.name[3:].lower(), *op.operands, like=op.result)


@LOWERINGS.on("tf.OneHot")
def lower_one_hot(tf: TflBuilder, op: Op) -> Outcome:
    indices, *rest = op.operands
    indices = indices if indices.dtype is types.i64 else tf.int32(indices)
    return tf.tfl("one_hot", indices, *rest, like=op.result, axis=attribute(op, "axis"))
