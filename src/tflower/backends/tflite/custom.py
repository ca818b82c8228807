"""Passes an op into the file under its own name, for a kernel that the app registers."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import STORED_TYPES
from tflower.backends.tflite.flex import CUSTOM, OPAQUE, Verbatim, exchange_objection
from tflower.dialects.op_defs import attribute, op_def
from tflower.formats.flatbuffer import enum_value
from tflower.formats.graph_conventions import UNORDERED_OUTPUTS
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Unknown
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.literals import to_bytes, to_text
from tflower.ir.types import ScalarType
from tflower.ops.core.semantics import FUSED_OPTIONS, STANDS_FOR, refusal
from tflower.ops.text.examples import features_of

PARSERS = ("tf.ParseExample", "tf.ParseExampleV2")
"""LiteRT's source has kernels for them."""


def objection(op: Op) -> str | None:
    """Why it cannot be a custom op, if it cannot."""
    if refusal(op, op.location).code not in ("unsupported-op", "unknown-op") or op.regions:
        return "it cannot be a custom op"
    if STANDS_FOR in op.attrs and FUSED_OPTIONS not in op.attrs:
        return "its options as a custom op are unknown"
    if UNORDERED_OUTPUTS in op.attrs:
        return "the model does not say in which order its outputs are"
    if reason := exchange_objection(op, "a custom op"):
        return reason
    return _parser_objection(op) if op.name in PARSERS else None


def _parser_objection(op: Op) -> str | None:
    """The kernel takes a feature's shape from the file's tensor, as that of one record."""
    records = op.operands[0]
    try:
        features = features_of(op)
    except Unknown:
        return "LiteRT's kernel needs constant keys"
    if not records.has_rank or records.rank != 1 or (records.is_static and records.shape != (1,)):
        return "LiteRT's kernel takes a vector of one record, or of an unknown number"
    if any(x.kind == "ragged" or (x.kind == "dense" and not x.is_fixed) for x in features):
        return "LiteRT's kernel reads only FixedLenFeature and VarLenFeature"
    if any(x.constant is None for x in op.operands[1:]):
        return "LiteRT's kernel needs constant defaults"
    return None


def pass_through(op: Op) -> list[Diagnostic]:
    assert op.block is not None
    notes = _give_defaults(op) if op.name in PARSERS else []
    name = op.attrs.get(STANDS_FOR) or op.name.removeprefix("tf.")
    options = {key: x for key, x in _attributes(op).items() if _is_storable(x)}
    attrs = {"custom_code": name, "custom_option": to_text(_encoded(options)), OPAQUE: name}
    custom = Op(CUSTOM, op.operands, [x.type for x in op.results], attrs, (), op.location)
    op.replace_with(op.block.insert(custom, op).results)
    return notes


def _give_defaults(op: Op) -> list[Diagnostic]:
    """The kernel reads a whole default for every feature, even where there is none."""
    dense, notes = [x for x in features_of(op) if x.kind == "dense"], []
    for index, feature in enumerate(dense, len(op.operands) - len(dense)):
        if not (default := op.operands[index]).array().size and 0 not in feature.step:
            blank = np.full(feature.step, b"" if default.array().dtype.hasobject else 0, object)
            op.set_operand(index, TflBuilder.preceding(op).const(blank, default.dtype))
            message = f"a record that lacks the feature '{feature.key}' gives blanks, not an error"
            notes.append(
                Diagnostic("check-dropped", message, severity="note", _location=op.location)
            )
    return notes


def _attributes(op: Op) -> Attributes:
    if STANDS_FOR in op.attrs:
        return dict(op.attrs[FUSED_OPTIONS])
    if definition := op_def(op.name.removeprefix("tf.")):
        return {key: attribute(op, key) for key in definition.attr_kinds}
    return {k: x for k, x in op.attrs.items() if k != "device" and not k.startswith("_")}


def _is_storable(value: Any) -> bool:
    """tf.lite leaves out shapes, tensors, functions, and lists of none, of types or of booleans."""
    if isinstance(value, tuple):
        return bool(value) and all(
            isinstance(x, str | int | float) and not isinstance(x, bool) for x in value
        )
    return (
        value in STORED_TYPES
        if isinstance(value, ScalarType)
        else isinstance(value, str | int | float)
    )


def _encoded(options: Attributes) -> bytes:
    builder = flexbuffers.Builder()

    def add(value: Any) -> None:
        match value:
            case tuple():
                with builder.TypedVector():
                    for item in value:
                        add(item)
            case str():
                builder.String(Verbatim(to_bytes(value)))
            case bool():
                builder.Bool(value)
            case int():
                builder.Int(int(value))
            case float():
                builder.Float(float(np.float32(value)))
            case _:
                builder.Int(enum_value("TensorType", STORED_TYPES[value]))

    with builder.Map():
        for key in sorted(options):
            builder.Key(key)
            add(options[key])
    return bytes(builder.Finish())


def custom_counts(module: Op) -> dict[str, int]:
    passed = (op for op in module.walk() if op.attrs.get(OPAQUE, 0) == op.attrs.get("custom_code"))
    return dict(sorted(Counter(op.attrs[OPAQUE] for op in passed).items()))


def custom_warnings(module: Op) -> list[Diagnostic]:
    if not (names := custom_counts(module)):
        return []
    message = f"the app must register a kernel for each custom op: {', '.join(names)}"
    hint = "LiteRT alone cannot run this file"
    if any(f"tf.{name}" in PARSERS for name in names):
        hint += "; its source has one for ParseExample, which AddParseExampleOp registers"
    return [Diagnostic("custom-ops", message, hint=hint, severity="warning")]
