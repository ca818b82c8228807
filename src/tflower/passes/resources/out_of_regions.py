"""Moves the reads in an op's regions before it, and the writes after it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from tflower.analysis.resource_aliases import is_resource, resource_name
from tflower.dialects.tf import WHILE
from tflower.ir.core import Block, Op
from tflower.passes.resources.accesses import Accesses, result_type
from tflower.passes.resources.callees import Callees
from tflower.passes.signatures import add_result, add_yielded


def lift_out_of_regions(callees: Callees, op: Op) -> None:
    """For a cluster, a conditional or a loop. The written values become further results."""
    blocks, place = op.blocks, op.next
    forwards_arguments = op.name == WHILE and len(op.body.terminator.operands) > 1
    for accesses in _liftable(callees, blocks):
        written_in = {write.block for write in accesses.writes}
        if op.name == WHILE and op.body in written_in:
            continue
        type, is_read = accesses.type, accesses.reads or len(written_in) < len(blocks)
        initial = accesses.read_before(op, type) if is_read else None
        if op.name == WHILE and written_in and initial:
            op.set_operands([*op.operands, initial])
            tested, final = (accesses.replace_in(b, b.add_argument(type)) for b in blocks)
            assert tested and final
            if forwards_arguments:
                add_yielded(op.body, tested)
            add_yielded(blocks[1], final)
            accesses.write_after(op, place, add_result(op, result_type([final, initial], type)))
            continue
        finals = list(filter(None, [accesses.replace_in(block, initial) for block in blocks]))
        if written_in:
            for block, final in zip(blocks, finals, strict=True):
                add_yielded(block, final)
            accesses.write_after(op, place, add_result(op, result_type(finals, type)))


def _liftable(callees: Callees, blocks: Sequence[Block]) -> list[Accesses]:
    """The variables from outside that the blocks only read and assign, by first use."""
    found: dict[Hashable, Accesses] = {}
    others: set[Hashable] = set()
    for op in (op for block in blocks for op in block):
        if op.operands and is_resource(handle := op.operands[0]):
            accesses = found.setdefault(resource_name(handle), Accesses(handle))
            if handle.parent_block not in blocks and accesses.add(op):
                continue
        others |= callees.touched_by(op)
    return [accesses for variable, accesses in found.items() if variable not in others]
