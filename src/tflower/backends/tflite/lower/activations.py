"""Activation functions."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare_element_wise
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import NO_MATCH, Outcome

declare_element_wise("elu", "f32", same_as="Elu")
declare_element_wise("gelu", "f32", options="Gelu")
declare_element_wise("hard_swish", "f32")
declare_element_wise("leaky_relu", "f32", options="LeakyRelu")
declare_element_wise("logistic", "f32", same_as="Sigmoid")
declare_element_wise("prelu", "f32", most_axes=4)
declare_element_wise("relu", "f32", same_as="Relu")
declare_element_wise("relu6", "f32", same_as="Relu6")
declare_element_wise("relu_n1_to_1", "f32")
declare_element_wise("tanh", "f32", same_as="Tanh")


@LOWERINGS.on("tf.LeakyRelu")
def lower_leaky_relu(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("leaky_relu", *op.operands, like=op.result, alpha=attribute(op, "alpha"))


@PREPARATIONS.on("tf.Softplus")
def softplus_as_fractions(tf: TflBuilder, op: Op) -> Outcome:
    """For t in [0, 1], the fractions are log(1 + t) / t to within 6e-7. XNNPACK runs them all."""
    [x] = op.operands
    if x.dtype is not types.f32:
        return NO_MATCH
    t = tf.Exp(tf.Neg(tf.Abs(x)))
    first = tf.RealDiv(1.59906486, tf.AddV2(t, 3.43665253))
    second = tf.RealDiv(0.56256273, tf.AddV2(t, 1.24220896))
    return tf.AddV2(tf.Relu(x), tf.Mul(t, tf.AddV2(tf.AddV2(first, second), 0.08182941)))
