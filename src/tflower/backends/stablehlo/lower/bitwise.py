"""Ops on the bits of numbers."""

from __future__ import annotations

import numpy as np

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, Skip
from tflower.ir.types import ScalarType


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
    old, new = (8 * type.numpy.itemsize for type in (x.dtype, dtype))
    if old != new and not x.is_static:
        x = _regrouped(tf, tf.Bitcast(x, type=_unsigned(old)), old, new)
    return tf.hlo("bitcast_convert", x, like=op.result)


def _unsigned(bits: int) -> ScalarType:
    return ScalarType.of(np.dtype(f"uint{bits}"))


def _regrouped(tf: HloBuilder, x: Value, old: int, new: int) -> Value:
    """XLA does not refine the shape of a bitcast between two widths, so shifts change the width."""
    shifts = np.arange(0, max(old, new), min(old, new))
    if old > new:
        return tf.cast(tf.RightShift(tf.ExpandDims(x, -1), shifts), _unsigned(new))
    return tf.Sum(tf.LeftShift(tf.cast(x, _unsigned(new)), shifts), -1)
