"""Modified Bessel functions of the first kind, which Kaiser windows use.

Scaled by exp(-|x|), I0(x) is the mean of exp(|x| (cos t - 1)) over t in [0, pi], and I1(x) is that
of the same times x sin^2 t. The midpoint rule converges fast, until a series in 1 / x takes over.
"""

from __future__ import annotations

import math

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.polynomials import power_series
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
)
from tflower.ops.core.shapes import same_shape

_ORDERS = {"tf.BesselI0": 0, "tf.BesselI0e": 0, "tf.BesselI1": 1, "tf.BesselI1e": 1}
_DOUBLE, _SINGLE = (48, 12, 100.0), (16, 4, 25.0)
"""How many points, how many terms of the series, and where the series takes over."""

element_wise(*_ORDERS)(same_shape)


def _midpoints(order: int, count: int) -> tuple[Array, Array]:
    """cos t - 1, and the weight of each point."""
    angles = (np.arange(count) + 0.5) * np.pi / count
    return np.cos(angles) - 1, np.sin(angles) ** (2 * order) / count


def _asymptotic_series(order: int, count: int) -> list[float]:
    """In powers of 1 / x, lowest first, and to be divided by sqrt(x)."""
    terms = [1 / math.sqrt(math.tau)]
    for k in range(1, count):
        terms.append(terms[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
    return terms


@evaluation(*_ORDERS)
def bessel(x: Array, *, op: Op) -> Computed:
    order, size, (points, terms, limit) = _ORDERS[op.name], np.abs(x, dtype=np.float64), _DOUBLE
    near = sum(
        weight * np.exp(size * drop) for drop, weight in np.transpose(_midpoints(order, points))
    )
    far = np.polyval(_asymptotic_series(order, terms)[::-1], 1 / size) / np.sqrt(size)
    scaled = np.where(size < limit, near * x**order, far * np.sign(x) ** order)
    return scaled if op.name.endswith("e") else scaled * np.exp(size)


@decomposition(*_ORDERS)
def bessel_by_midpoints(tf: TfBuilder, op: Op) -> Outcome:
    [x], order = op.operands, _ORDERS[op.name]
    points, terms, limit = _DOUBLE if x.dtype.numpy == np.float64 else _SINGLE
    size, (drops, weights) = tf.Abs(x), _midpoints(order, points)
    near = tf.Sum(tf.Mul(tf.Exp(tf.Mul(tf.ExpandDims(size, -1), drops)), weights), -1)
    series = power_series(tf, _asymptotic_series(order, terms), tf.RealDiv(1, size))
    far = tf.Mul(series, tf.Rsqrt(size))
    if order:
        near, far = tf.Mul(near, x), tf.Mul(far, tf.Sign(x))
    scaled = tf.SelectV2(tf.Less(size, limit), near, far)
    return scaled if op.name.endswith("e") else tf.Mul(scaled, tf.Exp(size))


@gradient(*_ORDERS)
def bessel_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """I0' is I1, and I1' is I0 - I1 / x, where the quotient tends to a half at zero."""
    [x], order, is_scaled = op.operands, _ORDERS[op.name], op.name.endswith("e")
    [slope] = tf.call(f"BesselI{1 - order}{'e' * is_scaled}", x)
    if order:
        slope = tf.Sub(slope, tf.SelectV2(tf.Equal(x, 0), 0.5, tf.DivNoNan(op.result, x)))
    return tf.Mul(dy, tf.Sub(slope, tf.Mul(tf.Sign(x), op.result)) if is_scaled else slope)
