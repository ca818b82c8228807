"""Ops that pick elements by index. XLA clamps an index that is out of range."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import are_fixed, least, most
from tflower.dialects.op_defs import attribute
from tflower.dialects.stablehlo_syntax import numbers
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.rewrite import Outcome
from tflower.ops.core.shapes import inverse_permutation, replaced


def _gather(
    tf: HloBuilder, x: Value, indices: Value, indexed: Sequence[int], place: int, shape: Shape
) -> Value:
    """`indices` ends in an axis with an index into each of x's `indexed` axes.

    Its other axes become those of the result from `place` on.
    """
    sizes = [1 if axis in indexed else size for axis, size in enumerate(tf.extents(x))]
    like = x.tensor_type.with_shape(shape)
    if like.is_static and 0 in (*x.shape, *shape):
        return tf.Fill(list(shape), tf.const(0, x.dtype))
    batch = range(place, place + indices.rank - 1)
    dimensions = numbers(
        "gather",
        offset_dims=[axis for axis in range(len(shape)) if axis not in batch],
        collapsed_slice_dims=indexed,
        start_index_map=indexed,
        index_vector_dim=indices.rank - 1,
    )
    if are_fixed(sizes):
        return tf.hlo(
            "gather", x, indices, like=like, dimension_numbers=dimensions, slice_sizes=sizes
        )
    # XLA refuses a slice of one from an empty axis, even if there are no indices.
    for axis in indexed:
        sizes[axis] = least(tf.extent(x, axis), 1)
    return tf.hlo(
        "dynamic_gather", x, indices, tf.packed(sizes), like=like, dimension_numbers=dimensions
    )


@lowering("tf.GatherV2", sizes=[2])
def lower_gather(tf: HloBuilder, op: Op) -> Outcome:
    x, indices, axis = op.operands[0], op.operands[1], op.operands[2].item() % op.operands[0].rank
    count = len(indices.shape[: attribute(op, "batch_dims")])
    if not indices.rank and x.shape[axis] != 0:
        [index] = tf.entries(indices)
        index = most(least(index, tf.extent(x, axis) - 1), 0)
        return tf.reshaped(tf.part(x, axis, index, 1), replaced(tf.extents(x), axis))
    if not count:
        return _gather(tf, x, tf.ExpandDims(indices, -1), [axis], axis, op.result.shape)
    # Each index is joined by its own place in the batch.
    column = tf.ExpandDims(tf.cast(indices, types.i64), -1)
    places = [tf.iota(tf.extents(column), i, types.i64) for i in range(count)]
    order = [*range(count), *range(axis, axis + indices.rank - count), *range(count, axis)]
    order += range(len(order), op.result.rank)
    shape = tuple(op.result.shape[i] for i in order)
    picked = _gather(tf, x, tf.ConcatV2([*places, column], -1), [*range(count), axis], 0, shape)
    return tf.Transpose(picked, inverse_permutation(order))


@lowering("tf.GatherNd")
def lower_gather_nd(tf: HloBuilder, op: Op) -> Outcome:
    x, indices = op.operands
    if not (depth := indices.size_of(-1)):
        return tf.spread(x, [*tf.extents(indices)[:-1], *tf.extents(x)])
    return _gather(tf, x, indices, range(depth), 0, op.result.shape)
