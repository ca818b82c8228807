"""Carries newly fixed input sizes through a module of tfl ops."""

from __future__ import annotations

from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.constants import SMALL
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions, update_type
from tflower.passes.prune import remove_dead_ops
from tflower.tflite.raising import raised


def settle_shapes(module: Op) -> None:
    """Sharpens each type as far as raising can, and folds the arithmetic on sizes."""
    counterparts = raised(module).values
    for function in entry_functions(module):
        for op in function.body:
            for value in (x for x in op.results if x in counterparts and not op.info.constant):
                found = counterparts[value]
                if op.name != tfl.TENSOR and value.tensor_type.admits(found.tensor_type.shape):
                    value.type = value.tensor_type.refined(found.tensor_type.erased)
                is_size = value.tensor_type.element in (types.i32, types.i64)
                if is_size and found.constant and found.constant.size <= SMALL:
                    new = Op(
                        tfl.CONST, (), [found.type], {"value": found.constant}, (), op.location
                    )
                    value.replace_uses(function.body.insert(new, op).result)
        update_type(function)
    remove_dead_ops(module)
