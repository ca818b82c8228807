"""The types of the values that a loop carries: what holds on every iteration."""

from __future__ import annotations

from collections.abc import Callable

from tflower.ir.core import Block, Op
from tflower.ops.control.control_flow import common_type


def infer_loop_types(loop: Op, simplify: Callable[[Block], None]) -> None:
    """Types the arguments of both regions, and the results.

    It assumes that the initial types hold, simplifies a copy of the body on that assumption, and
    gives up each size that the body changes, until none does.
    """
    assumed = [value.tensor_type for value in loop.operands]
    while True:
        trial = Op(loop.name, regions=[loop.regions[1].clone({})])
        for argument, type in zip(trial.body.arguments, assumed, strict=True):
            argument.type = type
        simplify(trial.body)
        pairs = zip(assumed, trial.body.terminator.operands, strict=True)
        widened = [common_type(before, after.tensor_type) for before, after in pairs]
        trial.erase()
        if widened == assumed:
            break
        assumed = widened
    for values in (*(block.arguments for block in loop.blocks), loop.results):
        for value, type in zip(values, assumed, strict=True):
            value.type = (
                value.tensor_type.refined(type) if value.tensor_type.admits(type.shape) else type
            )
