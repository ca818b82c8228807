"""Works out which global tensors never change, and removes those that nothing uses."""

from __future__ import annotations

from tflower.analysis.handle_flow import HandleFlow
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, bound_inputs
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions
from tflower.passes.freeze_variables import global_tensors
from tflower.passes.signatures import drop_arguments


@named_pass("tf-saved-model-optimize-global-tensors")
def optimize_global_tensors(module: Op) -> None:
    """Mark the global tensors that nothing writes as immutable, and remove unused ones."""
    for function in functions(module):
        if unused := [handle.index for handle in bound_inputs(function) if not handle.uses]:
            drop_arguments(function.body, unused)
    flow = HandleFlow(module)
    for symbol, tensor in global_tensors(module).items():
        if tensor.attrs.get(EXPORTED_NAMES):
            continue  # Whoever loads the model may use it, and write it.
        if symbol not in flow.variables:
            tensor.erase()
        elif tensor.attrs["type"].is_static and not flow.trace(symbol).writers:
            tensor.attrs.pop("is_mutable", None)
