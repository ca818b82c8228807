"""Crops of boxes, resampled to one size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import merged, sizes_in, with_rank


@shape_rule("tf.CropAndResize")
def crop_shape(images: Value, boxes: Value, owners: Value, size: Value) -> Shape:
    count = merged(with_rank(boxes, 2)[0], with_rank(owners, 1)[0], "box counts")
    merged(with_rank(boxes, 2)[1], 4, "counts of a box's coordinates")
    return (count, *(sizes_in(size) if size.is_static else (ANY, ANY)), with_rank(images, 4)[3])


def _positions(start: Array, end: Array, last: int, count: int) -> Computed:
    """Rounded as TensorFlow rounds them, which decides whether a box's edge is in the image."""
    if count == 1:
        return (0.5 * (start + end) * last)[:, None]
    step = (end - start) * last / (count - 1)
    return (start * last)[:, None] + np.arange(count, dtype=np.float32) * step[:, None]


@evaluation("tf.CropAndResize")
def crop_and_resize(
    images: Array, boxes: Array, owners: Array, size: Array,
    *, method: str, extrapolation_value: float,
) -> Computed:  # fmt: skip
    require_within(owners, len(images))
    if boxes.size and boxes.shape != (len(owners), 4):
        raise ValueError("each box must have four coordinates and one image")
    if min(*size, *images.shape[1:3]) < 1 or not np.isfinite(boxes).all():
        raise ValueError("an image or a crop is empty, or a box is not finite")
    boxes, bottom, right = boxes.reshape(-1, 4), images.shape[1] - 1, images.shape[2] - 1
    y = _positions(boxes[:, 0], boxes[:, 2], bottom, int(size[0]))[:, :, None]
    x = _positions(boxes[:, 1], boxes[:, 3], right, int(size[1]))[:, None, :]
    is_inside = (y >= 0) & (y <= bottom) & (x >= 0) & (x <= right)
    y, x = y.clip(0, bottom), x.clip(0, right)

    def pixels(rows: Array, columns: Array) -> Array:
        found: Array = images[owners[:, None, None], rows.astype(int), columns.astype(int)]
        return found.astype(np.float32, copy=False)

    def between(low: Array, high: Array, at: Array) -> Computed:
        return low + (high - low) * (at - np.floor(at))[..., None]

    if method == "nearest":
        crops = pixels(y.astype(float) + 0.5, x.astype(float) + 0.5)
    else:
        upper, lower = (
            between(pixels(rows, np.floor(x)), pixels(rows, np.ceil(x)), x)
            for rows in (np.floor(y), np.ceil(y))
        )
        crops = between(upper, lower, y)
    return np.where(is_inside[..., None], crops, np.float32(extrapolation_value))


class _Samples(NamedTuple):
    """Where each box is sampled along one axis. Each is indexed by box and sample."""

    low: Value
    high: Value
    fraction: Value
    is_inside: Value


def _samples(tf: TfBuilder, start: Value, end: Value, length: Size, count: Value) -> _Samples:
    last, gaps = (tf.cast(tf.Sub(size, 1), types.f32) for size in (length, count))
    step = tf.RealDiv(tf.Mul(tf.Sub(end, start), last), tf.Maximum(gaps, 1))
    offsets = tf.Mul(step, tf.cast(tf.Range(0, count, 1), types.f32))
    middle = tf.Mul(tf.Mul(tf.AddV2(start, end), 0.5), last)
    at = tf.AddV2(tf.SelectV2(tf.Equal(gaps, 0), middle, tf.Mul(start, last)), offsets)
    clipped = tf.Minimum(tf.Maximum(at, 0), last)
    low, high = tf.Floor(clipped), tf.Ceil(clipped)
    return _Samples(
        tf.cast(low, types.i32),
        tf.cast(high, types.i32),
        tf.Sub(clipped, low),
        tf.Equal(at, clipped),
    )


@decomposition("tf.CropAndResize")
def crop_as_gathers(tf: TfBuilder, op: Op) -> Outcome:
    images, boxes, owners, size = op.operands
    _, height, width, channels = tf.sizes(images)
    top, left, bottom, right = tf.call("Split", 1, boxes, num_split=4)
    rows = _samples(tf, top, bottom, height, tf.GatherV2(size, 0, 0))
    columns = _samples(tf, left, right, width, tf.GatherV2(size, 1, 0))
    all_pixels = tf.Reshape(images, [-1, channels])
    first_rows = tf.ExpandDims(tf.Mul(owners, height), 1)

    def pixels(y: Value, x: Value) -> Value:
        starts = tf.Mul(tf.AddV2(first_rows, y), width)
        places = tf.AddV2(tf.ExpandDims(starts, 2), tf.ExpandDims(x, 1))
        return tf.cast(tf.GatherV2(all_pixels, places, 0), types.f32)

    def nearest(samples: _Samples) -> Value:
        return tf.SelectV2(tf.Less(samples.fraction, 0.5), samples.low, samples.high)

    def between(low: Value, high: Value, fraction: Value, other_axis: int) -> Value:
        fraction = tf.ExpandDims(tf.ExpandDims(fraction, other_axis), 3)
        return tf.AddV2(low, tf.Mul(tf.Sub(high, low), fraction))

    if attribute(op, "method") == "nearest":
        crops = pixels(nearest(rows), nearest(columns))
    else:
        upper, lower = (
            between(pixels(y, columns.low), pixels(y, columns.high), columns.fraction, 1)
            for y in (rows.low, rows.high)
        )
        crops = between(upper, lower, rows.fraction, 2)
    is_inside = tf.LogicalAnd(tf.ExpandDims(rows.is_inside, 2), tf.ExpandDims(columns.is_inside, 1))
    return tf.SelectV2(tf.ExpandDims(is_inside, 3), crops, attribute(op, "extrapolation_value"))
