"""Gets reshapes out of the way of other fusions, and then removes them."""

from __future__ import annotations

import math

import numpy as np

from tflower.backends.tflite.builder import FUSIONS, TflBuilder
from tflower.backends.tflite.fuse.clamps import CLAMPS
from tflower.backends.tflite.fuse.layers import LAYERS, require_open
from tflower.ir.core import Op, Value
from tflower.ir.dims import product
from tflower.ir.rewrite import LATE, NO_MATCH, NearMiss, Outcome
from tflower.ir.types import Array

_RESHAPES = ("tfl.reshape", "tfl.squeeze", "tfl.expand_dims")


@FUSIONS.on(*_RESHAPES)
def merge_reshapes(tf: TflBuilder, op: Op) -> Outcome:
    x = op.operands[0]
    inner = x.producer(*_RESHAPES)
    source = inner.operands[0] if inner else x
    if source.shape == op.result.shape:
        return source
    return (
        tf.revised(op, {0: source}, op.result) if inner and op.name == "tfl.reshape" else NO_MATCH
    )


@FUSIONS.on("tfl.reshape")
def keep_dense_axes(tf: TflBuilder, op: Op) -> Outcome:
    """Before: reshape(fully_connected(reshape(%x)))
    After:  fully_connected(%x) {keep_num_dims}
    """
    dense = op.operands[0].sole_producer("tfl.fully_connected")
    flatten = dense.operands[0].producer("tfl.reshape") if dense else None
    if dense is None or flatten is None:
        return NO_MATCH
    if op.result.shape[-1:] != dense.result.shape[-1:]:
        return NearMiss("the reshape does not keep the dense layer's outputs as its last axis")
    x = tf.reshape(flatten.operands[0], (*op.result.shape[:-1], dense.operands[1].shape[1]))
    return tf.revised(dense, {0: x}, op.result, keep_num_dims=x.rank != 2)


@FUSIONS.on("tfl.add", "tfl.sub", "tfl.mul", "tfl.div", *CLAMPS, priority=LATE)
def move_before_reshape(tf: TflBuilder, op: Op) -> Outcome:
    """So that a bias and an activation reach a 1-D convolution, or the projection to many heads.

    Before: tfl.add(reshape(layer), %c)
    After:  reshape(tfl.add(layer, %c))
    """
    x, *others = op.operands
    reshape = x.producer(*_RESHAPES)
    if reshape is None or (layer := (y := reshape.operands[0]).producer(*LAYERS)) is None:
        return NO_MATCH
    if x.sole_producer(*_RESHAPES) is None:
        return NearMiss("the reshape after the layer has another use")
    require_open(layer)
    if op.result.shape != x.shape:
        return NearMiss("broadcasting makes the result larger")
    changes = {0: y}
    if others:
        if (vector := _per_split_channel(others[0], x, y.size_of(-1))) is None:
            return NearMiss("the constant does not follow the layer's channels")
        changes[1] = tf.const(vector)
    return tf.revised(reshape, {0: tf.revised(op, changes, y)}, op.result)


def _per_split_channel(constant: Value, x: Value, channels: int) -> Array | None:
    """`constant` as one number for each channel, where x's last axes are the channels split up."""
    if constant.constant is None:
        return None
    if constant.constant.size == 1:
        return constant.array().reshape(1)
    for count in range(1, x.rank + 1):
        if product(x.shape[-count:]) == channels:
            if math.prod(constant.static_shape[:-count]) != 1:
                return None
            numbers = constant.array().reshape(constant.static_shape[-count:])
            return np.broadcast_to(
                numbers, [x.size_of(-axis) for axis in range(count, 0, -1)]
            ).ravel()
    return None
