"""Reductions over the rows that share a number."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.segments import UNSORTED, of_empty_segment
from tflower.stablehlo.builder import HloBuilder, lowering
from tflower.stablehlo.lower.scattering import scatter

_COMBINERS = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}


@lowering(*UNSORTED, sizes=[2])
def lower_segments(tf: HloBuilder, op: Op) -> Outcome:
    (x, ids, count), kind = op.operands, UNSORTED[op.name]
    start = tf.const(of_empty_segment(kind, x.dtype.numpy), x.dtype)
    blank = tf.spread(start, [*tf.entries(count), *tf.extents(x)[ids.rank :]])
    return scatter(tf, _COMBINERS[kind], blank, tf.ExpandDims(ids, -1), x)
