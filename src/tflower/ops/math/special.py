"""The gamma function's logarithm and its derivative, and the inverse of the error function."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.polynomials import fit, polynomial, polynomial_ops, power_series
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
)
from tflower.ops.core.shapes import same_shape
from tflower.ops.math.erf import erf, erfc

element_wise("tf.Lgamma", "tf.Digamma", "tf.Erfinv", "tf.Ndtri")(same_shape)

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
"""B2, B4, ...: the asymptotic series of both gamma functions are made of these."""
LGAMMA_SERIES = [b / (2 * n * (2 * n - 1)) for n, b in enumerate(BERNOULLI, 1)]
_DIGAMMA_SERIES = [b / (2 * n) for n, b in enumerate(BERNOULLI, 1)]
_HALF_LOG_TAU = math.log(math.tau) / 2
_DOUBLE_SHIFT, _SINGLE_SHIFT, _SINGLE_TERMS = 12, 4, 3
"""The series hold for large x, so x is first raised by so many steps."""


def _offset(x: Array) -> Computed:
    """From the nearest integer, in radians: exact, where pi * x is not."""
    return np.pi * (x - np.round(x))


@evaluation("tf.Lgamma")
def lgamma(x: Array) -> Computed:
    x = x.astype(np.float64)
    positive = np.where(x > 0, x, 1 - x)
    z = positive + _DOUBLE_SHIFT
    value = (z - 0.5) * np.log(z) - z + _HALF_LOG_TAU
    value += np.polyval(LGAMMA_SERIES[::-1], z**-2) / z
    value -= sum(np.log(positive + step) for step in range(_DOUBLE_SHIFT))
    value = np.where(x > 0, value, np.log(np.pi / np.abs(np.sin(_offset(x)))) - value)
    return np.select([np.isinf(x), (x == 1) | (x == 2)], [np.inf, 0], value)


@evaluation("tf.Digamma")
def digamma(x: Array) -> Computed:
    x = x.astype(np.float64)
    positive = np.where(x > 0, x, 1 - x)
    z = positive + _DOUBLE_SHIFT
    value = np.log(z) - 0.5 / z - np.polyval(_DIGAMMA_SERIES[::-1], z**-2) / z**2
    value -= sum(1 / (positive + step) for step in range(_DOUBLE_SHIFT))
    is_pole = (_offset(x) == 0) & (x < 0)
    return np.select([x > 0, is_pole], [value, np.nan], value - np.pi / np.tan(_offset(x)))


@decomposition("tf.Lgamma", "tf.Digamma")
def gamma_by_series(tf: TfBuilder, op: Op) -> Outcome:
    """The asymptotic series after a shift, and the reflection formula below zero."""
    [x] = op.operands
    is_double = x.dtype.numpy == np.float64
    shift, terms = (_DOUBLE_SHIFT, None) if is_double else (_SINGLE_SHIFT, _SINGLE_TERMS)
    is_positive, offset = tf.Greater(x, 0), tf.Mul(tf.Sub(x, tf.Round(x)), math.pi)
    positive = tf.SelectV2(is_positive, x, tf.Sub(1, x))
    steps = tf.AddV2(tf.ExpandDims(positive, -1), list(range(shift)))
    z = tf.AddV2(positive, shift)
    inverse = tf.RealDiv(1, z)
    small = tf.Square(inverse)
    if op.name == "tf.Lgamma":
        value = tf.Sub(tf.Mul(tf.Sub(z, 0.5), tf.Log(z)), tf.Sub(z, _HALF_LOG_TAU))
        value = tf.AddV2(value, tf.Mul(power_series(tf, LGAMMA_SERIES[:terms], small), inverse))
        value = tf.Sub(value, tf.Sum(tf.Log(steps), -1))
        reflected = tf.Sub(tf.Sub(math.log(math.pi), tf.Log(tf.Abs(tf.Sin(offset)))), value)
    else:
        value = tf.Sub(tf.Log(z), tf.Mul(inverse, 0.5))
        value = tf.Sub(value, tf.Mul(power_series(tf, _DIGAMMA_SERIES[:terms], small), small))
        value = tf.Sub(value, tf.Sum(tf.RealDiv(1, steps), -1))
        reflected = tf.Sub(value, tf.RealDiv(math.pi, tf.Tan(offset)))
        is_pole = tf.LogicalAnd(tf.Equal(offset, 0), tf.Less(x, 0))
        reflected = tf.SelectV2(is_pole, np.nan, reflected)
    return tf.SelectV2(is_positive, value, reflected)


_WIDEST_ROOT = 9.5
"""sqrt(-log(1 - y^2)) is below this for every y that float32 can tell from 1, even as 1 - 2p."""
_ROOT_RANGES = ((0.0, 2.0), (2.0, 4.0), (4.0, _WIDEST_ROOT))


@functools.cache
def _inverse_erf_fit(low: float, high: float) -> list[float]:
    """erfinv(y) / y, as a polynomial in r = sqrt(-log(1 - y^2))."""
    import statistics

    def ratio(root: float) -> float:
        y = math.sqrt(-math.expm1(-root * root))
        tail = math.exp(-root * root) / (1 + y)
        return -statistics.NormalDist().inv_cdf(tail / 2) / math.sqrt(2) / y

    return fit(ratio, 10, low, high)


def _inverse_erf(y: Array, tail: Array) -> Any:
    """`tail` is 1 - |y|, which the caller may know better than that. Newton's method ends it."""
    root = np.sqrt(np.maximum(-np.log(tail * (2 - tail)), 0))
    ratios = [polynomial(_inverse_erf_fit(*span), root, *span) for span in _ROOT_RANGES]
    x = np.abs(y) * np.select([root < high for _, high in _ROOT_RANGES], ratios, root)
    for _ in range(4):
        slope = 2 / math.sqrt(math.pi) * np.exp(-x * x)
        x = x + np.where(x < 0.5, np.abs(y) - erf(x), np.log(erfc(x) / tail) * erfc(x)) / slope
    return np.copysign(np.where(tail == 0, np.inf, x), y)


