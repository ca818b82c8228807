"""Arithmetic on a complex tensor that is held as two float32 tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ops.core.builder import TfBuilder

_SAME_SHAPES = "_same_shapes"
"""Marks a tf.Complex that does not broadcast, even if the types of its operands cannot show it."""


class Pair(NamedTuple):
    """The two parts always have one shape."""

    real: Value
    imag: Value

    def map(self, function: Callable[[Value], Value]) -> Pair:
        return Pair(function(self.real), function(self.imag))


def is_pair(z: Value) -> bool:
    """Whether both parts are at hand, so that taking them costs nothing."""
    if (maker := z.producer("tf.Complex")) is None:
        return False
    real, imag = maker.operands
    return _SAME_SHAPES in maker.attrs or (real.has_rank and real.type == imag.type)


def in_float32(tf: TfBuilder, x: Value) -> Value:
    cast = x.producer("tf.Cast")
    return tf.cast(cast.operands[0] if cast and x.dtype is types.f64 else x, types.f32)


def split(tf: TfBuilder, z: Value) -> Pair:
    if z.op is not None and is_pair(z):
        pair = Pair(*z.op.operands)
    else:
        pair = Pair(tf.Real(z, Tout=z.dtype.real), tf.Imag(z, Tout=z.dtype.real))
    return pair.map(lambda part: in_float32(tf, part))


def join(tf: TfBuilder, pair: Pair, like: Value) -> Value:
    parts = pair.map(lambda part: tf.cast(part, like.dtype.real))
    return tf.create("tf.Complex", parts, [like.type], {_SAME_SHAPES: True}).result


def from_real(tf: TfBuilder, x: Value) -> Pair:
    return Pair(x, tf.ZerosLike(x))


def is_zero(x: Value) -> bool:
    if fill := x.producer("tf.Fill"):
        x = fill.operands[1]
    return x.producer("tf.ZerosLike") is not None or x.filled_with() == 0


def conjugate(tf: TfBuilder, z: Pair) -> Pair:
    return Pair(z.real, tf.Neg(z.imag))


def multiply(
    tf: TfBuilder, a: Pair, b: Pair, times: Callable[[Value, Value], Value] | None = None
) -> Pair:
    """Under any bilinear product, by default Mul. Parts that are zero cost nothing."""
    product = times or tf.Mul

    def term(x: Value, y: Value) -> Value | None:
        return None if is_zero(x) or is_zero(y) else product(x, y)

    gain, loss = term(a.real, b.real), term(a.imag, b.imag)
    first, second = term(a.real, b.imag), term(a.imag, b.real)
    real = gain if loss is None else tf.Sub(gain, loss) if gain else tf.Neg(loss)
    imag = tf.AddV2(first, second) if first and second else first or second
    zero = tf.ZerosLike(real or imag or product(a.real, b.real))
    return Pair(real or zero, imag or zero)


def squared_magnitude(tf: TfBuilder, z: Pair) -> Value:
    return tf.AddV2(tf.Square(z.real), tf.Square(z.imag))


def magnitude(tf: TfBuilder, z: Pair) -> Value:
    """Scaled first, so that the squares neither overflow nor vanish."""
    if is_zero(z.imag):
        return tf.Abs(z.real)
    size = tf.Minimum(tf.Maximum(tf.AddV2(*z.map(tf.Abs)), 2.0**-100), 2.0**100)
    unit = z.map(lambda part: tf.RealDiv(part, size))
    return tf.Mul(tf.Sqrt(squared_magnitude(tf, unit)), size)


def divide(tf: TfBuilder, a: Pair, b: Pair) -> Pair:
    if is_zero(b.imag):
        return a.map(lambda part: tf.RealDiv(part, b.real))
    # Scaled down first, so that the squares neither overflow nor vanish.
    size = tf.Maximum(tf.Abs(b.real), tf.Abs(b.imag))
    unit = b.map(lambda part: tf.RealDiv(part, size))
    square = squared_magnitude(tf, unit)
    inverse = conjugate(tf, unit).map(lambda part: tf.RealDiv(part, square))
    return multiply(tf, a, inverse).map(lambda part: tf.RealDiv(part, size))


def phasor(tf: TfBuilder, angle: Value) -> Pair:
    return Pair(tf.Cos(angle), tf.Sin(angle))


def from_polar(tf: TfBuilder, radius: Value, angle: Value) -> Pair:
    return phasor(tf, angle).map(lambda part: tf.Mul(part, radius))


def exp(tf: TfBuilder, z: Pair) -> Pair:
    return phasor(tf, z.imag) if is_zero(z.real) else from_polar(tf, tf.Exp(z.real), z.imag)


def log(tf: TfBuilder, z: Pair) -> Pair:
    return Pair(tf.Log(magnitude(tf, z)), tf.Atan2(z.imag, z.real))


def sqrt(tf: TfBuilder, z: Pair) -> Pair:
    return from_polar(tf, tf.Sqrt(magnitude(tf, z)), tf.Mul(tf.Atan2(z.imag, z.real), 0.5))


def reciprocal(tf: TfBuilder, z: Pair) -> Pair:
    return divide(tf, from_real(tf, tf.const(1.0)), z)


def is_nonzero(tf: TfBuilder, z: Pair) -> Value:
    return tf.LogicalOr(tf.NotEqual(z.real, 0), tf.NotEqual(z.imag, 0))


def unless_zero(tf: TfBuilder, guard: Pair, z: Pair) -> Pair:
    """Zero wherever `guard` is."""
    kept = is_nonzero(tf, guard)
    return z.map(lambda part: tf.SelectV2(kept, part, 0))


def sign(tf: TfBuilder, z: Pair) -> Pair:
    return unless_zero(tf, z, divide(tf, z, from_real(tf, magnitude(tf, z))))


def power(tf: TfBuilder, base: Pair, exponent: Pair) -> Pair:
    result = unless_zero(tf, base, exp(tf, multiply(tf, log(tf, base), exponent)))
    return Pair(tf.SelectV2(is_nonzero(tf, exponent), result.real, 1), result.imag)
