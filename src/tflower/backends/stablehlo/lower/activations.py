"""Activation functions."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome


@lowering("tf.Elu")
def lower_elu(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.SelectV2(tf.Less(x, 0), tf.Expm1(x), x)


@lowering("tf.LeakyRelu")
def lower_leaky_relu(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.SelectV2(tf.Greater(x, 0), x, tf.Mul(x, attribute(op, "alpha")))
