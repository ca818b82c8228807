"""Slices."""

from __future__ import annotations

from collections.abc import Callable

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare, has_axes
from tflower.backends.tflite.fallbacks.dtypes import saturated_int32
from tflower.ir.core import Op
from tflower.ir.rewrite import LATE, NO_MATCH, Outcome
from tflower.ops.array.slicing import Selector, python_index, selectors

declare("slice", "f32 i8:2 ui8 i16:4 i32 i64 i1 string:3", most_axes=5, features={5: has_axes(5)})
declare(
    "strided_slice",
    "f32 i8:2 ui8 i16 i32 i64 i1:3 string:5",
    options="StridedSlice",
    most_axes=5,
    features={4: has_axes(5)},
)


@LOWERINGS.on("tf.Slice")
def lower_slice(tf: TflBuilder, op: Op) -> Outcome:
    x, begin, size = op.operands
    size = tf.const(op.result.static_shape) if op.result.is_static else size
    return tf.tfl("slice", x, tf.int32(begin), tf.int32(size), like=op.result)


@PREPARATIONS.on("tf.StridedSlice", priority=LATE)
def plain_slice(tf: TflBuilder, op: Op) -> Outcome:
    """Fixed bounds and unit strides make a SLICE, which delegates take more readily."""
    x, *bounds = op.operands
    begin, end, strides = (bound.ints() for bound in bounds)
    indices = (
        python_index(selector, begin, end, strides)
        for selector in selectors(op, x.rank, len(begin))
    )
    starts, sizes = [], []
    for axis, index in enumerate(index for index in indices if index is not None):
        if index in (slice(None, None, 1), slice(0, None, 1)):
            kept = range(-1) if not isinstance(size := x.shape[axis], int) else range(size)
        elif isinstance(index, slice):
            kept = range(x.size_of(axis))[index]
        else:
            kept = range(x.size_of(axis))[index : index + 1 or None]
        if kept.step != 1:
            return NO_MATCH
        starts.append(kept.start)
        sizes.append(-1 if kept.stop < 0 else len(kept))
    return tf.reshape(tf.Slice(x, starts, sizes), op.result.shape)


@LOWERINGS.on("tf.StridedSlice")
def lower_strided_slice(tf: TflBuilder, op: Op) -> Outcome:
    """One entry for each axis, and new axes added after: that needs only the kernel's version 1."""
    x, *bounds = op.operands
    count = bounds[0].size_of(0)
    everything = selectors(op, x.rank, count)
    per_axis = [selector for selector in everything if selector.kind != "new"]
    entries = [count if selector.entry < 0 else selector.entry for selector in per_axis]
    bounds = [saturated_int32(tf, bound) for bound in bounds]
    if entries != list(range(count)):
        fillers = zip(bounds, (0, 0, 1), strict=True)
        bounds = [
            tf.GatherV2(tf.ConcatV2([bound, [filler]], 0), entries, 0) for bound, filler in fillers
        ]

    def mask(test: Callable[[Selector], bool]) -> int:
        return sum(test(selector) << axis for axis, selector in enumerate(per_axis))

    kinds = [selector.kind for selector in everything if selector.kind != "index"]
    shape = [size for size, kind in zip(op.result.shape, kinds, strict=True) if kind != "new"]
    result = tf.tfl(
        "strided_slice",
        x,
        *bounds,
        like=x.tensor_type.with_shape(shape),
        begin_mask=mask(lambda s: s.kind == "range" and s.from_start),
        end_mask=mask(lambda s: s.kind == "range" and s.to_end),
        shrink_axis_mask=mask(lambda s: s.kind == "index"),
        ellipsis_mask=0,
        new_axis_mask=0,
        offset=False,
    )
    for axis, kind in enumerate(kinds):
        result = tf.ExpandDims(result, axis) if kind == "new" else result
    return result
