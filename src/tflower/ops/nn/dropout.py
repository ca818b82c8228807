"""Removes dropout whose rate is fixed at zero."""

from __future__ import annotations

from tflower.ir.core import Op, Value
from tflower.ir.rewrite import LATE, NO_MATCH
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import simplification


def _filled(tf: TfBuilder, op: Op, noise: Value, value: int) -> Outcome:
    random = noise.producer("tf.RandomUniform")
    if random is None or noise.tensor_type.shape != op.result.tensor_type.shape:
        return NO_MATCH
    return tf.Fill(random.operands[0], tf.const(value, op.result.dtype))


@simplification("tf.Floor")
def keep_everything(tf: TfBuilder, op: Op) -> Outcome:
    """Dropout's mask in TensorFlow 1, floor(keep_prob + uniform), at a keep_prob of 1."""
    add = op.operands[0].producer("tf.AddV2")
    return (
        _filled(tf, op, add.operands[0], 1)
        if add and add.operands[1].filled_with() == 1
        else NO_MATCH
    )


@simplification("tf.GreaterEqual", priority=LATE)
def drop_nothing(tf: TfBuilder, op: Op) -> Outcome:
    """Its mask in TensorFlow 2, uniform >= rate, at a rate of 0."""
    noise, rate = op.operands
    return _filled(tf, op, noise, True) if rate.filled_with() == 0 else NO_MATCH


def _is_all_ones(mask: Value) -> bool:
    cast = mask.producer("tf.Cast")
    fill = (cast.operands[0] if cast else mask).producer("tf.Fill")
    return fill is not None and fill.operands[1].filled_with() == 1


@simplification("tf.Mul", "tf.SelectV2", priority=LATE)
def drop_full_mask(tf: TfBuilder, op: Op) -> Outcome:
    """With unknown sizes, such a mask does not fold to a constant."""
    mask, x = op.operands[:2] if op.name == "tf.SelectV2" else op.operands[::-1]
    return x if _is_all_ones(mask) and x.shape == op.result.shape else NO_MATCH
