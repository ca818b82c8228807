"""Undoes the simplifications that TensorFlow's CPU kernels lack, or run slowly."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ops.builder import Size, TfBuilder
from tflower.ops.windows import Window, is_channels_first
from tflower.passes.simplify import rewrite_signatures

_FUSED_WITH_BIAS = ("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative", "tf.MatMul")
_RULES: RuleSet[TfBuilder] = RuleSet()


def use_kernel_forms(module: Op) -> None:
    rewrite_signatures(module, Rewriter(_RULES, TfBuilder))


@_RULES.on("tf.AddV2")
def add_is_bias_add(tf: TfBuilder, op: Op) -> Outcome:
    """TensorFlow fuses a layer with a BiasAdd, and not with an addition."""
    y, bias = op.operands
    layer = y.producer(*_FUSED_WITH_BIAS)
    if layer is None or is_channels_first(layer) or not y.dtype.is_float:
        return Skip("it follows no layer that has its channels last")
    if bias.shape != (y.size_of(-1),):
        return Skip("the addend is not one number for each channel")
    return tf.BiasAdd(y, bias)


@_RULES.on("tf.DepthwiseConv2dNative", "tf.Conv3D")
def dilate_by_blocks(tf: TfBuilder, op: Op) -> Outcome:
    """On a CPU, the depthwise kernel ignores its dilations, and the 3-D one refuses them."""
    x, weights = op.operands
    window = Window.of(op, weights.shape[:-2])
    if set(window.dilations) == {1}:
        return Skip("it is not dilated")
    if set(window.strides) != {1} or is_channels_first(op):
        return Skip("only a GPU ever ran it")
    paddings: list[list[Size]] = []
    crops: list[list[Size]] = []
    for axis, rate in enumerate(window.dilations):
        reach = (weights.size_of(axis) - 1) * rate * (window.padding == "SAME")
        before, after = window.explicit[axis] if window.explicit else (reach // 2, -(-reach // 2))
        extra = tf.FloorMod(tf.Sub(-before - after, tf.size(x, axis + 1)), rate)
        paddings.append([before, tf.AddV2(extra, after)])
        crops.append([0, extra])
    plain = {"dilations": (1,) * x.rank, "padding": "VALID"}
    plain |= dict.fromkeys(op.pick("explicit_paddings"), ())
    blocks = np.array(window.dilations, np.int32)
    [y] = tf.rebuild(op, tf.SpaceToBatchND(x, blocks, paddings), weights, **plain)
    return tf.BatchToSpaceND(y, blocks, crops)
