"""Element-wise arithmetic, comparison and selection."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare_element_wise
from tflower.ir.core import Op
from tflower.ir.rewrite import NO_MATCH, Outcome


def _broadcasts_five_axes(op: Op) -> bool:
    return op.result.rank > 4 and op.operands[0].shape != op.operands[1].shape


declare_element_wise("add", "f32 i32 i64:4", options="Add", most_axes=6)
declare_element_wise("atan2", "f32")
declare_element_wise(
    "div", "f32 i32", options="Div", most_axes=5, features={2: _broadcasts_five_axes}
)
declare_element_wise("equal", "f32 i32 i64 i1 string:3", most_axes=4)
declare_element_wise("floor_div", "f32:2 i32", most_axes=4)
declare_element_wise("floor_mod", "f32 i32 i64", most_axes=4)
declare_element_wise("greater", "f32 i32 i64", most_axes=4)
declare_element_wise("greater_equal", "f32 i32 i64", most_axes=4)
declare_element_wise("less", "f32 i32 i64", most_axes=4)
declare_element_wise("less_equal", "f32 i32 i64", most_axes=4)
declare_element_wise("logical_and", "i1", most_axes=4)
declare_element_wise("logical_or", "i1", most_axes=4)
declare_element_wise("maximum", "f32 i32 i64", most_axes=5, features={3: _broadcasts_five_axes})
declare_element_wise("minimum", "f32 i32 i64", most_axes=5, features={3: _broadcasts_five_axes})
declare_element_wise("mul", "f32 i32 i64:5", options="Mul", most_axes=6)
declare_element_wise("not_equal", "f32 i32 i64 i1 string:3", most_axes=4)
declare_element_wise("pow", "f32 i32", most_axes=4)
declare_element_wise("select_v2", "f32 i8 ui8 i16 i32 i64 i1", most_axes=5, data=1)
declare_element_wise("squared_difference", "f32 i32", most_axes=4)
declare_element_wise(
    "sub", "f32 i32 i64:4", options="Sub", most_axes=6, features={3: _broadcasts_five_axes}
)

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
    """FLOOR_DIV divides in double precision, and fails on a zero divisor."""
    return tf.Floor(tf.RealDiv(*op.operands)) if op.result.dtype.is_float else NO_MATCH


@LOWERINGS.on("tf.Pow")
def cube(tf: TflBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    return (
        tf.Mul(tf.Square(x), x)
        if exponent.filled_with() == 3 and x.shape == op.result.shape
        else NO_MATCH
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
        whole = [tf.Shape(x) for x in (a, b) if x.shape == op.result.shape]
        shape = whole[0] if whole else tf.BroadcastArgs(tf.Shape(a), tf.Shape(b))
        a, b = tf.BroadcastTo(a, shape), tf.BroadcastTo(b, shape)
    return tf.tfl("atan2", a, b, like=op.result)
