"""The plain reads and writes of a variable in a block, and how values take their place."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from tflower.analysis.resource_aliases import resource_name
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Value
from tflower.ir.rewrite import Builder
from tflower.ir.types import TensorType, Type, held_type
from tflower.passes.casts import cast_to
from tflower.passes.resources.callees import Callees
from tflower.passes.signatures import replace_loosely

READ, ASSIGN = "tf.ReadVariableOp", "tf.AssignVariableOp"


def forward_stores(callees: Callees, block: Block) -> None:
    """Leaves a variable that is only read and assigned with its reads, then at most one write."""
    stores: dict[Hashable, Op] = {}
    for op in block:
        if op.name not in (READ, ASSIGN):
            for variable in callees.touched_by(op) if stores else ():
                stores.pop(variable, None)
            continue
        store = stores.get(variable := resource_name(op.operands[0]))
        if op.name == ASSIGN:
            stores[variable] = op
            if store:
                store.erase()
        elif store:
            op.replace_with([cast_to(Builder.preceding(op), store.operands[1], op.result.type)])


@dataclass
class Accesses:
    """Of one variable, in blocks whose stores have been forwarded."""

    handle: Value
    """Outside the blocks."""
    reads: list[Op] = field(default_factory=list)
    writes: list[Op] = field(default_factory=list)

    def add(self, op: Op) -> bool:
        """False for any other use of the handle."""
        if op.name in (READ, ASSIGN):
            (self.reads if op.name == READ else self.writes).append(op)
        return op.name in (READ, ASSIGN)

    @property
    def type(self) -> TensorType:
        """All that the handle and the accesses say of the value, or nothing if they disagree."""
        values = [*(op.result for op in self.reads), *(op.operands[1] for op in self.writes)]
        type = held_type(self.handle.type) or values[0].tensor_type
        for value in values:
            if not type.admits(value.tensor_type.shape):
                return type.with_shape(None)
            type = type.refined(value.tensor_type)
        return type.erased

    def read_before(self, op: Op, type: Type) -> Value:
        attrs = _unplaced(self.reads)
        return Builder.preceding(op).create(READ, [self.handle], [type], attrs).result

    def write_after(self, op: Op, place: Op | None, value: Value) -> None:
        assert op.block is not None
        builder = Builder(op.block, place, op.location)
        builder.create(ASSIGN, [self.handle, value], (), _unplaced(self.writes))

    def replace_in(self, block: Block, initial: Value | None) -> Value | None:
        """Removes the block's accesses, and returns the variable's value at its end."""
        for read in (op for op in self.reads if op.block is block):
            assert initial is not None
            replace_loosely(read, [initial])
        for write in (op for op in self.writes if op.block is block):
            initial = write.operands[1]
            write.erase()
        return initial


def result_type(finals: Iterable[Value], otherwise: Type) -> Type:
    type, *others = dict.fromkeys(value.type.erased for value in finals)
    return otherwise if others else type


def _unplaced(ops: list[Op]) -> Attributes:
    """The new op runs where the variable is, not on the device of the computation."""
    return {name: value for op in ops[:1] for name, value in op.attrs.items() if name != "device"}
