"""Reductions over the rows that share a number."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.lower.scattering import scatter
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.math.segments import UNSORTED, of_empty_segment

_COMBINERS = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}


@lowering(*UNSORTED, sizes=[2])
def lower_segments(tf: HloBuilder, op: Op) -> Outcome:
    (x, ids, count), kind = op.operands, UNSORTED[op.name]
    start = tf.const(of_empty_segment(kind, x.dtype.numpy), x.dtype)
    blank = tf.spread(start, [*tf.entries(count), *tf.extents(x)[ids.rank :]])
    return scatter(tf, _COMBINERS[kind], blank, tf.ExpandDims(ids, -1), x)
