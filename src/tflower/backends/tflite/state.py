"""Gives a model's variables and tables their place in the file, and their initial contents."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, bound_inputs, signature_key
from tflower.ir import types
from tflower.ir.attributes import UNIT, SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import entry_functions, new_function, remove_arguments, symbol_table
from tflower.ir.types import TensorType
from tflower.passes.search_tables import find_by_search

RESETS_STATE, INITIALIZES = "tflower.resets_state", "tflower.initializes"
HANDLES = ("tfl.var_handle", "tfl.hashtable")
_TABLE_READERS = ("tf.LookupTableFindV2", "tf.LookupTableSizeV2")
_TABLE = TensorType((1,), types.resource)


def lower_state(module: Op) -> None:
    """Adds a function that runs once before any signature, and for variables a `reset`."""
    symbols, functions = symbol_table(module), entry_functions(module)
    handles = {
        handle: name for function in functions for handle, name in bound_inputs(function).items()
    }
    changed = {
        name for x, name in handles.items() if any(op.name not in _TABLE_READERS for op in x.users)
    }
    variables: dict[str, tuple[Op, TensorType]] = {}
    tables: dict[str, Op] = {}
    for function in functions:
        start, replaced = TflBuilder(function.body, function.body.first), []
        for handle, name in bound_inputs(function).items():
            start.location = symbols[name].location
            if "keys" not in symbols[name].attrs:
                variables[name] = symbols[name], handle.tensor_type
                handle.replace_uses(_variable(start, name, handle.tensor_type))
            elif name not in changed:
                _read_table(start, handle, symbols[name], tables)
            replaced += [] if handle.uses else [handle]
        remove_arguments(function, replaced)

    def assign(tf: TflBuilder) -> None:
        for name, (source, type) in variables.items():
            tf.location = source.location
            tf.call("AssignVariableOp", _variable(tf, name, type), tf.const(source.attrs["value"]))

    def initialize(tf: TflBuilder) -> None:
        assign(tf)
        for name, source in tables.items():
            keys, values = (tf.const(constant) for constant in _stored_table(source))
            tf.create("tfl.hashtable_import", [_table(tf, tables, name), keys, values])

    taken = {*symbols, *map(signature_key, functions)}
    if variables:
        key = _unused("reset", taken)
        functions.append(
            _add_function(module, key, assign, {EXPORTED_NAMES: (key,), RESETS_STATE: UNIT})
        )
    if variables or tables:
        # It is public while the later passes lower it. The writer gives it no signature.
        name = _unused("initialize", taken)
        _add_function(module, name, initialize, {INITIALIZES: UNIT})
        for function in functions:
            attrs = {"session_init_function": SymbolRef(name)}
            function.body.insert(Op("tfl.call_once", attrs=attrs), function.body.first)
    for name in set(handles.values()) - {n for f in functions for n in bound_inputs(f).values()}:
        symbols[name].erase()


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"{name}_state", taken) if name in taken else name


def _add_function(
    module: Op, name: str, build: Callable[[TflBuilder], None], attrs: Mapping[str, object]
) -> Op:
    build(TflBuilder(body := Block()))
    return module.body.insert(new_function(name, body, [], dict(attrs)))


def _variable(tf: TflBuilder, name: str, type: TensorType) -> Value:
    return tf.create("tfl.var_handle", (), [type], {"container": "", "shared_name": name}).result


def _stored_table(source: Op) -> tuple[Constant, Constant]:
    """LiteRT's tables map strings to int64 or back, so other values are looked up by row."""
    keys, values = source.attrs["keys"], source.attrs["value"]
    if keys.type.dtype is not types.string:
        return Constant.of(keys.array(), types.i64), values
    return keys, values if _is_direct(source) else Constant.of(np.arange(keys.size), types.i64)


def _is_direct(source: Op) -> bool:
    return source.attrs["value"].type is TensorType(source.attrs["keys"].shape, types.i64)


def _table(tf: TflBuilder, tables: Mapping[str, Op], name: str) -> Value:
    keys, values = _stored_table(tables[name])
    attrs = {
        "table_id": list(tables).index(name),
        "key_dtype": keys.type.dtype,
        "value_dtype": values.type.dtype,
    }
    return tf.create("tfl.hashtable", (), [_TABLE], attrs).result


def _read_table(start: TflBuilder, handle: Value, source: Op, tables: dict[str, Op]) -> None:
    name, keys, values = (source.attrs[key] for key in ("sym_name", "keys", "value"))
    table = None
    if types.string in (keys.type.dtype, values.type.dtype):
        tables.setdefault(name, source)
        table = _table(start, tables, name)
    for op in handle.users:
        tf = TflBuilder.preceding(op)
        if op.name == "tf.LookupTableSizeV2":
            op.replace_with([tf.const(keys.size, types.i64)])
        elif op.operands[1].has_rank:
            op.replace_with([_find(tf, table, source, *op.operands[1:])])


def _find(tf: TflBuilder, table: Value | None, source: Op, wanted: Value, default: Value) -> Value:
    keys, values = source.attrs["keys"].array(), source.attrs["value"].array()
    is_by_row = wanted.dtype is types.string and not _is_direct(source)
    if table is None or not (is_by_row or default.tensor_type.shape == ()):
        return find_by_search(tf, keys, values, wanted, default)
    wanted = wanted if wanted.dtype is types.string else tf.cast(wanted, types.i64)
    missing = tf.const(-1, types.i64) if is_by_row else default
    like = TensorType(wanted.shape, missing.dtype)
    found = tf.tfl("hashtable_find", table, wanted, missing, like=like)
    if not is_by_row:
        return found
    is_found = tf.GreaterEqual(found, 0)
    for _ in range(values.ndim - 1):
        is_found = tf.ExpandDims(is_found, -1)
    return tf.SelectV2(is_found, tf.GatherV2(values, tf.Maximum(found, 0), 0), default)
