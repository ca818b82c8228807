"""Gives a backward block the values of its forward block, which has ended by the time it runs.

What is pure is computed again. The rest is saved: a loop's state, random numbers and lookups.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from tflower.ir.core import Block, Op, Value, erase_dead
from tflower.ops.control.control_flow import all_inputs
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.identity import CHECKS
from tflower.ops.core.size_sources import SizeSources

Saver: TypeAlias = Callable[[TfBuilder, Value], Value]
"""Makes the forward op keep a value, and reads it back with the builder."""


def replay(
    forward: Block, backward: Block, sizes: SizeSources, save: Saver, *, saves_shapes: bool = False
) -> None:
    """The backward block has been built on the forward block's values, which it then gives up."""
    # Rules build more than is needed, and each use of a forward value may cost a tape.
    erase_dead(backward.walk())
    _move_shapes(backward, forward)
    tf = TfBuilder(backward, backward.first, backward.terminator.location)
    mapping: dict[Value, Value] = {}
    repeated: set[Op] = set()
    pending = [x for op in backward.walk() for x in op.operands]
    while pending:
        value = pending.pop()
        if value.parent_block is not forward or value in mapping or value.op in repeated:
            continue
        op, shape = value.op, value.producer("tf.Shape")
        if shape and sizes.cover(x := shape.operands[0]) and x.rank:
            mapping[value] = tf.cast(tf.Pack(sizes.of(tf, x)), value.dtype)
        elif op is None or not _is_repeatable(op) or (shape and saves_shapes and _is_inner(shape)):
            mapping[value] = save(tf, value)
        else:
            repeated.add(op)
            pending += all_inputs(op)
    for op in (op for op in forward if op in repeated):
        tf.insert(op.clone(mapping))
    for op in backward.walk():
        op.set_operands(mapping.get(x, x) for x in op.operands)


def _is_inner(shape: Op) -> bool:
    return shape.operands[0].parent_block is shape.block and shape.result.has_rank


def _is_repeatable(op: Op) -> bool:
    return all(x.info.pure or x.regions or x.info.terminator or x.name in CHECKS for x in op.walk())


def _move_shapes(backward: Block, forward: Block) -> None:
    """Where only a tensor's shape is needed, only that is saved."""
    shapes: dict[tuple[Value, object], Op] = {}
    for op in backward.walk():
        if op.name == "tf.Shape" and op.operands[0].parent_block is forward:
            first = shapes.setdefault((op.operands[0], op.result.dtype), op)
            if first is op:
                forward.insert(op.detach(), forward.terminator)
            else:
                op.replace_with(first.results)
