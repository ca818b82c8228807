"""Ops that join, split, repeat or reverse tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import Extent
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ops.array.rearranging import reverse_by_gathering
from tflower.ops.core.shapes import replaced


@lowering("tf.ConcatV2", sizes=[-1])
def lower_concat(tf: HloBuilder, op: Op) -> Outcome:
    *parts, axis = op.operands
    return tf.hlo("concatenate", *parts, like=op.result, dimension=axis.item() % op.result.rank)


@lowering("tf.Pack")
def lower_pack(tf: HloBuilder, op: Op) -> Outcome:
    axis = attribute(op, "axis") % op.result.rank
    return tf.ConcatV2([tf.ExpandDims(x, axis) for x in op.operands], axis)


@lowering("tf.Unpack")
def lower_unpack(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    axis = attribute(op, "axis") % x.rank
    sizes = replaced(tf.extents(x), axis)
    return [tf.reshaped(tf.part(x, axis, i, 1), sizes) for i in range(len(op.results))]


def _parts(tf: HloBuilder, x: Value, axis: int, lengths: Sequence[Extent]) -> list[Value]:
    starts = itertools.accumulate(lengths, initial=0)
    return [tf.part(x, axis, start, n) for start, n in zip(starts, lengths, strict=False)]


@lowering("tf.Split", sizes=[0])
def lower_split(tf: HloBuilder, op: Op) -> Outcome:
    axis, x, count = op.operands[0].item(), op.operands[1], len(op.results)
    return _parts(tf, x, axis, [tf.extent(x, axis) // count] * count)


@lowering("tf.SplitV", sizes=[1, 2])
def lower_uneven_split(tf: HloBuilder, op: Op) -> Outcome:
    x, lengths, axis = op.operands[0], tf.entries(op.operands[1]), op.operands[2].item()
    rest = tf.extent(x, axis) - sum(length for length in lengths if length != -1)
    return _parts(tf, x, axis, [rest if length == -1 else length for length in lengths])


@lowering("tf.Tile", sizes=[1])
def lower_tile(tf: HloBuilder, op: Op) -> Outcome:
    x, multiples = op.operands
    axes = list(zip(tf.entries(multiples), tf.extents(x), strict=True))
    copies = tf.spread(x, list(itertools.chain(*axes)), range(1, 2 * x.rank, 2))
    return tf.reshaped(copies, [count * size for count, size in axes])


@lowering("tf.ReverseV2")
def lower_reverse(tf: HloBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    if axes.constant is None:
        return reverse_by_gathering(tf, op)
    return tf.hlo("reverse", x, dimensions=sorted(axis % x.rank for axis in axes.ints()))
