"""A model's own quantization ranges, as the marks that `quantize_marked_ops` reads."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.integers import schemes
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.quantized.fake_quantization import FAKE_QUANTS, ROUND_TRIPS, fixed_grid


@LOWERINGS.on(*FAKE_QUANTS, *ROUND_TRIPS)
def mark_range(tf: TflBuilder, op: Op) -> Outcome:
    """Before: fake_quant(%x)
    After:  tfl.dequantize(tfl.quantize(%x))

    Where this does not apply, the op's decomposition rounds in float.
    """
    x, grid = op.operands[0], fixed_grid(op)
    if x.dtype is not types.f32 or any(np.unique(part).size != 1 for part in grid):
        return Skip("it does not have one float32 range")
    step, lowest, highest = (float(np.ravel(part)[0]) for part in grid)
    if not (highest - lowest <= schemes.STEPS and schemes.SMALLEST_SCALE < step < np.inf):
        return Skip("its values do not fit in 8 bits")
    if highest - lowest < schemes.STEPS:
        # The lowest value is stored as -128, so only the other end needs a clamp of its own.
        x = tf.Minimum(x, highest * step)
    stored = schemes.quantized(tf, x, schemes.starting_at(step, int(lowest)))
    return tf.tfl("dequantize", stored, like=op.result)
