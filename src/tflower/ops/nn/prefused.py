"""Layers that TensorFlow's own graph optimizers have fused. They are taken apart again."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.array.padding import mirror_pad
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.registry import (
    EVALUATIONS,
    SHAPE_RULES,
    Computed,
    evaluation,
    shape_rule,
    simplification,
)
from tflower.ops.core.windows import WINDOW_ATTRIBUTES, is_channels_first
from tflower.ops.media.resizing import resize_bilinear
from tflower.ops.nn.activations import leaky_relu
from tflower.ops.nn.conv import conv

_LAYERS = {
    "tf._FusedConv2D": "Conv2D",
    "tf._FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "tf._FusedMatMul": "MatMul",
}
_ACTIVATIONS = ("Elu", "Relu", "Relu6", "Sigmoid", "Tanh")


@shape_rule(*_LAYERS)
def fused_layer_shape(x: Value, weights: Value, *extras: Value, op: Op) -> Shape:
    return tuple(SHAPE_RULES[f"tf.{_LAYERS[op.name]}"](x, weights, op=op))


@evaluation(*_LAYERS)
def fused_layer(
    x: Array, weights: Array, *extras: Array,
    op: Op, fused_ops: Sequence[str], epsilon: float, leakyrelu_alpha: float,
) -> Computed:  # fmt: skip
    """Each of the steps after the layer takes its operands from `extras`, in order."""
    y, remaining = EVALUATIONS[f"tf.{_LAYERS[op.name]}"](x, weights, op=op), list(extras)

    def next_vector() -> Array:
        return remaining.pop(0).reshape((-1, 1, 1) if is_channels_first(op) else -1)

    for step in fused_ops:
        if step in ("BiasAdd", "Add"):
            y = y + (next_vector() if step == "BiasAdd" else remaining.pop(0))
        elif step == "FusedBatchNorm":
            scale, offset, mean, variance = (next_vector() for _ in range(4))
            y = (y - mean) * (scale / np.sqrt(variance + epsilon)) + offset
        elif step == "LeakyRelu":
            y = leaky_relu(y, alpha=leakyrelu_alpha)
        elif step in _ACTIVATIONS:
            y = EVALUATIONS[f"tf.{step}"](y)
        else:
            raise ValueError(f"the fused step {step} is not implemented")
    return y


@simplification(*_LAYERS)
def unfuse_layer(tf: TfBuilder, op: Op) -> Outcome:
    x, weights, *remaining = op.operands
    [y] = tf.call(
        _LAYERS[op.name], x, weights, **op.pick(*WINDOW_ATTRIBUTES, "transpose_a", "transpose_b")
    )
    for step in attribute(op, "fused_ops"):
        if step == "BiasAdd":
            y = tf.BiasAdd(y, remaining.pop(0), **op.pick("data_format"))
        elif step == "Add":
            y = tf.AddV2(y, remaining.pop(0))
        elif step == "FusedBatchNorm":
            vectors = [remaining.pop(0) for _ in range(4)]
            attrs = op.pick("epsilon", "data_format")
            y = tf.call("FusedBatchNormV3", y, *vectors, is_training=False, **attrs)[0]
        elif step == "LeakyRelu":
            y = tf.LeakyRelu(y, alpha=attribute(op, "leakyrelu_alpha"))
        elif step in _ACTIVATIONS:
            [y] = tf.call(step, y)
        else:
            return Skip(f"the fused step {step} is not implemented")
    return y


@evaluation("tf.FusedPadConv2D", "tf.FusedResizeAndPadConv2D")
def padded_conv(x: Array, *others: Array, op: Op, mode: str) -> Array:
    *size, paddings, weights = others
    if size:
        is_aligned = attribute(op, "resize_align_corners")
        x = resize_bilinear(x, *size, align_corners=is_aligned, half_pixel_centers=False)
    return conv(mirror_pad(x, paddings, mode=mode), weights, op=op)


@simplification("tf.FusedPadConv2D", "tf.FusedResizeAndPadConv2D")
def unfuse_padded_conv(tf: TfBuilder, op: Op) -> Outcome:
    x, *size, paddings, weights = op.operands
    if size:
        resized = tf.ResizeBilinear(x, *size, align_corners=attribute(op, "resize_align_corners"))
        x = tf.cast(resized, x.dtype)
    return tf.Conv2D(
        tf.MirrorPad(x, paddings, **op.pick("mode")), weights, **op.pick(*WINDOW_ATTRIBUTES)
    )
