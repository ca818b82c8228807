"""Cumulative sums, products and log-sum-exps."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.shapes import same_shape

_RUNNING: dict[str, Any] = {
    "tf.Cumsum": np.add,
    "tf.Cumprod": np.multiply,
    "tf.CumulativeLogsumexp": np.logaddexp,
}
shape_rule(*_RUNNING)(same_shape)


@evaluation(*_RUNNING)
def running_total(x: Array, axis: Array, *, op: Op, exclusive: bool, reverse: bool) -> Computed:
    combine = _RUNNING[op.name]
    order = slice(None, None, -1 if reverse else 1)
    totals = combine.accumulate(np.moveaxis(x, axis.item(), 0)[order], dtype=x.dtype)
    if exclusive:
        first = np.full_like(totals[:1], combine.identity)
        totals = np.concatenate([first, totals[:-1]])
    return np.moveaxis(totals[order], 0, axis.item())


def _log_add_exp(tf: TfBuilder, a: Value, b: Value) -> Value:
    larger = tf.Maximum(a, b)
    # Equal infinities have no difference.
    gap = tf.SelectV2(tf.Equal(a, b), 0, tf.Sub(tf.Minimum(a, b), larger))
    return tf.AddV2(larger, tf.Log(tf.AddV2(tf.Exp(gap), 1)))


@decomposition("tf.Cumprod", "tf.CumulativeLogsumexp")
def running_total_by_doubling(tf: TfBuilder, op: Op) -> Outcome:
    """Each round joins a total with the one that ends 1, 2, 4, ... places before it.

    A length that is unknown has no last round, so each element is then reduced under a mask.
    """
    x, axis = op.operands[0], op.operands[1].item() % op.operands[0].rank
    is_product, is_reversed = op.name == "tf.Cumprod", attribute(op, "reverse")
    neutral, length = _RUNNING[op.name].identity, tf.size(x, axis)

    def delayed(y: Value, places: int) -> Value:
        paddings = [[places * (other == axis), 0] for other in range(x.rank)]
        return tf.Slice(tf.PadV2(y, paddings, neutral), [0] * x.rank, tf.Shape(x))

    total = tf.ReverseV2(x, [axis]) if is_reversed else x
    if isinstance(length, int):
        for power in range(max(length - 1, 0).bit_length()):
            earlier = delayed(total, 1 << power)
            total = tf.Mul(total, earlier) if is_product else _log_add_exp(tf, total, earlier)
    else:
        places = tf.Reshape(tf.Range(0, length, 1), [-1] + [1] * (x.rank - 1 - axis))
        is_included = tf.LessEqual(places, tf.ExpandDims(places, 1))
        terms = tf.SelectV2(is_included, tf.ExpandDims(total, axis), neutral)
        total = tf.Prod(terms, axis + 1) if is_product else _log_sum_exp(tf, terms, axis + 1)
    if attribute(op, "exclusive"):
        total = delayed(total, 1)
    return tf.ReverseV2(total, [axis]) if is_reversed else total


def _log_sum_exp(tf: TfBuilder, x: Value, axis: int) -> Value:
    limits = np.finfo(x.dtype.numpy)
    peak = tf.ClipByValue(tf.Max(x, axis), limits.min, limits.max)
    return tf.AddV2(tf.Log(tf.Sum(tf.Exp(tf.Sub(x, tf.ExpandDims(peak, axis))), axis)), peak)


def _run_backward(tf: TfBuilder, op: Op, x: Value) -> Value:
    return tf.rebuild(op, x, op.operands[1], reverse=not attribute(op, "reverse"))[0]


gradient("tf.Cumsum")(_run_backward)


@gradient("tf.CumulativeLogsumexp")
def running_log_sum_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """The sums of dy * exp(x - y), in logarithms: those of the positive terms, less the others."""
    x, y = op.operands[0], op.result

    def total(terms: Value) -> Value:
        counts = tf.LogicalAnd(tf.Greater(terms, 0), tf.IsFinite(y))
        logarithms = tf.Sub(tf.Log(tf.SelectV2(counts, terms, 1)), y)
        least = np.finfo(x.dtype.numpy).min
        return tf.Exp(tf.AddV2(_run_backward(tf, op, tf.SelectV2(counts, logarithms, least)), x))

    return tf.Sub(total(dy), total(tf.Neg(dy)))
