"""Slices."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import Extent, below, least, most
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.array.slicing import python_index, selectors


@lowering("tf.Slice", sizes=[1, 2])
def lower_slice(tf: HloBuilder, op: Op) -> Outcome:
    x, begin, size = op.operands
    starts = tf.entries(begin)
    axes = zip(tf.extents(x), starts, tf.result_extents(op.result, size), strict=True)
    return tf.sliced(x, starts, [whole - start if n == -1 else n for whole, start, n in axes])


def _from_start(index: Extent, size: Extent) -> Extent:
    return index + below(index, 0) * size


def _bounds(part: slice, size: Extent) -> tuple[Extent, Extent]:
    """The start and the length. For a negative step they are along the reversed axis."""

    def place(index: Extent) -> Extent:
        index = _from_start(index, size)
        return least(most(index if part.step > 0 else size - 1 - index, 0), size)

    start = 0 if part.start is None or (part.start == 0 and part.step > 0) else place(part.start)
    if part.stop is None:
        return start, size - start
    return start, most(place(part.stop) - start, 0)


@lowering("tf.StridedSlice", sizes=[1, 2, 3])
def lower_strided_slice(tf: HloBuilder, op: Op) -> Outcome:
    x, begin, end, strides = op.operands
    bounds = tf.entries(begin), tf.entries(end), strides.ints()
    indices = [python_index(s, *bounds) for s in selectors(op, x.rank, len(bounds[0]))]
    parts = [index for index in indices if index is not None]
    steps = [part.step if isinstance(part, slice) else 1 for part in parts]
    windows = [
        _bounds(part, size) if isinstance(part, slice) else (_from_start(part, size), 1)
        for part, size in zip(parts, tf.extents(x), strict=True)
    ]
    if backward := [axis for axis, step in enumerate(steps) if step < 0]:
        x = tf.hlo("reverse", x, dimensions=backward)
    starts, lengths = ([window[side] for window in windows] for side in (0, 1))
    y = tf.sliced(x, starts, lengths, list(map(abs, steps)))
    sizes, kept = iter(tf.extents(y)), list[Extent]()
    for index in indices:
        size = 1 if index is None else next(sizes)
        kept += [size] if index is None or isinstance(index, slice) else []
    return tf.reshaped(y, kept)
