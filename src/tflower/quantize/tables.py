"""Embedding tables: a scale for each row, and one copy for a lookup and the layer tied to it."""

from __future__ import annotations

import math

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import WEIGHTS
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.quantize.modules import DENSE, LOOKUP, is_float, reshaped

_NARROWEST = 64
"""The file takes 12 bytes for each row's scale."""


def table_of(op: Op) -> Value | None:
    """The constant float matrix of which the op picks whole rows, if they are long enough."""
    if op.name == LOOKUP:
        indices, table = op.operands
    elif op.name == "tfl.gather" and not op.attrs.get("axis") and not op.attrs.get("batch_dims"):
        table, indices = op.operands
    else:
        return None
    if (
        table.constant is None
        or not is_float(table)
        or not (indices.has_rank and op.result.has_rank)
    ):
        return None
    return table if table.rank == 2 and table.size_of(1) >= _NARROWEST else None


def tie_tables(module: Op) -> None:
    """Gives a dense layer the very constant of a table that its weights are a copy of."""
    ops = module.walk()
    tables = {x.constant.key: x.constant for op in ops if (x := table_of(op)) and x.constant}
    for op in (op for op in ops if op.name == DENSE):
        weights = op.operands[WEIGHTS].constant
        for table in tables.values() if weights and weights.key not in tables else ():
            assert weights is not None
            if table.type == weights.type and np.array_equal(table.array(), weights.array()):
                op.set_operand(WEIGHTS, TflBuilder.preceding(op).const(table))


def looked_up(tf: TflBuilder, op: Op, stored: Value) -> Value:
    """The op's result, from a narrow table. GATHER could give it only one scale."""
    indices, width = op.operands[op.name != LOOKUP], stored.size_of(1)
    flat = reshaped(tf, indices, (math.prod(indices.shape),))
    if flat.dtype is not types.i32:
        flat = tf.tfl("cast", flat, like=types.TensorType(flat.shape, types.i32))
    like = op.result.tensor_type.with_shape((*flat.shape, width))
    return reshaped(tf, tf.tfl(LOOKUP, flat, stored, like=like), op.result.shape, indices)
