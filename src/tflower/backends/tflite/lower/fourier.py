"""Fourier transforms of any length, from a builtin that takes only real powers of two.

Short transforms are matrix products. Other powers of two are RFFT2D. The remaining lengths, and
those known only at run time, are Bluestein's convolution, whose constants grow only as the length.
The helpers all transform the last axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tflower.backends.tflite import complex_pairs as pairs
from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.complex_pairs import Pair, join, split
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, Skip
from tflower.ir.types import Array, TensorType
from tflower.ops.core.builder import Size, simplest
from tflower.ops.core.cotangents import part_of
from tflower.ops.math.fourier import (
    COMPLEX_TRANSFORMS,
    INVERSE_REAL_TRANSFORMS,
    REAL_TRANSFORMS,
    is_inverse,
    transformed_axes,
)

declare("rfft2d", "f32", options="Rfft2d")

_SHORTEST_BUILTIN = 32
_LONGEST_MATRIX = 512
_POWERS_OF_TWO = [1 << bits for bits in range(5, 31)]
_FITS_BUILTIN = "_power_of_two"
"""Marks a tf.RFFT whose length is a power of two, though perhaps one found at run time."""


def _fits_builtin(length: Size) -> bool:
    return isinstance(length, int) and length >= _SHORTEST_BUILTIN and length.bit_count() == 1


def _matrix(length: Size) -> Array | None:
    """The transform as a matrix, if that is the best way to compute it."""
    if not isinstance(length, int) or length > _LONGEST_MATRIX or _fits_builtin(length):
        return None
    steps = np.arange(length)
    matrix: Array = np.exp(-2j * np.pi / length * (np.outer(steps, steps) % length))
    # Rounding makes the zeros exact.
    return matrix.round(14)


def _times_matrix(tf: TflBuilder, z: Pair, matrix: Array) -> Pair:
    def product(x: Value, weights: Value) -> Value:
        if x.rank > 1:
            return tf.BatchMatMulV2(x, weights)
        return tf.Reshape(tf.MatMul(tf.Reshape(x, [1, -1]), weights), [-1])

    weights = Pair(tf.const(matrix.real, types.f32), tf.const(matrix.imag, types.f32))
    return pairs.multiply(tf, z, weights, product)


def _cut(tf: TflBuilder, x: Value, length: Size, axis: int = -1) -> Value:
    return x if x.shape[axis] == length else part_of(tf, x, axis, 0, length)


def _bins(tf: TflBuilder, length: Size) -> Size:
    return simplest(tf.AddV2(tf.FloorDiv(length, 2), 1))


def _builtin(tf: TflBuilder, x: Value, length: Size) -> Pair:
    return split(tf, tf.RFFT(x, [length], **{_FITS_BUILTIN: True}))


def _mirrored(tf: TflBuilder, half: Pair, length: Size) -> Pair:
    """The whole spectrum of a real signal. A bin that is its own mirror image becomes real."""
    steps = tf.Range(0, length, 1)
    images = tf.FloorMod(tf.Neg(steps), length)
    whole = half.map(lambda part: tf.GatherV2(part, tf.Minimum(steps, images), -1))
    signs = tf.Sign(tf.cast(tf.Sub(images, steps), types.f32))
    return Pair(whole.real, tf.Mul(whole.imag, signs))


def _power_of_two_dft(tf: TflBuilder, z: Pair, length: Size) -> Pair:
    a = _mirrored(tf, _builtin(tf, z.real, length), length)
    if pairs.is_zero(z.imag):
        return a
    b = _mirrored(tf, _builtin(tf, z.imag, length), length)
    return Pair(tf.Sub(a.real, b.imag), tf.AddV2(a.imag, b.real))


def _chirp(tf: TflBuilder, steps: Value, length: Size) -> Pair:
    """exp(iπ steps² / length). Whole turns are dropped in integers, where that is exact."""
    steps, period = (tf.cast(x, types.i64) for x in (steps, tf.Mul(length, 2)))
    phases = tf.cast(tf.FloorMod(tf.Mul(steps, steps), period), types.f32)
    return pairs.phasor(tf, tf.Mul(phases, tf.RealDiv(2 * math.pi, tf.cast(period, types.f32))))


def _bluestein_dft(tf: TflBuilder, z: Pair, length: Size) -> Pair:
    """As 2jk = j² + k² - (k - j)², the transform is a convolution with a chirp."""
    too_short = tf.Less(_POWERS_OF_TWO, tf.Sub(tf.Mul(length, 2), 1))
    padded = simplest(tf.GatherV2(_POWERS_OF_TWO, tf.Sum(tf.int32(too_short), 0), 0))
    steps = tf.Range(0, padded, 1)
    taps = _chirp(tf, tf.Minimum(steps, tf.Sub(padded, steps)), length)
    # The scale is that of the inverse transform below.
    scale = tf.cast(tf.AddV2(padded, 0), types.f32)
    response = _power_of_two_dft(tf, taps, padded).map(lambda part: tf.RealDiv(part, scale))

    twist = pairs.conjugate(tf, _chirp(tf, tf.Range(0, length, 1), length))
    paddings = [[0, 0]] * (z.real.rank - 1) + [[0, tf.Sub(padded, length)]]
    signal = pairs.multiply(tf, z, twist).map(lambda part: tf.Pad(part, paddings))
    spectrum = pairs.multiply(tf, _power_of_two_dft(tf, signal, padded), response)
    convolved = _swapped(_power_of_two_dft(tf, _swapped(spectrum), padded))
    return pairs.multiply(tf, convolved.map(lambda part: _cut(tf, part, length)), twist)


def _swapped(z: Pair) -> Pair:
    """Swapping the parts before and after a transform inverts it, but for the scale."""
    return Pair(z.imag, z.real)


def _dft(tf: TflBuilder, z: Pair, length: Size) -> Pair:
    if (matrix := _matrix(length)) is not None:
        return _times_matrix(tf, z, matrix)
    return (_power_of_two_dft if _fits_builtin(length) else _bluestein_dft)(tf, z, length)


def _averaged(tf: TflBuilder, total: Value, length: Size) -> Value:
    return tf.Mul(total, tf.RealDiv(1, tf.cast(tf.AddV2(length, 0), types.f32)))


def _inverse_dft(tf: TflBuilder, z: Pair, length: Size) -> Pair:
    return _swapped(_dft(tf, _swapped(z), length)).map(lambda part: _averaged(tf, part, length))


def _real_dft(tf: TflBuilder, x: Value, length: Size) -> Pair:
    if _fits_builtin(length):
        return _builtin(tf, x, length)
    z, bins = pairs.from_real(tf, _cut(tf, x, length)), _bins(tf, length)
    if (matrix := _matrix(length)) is not None:
        return _times_matrix(tf, z, matrix[:, : len(matrix) // 2 + 1])
    return _bluestein_dft(tf, z, length).map(lambda part: _cut(tf, part, bins))


def _inverse_real_dft(tf: TflBuilder, half: Pair, length: Size) -> Value:
    if (matrix := _matrix(length)) is not None:
        bins = np.arange(len(matrix) // 2 + 1)
        copies = np.where(2 * bins % len(matrix), 2, 1)
        half = half.map(lambda part: _cut(tf, part, len(bins)))
        return _times_matrix(tf, half, matrix[bins].conj() * copies[:, None] / len(matrix)).real
    # real - imag is Hartley's transform of the signal, which is real and its own inverse.
    hartley = tf.Sub(*_mirrored(tf, half, length))
    return _averaged(tf, tf.Sub(*_dft(tf, pairs.from_real(tf, hartley), length)), length)


def _along(
    tf: TflBuilder,
    transform: Callable[[TflBuilder, Pair, Size], Pair],
    z: Pair,
    axis: int,
    length: Size,
) -> Pair:
    order = list(range(z.real.rank))
    order[axis], order[-1] = order[-1], order[axis]

    def exchange(x: Value) -> Value:
        return x if axis == -1 else tf.Transpose(x, order)

    z = z.map(lambda part: exchange(_cut(tf, part, length, axis)))
    return transform(tf, z, length).map(exchange)


def _lengths(tf: TflBuilder, op: Op) -> list[Size]:
    count = len(transformed_axes(op))
    return [simplest(tf.GatherV2(op.operands[1], index, 0)) for index in range(count)]


@PREPARATIONS.on(*COMPLEX_TRANSFORMS, *REAL_TRANSFORMS, *INVERSE_REAL_TRANSFORMS)
def transform_of_nothing(tf: TflBuilder, op: Op) -> Outcome:
    if 0 not in (*op.operands[0].shape, *op.result.shape):
        return NO_MATCH
    return tf.const(np.zeros(op.result.static_shape), op.result.dtype)


@PREPARATIONS.on(*COMPLEX_TRANSFORMS)
def complex_transform(tf: TflBuilder, op: Op) -> Outcome:
    z = split(tf, op.operands[0])
    lengths = {axis: tf.size(z.real, axis) for axis in transformed_axes(op)}
    for axis, length in reversed(lengths.items()):
        z = _along(tf, _inverse_dft if is_inverse(op) else _dft, z, axis, length)
    return join(tf, z, op.result)


@PREPARATIONS.on(*REAL_TRANSFORMS)
def real_transform(tf: TflBuilder, op: Op) -> Outcome:
    x, (*outer, last) = op.operands[0], _lengths(tf, op)
    if _FITS_BUILTIN in op.attrs:
        return NO_MATCH
    if _fits_builtin(last) and not outer and op.result.dtype is types.complex64:
        return tf.rebuild(op, *op.operands, **{_FITS_BUILTIN: True})
    z = _real_dft(tf, pairs.in_float32(tf, x), last)
    for axis, length in zip(transformed_axes(op), outer, strict=False):
        z = _along(tf, _dft, z, axis, length)
    return join(tf, z, op.result)


@PREPARATIONS.on(*INVERSE_REAL_TRANSFORMS)
def inverse_real_transform(tf: TflBuilder, op: Op) -> Outcome:
    z, (*outer, last) = split(tf, op.operands[0]), _lengths(tf, op)
    for axis, length in zip(transformed_axes(op), outer, strict=False):
        z = _along(tf, _inverse_dft, z, axis, length)
    return tf.cast(_inverse_real_dft(tf, z, last), op.result.dtype)


@LOWERINGS.on("tf.RFFT")
def lower_rfft(tf: TflBuilder, op: Op) -> Outcome:
    """Each signal is an image of one row."""
    (x, length), (*batch, bins) = op.operands, op.result.shape
    if _FITS_BUILTIN not in op.attrs:
        return Skip("LiteRT's RFFT2D takes only powers of two")
    like = TensorType((*batch, 1, bins), op.result.dtype)
    rows = tf.tfl("rfft2d", tf.ExpandDims(x, -2), tf.ConcatV2([[1], length], 0), like=like)
    return tf.Squeeze(rows, squeeze_dims=[-2])
