"""Cumulative sums, products and log-sum-exps."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.control.repetition import repeat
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
_MOST_ROUNDS = 30
"""The delay stays within an int32."""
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
    """Each round joins a total with the one that ends 1, 2, 4, ... places before it."""
    x, axis = op.operands[0], op.operands[1].item() % op.operands[0].rank
    is_product, is_reversed = op.name == "tf.Cumprod", attribute(op, "reverse")
    neutral, length = _RUNNING[op.name].identity, tf.size(x, axis)

    def delayed(y: Value, places: int) -> Value:
        paddings = [[places * (other == axis), 0] for other in range(x.rank)]
        return tf.Slice(tf.PadV2(y, paddings, neutral), [0] * x.rank, tf.Shape(x))

    def joined(tf: TfBuilder, total: Value, earlier: Value) -> Value:
        return tf.Mul(total, earlier) if is_product else _log_add_exp(tf, total, earlier)

    total = tf.ReverseV2(x, [axis]) if is_reversed else x
    if isinstance(length, int):
        for power in range(max(length - 1, 0).bit_length()):
            total = joined(tf, total, delayed(total, 1 << power))
    else:
        places = tf.Range(0, length, 1)

        def step(tf: TfBuilder, _: Value, delay: Value, total: Value) -> list[Value]:
            earlier = tf.GatherV2(total, tf.Maximum(tf.Sub(places, delay), 0), axis)
            exists = tf.Reshape(tf.GreaterEqual(places, delay), [-1] + [1] * (x.rank - 1 - axis))
            return [tf.Mul(delay, 2), joined(tf, total, tf.SelectV2(exists, earlier, neutral))]

        def goes_on(tf: TfBuilder, delay: Value, total: Value) -> Value:
            return tf.Less(delay, length)

        _, total = repeat(tf, _MOST_ROUNDS, [tf.const(1), total], step, goes_on=goes_on)
    if attribute(op, "exclusive"):
        total = delayed(total, 1)
    return tf.ReverseV2(total, [axis]) if is_reversed else total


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
