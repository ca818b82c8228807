"""Element-wise functions of one tensor, activations aside."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.builder import NO_MATCH, NearMiss, Outcome, Skip, TfBuilder
from tflower.ops.core.cotangents import conjugate, zeros_like
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
    no_gradient,
    partial_evaluation,
    simplification,
)
from tflower.ops.core.shapes import same_shape

_FUNCTIONS: dict[str, Callable[[Array], Any]] = {
    "tf.Abs": np.abs,
    "tf.Acos": np.arccos,
    "tf.Acosh": np.arccosh,
    "tf.Asin": np.arcsin,
    "tf.Asinh": np.arcsinh,
    "tf.Atan": np.arctan,
    "tf.Atanh": np.arctanh,
    "tf.Ceil": np.ceil,
    "tf.Cos": np.cos,
    "tf.Cosh": np.cosh,
    "tf.Exp": np.exp,
    "tf.Expm1": np.expm1,
    "tf.Floor": np.floor,
    "tf.Inv": np.reciprocal,
    "tf.IsFinite": np.isfinite,
    "tf.IsInf": np.isinf,
    "tf.IsNan": np.isnan,
    "tf.Log": np.log,
    "tf.Log1p": np.log1p,
    "tf.LogicalNot": np.logical_not,
    "tf.Neg": np.negative,
    "tf.Reciprocal": np.reciprocal,
    "tf.Rint": np.rint,
    "tf.Round": np.round,
    "tf.Rsqrt": lambda x: 1 / np.sqrt(x),
    "tf.Sign": np.sign,
    "tf.Sin": np.sin,
    "tf.Sinh": np.sinh,
    "tf.Sqrt": np.sqrt,
    "tf.Square": np.square,
    "tf.Tan": np.tan,
}
for _name, _function in _FUNCTIONS.items():
    evaluation(_name, symbolic=_name == "tf.Neg")(_function)
element_wise(*_FUNCTIONS, "tf.Cast")(same_shape)


@evaluation("tf.Cast")
def cast(x: Array, *, DstT: ScalarType) -> Array:
    is_narrowing = x.dtype.kind == "c" and not DstT.is_complex
    return (x.real if is_narrowing else x).astype(DstT.numpy)


@partial_evaluation("tf.Cast")
def cast_sizes(x: Array | None) -> Array:
    return np.asarray(x, object)


@simplification("tf.Cast")
def drop_idle_cast(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return x if x.dtype is op.result.dtype else NO_MATCH


@simplification("tf.Cast")
def skip_widening_cast(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    inner = x.producer("tf.Cast")
    if inner is None or not (x.dtype.is_integer and inner.operands[0].dtype.is_integer):
        return NO_MATCH
    if not np.can_cast(inner.operands[0].dtype.numpy, x.dtype.numpy):
        return NearMiss("the first cast may lose values")
    return tf.cast(inner.operands[0], op.result.dtype)


@simplification("tf.Conj", "tf.Neg", "tf.LogicalNot")
def cancel_negations(tf: TfBuilder, op: Op) -> Outcome:
    inner = op.operands[0].producer(op.name)
    return inner.operands[0] if inner else NO_MATCH


@simplification("tf.Round", "tf.Rint")
def integers_are_round(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[0] if op.result.dtype.is_integer else NO_MATCH


def _log1p(tf: TfBuilder, x: Value) -> Value:
    """Near zero it is Padé's x (6 + x) / (6 + 4x): a fast logarithm has no precision left there."""
    small = tf.Mul(x, tf.AddV2(tf.RealDiv(1.125, tf.AddV2(x, 1.5)), 0.25))
    return tf.SelectV2(tf.Less(tf.Abs(x), 0.05), small, tf.Log(tf.AddV2(x, 1)))


def expm1(tf: TfBuilder, x: Value) -> Value:
    """tanh(x / 2) * (exp(x) + 1) has no cancellation near zero."""
    return tf.Mul(tf.Tanh(tf.Mul(x, 0.5)), tf.AddV2(tf.Exp(x), 1))


def _cosine_of(tf: TfBuilder, sine: Value) -> Value:
    return tf.Sqrt(tf.Mul(tf.Sub(1, sine), tf.AddV2(sine, 1)))


def _cosh(tf: TfBuilder, x: Value) -> Value:
    """Halved inside the exponent, since exp(x) overflows before cosh(x) does."""
    return tf.AddV2(tf.Exp(tf.Sub(x, np.log(2))), tf.Exp(tf.Sub(-np.log(2), x)))


