"""Removes the variables that never reach a result, such as a seed that only updates itself."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.ops.core.semantics import has_effect
from tflower.ops.state.variables import WRITERS
from tflower.passes.freeze_variables import freeze_variables
from tflower.passes.simplify import simplify


def remove_dead_state(module: Op) -> None:
    functions = entry_functions(module)
    names = {
        handle: name for function in functions for handle, name in bound_inputs(function).items()
    }
    writers: dict[str, list[Op]] = {}
    pending: list[Op | Value] = [function.body.terminator for function in functions]
    for op in (op for function in functions for op in function.body.walk()) if names else ():
        if op.name in WRITERS and op.operands[0] in names:
            writers.setdefault(names[op.operands[0]], []).append(op)
        elif not (op.regions or op.info.terminator) and has_effect(op):
            pending.append(op)
    live: set[Op | Value] = set()
    while pending and writers:
        if (item := pending.pop()) not in live:
            live.add(item)
            pending += (
                writers.pop(names[item], ())
                if isinstance(item, Value) and item in names
                else _needs(item)
            )
    if writers:
        for op in (op for ops in writers.values() for op in ops):
            op.erase()
        simplify(module)
        freeze_variables(module)


def _needs(item: Op | Value) -> Iterator[Op | Value]:
    """An op with regions stands for its condition; what it computes is followed by position."""
    if isinstance(item, Op):
        yield from item.body.terminator.operands if item.name == WHILE else item.operands
        if item.parent is not None and not item.parent.info.isolated:
            yield item.parent
        return
    owner = item.op or (item.block.parent if item.block else None)
    if owner is None or owner.info.isolated:
        return
    yield owner
    if owner.name == WHILE:
        yield owner.operands[item.index]
    for region in owner.regions[owner.name == WHILE :]:
        yield region.blocks[0].terminator.operands[item.index]
