"""Image resizing."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Size, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule, simplification
from tflower.ops.core.shapes import sizes_in, with_rank


@shape_rule("tf.ResizeBilinear", "tf.ResizeNearestNeighbor")
def resize_shape(images: Value, size: Value, *others: Value) -> Shape:
    batch, _, _, channels = with_rank(images, 4)
    return (batch, *(sizes_in(size) if size.is_static else (ANY, ANY)), channels)


def resize_scale(old: int, new: int, align_corners: bool) -> np.float32:
    """In float32, as TensorFlow computes them: a pixel on a boundary must fall the same way."""
    if min(old, new) < 1:
        raise ValueError("an image is empty")
    aligned = int(align_corners and new > 1)
    return np.float32(old - aligned) / np.float32(new - aligned)


def build_scale(tf: TfBuilder, op: Op, axis: int) -> Value:
    """For one axis of a resize op."""
    images, size = op.operands
    return _scale_between(tf, op, tf.size(images, axis), tf.GatherV2(size, axis - 1, 0))


def _scale_between(tf: TfBuilder, op: Op, old: Size, new: Size) -> Value:
    """`resize_scale`, at run time."""
    old, new = (tf.Cast(length, DstT=types.f32) for length in (old, new))
    aligned = tf.Minimum(tf.Sub(new, 1), 1) if attribute(op, "align_corners") else 0
    return tf.RealDiv(tf.Sub(old, aligned), tf.Sub(new, aligned))


def build_positions(tf: TfBuilder, op: Op, old: Size, new: Size) -> Value:
    """`source_positions`, at run time."""
    pixels = tf.cast(tf.Range(0, new, 1), types.f32)
    pixels = tf.AddV2(pixels, attribute(op, "half_pixel_centers") / 2)
    return tf.Mul(pixels, _scale_between(tf, op, old, new))


def source_positions(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    scale = resize_scale(old, new, align_corners)
    return (np.arange(new, dtype=np.float32) + np.float32(half_pixel_centers / 2)) * scale


def pixels_around(images: Array, axis: int, at: Array) -> tuple[Array, Array, Array]:
    """Those before and after each position on an axis, and how far it is from one to the other."""
    before, after = (
        images.take(edge(at).astype(int), axis, mode="clip") for edge in (np.floor, np.ceil)
    )
    return before, after, (at - np.floor(at)).reshape(-1, *[1] * (3 - axis))


@evaluation("tf.ResizeBilinear")
def resize_bilinear(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    result = images.astype(np.float32, copy=False)
    for axis in (2, 1):
        at = source_positions(
            images.shape[axis], int(size[axis - 1]), align_corners, half_pixel_centers
        )
        low, high, share = pixels_around(result, axis, at - half_pixel_centers / 2)
        result = low + (high - low) * share
    return result


@evaluation("tf.ResizeNearestNeighbor")
def resize_nearest(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    for axis in (1, 2):
        old = images.shape[axis]
        at = source_positions(old, int(size[axis - 1]), align_corners, half_pixel_centers)
        images = images.take(
            np.minimum(np.floor(at.astype(float) + align_corners / 2), old - 1).astype(int), axis
        )
    return images


def nearest_pixels(tf: TfBuilder, op: Op, old: Size, new: Size) -> Value:
    at = tf.AddV2(build_positions(tf, op, old, new), attribute(op, "align_corners") / 2)
    return tf.Minimum(tf.cast(at, types.i32), tf.Sub(old, 1))


@decomposition("tf.ResizeNearestNeighbor")
def nearest_as_gathers(tf: TfBuilder, op: Op) -> Outcome:
    images, size = op.operands
    for axis in (1, 2):
        pixels = nearest_pixels(tf, op, tf.size(images, axis), tf.GatherV2(size, axis - 1, 0))
        images = tf.GatherV2(images, pixels, axis)
    return images


@simplification("tf.ResizeBilinear", "tf.ResizeNearestNeighbor")
def drop_idle_resize(tf: TfBuilder, op: Op) -> Outcome:
    images = op.operands[0]
    return tf.cast(images, op.result.dtype) if images.shape == op.result.shape else NO_MATCH
