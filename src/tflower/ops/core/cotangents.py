"""What gradient rules share. Each helper leaves shape arithmetic only where sizes are unknown."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.types import TensorType
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.registry import Gradients, gradient


def zeros_like(tf: TfBuilder, x: Value) -> Value:
    return tf.Fill(tf.Shape(x), tf.const(0, x.dtype))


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


def part_of(tf: TfBuilder, x: Value, axis: int, start: Size, length: Size) -> Value:
    """A slice along one axis."""
    begin, sizes = list[Size]([0] * x.rank), list[Size]([-1] * x.rank)
    begin[axis], sizes[axis] = start, length
    return tf.Slice(x, begin, sizes)


def rows_or_zeros(tf: TfBuilder, x: Value, numbers: Value) -> Value:
    """The rows with these numbers, and zeros for a number that is negative."""
    padded = tf.Pad(x, [[1, 0]] + [[0, 0]] * (x.rank - 1))
    return tf.GatherV2(padded, tf.AddV2(tf.Maximum(tf.cast(numbers, types.i32), -1), 1), 0)


def placed_in(tf: TfBuilder, dy: Value, whole: Value, starts: Sequence[Size]) -> Value:
    """Undoes a slice: `dy` at `starts`, among zeros of the sizes `whole`.

    A start that is found at run time is an index and not a padding, or XLA would lack the sizes.
    """
    before = []
    for axis, start in enumerate(starts):
        if isinstance(start, Value) and start.constant is None:
            places = tf.AddV2(tf.Range(0, tf.size(dy, axis), 1), start)
            dy = ungathered(tf, dy, places, axis, tf.GatherV2(whole, axis, 0))
            before.append(0)
        else:
            before.append(start if isinstance(start, int) else start.item())
    after = tf.Sub(tf.Sub(whole, tf.Shape(dy)), before)
    return tf.Pad(dy, tf.Pack([before, after], axis=1))


def ungathered(
    tf: TfBuilder, dy: Value, indices: Value, axis: int, length: Size, batch_dims: int = 0
) -> Value:
    """Undoes a gather from an axis of this length: sums the parts of `dy` that share an index."""
    indices = tf.cast(indices, types.i32)
    if not axis:
        return tf.UnsortedSegmentSum(dy, indices, length)
    sizes, end = tf.sizes(dy), axis + indices.rank - batch_dims
    groups = sizes[:batch_dims], sizes[batch_dims:axis], sizes[axis:end], sizes[end:]
    batch, outer, picked, inner = map(tf.product, groups)
    rows = tf.Transpose(tf.Reshape(dy, [batch, outer, picked, inner]), [0, 2, 1, 3])
    starts = tf.ExpandDims(tf.Mul(tf.Range(0, batch, 1), length), 1)
    places = tf.AddV2(tf.Reshape(indices, [batch, picked]), starts)
    sums = tf.UnsortedSegmentSum(rows, places, tf.product([batch, length]))
    sums = tf.Transpose(tf.Reshape(sums, [batch, length, outer, inner]), [0, 2, 1, 3])
    return tf.Reshape(sums, [*sizes[:axis], length, *sizes[end:]])


def spread_over_taps(
    tf: TfBuilder, dy: Value, taps: Value, weights: Value, axis: int, length: Size
) -> Value:
    """Undoes weighted sums along an axis. Taps and weights have a row for each sum.

    A tap beyond an edge stands for the edge.
    """
    weights = tf.Reshape(tf.cast(weights, dy.dtype), tf.sizes(taps) + [1] * (dy.rank - 1 - axis))
    taps = tf.Maximum(tf.Minimum(tf.cast(taps, types.i32), tf.Sub(length, 1)), 0)
    return ungathered(tf, tf.Mul(tf.ExpandDims(dy, axis + 1), weights), taps, axis, length)


def refuse_gradient(*names: str) -> None:
    """For ops whose results do vary with their inputs, but that TensorFlow has no rule for either.

    A decomposition is then not tried.
    """

    @gradient(*names, zeros=False)
    def refuse(tf: TfBuilder, op: Op, *cotangents: Value | None) -> Gradients:
        hint = "move this step out of the model, or put it behind tf.stop_gradient"
        raise error("no-gradient", f"{op.name} has no gradient", op.location, op=op.name, hint=hint)


def values_by_number(tf: TfBuilder, op: Op) -> Outcome:
    """For an op that only moves floats: it moves their numbers, by which they are gathered."""
    operands, pool, start = list(op.operands), [], tf.const(0)
    for index, x in enumerate(op.operands):
        if x.dtype.is_float or x.dtype.is_complex:
            pool.append(tf.Reshape(x, [-1]))
            end = tf.AddV2(start, tf.Size(x))
            operands[index], start = tf.Reshape(tf.Range(start, end, 1), tf.Shape(x)), end
    values = tf.ConcatV2(pool, 0) if len(pool) > 1 else pool[0]
    numbered = [
        TensorType(y.tensor_type.shape, types.i32) if y.dtype is values.dtype else y.type
        for y in op.results
    ]
    moved = tf.create(op.name, operands, numbered, dict(op.attrs)).results
    return [
        tf.GatherV2(values, numbers, 0) if y.dtype is values.dtype else numbers
        for y, numbers in zip(op.results, moved, strict=True)
    ]
