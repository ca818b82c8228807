"""TensorFlow's legacy quantized tensors, which a file holds as plain integers."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.ir.core import Op
from tflower.ir.rewrite import EARLY, NO_MATCH, Outcome
from tflower.ops.quantized.codes import PLAIN_INTEGERS


@LOWERINGS.on("tf.Cast", priority=EARLY)
def lower_cast_to_codes(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.dtype not in PLAIN_INTEGERS:
        return NO_MATCH
    return tf.tfl("cast", *op.operands, like=op.result)
