"""Projective transforms of images, which include rotations, shears and shifts."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.rounding import build_round_away, round_away
from tflower.ops.media.resizing import resize_shape

_WARPS = ("tf.ImageProjectiveTransformV2", "tf.ImageProjectiveTransformV3")


shape_rule(*_WARPS)(lambda images, transforms, size, *filler: resize_shape(images, size))


def _brought_inside(at: Array, length: int, mode: str) -> Array:
    """Where a position beyond the image's edges reads from."""
    if mode == "CONSTANT":
        return at
    if mode == "WRAP":
        laps = np.trunc(at / max(length - 1, 1)) - (at < 0)
        at = np.where((at < 0) | (at > length - 1), at - laps * length, at)
    elif mode == "REFLECT":
        at = np.fmod(at, 2 * length)
        ways = [at + 2 * length, -at - 1, 2 * length - at - 1]
        at = np.select([at < -length, at < 0, at >= length], ways, at)
    return at.clip(0, length - 1)


@evaluation(*_WARPS)
def warp(
    images: Array, transforms: Array, size: Array, filler: Computed = 0,
    *, interpolation: str, fill_mode: str,
) -> Computed:  # fmt: skip
    """Each transform maps an output pixel to the position in its image that it shows."""
    batch, height, width, _ = images.shape
    filler = np.asarray(filler).astype(images.dtype)
    rows, columns = np.indices(size.tolist(), np.float32)
    a0, a1, a2, b0, b1, b2, c0, c1 = transforms.T[:, :, None, None]
    depth = c0 * columns + c1 * rows + 1
    divisor = np.where(depth == 0, 1, depth)
    x = _brought_inside((a0 * columns + a1 * rows + a2) / divisor, width, fill_mode)
    y = _brought_inside((b0 * columns + b1 * rows + b2) / divisor, height, fill_mode)

    def pixels(y: Array, x: Array) -> Array:
        is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        places = (np.where(is_inside, at, 0).astype(int) for at in (y, x))
        found = images[(np.arange(batch)[:, None, None], *places)]
        return np.where(is_inside[..., None], found, filler)

    def blend(at: Array, low: Array, high: Array) -> Computed:
        return (np.floor(at) + 1 - at)[..., None] * low + (at - np.floor(at))[..., None] * high

    if interpolation == "NEAREST":
        result = pixels(round_away(y), round_away(x))
    else:
        top, left = np.floor(y), np.floor(x)
        lines = (blend(x, pixels(row, left), pixels(row, left + 1)) for row in (top, top + 1))
        result = blend(y, *lines)
    return np.where((depth == 0)[..., None], filler, result)


def _build_inside(tf: TfBuilder, at: Value, length: Value, mode: str) -> Value:
    if mode == "CONSTANT":
        return at
    last, is_before = tf.Sub(length, 1), tf.Less(at, 0)
    if mode == "WRAP":
        laps = tf.Sub(tf.TruncateDiv(at, tf.Maximum(last, 1)), tf.cast(is_before, at.dtype))
        is_outside = tf.LogicalOr(is_before, tf.Greater(at, last))
        at = tf.SelectV2(is_outside, tf.Sub(at, tf.Mul(laps, length)), at)
    elif mode == "REFLECT":
        period = tf.Mul(length, 2)
        at = tf.TruncateMod(at, period)
        before = tf.SelectV2(tf.Less(at, tf.Neg(length)), tf.AddV2(at, period), tf.Sub(-1, at))
        after = tf.SelectV2(tf.Less(at, length), at, tf.Sub(tf.Sub(period, at), 1))
        at = tf.SelectV2(tf.Less(at, 0), before, after)
    return tf.ClipByValue(at, 0, last)


@decomposition(*_WARPS)
def warp_as_gathers(tf: TfBuilder, op: Op) -> Outcome:
    images, transforms, size, *given = op.operands
    filler = tf.cast(given[0] if given else tf.const(0), images.dtype)
    batch, height, width, channels = tf.sizes(images)
    rows, columns = (
        tf.Reshape(tf.cast(tf.Range(0, tf.GatherV2(size, axis, 0), 1), types.f32), shape)
        for axis, shape in enumerate(([-1, 1], [1, -1]))
    )
    a0, a1, a2, b0, b1, b2, c0, c1 = tf.call("Split", 1, tf.ExpandDims(transforms, 2), num_split=8)

    def linear(by_column: Value, by_row: Value, offset: Value | int) -> Value:
        return tf.AddV2(tf.AddV2(tf.Mul(by_column, columns), tf.Mul(by_row, rows)), offset)

    depth, mode = linear(c0, c1, 1), attribute(op, "fill_mode")
    lengths = [tf.Cast(length, DstT=types.f32) for length in (height, width)]
    y = _build_inside(tf, tf.DivNoNan(linear(b0, b1, b2), depth), lengths[0], mode)
    x = _build_inside(tf, tf.DivNoNan(linear(a0, a1, a2), depth), lengths[1], mode)
    all_pixels = tf.Reshape(images, [-1, channels])
    first_rows = tf.Reshape(tf.Mul(tf.Range(0, batch, 1), height), [-1, 1, 1])

    def pixels(y: Value, x: Value) -> Value:
        row, column = (
            tf.ClipByValue(at, 0, tf.Sub(n, 1)) for at, n in zip((y, x), lengths, strict=True)
        )
        starts = tf.Mul(tf.AddV2(tf.cast(row, types.i32), first_rows), width)
        found = tf.GatherV2(all_pixels, tf.AddV2(starts, tf.cast(column, types.i32)), 0)
        is_inside = tf.LogicalAnd(tf.Equal(y, row), tf.Equal(x, column))
        return tf.SelectV2(tf.ExpandDims(is_inside, 3), found, filler)

    def blend(at: Value, low: Value, high: Value) -> Value:
        weights = tf.Sub(tf.AddV2(tf.Floor(at), 1), at), tf.Sub(at, tf.Floor(at))
        pairs = zip((low, high), weights, strict=True)
        return tf.AddV2(*(tf.Mul(tf.cast(p, types.f32), tf.ExpandDims(w, 3)) for p, w in pairs))

    if op.attrs["interpolation"] == "NEAREST":
        result = pixels(build_round_away(tf, y), build_round_away(tf, x))
    else:
        top, left = tf.Floor(y), tf.Floor(x)
        lines = (
            blend(x, pixels(row, left), pixels(row, tf.AddV2(left, 1)))
            for row in (top, tf.AddV2(top, 1))
        )
        result = tf.cast(blend(y, *lines), images.dtype)
    return tf.SelectV2(tf.ExpandDims(tf.Equal(depth, 0), 3), filler, result)
