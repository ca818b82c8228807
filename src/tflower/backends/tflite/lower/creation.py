"""Ops that make tensors from sizes and a few numbers."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.fallbacks.dtypes import fits_int32, saturated_int32
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import EARLY, NO_MATCH, Outcome
from tflower.ops.array.creation import range_by_counting

declare("fill", "f32 i32 i64 i8:3 i16:3 i1:2 string:2", data=1, same_as="Fill")
declare("one_hot", "f32 i32 i64 i1", options="OneHot", data=2)
declare("range", "f32 i32 i64:2", same_as="Range")


@LOWERINGS.on("tf.Range", priority=EARLY)
def range_without_drift(tf: TflBuilder, op: Op) -> Outcome:
    """RANGE adds up its steps, and their rounding errors with them."""
    start, limit, delta = op.operands
    if not delta.dtype.is_float or (delta.constant is not None and delta.item().is_integer()):
        return NO_MATCH
    return range_by_counting(tf, start, limit, delta)


@LOWERINGS.on("tf.OneHot")
def lower_one_hot(tf: TflBuilder, op: Op) -> Outcome:
    indices, *rest = op.operands
    if indices.dtype is not types.i64 or not fits_int32(indices):
        # ONE_HOT would read only the low half of an int64.
        indices = saturated_int32(tf, indices)
    return tf.tfl("one_hot", indices, *rest, like=op.result, axis=attribute(op, "axis"))
