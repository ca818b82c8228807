"""Activation functions."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare_element_wise
from tflower.backends.tflite.fallbacks.ranks import MOST_DELEGATED_AXES
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

declare_element_wise("elu", "f32", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("gelu", "f32", options="Gelu", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("hard_swish", "f32", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("leaky_relu", "f32", options="LeakyRelu", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("logistic", "f32", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("prelu", "f32", most_axes=4)
declare_element_wise("relu", "f32", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("relu6", "f32", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("relu_n1_to_1", "f32", most_axes=MOST_DELEGATED_AXES)
declare_element_wise("tanh", "f32", most_axes=MOST_DELEGATED_AXES)

_BUILTINS = {
    "tf.Elu": "elu",
    "tf.Relu": "relu",
    "tf.Relu6": "relu6",
    "tf.Sigmoid": "logistic",
    "tf.Tanh": "tanh",
}


@LOWERINGS.on(*_BUILTINS)
def lower_activation(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(_BUILTINS[op.name], *op.operands, like=op.result)


@LOWERINGS.on("tf.LeakyRelu")
def lower_leaky_relu(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("leaky_relu", *op.operands, like=op.result, alpha=attribute(op, "alpha"))
