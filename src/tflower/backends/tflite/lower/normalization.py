"""Softmax and local response normalization."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

declare("local_response_normalization", "f32", options="LocalResponseNormalization")
declare("log_softmax", "f32", same_as="LogSoftmax")
declare("softmax", "f32", options="Softmax")


@LOWERINGS.on("tf.Softmax")
def lower_softmax(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("softmax", *op.operands, like=op.result, beta=1.0)


@LOWERINGS.on("tf.LRN")
def lower_local_response_norm(tf: TflBuilder, op: Op) -> Outcome:
    attrs = {name: attribute(op, name) for name in ("bias", "alpha", "beta")}
    return tf.tfl(
        "local_response_normalization",
        *op.operands,
        like=op.result,
        radius=attribute(op, "depth_radius"),
        **attrs,
    )
