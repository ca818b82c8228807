"""Removes assertions, for the targets that cannot report a failed one."""

from __future__ import annotations

from dataclasses import replace

from tflower.analysis.nesting import ops_named
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, problem
from tflower.ir.symbols import entry_functions
from tflower.ops.core.identity import CHECKS


def drop_checks(module: Op) -> list[Diagnostic]:
    notes = []
    for function in entry_functions(module):
        for op in ops_named(function, *CHECKS):
            message = f"{op.name} was dropped: the converted model does not make this check"
            note = problem("check-dropped", message, op.location, op=op.name)
            notes.append(replace(note, severity="note"))
            op.replace_with(op.operands[: len(op.results)])
    return notes
