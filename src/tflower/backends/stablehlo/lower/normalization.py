"""Softmax and local response normalization."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.lower.windows import Margins, reduce_windows
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome


@lowering("tf.Softmax", "tf.LogSoftmax")
def lower_softmax(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    shifted = tf.Sub(x, tf.Max(x, -1, keep_dims=True))
    total = tf.Sum(powers := tf.Exp(shifted), -1, keep_dims=True)
    return tf.RealDiv(powers, total) if op.name == "tf.Softmax" else tf.Sub(shifted, tf.Log(total))


@lowering("tf.LRN")
def lower_local_response_norm(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    radius, bias, alpha, beta = (
        attribute(op, n) for n in ("depth_radius", "bias", "alpha", "beta")
    )
    margins: Margins = [(0, 0), (0, 0), (0, 0), (radius, radius)]
    sizes, zero = [1, 1, 1, 2 * radius + 1], tf.const(0, x.dtype)
    sums = reduce_windows(tf, "add", tf.Square(x), zero, sizes, margins)
    return tf.Mul(x, tf.Pow(tf.AddV2(tf.Mul(sums, alpha), bias), -beta))
