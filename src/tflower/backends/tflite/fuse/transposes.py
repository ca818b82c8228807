"""Moves transposes later, until they meet their inverses.

TFLite's convolutions have their channels last, so a model in NCHW has a transpose on each side of
each one. Once the ops between two convolutions work on the untransposed data, the pair cancels.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.backends.tflite.builder import PREPARATIONS, TRANSPOSES, TflBuilder
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.core.shapes import inverse_permutation
from tflower.ops.core.windows import in_layout
from tflower.ops.math.reduction import REDUCTIONS, reduced_axes


def _movable(operands: Sequence[Value]) -> list[int]:
    """The permutation of the first operand whose transpose is worth moving."""
    for x in operands:
        if (transpose := x.producer("tf.Transpose")) and x.rank > 1:
            axes = [axis % x.rank for axis in transpose.operands[1].ints()]
            # Moving a shared transpose may copy it. That pays only where a convolution follows.
            if len(x.users) == 1 or (x.rank > 2 and tuple(axes) == in_layout(range(x.rank), True)):
                return axes
    raise Unknown("")


def _renumbered(axes: Sequence[int]) -> list[int]:
    """Some of a permutation's axes as a permutation of their own."""
    return [sorted(axes).index(axis) for axis in axes]


def _untransposed(tf: TflBuilder, x: Value, axes: list[int]) -> Value:
    """What gives `x`, broadcast to as many axes, when transposed. It must cost no transpose."""
    transpose = x.producer("tf.Transpose")
    if transpose and [axis % x.rank for axis in transpose.operands[1].ints()] == axes:
        return transpose.operands[0]
    if not x.rank:
        return x
    if x.rank > len(axes):
        raise Unknown("")
    shape, inverse = (1,) * (len(axes) - x.rank) + x.shape, inverse_permutation(axes)
    if x.constant is not None:
        return tf.Transpose(tf.reshape(x, shape), inverse)
    if (moved := [axis for axis in inverse if shape[axis] != 1]) != sorted(moved):
        raise Unknown("")
    return tf.reshape(x, tuple(shape[axis] for axis in inverse))


@PREPARATIONS.on(*ELEMENT_WISE, priority=TRANSPOSES)
def past_element_wise(tf: TflBuilder, op: Op) -> Outcome:
    """Before: add(transpose(%x), transpose(%y))
    After:  transpose(add(%x, %y))
    """
    if op.result.rank != len(axes := _movable(op.operands)):
        return NO_MATCH
    if any(x.dtype.is_complex for x in (*op.operands, op.result)):
        return NearMiss("complex numbers are transposed as their parts, which would undo this")
    return tf.Transpose(*tf.rebuild(op, *(_untransposed(tf, x, axes) for x in op.operands)), axes)


@PREPARATIONS.on("tf.Pad", "tf.PadV2", "tf.MirrorPad", priority=TRANSPOSES)
def past_padding(tf: TflBuilder, op: Op) -> Outcome:
    x, paddings, *value = op.operands
    axes = _movable([x])
    paddings = tf.GatherV2(paddings, inverse_permutation(axes), 0)
    return tf.Transpose(*tf.rebuild(op, _untransposed(tf, x, axes), paddings, *value), axes)


@PREPARATIONS.on("tf.ConcatV2", priority=TRANSPOSES)
def past_concat(tf: TflBuilder, op: Op) -> Outcome:
    *parts, axis = op.operands
    axes = _movable(parts)
    joined = tf.ConcatV2([_untransposed(tf, x, axes) for x in parts], axes[axis.item()])
    return tf.Transpose(joined, axes)


@PREPARATIONS.on(*REDUCTIONS, priority=TRANSPOSES)
def past_reduction(tf: TflBuilder, op: Op) -> Outcome:
    x, given = op.operands
    axes = _movable([x])
    reduced = sorted(axes[axis] for axis in reduced_axes(given.array(), x.rank))
    [result] = tf.rebuild(op, _untransposed(tf, x, axes), tf.const(np.array(reduced, np.int32)))
    if not attribute(op, "keep_dims"):
        axes = _renumbered([axis for axis in axes if axis not in reduced])
    return tf.Transpose(result, axes) if axes else result


@PREPARATIONS.on(*RESHAPES, priority=TRANSPOSES)
def past_unit_axes(tf: TflBuilder, op: Op) -> Outcome:
    """Past a reshape that only adds or drops axes of size 1, as those around a 1-D convolution."""
    x, result = op.operands[0], op.result
    axes = _movable([x])
    before, after = ([i for i, size in enumerate(y.shape) if size != 1] for y in (x, result))
    if [x.shape[i] for i in before] != [result.shape[i] for i in after] or len(after) < 2:
        return NearMiss("a transpose passes only a reshape that adds or drops axes of size 1")
    source = _untransposed(tf, x, axes)
    if units := [axis for axis, size in enumerate(source.shape) if size == 1]:
        source = tf.Squeeze(source, squeeze_dims=units)
    order = list(range(result.rank))
    for axis in (axis for axis in order if axis not in after):
        source = tf.ExpandDims(source, axis)
    for axis, place in zip(after, _renumbered([axes[i] for i in before]), strict=True):
        order[axis] = after[place]
    return tf.Transpose(source, order)


@PREPARATIONS.on("tf.Shape", priority=TRANSPOSES)
def shape_before_transpose(tf: TflBuilder, op: Op) -> Outcome:
    """Asking for the shape must not keep a transpose alive."""
    if (transpose := op.operands[0].producer("tf.Transpose")) is None:
        return NO_MATCH
    x, axes = transpose.operands
    return tf.GatherV2(*tf.rebuild(op, x), [axis % x.rank for axis in axes.ints()], 0)
