"""Patches of images, and the ops that are reductions over each patch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape, product
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Size, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import merged, sizes_in, with_rank
from tflower.ops.core.windows import Window, spatial
from tflower.ops.math.reduction import lowest
from tflower.ops.nn.pooling import pool_shape, pool_window

_EXTRACTIONS = ("tf.ExtractImagePatches", "tf.ExtractVolumePatches")


def _extraction_window(op: Op) -> Window:
    return Window.of(op, spatial(op, "ksizes"))


@shape_rule(*_EXTRACTIONS)
def patches_shape(x: Value, *, op: Op) -> Shape:
    window = _extraction_window(op)
    batch, *sizes, channels = with_rank(x, len(window.sizes) + 2)
    return (batch, *window.output_sizes(sizes), product(window.sizes) * channels)


@evaluation(*_EXTRACTIONS)
def extract_patches(x: Array, *, op: Op) -> Array:
    patches = _extraction_window(op).patches(x)
    return patches.reshape(*patches.shape[: x.ndim - 1], math.prod(patches.shape[x.ndim - 1 :]))


def margins_for(
    tf: TfBuilder, lengths: Sequence[Size], window: Window, reaches: Sequence[Size] = ()
) -> list[list[Size]]:
    """The padding before and after axes of these lengths, computed at run time if it must be.

    A window whose size is not fixed needs `reaches`: the distances from its first tap to its last.
    """
    known = [length if isinstance(length, int) else sizes_in(length)[0] for length in lengths]
    if (pairs := window.paddings(known)) is not None:
        return [list(pair) for pair in pairs]
    margins: list[list[Size]] = []
    distances: Sequence[Any] = reaches or [span - 1 for span in window.spans]
    for length, reach, stride in zip(lengths, distances, window.strides, strict=True):
        after_last_start = tf.FloorMod(tf.Sub(length, 1), stride)
        needed = tf.Maximum(tf.Sub(reach, after_last_start), 0)
        before = tf.FloorDiv(needed, 2)
        margins.append([before, tf.Sub(needed, before)])
    return margins


def build_margins(tf: TfBuilder, x: Value, window: Window) -> list[list[Size]]:
    return margins_for(tf, tf.sizes(x)[1:-1], window)


def gather_patches(tf: TfBuilder, x: Value, window: Window, filler: Any) -> Value:
    """With the positions in the window and the channels joined in the last axis."""
    x = tf.PadV2(x, [[0, 0], *build_margins(tf, x, window), [0, 0]], filler)
    for axis in range(x.rank - 2, 0, -1):
        span, stride = window.spans[axis - 1], window.strides[axis - 1]
        count = tf.FloorDiv(tf.AddV2(tf.size(x, axis), stride - span), stride)
        starts = tf.Mul(tf.Range(0, count, 1), stride)
        offsets = tf.Range(0, span, window.dilations[axis - 1])
        x = tf.GatherV2(x, tf.AddV2(tf.ExpandDims(starts, 1), offsets), axis)
        others = [other for other in range(x.rank - 1) if other != axis + 1]
        x = tf.Transpose(x, [*others, axis + 1, x.rank - 1])
        *outer, taps, channels = tf.sizes(x)
        x = tf.Reshape(x, [*outer, tf.product([taps, channels])])
    return x


def stacked_patches(tf: TfBuilder, x: Value, window: Window, filler: Any) -> Value:
    """Indexed by batch, output position, position in the window as one axis, and channel."""
    patches = gather_patches(tf, x, window, filler)
    return tf.Reshape(patches, [*tf.sizes(patches)[:-1], product(window.sizes), tf.size(x, -1)])


@decomposition(*_EXTRACTIONS)
def patches_as_gathers(tf: TfBuilder, op: Op) -> Outcome:
    [x], window = op.operands, _extraction_window(op)
    side = window.strides[0]
    is_tiling = {*window.sizes, *window.spans, *window.strides} == {side} and x.rank == 4
    if is_tiling and side > 1 and all(size % side == 0 for size in x.shape[1:3]):
        return tf.SpaceToDepth(x, block_size=side)
    return gather_patches(tf, x, window, 0)


def _least(dtype: np.dtype[Any]) -> Any:
    """What TensorFlow gives for a window that lies wholly in the padding."""
    return lowest(dtype) if dtype.kind in "iu" else np.finfo(np.float32).min


@shape_rule("tf.Dilation2D")
def dilation_shape(x: Value, weights: Value, *, op: Op) -> Shape:
    (batch, *sizes, channels), (*window, depth) = with_rank(x, 4), with_rank(weights, 3)
    channels = merged(channels, depth, "channel counts")
    return (batch, *Window.of(op, window).output_sizes(sizes), channels)


@evaluation("tf.Dilation2D")
def dilate(x: Array, weights: Array, *, op: Op) -> Computed:
    window = Window.of(op, weights.shape[:2])
    is_inside = window.patches(np.ones((1, *x.shape[1:3], 1), bool))
    return (window.patches(x) + weights).max((3, 4), initial=_least(x.dtype), where=is_inside)


@decomposition("tf.Dilation2D")
def dilation_as_maximum(tf: TfBuilder, op: Op) -> Outcome:
    x, weights = op.operands
    window, least = Window.of(op, [weights.size_of(0), weights.size_of(1)]), _least(x.dtype.numpy)
    weights = tf.Reshape(weights, [product(window.sizes), -1])
    sums = tf.AddV2(stacked_patches(tf, x, window, least), weights)
    if x.dtype.is_integer and window.padding == "SAME":
        # A negative weight would wrap the padding around to a large number.
        ones = tf.Fill([1, tf.size(x, 1), tf.size(x, 2), 1], 1)
        is_inside = tf.Equal(gather_patches(tf, ones, window, 0), 1)
        sums = tf.SelectV2(tf.ExpandDims(is_inside, 4), sums, least)
    return tf.Max(sums, 3)


@decomposition("tf.MaxPool")
def max_pool_of_integers(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if not x.dtype.is_integer or attribute(op, "data_format") != "NHWC":
        return NO_MATCH
    return tf.Max(stacked_patches(tf, x, pool_window(op), lowest(x.dtype.numpy)), 3)


@shape_rule("tf.MaxPoolWithArgmax")
def argmax_pool_shape(x: Value, *, op: Op) -> list[Shape]:
    return [pool_shape(x, op=op)] * 2


def winners(
    x: Array, window: Window, with_batch: bool = True, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Each window's largest element, its place in the flattened image or batch, and its tap.

    Of equal elements, the first wins. Each tap's weight is added before they are compared.
    """
    whole = x.shape if with_batch else (1, *x.shape[1:])
    shape: Any = (len(x), *window.output_sizes(x.shape[1:-1]), x.shape[-1])
    padded, places = window.pad(x), window.pad(np.arange(math.prod(whole)).reshape(whole), -1)
    largest, where, taps = np.zeros(shape, x.dtype), np.full(shape, -1), np.zeros(shape, int)
    for number, (tap, seen) in enumerate(window.taps(x.shape[1:-1])):
        values = padded[seen] if weights is None else padded[seen] + weights[tap]
        wins = (places[seen] >= 0) & ((where < 0) | (values > largest))
        for kept, new in ((largest, values), (where, places[seen]), (taps, number)):
            np.copyto(kept, new, where=wins)
    return largest, where, taps


