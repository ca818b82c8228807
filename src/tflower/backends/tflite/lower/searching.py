"""Ops that look for elements."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import TENSOR_TYPES, declare
from tflower.dialects.op_defs import attribute
from tflower.formats.flatbuffer import enum_value
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Symbol
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType
from tflower.ops.array.searching import first_places

declare("bucketize", "f32 i32 i64", options="Bucketize")
declare("unique", "f32 i8 ui8 i16 i32 i64", options="Unique")


@LOWERINGS.on("tf.Bucketize")
def lower_bucketize(tf: TflBuilder, op: Op) -> Outcome:
    if not (boundaries := attribute(op, "boundaries")):
        return tf.Fill(tf.Shape(op.operands[0]), 0)
    return tf.tfl("bucketize", *op.operands, like=op.result, boundaries=boundaries)


@LOWERINGS.on("tf.Unique")
def lower_unique(tf: TflBuilder, op: Op) -> Outcome:
    [x], dtype = op.operands, op.results[1].dtype
    if not x.dtype.is_float:
        return _unique(tf, x, op.results)
    # The kernel keeps floats in order, and a NaN has no place in that. So each gets its own number.
    is_number, length = tf.Equal(x, x), tf.size(x, 0)
    like = [TensorType((Symbol(),), x.dtype), TensorType(x.shape, types.i32)]
    keys = _unique(tf, tf.SelectV2(is_number, x, 0), like)[1]
    keys = tf.SelectV2(is_number, keys, tf.AddV2(tf.Range(0, length, 1), length))
    distinct, numbers = tf.call("Unique", keys)
    return [tf.GatherV2(x, first_places(tf, numbers, distinct), 0), tf.cast(numbers, dtype)]


def _unique(tf: TflBuilder, x: Value, like: Sequence[Value | TensorType]) -> list[Value]:
    stored = enum_value("TensorType", TENSOR_TYPES[like[1].dtype])
    return tf.tfl_results("unique", x, like=like, idx_out_type=stored)
