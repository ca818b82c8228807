"""Padding."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import Extent
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome


def _margins(tf: HloBuilder, paddings: Value) -> list[tuple[Extent, Extent]]:
    amounts = tf.entries(paddings)
    return list(zip(amounts[::2], amounts[1::2], strict=True))


@lowering("tf.Pad", "tf.PadV2", sizes=[1])
def lower_pad(tf: HloBuilder, op: Op) -> Outcome:
    x, paddings, *filler = op.operands
    return tf.padded(x, _margins(tf, paddings), filler[0] if filler else tf.const(0, x.dtype))


@lowering("tf.MirrorPad", sizes=[1])
def lower_mirror_pad(tf: HloBuilder, op: Op) -> Outcome:
    (x, paddings), edge = op.operands, int(op.attrs["mode"] == "REFLECT")
    for axis, (before, after) in enumerate(_margins(tf, paddings)):
        if (before, after) != (0, 0):
            head = tf.part(x, axis, edge, before)
            tail = tf.part(x, axis, tf.extent(x, axis) - edge - after, after)
            x = tf.ConcatV2([tf.ReverseV2(head, [axis]), x, tf.ReverseV2(tail, [axis])], axis)
    return x
