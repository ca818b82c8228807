"""Resizing with wide filters: bicubic, area, Lanczos and the like.

Each works an axis at a time. An output pixel is a weighted mean of a few input pixels, its taps.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.polynomials import power_series
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.media.resizing import (
    build_positions,
    build_scale,
    resize_scale,
    resize_shape,
    source_positions,
)

_RESAMPLINGS = ("tf.ResizeBicubic", "tf.ResizeArea", "tf.ScaleAndTranslate")
_BICUBIC_STEPS = 1024
"""TensorFlow looks its bicubic weights up in a table, so positions are rounded to this grid."""
_LEAST_TOTAL = 1000 * float(np.finfo(np.float32).tiny)
_LANCZOS_FLAT = 1e-3

shape_rule(*_RESAMPLINGS)(resize_shape)


class _Filter(NamedTuple):
    """A weight for each distance from the sampled position, computed now and in a graph."""

    radius: float
    evaluate: Callable[[Array], Computed]
    build: Callable[[TfBuilder, Value], Value]


def _piecewise(*pieces: Sequence[float]) -> _Filter:
    """A polynomial, highest power first, for each unit of distance."""

    def evaluate(x: Array) -> Computed:
        reaches = [x < end for end in range(1, len(pieces) + 1)]
        return np.select(reaches, [np.polyval(piece, x) for piece in pieces])

    def build(tf: TfBuilder, x: Value) -> Value:
        weight = tf.const(0.0)
        for end, piece in reversed(list(enumerate(pieces, 1))):
            weight = tf.SelectV2(tf.Less(x, end), power_series(tf, piece[::-1], x), weight)
        return weight

    return _Filter(len(pieces), evaluate, build)


def _cubic(a: float) -> _Filter:
    return _piecewise([a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a])


def _lanczos(radius: int) -> _Filter:
    def evaluate(x: Array) -> Computed:
        return np.select([x <= _LANCZOS_FLAT, x <= radius], [1, np.sinc(x) * np.sinc(x / radius)])

    def build(tf: TfBuilder, x: Value) -> Value:
        fast, slow = tf.Mul(x, math.pi), tf.Mul(x, math.pi / radius)
        weight = tf.RealDiv(tf.Mul(tf.Sin(fast), tf.Sin(slow)), tf.Mul(fast, slow))
        weight = tf.SelectV2(tf.LessEqual(x, radius), weight, 0)
        return tf.SelectV2(tf.LessEqual(x, _LANCZOS_FLAT), 1, weight)

    return _Filter(radius, evaluate, build)


_FILTERS = {
    "box": _Filter(
        1,
        lambda x: (np.sign(0.5 - x) + 1) / 2,
        lambda tf, x: tf.Mul(tf.AddV2(tf.Sign(tf.Sub(0.5, x)), 1), 0.5),
    ),
    "gaussian": _Filter(
        1.5,
        lambda x: np.where(x < 1.5, np.exp(-2 * x * x), 0),
        lambda tf, x: tf.SelectV2(tf.Less(x, 1.5), tf.Exp(tf.Mul(tf.Square(x), -2)), 0),
    ),
    "keyscubic": _cubic(-0.5),
    "mitchellcubic": _piecewise([7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9]),
    "triangle": _piecewise([-1, 1]),
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
}


def _named_filter(op: Op) -> _Filter:
    if (name := attribute(op, "kernel_type").lower()) not in _FILTERS:
        raise ValueError(f"there is no kernel '{name}'")
    return _FILTERS[name]


def _bicubic_filter(half_pixel_centers: bool) -> _Filter:
    return _cubic(-0.5 if half_pixel_centers else -0.75)


def _normalized(weights: Array) -> Array:
    total = weights.sum(1, keepdims=True)
    return np.where(np.abs(total) >= _LEAST_TOTAL, weights / total, 0)


def _weighted(images: Array, axis: int, taps: Array, weights: Array) -> Array:
    """Taps and weights have a row for each output pixel. A tap beyond an edge repeats the edge."""
    terms = (
        images.take(tap.astype(int), axis, mode="clip")
        * weight.astype(np.float32).reshape(-1, *[1] * (3 - axis))
        for tap, weight in zip(taps.T, weights.T, strict=True)
    )
    return np.asarray(sum(terms), np.float32)


@evaluation("tf.ResizeBicubic")
def resize_bicubic(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    for axis, new in enumerate(size.tolist(), 1):
        old = images.shape[axis]
        at = source_positions(old, new, align_corners, half_pixel_centers)[:, None]
        at -= half_pixel_centers / 2
        taps = np.floor(at) + np.arange(-1, 3)
        distances = np.abs(taps - np.rint(at * _BICUBIC_STEPS) / _BICUBIC_STEPS)
        weights = _bicubic_filter(half_pixel_centers).evaluate(distances)
        if half_pixel_centers:
            weights = _normalized(weights * ((taps >= 0) & (taps < old)))
        images = _weighted(images, axis, taps, weights)
    return images


@evaluation("tf.ResizeArea")
def resize_area(images: Array, size: Array, *, align_corners: bool) -> Array:
    for axis, new in enumerate(size.tolist(), 1):
        scale = resize_scale(images.shape[axis], new, align_corners)
        edges = np.arange(new + 1, dtype=np.float32)[:, None] * scale
        taps = np.floor(edges[:-1]) + np.arange(math.ceil(scale) + 1)
        covered = np.minimum(taps + 1, edges[1:]) - np.maximum(taps, edges[:-1])
        images = _weighted(images, axis, taps, np.maximum(covered, 0) / scale)
    return images


@evaluation("tf.ScaleAndTranslate")
def scale_and_translate(
    images: Array, size: Array, scales: Array, shifts: Array, *, op: Op, antialias: bool
) -> Array:
    if min(*size, *scales, *images.shape[1:3]) <= 0:
        raise ValueError("sizes and scales must be positive")
    kernel = _named_filter(op)
    for axis, (new, step, shift) in enumerate(zip(size, 1 / scales, shifts, strict=True), 1):
        old, stretch = images.shape[axis], max(step, np.float32(1)) if antialias else np.float32(1)
        at = (np.arange(new, dtype=np.float32)[:, None] + 0.5) * step - step * shift
        reach = kernel.radius * stretch
        offsets = np.arange(min(2 * math.ceil(reach) + 1, old), dtype=np.float32)
        taps = np.maximum(np.ceil(at - reach - 0.5), 0) + offsets
        weights = kernel.evaluate(np.abs((taps + 0.5 - at) * (1 / stretch)))
        weights = _normalized(weights * ((taps < old) & (at >= 0) & (at <= old)))
        images = _weighted(images, axis, taps, weights)
    return images


def _counting(tf: TfBuilder, count: Value) -> Value:
    return tf.cast(tf.Range(0, tf.cast(count, types.i32), 1), types.f32)


def _build_normalized(tf: TfBuilder, weights: Value, counts: Value) -> Value:
    weights = tf.SelectV2(counts, weights, 0)
    total = tf.Sum(weights, 1, keep_dims=True)
    return tf.SelectV2(tf.Less(tf.Abs(total), _LEAST_TOTAL), 0, tf.RealDiv(weights, total))


def _is_between(tf: TfBuilder, x: Value, last: Value) -> Value:
    return tf.LogicalAnd(tf.GreaterEqual(x, 0), tf.LessEqual(x, last))


def _pixels(tf: TfBuilder, count: Size) -> Value:
    return tf.ExpandDims(tf.cast(tf.Range(0, count, 1), types.f32), 1)


def bicubic_taps(tf: TfBuilder, op: Op, axis: int, old: Value, new: Size) -> tuple[Value, Value]:
    is_centered = attribute(op, "half_pixel_centers")
    at = tf.ExpandDims(tf.Sub(build_positions(tf, op, old, new), is_centered / 2), 1)
    taps = tf.AddV2(tf.Floor(at), [-1, 0, 1, 2])
    at = tf.RealDiv(tf.Round(tf.Mul(at, _BICUBIC_STEPS)), _BICUBIC_STEPS)
    weights = _bicubic_filter(is_centered).build(tf, tf.Abs(tf.Sub(taps, at)))
    if is_centered:
        weights = _build_normalized(tf, weights, _is_between(tf, taps, tf.Sub(old, 1)))
    return taps, weights


def _area_taps(tf: TfBuilder, op: Op, axis: int, old: Value, new: Size) -> tuple[Value, Value]:
    scale, pixels = build_scale(tf, op, axis), _pixels(tf, new)
    start, end = tf.Mul(pixels, scale), tf.Mul(tf.AddV2(pixels, 1), scale)
    taps = tf.AddV2(tf.Floor(start), _counting(tf, tf.AddV2(tf.Ceil(scale), 1)))
    covered = tf.Sub(tf.Minimum(tf.AddV2(taps, 1), end), tf.Maximum(taps, start))
    return taps, tf.RealDiv(tf.Maximum(covered, 0), scale)


def filter_taps(tf: TfBuilder, op: Op, axis: int, old: Value, new: Size) -> tuple[Value, Value]:
    scale, shift = (tf.GatherV2(pair, axis - 1, 0) for pair in op.operands[2:])
    kernel, step = _named_filter(op), tf.RealDiv(1, scale)
    stretch = tf.Maximum(step, 1) if attribute(op, "antialias") else tf.const(1.0)
    at = tf.Sub(tf.Mul(tf.AddV2(_pixels(tf, new), 0.5), step), tf.Mul(step, shift))
    reach = tf.Mul(stretch, kernel.radius)
    offsets = _counting(tf, tf.Minimum(tf.AddV2(tf.Mul(tf.Ceil(reach), 2), 1), old))
    taps = tf.AddV2(tf.Maximum(tf.Ceil(tf.Sub(tf.Sub(at, reach), 0.5)), 0), offsets)
    distances = tf.Abs(tf.Mul(tf.Sub(tf.AddV2(taps, 0.5), at), tf.RealDiv(1, stretch)))
    counts = tf.LogicalAnd(tf.Less(taps, old), _is_between(tf, at, old))
    return taps, _build_normalized(tf, kernel.build(tf, distances), counts)


_TAPS = dict(zip(_RESAMPLINGS, (bicubic_taps, _area_taps, filter_taps), strict=True))


@decomposition(*_RESAMPLINGS)
def resampling_as_weighted_gathers(tf: TfBuilder, op: Op) -> Outcome:
    """With fixed sizes, the taps and the weights fold to constants."""
    images, size = tf.cast(op.operands[0], types.f32), op.operands[1]
    for axis in (1, 2):
        old = tf.Cast(tf.size(op.operands[0], axis), DstT=types.f32)
        taps, weights = _TAPS[op.name](tf, op, axis, old, tf.GatherV2(size, axis - 1, 0))
        taps = tf.cast(tf.ClipByValue(taps, 0, tf.Sub(old, 1)), types.i32)
        for _ in range(axis, 3):
            weights = tf.ExpandDims(weights, -1)
        images = tf.Sum(tf.Mul(tf.GatherV2(images, taps, axis), weights), axis + 1)
    return images
