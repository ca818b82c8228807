"""Fixes the input sizes that a runtime must know beforehand."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.empty.sizes import NEVER_EMPTY
from tflower.devices.profiles.profile import Profile
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, listed, problem
from tflower.ir.symbols import entry_functions
from tflower.passes.pin_inputs import pin_type


def pin_batches(module: Op, profiles: Sequence[Profile]) -> list[Diagnostic]:
    """An unknown first size becomes 1. Returns a note if any did."""
    pinned: dict[str, None] = {}
    faults = []
    for function in entry_functions(module) if any(p.needs_fixed_batch for p in profiles) else ():
        function.attrs[NEVER_EMPTY] = True
        for name, x in named_inputs(function).items():
            if x.has_rank and x.rank > 1 and not isinstance(batch := x.shape[0], int):
                shape = [1 if size == batch else size for size in x.shape]
                pin_type(function, x, x.tensor_type.with_shape(shape))
                pinned[name] = None
            if not x.is_static and any(profile.needs_fixed_sizes for profile in profiles):
                message = f"input '{name}' has unknown sizes, but memory is planned beforehand"
                hint = f"give them with --input {name}=SHAPE"
                faults.append(problem("does-not-fit", message, hint=hint))
    if faults:
        raise Error(*faults)
    message = f"the batch size of {listed(pinned)} is now 1"
    hint = "choose another with --input NAME=SHAPE"
    return [Diagnostic("fixed-batch", message, hint=hint, severity="note")] if pinned else []
