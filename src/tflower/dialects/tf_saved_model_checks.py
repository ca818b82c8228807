"""Verifiers of the tf_saved_model dialect, with TensorFlow's messages: tools match on them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.attributes import SymbolRef, symbols_in
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.op_errors import required
from tflower.ir.symbols import (
    FUNCTION,
    MODULE,
    argument_attrs,
    is_public,
    result_attrs,
    symbol_table,
)
from tflower.ir.types import TensorType, Type, handle_type, held_type

_PREFIX = "tf_saved_model."
GLOBAL_TENSOR, ASSET = f"{_PREFIX}global_tensor", f"{_PREFIX}asset"
SESSION_INITIALIZER, HANDLE_OF = f"{_PREFIX}session_initializer", f"{_PREFIX}handle_of"
EXPORTED_NAMES, INDEX_PATH = f"{_PREFIX}exported_names", f"{_PREFIX}index_path"
BOUND_INPUT, INITIALIZER_TYPE = f"{_PREFIX}bound_input", f"{_PREFIX}initializer_type"
SEMANTICS, UNDER_CONSTRUCTION = f"{_PREFIX}semantics", f"{_PREFIX}under_construction"
BY_VALUE = "tflower.by_value"
"""Marks a bound argument that is a variable's value, and no handle to it."""

Faults: TypeAlias = Iterator[tuple[Op, str]]


def global_tensor(op: Op) -> Iterator[str]:
    yield from required(op, sym_name=str, type=TensorType)
    type, value, keys = op.attrs["type"], op.attrs.get("value"), op.attrs.get("keys")
    if value is not None and not (isinstance(value, Constant) and type.admits(value.shape)):
        yield "'type' and 'value' attributes should have compatible tensor types"
    if "is_mutable" not in op.attrs and not type.is_static:
        yield f"'type' attribute for immutable '{GLOBAL_TENSOR}' should have a static shape"
    if keys is not None and not (isinstance(keys, Constant) and value is not None):
        yield "expects a table's 'keys' and 'value' to be tensors"


def asset(op: Op) -> Iterator[str]:
    yield from required(op, sym_name=str, filename=str)


def handle_of(op: Op) -> Iterator[str]:
    yield from required(op, **{"global": SymbolRef})
    if op.operands or len(op.results) != 1:
        yield "expects no operands and one result"


def session_initializer(op: Op) -> Iterator[str]:
    yield from required(op, initializers=tuple)
    assert op.parent is not None
    symbols = symbol_table(op.parent)
    for reference in op.attrs["initializers"]:
        function = symbols.get(reference.name) if isinstance(reference, SymbolRef) else None
        if function is None or "function_type" not in function.attrs:
            yield "the initializer function does not exist"
        elif function.attrs["function_type"].results:
            yield "the initializer function should have no output"
        elif not function.attrs.get(EXPORTED_NAMES):
            yield "the initializer function should be exported"
        elif _is_names(names := function.attrs[EXPORTED_NAMES]) and len(names) > 1:
            yield "the initializer function should have only one exported names"


def attributes(module: Op) -> Faults:
    """The dialect's attributes on a module, its members and their arguments and results."""
    symbols = symbol_table(module)
    for op in (module, *module.body):
        for name, value in op.attrs.items():
            if name.startswith(_PREFIX):
                yield from ((op, fault) for fault in _op_attribute(op, name, value))
        if op.name == FUNCTION:
            yield from ((op, fault) for fault in _signature_attributes(op, symbols))
    if SEMANTICS in module.attrs:
        yield from _exports(module)
        yield from _initializers(module, symbols)
        yield from _references(module, symbols)


def _is_names(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, str) for item in value)


def _op_attribute(op: Op, name: str, value: object) -> Iterator[str]:
    if name == EXPORTED_NAMES:
        yield from _exported_names(op, value)
    elif name == SEMANTICS:
        if op.name != MODULE:
            yield f"'{SEMANTICS}' must be on a module op"
    elif name == INITIALIZER_TYPE:
        if op.name != FUNCTION:
            yield f"Attribute {name} should be on a func::FuncOp."
        if not isinstance(value, str):
            yield f"Attribute {name} should be a StringAttr."
        if value not in ("restore_op", "init_op"):
            yield f"{name} should be one of 'restore_op' or 'init_op'. Got: {value}"
    elif name != UNDER_CONSTRUCTION:
        yield f"unknown tf_saved_model dialect attribute '{name}'"


def _exported_names(op: Op, names: object) -> Iterator[str]:
    if op.name not in (FUNCTION, GLOBAL_TENSOR) or op.parent is None:
        yield f"'{EXPORTED_NAMES}' must be on a 'func' or '{GLOBAL_TENSOR}' op"
    elif not _is_names(names):
        yield f"'{EXPORTED_NAMES}' must be an array of strings"
    elif SEMANTICS in op.parent.attrs:
        if op.name == FUNCTION:
            yield from _exported_function(op, UNDER_CONSTRUCTION in op.parent.attrs)
    elif tfl.FILE not in op.parent.attrs and not _states_signatures(op.parent):
        parent = f"whose immediate parent has attribute '{SEMANTICS}'"
        yield f"'{EXPORTED_NAMES}' must be on an op {parent}"


def _states_signatures(module: Op) -> bool:
    """`convert` names the inputs and outputs of any model, without claiming the semantics."""
    functions = (op for op in module.body if op.name == FUNCTION)
    return any(INDEX_PATH in x for f in functions for x in (*argument_attrs(f), *result_attrs(f)))


