"""The text of a module of wrappers. Names and documentation are data, and never become code."""

from __future__ import annotations

import json
import keyword
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflower.dialects.op_defs import OpDef
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.ir.attributes import ShapeAttr, SymbolRef
from tflower.ir.locations import UNKNOWN
from tflower.ir.names import Names
from tflower.ir.types import ScalarType

_WIDTH = 100
_ANNOTATIONS = {
    "string": "str", "int": "int", "float": "float", "bool": "bool", "type": "_w.DTypeLike",
    "shape": "_w.Shape", "tensor": "_w.ArrayLike",
}  # fmt: skip
_RESERVED = (*keyword.kwlist, "str", "int", "float", "bool", "list", "tuple")
_HEAD = '''"""Op wrappers, written by `tflower generate-ops`. Do not edit them."""

from __future__ import annotations

import collections.abc as _abc

from tflower.building import wrapping as _w
'''


class Wrapped(NamedTuple):
    definition: OpDef
    api: Message
    custom_row: dict[str, Any] | None
    """The signature of an op that is not in TensorFlow's registry."""


def module_text(ops: Sequence[Wrapped]) -> str:
    names = Names(_RESERVED, first=2)
    definitions = [
        _bracketed(
            "_w.define(", [_literal(op.api.graph_op_name), repr(json.dumps(op.custom_row))], ")"
        )
        for op in ops
        if op.custom_row is not None
    ]
    functions = [_function(_claim(names, snake_case(op.api.graph_op_name)), op) for op in ops]
    head = "\n".join([_HEAD, *definitions, ""] if definitions else [_HEAD])
    return "\n\n".join([head, *functions])


def snake_case(name: str) -> str:
    """`Conv2DBackpropInput` is `conv2d_backprop_input`, and `LSTMBlockCell` `lstm_block_cell`."""
    return re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z](?:[a-z]))|(?<=[A-Z])(?=V\d)", "_", name
    ).lower()


def _claim(names: Names, wanted: str) -> str:
    name = re.sub(r"\W", "_", wanted, flags=re.ASCII).lstrip("_0123456789") or "unnamed"
    return names.claim(f"{name}_" if name in (*_RESERVED, "name", "device") else name, "_")


def _function(name: str, op: Wrapped) -> str:
    definition, api, names = op.definition, op.api, Names(["result"], first=2)
    inputs = {arg.name: _claim(names, arg.rename_to) for arg in api.in_arg}
    is_list = {arg.name: bool(arg.length_attr) for arg in definition.inputs}
    implied = {name for arg in definition.inputs for name in (arg.type_attr, arg.length_attr)}
    stated = [attr for attr in api.attr if attr.name not in implied]
    attrs = {attr.name: _claim(names, attr.rename_to) for attr in stated}
    required, optional = [], []
    for attr in stated:
        declared = f"{attrs[attr.name]}: {_annotation(definition.attr_kinds[attr.name])}"
        if (default := _default(definition, attr)) is None:
            required.append(declared)
        else:
            optional.append(f"{declared} = {default}")
    parameters = [
        *(f"{inputs[key]}: {_listed('_w.TensorLike', is_list[key])}" for key in api.arg_order),
        *required,
        "*",
        *optional,
        "name: str | None = None",
        "device: str | None = None",
    ]
    documented = [(inputs[x.name], x) for x in api.in_arg] + [(attrs[x.name], x) for x in stated]
    lines = [
        _bracketed(f"def {name}(", parameters, f") -> {_result_type(definition)}:"),
        *_docstring(api, documented),
        *_body(op, list(inputs.values()), attrs),
    ]
    return "\n".join(lines) + "\n"


def _body(op: Wrapped, inputs: Sequence[str], attrs: dict[str, str]) -> Iterator[str]:
    indent, type = " " * 8, _result_type(op.definition)
    pairs = [f"{_literal(key)}: {parameter}" for key, parameter in attrs.items()]
    arguments = [
        _literal(op.api.graph_op_name),
        _bracketed("[", inputs, "]", indent).lstrip(),
        _bracketed("{", pairs, "}", indent).lstrip(),
        "name",
        "device",
    ]
    start = "_w.apply(" if type == "None" else f"result: {type} = _w.apply("
    yield _bracketed(start, arguments, ")", "    ")
    yield from ["    return result"] * (type != "None")


def _result_type(definition: OpDef) -> str:
    parts = ["list[_w.Tensor]" if arg.length_attr else "_w.Tensor" for arg in definition.outputs]
    if len(parts) > 4 and len(set(parts)) == 1:
        return f"tuple[{parts[0]}, ...]"
    if len(parts) > 4:
        return "tuple[_w.Tensor | list[_w.Tensor], ...]"
    return f"tuple[{', '.join(parts)}]" if len(parts) > 1 else "".join(parts) or "None"


def _annotation(kind: str) -> str:
    is_list = kind.startswith("list(")
    return _listed(_ANNOTATIONS[kind[5:-1] if is_list else kind], is_list)


def _listed(annotation: str, is_list: bool) -> str:
    return f"_abc.Sequence[{annotation}]" if is_list else annotation


def _default(definition: OpDef, attr: Message) -> str | None:
    if attr.HasField("default_value"):
        kind = definition.attr_kinds[attr.name]
        return _literal(
            values.declared_attribute(attr.name, kind, attr.default_value, UNKNOWN, SymbolRef)
        )
    default = definition.defaults.get(attr.name)
    return None if default is None else _literal(default)


def _literal(value: Any) -> str:
    match value:
        case str():
            return json.dumps(value)
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case float():
            return str(np.float32(value)).replace("e+", "e")
        case ScalarType():
            return _literal(value.user_name)
        case ShapeAttr(shape):
            return _literal(shape and tuple(n if isinstance(n, int) else None for n in shape))
        case tuple():
            return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    return repr(value if isinstance(value, int) else None)


def _bracketed(start: str, items: Sequence[str], end: str, indent: str = "") -> str:
    line = f"{indent}{start}{', '.join(items)}{end}"
    if len(line) < _WIDTH and "\n" not in line:
        return line
    rows = (f"{indent}    {item}," for item in items)
    return "\n".join([f"{indent}{start}", *rows, f"{indent}{end}"])


def _docstring(api: Message, parameters: Sequence[tuple[str, Message]]) -> Iterator[str]:
    sections = [api.summary, api.description]
    results = [(output.rename_to, output) for output in api.out_arg]
    for title, members in (("Args:", parameters), ("Returns:", results)):
        rows = [
            f"{name}: {x.description}".replace("\n", "\n    ")
            for name, x in members
            if x.description
        ]
        sections += [title + "\n" + textwrap.indent("\n".join(rows), "    ")] if rows else []
    if text := "\n\n".join(filter(None, map(str.strip, sections))):
        escaped = re.sub(r'[\\"\x00-\x09\x0b-\x1f]', lambda c: json.dumps(c[0])[1:-1], text)
        yield textwrap.indent(f'"""{escaped}\n"""', "    ")
