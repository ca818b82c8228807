"""Checks the structure of the IR, then each op by its dialect's rules."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.definitions import dialects
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.op_errors import op_problem
from tflower.ir.symbols import MODULE

_Fault = tuple[Op, str]
_TOO_EARLY = "operand #{} does not dominate this use"


def verify(root: Op) -> None:
    """Raises for the first fault in each op of a module: later ones usually follow from it."""
    faults = list(_own_faults(root))[:1]
    for region in root.regions if not faults else ():
        for block in region.blocks:
            visible = set(block.arguments)
            for op in block:
                faults += [fault for fault in [next(_faults(op, visible), None)] if fault]
                visible.update(op.results)
    if faults:
        raise Error(*(item for fault in faults for item in _diagnostics(*fault)))
    for dialect in dialects() if root.name == MODULE else ():
        for op, why in dialect.verify_module(root) if dialect.verify_module else ():
            raise error("invalid-ir", why, op.location, op=op.name)


def _diagnostics(op: Op, why: str) -> Iterator[Diagnostic]:
    """A fault of several lines is several errors."""
    yield from (op_problem(op, line) for line in why.split("\n"))
    for index, operand in enumerate(op.operands):
        if why == _TOO_EARLY.format(index) and operand.op:
            place = "the same" if operand.op.block is op.block else "another"
            message = f"operand defined here (op in {place} block)"
            yield Diagnostic("invalid-ir", message, severity="note", _location=operand.op.location)


def _faults(op: Op, visible: set[Value]) -> Iterator[_Fault]:
    for index, operand in enumerate(op.operands):
        if operand not in visible:
            yield op, _TOO_EARLY.format(index)
        if (op, index) not in operand.uses:
            yield op, f"operand #{index} does not list this use"
    yield from _own_faults(op)
    for region in op.regions:
        yield from _region_faults(region, set() if op.info.isolated else visible)


def _own_faults(op: Op) -> Iterator[_Fault]:
    info = op.info
    if info.parent and (op.parent is None or op.parent.name != info.parent):
        yield op, f"expects parent op '{info.parent}'"
    elif info.terminator and op.next is not None:
        yield op, "must be the last operation in the parent block"
    elif info.verify:
        # Only the first: a dialect's later checks may rely on its earlier ones.
        for fault in info.verify(op):
            yield (op, fault) if isinstance(fault, str) else fault
            break


def _region_faults(region: Region, visible: set[Value]) -> Iterator[_Fault]:
    """`visible` grows while inside the region, and is restored after."""
    dominators = _dominators(region)
    for block in region.blocks:
        defined = [value for other in dominators[block] - {block} for value in _definitions(other)]
        defined += block.arguments
        visible.update(defined)
        for op in block:
            yield from _faults(op, visible)
            visible.update(op.results)
            defined += op.results
        visible.difference_update(defined)
        if (owner := region.op) and owner.info.is_registered and owner.name != MODULE:
            # An op of an unknown dialect may be a terminator.
            last = block.last
            if last is None or (last.info.is_registered and not last.info.terminator):
                yield owner, "has a block with no terminator"


def _definitions(block: Block) -> list[Value]:
    return [*block.arguments, *(result for op in block for result in op.results)]


def _dominators(region: Region) -> dict[Block, set[Block]]:
    """For each block, those that every path from the entry passes through."""
    dominators = {block: set(region.blocks) for block in region.blocks}
    dominators.update({block: {block} for block in region.blocks[:1]})
    changed = len(region.blocks) > 1
    while changed:
        changed = False
        for block in region.blocks:
            for successor in block.last.successors if block.last else ():
                narrowed = dominators[successor] & (dominators[block] | {successor})
                changed |= narrowed != dominators[successor]
                dominators[successor] = narrowed
    return dominators
