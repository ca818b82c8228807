"""Element-wise functions of one tensor."""

from __future__ import annotations

from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.tflite.builder import LOWERINGS, TflBuilder
from tflower.tflite.builtins import BUILTINS

_BUILTINS = {
    f"tf.{name}": name.lower()
    for name in (
        "Abs",
        "Ceil",
        "Cos",
        "Exp",
        "Floor",
        "Log",
        "Neg",
        "Round",
        "Rsqrt",
        "Sign",
        "Sin",
        "Sqrt",
        "Square",
    )
} | {"tf.LogicalNot": "logical_not"}


@LOWERINGS.on(*_BUILTINS)
def lower_unary(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(_BUILTINS[op.name], *op.operands, like=op.result)


@LOWERINGS.on("tf.Square", "tf.Abs", "tf.Sign")
def lower_on_integers(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if x.dtype not in (types.i32, types.i64):
        return Skip("")
    if op.name == "tf.Sign":
        return tf.Maximum(tf.Minimum(x, 1), -1)
    return tf.Mul(x, x) if op.name == "tf.Square" else tf.Maximum(x, tf.Neg(x))


@LOWERINGS.on("tf.Cast")
def lower_cast(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.dtype.name not in BUILTINS["tfl.cast"].dtypes.split():
        return Skip(f"LiteRT's CAST does not make {op.result.dtype.user_name}")
    return tf.tfl("cast", *op.operands, like=op.result)
