"""Replaces each table of numbers that never changes with a search among sorted constants."""

from __future__ import annotations

import numpy as np

from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions, remove_arguments, symbol_table
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder

_FIND, _SIZE = "tf.LookupTableFindV2", "tf.LookupTableSizeV2"


def search_tables(module: Op) -> None:
    symbols, changed = symbol_table(module), changed_tables(module)
    for function in entry_functions(module):
        bound = bound_inputs(function)
        fixed = [
            x for x, name in bound.items() if name not in changed and _is_numeric(symbols[name])
        ]
        for handle in fixed:
            table = symbols[bound[handle]].attrs
            keys, values = table["keys"].array(), table["value"].array()
            for op in handle.users:
                tf = TfBuilder.preceding(op)
                if op.name == _SIZE:
                    op.replace_with([tf.const(len(keys), types.i64)])
                else:
                    op.replace_with([find_by_search(tf, keys, values, *op.operands[1:])])
        remove_arguments(function, fixed)


def changed_tables(module: Op) -> set[str]:
    """Any use that is not known to only read counts as a change."""
    return {
        name
        for function in entry_functions(module)
        for handle, name in bound_inputs(function).items()
        if any(op.name not in (_FIND, _SIZE) for op in handle.users)
    }


def _is_numeric(table: Op) -> bool:
    if (keys := table.attrs.get("keys")) is None or len(keys.shape) != 1 or not keys.size:
        return False
    return types.string not in (keys.type.dtype, table.attrs["value"].type.dtype)


def find_by_search(
    tf: TfBuilder, keys: Array, values: Array, wanted: Value, default: Value
) -> Value:
    order = np.argsort(keys)
    keys, values = keys[order], values[order]
    after = tf.LowerBound(keys[None], tf.Reshape(wanted, [1, -1]))
    rows = tf.Reshape(tf.Minimum(after, len(keys) - 1), tf.Shape(wanted))
    is_found = tf.Equal(tf.GatherV2(keys, rows, 0), wanted)
    for _ in range(values.ndim - 1):
        is_found = tf.ExpandDims(is_found, -1)
    return tf.SelectV2(is_found, tf.GatherV2(values, rows, 0), default)
