"""Ops that look for elements."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import TENSOR_TYPES, declare
from tflower.dialects.op_defs import attribute
from tflower.formats.flatbuffer import enum_value
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

declare("bucketize", "f32 i32 i64", options="Bucketize")
declare("unique", "f32 i8 ui8 i16 i32 i64", options="Unique")


@LOWERINGS.on("tf.Bucketize")
def lower_bucketize(tf: TflBuilder, op: Op) -> Outcome:
    if not (boundaries := attribute(op, "boundaries")):
        return tf.Fill(tf.Shape(op.operands[0]), 0)
    return tf.tfl("bucketize", *op.operands, like=op.result, boundaries=boundaries)


@LOWERINGS.on("tf.Unique")
def lower_unique(tf: TflBuilder, op: Op) -> Outcome:
    stored = enum_value("TensorType", TENSOR_TYPES[op.results[1].dtype])
    return tf.tfl_results("unique", *op.operands, like=op.results, idx_out_type=stored)
