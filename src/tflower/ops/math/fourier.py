"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.cotangents import placed_in
from tflower.ops.core.registry import Gradients, evaluation, gradient, shape_rule
from tflower.ops.core.shapes import same_shape, sizes_in
from tflower.ops.math.complex_numbers import scaled_by_real


def _family(*stems: str) -> tuple[str, ...]:
    return tuple(f"tf.{stem}{suffix}" for stem in stems for suffix in ("", "2D", "3D"))


COMPLEX_TRANSFORMS = _family("FFT", "IFFT")
REAL_TRANSFORMS = _family("RFFT")
INVERSE_REAL_TRANSFORMS = _family("IRFFT")


def transformed_axes(op: Op) -> range:
    return range(-int(op.name[-2]) if op.name.endswith("D") else -1, 0)


def is_inverse(op: Op) -> bool:
    return "IFFT" in op.name or "IRFFT" in op.name


shape_rule(*COMPLEX_TRANSFORMS)(same_shape)


@shape_rule(*REAL_TRANSFORMS, *INVERSE_REAL_TRANSFORMS)
def real_transform_shape(x: Value, lengths: Value, *, op: Op) -> Shape:
    count = len(transformed_axes(op))
    *outer, last = sizes_in(lengths) if lengths.is_static else (ANY,) * count
    if len(outer) + 1 != count or x.rank < count:
        raise ValueError(f"it transforms {count} axes")
    return (*x.shape[:-count], *outer, last if is_inverse(op) or last == 0 else last // 2 + 1)


@evaluation(*COMPLEX_TRANSFORMS)
def complex_transform(x: Array, *, op: Op) -> Array:
    transform = np.fft.ifftn if is_inverse(op) else np.fft.fftn
    return transform(x.astype(np.complex128), axes=transformed_axes(op)) if x.size else x


@evaluation(*REAL_TRANSFORMS, *INVERSE_REAL_TRANSFORMS)
def real_transform(x: Array, lengths: Array, *, op: Op) -> Array:
    """An input that is too long is cut, but one that is too short is an error."""
    axes, signal = transformed_axes(op), lengths.tolist()
    if min(signal) < 0:
        raise ValueError(f"a transform cannot have the length {signal}")
    spectrum = [*signal[:-1], signal[-1] and signal[-1] // 2 + 1]
    read, written = (spectrum, signal) if is_inverse(op) else (signal, spectrum)
    if any(0 < x.shape[axis] < size for axis, size in zip(axes, read, strict=True)):
        raise ValueError(f"the input is too short for a transform of length {signal}")
    if not x.size or 0 in signal:
        return np.zeros((*x.shape[: axes.start], *written))
    if is_inverse(op):
        return np.fft.irfftn(x.astype(np.complex128), signal, axes)
    return np.fft.rfftn(x.astype(np.float64), signal, axes)


def _count(tf: TfBuilder, op: Op, signal: Value) -> Value:
    """How many numbers each transform has, as a real."""
    count = tf.product([tf.size(signal, axis) for axis in transformed_axes(op)])
    return tf.Cast(tf.Maximum(count, 1), DstT=signal.dtype.real)


def _opposite(op: Op) -> str:
    return op.name.removeprefix("tf.I") if is_inverse(op) else f"I{op.name[3:]}"


@gradient(*COMPLEX_TRANSFORMS)
def complex_transform_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    [dx], count = tf.call(_opposite(op), dy), _count(tf, op, dy)
    return scaled_by_real(tf, dx, tf.RealDiv(1, count) if is_inverse(op) else count)


@gradient(*REAL_TRANSFORMS, *INVERSE_REAL_TRANSFORMS)
def real_transform_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Each bin but the first, and the last of an even length, also stands for its mirror image."""
    x, lengths = op.operands
    length = tf.GatherV2(lengths, len(transformed_axes(op)) - 1, 0)
    bins = tf.Range(0, tf.AddV2(tf.FloorDiv(length, 2), 1), 1)
    is_single = tf.LogicalOr(tf.Equal(bins, 0), tf.Equal(tf.Mul(bins, 2), length))
    if is_inverse(op):
        [spectrum] = tf.call(_opposite(op), dy, lengths, Tcomplex=x.dtype)
        copies = tf.SelectV2(is_single, tf.const(1, dy.dtype), 2)
        dx = scaled_by_real(tf, spectrum, tf.RealDiv(copies, _count(tf, op, dy)))
    else:
        spectrum = scaled_by_real(tf, dy, tf.SelectV2(is_single, 1.0, 0.5))
        [signal] = tf.call(_opposite(op), spectrum, lengths, Treal=x.dtype)
        dx = tf.Mul(signal, _count(tf, op, signal))
    return placed_in(tf, dx, tf.Shape(x), [0] * x.rank)
