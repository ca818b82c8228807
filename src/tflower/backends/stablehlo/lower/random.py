"""Random numbers with hidden state. XLA keeps that state, and takes no seed."""

from __future__ import annotations

import numpy as np

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import shape_of
from tflower.dialects.stablehlo_syntax import enum
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType


def _drawn(tf: HloBuilder, op: Op, distribution: str, a: Value, b: Value) -> Value:
    sizes = tf.result_extents(op.result, op.operands[0])
    return tf.hlo(
        "rng",
        *(a, b, tf.packed(sizes)),
        like=TensorType(shape_of(sizes), a.dtype),
        rng_distribution=enum("rng_distribution", distribution),
    )


@lowering("tf.RandomUniform", "tf.RandomStandardNormal", sizes=[0])
def lower_random_floats(tf: HloBuilder, op: Op) -> Outcome:
    zero, one = (tf.const(number, op.result.dtype) for number in (0, 1))
    return _drawn(tf, op, "UNIFORM" if op.name == "tf.RandomUniform" else "NORMAL", zero, one)


@lowering("tf.RandomUniformInt", sizes=[0])
def lower_random_integers(tf: HloBuilder, op: Op) -> Outcome:
    return _drawn(tf, op, "UNIFORM", *op.operands[1:])


@lowering("tf.Multinomial", sizes=[1])
def lower_multinomial(tf: HloBuilder, op: Op) -> Outcome:
    """The largest of the logits, each with Gumbel noise."""
    logits, count = tf.cast(op.operands[0], types.f32), op.operands[1]
    drawn = tf.RandomUniform([tf.size(logits, 0), count, tf.size(logits, 1)], dtype=types.f32)
    noise = tf.Log(tf.Neg(tf.Log(tf.Maximum(drawn, np.finfo(np.float32).tiny))))
    return tf.ArgMax(tf.Sub(tf.ExpandDims(logits, 1), noise), 2, output_type=op.result.dtype)
