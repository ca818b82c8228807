"""IEEE double-precision arithmetic on the bits of its operands, in LiteRT's int64 kernels.

Each function takes and returns bit patterns. CAST between int64 and float64 does the normalizing
and the rounding, so results equal TensorFlow's in every bit. As there, denormals count as zero.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.types import ScalarType
from tflower.ops.control.control_flow import build_while
from tflower.ops.core.builder import TfBuilder

UNIT = 1 << 52
"""One step of the exponent field, and so also the least normal magnitude."""
ONE, INFINITY, NAN = 1023 * UNIT, 2047 * UNIT, 2047 * UNIT + UNIT // 2
_SIGN = -(1 << 63)
_DIGIT = 10
"""The bits that an int64 has to spare above a mantissa."""


class Parts(NamedTuple):
    """A normal number is `mantissa * 2**(field - 1075)`, with a mantissa of 53 bits."""

    is_negative: Value
    magnitude: Value
    mantissa: Value
    field: Value


def of(tf: TfBuilder, x: Value) -> Value:
    """The bits of a number of any type, once it is a float64."""
    return tf.Bitcast(tf.cast(x, types.f64), type=types.i64)


def to(tf: TfBuilder, x: Value, dtype: ScalarType = types.f64) -> Value:
    return tf.cast(tf.Bitcast(x, type=types.f64), dtype)


def _int(tf: TfBuilder, number: int) -> Value:
    return tf.const(np.int64(number))


def _sign(tf: TfBuilder, is_negative: Value) -> Value:
    return tf.SelectV2(is_negative, _int(tf, _SIGN), 0)


def signed(tf: TfBuilder, is_negative: Value, magnitude: Value) -> Value:
    return tf.AddV2(magnitude, _sign(tf, is_negative))


def absolute(tf: TfBuilder, x: Value) -> Value:
    return tf.Sub(x, _sign(tf, tf.Less(x, 0)))


def negate(tf: TfBuilder, x: Value) -> Value:
    return signed(tf, tf.GreaterEqual(x, 0), absolute(tf, x))


def is_nan(tf: TfBuilder, x: Value) -> Value:
    return tf.Greater(absolute(tf, x), INFINITY)


def rank(tf: TfBuilder, x: Value) -> Value:
    """Integers in the order of the numbers, with one zero."""
    magnitude = absolute(tf, x)
    return tf.SelectV2(tf.Less(x, 0), tf.Neg(magnitude), magnitude)


def of_rank(tf: TfBuilder, x: Value) -> Value:
    """Beyond the infinities are the results of reducing no elements."""
    magnitude = tf.Abs(tf.Maximum(x, -NAN - 1))
    return signed(tf, tf.Less(x, 0), tf.SelectV2(tf.Greater(magnitude, NAN), INFINITY, magnitude))


def _shift_right(tf: TfBuilder, x: Value, count: int) -> Value:
    """LiteRT cannot shift an int64. This first rounds a natural number to 53 bits."""
    return to(tf, tf.Maximum(tf.Sub(of(tf, x), count * UNIT), 0), types.i64)


def _split(tf: TfBuilder, x: Value, count: int) -> tuple[Value, Value]:
    low = tf.FloorMod(x, 1 << count)
    return _shift_right(tf, tf.Sub(x, low), count), low


def unpack(tf: TfBuilder, x: Value) -> Parts:
    magnitude = absolute(tf, x)
    field, fraction = _split(tf, magnitude, 52)
    return Parts(tf.Less(x, 0), magnitude, tf.AddV2(fraction, UNIT), field)


def pack(tf: TfBuilder, natural: Value, exponent: Value) -> Value:
    """`natural * 2**exponent`, rounded once. It may overflow to infinity, or vanish."""
    steps = tf.Mul(tf.Minimum(tf.Maximum(exponent, -1100), 1024), UNIT)
    rounded = tf.Sub(of(tf, tf.Maximum(natural, 1)), ONE)
    magnitude = tf.AddV2(tf.Minimum(tf.AddV2(rounded, steps), INFINITY - ONE), ONE)
    return tf.SelectV2(tf.LogicalOr(tf.Less(magnitude, UNIT), tf.Equal(natural, 0)), 0, magnitude)


def _sticky(tf: TfBuilder, kept: Value, lost: Value) -> Value:
    """One more bit, set if anything was lost, is all that rounding needs to know of the rest."""
    return tf.AddV2(tf.Mul(kept, 2), tf.Minimum(lost, 1))


def _aligned(tf: TfBuilder, magnitude: Value, largest: Value, place: int) -> Value:
    """Scaled by the power of two that takes the leading bit of `largest` to `place`."""
    below = tf.Sub(magnitude, tf.Sub(largest, tf.FloorMod(largest, UNIT)))
    scaled = tf.Maximum(tf.AddV2(below, ONE + place * UNIT), UNIT)
    return tf.SelectV2(tf.Less(magnitude, UNIT), 0, scaled)


def add(tf: TfBuilder, a: Value, b: Value) -> Value:
    sizes = absolute(tf, a), absolute(tf, b)
    large, small = tf.Maximum(*sizes), tf.Minimum(*sizes)
    leader = tf.SelectV2(tf.Less(*sizes), b, a)
    is_opposed = tf.NotEqual(tf.Less(a, 0), tf.Less(b, 0))
    field, fraction = _split(tf, large, 52)
    scaled = _aligned(tf, small, large, 60)
    whole = to(tf, scaled, types.i64)
    change = _sticky(tf, whole, tf.Sub(scaled, of(tf, whole)))
    change = tf.SelectV2(is_opposed, tf.Neg(change), change)
    total = tf.AddV2(tf.Mul(tf.AddV2(fraction, UNIT), 1 << 9), change)
    magnitude = tf.SelectV2(
        tf.Less(large, INFINITY), pack(tf, total, tf.Sub(field, 1075 + 9)), large
    )
    cancels = tf.LogicalAnd(is_opposed, tf.Equal(large, small))
    nothing = tf.SelectV2(tf.Less(large, INFINITY), _int(tf, 0), NAN)
    return tf.SelectV2(cancels, nothing, signed(tf, tf.Less(leader, 0), magnitude))


def _product(tf: TfBuilder, a: Parts, b: Parts, magnitude: Value, divides: bool) -> Value:
    """Adds the sign, and what zeros, infinities and NaN make of a product or a quotient."""
    zeros = [tf.Less(x.magnitude, UNIT) for x in (a, b)]
    infinities = [tf.Equal(x.magnitude, INFINITY) for x in (a, b)]
    if divides:
        zeros[1], infinities[1] = infinities[1], zeros[1]
    is_zero, is_infinite = tf.LogicalOr(*zeros), tf.LogicalOr(*infinities)
    takes_nan = tf.Greater(tf.Maximum(a.magnitude, b.magnitude), INFINITY)
    magnitude = tf.SelectV2(is_zero, 0, tf.SelectV2(is_infinite, INFINITY, magnitude))
    return tf.SelectV2(
        tf.LogicalOr(takes_nan, tf.LogicalAnd(is_zero, is_infinite)),
        NAN,
        signed(tf, tf.NotEqual(a.is_negative, b.is_negative), magnitude),
    )


def multiply(tf: TfBuilder, x: Value, y: Value) -> Value:
    a, b = unpack(tf, x), unpack(tf, y)
    (a_high, a_low), (b_high, b_low) = _split(tf, a.mantissa, 27), _split(tf, b.mantissa, 27)
    carry, lowest = _split(tf, tf.Mul(a_low, b_low), 27)
    middle = tf.AddV2(tf.AddV2(tf.Mul(a_high, b_low), tf.Mul(a_low, b_high)), carry)
    carry, lower = _split(tf, middle, 21)
    top = tf.AddV2(tf.Mul(tf.Mul(a_high, b_high), 1 << 6), carry)
    exponent = tf.AddV2(a.field, tf.Sub(b.field, 2 * 1075 - 47))
    magnitude = pack(tf, _sticky(tf, top, tf.AddV2(lower, lowest)), exponent)
    return _product(tf, a, b, magnitude, divides=False)


def divide(tf: TfBuilder, x: Value, y: Value) -> Value:
    """Long division. Less its remainder, each dividend is a multiple that int32 can count."""
    a, b = unpack(tf, x), unpack(tf, y)
    rough = tf.cast(_shift_right(tf, b.mantissa, 34), types.i32)
    quotient, rest = _int(tf, 0), a.mantissa
    for _ in range(6):
        dividend = tf.Mul(rest, 1 << _DIGIT)
        rest = tf.FloorMod(dividend, b.mantissa)
        multiple = tf.cast(_shift_right(tf, tf.Sub(dividend, rest), 34), types.i32)
        # Both are cut short, by far too little to move the quotient to another whole number.
        digit = tf.Div(multiple, rough)
        quotient = tf.AddV2(tf.Mul(quotient, 1 << _DIGIT), tf.cast(digit, types.i64))
    exponent = tf.Sub(a.field, tf.AddV2(b.field, 6 * _DIGIT + 1))
    return _product(tf, a, b, pack(tf, _sticky(tf, quotient, rest), exponent), divides=True)


def remainder(tf: TfBuilder, x: Value, y: Value) -> Value:
    """C's fmod. It takes a turn of a loop for every ten bits by which `x` exceeds `y`."""
    a, b = unpack(tf, x), unpack(tf, y)
    powers = tf.const(1 << np.arange(_DIGIT + 1, dtype=np.int64))
    gap = tf.Maximum(tf.Sub(a.field, b.field), 0)

    def goes_on(inner: TfBuilder, rest: Value, gap: Value) -> list[Value]:
        return [inner.Any(inner.Reshape(inner.Greater(gap, 0), [-1]), 0)]

    def turn(inner: TfBuilder, rest: Value, gap: Value) -> list[Value]:
        step = inner.Minimum(gap, _DIGIT)
        shifted = inner.Mul(rest, inner.GatherV2(powers, step, 0))
        return [inner.FloorMod(shifted, b.mantissa), inner.Sub(gap, step)]

    start = tf.FloorMod(a.mantissa, b.mantissa)
    rest = build_while(tf, [start, gap], goes_on, turn).results[0]
    rest.type = start.type
    found = signed(tf, a.is_negative, pack(tf, rest, tf.Sub(b.field, 1075)))
    is_undefined = tf.LogicalOr(
        tf.GreaterEqual(a.magnitude, INFINITY),
        tf.LogicalOr(tf.Less(b.magnitude, UNIT), tf.Greater(b.magnitude, INFINITY)),
    )
    return tf.SelectV2(is_undefined, NAN, tf.SelectV2(tf.Less(a.magnitude, b.magnitude), x, found))


