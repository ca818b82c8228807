"""Padding."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare, has_axes
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

declare("mirror_pad", "f32 i32 i64", options="MirrorPad")
declare("pad", "f32 i32 i64", most_axes=5, features={4: has_axes(5)})
declare("padv2", "f32 i32 i64", most_axes=5, features={4: has_axes(5)})

_BUILTINS = {"tf.Pad": "pad", "tf.PadV2": "padv2", "tf.MirrorPad": "mirror_pad"}


@LOWERINGS.on(*_BUILTINS)
def lower_pad(tf: TflBuilder, op: Op) -> Outcome:
    x, paddings, *value = op.operands
    return tf.tfl(
        _BUILTINS[op.name], x, tf.int32(paddings), *value, like=op.result, **op.pick("mode")
    )
