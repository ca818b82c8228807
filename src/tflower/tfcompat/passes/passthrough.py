"""`-tf-materialize-passthrough-op`: unpacks the MLIR that an MlirPassthroughOp holds as text."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions, referenced_symbols
from tflower.ir.text.parser import parse
from tflower.ir.verifier import verify
from tflower.tfcompat.passes.inliner import inline_with_casts


@named_pass("tf-materialize-passthrough-op")
def materialize_passthrough_ops(module: Op) -> list[Diagnostic]:
    """Replace each tf.MlirPassthroughOp with the body of the @main that it holds.

    One that cannot be replaced is reported, and stays.
    """
    notes = []
    for op in (op for op in module.walk() if op.name == "tf.MlirPassthroughOp"):
        try:
            inline_with_casts(op, _held_function(op))
        except ValueError as fault:
            notes.append(problem("invalid-ir", str(fault), op.location, op=op.name))
    return notes


def _held_function(op: Op) -> Op:
    try:
        verify(held := parse(op.attrs["mlir_module"]))
    except Error as failure:
        cause = failure.diagnostics[0].message
        raise ValueError(f"the MLIR that it holds is invalid: {cause}") from None
    main = next((f for f in functions(held) if f.attrs["sym_name"] == "main"), None)
    if main is None or len(main.regions[0].blocks) > 1:
        raise ValueError("the MLIR that it holds has no @main of one block")
    if referenced_symbols(main):
        raise ValueError("the @main that it holds uses other symbols")
    type = main.attrs["function_type"]
    for noun, own, declared in (
        ("operands", op.operands, type.inputs),
        ("results", op.results, type.results),
    ):
        if len(own) != len(declared):
            raise ValueError(f"it has {len(own)} {noun}, but its @main has {len(declared)}")
    return main
