"""Undoes the simplifications that TensorFlow's CPU kernels lack, misread or run slowly."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ops.array import diagonals
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.windows import is_channels_first
from tflower.ops.nn.conv_gradients import dilation_as_blocks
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


# On a CPU, these kernels refuse dilations.
_RULES.on("tf.DepthwiseConv2dNative", "tf.Conv3D")(dilation_as_blocks)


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
    if x.producer("tf.DeepCopy"):
        return Skip("it has one")
    return tf.rebuild(op, tf.create("tf.DeepCopy", [x], [x.type]).result, *rest)
