"""Where a variable's handle goes, through calls and control flow, and what is done with it."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import callee_names, passed_operands, returning_callees
from tflower.analysis.resource_aliases import BRANCHING, BY_POSITION, is_resource, resource_name
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import HANDLE_OF, bound_inputs
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import FUNCTION, functions, is_public, symbol_table
from tflower.ops.state.variables import READERS


@dataclass
class Trace:
    """All that becomes of one variable's handles."""

    handles: list[Value]
    copies: dict[Value, None] = field(default_factory=dict)
    """The values that a handle is passed on as."""
    readers: list[Op] = field(default_factory=list)
    writers: list[Op] = field(default_factory=list)
    """Any use that is not known to only read or to pass the handle on counts as a write."""


class HandleFlow:
    """A snapshot of one module. A function's callers are not told apart."""

    def __init__(self, module: Op) -> None:
        self.module, self.symbols = module, symbol_table(module)
        self.variables: dict[Hashable, list[Value]] = {}
        """The handles of each variable. A global tensor's key is its symbol."""
        for function in functions(module):
            for handle, name in bound_inputs(function).items():
                self.variables.setdefault(SymbolRef(name), []).append(handle)
            for op in function.walk():
                if op.name in (HANDLE_OF, "tf.VarHandleOp"):
                    self.variables.setdefault(resource_name(op.result), []).append(op.result)

    @functools.cached_property
    def calls(self) -> CallGraph:
        return CallGraph(self.module)

    def trace(self, variable: Hashable) -> Trace:
        trace = Trace(self.variables.get(variable, []))
        pending = list(trace.handles)
        while pending:
            handle = pending.pop()
            for user, index in handle.uses:
                if _is_in_unknown_region(user, handle):
                    trace.writers.append(user)
                elif user.name in READERS:
                    trace.readers.append(user)
                elif (targets := self._targets(user, index)) is None:
                    trace.writers.append(user)
                else:
                    pending += [value for value in targets if value not in trace.copies]
                    trace.copies.update(dict.fromkeys(targets))
        trace.readers = list(dict.fromkeys(trace.readers))
        return trace

    def shared_copies(self, trace: Trace) -> list[Value]:
        """Those that hold some other resource on another path, or for another caller."""
        own = {*trace.handles, *trace.copies}
        return [
            value
            for value in trace.copies
            if not own.issuperset(self._sources[value])
            or ((function := function_of_argument(value)) and self.has_unseen_callers(function))
        ]

    def has_unseen_callers(self, function: Op) -> bool:
        return is_public(function) or not all(map(self.is_plain_user, self.calls.users(function)))

    def is_plain_user(self, op: Op) -> bool:
        """Whether it passes its operands to its callees, and takes its results from them."""
        return bool(returning_callees(op, self.symbols))

    @functools.cached_property
    def _sources(self) -> dict[Value, list[Value]]:
        sources: dict[Value, list[Value]] = {}
        for op in self.module.walk():
            for index, operand in enumerate(op.operands):
                for target in (is_resource(operand) and self._targets(op, index)) or ():
                    sources.setdefault(target, []).append(operand)
        return sources

    def _targets(self, user: Op, index: int) -> list[Value] | None:
        """What an operand becomes, if all that the op does with it is to pass it on."""
        if user.name in BY_POSITION:
            return [user.results[index]]
        if user.name == WHILE:
            return _carried(user, user.blocks, index)
        if callee_names(user):
            return self._in_callees(user, index - len(user.operands) + len(passed_operands(user)))
        if not user.info.terminator or (owner := user.parent) is None:
            return None
        if owner.name == WHILE:
            # After its verdict, a condition may yield the values for the body.
            return self._targets(owner, index - (user.block is owner.body))
        if owner.name == FUNCTION:
            return self._in_callers(owner, index)
        return [owner.results[index]] if owner.info.transparent or owner.name in BRANCHING else None

    def _in_callees(self, op: Op, index: int) -> list[Value] | None:
        if index < 0 or not self.is_plain_user(op):
            return None
        bodies = [self.symbols[name].body for name in callee_names(op)]
        if op.name == "tf.While":
            return _carried(op, bodies, index)
        return [body.arguments[index] for body in bodies]

    def _in_callers(self, function: Op, index: int) -> list[Value] | None:
        if self.has_unseen_callers(function):
            return None
        targets: list[Value] = []
        for user in self.calls.users(function):
            is_loop = user.name == "tf.While"
            targets += (self._in_callees(user, index) or []) if is_loop else [user.results[index]]
        return targets


def function_of_argument(value: Value) -> Op | None:
    owner = value.block.parent if value.block else None
    return owner if owner and owner.name == FUNCTION else None


def _carried(loop: Op, blocks: Iterable[Block], index: int) -> list[Value]:
    return [loop.results[index], *(block.arguments[index] for block in blocks)]


def _is_in_unknown_region(user: Op, handle: Value) -> bool:
    while user.block is not handle.parent_block and user.parent is not None:
        user = user.parent
        if not user.info.is_registered:
            return True
    return False
