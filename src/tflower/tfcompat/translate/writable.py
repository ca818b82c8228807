"""Checks that a module from text is one that the writer can store."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tflower.backends.tflite import pipeline as _declarations  # noqa: F401
from tflower.backends.tflite.builtins import STORED_TYPES, Builtin, builtin_named
from tflower.backends.tflite.flex import CUSTOM
from tflower.backends.tflite.options import REGION_FIELDS, attribute_name, is_option, to_options
from tflower.backends.tflite.writer import version_of
from tflower.dialects import tfl
from tflower.formats import flatbuffer
from tflower.frontends.tflite.raising.recurrent import STATES
from tflower.ir import types
from tflower.ir.attributes import UNIT, OpaqueAttr, symbols_in
from tflower.ir.core import Op, Unknown, captured_values
from tflower.ir.diagnostics import error
from tflower.ir.literals import to_text
from tflower.ir.op_errors import refuse_ops
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import entry_functions, functions, is_public, symbol_table
from tflower.ir.types import TensorType

_NOT_STORED = (tfl.NO_VALUE, tfl.TENSOR, "tfl.yield", "func.return")
_HINTS = ("is_stateless", "volatile")
_BYTES = re.compile(r'const_bytes\s*:\s*"(?:0x((?:[0-9A-Fa-f]{2})*)|([^"\\]*))"')
_ENUM = re.compile(r"_attr\s+(\w+)>")


def make_writable(module: Op) -> None:
    """Raises one Error for all that cannot be stored."""
    if not entry_functions(module):
        raise error("no-signatures", "the module has no public function")
    symbols, faults = symbol_table(module), []
    for function in functions(module):
        for op in function.walk()[1:]:
            op.attrs = {
                name: _plain(x) for name, x in op.attrs.items() if not _is_idle(op, name, x)
            }
            op.regions = tuple(region for region in op.regions if region.blocks)
            _give_own_states(op)
            for name in (name for name in symbols_in(op.attrs) if name in symbols):
                if not is_public(symbols[name]):
                    symbols[name].attrs.setdefault(tfl.SUBGRAPHS, ({},))
            faults += [(op, why) for why in _objections(op, symbols)]
    refuse_ops(faults, "unsupported-op")


def _give_own_states(op: Op) -> None:
    """TensorFlow prints a variable tensor as a constant of zeros, which no kernel may change."""
    for index, state in enumerate(op.operands):
        if index in STATES.get(op.name, ()) and state.filled_with() == 0:
            attrs = {tfl.TENSORS: ({"name": f"state_{index}", "is_variable": UNIT},)}
            new = Builder.preceding(op).create(tfl.TENSOR, (), [state.type], attrs)
            op.set_operand(index, new.result)


def _is_idle(op: Op, name: str, value: Any) -> bool:
    """Whether it is one of TensorFlow's attributes that say nothing about how the op runs."""
    if name == tfl.ACTIVATION and value == "NONE":
        return op.name == "tfl.squared_difference"
    if name.endswith("_intermediate") and isinstance(value, TensorType):
        return value.dtype.is_float
    return name in _HINTS


def _plain(value: Any) -> Any:
    """TensorFlow prints a few options as attributes of its own."""
    if isinstance(value, OpaqueAttr) and (found := _BYTES.search(value.text)):
        return found[2] if found[1] is None else to_text(bytes.fromhex(found[1]))
    if isinstance(value, OpaqueAttr) and (found := _ENUM.search(value.text)):
        return found[1]
    return value


def _objections(op: Op, symbols: Mapping[str, Op]) -> Iterator[str]:
    for type in dict.fromkeys(x.type.erased for x in (*op.operands, *op.results)):
        if type is not types.none and not (
            isinstance(type, TensorType) and type.dtype in STORED_TYPES
        ):
            yield f"has a {type}, which a .tflite file cannot hold"
            return
    if (builtin := builtin_named(op.name)) is None:
        if op.name not in _NOT_STORED and not (op.info.constant and op.result.constant):
            yield "is not a TFLite builtin; `tflower convert` lowers tf ops"
    elif len(op.regions) != len(REGION_FIELDS.get(op.name, ())):
        yield "has the wrong number of regions"
    elif op.regions and captured_values(op):
        yield "uses values from outside its regions, which a subgraph cannot"
    elif op.name == CUSTOM:
        if not all(isinstance(op.attrs.get(x), str) for x in ("custom_code", "custom_option")):
            yield "needs a custom_code and a custom_option"
    else:
        yield from _option_objections(op, builtin, symbols)


def _option_objections(op: Op, builtin: Builtin, symbols: Mapping[str, Op]) -> Iterator[str]:
    table = op.attrs.get(tfl.OPTIONS_TABLE, builtin.table)
    try:
        defaults = flatbuffer.option_defaults(table) if table else {}
        known = set(map(attribute_name, defaults))
        for name in (name for name in op.attrs if is_option(name) and name not in known):
            yield f"has the attribute '{name}', which {builtin.code} has no option for"
            return
        if table:
            flatbuffer.check_options(table, to_options(op, table, list(symbols).index))
        version_of(op, builtin)
    except (LookupError, TypeError, ValueError, AttributeError, Unknown) as fault:
        yield f"lacks an operand or an attribute, or has a wrong one: {fault}"
