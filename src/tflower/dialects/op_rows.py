"""An OpDef message as a row of the table of ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _sizes(shape: Any) -> list[int] | None:
    return None if shape.unknown_rank else [dim.size for dim in shape.dim]


# For each kind of attribute: its field in an AttrValue, and how that becomes JSON.
_DECODERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "string": ("s", bytes.decode),
    "int": ("i", int),
    "float": ("f", float),
    "bool": ("b", bool),
    "type": ("type", int),
    "shape": ("shape", _sizes),
    "func": ("func", lambda func: func.name),
    "tensor": ("tensor", lambda _: None),
}


def _default(kind: str, value: Any) -> Any:
    is_list = kind.startswith("list(")
    field, decode = _DECODERS[kind.removeprefix("list(").removesuffix(")")]
    if is_list:
        return [decode(item) for item in getattr(value.list, field)]
    return decode(getattr(value, field))


def _argument(arg: Any) -> dict[str, Any]:
    fields = ("type", "type_attr", "number_attr", "type_list_attr", "is_ref")
    return {"name": arg.name} | {
        field: getattr(arg, field) for field in fields if getattr(arg, field)
    }


def row_of(op: Any) -> dict[str, Any]:
    """`op` is an OpDef message. `op_defs.OpDef` takes the result."""
    return {
        "inputs": [_argument(arg) for arg in op.input_arg],
        "outputs": [_argument(arg) for arg in op.output_arg],
        "attrs": {attr.name: attr.type for attr in op.attr},
        "defaults": {
            attr.name: _default(attr.type, attr.default_value)
            for attr in op.attr
            if attr.HasField("default_value") and attr.type != "tensor"
        },
        "stateful": op.is_stateful,
    }
