"""Errors about particular ops, worded as MLIR words them."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, problem


def op_problem(op: Op, message: str, code: str = "invalid-ir") -> Diagnostic:
    return problem(code, f"'{op.name}' op {message}", op.location, op=op.name)


def refuse_ops(faults: Iterable[tuple[Op, str]], code: str = "invalid-ir") -> None:
    """Raises once with all the faults, if there are any."""
    if problems := [op_problem(op, message, code) for op, message in faults]:
        raise Error(*problems)
