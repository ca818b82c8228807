"""Folds constant scales and shifts, such as a batch norm's, into the layer before them."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, RuleSet
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS
from tflower.ops.core.windows import is_channels_first
from tflower.ops.math.affine import require_movable, scaled_bias, scaled_weights
from tflower.passes.simplify import simplify_with

_LAYERS = (
    "tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative", "tf.Conv2DBackpropInput",
    "tf.Conv3DBackpropInputV2", "tf.MatMul", "tf.BatchMatMulV2",
)  # fmt: skip
_BATCH_NORMS = (
    "tf.FusedBatchNorm", "tf.FusedBatchNormV2", "tf.FusedBatchNormV3",
    "tf.BatchNormWithGlobalNormalization",
)  # fmt: skip
_RESHAPES = ("tf.Reshape", "tf.Squeeze", "tf.ExpandDims", "tf.BatchToSpaceND")
_WEIGHTS = 1
_RULES: RuleSet[TfBuilder] = RuleSet()


@named_pass("tflower-merge-batch-norms")
def merge_batch_norms(module: Op) -> None:
    """Folds inference batch norms, and other constant scales, into weights and biases."""
    simplify_with(module, RuleSet(SIMPLIFICATIONS, _RULES), TfBuilder)


def _path_to_layer(y: Value) -> list[Op]:
    """From y's producer back through biases and reshapes. No other op uses a value on the way."""
    path: list[Op] = []
    while (op := y.sole_producer("tf.AddV2", *_RESHAPES, *_LAYERS)) and len(path) < 6:
        path.append(op)
        if op.name in _LAYERS:
            if op.operands[_WEIGHTS].constant is None or y.dtype.numpy.itemsize < 4:
                raise Unknown("the layer's weights are computed, or of half precision")
            if is_channels_first(op) and any(step.name in _RESHAPES for step in path):
                break
            return path
        x = op.operands[0]
        is_bias = op.name == "tf.AddV2" and op.operands[1].constant and x.shape == y.shape
        if not (is_bias or (op.name in _RESHAPES and x.shape[-1:] == y.shape[-1:])):
            break
        require_movable(op)
        y = x
    is_shared = op is None and y.producer(*_LAYERS)
    raise Unknown("the layer's result has another use" if is_shared else "")


def _per_channel(constant: Value, y: Value, layer: Op) -> Array:
    """`constant` as one number for each of y's channels, if that is how it broadcasts."""
    axis = 1 if is_channels_first(layer) else y.rank - 1
    shape = (1,) * (y.rank - constant.rank) + constant.shape
    if not y.dtype.is_float or len(shape) > y.rank or set(shape[:axis] + shape[axis + 1 :]) - {1}:
        raise Unknown("the constant is not one float for each channel")
    if shape[axis] not in (1, y.size_of(axis)):
        raise Unknown("the constant adds channels")
    return np.broadcast_to(constant.array().reshape(-1), [y.size_of(axis)])


def _beside(vector: Array, y: Value, layer: Op) -> Array:
    return vector.reshape(-1, *[1] * (y.rank - 2)) if is_channels_first(layer) else vector


def _scaled_weights(tf: TfBuilder, layer: Op, scale: Array) -> Value:
    weights = layer.operands[_WEIGHTS]
    if layer.name == "tf.DepthwiseConv2dNative":
        return scaled_weights(tf, weights, scale.reshape(weights.static_shape[2:]))
    is_flipped = "Backprop" in layer.name or any(layer.pick("transpose_b", "adj_y").values())
    if is_flipped and weights.size_of(-2) != len(scale):
        raise Unknown("the weights of a grouped transposed convolution have no axis of outputs")
    return scaled_weights(tf, weights, scale[:, None] if is_flipped else scale)


@_RULES.on("tf.Mul", "tf.RealDiv")
def scale_layer(tf: TfBuilder, op: Op) -> Outcome:
    """Before: (layer(%x, %w) + %b) * %c
    After:  layer(%x, %w * %c) + %b * %c
    """
    y, factor = op.operands
    *steps, layer = _path_to_layer(y)
    scale = _per_channel(factor, y, layer)
    with np.errstate(all="ignore"):
        scale = scale if op.name == "tf.Mul" else 1 / scale
    operands = list(layer.operands)
    tf.location = operands[_WEIGHTS].op.location  # type: ignore[union-attr]
    operands[_WEIGHTS] = _scaled_weights(tf, layer, scale)
    tf.location = layer.location
    [y] = tf.rebuild(layer, *operands)
    for step in reversed(steps):
        tf.location = step.location
        if step.name == "tf.AddV2":
            y = tf.AddV2(y, scaled_bias(step.operands[1].array(), _beside(scale, y, layer)))
        else:
            [y] = tf.rebuild(step, y, *step.operands[1:])
    return y


@_RULES.on("tf.AddV2", "tf.Sub")
def shift_layer(tf: TfBuilder, op: Op) -> Outcome:
    """Before: (layer(%x, %w) + %b) - %c
    After:  layer(%x, %w) + (%b - %c)
    """
    y, shift = op.operands
    first, *_ = path = _path_to_layer(y)
    vector = _beside(_per_channel(shift, y, path[-1]), y, path[-1])
    require_movable(op)
    if first.name == "tf.AddV2":
        [bias] = tf.rebuild(op, first.operands[1], tf.const(vector))
        return tf.AddV2(first.operands[0], bias)
    return tf.AddV2(y, -vector) if op.name == "tf.Sub" else NO_MATCH


@_RULES.on(*_BATCH_NORMS)
def open_batch_norm(tf: TfBuilder, op: Op) -> Outcome:
    """One that no layer can absorb is quicker as it is."""
    if "Fused" in op.name and attribute(op, "is_training"):
        return NearMiss("it uses the batch's own statistics")
    if is_channels_first(op) != is_channels_first(_path_to_layer(op.operands[0])[-1]):
        return NearMiss("its channels are not the layer's")
    if any(operand.constant is None for operand in op.operands[1:]):
        return NearMiss("its parameters are computed")
    return DECOMPOSITIONS.rules_for(op.name)[0](tf, op)
