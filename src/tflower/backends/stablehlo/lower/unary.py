"""Element-wise functions of one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable

from tflower.backends.stablehlo.builder import PREPARATIONS, HloBuilder, lowering
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome

_NATIVE = {
    "tf.Ceil": "ceil", "tf.Cos": "cosine", "tf.Exp": "exponential",
    "tf.Expm1": "exponential_minus_one", "tf.Floor": "floor", "tf.Invert": "not", "tf.Log": "log",
    "tf.Log1p": "log_plus_one", "tf.LogicalNot": "not", "tf.Neg": "negate",
    "tf.Rint": "round_nearest_even", "tf.Round": "round_nearest_even", "tf.Rsqrt": "rsqrt",
    "tf.Sigmoid": "logistic", "tf.Sin": "sine", "tf.Sqrt": "sqrt", "tf.Tanh": "tanh",
}  # fmt: skip


@lowering(*_NATIVE)
def lower_native(tf: HloBuilder, op: Op) -> Outcome:
    return tf.hlo(_NATIVE[op.name], *op.operands)


@lowering("tf.Abs", "tf.Sign")
def lower_signed(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if x.dtype.numpy.kind == "u":
        return x if op.name == "tf.Abs" else tf.Minimum(x, 1)
    return tf.hlo(op.name[3:].lower(), x)


@lowering("tf.Cast")
def lower_cast(tf: HloBuilder, op: Op) -> Outcome:
    [x], dtype = op.operands, op.result.dtype
    if x.dtype.is_complex and not dtype.is_complex:
        return tf.cast(tf.Real(x, Tout=x.dtype.real), dtype)
    return tf.converted(x, dtype)


@PREPARATIONS.on("tf.Asinh")
def asinh_by_log1p(tf: HloBuilder, op: Op) -> Outcome:
    """Its decomposition recovers a rounding error, in a way that XLA simplifies away."""
    [x] = op.operands
    if x.dtype.is_complex:
        return NO_MATCH
    size = tf.Abs(x)
    return tf.Mul(tf.Sign(x), tf.Log1p(tf.AddV2(size, _rise(tf, size))))


def _rise(tf: HloBuilder, x: Value) -> Value:
    """sqrt(x^2 + 1) - 1, as x tan(atan(x) / 2), which neither cancels nor overflows."""
    return tf.Mul(x, tf.Tan(tf.Mul(tf.Atan(x), 0.5)))


_FORMULAS: dict[str, Callable[[HloBuilder, Value], Value]] = {
    "tf.Inv": lambda tf, x: tf.Div(1, x),
    "tf.Reciprocal": lambda tf, x: tf.Div(1, x),
    "tf.Square": lambda tf, x: tf.Mul(x, x),
    "tf.Tan": lambda tf, x: tf.RealDiv(tf.Sin(x), tf.Cos(x)),
    "tf.Atanh": lambda tf, x: tf.Mul(tf.Sub(tf.Log1p(x), tf.Log1p(tf.Neg(x))), 0.5),
}
_OF_COMPLEX: dict[str, Callable[[HloBuilder, Value], Value]] = {
    "tf.Acos": lambda tf, x: tf.Sub(math.pi / 2, tf.Asin(x)),
    "tf.Acosh": lambda tf, x: tf.Log(
        tf.AddV2(x, tf.Mul(tf.Sqrt(tf.AddV2(x, 1)), tf.Sqrt(tf.Sub(x, 1))))
    ),
    "tf.Asin": lambda tf, x: tf.Mul(tf.Asinh(tf.Mul(x, 1j)), -1j),
    "tf.Asinh": lambda tf, x: tf.Log(tf.AddV2(x, tf.Sqrt(tf.AddV2(tf.Square(x), 1)))),
    "tf.Atan": lambda tf, x: tf.Mul(tf.Atanh(tf.Mul(x, 1j)), -1j),
    "tf.Cosh": lambda tf, x: tf.Cos(tf.Mul(x, 1j)),
    "tf.Sinh": lambda tf, x: tf.Mul(tf.Sin(tf.Mul(x, 1j)), -1j),
}


@lowering(*_FORMULAS)
def lower_by_formula(tf: HloBuilder, op: Op) -> Outcome:
    return _FORMULAS[op.name](tf, *op.operands)


@PREPARATIONS.on(*_OF_COMPLEX)
def function_of_complex(tf: HloBuilder, op: Op) -> Outcome:
    return _OF_COMPLEX[op.name](tf, *op.operands) if op.result.dtype.is_complex else NO_MATCH
