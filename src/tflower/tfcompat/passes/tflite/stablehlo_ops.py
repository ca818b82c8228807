"""Restores the StableHLO ops that a .tflite file carries as custom ops."""

from __future__ import annotations

import re
import struct
from typing import Any

from tflower.dialects import stablehlo as _dialect  # noqa: F401
from tflower.dialects.stablehlo_syntax import conv_numbers, enum, integers, pairs
from tflower.ir import types
from tflower.ir.attributes import DenseArray, OpaqueAttr
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, problem
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_problem
from tflower.ir.rewrite import replace_op

_BYTES = re.compile(r'#tfl<const_bytes\s*:\s*"0x([0-9A-Fa-f]*)">')
_DAMAGED = (AssertionError, LookupError, TypeError, ValueError, RecursionError, struct.error)


@named_pass("tfl-parse-stablehlo-ops")
def parse_stablehlo_ops(module: Op) -> None:
    """Turns each tfl.custom op whose code names a StableHLO op into that op."""
    faults = []
    for op in module.walk():
        name = op.attrs.get("custom_code")
        if op.name != "tfl.custom" or not str(name).startswith("stablehlo."):
            continue
        try:
            attrs = {key: _attribute(op, key, value) for key, value in _options(op).items()}
        except _DAMAGED:
            faults.append(op_problem(op, f"has options that are not those of {name}"))
            continue
        for key in [key for key, value in attrs.items() if value is None]:
            message = f"the option '{key}' of {name} has no form as an attribute"
            faults.append(problem("unsupported-op", message, op.location, op=op.name))
        replace_op(op, str(name), op.operands, attrs)
    if faults:
        raise Error(*faults)


def _options(op: Op) -> dict[str, Any]:
    """They are a flexbuffer map."""
    from flatbuffers import flexbuffers

    stored = op.attrs["custom_option"]
    if not isinstance(stored, OpaqueAttr) or not (found := _BYTES.fullmatch(stored.text)):
        raise ValueError("not bytes")
    return dict(flexbuffers.Loads(bytes.fromhex(found[1])))


def _attribute(op: Op, key: str, value: Any) -> Any:
    if not isinstance(value, list):
        if isinstance(value, str | bytes):
            return _text(value)
        return value if isinstance(value, int | float) else None
    if key == "dimension_numbers":
        layouts = (value[start : start + 3] for start in (0, 3, 6))
        return conv_numbers(*([first, second, *space] for first, second, space in layouts))
    if key == "padding":
        return pairs(value)
    if key == "value":
        type = op.result.tensor_type
        elements = Constant.of(value, type.dtype).array()
        return Constant.splat(elements.reshape(() if len(value) == 1 else type.shape), type)
    if key == "precision_config":
        return tuple(enum("precision", _text(name)) for name in value)
    if value and all(isinstance(item, bool) for item in value):
        return DenseArray(types.i1, tuple(value))
    if all(isinstance(item, int) for item in value):
        return integers(value)
    return tuple(map(_text, value)) if all(isinstance(x, str | bytes) for x in value) else None


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode()
