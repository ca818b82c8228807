"""Ops that move elements along an axis."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.core.shapes import inverse_permutation


@lowering("tf.ReverseSequence")
def lower_reverse_sequence(tf: HloBuilder, op: Op) -> Outcome:
    x, lengths = op.operands
    leading = [attribute(op, name) % x.rank for name in ("batch_dim", "seq_dim")]
    order = leading + [axis for axis in range(x.rank) if axis not in leading]
    steps, ends = tf.Range(0, tf.size(x, leading[1]), 1), tf.cast(lengths, types.i32)
    mirrored = tf.Sub(tf.ExpandDims(tf.Sub(ends, 1), 1), steps)
    sources = tf.SelectV2(tf.Less(mirrored, 0), steps, mirrored)
    moved = tf.GatherV2(tf.Transpose(x, order), sources, 1, batch_dims=1)
    return tf.Transpose(moved, inverse_permutation(order))
