"""The regularized incomplete gamma and beta functions, as continued fractions.

Each is a power term times a fraction. For large parameters that term is a small difference of huge
logarithms, so it is found as in Loader, "Fast and Accurate Computation of Binomial Probabilities".
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.control.repetition import any_of, repeat, shaped_like
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import broadcasting, refuse_gradient
from tflower.ops.core.polynomials import power_series
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
)
from tflower.ops.core.shapes import broadcast_shape
from tflower.ops.math.erf import erfc
from tflower.ops.math.matrices import in_full_precision, limits
from tflower.ops.math.special import LGAMMA_SERIES, lgamma

_MOST_TERMS = 5000
_HUGE = 1e5
"""From here on, the gamma function's fraction is long, and Temme's expansion needs one term."""
_TEMME_SERIES = (-1 / 3, 1 / 12, -2 / 135, 1 / 864)
_STIRLING_FROM = 10

element_wise("tf.Betainc", "tf.Igamma", "tf.IgammaGradA", "tf.Igammac", "tf.RandomGammaGrad")(
    broadcast_shape
)


def _fraction(terms: Callable[[int], tuple[Any, Any]]) -> Any:
    """b0 + a1 / (b1 + a2 / ...), from the far end, and ever longer until that changes nothing."""
    value = np.inf
    for power in range(4, 17):
        before, value = value, terms(1 << power)[1]
        for n in range(1 << power, 0, -1):
            value = terms(n - 1)[1] + terms(n)[0] / value
        if not (np.abs(value - before) > 1e-14 * np.abs(value)).any():
            break
    return value


def _gamma_tails(a: Array, x: Array) -> tuple[Array, Array]:
    """The lower and the upper, each to its own precision."""
    is_valid = (a > 0) & (x >= 0)
    is_plain = is_valid & (a < _HUGE) & (x > 0) & (x < np.inf)
    ratio = (x - a) / a
    eta = np.sign(ratio) * np.sqrt(2 * np.maximum(ratio - np.log1p(ratio), 0))
    eta = np.where(np.isinf(x), np.inf, np.where(np.isinf(a) | (x == 0), -np.inf, eta))
    rest = np.polyval(_TEMME_SERIES[::-1], eta.clip(-1, 1)) * np.exp(-a * eta**2 / 2)
    far, rest = eta * np.sqrt(a / 2), rest / np.sqrt(math.tau * a)
    ends = [erfc(np.asarray(-far)) / 2 - rest, erfc(np.asarray(far)) / 2 + rest]

    a, x = np.where(is_plain, a, 1), np.where(is_plain, x, 1)
    is_low, power = x < a + 1, np.exp(a * np.log(x) - x - lgamma(a))
    low, high = np.where(is_low, x, 0), np.where(is_low, 2 * a + 99, x)
    term = total = 1 / a
    for n in range(1, _MOST_TERMS):
        term = term * low / (a + n)
        total = total + term
        if (term <= 1e-17 * total).all():
            break
    tail = power * np.where(
        is_low, total, 1 / _fraction(lambda n: (n * (a - n), high - a + 1 + 2 * n))
    )
    lower, upper = (
        np.select([is_plain & is_own, is_plain, is_valid], [tail, 1 - tail, end], np.nan)
        for is_own, end in zip((is_low, ~is_low), ends, strict=True)
    )
    return lower, upper


def _in_double(*operands: Array) -> Sequence[Array]:
    return np.broadcast_arrays(*(x.astype(np.float64) for x in operands))


@evaluation("tf.Igamma")
def lower_gamma(a: Array, x: Array) -> Computed:
    return np.where(x == 0, 0, _gamma_tails(*_in_double(a, x))[0])


@evaluation("tf.Igammac")
def upper_gamma(a: Array, x: Array) -> Computed:
    return _gamma_tails(*_in_double(a, x))[1]


@evaluation("tf.IgammaGradA")
def lower_gamma_slope(a: Array, x: Array) -> Computed:
    """By central differences of the lesser tail."""
    a, x = _in_double(a, x)
    step, is_low = 1e-3 * np.minimum(a, np.sqrt(a)), _gamma_tails(a, x)[0] < 0.5

    def tail(steps: int) -> Array:
        lower, upper = _gamma_tails(a + steps * step, x)
        return np.where(is_low, lower, -upper)

    return np.where(x == 0, 0, (8 * (tail(1) - tail(-1)) - tail(2) + tail(-2)) / (12 * step))


@evaluation("tf.RandomGammaGrad")
def sample_slope(a: Array, x: Array) -> Computed:
    """How a sample of the gamma distribution moves with `a`, if it keeps its quantile."""
    a, x = _in_double(a, x)
    density = np.exp((a - 1) * np.log(x) - x - lgamma(a))
    return np.where(x == 0, 0, -lower_gamma_slope(a, x) / density)


@evaluation("tf.Betainc")
def incomplete_beta(a: Array, b: Array, x: Array) -> Computed:
    a, b, x = _in_double(a, b, x)
    is_inside = (a > 0) & (b > 0) & (x > 0) & (x < 1)
    # With one parameter at zero, all the weight lies at one end.
    is_end = (np.minimum(a, b) >= 0) & (a + b > 0) & (x >= 0) & (x <= 1)
    end = np.where(is_end, (x == 1) | ((x > 0) & (a == 0)), np.nan)
    is_high = x > (a + 1) / (a + b + 2)
    logarithm = a * np.log(x) + b * np.log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)
    a, b, z = np.where(is_high, b, a), np.where(is_high, a, b), np.where(is_high, 1 - x, x)

    def terms(n: int) -> tuple[Array, int]:
        m = n // 2
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        return np.where(is_inside, top * z / ((a + (n - 1)) * (a + n)), 0), 1

    tail = np.exp(logarithm) / (a * _fraction(terms))
    return np.where(is_inside, np.where(is_high, 1 - tail, tail), end)


def _alike(tf: TfBuilder, op: Op) -> list[Value]:
    """The operands, broadcast."""
    sizes = tf.Shape(op.operands[0])
    for x in op.operands[1:]:
        sizes = tf.BroadcastArgs(sizes, tf.Shape(x))
    first, *others = (tf.BroadcastTo(x, sizes) for x in op.operands)
    return [first, *(shaped_like(tf, x, first) for x in others)]


def _stirling_error(tf: TfBuilder, a: Value) -> Value:
    """What Stirling's formula leaves out of lgamma(a)."""
    inverse = tf.RealDiv(1, tf.Maximum(a, _STIRLING_FROM))
    terms = LGAMMA_SERIES[: None if a.dtype is types.f64 else 3]
    series = tf.Mul(power_series(tf, terms, tf.Square(inverse)), inverse)
    small = tf.Minimum(a, _STIRLING_FROM)
    formula = tf.Sub(
        tf.Mul(tf.Sub(small, 0.5), tf.Log(small)), tf.Sub(small, math.log(math.tau) / 2)
    )
    return tf.SelectV2(tf.Less(a, _STIRLING_FROM), tf.Sub(tf.Lgamma(small), formula), series)


