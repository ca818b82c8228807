"""The text of attributes and locations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.attributes import (
    Attributes,
    DenseArray,
    FuncAttr,
    OpaqueAttr,
    ShapeAttr,
    SymbolRef,
    Unit,
)
from tflower.ir.constants import Constant, is_uniform
from tflower.ir.literals import format_float, format_name, quote
from tflower.ir.locations import CallSiteLoc, FileLoc, FusedLoc, Location, NameLoc
from tflower.ir.types import ScalarType, Type

_MOST_SPELLED_OUT = 100


def format_attribute(value: Any, in_array: bool = False) -> str:
    match value:
        case str():
            return quote(value)
        case bool():
            return "true" if value else "false"
        case int() | float():
            type = getattr(value, "type", types.i64 if isinstance(value, int) else types.f32)
            text = str(int(value)) if isinstance(value, int) else _element(value, type)
            is_implied = in_array and type in (types.i64, types.f64) and not text.startswith("0x")
            return text if is_implied else f"{text} : {type}"
        case tuple():
            return f"[{', '.join(format_attribute(item, in_array=True) for item in value)}]"
        case dict():
            return format_dictionary(value)
        case Constant():
            return f"dense<{_dense(value)}> : {value.type}"
        case Type():
            return str(value)
        case SymbolRef(name, nested):
            return "::".join(f"@{format_name(part)}" for part in (name, *nested))
        case DenseArray(element, values):
            items = ", ".join(_element(item, element) for item in values)
            return f"array<{element}{': ' if values else ''}{items}>"
        case ShapeAttr(shape):
            return f"#tf_type.shape<{'*' if shape is None else 'x'.join(map(str, shape))}>"
        case FuncAttr(symbol, attrs):
            return f"#tf_type.func<{format_attribute(symbol)}, {format_dictionary(attrs)}>"
        case OpaqueAttr(text, type):
            return f"{text} : {type}" if type else text
        case Unit():
            return "unit"
    if isinstance(value, Location):
        return f"loc({format_location(value)})"
    raise TypeError(f"{value!r} is not an attribute")


def format_dictionary(attrs: Attributes, names: Iterable[str] | None = None) -> str:
    entries = (
        format_name(name)
        + ("" if isinstance(attrs[name], Unit) else f" = {format_attribute(attrs[name])}")
        for name in sorted(attrs if names is None else names)
    )
    return f"{{{', '.join(entries)}}}"


def format_location(location: Location) -> str:
    match location:
        case FileLoc(file, line, column):
            return f"{quote(file)}:{line}:{column}"
        case NameLoc(name, child):
            return quote(name) + (f"({format_location(child)})" if child else "")
        case CallSiteLoc(callee, caller):
            return f"callsite({format_location(callee)} at {format_location(caller)})"
        case FusedLoc(parts, metadata):
            tag = "" if metadata is None else f"<{format_attribute(metadata)}>"
            return f"fused{tag}[{', '.join(map(format_location, parts))}]"
    return "unknown"


def _element(value: Any, type: ScalarType) -> str:
    if type.is_float:
        return format_float(type.numpy.type(value))
    if type.is_complex:
        return f"({format_float(value.real)},{format_float(value.imag)})"
    if type is types.i1:
        return "true" if value else "false"
    return quote(value) if isinstance(value, bytes) else str(int(value))


def _dense(constant: Constant) -> str:
    if not constant.size:
        return ""
    array, type = constant.array(), constant.type.dtype
    if not any(array.strides) or is_uniform(array):
        return _element(array.flat[0], type)
    if constant.size > _MOST_SPELLED_OUT and array.dtype != object:
        data = np.packbits(array, bitorder="little") if type is types.i1 else array
        return f'"0x{data.tobytes().hex().upper()}"'
    texts = (
        map(format_float, array.flat) if type.is_float else (_element(x, type) for x in array.flat)
    )
    return _nested(list(texts), array.shape)


def _nested(items: list[str], shape: Sequence[int]) -> str:
    for size in reversed(shape):
        items = [f"[{', '.join(items[i : i + size])}]" for i in range(0, len(items), size)]
    return items[0]
