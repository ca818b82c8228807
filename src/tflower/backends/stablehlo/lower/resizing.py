"""Image resizing."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.media.resizing import build_scale


@lowering("tf.ResizeBilinear", sizes=[1])
def lower_bilinear(tf: HloBuilder, op: Op) -> Outcome:
    images, size = op.operands
    result, shift = tf.cast(images, types.f32), attribute(op, "half_pixel_centers") / 2
    for axis in (2, 1):
        pixels = tf.cast(tf.Range(0, tf.GatherV2(size, axis - 1, 0), 1), types.f32)
        at = tf.Sub(tf.Mul(tf.AddV2(pixels, shift), build_scale(tf, op, axis)), shift)
        before, last = tf.Floor(at), tf.Sub(tf.size(images, axis), 1)
        low, high = (
            tf.GatherV2(result, tf.ClipByValue(tf.cast(edge, types.i32), 0, last), axis)
            for edge in (before, tf.Ceil(at))
        )
        share = tf.Reshape(tf.Sub(at, before), [-1] + [1] * (3 - axis))
        result = tf.AddV2(low, tf.Mul(tf.Sub(high, low), share))
    return result