def _deviance(tf: TfBuilder, a: Value, x: Value) -> Value:
    """a log(a / x) + x - a, which is a series in (a - x) / (a + x) where that is small."""
    gap = tf.Sub(a, x)
    ratio = tf.RealDiv(gap, tf.AddV2(a, x))
    odd = [2 / n for n in range(3, 29 if a.dtype is types.f64 else 15, 2)]
    rest = tf.Mul(power_series(tf, odd, tf.Square(ratio)), tf.Mul(tf.Square(ratio), a))
    # The quotient is more precise than two logarithms, unless it overflows or vanishes.
    apart = tf.Sub(tf.Log(a), tf.Log(x))
    logarithm = tf.SelectV2(tf.Less(tf.Abs(apart), 60), tf.Log(tf.RealDiv(a, x)), apart)
    direct = tf.Sub(tf.Mul(a, logarithm), gap)
    return tf.SelectV2(tf.Less(tf.Abs(ratio), 0.25), tf.Mul(tf.AddV2(gap, rest), ratio), direct)


def log_gamma_term(tf: TfBuilder, a: Value, x: Value) -> Value:
    """Of x^a e^-x / Γ(a)."""
    loss = tf.AddV2(_deviance(tf, a, x), _stirling_error(tf, a))
    return tf.Sub(tf.Mul(tf.Log(tf.Mul(a, 1 / math.tau)), 0.5), loss)


