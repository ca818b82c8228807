"""Undoes the simplifications that TensorFlow's CPU kernels lack, misread or run slowly."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ops import diagonals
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
    """On a CPU, these kernels refuse dilations."""
    x, weights = op.operands
    window = Window.of(op, weights.shape[:-2])
    if set(window.dilations) == {1}:
        return Skip("it is not dilated")
    if set(window.strides) != {1} or is_channels_first(op):
        return Skip("only a GPU ever ran it")
    paddings: list[list[Size]] = []
    crops: list[list[Size]] = []
    for axis, rate in enumerate(window.dilations):
        reach = tf.Mul(tf.Sub(tf.size(weights, axis), 1), rate * (window.padding == "SAME"))
        half = tf.FloorDiv(reach, 2)
        before, after = window.explicit[axis] if window.explicit else (half, tf.Sub(reach, half))
        extra = tf.FloorMod(tf.Neg(tf.AddN([before, after, tf.size(x, axis + 1)])), rate)
        paddings.append([before, tf.AddV2(extra, after)])
        crops.append([0, extra])
    plain = {"dilations": (1,) * x.rank, "padding": "VALID"}
    plain |= dict.fromkeys(op.pick("explicit_paddings"), ())
    blocks = np.array(window.dilations, np.int32)
    [y] = tf.rebuild(op, tf.SpaceToBatchND(x, blocks, paddings), weights, **plain)
    return tf.BatchToSpaceND(y, blocks, crops)


@_RULES.on(*diagonals.BUILDERS[1:], *diagonals.SETTERS[1:])
def gather_diagonals_of_unknown_size(tf: TfBuilder, op: Op) -> Outcome:
    """TensorFlow's shape functions reject these, or do arithmetic on -1."""
    k = op.operands[2 if op.name in diagonals.SETTERS else 1]
    if op.operands[0].is_static or not k.array().any():
        return Skip("it is the main diagonal, or the sizes are fixed")
    return diagonals.write_by_gathering(tf, op)


@_RULES.on("tf.InplaceAdd", "tf.InplaceSub", "tf.InplaceUpdate")
def update_a_copy(tf: TfBuilder, op: Op) -> Outcome:
    """The kernel changes its operand, which may by now be a constant, or have other users."""
    x, *rest = op.operands
    return (
        Skip("it has one")
        if x.producer("tf.DeepCopy")
        else tf.rebuild(op, tf.create("tf.DeepCopy", [x], [x.type]).result, *rest)
    )
