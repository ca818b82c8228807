"""Polynomials that stand for functions: fitting one, and evaluating it now or in a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tflower.ir.core import Value
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import Computed


def fit(function: Callable[[float], float], degree: int, low: float, high: float) -> list[float]:
    """Coefficients, highest first, in a variable that runs from -1 at `low` to 1 at `high`."""
    chebyshev = np.polynomial.chebyshev
    series = chebyshev.chebinterpolate(
        np.vectorize(lambda u: function(low + (u + 1) * (high - low) / 2)), degree
    )
    return [float(coefficient) for coefficient in chebyshev.cheb2poly(series)[::-1]]


def polynomial(coefficients: list[float], x: Array, low: float, high: float) -> Computed:
    u = x * (2 / (high - low)) - (high + low) / (high - low)
    result = u * coefficients[0]
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= u
    return result + coefficients[-1]


def power_series(tf: TfBuilder, coefficients: Sequence[float], x: Value) -> Value:
    """Lowest power first."""
    result = tf.const(coefficients[-1], x.dtype)
    for coefficient in coefficients[-2::-1]:
        result = tf.AddV2(tf.Mul(x, result), coefficient)
    return result


def polynomial_ops(
    tf: TfBuilder, coefficients: list[float], x: Value, low: float, high: float
) -> Value:
    u = tf.Sub(tf.Mul(x, 2 / (high - low)), (high + low) / (high - low))
    return power_series(tf, coefficients[::-1], u)