def _complement(tf: TfBuilder, tail: Value) -> Value:
    """Rounding must not make a probability negative."""
    return tf.SelectV2(tf.Greater(tail, 1), 0, tf.Sub(1, tail))


def _build_fraction(
    tf: TfBuilder, first: Sequence[Value], terms: Callable[[TfBuilder, Value], Sequence[Value]]
) -> list[Value]:
    """Lentz's method. `first` is b0, and `terms` gives each later a and b. NaN if it never settles.

    If both go on to give the derivatives of those, the derivative of the logarithm comes second.
    """
    start, *slope = first
    rounding = 2 * limits(start.dtype)[0]

    def extend(
        tf: TfBuilder, n: Value, is_open: Value, value: Value, c: Value, d: Value, *slopes: Value
    ) -> list[Value]:
        a, b, *changes = terms(tf, tf.cast(tf.AddV2(n, 1), start.dtype))
        by_c, by_d = tf.RealDiv(a, c), tf.Mul(a, d)
        next_c, next_d = tf.AddV2(b, by_c), tf.RealDiv(1, tf.AddV2(b, by_d))
        factor = tf.SelectV2(is_open, tf.Mul(next_c, next_d), 1)
        moves = tf.Greater(tf.Abs(tf.Sub(factor, 1)), rounding)
        if slopes:
            (da, db), (total, of_c, of_d) = changes, slopes
            of_c = tf.RealDiv(tf.AddV2(db, tf.Sub(tf.RealDiv(da, c), tf.Mul(by_c, of_c))), next_c)
            of_d = tf.Mul(tf.AddV2(db, tf.AddV2(tf.Mul(da, d), tf.Mul(by_d, of_d))), tf.Neg(next_d))
            change = tf.SelectV2(is_open, tf.AddV2(of_c, of_d), 0)
            noise = tf.Mul(tf.AddV2(tf.Abs(total), tf.Abs(of_c)), rounding)
            moves = tf.LogicalOr(moves, tf.Greater(tf.Abs(change), noise))
            slopes = (tf.AddV2(total, change), of_c, of_d)
        return [moves, tf.Mul(value, factor), next_c, next_d, *slopes]

    zeros = tf.ZerosLike(start)
    state = [tf.Fill(tf.sizes(start), True), start, start, zeros]
    state += [*[tf.RealDiv(slope[0], start)] * 2, zeros] if slope else []
    is_open, value, _, _, *slopes = repeat(
        tf, _MOST_TERMS, state, extend, goes_on=lambda tf, is_open, *_: any_of(tf, is_open)
    )
    return [tf.SelectV2(is_open, np.nan, value), *slopes[:1]]


