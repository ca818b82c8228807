"""Activation functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.pieces import in_pieces
from tflower.ops.core.registry import Gradients, decomposition, element_wise, evaluation, gradient
from tflower.ops.core.shapes import same_shape

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "tf.Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "tf.Relu": lambda x: np.maximum(x, 0),
    "tf.Relu6": lambda x: np.clip(x, 0, 6),
    "tf.Selu": lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.expm1(x), x),
    "tf.Sigmoid": lambda x: in_pieces(sigmoid, x),
    "tf.Softplus": lambda x: np.logaddexp(x, 0),
    "tf.Softsign": lambda x: x / (1 + np.abs(x)),
    "tf.Tanh": np.tanh,
}
for _name, _function in _FUNCTIONS.items():
    evaluation(_name)(_function)
element_wise(*_FUNCTIONS, "tf.LeakyRelu")(same_shape)


@evaluation("tf.LeakyRelu")
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return np.where(x > 0, x, x * alpha)


@decomposition("tf.Relu", "tf.Relu6")
def relu_as_bounds(tf: TfBuilder, op: Op) -> Outcome:
    positive = tf.Maximum(op.operands[0], 0)
    return positive if op.name == "tf.Relu" else tf.Minimum(positive, 6)


@decomposition("tf.Selu")
def selu_as_elu(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    negative = tf.Mul(tf.Elu(tf.Minimum(x, 0)), SELU_SCALE * SELU_ALPHA)
    return tf.AddV2(tf.Mul(tf.Relu(x), SELU_SCALE), negative)


@decomposition("tf.Softplus")
def softplus_without_overflow(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.AddV2(tf.Relu(x), tf.Log1p(tf.Exp(tf.Neg(tf.Abs(x)))))


@decomposition("tf.Softsign")
def softsign_as_division(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.RealDiv(x, tf.AddV2(tf.Abs(x), 1))


_GRADIENT_OF_RESULT = ("tf.Elu", "tf.Relu", "tf.Relu6", "tf.Selu")


@gradient(*_GRADIENT_OF_RESULT, "tf.LeakyRelu", "tf.Softplus", "tf.Softsign")
def activation_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    at = op.result if op.name in _GRADIENT_OF_RESULT else op.operands[0]
    return tf.call(f"{op.name[3:]}Grad", dy, at, **op.pick("alpha"))


@gradient("tf.Sigmoid", "tf.Tanh")
def squashing_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.call(f"{op.name[3:]}Grad", op.result, dy)
