"""Carries newly fixed input sizes through a module of tfl ops."""

from __future__ import annotations

from tflower.dialects import tfl
from tflower.frontends.tflite.raising import raised
from tflower.ir import types
from tflower.ir.constants import SMALL
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions, update_type
from tflower.passes.prune import remove_dead_ops


def settle_shapes(module: Op) -> None:
    """Sharpens each type as far as raising can, and folds the arithmetic on sizes."""
    for value, found in raised(module, finds_loop_shapes=True).values.items():
        if not (value.constant or value.producer(tfl.TENSOR) or value.dtype is types.resource):
            _settle(value, found)
    for function in entry_functions(module):
        update_type(function)
    remove_dead_ops(module)


def _settle(value: Value, found: Value) -> None:
    if value.tensor_type.admits(found.tensor_type.shape):
        value.type = value.tensor_type.refined(found.tensor_type.erased)
    op, is_size = value.op, value.tensor_type.element in (types.i32, types.i64)
    if op and op.block and is_size and found.constant and found.constant.size <= SMALL:
        new = Op(tfl.CONST, (), [found.type], {"value": found.constant}, (), op.location)
        # LiteRT moves a region's outputs in place, so none may be a constant.
        value.replace_uses(op.block.insert(new, op).result, lambda user: user.name != "tfl.yield")
