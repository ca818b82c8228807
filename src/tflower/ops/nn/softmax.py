"""Softmax and its logarithm."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.pieces import in_pieces
from tflower.ops.core.registry import Computed, Gradients, evaluation, gradient, shape_rule
from tflower.ops.core.shapes import same_shape

shape_rule("tf.Softmax", "tf.LogSoftmax")(same_shape)


def _shifted(x: Array) -> Computed:
    return x - x.max(-1, keepdims=True, initial=-np.inf)


def _softmax(x: Array) -> Computed:
    result = _shifted(x)
    np.exp(result, out=result)
    result /= result.sum(-1, keepdims=True)
    return result


@evaluation("tf.Softmax")
def softmax(x: Array) -> Computed:
    return in_pieces(_softmax, x, along_rows=True)


@evaluation("tf.LogSoftmax")
def log_softmax(x: Array) -> Computed:
    x = _shifted(x)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


@gradient("tf.Softmax")
def softmax_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.Mul(tf.Sub(dy, tf.Sum(tf.Mul(dy, op.result), -1, keep_dims=True)), op.result)


@gradient("tf.LogSoftmax")
def log_softmax_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.Sub(dy, tf.Mul(tf.Sum(dy, -1, keep_dims=True), tf.Exp(op.result)))
