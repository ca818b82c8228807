"""Ops on the bits of integers."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import TENSOR_TYPES, declare_element_wise
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip

declare_element_wise("bitwise_xor", "i8 ui8 i16 ui16 i32 ui32", most_axes=4, same_as="BitwiseXor")
declare_element_wise("right_shift", "i8 ui8 i16 ui16 i32 ui32", most_axes=4, same_as="RightShift")


@LOWERINGS.on("tf.Bitcast")
def lower_bitcast(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.dtype not in TENSOR_TYPES:
        return Skip(f"TFLite cannot hold {op.result.dtype.user_name}")
    return tf.tfl("bitcast", *op.operands, like=op.result)