@decomposition("tf.Igamma", "tf.IgammaGradA", "tf.Igammac")
@in_full_precision
def gamma_as_fraction(tf: TfBuilder, op: Op) -> Outcome:
    """Below a + 1, the lower tail is power / a * (1 + x / F). Above, the upper is power / F."""
    given_a, given_x = _alike(tf, op)
    is_valid = tf.LogicalAnd(tf.Greater(given_a, 0), tf.GreaterEqual(given_x, 0))
    has_inverse = tf.Less(tf.AddV2(given_a, given_x), 0.25 / limits(given_x.dtype)[1])
    is_inside = tf.LogicalAnd(tf.LogicalAnd(tf.Greater(given_x, 0), has_inverse), is_valid)
    a, x = (tf.SelectV2(is_inside, y, 1) for y in (given_a, given_x))
    is_slope, is_huge = op.name == "tf.IgammaGradA", tf.GreaterEqual(a, _HUGE)
    deviance, root = _deviance(tf, a, x), tf.Sqrt(tf.Mul(a, 1 / math.tau))
    decay = tf.Exp(tf.Neg(tf.AddV2(deviance, _stirling_error(tf, a))))
    power = tf.Mul(decay, root)

    gap = tf.Sub(x, a)
    is_low = tf.Less(gap, 1)
    sign = tf.SelectV2(is_low, tf.const(-1, a.dtype), 1)
    start, stride = tf.AddV2(tf.Mul(gap, sign), 1), tf.SelectV2(is_low, tf.const(1, a.dtype), 2)

    def terms(tf: TfBuilder, n: Value) -> list[Value]:
        top = tf.Mul(tf.SelectV2(is_huge, 0, tf.SelectV2(is_low, x, tf.Sub(a, n))), n)
        found = [top, tf.AddV2(start, tf.Mul(stride, n))]
        return [*found, tf.SelectV2(is_flat, 0, n), tf.Neg(sign)] if is_slope else found

    is_flat = tf.LogicalOr(is_low, is_huge)
    fraction, *slope = _build_fraction(tf, [start, tf.Neg(sign)][: 1 + is_slope], terms)
    rest = tf.RealDiv(x, fraction)

    def tail_of(power: Value) -> Value:
        top = tf.SelectV2(is_low, tf.Mul(power, tf.AddV2(rest, 1)), power)
        return tf.RealDiv(top, tf.SelectV2(is_low, a, fraction))

    if is_slope:
        share = tf.SelectV2(is_low, tf.RealDiv(rest, tf.AddV2(rest, 1)), 1)
        digamma = tf.Digamma(tf.SelectV2(is_low, tf.AddV2(a, 1), a))
        rate = tf.Sub(tf.AddV2(digamma, tf.Mul(slope[0], share)), tf.Log(x))
        middle = tf.RealDiv(tf.Mul(power, -2), tf.AddV2(a, x))
        middle = tf.Mul(
            middle, tf.AddV2(tf.Mul(tf.Square(tf.RealDiv(gap, tf.AddV2(a, x))), 1 / 3), 1)
        )
        # For a tiny a, the tail alone would vanish before the rate had raised it.
        change = tail_of(tf.Mul(decay, tf.Mul(root, rate)))
        result = tf.SelectV2(is_huge, middle, tf.Mul(change, sign))
        end = tf.const(0, a.dtype)
    else:
        is_lower, tail = op.name == "tf.Igamma", tail_of(power)
        far = tf.Mul(tf.Sqrt(deviance), tf.Sign(gap))
        eta = tf.Maximum(tf.Minimum(tf.RealDiv(far, tf.Sqrt(tf.Mul(a, 0.5))), 1), -1)
        rest = tf.Mul(power_series(tf, _TEMME_SERIES, eta), tf.RealDiv(power, a))
        side = -1 if is_lower else 1
        expansion = tf.AddV2(tf.Mul(tf.Erfc(tf.Mul(far, side)), 0.5), tf.Mul(rest, side))
        tails = [tail, _complement(tf, tail)][::-side]
        result = tf.SelectV2(is_huge, expansion, tf.SelectV2(is_low, *tails))
        end = tf.cast((tf.Greater if is_lower else tf.LessEqual)(given_x, given_a), a.dtype)
    if op.name != "tf.Igammac":
        is_valid = tf.LogicalOr(is_valid, tf.Equal(given_x, 0))
        end = tf.SelectV2(tf.Equal(given_x, 0), 0, end)
    return tf.SelectV2(is_inside, result, tf.SelectV2(is_valid, end, np.nan))


@decomposition("tf.RandomGammaGrad")
@in_full_precision
def sample_slope_by_density(tf: TfBuilder, op: Op) -> Outcome:
    a, x = _alike(tf, op)
    slope = tf.RealDiv(tf.Mul(tf.Neg(tf.IgammaGradA(a, x)), x), tf.Exp(log_gamma_term(tf, a, x)))
    return tf.SelectV2(tf.Equal(x, 0), 0, slope)


