"""XLA's ops that cut a tensor into parts, join them, or only change what is known of its shape."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import axis_in, replaced
from tflower.ops.state.variables import Variable


@shape_rule("tf.XlaSetDynamicDimensionSize", "tf.XlaRemoveDynamicDimensionSize")
def resized_shape(x: Value, axis: Value, *size: Value) -> Shape:
    if axis.constant is None:
        return (ANY,) * x.rank
    return replaced(x.shape, axis_in(axis.item(), x.rank), ANY)


@evaluation("tf.XlaSetDynamicDimensionSize")
def shorten(x: Array, axis: Array, size: Array) -> Array:
    return x.take(np.arange(size.item()), axis.item())


@decomposition("tf.XlaSetDynamicDimensionSize")
def shorten_as_slice(tf: TfBuilder, op: Op) -> Outcome:
    x, axis, size = op.operands
    return tf.Slice(x, [0] * x.rank, replaced([-1] * x.rank, axis_in(axis.item(), x.rank), size))


def _added_axes(axes: list[int], *ranks: int) -> list[list[int]]:
    """For each operand. The one of lower rank has its axes at `axes` of the other's."""
    if axes and (len(axes) != min(ranks) or axes != sorted({*axes} & {*range(max(ranks))})):
        raise ValueError("it must name, in order, a place for each axis of the smaller operand")
    added = [axis for axis in range(max(ranks)) if axis not in axes]
    return [added if axes and rank < max(ranks) else [] for rank in ranks]


@shape_rule("tf.XlaBroadcastHelper")
def aligned_shapes(a: Value, b: Value, axes: Value) -> list[Shape]:
    def aligned(x: Value, added: list[int]) -> Shape:
        own = iter(x.shape)
        return tuple(1 if axis in added else next(own) for axis in range(x.rank + len(added)))

    return list(map(aligned, (a, b), _added_axes(axes.ints(), a.rank, b.rank)))


@evaluation("tf.XlaBroadcastHelper")
def align(a: Array, b: Array, axes: Array) -> list[Array]:
    return list(map(np.expand_dims, (a, b), _added_axes(axes.tolist(), a.ndim, b.ndim)))


@decomposition("tf.XlaBroadcastHelper")
def align_by_adding_axes(tf: TfBuilder, op: Op) -> Outcome:
    *results, axes = op.operands
    for index, added in enumerate(_added_axes(axes.ints(), *(x.rank for x in results))):
        for axis in added:
            results[index] = tf.ExpandDims(results[index], axis)
    return results


def _grid(op: Op) -> tuple[Sequence[int], Sequence[int]]:
    """On each axis: the number of parts, and how much padding makes them even."""
    counts = op.attrs["num_splits" if "Split" in op.name else "num_concats"]
    return counts, attribute(op, "paddings") or [0] * len(counts)


@shape_rule("tf.XlaSplitND")
def split_shapes(x: Value, *, op: Op) -> list[Shape]:
    axes = zip(x.shape, *_grid(op), strict=True)
    return [tuple((size + extra) // count for size, count, extra in axes)] * len(op.results)


@evaluation("tf.XlaSplitND", "tf.ReadVariableXlaSplitND")
def split(x: Array | Variable, *, op: Op) -> list[Array]:
    counts, extras = _grid(op)
    parts = [np.pad(x.read() if isinstance(x, Variable) else x, [(0, n) for n in extras])]
    for axis, count in enumerate(counts):
        parts = [piece for part in parts for piece in np.split(part, count, axis)]
    return parts


@decomposition("tf.XlaSplitND", "tf.ReadVariableXlaSplitND")
def split_each_axis(tf: TfBuilder, op: Op) -> Outcome:
    [x], (counts, extras) = op.operands, _grid(op)
    if "Variable" in op.name:
        x = tf.ReadVariableOp(x, dtype=op.results[0].dtype)
    parts = [tf.Pad(x, [[0, extra] for extra in extras]) if any(extras) else x]
    for axis, count in enumerate(counts):
        parts = [y for part in parts for y in tf.call("Split", axis, part, num_split=count)]
    return parts


@shape_rule("tf.XlaConcatND")
def joined_shape(*parts: Value, op: Op) -> Shape:
    if len(parts) != math.prod(op.attrs["num_concats"]):
        raise ValueError("the number of parts is not that of its grid")
    axes = zip(parts[0].shape, *_grid(op), strict=True)
    return tuple(size * count - extra for size, count, extra in axes)


@evaluation("tf.XlaConcatND")
def join(*parts: Array, op: Op) -> Array:
    (counts, extras), rank = _grid(op), parts[0].ndim
    grid = np.reshape(parts, (*counts, *parts[0].shape))
    grid = grid.transpose([axis + side for axis in range(rank) for side in (0, rank)])
    whole = np.multiply(counts, parts[0].shape)
    return grid.reshape(whole)[tuple(map(slice, whole - extras))]


@evaluation("tf.AssignVariableXlaConcatND")
def assign_joined(variable: Variable, *parts: Array, op: Op) -> None:
    variable.value = join(*parts, op=op)


@decomposition("tf.XlaConcatND", "tf.AssignVariableXlaConcatND")
def join_each_axis(tf: TfBuilder, op: Op) -> Outcome:
    parts, (counts, extras) = op.operands[not op.results :], _grid(op)
    for axis, count in reversed(list(enumerate(counts))):
        groups = (parts[start : start + count] for start in range(0, len(parts), count))
        parts = [tf.ConcatV2(group, axis) if count > 1 else group[0] for group in groups]
    x = parts[0]
    if any(extras):
        x = tf.Slice(x, [0] * len(extras), tf.Sub(tf.Shape(x), extras))
    return x if op.results else tf.call("AssignVariableOp", op.operands[0], x)
