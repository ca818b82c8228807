"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.registry import evaluation, shape_rule
from tflower.ops.shapes import same_shape, sizes_in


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
    spectrum = [*signal[:-1], signal[-1] and signal[-1] // 2 + 1]
    read, written = (spectrum, signal) if is_inverse(op) else (signal, spectrum)
    if any(0 < x.shape[axis] < size for axis, size in zip(axes, read, strict=True)):
        raise ValueError(f"the input is too short for a transform of length {signal}")
    if not x.size or 0 in signal:
        return np.zeros((*x.shape[: axes.start], *written))
    if is_inverse(op):
        return np.fft.irfftn(x.astype(np.complex128), signal, axes)
    return np.fft.rfftn(x.astype(np.float64), signal, axes)