@decomposition("tf.Betainc")
@in_full_precision
def beta_as_fraction(tf: TfBuilder, op: Op) -> Outcome:
    """The fraction is DiDonato and Morris's, which stays precise where x is near 1."""
    a, b, given = _alike(tf, op)
    margin = tf.Minimum(tf.Minimum(a, b), tf.Minimum(given, tf.Sub(1, given)))
    is_number = tf.LogicalAnd(tf.Greater(tf.AddV2(a, b), 0), tf.IsFinite(given))
    is_inside = tf.LogicalAnd(is_number, tf.Greater(margin, 0))
    is_past = tf.LogicalOr(tf.Equal(given, 1), tf.LogicalAnd(tf.Greater(given, 0), tf.Equal(a, 0)))
    is_end = tf.LogicalAnd(is_number, tf.Equal(margin, 0))
    end = tf.SelectV2(is_end, tf.cast(is_past, a.dtype), np.nan)
    a, b, x = (tf.SelectV2(is_inside, y, 0.5) for y in (a, b, given))
    total, y = tf.AddV2(a, b), tf.Sub(1, x)
    errors = tf.call("Unpack", _stirling_error(tf, tf.Pack([total, a, b])), num=3)
    losses = _deviance(tf, tf.Pack([a, b]), tf.Mul(tf.Pack([x, y]), total))
    logarithm = tf.Sub(tf.Sub(errors[0], tf.AddV2(*errors[1:])), tf.Sum(losses, 0))
    power = tf.Mul(
        tf.Exp(logarithm), tf.Sqrt(tf.Mul(tf.RealDiv(a, total), tf.Mul(b, 1 / math.tau)))
    )

    lead = tf.Sub(tf.Mul(a, y), tf.Mul(b, x))
    is_high = tf.Less(lead, tf.Sub(x, y))
    a, b, x, lead = (
        tf.SelectV2(is_high, *pair) for pair in ((b, a), (a, b), (y, x), (tf.Neg(lead), lead))
    )
    lead = tf.AddV2(lead, 1)

    def terms(tf: TfBuilder, n: Value) -> list[Value]:
        before = tf.Sub(n, 1)
        width = tf.AddV2(a, tf.AddV2(n, before))
        shared = tf.Mul(tf.RealDiv(tf.Mul(tf.Sub(b, n), x), width), n)
        top = tf.Mul(tf.RealDiv(tf.AddV2(a, before), width), tf.Mul(tf.AddV2(total, before), x))
        share = tf.RealDiv(tf.AddV2(a, n), tf.AddV2(width, 2))
        last = tf.Mul(share, tf.AddV2(lead, tf.Mul(tf.Sub(2, x), n)))
        return [tf.Mul(top, shared), tf.AddV2(tf.AddV2(shared, n), last)]

    [fraction] = _build_fraction(tf, [tf.Mul(tf.RealDiv(a, tf.AddV2(a, 1)), lead)], terms)
    tail = tf.RealDiv(power, fraction)
    result = tf.SelectV2(is_high, _complement(tf, tail), tail)
    return tf.SelectV2(is_inside, result, end)


@gradient("tf.Igamma", "tf.Igammac")
def gamma_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    a, x = op.operands
    dy = dy if op.name == "tf.Igamma" else tf.Neg(dy)

    def by_x() -> Value:
        return tf.Mul(dy, tf.Exp(tf.Sub(tf.Xlogy(tf.Sub(a, 1), x), tf.AddV2(x, tf.Lgamma(a)))))

    return broadcasting(tf, op, lambda: tf.Mul(dy, tf.IgammaGradA(a, x)), by_x)


@gradient("tf.Betainc")
def beta_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """As in TensorFlow, only x has one."""
    a, b, x = op.operands

    def by_x() -> Value:
        beta = tf.Sub(tf.AddV2(tf.Lgamma(a), tf.Lgamma(b)), tf.Lgamma(tf.AddV2(a, b)))
        powers = tf.AddV2(tf.Xlogy(tf.Sub(a, 1), x), tf.Xlog1py(tf.Sub(b, 1), tf.Neg(x)))
        return tf.Mul(dy, tf.Exp(tf.Sub(powers, beta)))

    return broadcasting(tf, op, None, None, by_x)


refuse_gradient("tf.IgammaGradA")
