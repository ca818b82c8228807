"""Slices, and updates of slices."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.ir.core import Op, Value
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.stablehlo.rules import Imported, Importer, ints, rule
from tflower.ops.stablehlo.sizes import as_index, dim_of, entries, minus, plus, settled


def part(tf: TfBuilder, x: Value, starts: Sequence[Size], sizes: Sequence[Size]) -> Value:
    """A slice that lies within x. One row at a computed place is a lookup, as a loop reads it."""
    cut = [axis for axis, size in enumerate(sizes) if dim_of(size) != x.shape[axis]]
    if not cut:
        return x
    if len(cut) == 1 and sizes[axis := cut[0]] == 1 and isinstance(starts[axis], Value):
        return tf.ExpandDims(tf.GatherV2(x, starts[axis], axis), axis)

    def length(axis: int) -> Size:
        reaches_end = dim_of(starts[axis]) + dim_of(sizes[axis]) == x.shape[axis]
        is_rest = axis not in cut or (reaches_end and isinstance(sizes[axis], Value))
        return -1 if is_rest else sizes[axis]

    begin = [start if axis in cut else 0 for axis, start in enumerate(starts)]
    return tf.Slice(x, begin, list(map(length, range(x.rank))))


def strided(
    tf: TfBuilder, x: Value, starts: Sequence[Size], ends: Sequence[Size], steps: Sequence[Size]
) -> Value:
    if all(step == 1 for step in steps):
        return part(tf, x, starts, [minus(tf, *pair) for pair in zip(ends, starts, strict=True)])
    is_last = [dim_of(end) == size for end, size in zip(ends, x.shape, strict=True)]
    ends = [0 if last else end for end, last in zip(ends, is_last, strict=True)]
    mask = sum(last << axis for axis, last in enumerate(is_last))
    return tf.StridedSlice(x, list(starts), ends, list(steps), end_mask=mask)


def moved_to_fit(
    tf: TfBuilder, x: Value, starts: Sequence[Size], sizes: Sequence[Size]
) -> list[Size]:
    """A slice that would stick out of x starts where it does not."""
    rooms = [minus(tf, whole, size) for whole, size in zip(tf.sizes(x), sizes, strict=True)]
    return [
        0 if 0 in (start, room) else settled(tf.Minimum(tf.Maximum(start, 0), room))
        for start, room in zip(starts, rooms, strict=True)
    ]


@rule("slice")
def fixed_slice(tf: Importer, op: Op, x: Value) -> Imported:
    bounds = (ints(op, name) for name in ("start_indices", "limit_indices", "strides"))
    return strided(tf, x, *bounds)


@rule("real_dynamic_slice")
def slice_of_any_size(
    tf: Importer, op: Op, x: Value, start: Value, end: Value, strides: Value
) -> Imported:
    """With an end of `start + sizes`, this is how a dynamic_slice has unknown sizes."""
    starts, steps, total = entries(tf, start), entries(tf, strides), end.producer("tf.AddV2")
    if total and start in total.operands and all(step == 1 for step in steps):
        sizes = entries(tf, total.operands[total.operands[0] is start])
        sizes *= x.rank // len(sizes)
        return part(tf, x, moved_to_fit(tf, x, starts, sizes), sizes)
    ends = entries(tf, end)
    for axis, (size, step) in enumerate(zip(op.result.shape, steps, strict=True)):
        if isinstance(size, int) and step == 1 and isinstance(ends[axis], Value):
            ends[axis] = plus(tf, starts[axis], size)
    return strided(tf, x, starts, ends, steps)


@rule("dynamic_slice")
def slice_at(tf: Importer, op: Op, x: Value, *starts: Value) -> Imported:
    sizes, places = ints(op, "slice_sizes"), [settled(as_index(tf, start)) for start in starts]
    return part(tf, x, moved_to_fit(tf, x, places, sizes), sizes)


@rule("dynamic_update_slice")
def update_at(tf: Importer, op: Op, x: Value, update: Value, *starts: Value) -> Imported:
    if x.shape == update.shape:
        return update
    return tf.XlaDynamicUpdateSlice(x, update, [as_index(tf, start) for start in starts])