def _asinh(tf: TfBuilder, x: Value) -> Value:
    size = tf.Abs(x)
    # sqrt(x^2 + 1) - 1, written so that it neither cancels nor overflows.
    inverse = tf.RealDiv(1, size)
    rise = tf.RealDiv(size, tf.AddV2(inverse, tf.Sqrt(tf.AddV2(tf.Square(inverse), 1))))
    return tf.Mul(tf.Sign(x), tf.Log1p(tf.AddV2(size, rise)))


_FORMULAS: dict[str, Callable[[TfBuilder, Value], Value]] = {
    "tf.Acos": lambda tf, x: tf.Atan2(_cosine_of(tf, x), x),
    "tf.Acosh": lambda tf, x: tf.Log(
        tf.AddV2(x, tf.Mul(tf.Sqrt(tf.Sub(x, 1)), tf.Sqrt(tf.AddV2(x, 1))))
    ),
    "tf.Asin": lambda tf, x: tf.Atan2(x, _cosine_of(tf, x)),
    "tf.Asinh": _asinh,
    "tf.Atan": lambda tf, x: tf.Atan2(x, tf.OnesLike(x)),
    "tf.Atanh": lambda tf, x: tf.Mul(tf.Sub(tf.Log1p(x), tf.Log1p(tf.Neg(x))), 0.5),
    "tf.Cosh": _cosh,
    "tf.Expm1": expm1,
    "tf.Inv": lambda tf, x: tf.RealDiv(1, x),
    "tf.IsFinite": lambda tf, x: tf.Less(tf.Abs(x), np.inf),
    "tf.IsInf": lambda tf, x: tf.Equal(tf.Abs(x), np.inf),
    "tf.IsNan": lambda tf, x: tf.NotEqual(x, x),
    "tf.Log1p": _log1p,
    "tf.Reciprocal": lambda tf, x: tf.RealDiv(1, x),
    "tf.Rint": lambda tf, x: tf.Round(x),
    "tf.Sinh": lambda tf, x: tf.Mul(tf.Tanh(x), _cosh(tf, x)),
    "tf.Tan": lambda tf, x: tf.RealDiv(tf.Sin(x), tf.Cos(x)),
}


@decomposition(*_FORMULAS)
def by_formula(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return (
        _FORMULAS[op.name](tf, x) if x.dtype.is_float else Skip(f"its input is {x.dtype.user_name}")
    )


no_gradient("tf.Ceil", "tf.Floor", "tf.Rint", "tf.Round")

# Each function's derivative, from its input and its result.
_SLOPES: dict[str, Callable[[TfBuilder, Value, Value], Value]] = {
    "tf.Abs": lambda tf, x, y: tf.Sign(x),
    "tf.Acos": lambda tf, x, y: tf.Neg(tf.Rsqrt(tf.Sub(1, tf.Square(x)))),
    "tf.Acosh": lambda tf, x, y: tf.Reciprocal(tf.Sinh(y)),
    "tf.Asin": lambda tf, x, y: tf.Rsqrt(tf.Sub(1, tf.Square(x))),
    "tf.Asinh": lambda tf, x, y: tf.Reciprocal(tf.Cosh(y)),
    "tf.Atan": lambda tf, x, y: tf.Reciprocal(tf.AddV2(tf.Square(x), 1)),
    "tf.Atanh": lambda tf, x, y: tf.Reciprocal(tf.Sub(1, tf.Square(x))),
    "tf.Cos": lambda tf, x, y: tf.Neg(tf.Sin(x)),
    "tf.Cosh": lambda tf, x, y: tf.Sinh(x),
    "tf.Exp": lambda tf, x, y: y,
    "tf.Expm1": lambda tf, x, y: tf.Exp(x),
    "tf.Log": lambda tf, x, y: tf.Reciprocal(x),
    "tf.Log1p": lambda tf, x, y: tf.Reciprocal(tf.AddV2(x, 1)),
    "tf.Sin": lambda tf, x, y: tf.Cos(x),
    "tf.Sinh": lambda tf, x, y: tf.Cosh(x),
    "tf.Square": lambda tf, x, y: tf.Mul(x, 2),
    "tf.Tan": lambda tf, x, y: tf.AddV2(tf.Square(y), 1),
}


@gradient(*_SLOPES)
def gradient_by_slope(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.Mul(dy, conjugate(tf, _SLOPES[op.name](tf, op.operands[0], op.result)))


@gradient("tf.Inv", "tf.Reciprocal", "tf.Rsqrt", "tf.Sqrt")
def power_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.call("ReciprocalGrad" if op.name == "tf.Inv" else f"{op.name[3:]}Grad", op.result, dy)


gradient("tf.Neg")(lambda tf, op, dy: tf.Neg(dy))
gradient("tf.Sign")(lambda tf, op, dy: zeros_like(tf, dy))
gradient("tf.Cast")(lambda tf, op, dy: tf.cast(dy, op.operands[0].dtype))
