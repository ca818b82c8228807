"""The ops and attributes that TensorFlow spells differently from the file's options."""

from __future__ import annotations

import re
from typing import Any

from tflower.backends.tflite.flex import CUSTOM
from tflower.dialects import tfl
from tflower.ir.attributes import OpaqueAttr
from tflower.ir.core import Op, Region, Value, erase_dead
from tflower.ir.literals import to_bytes, to_text
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.types import TensorType

_LSTM, _BASIC_LSTM = "tfl.lstm", "tfl.basic_lstm"
_ENUMS = {
    (_LSTM, "kernel_type"): "lstm_kernel_type_attr",
    ("tfl.mirror_pad", "mode"): "mirror_pad_attr",
}
_INTERMEDIATES = (
    *(f"input_to_{gate}_intermediate" for gate in ("input", "forget", "cell", "output")),
    "effective_hidden_scale_intermediate",
)
INTERMEDIATE_RECORDS = "tfl.intermediate_tensors"
_HINTS = ("is_stateless", "volatile", "qtype")
_BYTES = re.compile(r'const_bytes\s*:\s*"(?:0x((?:[0-9A-Fa-f]{2})*)|([^"\\]*))"')
_ENUM = re.compile(r"_attr\s+(\w+)>")


def spell_options(op: Op) -> None:
    is_basic = op.name == _LSTM and op.attrs.get("kernel_type") == "BASIC"
    for name, value in op.attrs.items():
        if enum := _ENUMS.get((op.name, name)):
            op.attrs[name] = OpaqueAttr(f"#tfl<{enum} {value}>")
    if op.name == CUSTOM:
        digits = to_bytes(op.attrs["custom_option"]).hex().upper()
        op.attrs["custom_option"] = OpaqueAttr(f'#tfl<const_bytes : "0x{digits}">')
    elif op.name == "tfl.quantize" and op.results:
        op.attrs["qtype"] = op.results[0].type.erased
    elif op.name in (_LSTM, "tfl.unidirectional_sequence_lstm"):
        _spell_intermediates(op)
    if is_basic:
        replace_op(op, _BASIC_LSTM, op.operands, op.attrs)
    elif op.name == _LSTM:
        replace_op(op, _LSTM, op.operands, op.attrs, [Region()])


def _spell_intermediates(op: Op) -> None:
    tensors = op.operands[len(tfl.true_operands(op)) :]
    if len(tensors) == len(_INTERMEDIATES) and all(map(_is_only_a_type, tensors)):
        op.attrs |= {name: x.type.erased for name, x in zip(_INTERMEDIATES, tensors, strict=True)}
        op.attrs[INTERMEDIATE_RECORDS] = tuple(map(tfl.record_of, tensors))
        op.set_operands(tfl.true_operands(op))
        del op.attrs[tfl.INTERMEDIATES]
        erase_dead(x.op for x in tensors if x.op)


def _is_only_a_type(x: Value) -> bool:
    is_empty = not x.constant.size if x.constant else bool(x.producer(tfl.TENSOR))
    return is_empty and len(x.uses) == 1


def read_options(op: Op) -> None:
    if all(isinstance(op.attrs.get(name), TensorType) for name in _INTERMEDIATES):
        _read_intermediates(op)
    op.attrs = {name: _plain(x) for name, x in op.attrs.items() if not _is_idle(op, name, x)}
    op.regions = tuple(region for region in op.regions if region.blocks)
    if op.name == _BASIC_LSTM:
        replace_op(op, _LSTM, op.operands, op.attrs | {"kernel_type": "BASIC"})


def _read_intermediates(op: Op) -> None:
    records, tensors = iter(op.attrs.pop(INTERMEDIATE_RECORDS, ())), []
    for name in _INTERMEDIATES:
        attrs = {tfl.TENSORS: (next(records, {"name": name}),)}
        tensors += Builder.preceding(op).create(tfl.TENSOR, (), [op.attrs.pop(name)], attrs).results
    op.set_operands([*op.operands, *tensors])
    op.attrs[tfl.INTERMEDIATES] = len(tensors)


def _is_idle(op: Op, name: str, value: Any) -> bool:
    """Whether it is one of TensorFlow's attributes that say nothing about how the op runs."""
    if name == tfl.ACTIVATION and value == "NONE":
        return op.name == "tfl.squared_difference"
    if name in _INTERMEDIATES and isinstance(value, TensorType):
        return value.dtype.is_float
    if name == "name":
        return op.name.startswith("tfl.") and op.name != tfl.COMPOSITE
    return name in _HINTS


def _plain(value: Any) -> Any:
    if isinstance(value, OpaqueAttr) and (found := _BYTES.search(value.text)):
        return found[2] if found[1] is None else to_text(bytes.fromhex(found[1]))
    if isinstance(value, OpaqueAttr) and (found := _ENUM.search(value.text)):
        return found[1]
    return value
