"""Hurwitz's zeta function, and the polygamma functions that are made from it."""

from __future__ import annotations

import math

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import broadcasting
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
)
from tflower.ops.core.shapes import broadcast_shape
from tflower.ops.math.matrices import in_full_precision
from tflower.ops.math.special import BERNOULLI, digamma, lgamma

_TAIL_SERIES = [b / math.factorial(2 * n) for n, b in enumerate(BERNOULLI, 1)]
"""Euler and Maclaurin's formula gives the sum of all the terms after the first few."""
_STEEPEST = 1e4
"""For a higher power that sum is zero, and its factors must stay finite."""

element_wise("tf.Polygamma", "tf.Zeta")(broadcast_shape)


def _sum_from(x: Array, q: Array) -> Computed:
    far, steep = q + 24, np.minimum(x, _STEEPEST)
    total = sum((q + k) ** -x for k in range(24)) + far ** (1 - x) / (x - 1) + far**-x / 2
    term = far**-x * steep / far
    for n, coefficient in enumerate(_TAIL_SERIES):
        total = total + coefficient * term
        term = term * (steep + 2 * n + 1) * (steep + 2 * n + 2) / far**2
    return total


@evaluation("tf.Zeta")
def zeta(x: Array, q: Array) -> Computed:
    """The terms below zero are the difference of two sums that run the other way."""
    x, q = x.astype(np.float64), q.astype(np.float64)
    part, is_even = q - np.floor(q), x % 2 == 0
    above, nearest, beyond = (_sum_from(x, start) for start in (part, np.ceil(q) - q, 1 - q))
    return np.select(
        [x == 1, x < 1, q > 0, (part == 0) & is_even, (part == 0) | (x % 1 != 0)],
        [np.inf, np.nan, _sum_from(x, q), np.inf, np.nan],
        np.where(is_even, above + nearest - beyond, above - nearest + beyond),
    )


@evaluation("tf.Polygamma")
def polygamma(n: Array, x: Array) -> Computed:
    """As in TensorFlow, each factor may overflow or vanish by itself."""
    factorial, total = (y.astype(x.dtype) for y in (np.exp(lgamma(n + 1)), zeta(n + 1, x)))
    value = np.where(n % 2, 1, -1) * factorial * total
    return np.select([n == 0, (n > 0) & (n % 1 == 0)], [digamma(x), value], np.nan)


def _build_sum_from(tf: TfBuilder, x: Value, q: Value) -> Value:
    count, terms = (12, None) if x.dtype is types.f64 else (6, 4)
    steps = tf.AddV2(tf.ExpandDims(q, -1), list(range(count)))
    head = tf.Sum(tf.Pow(steps, tf.ExpandDims(tf.Neg(x), -1)), -1)
    far, steep = tf.AddV2(q, count), tf.Minimum(x, _STEEPEST)
    inverse, series = tf.RealDiv(1, far), tf.const(0, x.dtype)
    for n, coefficient in reversed(list(enumerate(_TAIL_SERIES[:terms]))):
        growth = tf.Mul(tf.AddV2(steep, 2 * n + 1), tf.AddV2(steep, 2 * n + 2))
        series = tf.AddV2(tf.Mul(tf.Mul(series, growth), tf.Square(inverse)), coefficient)
    rest = tf.Mul(tf.AddV2(tf.Mul(tf.Mul(series, steep), inverse), 0.5), inverse)
    rest = tf.AddV2(rest, tf.RealDiv(1, tf.Sub(x, 1)))
    return tf.AddV2(head, tf.Mul(rest, tf.Pow(far, tf.Sub(1, x))))


@decomposition("tf.Zeta")
@in_full_precision
def zeta_as_sums(tf: TfBuilder, op: Op) -> Outcome:
    x, q = op.operands
    is_positive, is_even = tf.Greater(q, 0), tf.Equal(tf.FloorMod(x, 2), 0)
    part = tf.Sub(q, tf.Floor(q))
    is_pole = tf.Equal(part, 0)
    starts = [tf.SelectV2(is_positive, q, part), tf.Sub(tf.Ceil(q), q), tf.AddV2(tf.Abs(q), 1)]
    sums = _build_sum_from(tf, tf.ExpandDims(x, -1), tf.Pack(starts, axis=-1))
    above, nearest, beyond = tf.call("Unpack", sums, num=3, axis=-1)
    # Midway between two poles of an odd power, the large terms cancel, even if they overflow.
    odd = tf.AddV2(tf.SelectV2(tf.Equal(part, 0.5), 0, tf.Sub(above, nearest)), beyond)
    result = tf.SelectV2(is_even, tf.Sub(tf.AddV2(above, nearest), beyond), odd)
    result = tf.SelectV2(is_pole, tf.SelectV2(is_even, tf.const(np.inf, x.dtype), np.nan), result)
    result = tf.SelectV2(is_positive, above, tf.SelectV2(tf.Equal(tf.Floor(x), x), result, np.nan))
    return tf.SelectV2(tf.Equal(x, 1), np.inf, tf.SelectV2(tf.Less(x, 1), np.nan, result))


@decomposition("tf.Polygamma")
@in_full_precision
def polygamma_as_zeta(tf: TfBuilder, op: Op) -> Outcome:
    n, x = op.operands
    order = tf.Maximum(n, 1)
    # XNNPACK's exponential overflows just short of the last factorial that float32 holds.
    factorial = tf.Mul(tf.Round(tf.Exp(tf.Lgamma(order))), order)
    factor = tf.SelectV2(tf.Equal(tf.FloorMod(n, 2), 0), tf.Neg(factorial), factorial)
    is_order = tf.LogicalAnd(tf.Greater(n, 0), tf.Equal(tf.Floor(n), n))
    value = tf.Mul(tf.SelectV2(is_order, factor, np.nan), tf.Zeta(tf.AddV2(order, 1), x))
    return tf.SelectV2(tf.Equal(n, 0), tf.Digamma(x), value)


@gradient("tf.Polygamma", "tf.Zeta")
def next_order_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """As in TensorFlow, the order has none."""
    order, x = op.operands

    def by_x() -> Value:
        [higher] = tf.rebuild(op, tf.AddV2(order, 1), x)
        return tf.Mul(tf.Mul(dy, tf.Neg(order)) if op.name == "tf.Zeta" else dy, higher)

    return broadcasting(tf, op, None, by_x)
