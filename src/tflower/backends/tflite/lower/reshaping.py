"""Ops that read or change a tensor's shape, or permute its axes."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import ANY_TYPE, declare, has_axes
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import NO_MATCH, Outcome
from tflower.ops.core.shapes import replaced

declare("broadcast_args", "i32 i64", same_as="BroadcastArgs")
declare(
    "broadcast_to",
    "f32 i8:3 ui8 i16:3 i32 i64 i1 complex<f32>",
    features={2: lambda op: True},
    same_as="BroadcastTo",
)
declare("expand_dims", ANY_TYPE)
declare("reshape", ANY_TYPE)
declare("shape", ANY_TYPE, options="Shape")
declare("squeeze", f"{ANY_TYPE} string:2", options="Squeeze")
declare(
    "transpose",
    "f32 i8:2 ui8 i16:5 i32 i64 i1:3",
    most_axes=6,
    features={4: has_axes(5), 6: has_axes(6)},
)


@LOWERINGS.on("tf.Shape")
def lower_shape(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("shape", *op.operands, like=op.result)


@LOWERINGS.on("tf.Reshape")
def reshape_without_sizes(tf: TflBuilder, op: Op) -> Outcome:
    """Adding or dropping an axis of size 1 needs no target to be computed at run time."""
    (x, target), shape = op.operands, op.result.shape
    if target.constant is not None or op.result.is_static:
        return NO_MATCH
    for axis, size in enumerate(shape):
        if size == 1 and replaced(shape, axis) == x.shape:
            return tf.tfl("expand_dims", x, tf.const(axis), like=op.result)
    ones = tuple(axis for axis, size in enumerate(x.shape) if size == 1)
    for axes in filter(None, [ones, *((axis,) for axis in ones)]):
        if tuple(size for axis, size in enumerate(x.shape) if axis not in axes) == shape:
            return tf.tfl("squeeze", x, like=op.result, squeeze_dims=axes)
    return NO_MATCH


@LOWERINGS.on("tf.Reshape")
def lower_reshape(tf: TflBuilder, op: Op) -> Outcome:
    x, target = op.operands
    target = (
        tf.const(op.result.static_shape, types.i32) if op.result.is_static else tf.int32(target)
    )
    return tf.tfl("reshape", x, tf.reshape(target, (op.result.rank,)), like=op.result)


@LOWERINGS.on("tf.Squeeze")
def lower_squeeze(tf: TflBuilder, op: Op) -> Outcome:
    [x], axes = op.operands, attribute(op, "squeeze_dims")
    # With no axes given, the result's rank depends on the sizes, and LiteRT works it out too.
    result = tf.tfl("squeeze", x, like=x, squeeze_dims=axes)
    result.type = op.result.type
    return result


@LOWERINGS.on("tf.ExpandDims")
def lower_expand_dims(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("expand_dims", op.operands[0], tf.int32(op.operands[1]), like=op.result)


@LOWERINGS.on("tf.Transpose")
def lower_transpose(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    return tf.tfl("transpose", x, tf.FloorMod(tf.int32(axes), op.result.rank), like=op.result)
