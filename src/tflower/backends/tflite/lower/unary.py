"""Element-wise functions of one tensor."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import (
    BUILTINS,
    Feature,
    declare_element_wise,
)
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import LATE, NO_MATCH, Outcome, Skip


def _casts(*names: str) -> Feature:
    return lambda op: op.operands[0].dtype.name in names or op.result.dtype.name in names


declare_element_wise("abs", "f32 i32:5", same_as="Abs")
declare_element_wise(
    "cast",
    "f32 i8 ui8 i16 i32 i64 i1 ui16 ui32 f16 bf16 f64 complex<f32>",
    options="Cast",
    features={
        2: _casts("ui32"),
        3: _casts("i8"),
        4: _casts("ui16"),
        5: _casts("f16", "f64"),
        7: _casts("bf16"),
    },
)
declare_element_wise("ceil", "f32", same_as="Ceil")
declare_element_wise("cos", "f32", same_as="Cos")
declare_element_wise("exp", "f32", same_as="Exp")
declare_element_wise("floor", "f32", same_as="Floor")
declare_element_wise("log", "f32", same_as="Log")
declare_element_wise("logical_not", "i1", same_as="LogicalNot")
declare_element_wise("neg", "f32 i32 i64", same_as="Neg")
declare_element_wise("round", "f32", same_as="Round")
declare_element_wise("rsqrt", "f32", same_as="Rsqrt")
declare_element_wise("sign", "f32 i32:2", same_as="Sign")
declare_element_wise("sin", "f32", same_as="Sin")
declare_element_wise("sqrt", "f32", same_as="Sqrt")
declare_element_wise("square", "f32", same_as="Square")


@LOWERINGS.on("tf.Square", "tf.Abs", "tf.Sign", priority=LATE)
def lower_on_integers(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if x.dtype not in (types.i32, types.i64):
        return NO_MATCH
    if op.name == "tf.Sign":
        return tf.Maximum(tf.Minimum(x, 1), -1)
    return tf.Mul(x, x) if op.name == "tf.Square" else tf.Maximum(x, tf.Neg(x))


@LOWERINGS.on("tf.Cast")
def lower_cast(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.dtype not in BUILTINS["tfl.cast"].dtypes:
        return Skip(f"LiteRT's CAST does not make {op.result.dtype.user_name}")
    return tf.tfl("cast", *op.operands, like=op.result)


@PREPARATIONS.on("tf.Rsqrt", priority=LATE)
def divide_by_root(tf: TflBuilder, op: Op) -> Outcome:
    """XNNPACK's RSQRT of zero is NaN, not infinity. It stays where an epsilon keeps zero away."""
    [x] = op.operands
    guard = x.producer("tf.AddV2", "tf.Maximum")
    if x.dtype is not types.f32 or (guard and (guard.operands[1].filled_with() or 0) > 0):
        return NO_MATCH
    return tf.RealDiv(1, tf.Sqrt(x))
