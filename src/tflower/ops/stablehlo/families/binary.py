"""Element-wise arithmetic, comparison and selection."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import ScalarType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.patterns import Pattern, match_all
from tflower.ops.stablehlo.rules import Imported, Importer, element_wise, word
from tflower.ops.stablehlo.sizes import is_size

# The tf op for numbers, and the one for booleans.
ARITHMETIC = {
    "add": ("AddV2", "LogicalOr"),
    "and": ("BitwiseAnd", "LogicalAnd"),
    "atan2": ("Atan2", ""),
    "maximum": ("Maximum", "LogicalOr"),
    "minimum": ("Minimum", "LogicalAnd"),
    "multiply": ("Mul", "LogicalAnd"),
    "or": ("BitwiseOr", "LogicalOr"),
    "subtract": ("Sub", ""),
    "xor": ("BitwiseXor", "NotEqual"),
    "chlo.next_after": ("NextAfter", ""),
}
COMPARISONS = {
    "EQ": "Equal",
    "NE": "NotEqual",
    "LT": "Less",
    "LE": "LessEqual",
    "GT": "Greater",
    "GE": "GreaterEqual",
}
_QUOTIENT, _REMAINDER = ("Div", "a", "b"), ("Mod", "a", "b")
_IS_INEXACT = ("NotEqual", _REMAINDER, 0)


def _floored(sign: Pattern, is_negative: Pattern) -> dict[str, tuple[Pattern, ...]]:
    """The operands of the select that ends JAX's `a // b`, and of that which ends `a % b`."""
    rounds_up = ("LogicalAnd", ("NotEqual", ("Sign", "a"), sign), _IS_INEXACT)
    wraps = ("LogicalAnd", ("NotEqual", ("Less", _REMAINDER, 0), is_negative), _IS_INEXACT)
    return {
        "FloorDiv": (rounds_up, ("Sub", _QUOTIENT, 1), _QUOTIENT),
        "FloorMod": (wraps, ("AddV2", _REMAINDER, "b"), _REMAINDER),
    }


_BY_POSITIVE, _BY_SIZE = _floored(1, False), _floored(("Sign", "b"), ("Less", "b", 0))


def combine(tf: TfBuilder, name: str, a: Value, b: Value) -> Value:
    return tf.call(ARITHMETIC[name][a.dtype is types.i1], a, b)[0]


@element_wise(*ARITHMETIC)
def arithmetic(tf: Importer, op: Op, a: Value, b: Value) -> Imported:
    return combine(tf, op.name.removeprefix("stablehlo."), a, b)


@element_wise("divide", "remainder")
def divide(tf: Importer, op: Op, a: Value, b: Value) -> Imported:
    """Integers round toward zero. Dividing one by zero sets every bit, and leaves all of it."""
    is_quotient = op.name == "stablehlo.divide"
    if not a.dtype.is_integer:
        return tf.RealDiv(a, b) if is_quotient else tf.Mod(a, b)
    divided = tf.Div if is_quotient else tf.Mod
    if is_size(b) or (b.constant is not None and b.array().all()):
        return divided(a, b)
    is_zero = tf.Equal(b, 0)
    by_zero = tf.const(np.invert(np.zeros((), a.dtype.numpy))) if is_quotient else a
    return tf.SelectV2(is_zero, by_zero, divided(a, tf.SelectV2(is_zero, 1, b)))


@element_wise("power")
def power(tf: Importer, op: Op, x: Value, exponent: Value) -> Imported:
    """A negative power of an integer is zero, unless that is 1 or -1."""
    if x.dtype.numpy.kind != "i" or (exponent.constant and (exponent.array() >= 0).all()):
        return tf.Pow(x, exponent)
    vanishes = tf.LogicalAnd(tf.Less(exponent, 0), tf.NotEqual(tf.Abs(x), 1))
    return tf.SelectV2(vanishes, 0, tf.Pow(x, tf.Abs(exponent)))


@element_wise("complex")
def complex_number(tf: Importer, op: Op, real: Value, imaginary: Value) -> Imported:
    return tf.Complex(real, imaginary, Tout=op.result.dtype)


@element_wise("shift_left", "shift_right_logical", "shift_right_arithmetic")
def shift(tf: Importer, op: Op, x: Value, amount: Value) -> Imported:
    """An amount is unsigned, and a large one shifts every bit out, where tf ops would clamp it."""
    width, keeps_sign = 8 * x.dtype.numpy.itemsize, op.name.endswith("arithmetic")
    is_within = tf.LogicalAnd(tf.GreaterEqual(amount, 0), tf.Less(amount, width))
    if op.name == "stablehlo.shift_left":
        return tf.SelectV2(is_within, tf.LeftShift(x, amount), 0)
    dtype = ScalarType(f"{'i' if keeps_sign else 'ui'}{width}")
    amount = tf.cast(tf.SelectV2(is_within, amount, width - 1), dtype)
    shifted = tf.Bitcast(tf.RightShift(tf.Bitcast(x, type=dtype), amount), type=x.dtype)
    return shifted if keeps_sign else tf.SelectV2(is_within, shifted, 0)


def in_total_order(tf: TfBuilder, x: Value) -> Value:
    """Integers in the order of the floats, with -0 before 0 and NaNs at the ends."""
    dtype = types.i64 if x.dtype is types.f64 else types.i32
    bits = tf.Bitcast(x if x.dtype is types.f64 else tf.cast(x, types.f32), type=dtype)
    below = tf.Sub(np.iinfo(dtype.numpy).min, tf.Minimum(bits, -1))
    return tf.SelectV2(tf.Less(bits, 0), tf.Sub(below, 1), bits)


def comparable(tf: TfBuilder, compare: Op, x: Value) -> Value:
    if x.dtype.is_float and word(compare, "compare_type") == "TOTALORDER":
        return in_total_order(tf, x)
    is_ordered = word(compare, "comparison_direction") not in ("EQ", "NE")
    return tf.cast(x, types.i32) if x.dtype is types.i1 and is_ordered else x


@element_wise("compare")
def compare(tf: Importer, op: Op, a: Value, b: Value) -> Imported:
    name = COMPARISONS[word(op, "comparison_direction")]
    return tf.call(name, comparable(tf, op, a), comparable(tf, op, b))[0]


def _is_divisor(op: Op) -> bool:
    """JAX guards it against zero. As in `divide`, a size is trusted, so that it stays a size."""
    return any(user.name == "stablehlo.remainder" and i == 1 for user, i in op.result.uses)


@element_wise("select")
def select(tf: Importer, op: Op, *operands: Value) -> Imported:
    """Floored division is found at once, since sizes are computed with it."""
    for name in _BY_SIZE if operands[1].dtype.is_integer else ():
        found = match_all(operands, _BY_POSITIVE[name])
        if not found or (found["b"].filled_with() or 0) <= 0:
            found = match_all(operands, _BY_SIZE[name])
        if found:
            return tf.call(name, found["a"], found["b"])[0]
    condition, a, b = operands
    if is_size(b) and _is_divisor(op) and match_all(operands, (("Equal", "b", 0), 1, "b")):
        return b
    if (
        a.dtype is types.i1
        and a.rank == b.rank == 0
        and (a.filled_with(), b.filled_with()) == (1, 0)
    ):
        return condition
    return tf.SelectV2(condition, a, b)


@element_wise("clamp")
def clamp(tf: Importer, op: Op, low: Value, x: Value, high: Value) -> Imported:
    return combine(tf, "minimum", combine(tf, "maximum", x, low), high)
