"""Padding."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import ungathered, zeros_like
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import sizes_in, with_rank

_PADS = ("tf.Pad", "tf.PadV2", "tf.MirrorPad")


@shape_rule(*_PADS, "tf.MirrorPadGrad")
def pad_shape(x: Value, paddings: Value, *value: Value, op: Op) -> Shape:
    amounts = [size if op.name in _PADS else -size for size in sizes_in(paddings)]
    axes = zip(with_rank(x, len(amounts) // 2), amounts[::2], amounts[1::2], strict=True)
    return tuple(size + before + after for size, before, after in axes)


@evaluation("tf.Pad", "tf.PadV2")
def pad(x: Array, paddings: Array, value: Array | None = None) -> Array:
    if (paddings < 0).any():
        raise ValueError("a padding is negative")
    axes = list(zip(x.shape, paddings.tolist(), strict=True))
    if not paddings.any():
        return x
    filler = value if value is not None else b"" if x.dtype.hasobject else 0
    result = np.full([size + sum(pair) for size, pair in axes], filler, x.dtype)
    result[tuple(slice(before, before + size) for size, (before, _) in axes)] = x
    return result


@evaluation("tf.MirrorPad")
def mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    if any(
        max(pair) > size - (mode == "REFLECT") and max(pair)
        for size, pair in zip(x.shape, paddings, strict=True)
    ):
        raise ValueError("a padding is longer than what it mirrors")
    return np.pad(x, paddings, "reflect" if mode == "REFLECT" else "symmetric") if x.ndim else x


@simplification(*_PADS)
def drop_idle_pad(tf: TfBuilder, op: Op) -> Outcome:
    return NO_MATCH if any(op.operands[1].ints()) else op.operands[0]


@simplification("tf.PadV2")
def pad_with_zero(tf: TfBuilder, op: Op) -> Outcome:
    return tf.Pad(*op.operands[:2]) if op.operands[2].filled_with() == 0 else NO_MATCH


@simplification("tf.Pad")
def merge_pads(tf: TfBuilder, op: Op) -> Outcome:
    x, paddings = op.operands
    if (inner := x.sole_producer("tf.Pad")) is None:
        return NO_MATCH
    return tf.Pad(inner.operands[0], (paddings.array() + inner.operands[1].array()).tolist())


@gradient("tf.Pad", "tf.PadV2")
def pad_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    x, paddings, *_ = op.operands

    def by_filler() -> Value:
        in_padding = tf.Mul(tf.PadV2(zeros_like(tf, x), paddings, 1), dy)
        return tf.Sum(tf.Reshape(in_padding, [-1]), 0)

    begin = tf.GatherV2(tf.cast(paddings, types.i32), 0, 1)
    return tf.Slice(dy, begin, tf.Shape(x)), None, by_filler


@evaluation("tf.MirrorPadGrad")
def fold_margins(dy: Array, paddings: Array, *, mode: str) -> Array:
    dx = np.zeros(dy.shape - paddings.sum(1), dy.dtype)
    sources = mirror_pad(np.arange(dx.size).reshape(dx.shape), paddings, mode=mode)
    np.add.at(dx.reshape(-1), sources, dy)
    return dx


@decomposition("tf.MirrorPadGrad")
def fold_margins_by_index(tf: TfBuilder, op: Op) -> Outcome:
    dy, paddings = op.operands
    for axis in range(dy.rank):
        pair = tf.GatherV2(tf.cast(paddings, types.i32), [axis], 0)
        if pair.filled_with() != 0:
            length = tf.Sub(tf.size(dy, axis), tf.Sum(pair, [0, 1]))
            sources = tf.MirrorPad(tf.Range(0, length, 1), pair, **op.pick("mode"))
            dy = ungathered(tf, dy, sources, axis, length)
    return dy


@gradient("tf.MirrorPad", "tf.MirrorPadGrad")
def mirror_gradient(tf: TfBuilder, op: Op, dy: Value, *, mode: str) -> Gradients:
    opposite = tf.MirrorPadGrad if op.name == "tf.MirrorPad" else tf.MirrorPad
    return opposite(dy, op.operands[1], mode=mode)
