"""Ops that overwrite a slice, and XLA's slice at a start that is moved to fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.array.scattering import overwrite_rows
from tflower.ops.array.slicing import MASKS, numpy_index
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import sum_like, zeros_like
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    overwriting_evaluation,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import requested_by, same_shape

shape_rule("tf.TensorStridedSliceUpdate", "tf.XlaDynamicUpdateSlice")(same_shape)


@overwriting_evaluation("tf.TensorStridedSliceUpdate")
def write_slice(x: Array, *rest: Array, op: Op) -> Array:
    x[numpy_index(op, x.ndim, *rest[:3])] = rest[3]
    return x


@evaluation("tf.TensorStridedSliceUpdate")
def update_slice(x: Array, *rest: Array, op: Op) -> Array:
    return write_slice(x.copy(), *rest, op=op)


@decomposition("tf.TensorStridedSliceUpdate")
def update_slice_by_position(tf: TfBuilder, op: Op) -> Outcome:
    x, *bounds, value = op.operands
    positions = tf.Reshape(tf.Range(0, tf.Size(x), 1), tf.Shape(x))
    chosen = tf.StridedSlice(positions, *bounds, **op.pick(*MASKS))
    flat = (tf.Reshape(y, [-1]) for y in (x, chosen, tf.BroadcastTo(value, tf.Shape(chosen))))
    return tf.Reshape(overwrite_rows(tf, *flat), tf.Shape(x))


def _window(whole: Sequence[int], start: Array, sizes: Sequence[int]) -> tuple[Any, ...]:
    """XLA moves a window that sticks out until it fits."""
    if any(size > limit for size, limit in zip(sizes, whole, strict=True)):
        raise ValueError("the window is larger than the tensor")
    begin = np.clip(start, 0, np.subtract(whole, sizes))
    return (*(slice(first, first + size) for first, size in zip(begin, sizes, strict=True)), ...)


@overwriting_evaluation("tf.XlaDynamicUpdateSlice")
def write_window(x: Array, update: Array, start: Array) -> Array:
    x[_window(x.shape, start, update.shape)] = update
    return x


@evaluation("tf.XlaDynamicUpdateSlice")
def update_window(x: Array, update: Array, start: Array) -> Array:
    return write_window(x.copy(), update, start)


shape_rule("tf.XlaDynamicSlice")(requested_by(2))


@evaluation("tf.XlaDynamicSlice")
def read_window(x: Array, start: Array, sizes: Array) -> Computed:
    return x[_window(x.shape, start, sizes.tolist())]


@simplification("tf.XlaDynamicSlice")
def window_as_slice(tf: TfBuilder, op: Op) -> Outcome:
    x, start, sizes = op.operands
    room = tf.Sub(tf.Shape(x, out_type=start.dtype), sizes)
    return tf.Slice(x, tf.Maximum(tf.Minimum(start, room), 0), sizes)


@gradient("tf.TensorStridedSliceUpdate")
def update_slice_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    _, *bounds, value = op.operands
    return (
        lambda: tf.rebuild(op, dy, *bounds, zeros_like(tf, value))[0],
        *[None] * len(bounds),
        lambda: sum_like(tf, tf.StridedSlice(dy, *bounds, **op.pick(*MASKS)), value),
    )


@gradient("tf.XlaDynamicUpdateSlice")
def update_window_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    _, update, start = op.operands
    return (
        lambda: tf.XlaDynamicUpdateSlice(dy, zeros_like(tf, update), start),
        lambda: tf.XlaDynamicSlice(dy, start, tf.Shape(update, out_type=start.dtype)),
    )


@gradient("tf.XlaDynamicSlice")
def window_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.XlaDynamicUpdateSlice(zeros_like(tf, op.operands[0]), dy, op.operands[1])
