"""Folds constant scales and shifts, such as a batch norm's, into a layer's weights and bias."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import FUSIONS, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of, per_channel, require_open
from tflower.dialects.tfl import ACTIVATION
from tflower.formats.pieces import pieces
from tflower.ir.constants import SMALL
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome
from tflower.ir.types import Array
from tflower.ops.math.affine import require_movable, scaled_bias, scaled_weights


def _is_table(weights: Value, layer: Op) -> bool:
    """A tied table often reaches its layer as another constant, which the writer stores once."""
    own = weights.constant
    if own is None or own.size <= SMALL or weights.rank != 2 or own.shape[0] <= own.shape[1]:
        return False
    tables = (op.operands[0].constant for op in layer.block or () if op.name == "tfl.gather")
    return any(
        all(map(np.array_equal, pieces(x.array()), pieces(own.array())))
        for x in tables
        if x and x.type == own.type
    )


def _scaled_weights(tf: TflBuilder, layer: Op, scale: Array, axis: int) -> Value:
    weights = layer.operands[WEIGHTS]
    if _is_table(weights, layer):
        raise Unknown("its weights are also an embedding table, which would be stored twice")
    return scaled_weights(tf, weights, scale.reshape(-1, *[1] * (weights.rank - 1 - axis)))


@FUSIONS.on("tfl.add", "tfl.sub", "tfl.mul", "tfl.div", commutative=True)
def fold_into_layer(tf: TflBuilder, op: Op, y: Value, constant: Value) -> Outcome:
    """Before: %y = layer(%x, %w, %b); %z = tfl.mul(%y, %c) {RELU}
    After:  %z = layer(%x, %w * %c, %b * %c) {RELU}
    """
    if (layer := y.producer(*LAYERS)) is None:
        return NO_MATCH
    if (vector := per_channel(constant, y)) is None:
        return NearMiss("the other operand is not one float constant for each channel")
    require_open(layer)
    require_movable(op)
    positions, is_reversed, scale = LAYERS[layer.name], y is op.operands[1], None
    with np.errstate(all="ignore"):
        if op.name == "tfl.add":
            bias = bias_of(layer) + vector
        elif op.name == "tfl.sub" and not is_reversed:
            bias = bias_of(layer) - vector
        elif op.name == "tfl.sub":
            scale, bias = np.full_like(vector, -1), vector - bias_of(layer)
        elif op.name == "tfl.mul" or not is_reversed:
            scale = vector if op.name == "tfl.mul" else 1 / vector
            bias = scaled_bias(bias_of(layer), scale)
        else:
            return NearMiss("dividing by the layer is not affine")
    changes = {positions.bias: tf.const(bias)}
    if scale is not None:
        changes[WEIGHTS] = _scaled_weights(tf, layer, scale, positions.output_axis)
    return tf.revised(layer, changes, op.result, **op.pick(ACTIVATION))


@FUSIONS.on(*LAYERS)
def fold_scale_before_layer(tf: TflBuilder, layer: Op) -> Outcome:
    """Before: layer(tfl.mul(%x, %c), %w)
    After:  layer(%x, %w * %c)

    A shift cannot go the same way: padding would no longer be zero.
    """
    positions = LAYERS[layer.name]
    scaling = layer.operands[positions.x].producer("tfl.mul")
    if scaling is None:
        return NO_MATCH
    x, constant = scaling.operands
    if (scale := per_channel(constant, x)) is None:
        return NearMiss("the factor is not one float constant for each channel")
    require_open(scaling)
    axis = positions.input_axis
    if axis is None:
        axis, scale = positions.output_axis, np.repeat(scale, layer.attrs["depth_multiplier"])
    if layer.operands[WEIGHTS].shape[axis] != len(scale):
        return NearMiss("the convolution is grouped")
    return tf.revised(
        layer, {positions.x: x, WEIGHTS: _scaled_weights(tf, layer, scale, axis)}, layer.result
    )
