"""Element-wise arithmetic, comparison and selection."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder

_WITH_ACTIVATION = {
    "tf.AddV2": "add",
    "tf.Sub": "sub",
    "tf.Mul": "mul",
    "tf.RealDiv": "div",
    "tf.Div": "div",
}
_PLAIN = {
    "tf.Equal": "equal",
    "tf.FloorDiv": "floor_div",
    "tf.FloorMod": "floor_mod",
    "tf.Greater": "greater",
    "tf.GreaterEqual": "greater_equal",
    "tf.Less": "less",
    "tf.LessEqual": "less_equal",
    "tf.LogicalAnd": "logical_and",
    "tf.LogicalOr": "logical_or",
    "tf.Maximum": "maximum",
    "tf.Minimum": "minimum",
    "tf.NotEqual": "not_equal",
    "tf.Pow": "pow",
    "tf.SelectV2": "select_v2",
    "tf.SquaredDifference": "squared_difference",
}


@PREPARATIONS.on("tf.FloorDiv")
def floor_of_quotient(tf: TflBuilder, op: Op) -> Outcome:
    """FLOOR_DIV divides in double precision, and fails on a zero divisor; TensorFlow does neither."""
    return tf.Floor(tf.RealDiv(*op.operands)) if op.result.dtype.is_float else Skip("")


@LOWERINGS.on("tf.Pow")
def cube(tf: TflBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    return (
        tf.Mul(tf.Square(x), x)
        if exponent.filled_with() == 3 and x.shape == op.result.shape
        else Skip("")
    )


@LOWERINGS.on(*_WITH_ACTIVATION)
def lower_arithmetic(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(
        _WITH_ACTIVATION[op.name], *op.operands, like=op.result, fused_activation_function="NONE"
    )


@LOWERINGS.on(*_PLAIN)
def lower_plain(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(_PLAIN[op.name], *op.operands, like=op.result)


@LOWERINGS.on("tf.Atan2")
def lower_atan2(tf: TflBuilder, op: Op) -> Outcome:
    """ATAN2 does not broadcast."""
    a, b = op.operands
    if a.shape != b.shape:
        shape = tf.BroadcastArgs(tf.Shape(a), tf.Shape(b))
        a, b = tf.BroadcastTo(a, shape), tf.BroadcastTo(b, shape)
    return tf.tfl("atan2", a, b, like=op.result)
