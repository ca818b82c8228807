"""What gradient rules share. Each helper leaves shape arithmetic only where sizes are unknown."""

from __future__ import annotations

from collections.abc import Callable

from tflower.ir.core import Op, Value
from tflower.ops.builder import TfBuilder
from tflower.ops.registry import Gradients


def shape_of(tf: TfBuilder, x: Value) -> Value:
    """As an int32 vector, which is a constant if the shape is fixed."""
    return tf.Shape(x)


def full_like(tf: TfBuilder, x: Value, number: float) -> Value:
    return tf.Fill(tf.Shape(x), tf.const(number, x.dtype))


def zeros_like(tf: TfBuilder, x: Value) -> Value:
    return full_like(tf, x, 0)


def conjugate(tf: TfBuilder, x: Value) -> Value:
    """TensorFlow's gradient of a holomorphic function is the conjugate of its derivative."""
    return tf.Conj(x) if x.dtype.is_complex else x


def where(tf: TfBuilder, condition: Value, dy: Value) -> Value:
    """`dy` where the condition holds, and zero elsewhere, even if `dy` is not finite there."""
    return tf.SelectV2(condition, dy, tf.const(0, dy.dtype))


def _same_shape(a: Value, b: Value) -> bool:
    return a.has_rank and b.has_rank and a.shape == b.shape


def reshape_like(tf: TfBuilder, dy: Value, x: Value) -> Value:
    if _same_shape(dy, x):
        return dy
    if x.has_rank and 0 not in x.shape and sum(not isinstance(d, int) for d in x.shape) <= 1:
        return tf.reshape(dy, x.shape)
    return tf.Reshape(dy, tf.Shape(x))


def broadcast_like(tf: TfBuilder, dy: Value, x: Value) -> Value:
    return dy if _same_shape(dy, x) else tf.BroadcastTo(dy, tf.Shape(x))


def sum_like(tf: TfBuilder, dy: Value, x: Value) -> Value:
    """Undoes broadcasting: sums `dy` over the axes along which `x` was repeated."""
    if x.has_rank and not x.rank and not dy.has_rank:
        return tf.Sum(tf.Reshape(dy, [-1]), 0)
    if not (x.has_rank and dy.has_rank):
        axes, _ = tf.call("BroadcastGradientArgs", tf.Shape(x), tf.Shape(dy))
        return tf.Reshape(tf.Sum(dy, axes), tf.Shape(x))
    if extra := dy.rank - x.rank:
        dy = tf.Sum(dy, list(range(extra)))
    differing = [axis for axis in range(x.rank) if dy.shape[axis] not in (1, x.shape[axis])]
    if repeated := [axis for axis in differing if x.shape[axis] == 1]:
        dy = tf.Sum(dy, repeated, keep_dims=True)
    for axis in (axis for axis in differing if not isinstance(x.shape[axis], int)):
        dy = _sum_if_repeated(tf, dy, x, axis)
    return dy


def _sum_if_repeated(tf: TfBuilder, dy: Value, x: Value, axis: int) -> Value:
    """Only a run tells whether the size of `x` is 1, so the axis is split into repeats and size."""
    sizes, size = tf.sizes(dy), tf.size(x, axis)
    repeats = tf.FloorDiv(sizes[axis], tf.Maximum(size, 1))
    before, after = sizes[:axis], sizes[axis + 1 :]
    split = tf.Reshape(dy, [tf.product(before), repeats, size, tf.product(after)])
    return tf.Reshape(tf.Sum(split, 1), [*before, size, *after])


def broadcasting(tf: TfBuilder, op: Op, *cotangents: Callable[[], Value] | None) -> Gradients:
    """For an elementwise op, given each operand's cotangent in the shape of the result."""

    def summed(build: Callable[[], Value], x: Value) -> Callable[[], Value]:
        return lambda: sum_like(tf, build(), x)

    return [build and summed(build, x) for build, x in zip(cotangents, op.operands, strict=False)]
