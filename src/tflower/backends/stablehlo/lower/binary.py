"""Element-wise arithmetic, comparison and selection."""

from __future__ import annotations

import math

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.cotangents import conjugate
from tflower.ops.core.names import tf_ops
from tflower.ops.math.affine import must_stay_apart, rounds

_NATIVE = {
    "tf.AddV2": "add", "tf.Atan2": "atan2", "tf.BitwiseAnd": "and", "tf.BitwiseOr": "or",
    "tf.BitwiseXor": "xor", "tf.Div": "divide", "tf.LogicalAnd": "and", "tf.LogicalOr": "or",
    "tf.Maximum": "maximum", "tf.Minimum": "minimum", "tf.Mod": "remainder",
    "tf.Pow": "power", "tf.Sub": "subtract", "tf.TruncateMod": "remainder",
}  # fmt: skip
_COMPARISONS = {
    "tf.Equal": "EQ", "tf.NotEqual": "NE", "tf.Less": "LT", "tf.LessEqual": "LE",
    "tf.Greater": "GT", "tf.GreaterEqual": "GE",
}  # fmt: skip
_STEPS = ("tf.Ceil", "tf.Floor", "tf.FloorDiv", "tf.FloorMod", "tf.Round", *_COMPARISONS)
_PASS_ON = {*_NATIVE, *RESHAPES, *tf_ops("Abs Cast Mul Neg RealDiv SelectV2")}
_FARTHEST_SEARCH = 12


def _kept_apart(tf: HloBuilder, op: Op, result: Value) -> Value:
    """XLA merges the constants of two steps in a row, and so makes x of (x + c) - c."""
    return tf.hlo("optimization_barrier", result) if must_stay_apart(op) else result


@lowering(*_NATIVE)
def lower_native(tf: HloBuilder, op: Op) -> Outcome:
    return _kept_apart(tf, op, tf.hlo(_NATIVE[op.name], *tf.aligned(*op.operands)))


def _has_exact_reciprocal(x: Value) -> bool:
    return not x.dtype.is_float or abs(math.frexp(x.filled_with() or 0)[0]) == 0.5


def _reaches_a_step(x: Value) -> bool:
    """Whether its last bit may soon decide a comparison, a rounding or an index."""
    values = [x]
    for _ in range(_FARTHEST_SEARCH):
        ops = {user for value in values for user in value.users}
        if any(
            op.name in _STEPS
            or rounds(op)
            or (op.name == "tf.Cast" and not op.result.dtype.is_float)
            for op in ops
        ):
            return True
        values = [op.result for op in ops if op.name in _PASS_ON]
    return False


@lowering("tf.Mul")
def lower_product(tf: HloBuilder, op: Op) -> Outcome:
    """XLA may fuse a product into a sum without rounding it. A selection in between stops that."""
    product = tf.hlo("multiply", *tf.aligned(*op.operands))
    is_added = any(user.name in ("tf.AddV2", "tf.Sub") for user in op.result.users)
    if product.dtype.is_float and is_added and _reaches_a_step(op.result):
        return tf.SelectV2(tf.NotEqual(product, product), math.nan, product)
    return _kept_apart(tf, op, product)


@lowering("tf.RealDiv")
def lower_division(tf: HloBuilder, op: Op) -> Outcome:
    """XLA multiplies by the reciprocal of a fixed or repeated divisor: floor(49 / 49) may be 0."""
    divisor, (a, b) = op.operands[1], tf.aligned(*op.operands)
    is_inverted = divisor.constant is not None or b is not divisor
    if is_inverted and not _has_exact_reciprocal(divisor) and _reaches_a_step(op.result):
        b = tf.hlo("optimization_barrier", b)
    return _kept_apart(tf, op, tf.hlo("divide", a, b))


@lowering(*_COMPARISONS)
def lower_comparison(tf: HloBuilder, op: Op) -> Outcome:
    return tf.compare(_COMPARISONS[op.name], *tf.aligned(*op.operands))


@lowering("tf.SelectV2")
def lower_select(tf: HloBuilder, op: Op) -> Outcome:
    condition, a, b = tf.aligned(*op.operands)
    return tf.hlo("select", condition, a, b, like=a)


@lowering("tf.SquaredDifference")
def lower_squared_difference(tf: HloBuilder, op: Op) -> Outcome:
    gap = tf.Sub(*op.operands)
    return tf.Mul(gap, conjugate(tf, gap))


@lowering("tf.FloorDiv", "tf.FloorMod")
def lower_floored(tf: HloBuilder, op: Op) -> Outcome:
    """StableHLO's division and remainder round toward zero."""
    a, b = op.operands
    if op.name == "tf.FloorDiv" and a.dtype.is_float:
        return tf.Floor(tf.RealDiv(a, b))
    rest = tf.Mod(a, b)
    overshoots = tf.LogicalAnd(tf.NotEqual(rest, 0), tf.NotEqual(tf.Less(rest, 0), tf.Less(b, 0)))
    if op.name == "tf.FloorMod":
        return tf.SelectV2(overshoots, tf.AddV2(rest, b), rest)
    return tf.Sub(tf.Div(a, b), tf.cast(overshoots, a.dtype))
