"""Padding."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.tflite.builder import LOWERINGS, TflBuilder

_BUILTINS = {"tf.Pad": "pad", "tf.PadV2": "padv2", "tf.MirrorPad": "mirror_pad"}


@LOWERINGS.on(*_BUILTINS)
def lower_pad(tf: TflBuilder, op: Op) -> Outcome:
    x, paddings, *value = op.operands
    return tf.tfl(
        _BUILTINS[op.name], x, tf.int32(paddings), *value, like=op.result, **op.pick("mode")
    )