def square_root(tf: TfBuilder, x: Value) -> Value:
    """The root of the mantissa has 27 bits. One step of Newton's method adds 28 more."""
    a = unpack(tf, x)
    is_even = tf.Equal(tf.FloorMod(a.field, 2), 0)
    square = tf.SelectV2(is_even, tf.Mul(a.mantissa, 2), a.mantissa)
    root = tf.cast(tf.Sqrt(tf.cast(square, types.f32)), types.i64)
    root = _shift_right(tf, tf.AddV2(root, tf.FloorDiv(square, root)), 1)
    root = tf.Sub(root, tf.cast(tf.Greater(tf.Square(root), square), types.i64))
    rest = tf.Sub(square, tf.Square(root))
    dividend = tf.Mul(rest, 1 << 27)
    more = tf.FloorDiv(dividend, root)
    excess = tf.Sub(tf.Square(more), tf.Mul(tf.FloorMod(dividend, root), 1 << 29))
    root = tf.AddV2(tf.Mul(root, 1 << 28), more)
    for _ in range(2):
        is_over = tf.cast(tf.Greater(excess, 0), types.i64)
        excess = tf.Sub(excess, tf.Mul(is_over, tf.Sub(tf.Mul(root, 2), 1)))
        root = tf.Sub(root, is_over)
    exponent = tf.Sub(_shift_right(tf, tf.AddV2(a.field, 1), 1), 538 + 29)
    found = tf.SelectV2(tf.Less(x, INFINITY), pack(tf, _sticky(tf, root, rest), exponent), x)
    return tf.SelectV2(tf.Less(a.magnitude, UNIT), x, tf.SelectV2(a.is_negative, NAN, found))


