"""Ops that make tensors from sizes and a few numbers."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import Extent
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome
from tflower.ops.core.shapes import inserted, replaced


@lowering("tf.Fill", sizes=[0])
def lower_fill(tf: HloBuilder, op: Op) -> Outcome:
    sizes, value = op.operands
    return tf.spread(tf.reshaped(value, []), tf.result_extents(op.result, sizes))


def _whole_number(tf: HloBuilder, x: Value) -> Extent:
    """A float will do if it is a size, as in range(float(length))."""
    cast = x.producer("stablehlo.convert")
    source = cast.operands[0] if cast and x.dtype.is_float else x
    if not source.dtype.is_integer and (source.constant is None or source.item() % 1):
        raise Unknown("its length is computed in floats, which XLA does not refine")
    return tf.entries(source)[0]


@lowering("tf.Range", sizes=[0, 1, 2])
def lower_range(tf: HloBuilder, op: Op) -> Outcome:
    start, _, delta = op.operands
    sizes: Sequence[Extent]
    if op.result.is_static:
        sizes = op.result.static_shape
    else:
        first, limit, step = (_whole_number(tf, x) for x in op.operands)
        sizes = [(limit - first) if step == 1 else -((first - limit) // step)]
    return tf.AddV2(tf.Mul(tf.iota(sizes, 0, start.dtype), delta), start)


@lowering("tf.OneHot", sizes=[1])
def lower_one_hot(tf: HloBuilder, op: Op) -> Outcome:
    indices, depth, on, off = op.operands
    axis = attribute(op, "axis") % (indices.rank + 1)
    indices = indices if indices.dtype is types.i64 else tf.cast(indices, types.i32)
    sizes = inserted(tf.extents(indices), axis, tf.entries(depth)[0])
    wanted = tf.spread(indices, sizes, replaced(range(len(sizes)), axis))
    return tf.SelectV2(tf.compare("EQ", wanted, tf.iota(sizes, axis, indices.dtype)), on, off)