def _exported_function(function: Op, is_unfinished: bool) -> Iterator[str]:
    bound: set[SymbolRef] = set()
    for attrs in argument_attrs(function):
        if isinstance(symbol := attrs.get(BOUND_INPUT), SymbolRef):
            if symbol in bound and not is_unfinished:
                yield f"duplicate '{BOUND_INPUT}' binding"
            bound.add(symbol)
        elif INDEX_PATH in attrs:
            if bound:
                later = f"all '{BOUND_INPUT}' arg attributes"
                yield f"all '{INDEX_PATH}' arg attributes should precede {later}"
        elif "tf.resource_name" in attrs:
            if not is_unfinished:
                yield "'tf.resource_name' attribute is not allowed unless it is being under construction"  # noqa: E501
        elif BOUND_INPUT not in attrs:
            choices = f"'{INDEX_PATH}', '{BOUND_INPUT}' or 'tf.resource_name'"
            yield f"all arguments should have {choices} attributes"
    if any(INDEX_PATH not in attrs for attrs in result_attrs(function)):
        yield f"all results should have '{INDEX_PATH}' attributes"


def _signature_attributes(function: Op, symbols: Mapping[str, Op]) -> Iterator[str]:
    inputs = function.attrs["function_type"].inputs
    for side, dictionaries in (
        ("arg", argument_attrs(function)),
        ("result", result_attrs(function)),
    ):
        for index, attrs in enumerate(dictionaries):
            for name, value in attrs.items():
                if name == INDEX_PATH:
                    yield from _index_path(value)
                elif name == BOUND_INPUT and side == "arg":
                    yield from _bound_input(value, inputs[index], symbols, BY_VALUE in attrs)
                elif name.startswith(_PREFIX):
                    yield f"unknown tf_saved_model dialect {side} attribute '{name}'"


def _index_path(path: object) -> Iterator[str]:
    if not isinstance(path, tuple):
        yield f"'{INDEX_PATH}' attribute should be an ArrayAttr"
    elif any(type(step) is not int and not isinstance(step, str) for step in path):
        yield f"'{INDEX_PATH}' elements should be strings or 64-bit integers"


def _bound_input(
    reference: Any, type: Type, symbols: Mapping[str, Op], by_value: bool
) -> Iterator[str]:
    if not isinstance(reference, SymbolRef) or reference.nested:
        yield f"'{BOUND_INPUT}' attribute should be a FlatSymbolRefAttr"
    elif (symbol := symbols.get(reference.name)) is None:
        found = f"got invalid symbol '{reference.name}'"
        yield f"'{BOUND_INPUT}' attribute must reference a valid symbol, {found}"
    elif symbol.name not in (ASSET, GLOBAL_TENSOR):
        yield f"'{BOUND_INPUT}' attribute names an unknown symbol operation"
    elif by_value:
        return
    elif type != (expected := _bound_type(symbol)) and not _is_imported_handle(type, symbol):
        yield f"bound input with type '{type}' expected to have type '{expected}'"


def _bound_type(symbol: Op) -> TensorType:
    if symbol.name == ASSET:
        return TensorType((), types.string)
    if "keys" in symbol.attrs:
        return TensorType((), types.resource)
    return handle_type(types.resource, symbol.attrs["type"])


def _is_imported_handle(type: Type, symbol: Op) -> bool:
    """Before a module claims the semantics, a handle may know less of its variable's shape."""
    assert symbol.parent is not None
    if SEMANTICS in symbol.parent.attrs or symbol.name == ASSET:
        return False
    held = held_type(type)
    is_handle = isinstance(type, TensorType) and type.dtype is types.resource
    return is_handle and (held is None or held.dtype is symbol.attrs["type"].dtype)


def _exports(module: Op) -> Faults:
    seen: set[str] = set()
    for op in module.body:
        for name in (names := op.attrs.get(EXPORTED_NAMES, ())):
            if name in seen:
                yield op, f"duplicate exported name '{name}'"
            seen.add(name)
        if op.name != FUNCTION:
            continue
        if names and not is_public(op):
            yield op, f"exported function @{op.attrs['sym_name']} should be public"
        if not names and is_public(op):
            yield op, f"non-exported function @{op.attrs['sym_name']} should be private"
        marks = (*argument_attrs(op), *result_attrs(op))
        if not names and any(INDEX_PATH in attrs or BOUND_INPUT in attrs for attrs in marks):
            yield op, "can only apply 'tf_saved_model' argument attributes to exported functions"


def _initializers(module: Op, symbols: Mapping[str, Op]) -> Faults:
    ops = [op for op in module.body if op.name == SESSION_INITIALIZER]
    if len(ops) > 1:
        yield ops[1], "there must be no more than one session_initializer op"
    seen = set()
    for function in (symbols[name] for op in ops for name in symbols_in(op.attrs["initializers"])):
        if (kind := function.attrs.get(INITIALIZER_TYPE)) and kind in seen:
            rule = f"Attribute {INITIALIZER_TYPE} should not have duplicate values."
            yield function, f'{rule} Found duplicate: "{kind}"'
        seen.add(kind)


def _references(module: Op, symbols: Mapping[str, Op]) -> Faults:
    exported = {
        name for name, op in symbols.items() if op.name == FUNCTION and op.attrs.get(EXPORTED_NAMES)
    }
    for op in module.body.walk():
        if op.name != SESSION_INITIALIZER and not exported.isdisjoint(symbols_in(op.attrs)):
            yield op, "exported function cannot be internally referenced"
