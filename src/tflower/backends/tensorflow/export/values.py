"""Writes the IR's types, shapes, tensors and attributes into protos. Faults are ValueErrors."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tflower.dialects.tf_types import DATA_TYPES, without_reference
from tflower.formats import protos
from tflower.formats.graph_conventions import ELEMENT_FIELDS, opaque_proto
from tflower.formats.protos import Message
from tflower.ir import types
from tflower.ir.attributes import FuncAttr, OpaqueAttr, ShapeAttr, SymbolRef, Unit
from tflower.ir.constants import SMALL, Constant
from tflower.ir.dims import Shape
from tflower.ir.literals import to_bytes, unquote
from tflower.ir.text.attribute_printer import format_attribute
from tflower.ir.types import Array, ScalarType, TensorType, Type

Renaming = Callable[[str], str]
"""From a function's symbol to its name in the library."""

_TYPE_NUMBERS = {dtype: number for number, dtype in DATA_TYPES.items()}
_TYPE_PREFIX, _SHAPE_PREFIX = "tfdtype$", "tfshape$"
_PLACEHOLDER = re.compile(r'#tf_type\.placeholder<(".*")>')
_NARROW_INTEGERS = ("i2", "ui2", "i4", "ui4")


def type_number(type: Type) -> int:
    dtype = type.dtype if isinstance(type, TensorType) else TensorType((), type).dtype
    if dtype not in _TYPE_NUMBERS:
        raise ValueError(f"TensorFlow has no data type {dtype}")
    return _TYPE_NUMBERS[dtype]


def write_shape(proto: Message, shape: Shape | None) -> None:
    proto.unknown_rank = shape is None
    for size in shape or ():
        proto.dim.add(size=size if isinstance(size, int) else -1)


def write_tensor(proto: Message, constant: Constant) -> None:
    dtype = constant.type.dtype
    proto.dtype = type_number(dtype)
    write_shape(proto.tensor_shape, constant.shape)
    if not constant.size:
        return
    if (element := constant.single_value()) is not None:
        # None listed means zeros. Bits decide, so that -0.0 is kept.
        if dtype is types.string or any(element.tobytes()):
            _list_elements(proto, element, dtype)
    elif _is_listed(constant):
        _list_elements(proto, constant.array(), dtype)
    else:
        proto.tensor_content = constant.array().tobytes()


def _is_listed(constant: Constant) -> bool:
    dtype = constant.type.dtype
    if dtype in (types.f16, types.bf16, types.i1) or dtype.is_complex:
        return constant.size <= SMALL
    return dtype is types.string or dtype.name in _NARROW_INTEGERS


def _list_elements(proto: Message, array: Array, dtype: ScalarType) -> None:
    flat = np.ascontiguousarray(array).reshape(-1)
    if dtype is types.string:
        proto.string_val.extend(map(bytes, flat))
    elif dtype.name in ELEMENT_FIELDS:
        field, stored = ELEMENT_FIELDS[dtype.name]
        getattr(proto, field).extend(flat.view(stored).tolist())
    elif dtype.is_float:
        proto.float8_val = flat.tobytes()
    else:
        proto.int_val.extend(flat.astype(np.int32).tolist())


def write_attributes(entries: Message, attrs: Mapping[str, Any], rename: Renaming) -> None:
    """Into a map of AttrValues. `f.key`, beside a function `f`, is that function's attribute."""
    for name, value in attrs.items():
        owner, _, key = name.partition(".")
        is_nested = key and isinstance(attrs.get(owner), SymbolRef | FuncAttr)
        try:
            entry = entries[owner].func.attr[key] if is_nested else entries[name]
            _write_attribute(entry, value, rename)
        except ValueError as fault:
            raise ValueError(f"in its attribute '{name}', {fault}") from None


def _write_attribute(proto: Message, value: Any, rename: Renaming) -> None:
    if isinstance(value, tuple):
        proto.list.SetInParent()
        for item in value:
            _write_item(proto.list, item, rename, in_list=True)
    elif not isinstance(value, Unit):
        _write_item(proto, value, rename, in_list=False)


def _write_item(holder: Message, value: Any, rename: Renaming, in_list: bool) -> None:
    """An AttrValue and its list have fields of the same names."""

    def put(field: str, scalar: Any) -> None:
        if in_list:
            getattr(holder, field).append(scalar)
        else:
            setattr(holder, field, scalar)

    def part(field: str) -> Message:
        return getattr(holder, field).add() if in_list else getattr(holder, field)

    match value:
        case bool():
            put("b", value)
        case int():
            put("i", int(value))
        case float():
            put("f", float(value))
        case Type():
            put("type", type_number(without_reference(DATA_TYPES[type_number(value)])))
        case str() if value.startswith(_TYPE_PREFIX):
            put("type", protos.data_type_number(value.removeprefix(_TYPE_PREFIX)))
        case str() if value.startswith(_SHAPE_PREFIX):
            text = value.removeprefix(_SHAPE_PREFIX)
            with protos.embedded():
                part("shape").CopyFrom(protos.from_text("TensorShapeProto", text, "it"))
        case str():
            put("s", to_bytes(value))
        case ShapeAttr(shape):
            write_shape(part("shape"), shape)
        case Constant():
            write_tensor(part("tensor"), value)
        case tuple() if all(isinstance(item, int) for item in value):
            write_tensor(part("tensor"), Constant.of(value, types.i64))
        case SymbolRef(name):
            part("func").name = rename(name)
        case FuncAttr(symbol, attrs):
            (function := part("func")).name = rename(symbol.name)
            write_attributes(function.attr, attrs, rename)
        case OpaqueAttr() if (tensor := opaque_proto(value)) is not None:
            part("tensor").CopyFrom(tensor)
        case OpaqueAttr(text) if (quoted := _PLACEHOLDER.fullmatch(text)) and not in_list:
            put("placeholder", unquote(quoted[1]))
        case _:
            raise ValueError(f"a GraphDef cannot hold {format_attribute(value)[:80]}")
