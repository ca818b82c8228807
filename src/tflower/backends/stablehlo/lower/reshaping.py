"""Ops that read or change a tensor's shape, or permute its axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import Extent, least, most
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.core.shapes import inserted


@lowering("tf.Shape")
def lower_shape(tf: HloBuilder, op: Op) -> Outcome:
    return tf.packed(tf.extents(op.operands[0]), op.result.tensor_type)


def _missing_size(old: Sequence[Extent], given: Sequence[Extent]) -> Extent:
    """If a given size is zero, TensorFlow works it out from the sizes that are not."""
    if (is_empty := 1 - least(math.prod(given), 1)) != 0:
        old, given = [most(size, is_empty) for size in old], [most(size, 1) for size in given]
    return math.prod(old) // math.prod(given)


@lowering("tf.Reshape", sizes=[1])
def lower_reshape(tf: HloBuilder, op: Op) -> Outcome:
    x, target = op.operands
    sizes = tf.result_extents(op.result, target)
    if -1 in sizes and (dim := op.result.shape[axis := sizes.index(-1)]) in x.shape:
        sizes[axis] = tf.extent(x, x.shape.index(dim))
    elif -1 in sizes:
        missing = _missing_size(tf.extents(x), [size for size in sizes if size != -1])
        sizes = [missing if size == -1 else size for size in sizes]
    return tf.reshaped(x, sizes)


@lowering("tf.ExpandDims", sizes=[1])
def lower_expand_dims(tf: HloBuilder, op: Op) -> Outcome:
    x, axis = op.operands
    return tf.reshaped(x, inserted(tf.extents(x), axis.item() % (x.rank + 1), 1))


@lowering("tf.Squeeze")
def lower_squeeze(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if not (axes := {axis % x.rank for axis in attribute(op, "squeeze_dims")}):
        return tf.reshaped(x, [size for size in x.static_shape if size != 1])
    return tf.reshaped(x, [size for axis, size in enumerate(tf.extents(x)) if axis not in axes])


@lowering("tf.Transpose", sizes=[1])
def lower_transpose(tf: HloBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    order = [axis % x.rank for axis in axes.ints()]
    return (
        x if order == sorted(order) else tf.hlo("transpose", x, like=op.result, permutation=order)
    )


@lowering("tf.BroadcastTo", sizes=[1])
def lower_broadcast(tf: HloBuilder, op: Op) -> Outcome:
    x, target = op.operands
    return tf.spread(x, tf.result_extents(op.result, target))


@lowering("tf.BroadcastArgs")
def lower_broadcast_args(tf: HloBuilder, op: Op) -> Outcome:
    return tf.packed(tf.common_extents(*map(tf.entries, op.operands)), op.result.tensor_type)
