"""Other ways to compute the same values, which XNNPACK runs faster."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, per_channel, require_open, window_of
from tflower.backends.tflite.speedups.convolutions import (
    channel_wise,
    first_window,
    framed,
    is_pointwise,
)
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.constants import SMALL
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, RuleSet
from tflower.ops.math.affine import require_movable

FASTER_FORMS: RuleSet[TflBuilder] = RuleSet()

_MOST_DEPTHWISE_TAPS = 25
"""Above this, XNNPACK runs a general convolution for each channel, in one lane of its vectors."""
_FEWEST_CHANNELS = 8
"""Depthwise kernels fill their vectors with channels."""
_MANY_PIXELS = 1 << 12


def _tiles(height: int, width: int) -> Iterator[tuple[list[int], list[int]]]:
    """The corner and the size of each of the fewest tiles that cover a depthwise window."""
    choices = [(rows, _MOST_DEPTHWISE_TAPS // rows) for rows in range(1, _MOST_DEPTHWISE_TAPS + 1)]
    rows, columns = min(choices, key=lambda t: math.ceil(height / t[0]) * math.ceil(width / t[1]))
    for top, left in itertools.product(range(0, height, rows), range(0, width, columns)):
        yield [top, left], [min(rows, height - top), min(columns, width - left)]


@FASTER_FORMS.on("tfl.depthwise_conv_2d")
def split_large_window(tf: TflBuilder, conv: Op) -> Outcome:
    """Before: depthwise(%x, %w)
    After:  depthwise(%x, top of %w) + depthwise(%x further down, rest of %w)
    """
    (x, weights, bias), window = conv.operands, window_of(conv)
    _, height, width, channels = weights.static_shape
    if height * width <= _MOST_DEPTHWISE_TAPS or weights.constant is None:
        return NO_MATCH
    if x.shape[3] != channels or channels < _FEWEST_CHANNELS:
        return NearMiss("the depthwise kernels would not run the pieces well")
    images, outputs = (np.array([y.size_of(1), y.size_of(2)]) for y in (x, conv.result))
    if not outputs.all():
        return NearMiss("its result is empty")
    pieces = []
    for corner, size in _tiles(height, width):
        starts = first_window(conv) + np.multiply(corner, window.dilations)
        stops = starts + (outputs - 1) * window.strides + replace(window, sizes=tuple(size)).spans
        if (starts >= images).any() or (stops <= 0).any():
            continue  # It would read nothing but padding.
        taps = tf.Slice(weights, [0, *corner, 0], [1, *size, channels])
        operands = {0: framed(tf, x, starts, stops), 1: taps, 2: bias}
        pieces.append(tf.revised(conv, operands, conv.result, padding="VALID", **NO_ACTIVATION))
        bias = tf.const(np.zeros(channels, np.float32))
    if not pieces:
        return NearMiss("it reads nothing but padding")
    total = functools.reduce(lambda a, b: tf.tfl("add", a, b, like=a, **NO_ACTIVATION), pieces)
    assert total.op is not None
    total.op.attrs |= conv.pick(ACTIVATION)
    return total


@FASTER_FORMS.on("tfl.add", commutative=True)
def scale_and_shift_at_once(tf: TflBuilder, add: Op, scaled: Value, addend: Value) -> Outcome:
    """For a batch norm that no layer can take in: one pass over the images, where there were three.

    Before: tfl.add(tfl.mul(%x, %a), %b) {RELU}
    After:  depthwise(%x, %a, %b) {RELU}
    """
    mul = scaled.sole_producer("tfl.mul")
    if mul is None or mul.attrs[ACTIVATION] != "NONE":
        return NO_MATCH
    x, factor = mul.operands
    if x.rank != 4 or not x.size_of(1) * x.size_of(2) or x.size_of(3) < _FEWEST_CHANNELS:
        return NO_MATCH
    scale, shift = per_channel(factor, x), per_channel(addend, x)
    if scale is None or shift is None:
        return NearMiss("the constants are not one float for each channel")
    require_movable(add)
    return channel_wise(tf, x, scale, shift, x.tensor_type, activation=add.attrs[ACTIVATION])


@FASTER_FORMS.on("tfl.add", commutative=True)
def center_before_scaling(tf: TflBuilder, add: Op, scaled: Value, addend: Value) -> Outcome:
    """A layer norm's scale is as large as its input, and its variance often has the difference.

    Before: %x * %scale + (%offset - mean(%x) * %scale)
    After:  (%x - mean(%x)) * %scale + %offset
    """
    mul, sub = scaled.sole_producer("tfl.mul"), addend.sole_producer("tfl.sub")
    if not mul or not sub or not (mean_mul := sub.operands[1].sole_producer("tfl.mul")):
        return NO_MATCH
    for (x, scale), (mean, same) in itertools.product(
        *(itertools.permutations(op.operands) for op in (mul, mean_mul))
    ):
        if scale is same and (average := mean.producer("tfl.mean")) and average.operands[0] is x:
            break
    else:
        return NO_MATCH
    if any(op.attrs[ACTIVATION] != "NONE" for op in (mul, sub, mean_mul)):
        return NearMiss("a step is clamped")
    if x.dtype is not types.f32 or not x.shape == scale.shape == scaled.shape == addend.shape:
        return NearMiss("the scale is smaller than the input, so the shift is cheap")
    centered = _difference(x, mean, before=add) or tf.revised(sub, {0: x, 1: mean}, scaled)
    product = tf.revised(mul, {0: centered, 1: scale}, scaled)
    return tf.revised(add, {0: product, 1: sub.operands[0]}, add.result)


def _difference(x: Value, y: Value, before: Op) -> Value | None:
    op = before.previous
    while op and op is not y.op:
        if op.name == "tfl.sub" and [*op.operands] == [x, y] and op.attrs[ACTIVATION] == "NONE":
            return op.result
        op = op.previous
    return None


@FASTER_FORMS.on("tfl.average_pool_2d")
def pool_first(tf: TflBuilder, pool: Op) -> Outcome:
    """Before: average_pool(conv(%x, 1x1 window))
    After:  conv(average_pool(%x), 1x1 window)
    """
    conv = pool.operands[0].producer(*LAYERS)
    if conv is None or not is_pointwise(conv) or window_of(conv).strides != (1, 1):
        return NO_MATCH
    require_open(conv)
    if pool.attrs["stride_h"] == pool.attrs["stride_w"] == 1:
        return NearMiss("it leaves as many pixels")
    if conv.result.size_of(3) < _FEWEST_CHANNELS:
        return NearMiss("pooling the input could cost more than the convolution does")
    x = conv.operands[0]
    like = x.tensor_type.with_shape((*pool.result.shape[:3], x.shape[3]))
    pooled = tf.revised(pool, {0: x}, like, **NO_ACTIVATION)
    return tf.revised(conv, {0: pooled}, pool.result, **pool.pick(ACTIVATION))


@FASTER_FORMS.on("tfl.softmax")
def drop_shift_before_softmax(tf: TflBuilder, softmax: Op) -> Outcome:
    """Adding one number to every score changes nothing, unless it is so large as to round them."""
    add = softmax.operands[0].producer("tfl.add")
    if add is None or add.attrs[ACTIVATION] != "NONE":
        return NO_MATCH
    scores, shift = add.operands[0], add.operands[1].filled_with()
    if shift is None or not abs(shift) <= 1 or scores.shape != add.result.shape:
        return NearMiss("the addend is not one small number")
    return tf.revised(softmax, {0: scores}, softmax.result)


@FASTER_FORMS.on("tfl.add", "tfl.sub", "tfl.mul", "tfl.div")
def broadcast_repeated_rows(tf: TflBuilder, op: Op) -> Outcome:
    """A constant that repeats one row, as a folded lookup of one token does, is stored once."""
    x, constant = op.operands
    stored = constant.constant
    if stored is None or stored.size <= SMALL or x.dtype is not types.f32:
        return NO_MATCH
    if stored.size == stored.shape[-1] or x.shape != op.result.shape:
        return NearMiss("the constant is one row, or the result takes its shape from it")
    rows = stored.array().reshape(-1, stored.shape[-1])
    if any(row.tobytes() != rows[0].tobytes() for row in rows):
        return NearMiss("its rows differ")
    return tf.revised(op, {1: tf.const(rows[0].copy())}, op.result)


@FASTER_FORMS.on("tfl.add", "tfl.sub", "tfl.mul", "tfl.div")
def widen_colours(tf: TflBuilder, op: Op) -> Outcome:
    """XNNPACK calls its kernel once for each repetition of a constant, so one should span a row."""
    x, constant = op.operands
    if constant.constant is None or x.rank != 4 or not 1 < x.size_of(3) < _FEWEST_CHANNELS:
        return NO_MATCH
    if constant.constant.size == 1 or (colours := per_channel(constant, x)) is None:
        return NO_MATCH
    height, width = x.size_of(1), x.size_of(2)
    if height * width < _MANY_PIXELS or not len(colours) < width * len(colours) <= SMALL:
        return NearMiss("the image is small, or a row of it is too short or too long")
    return tf.revised(op, {1: tf.const(np.tile(colours, (1, 1, width, 1)))}, op.result)
