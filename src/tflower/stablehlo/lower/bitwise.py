"""Ops on the bits of numbers."""

from __future__ import annotations

from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.stablehlo.builder import HloBuilder, lowering


@lowering("tf.LeftShift", "tf.RightShift")
def lower_shift(tf: HloBuilder, op: Op) -> Outcome:
    x, amounts = op.operands
    right = "shift_right_logical" if x.dtype.numpy.kind == "u" else "shift_right_arithmetic"
    amounts = tf.ClipByValue(amounts, 0, 8 * x.dtype.numpy.itemsize - 1)
    return tf.hlo("shift_left" if op.name == "tf.LeftShift" else right, *tf.aligned(x, amounts))


@lowering("tf.PopulationCount")
def lower_count_ones(tf: HloBuilder, op: Op) -> Outcome:
    return tf.converted(tf.hlo("popcnt", *op.operands), types.ui8)


@lowering("tf.Bitcast")
def lower_bitcast(tf: HloBuilder, op: Op) -> Outcome:
    [x], dtype = op.operands, op.result.dtype
    if x.dtype.is_complex or dtype.is_complex or types.i1 in (x.dtype, dtype):
        return Skip("XLA does not show the bits of booleans or complex numbers")
    return tf.hlo("bitcast_convert", x, like=op.result)