def to_whole(tf: TfBuilder, x: Value, away: Value) -> Value:
    """Rounds away from zero where `away` holds, and elsewhere toward it."""
    magnitude = absolute(tf, x)
    small = tf.Minimum(magnitude, ONE + 52 * UNIT)
    whole = to(tf, small, types.i64)
    rises = tf.LogicalAnd(away, tf.NotEqual(of(tf, whole), small))
    rounded = of(tf, tf.AddV2(whole, tf.cast(rises, types.i64)))
    return tf.SelectV2(tf.Less(small, magnitude), x, signed(tf, tf.Less(x, 0), rounded))


def total(tf: TfBuilder, x: Value, axes: Value) -> Value:
    """A sum in fixed point, to 62 bits below its largest term. It keeps the reduced axes."""
    magnitude, is_negative = absolute(tf, x), tf.Less(x, 0)
    largest = tf.Maximum(tf.Max(magnitude, axes, keep_dims=True), 0)
    field, _ = _split(tf, largest, 52)
    terms = to(tf, _aligned(tf, magnitude, largest, 61), types.i64)
    high, low = (
        tf.Sum(tf.SelectV2(is_negative, tf.Neg(half), half), axes, keep_dims=True)
        for half in _split(tf, terms, 31)
    )
    high, low = (
        signed(tf, tf.Less(half, 0), pack(tf, tf.Abs(half), tf.Sub(field, 1023 + place)))
        for half, place in ((high, 30), (low, 61))
    )
    ranks = rank(tf, x)
    extremes = (
        of_rank(tf, reduce(ranks, axes, keep_dims=True)) for reduce in (tf.Max, tf.Min)
    )  # Where a term is not finite, these two decide.
    is_finite = tf.Less(largest, INFINITY)
    pair = (tf.SelectV2(is_finite, *either) for either in zip((high, low), extremes, strict=True))
    return tf.SelectV2(tf.Greater(largest, INFINITY), NAN, add(tf, *pair))
