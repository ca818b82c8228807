"""Makes every global tensor that a signature uses one of its arguments."""

from __future__ import annotations

from tflower.dialects.tf_saved_model import BOUND_INPUT, HANDLE_OF, bound_inputs
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions
from tflower.passes.signatures import add_argument


def bind_globals(module: Op) -> None:
    for function in entry_functions(module):
        handles = {name: handle for handle, name in bound_inputs(function).items()}
        for op in [op for op in function.walk() if op.name == HANDLE_OF]:
            symbol = op.attrs["global"]
            if symbol.name not in handles:
                handles[symbol.name] = add_argument(function, op.result.type, {BOUND_INPUT: symbol})
            op.replace_with([handles[symbol.name]])
