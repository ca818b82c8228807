"""Ops that move elements along an axis."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

declare("reverse_sequence", "f32 ui8 i16 i32 i64", options="ReverseSequence")


@LOWERINGS.on("tf.ReverseSequence")
def lower_reverse_sequence(tf: TflBuilder, op: Op) -> Outcome:
    axes = {name: attribute(op, name) % op.result.rank for name in ("seq_dim", "batch_dim")}
    return tf.tfl("reverse_sequence", *op.operands, like=op.result, **axes)
