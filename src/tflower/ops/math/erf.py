"""The error function, which NumPy lacks, as polynomials fitted to Python's own."""

from __future__ import annotations

import functools
import math

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.pieces import in_pieces
from tflower.ops.core.polynomials import fit, polynomial, polynomial_ops
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
)
from tflower.ops.core.shapes import same_shape

_UNDERFLOW = 26.0
"""erfc is zero, in effect, past this."""
_LEAST_T = 2 / (2 + _UNDERFLOW)
_NEAR_ZERO = 0.5

element_wise("tf.Erf", "tf.Erfc")(same_shape)


@functools.cache
def _tail(is_double: bool) -> list[float]:
    """erfc(x) = t * exp(P(t) - x^2), for x >= 0 and t = 2 / (2 + x)."""

    def exponent(t: float) -> float:
        x = 2 / t - 2
        return math.log(math.erfc(x) / t) + x * x

    return fit(exponent, 24 if is_double else 9, _LEAST_T, 1)


@functools.cache
def _centre(is_double: bool) -> list[float]:
    """erf(x) = x * Q(x^2) near zero, where 1 - erfc(x) would cancel."""
    return fit(
        lambda y: math.erf(math.sqrt(y)) / math.sqrt(y), 10 if is_double else 4, 0, _NEAR_ZERO**2
    )


def _erfc_of_magnitude(x: Array) -> Computed:
    t = 2 / (2 + np.minimum(np.abs(x), _UNDERFLOW))
    return t * np.exp(polynomial(_tail(x.dtype == np.float64), t, _LEAST_T, 1) - x * x)


# These two select by arithmetic, which is exact here, since `np.where` is slow on mixed signs.
def _erfc(x: Array) -> Computed:
    return np.abs((x < 0) * x.dtype.type(2) - _erfc_of_magnitude(x))


def _erf(x: Array) -> Computed:
    near, is_near = np.clip(x, -_NEAR_ZERO, _NEAR_ZERO), np.abs(x) < _NEAR_ZERO
    centre = near * polynomial(_centre(x.dtype == np.float64), near * near, 0, _NEAR_ZERO**2)
    return centre * is_near + np.copysign(1 - _erfc_of_magnitude(x), x) * ~is_near


@evaluation("tf.Erfc")
def erfc(x: Array) -> Computed:
    return in_pieces(_erfc, x)


@evaluation("tf.Erf")
def erf(x: Array) -> Computed:
    return in_pieces(_erf, x)


@decomposition("tf.Erf", "tf.Erfc")
def erf_as_polynomials(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    size, square, is_double = tf.Abs(x), tf.Square(x), x.dtype.numpy == np.float64
    t = tf.RealDiv(2, tf.AddV2(tf.Minimum(size, _UNDERFLOW), 2))
    tail = tf.Mul(t, tf.Exp(tf.Sub(polynomial_ops(tf, _tail(is_double), t, _LEAST_T, 1), square)))
    if op.name == "tf.Erfc":
        return tf.SelectV2(tf.Less(x, 0), tf.Sub(2, tail), tail)
    centre = tf.Mul(x, polynomial_ops(tf, _centre(is_double), square, 0, _NEAR_ZERO**2))
    return tf.SelectV2(tf.Less(size, _NEAR_ZERO), centre, tf.Mul(tf.Sign(x), tf.Sub(1, tail)))


@gradient("tf.Erf", "tf.Erfc")
def erf_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    peak = (2 if op.name == "tf.Erf" else -2) / math.sqrt(math.pi)
    return tf.Mul(tf.Mul(dy, peak), tf.Exp(tf.Neg(tf.Square(op.operands[0]))))
