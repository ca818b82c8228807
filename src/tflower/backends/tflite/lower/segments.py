"""Reductions over the rows that share a number."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.fallbacks.dtypes import saturated_int32
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.math.segments import UNSORTED

_BUILTINS = {name: f"unsorted_segment_{kind.lower()}" for name, kind in UNSORTED.items()}
for _builtin in _BUILTINS.values():
    declare(_builtin, "f32 i32")


@LOWERINGS.on(*_BUILTINS)
def lower_segments(tf: TflBuilder, op: Op) -> Outcome:
    x, ids, count = op.operands
    if not ids.rank:
        x, ids = tf.ExpandDims(x, 0), tf.ExpandDims(ids, 0)
    return tf.tfl(_BUILTINS[op.name], x, saturated_int32(tf, ids), tf.int32(count), like=op.result)