@evaluation("tf.Erfinv")
def inverse_erf(y: Array) -> Computed:
    y = y.astype(np.float64)
    return _inverse_erf(y, 1 - np.abs(y))


@evaluation("tf.Ndtri")
def normal_quantile(p: Array) -> Computed:
    p = p.astype(np.float64)
    return math.sqrt(2) * _inverse_erf(2 * p - 1, 2 * np.minimum(p, 1 - p))


@decomposition("tf.Erfinv", "tf.Ndtri")
def inverse_erf_as_polynomials(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if op.name == "tf.Erfinv":
        y, room = x, tf.Mul(tf.Sub(1, x), tf.AddV2(x, 1))
    else:
        y, room = tf.Mul(tf.Sub(x, 0.5), math.sqrt(8)), tf.Mul(tf.Mul(x, 4), tf.Sub(1, x))
    root = tf.Sqrt(tf.Relu(tf.Neg(tf.Log(room))))
    ratio = tf.SelectV2(tf.Equal(room, 0), tf.const(np.inf, x.dtype), np.nan)
    for low, high in reversed(_ROOT_RANGES):
        applies = tf.Greater(room, 0 if high == _WIDEST_ROOT else math.exp(-high * high))
        piece = polynomial_ops(tf, _inverse_erf_fit(low, high), root, low, high)
        ratio = tf.SelectV2(applies, piece, ratio)
    if x.dtype.numpy != np.float64:
        return tf.Mul(y, ratio)
    # The polynomials have float32's digits and range. Newton's method gives the rest.
    scale = math.sqrt(2) if op.name == "tf.Ndtri" else 1.0
    target = tf.Mul(tf.Abs(y), 1 / scale)
    tail = tf.RealDiv(room, tf.AddV2(target, 1))
    z = tf.Mul(target, tf.SelectV2(tf.Less(root, _WIDEST_ROOT), ratio, root))
    for _ in range(4):
        rest = tf.Erfc(z)
        far = tf.Mul(tf.Log(tf.RealDiv(rest, tail)), rest)
        miss = tf.SelectV2(tf.Less(z, 0.5), tf.Sub(target, tf.Erf(z)), far)
        z = tf.AddV2(z, tf.Mul(tf.Mul(miss, tf.Exp(tf.Square(z))), math.sqrt(math.pi) / 2))
    return tf.SelectV2(tf.Greater(room, 0), tf.Mul(tf.Mul(z, scale), tf.Sign(y)), tf.Mul(y, ratio))


@gradient("tf.Lgamma")
def lgamma_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.Mul(dy, tf.Digamma(op.operands[0]))


@gradient("tf.Digamma")
def digamma_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """The trigamma function, by a shift, a series and a reflection, as for the other two."""
    [x] = op.operands
    is_positive = tf.Greater(x, 0)
    positive = tf.SelectV2(is_positive, x, tf.Sub(1, x))
    steps = tf.AddV2(tf.ExpandDims(positive, -1), list(range(_DOUBLE_SHIFT)))
    inverse = tf.RealDiv(1, tf.AddV2(positive, _DOUBLE_SHIFT))
    series = tf.AddV2(power_series(tf, (1, *BERNOULLI), tf.Square(inverse)), tf.Mul(inverse, 0.5))
    value = tf.AddV2(tf.Mul(series, inverse), tf.Sum(tf.RealDiv(1, tf.Square(steps)), -1))
    offset = tf.SelectV2(is_positive, 1, tf.Mul(tf.Sub(x, tf.Round(x)), math.pi))
    reflected = tf.Sub(tf.Square(tf.RealDiv(math.pi, tf.Sin(offset))), value)
    return tf.Mul(dy, tf.SelectV2(is_positive, value, reflected))


@gradient("tf.Erfinv", "tf.Ndtri")
def inverse_erf_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    factor, rate = (
        (math.sqrt(math.pi) / 2, 1) if op.name == "tf.Erfinv" else (math.sqrt(math.tau), 0.5)
    )
    return tf.Mul(tf.Mul(dy, factor), tf.Exp(tf.Mul(tf.Square(op.result), rate)))
