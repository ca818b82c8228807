"""Hands an op that has no builtin form to the Flex delegate, which runs TensorFlow's own kernel."""

from __future__ import annotations

import functools
from collections import Counter
from pathlib import Path
from typing import Any

from flatbuffers import flexbuffers
from google.protobuf.message import DecodeError

from tflower.backends.tflite.builtins import TENSOR_TYPES, declare
from tflower.dialects.op_defs import attribute, op_def
from tflower.dialects.tf_types import DATA_TYPES
from tflower.formats import protos
from tflower.ir.attributes import Attributes, ShapeAttr
from tflower.ir.core import Op, Unknown
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.dims import from_sizes
from tflower.ir.literals import to_bytes, to_text
from tflower.ir.types import TensorType, held_type
from tflower.ops.core.arguments import definition_of
from tflower.ops.core.names import tf_ops
from tflower.ops.core.semantics import FILE_OPS, HANDLES, refusal

CUSTOM = "tfl.custom"
OPAQUE = "tflower.opaque"
"""On a custom op that verification cannot or must not run: the name of the source's op."""
declare("custom")

_TYPE_NUMBERS = {dtype: number for number, dtype in DATA_TYPES.items()}
_ATTRIBUTE_FIELDS = {
    "bool": "b", "float": "f", "int": "i", "shape": "shape", "string": "s", "type": "type",
}  # fmt: skip


@functools.cache
def _allowed_ops() -> frozenset[str]:
    return tf_ops((Path(__file__).parent / "data/flex_ops.txt").read_text(encoding="ascii"))


def objection(op: Op) -> str | None:
    """Why the delegate could not run the op, if it could not."""
    if op.name not in _allowed_ops() or refusal(op, op.location).code != "unsupported-op":
        return "the Flex delegate does not have it"
    if reason := exchange_objection(op, "the Flex delegate"):
        return reason
    kinds = definition_of(op).attr_kinds.values()
    if not all(_item_kind(kind) in _ATTRIBUTE_FIELDS for kind in kinds):
        return "the Flex delegate cannot be given its functions or tensor attributes"
    return None


def exchange_objection(op: Op, kernel: str) -> str | None:
    """Why its tensors cannot pass between builtin ops and another kind of kernel."""
    for value in (*op.operands, *op.results):
        if not isinstance(value.type, TensorType) or value.dtype in HANDLES:
            return f"{kernel} cannot share variables, tables or lists with builtin ops"
        if value.dtype not in TENSOR_TYPES:
            return f"TFLite cannot hand {value.dtype.user_name} to {kernel}"
    return None


def type_restored_tensors(module: Op) -> None:
    """A tensor from a checkpoint has the shape of the variable that it is assigned to."""
    for op in (op for op in module.walk() if op.name == "tf.AssignVariableOp"):
        value, held = op.operands[1], held_type(op.operands[0].type)
        if value.producer(*FILE_OPS) and held and not value.has_rank:
            value.type = value.tensor_type.with_shape(held.erased.shape)


def delegate(op: Op) -> None:
    assert op.block is not None
    name = op.name.removeprefix("tf.")
    attrs = {"custom_code": f"Flex{name}", "custom_option": to_text(_options(name, op))}
    attrs |= {OPAQUE: name} if op.name in FILE_OPS else {}
    custom = Op(CUSTOM, op.operands, [x.type for x in op.results], attrs, (), op.location)
    op.replace_with(op.block.insert(custom, op).results)


def flex_counts(module: Op) -> dict[str, int]:
    codes = (op.attrs["custom_code"] for op in module.walk() if op.name == CUSTOM)
    return dict(sorted(Counter(code for code in codes if code.startswith("Flex")).items()))


def uses_files(module: Op) -> bool:
    """PrintV2 may be told to print to one."""
    names = {f"tf.{code.removeprefix('Flex')}" for code in flex_counts(module)}
    return not names.isdisjoint([*FILE_OPS, "tf.PrintV2"])


def flex_warnings(module: Op) -> list[Diagnostic]:
    if not (counts := flex_counts(module)):
        return []
    names = ", ".join(f"tf.{code.removeprefix('Flex')}" for code in counts)
    message = f"the app must link the Flex delegate, which runs the ops with no builtin: {names}"
    hint = "on Android and iOS it is the Select TF Ops library; LiteRT alone cannot run this file"
    return [Diagnostic("flex-ops", message, hint=hint, severity="warning")]


def delegated(op: Op) -> tuple[str, Attributes]:
    """The name and attributes of the tf op that a custom op stands for, or else Unknown."""
    name = op.attrs["custom_code"].removeprefix("Flex")
    if name == op.attrs["custom_code"] or f"tf.{name}" not in _allowed_ops():
        raise Unknown("it is not a Flex op")
    if (definition := op_def(name)) is None:
        raise Unknown("it is not in TensorFlow's registry")
    stored = flexbuffers.GetRoot(to_bytes(op.attrs["custom_option"])).AsVector[1].AsStringBytes
    node, attrs = protos.new("NodeDef"), dict(definition.defaults)
    try:
        node.ParseFromString(bytes(stored))
    except DecodeError as fault:
        raise ValueError(str(fault)) from None
    for key, kind in definition.attr_kinds.items():
        if (item := _item_kind(kind)) not in _ATTRIBUTE_FIELDS:
            raise Unknown("it has functions or tensor attributes")
        if key in node.attr and item == kind:
            attrs[key] = _restored(item, getattr(node.attr[key], _ATTRIBUTE_FIELDS[item]))
        elif key in node.attr:
            items = getattr(node.attr[key].list, _ATTRIBUTE_FIELDS[item])
            attrs[key] = tuple(_restored(item, each) for each in items)
    return f"tf.{name}", {key: x for key, x in attrs.items() if key not in definition.derived}


def _restored(kind: str, stored: Any) -> Any:
    match kind:
        case "string":
            return to_text(stored)
        case "type":
            return DATA_TYPES[stored]
        case "shape":
            sizes = from_sizes(dim.size for dim in stored.dim)
            return ShapeAttr(None if stored.unknown_rank else sizes)
    return stored


def _options(name: str, op: Op) -> bytes:
    """A flexbuffer vector of two strings: the op's name and its NodeDef."""
    node = protos.new("NodeDef", op=name, input=[""] * len(op.operands))
    for key, kind in definition_of(op).attr_kinds.items():
        node.attr[key].CopyFrom(_attribute_proto(kind, attribute(op, key)))
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.String(name)
        builder.String(Verbatim(node.SerializeToString(deterministic=True)))
    return bytes(builder.Finish())


class Verbatim(bytes):
    """The delegate wants a string, and the flexbuffer library encodes those; this is not text."""

    def encode(self, encoding: str) -> bytes:
        return bytes(self)


def _item_kind(kind: str) -> str:
    return kind.removeprefix("list(").removesuffix(")")


def _attribute_proto(kind: str, value: Any) -> protos.Message:
    item = _item_kind(kind)
    if item == kind:
        return protos.new("AttrValue", **{_ATTRIBUTE_FIELDS[item]: _stored(item, value)})
    items = [_stored(item, each) for each in value]
    return protos.new("AttrValue", list={_ATTRIBUTE_FIELDS[item]: items})


def _stored(kind: str, value: Any) -> Any:
    match kind:
        case "string":
            return to_bytes(value)
        case "type":
            return _TYPE_NUMBERS[value]
        case "shape" if value.shape is None:
            return {"unknown_rank": True}
        case "shape":
            return {"dim": [{"size": x if isinstance(x, int) else -1} for x in value.shape]}
    return value
