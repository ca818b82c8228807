"""Removes assertions, for the targets that cannot report a failed one."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.symbols import entry_functions
from tflower.ops.core.identity import CHECKS


def drop_checks(module: Op) -> list[Diagnostic]:
    notes = []
    for function in entry_functions(module):
        for op in function.body.walk():
            if op.name in CHECKS:
                message = f"{op.name} was dropped: the converted model does not make this check"
                notes.append(
                    Diagnostic(
                        "check-dropped", message, severity="note", op=op.name, _location=op.location
                    )
                )
                op.replace_with(op.operands[: len(op.results)])
    return notes
