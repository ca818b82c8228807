"""Chooses ops, and gives the text of their wrappers."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from tflower.dialects.op_defs import OpDef, op_def, op_names
from tflower.dialects.op_rows import row_of
from tflower.formats import protos
from tflower.formats.files import PathLike, os_errors
from tflower.formats.protos import Message
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.pass_manager import PassManager
from tflower.ops.core.registry import DECOMPOSITIONS, EVALUATIONS
from tflower.tools.wrappers.api_defs import api_def
from tflower.tools.wrappers.python_source import Wrapped, module_text

_OP_NAME = re.compile(r"[A-Za-z_][\w>]*", re.ASCII)
_SKIP = 2


def wrappers_text(
    ops: Sequence[str], op_list: PathLike | None, api_defs: Sequence[PathLike]
) -> str:
    folders = list(map(Path, api_defs))
    for folder in (folder for folder in folders if not folder.is_dir()):
        raise error("cannot-read", f"cannot read {folder}: it is not a folder")
    with os_errors("read", Path(op_list or ".")), PassManager().stage("generate"):
        own = {} if op_list is None else _read_op_list(Path(op_list))
        offered = own or op_names()
        names = _matching(ops, offered) if ops else own or _implemented()
        found = [_wrapped(name, own.get(name), folders) for name in sorted(names)]
        for op in (op for op in found if op.api.graph_op_name in ops and _obstacle(op.definition)):
            message = f"{op.api.graph_op_name} cannot be wrapped: {_obstacle(op.definition)}"
            raise error("unsupported-op", message)
        shown = (op for op in found if op.api.visibility != _SKIP or op.api.graph_op_name in ops)
        return module_text([op for op in shown if not _obstacle(op.definition)])


def _read_op_list(file: Path) -> dict[str, Message]:
    ops = {op.name: op for op in protos.read("OpList", file).op}
    if not ops:
        raise error("bad-file", f"{file} defines no ops")
    for name, op in ops.items():
        args, attrs = (*op.input_arg, *op.output_arg), {"", *(attr.name for attr in op.attr)}
        used = {x for arg in args for x in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
        if not _OP_NAME.fullmatch(name):
            raise error("bad-file", f"in {file}, '{name}' is not the name of an op")
        if missing := sorted(used - attrs):
            raise error("bad-file", f"in {file}, {name} does not declare '{missing[0]}'")
    return ops


def _implemented() -> set[str]:
    names = (name for name in (*EVALUATIONS, *DECOMPOSITIONS.roots) if name.startswith("tf."))
    return {name.removeprefix("tf.") for name in names if not name.startswith("tf._")} & {
        *op_names()
    }


def _matching(patterns: Sequence[str], offered: Collection[str]) -> set[str]:
    chosen: set[str] = set()
    for pattern in patterns:
        if not (names := [name for name in offered if fnmatchcase(name, pattern)]):
            hint = suggestion(pattern, offered, "ops")
            raise error("unknown-name", f"there is no op '{pattern}'", hint=hint)
        chosen.update(names)
    return chosen


def _wrapped(name: str, own: Message | None, folders: Sequence[Path]) -> Wrapped:
    if (definition := op_def(name)) is not None and own is None:
        return Wrapped(definition, api_def(name, definition, None, folders), None)
    definition = OpDef(row := row_of(own))
    return Wrapped(definition, api_def(name, definition, own, folders), row)


def _obstacle(definition: OpDef) -> str:
    if not definition.has_signature:
        return "it exists only in MLIR"
    if any("func" in kind for kind in definition.attr_kinds.values()):
        return "it takes a function"
    return "it takes a reference" if any(arg.is_ref for arg in definition.inputs) else ""
