"""Freezes the global tensors that are declared immutable."""

from __future__ import annotations

from tflower.analysis.handle_flow import HandleFlow
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, error, listed, problem
from tflower.ir.named_passes import named_pass
from tflower.passes.freeze_variables import freeze, global_tensors


@named_pass("tf-saved-model-freeze-global-tensors")
def freeze_global_tensors(module: Op, *, allow_mutable_tensors: bool = False) -> None:
    """Replace the reads of immutable global tensors with constants."""
    flow, tensors = HandleFlow(module), global_tensors(module)
    mutable = [op for op in tensors.values() if "is_mutable" in op.attrs]
    if mutable and not allow_mutable_tensors:
        hint = "run -tf-saved-model-optimize-global-tensors first, or set allow-mutable-tensors"
        message = "this global tensor is not immutable"
        raise Error(*(problem("mutable-variable", message, x.location, hint=hint) for x in mutable))
    values = {
        symbol: op.attrs["value"]
        for symbol, op in tensors.items()
        if "is_mutable" not in op.attrs and "value" in op.attrs and symbol in flow.variables
    }
    if writers := dict.fromkeys(op for symbol in values for op in flow.trace(symbol).writers):
        message = "this op may write an immutable bound input"
        raise Error(*(problem("invalid-ir", message, op.location, op=op.name) for op in writers))
    for symbol in freeze(flow, values):
        tensors.pop(symbol).erase()
    if tensors and not allow_mutable_tensors:
        names = listed(op.attrs["sym_name"] for op in tensors.values())
        message = f"could not freeze all global tensors in the module: {names}"
        hint = "each is unused, has no value, or is chosen among others at run time"
        raise error("mutable-variable", message, module.location, hint=hint)
