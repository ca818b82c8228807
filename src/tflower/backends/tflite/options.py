"""An op's attributes as the options that a file stores for it, and back."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from tflower.backends.tflite.builtins import STORED_TYPES
from tflower.formats.flatbuffer import enum_names, enum_value, option_defaults
from tflower.ir import types
from tflower.ir.attributes import Attributes, SymbolRef, TypedInt
from tflower.ir.core import Op

ELEMENT_TYPES = {stored: type for type, stored in reversed(STORED_TYPES.items())}
REGION_FIELDS = {
    "tfl.if": ("thenSubgraphIndex", "elseSubgraphIndex"),
    "tfl.while": ("condSubgraphIndex", "bodySubgraphIndex"),
}
_ENUMS = {
    "fusedActivationFunction": "ActivationFunctionType",
    "kernelType": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "weightsFormat": "FullyConnectedOptionsWeightsFormat",
}
_TYPE_FIELDS = ("keyDtype", "valueDtype")
_RESULT_TYPE_FIELDS = {
    "ArgMaxOptions": "outputType",
    "ArgMinOptions": "outputType",
    "CastOptions": "outDataType",
    "ShapeOptions": "outType",
}
_INITIALIZER = ("session_init_function", "initSubgraphIndex")


@functools.cache
def field_name(attribute: str) -> str:
    if attribute == _INITIALIZER[0]:
        return _INITIALIZER[1]
    return re.sub("_(.)", lambda letter: letter[1].upper(), attribute)


@functools.cache
def attribute_name(field: str) -> str:
    if field == _INITIALIZER[1]:
        return _INITIALIZER[0]
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", field)


@functools.cache
def is_option(attribute: str) -> bool:
    """One with a dot is a note about the op, and TensorFlow's `qtype` repeats a result's type."""
    return "." not in attribute and attribute != "qtype"


@functools.cache
def names_subgraphs(field: str) -> bool:
    return "SubgraphInd" in field or field in ("subgraph", "calledComputations")


def each(convert: Callable[[Any], Any], value: Any) -> Any:
    """For an option that is one item or a vector."""
    return tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)


def options_when_absent(table: str) -> dict[str, Any]:
    """What a kernel takes its options to be if the file has none."""
    derived = (_RESULT_TYPE_FIELDS.get(table), "inDataType")
    defaults = {field: x for field, x in option_defaults(table).items() if field not in derived}
    return defaults | ({"potScaleInt16": False} if "potScaleInt16" in defaults else {})


def _implied(op: Op, table: str) -> dict[str, int]:
    """The options that only repeat the types of an op's tensors."""
    if table not in _RESULT_TYPE_FIELDS or not (op.operands and op.results):
        return {}
    values = {_RESULT_TYPE_FIELDS[table]: op.results[0]}
    values |= {"inDataType": op.operands[0]} if table == "CastOptions" else {}
    return {field: enum_value("TensorType", STORED_TYPES[x.dtype]) for field, x in values.items()}


def to_options(op: Op, table: str, subgraph_number: Callable[[str], int]) -> dict[str, Any]:
    options: dict[str, Any] = _implied(op, table)
    for name, value in op.attrs.items():
        if not is_option(name):
            continue
        field = field_name(name)
        if isinstance(value, str) and field in _ENUMS:
            value = enum_value(_ENUMS[field], value)
        elif isinstance(value, types.ScalarType):
            value = enum_value("TensorType", STORED_TYPES[value])
        elif names_subgraphs(field):
            value = each(lambda function: subgraph_number(function.name), value)
        options[field] = value
    return options


def to_attributes(
    op: Op, table: str, options: Mapping[str, Any], function_name: Callable[[int], str]
) -> Attributes:
    """Raises KeyError for a number that its enumeration lacks."""

    def restored(field: str, value: Any) -> Any:
        if names_subgraphs(field):
            return each(lambda number: SymbolRef(function_name(number)), value)
        if type(value) is not int:
            return value
        if field in _TYPE_FIELDS:
            return ELEMENT_TYPES[enum_names("TensorType")[value]]
        if field in _ENUMS:
            return enum_names(_ENUMS[field])[value]
        return TypedInt(value, types.i32) if abs(value) < 2**31 else value

    implied, in_regions = _implied(op, table), REGION_FIELDS.get(op.name, ())
    return {
        attribute_name(field): restored(field, value)
        for field, value in options.items()
        if value is not None and value != implied.get(field) and field not in in_regions
    }
