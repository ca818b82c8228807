"""The ops inside an op, and the ops around it."""

from __future__ import annotations

from tflower.ir.core import Block, Op, Value


def ops_named(root: Op, *names: str) -> list[Op]:
    return [op for op in root.walk() if op.name in names]


def innermost_first(op: Op) -> list[Op]:
    """The ops inside this one in program order, but each after the ops in its own regions."""
    inner = (x for block in op.blocks for x in block)
    return [x for each in inner for x in (*innermost_first(each), each)]


def enclosing(op: Op, name: str) -> Op | None:
    """The nearest op of this name around `op`, or `op` itself."""
    ancestor: Op | None = op
    while ancestor is not None and ancestor.name != name:
        ancestor = ancestor.parent
    return ancestor


def outermost(op: Op) -> Op:
    while op.parent is not None:
        op = op.parent
    return op


def holder_in(block: Block, op: Op) -> Op | None:
    """The op of `block` that is `op` or has it inside."""
    holder: Op | None = op
    while holder is not None and holder.block is not block:
        holder = holder.parent
    return holder


def values_defined_by(op: Op) -> list[Value]:
    blocks = (block for region in op.regions for block in region.blocks)
    return [*op.results, *(argument for block in blocks for argument in block.arguments)]
