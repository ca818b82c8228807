"""Ties values to the source's tensors, so that verification can say where results diverge."""

from __future__ import annotations

from tflower.ir.core import Op, Origin
from tflower.ir.symbols import entry_functions
from tflower.passes.functionalize import FROM_DATAFLOW


def record_origins(module: Op) -> None:
    for function in entry_functions(module):
        for op in function.body:
            if not op.info.constant and FROM_DATAFLOW not in op.attrs:
                for result in op.results:
                    result.origin = Origin(op.location, result.index)
