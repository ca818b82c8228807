"""Which resources a handle may refer to.

As in TensorFlow, a function's resource arguments are distinct from each other and from the
resources that it names, unless `tf._resource_arg_unique_id` or a bound input says otherwise.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

from tflower.analysis.callees import callee_names, passed_operands, returning_callees
from tflower.analysis.nesting import enclosing
from tflower.dialects import tf_executor as executor
from tflower.dialects.op_defs import op_def
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import BOUND_INPUT, HANDLE_OF
from tflower.dialects.tf_types import without_reference
from tflower.ir import types
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import DEEPEST_CALL, FUNCTION, argument_attrs, symbol_table
from tflower.ir.types import TensorType

Resources: TypeAlias = frozenset[Hashable]
"""Each is `ANY_RESOURCE`, a name, or the value that first holds its handle."""

ANY_RESOURCE = "any resource"
_UNKNOWN: Resources = frozenset([ANY_RESOURCE])

BY_POSITION = ("tf.Identity", "tf.IdentityN", "tf.Cast", "tensor.cast")
"""Each result is the operand at its position."""
FROM_ANY_OPERAND = (
    "tf.TPUReplicatedInput", "tf.TPUPartitionedInput", "tf.TPUPartitionedInputV2",
    executor.SWITCH, executor.SWITCH_N, executor.MERGE, executor.ENTER, executor.EXIT,
)  # fmt: skip
BRANCHING = ("tf.IfRegion", "tf.CaseRegion")
_ALWAYS_NEW = ("tf.Anonymous", "tf.Dummy", "tf.TensorArrayV3", "tf.StackV2", "tf.MlirLocalVarOp")
_ANONYMOUS_NAME = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def is_resource(value: Value) -> bool:
    type = value.type
    return isinstance(type, TensorType) and without_reference(type.dtype) is types.resource


def only_makes_handle(op: Op) -> bool:
    """Whether all that the op does is to name or create a resource."""
    if not (op.results and is_resource(op.results[0])) or any(map(is_resource, op.operands)):
        return False
    if op.name == HANDLE_OF or op.name.startswith(_ALWAYS_NEW):
        return True
    definition = op_def(op.name.removeprefix("tf."))
    return definition is not None and "shared_name" in definition.attr_kinds


class ResourceAliases:
    """Studies each function when first asked about it. Values made after that are unknown."""

    def __init__(self, module: Op) -> None:
        self.symbols = symbol_table(module)
        self._resources: dict[Value, Resources] = {}
        self._studied: set[Op] = set()
        self._depth = 0

    def resources(self, handle: Value) -> Resources:
        if handle not in self._resources:
            owner = handle.parent_block.parent if handle.parent_block else None
            if function := owner and enclosing(owner, FUNCTION):
                self._study(function)
        return self._resources.get(handle, _UNKNOWN)

    def in_caller(self, function: Op, passed: Sequence[Resources]) -> dict[Hashable, Resources]:
        """What the resources of a function's arguments stand for in one call."""
        for_caller: dict[Hashable, Resources] = {}
        for argument, given in zip(function.body.arguments, passed, strict=True):
            for resource in self.resources(argument) if is_resource(argument) else ():
                for_caller[resource] = for_caller.get(resource, frozenset()) | given
        return for_caller

    def passed_by(self, op: Op) -> list[Resources]:
        """What each argument of the op's callees may refer to; in a While, on any iteration."""
        values = op.results if op.name == "tf.While" else passed_operands(op)
        return [self.resources(x) if is_resource(x) else frozenset() for x in values]

    def _study(self, function: Op) -> None:
        if function in self._studied or self._depth > DEEPEST_CALL:
            return
        self._studied.add(function)
        for argument, attrs in zip(function.body.arguments, argument_attrs(function), strict=True):
            name: Hashable = argument
            if BOUND_INPUT in attrs:
                name = attrs[BOUND_INPUT]
            elif "tf._resource_arg_unique_id" in attrs:
                name = function, attrs["tf._resource_arg_unique_id"]
            self._resources[argument] = frozenset([name])
        self._depth += 1
        for block in function.regions[0].blocks:
            self._sweep(block)
        self._depth -= 1

    def _sweep(self, block: Block) -> None:
        for op in block:
            if op.name == WHILE:
                self._sweep_loop(op)
                continue
            for inner in op.blocks:
                self._resources.update({x: frozenset([x]) for x in inner.arguments})
                self._sweep(inner)
            if handles := [result for result in op.results if is_resource(result)]:
                self._resources.update(zip(handles, self._results(op, handles), strict=True))

    def _sweep_loop(self, loop: Op) -> None:
        blocks = loop.blocks
        carried = [x.index for x in loop.results if is_resource(x)]
        state = [self._union([loop.operands[index]]) for index in carried]
        while True:
            for values in (loop.results, *(block.arguments for block in blocks)):
                self._resources.update(zip([values[i] for i in carried], state, strict=True))
            for block in blocks:
                self._sweep(block)
            ends = blocks[-1].terminator.operands
            grown = [old | self._union([ends[i]]) for i, old in zip(carried, state, strict=True)]
            if grown == state:
                return
            state = grown

    def _union(self, handles: Iterable[Value]) -> Resources:
        return frozenset().union(*(self._resources.get(x, _UNKNOWN) for x in handles))

    def _results(self, op: Op, handles: list[Value]) -> list[Resources]:
        if op.name in BY_POSITION:
            return [self._union([op.operands[x.index]]) for x in handles]
        if op.name in FROM_ANY_OPERAND:
            return [self._union(filter(is_resource, op.operands))] * len(handles)
        if op.info.transparent or op.name in BRANCHING:
            ends = [block.terminator.operands for block in op.blocks]
            return [self._union(end[x.index] for end in ends) for x in handles]
        if callee_names(op):
            returned = self._returned_by(op)
            return [returned[x.index] for x in handles]
        if only_makes_handle(op):
            return [frozenset([resource_name(x)]) for x in handles]
        return [_UNKNOWN] * len(handles)

    def _returned_by(self, op: Op) -> list[Resources]:
        if not (callees := returning_callees(op, self.symbols)):
            return [_UNKNOWN] * len(op.results)
        passed = [self._union([x] * is_resource(x)) for x in passed_operands(op)]
        if op.name != "tf.While":
            returns = [self._returns(function, passed) for function in callees]
            return [frozenset().union(*column) for column in zip(*returns, strict=True)]
        while True:
            grown = [a | b for a, b in zip(passed, self._returns(callees[0], passed), strict=True)]
            if grown == passed:
                return passed
            passed = grown

    def _returns(self, function: Op, passed: Sequence[Resources]) -> list[Resources]:
        for_caller = self.in_caller(function, passed)
        return [
            frozenset().union(*(for_caller.get(name, {name}) for name in self.resources(x)))
            if is_resource(x)
            else frozenset()
            for x in function.body.terminator.operands
        ]


def resource_name(handle: Value) -> Hashable:
    """The name that the handle's op gives its resource, or else the handle itself."""
    op = handle.op
    if op is None or not only_makes_handle(op):
        return handle
    if op.name == HANDLE_OF:
        name: Hashable = op.attrs["global"]
        return name
    shared = op.attrs.get("shared_name", "")
    # A variable with an empty name is shared under that name; other resources are private.
    if shared == _ANONYMOUS_NAME or not (shared or op.name == "tf.VarHandleOp"):
        return handle
    return op.attrs.get("container", ""), shared
