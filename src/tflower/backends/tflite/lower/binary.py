"""Element-wise arithmetic, comparison and selection."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, NO_ACTIVATION, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare_element_wise
from tflower.ir.core import Op
from tflower.ir.rewrite import EARLY, NO_MATCH, Outcome


def _broadcasts_five_axes(op: Op) -> bool:
    return op.result.rank > 4 and op.operands[0].shape != op.operands[1].shape


declare_element_wise("add", "f32 i32 i64:4", options="Add", most_axes=6)
declare_element_wise("atan2", "f32", most_axes=8)
declare_element_wise(
    "div", "f32 i32", options="Div", most_axes=5, features={2: _broadcasts_five_axes}
)
declare_element_wise("equal", "f32 i32 i64 i1 string:3", most_axes=4, same_as="Equal")
declare_element_wise("floor_div", "f32:2 i32", most_axes=4, same_as="FloorDiv")
declare_element_wise("floor_mod", "f32 i32 i64", most_axes=4, same_as="FloorMod")
declare_element_wise("greater", "f32 i32 i64", most_axes=4, same_as="Greater")
declare_element_wise("greater_equal", "f32 i32 i64", most_axes=4, same_as="GreaterEqual")
declare_element_wise("less", "f32 i32 i64", most_axes=4, same_as="Less")
declare_element_wise("less_equal", "f32 i32 i64", most_axes=4, same_as="LessEqual")
declare_element_wise("logical_and", "i1", most_axes=4, same_as="LogicalAnd")
declare_element_wise("logical_or", "i1", most_axes=4, same_as="LogicalOr")
declare_element_wise(
    "maximum", "f32 i32 i64", most_axes=5, features={3: _broadcasts_five_axes}, same_as="Maximum"
)
declare_element_wise(
    "minimum", "f32 i32 i64", most_axes=5, features={3: _broadcasts_five_axes}, same_as="Minimum"
)
declare_element_wise("mul", "f32 i32 i64:5", options="Mul", most_axes=6)
declare_element_wise("not_equal", "f32 i32 i64 i1 string:3", most_axes=4, same_as="NotEqual")
declare_element_wise("pow", "f32 i32", most_axes=4, same_as="Pow")
declare_element_wise(
    "select_v2", "f32 i8 ui8 i16 i32 i64 i1", most_axes=5, data=1, same_as="SelectV2"
)
declare_element_wise("squared_difference", "f32 i32", most_axes=4, same_as="SquaredDifference")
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


@PREPARATIONS.on("tf.FloorDiv")
def floor_of_quotient(tf: TflBuilder, op: Op) -> Outcome:
    """FLOOR_DIV divides in double precision, and fails on a zero divisor."""
    return tf.Floor(tf.RealDiv(*op.operands)) if op.result.dtype.is_float else NO_MATCH


@LOWERINGS.on("tf.Pow", priority=EARLY)
def cube(tf: TflBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    return (
        tf.Mul(tf.Square(x), x)
        if exponent.filled_with() == 3 and x.shape == op.result.shape
        else NO_MATCH
    )


@LOWERINGS.on(*_WITH_ACTIVATION)
def lower_arithmetic(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(_WITH_ACTIVATION[op.name], *op.operands, like=op.result, **NO_ACTIVATION)


@LOWERINGS.on("tf.Atan2")
def lower_atan2(tf: TflBuilder, op: Op) -> Outcome:
    """ATAN2 does not broadcast."""
    a, b = op.operands
    if a.shape != b.shape:
        whole = [tf.Shape(x) for x in (a, b) if x.shape == op.result.shape]
        shape = whole[0] if whole else tf.BroadcastArgs(tf.Shape(a), tf.Shape(b))
        a, b = tf.BroadcastTo(a, shape), tf.BroadcastTo(b, shape)
    return tf.tfl("atan2", a, b, like=op.result)
