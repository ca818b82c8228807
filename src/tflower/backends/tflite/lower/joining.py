"""Ops that join, split, repeat or reverse tensors."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import MOST_DELEGATED_AXES, declare
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import can_be_zero
from tflower.ir.rewrite import NO_MATCH, Outcome

declare("concatenation", "f32 i32 i64 i1", options="Concatenation", most_axes=MOST_DELEGATED_AXES)
declare("pack", "f32 i8:2 ui8 i16:3 i32 i64", options="Pack")
declare("reverse_v2", "f32 i8:3 ui8 i16 i32 i64 i1:2")
declare("split", "f32 i8:2 ui8 i16:4 i32:3", options="Split", data=1, most_axes=MOST_DELEGATED_AXES)
declare("split_v", "f32 i8:2 ui8 i16 i32 i64", options="SplitV", most_axes=MOST_DELEGATED_AXES)
declare("tile", "f32 i32 i64 i8:3 ui8 i1 string:2", same_as="Tile")
declare("unpack", "f32 i8:2 ui8:2 i16:4 i32 i1:3", options="Unpack")


@LOWERINGS.on("tf.ConcatV2")
def lower_concat(tf: TflBuilder, op: Op) -> Outcome:
    *parts, axis = op.operands
    along = axis.item() % op.result.rank
    return tf.tfl("concatenation", *parts, like=op.result, axis=along, **NO_ACTIVATION)


@LOWERINGS.on("tf.Pack")
def lower_pack(tf: TflBuilder, op: Op) -> Outcome:
    axis = attribute(op, "axis") % op.result.rank
    return tf.tfl("pack", *op.operands, like=op.result, axis=axis, values_count=len(op.operands))


@LOWERINGS.on("tf.Unpack")
def unpack_by_splitting(tf: TflBuilder, op: Op) -> Outcome:
    """UNPACK fails on no elements. With the next axis folded in, a split gives the same pieces."""
    [x], count = op.operands, len(op.results)
    axis, shape = attribute(op, "axis") % x.rank, x.shape
    if count <= 2 or axis == x.rank - 1 or shape[axis] != count or x.is_static:
        return NO_MATCH
    folded = tf.reshape(x, (*shape[:axis], count * shape[axis + 1], *shape[axis + 2 :]))
    return tf.call("Split", axis, folded, num_split=count)


@LOWERINGS.on("tf.Unpack")
def lower_unpack(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    axis, count = attribute(op, "axis") % x.rank, len(op.results)
    if x.dtype is types.i64 or any(map(can_be_zero, (*x.shape[:axis], *x.shape[axis + 1 :]))):
        return [tf.GatherV2(x, index, axis) for index in range(count)]
    return tf.tfl_results("unpack", x, like=op.results, axis=axis, num=count)


@LOWERINGS.on("tf.Split")
def lower_split(tf: TflBuilder, op: Op) -> Outcome:
    (axis, x), count = op.operands, len(op.results)
    if x.dtype is types.i64:
        size = tf.FloorDiv(tf.size(x, axis.item()), count)
        return tf.call("SplitV", x, [size] * count, axis, num_split=count)
    return tf.tfl_results("split", axis, x, like=op.results, num_splits=count)


@LOWERINGS.on("tf.SplitV")
def lower_split_v(tf: TflBuilder, op: Op) -> Outcome:
    x, sizes, axis = op.operands
    return tf.tfl_results(
        "split_v", x, tf.int32(sizes), axis, like=op.results, num_splits=len(op.results)
    )


@LOWERINGS.on("tf.ReverseV2")
def lower_reverse(tf: TflBuilder, op: Op) -> Outcome:
    """An axis at a time, which every version of the kernel can do."""
    x, axes = op.operands
    for axis in axes.ints():
        x = _reversed(tf, x, axis % x.rank)
    return x


def _reversed(tf: TflBuilder, x: Value, axis: int) -> Value:
    """REVERSE_V2 crashes if what it moves is empty."""
    if not any(map(can_be_zero, x.shape[axis + 1 :])):
        return tf.tfl("reverse_v2", x, tf.const([axis]), like=x)
    zeros, whole = [0] * (axis + 1), (2 << axis) - 1
    return tf.StridedSlice(x, zeros, zeros, [1] * axis + [-1], begin_mask=whole, end_mask=whole)