@evaluation("tf.MaxPoolWithArgmax")
def max_pool_with_argmax(x: Array, *, op: Op, include_batch_in_index: bool) -> list[Array]:
    return list(winners(x, pool_window(op), include_batch_in_index)[:2])


def winning_taps(tf: TfBuilder, x: Value, window: Window, weights: Value | None = None) -> Value:
    """For each window, the number of the first tap that sees its largest element."""
    patches = stacked_patches(tf, x, window, lowest(x.dtype.numpy))
    if weights is not None:
        patches = tf.AddV2(patches, tf.Reshape(weights, [product(window.sizes), -1]))
    return tf.ArgMax(patches, x.rank - 1, output_type=types.i32)


def places_of_taps(
    tf: TfBuilder, x: Value, window: Window, taps: Value, with_batch: bool = True
) -> Value:
    """Where, in the flattened image or batch, the tap that each window chose reads."""
    last = x.rank - 1

    def counting(axis: int) -> Value:
        return tf.Reshape(tf.Range(0, tf.size(taps, axis), 1), [-1] + [1] * (last - axis))

    place = counting(0) if with_batch else tf.const(0)
    for axis, (before, _) in enumerate(build_margins(tf, x, window), 1):
        offset = tf.FloorDiv(taps, product(window.sizes[axis:])) if axis < last - 1 else taps
        offset = tf.FloorMod(offset, window.sizes[axis - 1]) if axis > 1 else offset
        starts = tf.Sub(tf.Mul(counting(axis), window.strides[axis - 1]), before)
        # Padding wins only a tie, and then the first element of the image does as well.
        position = tf.Maximum(tf.AddV2(tf.Mul(offset, window.dilations[axis - 1]), starts), 0)
        place = tf.AddV2(position, tf.Mul(place, tf.size(x, axis)))
    return tf.AddV2(tf.Mul(place, tf.size(x, last)), counting(last))


@decomposition("tf.MaxPoolWithArgmax")
def argmax_pool_as_argmax(tf: TfBuilder, op: Op) -> Outcome:
    [x], window = op.operands, pool_window(op)
    with_batch = attribute(op, "include_batch_in_index")
    place = places_of_taps(tf, x, window, winning_taps(tf, x, window), with_batch)
    largest = tf.MaxPool(x, **op.pick("ksize", "strides", "padding"))
    return [largest, tf.cast(place, op.results[1].dtype)]
