"""`-cse`: merges ops that must give the same results."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable

from tflower.ir.attributes import attribute_key
from tflower.ir.core import Block, Op, erase_dead, erased_types, is_dead, is_removable
from tflower.ir.named_passes import named_pass
from tflower.ops.core.registry import COMMUTATIVE
from tflower.ops.state.variables import READERS

# TensorFlow's pass keeps the order of Maximum and Minimum, and also meets MLIR's own arithmetic.
_COMMUTATIVE = COMMUTATIVE - {"tf.Maximum", "tf.Minimum"}
_COMMUTATIVE |= {"arith.addf", "arith.addi", "arith.mulf", "arith.muli"}


@named_pass("cse")
def merge_duplicates(root: Op) -> None:
    """Merge equal pure ops and repeated reads of a variable, and remove dead ops."""
    _merge_inside(root, ChainMap())
    erase_dead(root.walk())


def _merge_inside(owner: Op, outer: ChainMap[Hashable, Op]) -> None:
    """A region sees the ops before its owner, and every block sees those of the entry block."""
    visible = outer if owner.info.is_registered and not owner.info.isolated else ChainMap()
    for region in owner.regions:
        in_entry = visible.new_child()
        for index, block in enumerate(region.blocks):
            _merge_block(block, in_entry.new_child() if index else in_entry)


def _merge_block(block: Block, seen: ChainMap[Hashable, Op]) -> None:
    reads: dict[Hashable, Op] = {}
    for op in block:
        if op.regions:
            _merge_inside(op, seen)
        elif op.results and (op.info.pure or op.name in READERS) and not is_dead(op):
            twin = (seen if op.info.pure else reads).setdefault(_computation(op), op)
            if twin is not op:
                op.replace_with(twin.results)
            continue
        if not is_removable(op):
            reads.clear()


def _computation(op: Op) -> Hashable:
    operands = (frozenset if op.name in _COMMUTATIVE else tuple)(op.operands)
    types = tuple(erased_types(op.results))
    return op.name, operands, attribute_key(op.attrs), types
