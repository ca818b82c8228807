"""Reads `api_def_<Op>.pbtxt` files, which give an op its documentation and its names in an API."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from tflower.dialects.op_defs import OpDef
from tflower.formats import protos
from tflower.formats.protos import Message
from tflower.ir.diagnostics import error, listed

_HEREDOC = re.compile(r": *<<(\w+)\r?\n(.*?)\r?\n?^\1", re.DOTALL | re.MULTILINE)
_PARTS = ("in_arg", "out_arg", "attr")


def api_def(name: str, definition: OpDef, own: Message | None, folders: Sequence[Path]) -> Message:
    """It starts from the text in the op's `own` OpDef. Each folder's file overrides the last."""
    merged = protos.new("ApiDef", graph_op_name=name)
    names = ([arg.name for arg in args] for args in (definition.inputs, definition.outputs))
    for part, members in zip(_PARTS, (*names, definition.attr_kinds), strict=True):
        for member in members:
            getattr(merged, part).add(name=member, rename_to=member)
    merged.arg_order.extend(arg.name for arg in definition.inputs)
    if own is not None:
        merged.summary, merged.description = own.summary, own.description
        sources = (*own.input_arg, *own.output_arg, *own.attr)
        for source, member in zip(
            sources, (*merged.in_arg, *merged.out_arg, *merged.attr), strict=True
        ):
            member.description = source.description
    for file in (folder / f"api_def_{name}.pbtxt" for folder in folders):
        for overlay in _read(file) if file.exists() else ():
            if overlay.graph_op_name == name:
                _overlay(merged, overlay, file)
    return merged


def _read(file: Path) -> Sequence[Message]:
    text = protos.decode_text(file.read_bytes(), file)
    plain = _HEREDOC.sub(lambda found: f": {_quoted(found[2].replace(chr(13), ''))}", text)
    overlays: Sequence[Message] = protos.from_text("ApiDefs", plain, file).op
    return overlays


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _overlay(merged: Message, overlay: Message, file: Path) -> None:
    for part in _PARTS:
        members = {member.name: member for member in getattr(merged, part)}
        for change in getattr(overlay, part):
            if change.name not in members:
                message = f"{file} describes '{change.name}', which the op does not have"
                raise error("bad-file", message, hint=f"it has: {listed(members)}")
            if part == "attr" and change.HasField("default_value"):
                members[change.name].ClearField("default_value")
            members[change.name].MergeFrom(change)
    if overlay.arg_order:
        if sorted(overlay.arg_order) != sorted(merged.arg_order):
            message = f"the arg_order in {file} is not an order of {listed(merged.arg_order)}"
            raise error("bad-file", message)
        merged.arg_order[:] = overlay.arg_order
    merged.visibility = overlay.visibility or merged.visibility
    merged.summary = overlay.summary or merged.summary
    middle = overlay.description or merged.description
    parts = (overlay.description_prefix, middle, overlay.description_suffix)
    merged.description = "\n".join(filter(None, parts))
