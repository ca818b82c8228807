"""Errors about particular ops, worded as MLIR words them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, problem


def op_problem(op: Op, message: str, code: str = "invalid-ir") -> Diagnostic:
    return problem(code, f"'{op.name}' op {message}", op.location, op=op.name)


def op_error(op: Op, message: str, code: str = "invalid-ir") -> Error:
    return Error(op_problem(op, message, code))


def refuse_ops(faults: Iterable[tuple[Op, str]], code: str = "invalid-ir") -> None:
    """Raises once with all the faults, if there are any."""
    if problems := [op_problem(op, message, code) for op, message in faults]:
        raise Error(*problems)


def required(op: Op, /, **kinds: type) -> Iterator[str]:
    """For a verifier: a fault for each of these attributes that is absent or of another kind."""
    for name, kind in kinds.items():
        if not isinstance(op.attrs.get(name), kind):
            yield f"requires attribute '{name}'"
