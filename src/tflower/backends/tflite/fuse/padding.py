"""Turns explicit padding into a convolution's own."""

from __future__ import annotations

from dataclasses import replace

from tflower.backends.tflite.builder import FUSIONS, TflBuilder
from tflower.backends.tflite.fuse.layers import window_of
from tflower.ir.core import Op
from tflower.ir.rewrite import LATE, NO_MATCH, NearMiss, Outcome


@FUSIONS.on("tfl.conv_2d", "tfl.depthwise_conv_2d", priority=LATE)
def pad_as_same(tf: TflBuilder, conv: Op) -> Outcome:
    """Before: conv(tfl.pad(%x, %amounts)) {VALID}
    After:  conv(%x) {SAME}

    Pooling is left alone: its SAME padding is ignored, where a pad's zeros would count.
    """
    if (pad := conv.operands[0].producer("tfl.pad")) is None:
        return NO_MATCH
    if conv.attrs["padding"] != "VALID":
        return NearMiss("the convolution has padding of its own")
    x, amounts = pad.operands
    batch, *given, channels = map(tuple, amounts.array().tolist())
    same = replace(window_of(conv), padding="SAME")
    needed = same.paddings(x.shape[1:3])
    if (
        any(batch + channels)
        or needed is None
        or same.output_sizes(x.shape[1:3]) != conv.result.shape[1:3]
    ):
        return NearMiss("SAME padding would give another shape")
    # With the same shape and the same start, any further padding at the end is never read.
    if [before for before, _ in needed] != [before for before, _ in given]:
        return NearMiss("SAME padding would shift the windows")
    return tf.revised(conv, {0: x}, conv.result, padding="SAME")
