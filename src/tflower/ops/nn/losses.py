"""Losses, which models that report a score keep in their serving graphs."""

from __future__ import annotations

import functools

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import broadcast_like, sum_like
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import broadcast, scalar_shape, with_rank

_DENSE, _SPARSE = "tf.SoftmaxCrossEntropyWithLogits", "tf.SparseSoftmaxCrossEntropyWithLogits"


shape_rule("tf.L2Loss")(scalar_shape)


@evaluation("tf.L2Loss")
def l2_loss(x: Array) -> Computed:
    return np.square(x, dtype=np.float64).sum() / 2


@decomposition("tf.L2Loss")
def l2_loss_as_sum(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.Mul(tf.Sum(tf.Square(x), list(range(x.rank))), 0.5)


@shape_rule(_DENSE, _SPARSE)
def cross_entropy_shape(logits: Value, labels: Value, *, op: Op) -> list[Shape]:
    shape = broadcast(logits.shape, labels.shape) if op.name == _DENSE else with_rank(logits, 2)
    return [shape[:1], shape]


@evaluation(_DENSE, _SPARSE)
def cross_entropy(logits: Array, labels: Array, *, op: Op) -> list[Array]:
    """The loss of each row, and its gradient."""
    if op.name == _DENSE:
        logits, labels = np.broadcast_arrays(logits, labels)
    shifted = logits - logits.max(1, keepdims=True)
    surprise = np.log(np.exp(shifted).sum(1, keepdims=True)) - shifted
    if op.name == _DENSE:
        return [(labels * surprise).sum(1), np.exp(-surprise) - labels]
    require_within(labels, logits.shape[1], "a label")
    is_label = labels[:, None] == np.arange(logits.shape[1])
    return [surprise[is_label], np.exp(-surprise) - is_label]


@decomposition(_DENSE, _SPARSE)
def cross_entropy_from_log_softmax(tf: TfBuilder, op: Op) -> Outcome:
    logits, labels = op.operands
    if op.name == _SPARSE:
        return _sparse_cross_entropy(tf, logits, labels)
    if logits.shape != op.results[1].shape:
        logits = tf.AddV2(logits, tf.ZerosLike(labels))
    terms = tf.Mul(tf.LogSoftmax(logits), labels)
    return [tf.Neg(tf.Sum(terms, 1)), tf.Sub(tf.Softmax(logits), labels)]


def _sparse_cross_entropy(tf: TfBuilder, logits: Value, labels: Value) -> list[Value]:
    """A compiled model cannot fail, so a label out of range gives NaN, as on TensorFlow's GPUs."""
    is_label = tf.OneHot(labels, tf.size(logits, 1), True, False)
    # A product would make NaN of the classes that a mask has set to minus infinity.
    loss = tf.Neg(tf.Sum(tf.SelectV2(is_label, tf.LogSoftmax(logits), 0), 1))
    slope = tf.Sub(tf.Softmax(logits), tf.cast(is_label, logits.dtype))
    is_class = tf.Any(is_label, 1)
    return [
        tf.SelectV2(is_class, loss, np.nan),
        tf.SelectV2(tf.ExpandDims(is_class, 1), slope, np.nan),
    ]


gradient("tf.L2Loss")(lambda tf, op, dy: tf.Mul(op.operands[0], dy))


@gradient(_DENSE, _SPARSE, zeros=False)
def cross_entropy_gradient(
    tf: TfBuilder, op: Op, dloss: Value | None, dslope: Value | None
) -> Gradients:
    """The second result is the first's gradient, if each row of labels sums to one."""
    (logits, labels), slope = op.operands, op.results[1]
    by_logits, by_labels, spread = [], [], broadcast_like(tf, logits, slope)
    if dloss is not None:
        by_logits.append(tf.Mul(slope, tf.ExpandDims(dloss, 1)))
        by_labels.append(tf.Mul(tf.LogSoftmax(spread), tf.ExpandDims(dloss, 1)))
    if dslope is not None:
        shares = tf.Softmax(spread)
        mean = tf.Sum(tf.Mul(dslope, shares), 1, keep_dims=True)
        by_logits.append(tf.Mul(tf.Sub(dslope, mean), shares))
        by_labels.append(dslope)
    return (
        sum_like(tf, functools.reduce(tf.AddV2, by_logits), logits),
        lambda: tf.Neg(sum_like(tf, functools.reduce(tf.AddV2, by_labels), labels)),
    )
