"""`-symbol-dce`: removes the private symbols that nothing public leads to."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import MODULE
from tflower.passes.prune import remove_dead_functions


@named_pass("symbol-dce")
def remove_dead_symbols(module: Op) -> None:
    """Remove the private functions and global tensors that nothing public leads to."""
    remove_dead_functions(module)
    for member in module.body:
        if member.name == MODULE:
            remove_dead_symbols(member)
