"""The rewrite driver: rules indexed by root op, applied from a worklist."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeAlias, TypeVar

from tflower.ir.attributes import Attributes, attribute_key
from tflower.ir.core import Block, Op, Region, Unknown, Value, captured_values, is_dead
from tflower.ir.diagnostics import error
from tflower.ir.locations import UNKNOWN, Location, fuse
from tflower.ir.types import TensorType, Type

_REWRITES_PER_OP = 200
EARLY, LATE = 1, -1
"""Priorities, on either side of the default."""


class Builder:
    """Adds ops at one place, all with one location."""

    def __init__(
        self, block: Block, before: Op | None = None, location: Location = UNKNOWN
    ) -> None:
        self.block, self.before, self.location = block, before, location
        self.created: list[Op] = []

    @classmethod
    def preceding(cls, op: Op) -> Self:
        """Adds ops just before this one, with its location."""
        assert op.block is not None
        return cls(op.block, op, op.location)

    @classmethod
    def following(cls, op: Op) -> Self:
        """Adds ops just after this one, with its location."""
        assert op.block is not None
        return cls(op.block, op.next, op.location)

    def create(
        self,
        name: str,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] = (),
        attrs: Attributes | None = None,
        regions: Sequence[Region] = (),
    ) -> Op:
        return self.insert(Op(name, operands, result_types, attrs, regions, self.location))

    def insert(self, op: Op) -> Op:
        self.created.append(op)
        return self.block.insert(op, self.before)

    def copy_of(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """Copies a block's ops here as they are, and returns what the block yields."""
        mapping = dict(zip(block.arguments, arguments, strict=True))
        for op in list(block)[:-1]:
            self.insert(op.clone(mapping))
        return [mapping.get(value, value) for value in block.terminator.operands]


def replace_op(
    op: Op, name: str, operands: Iterable[Value], attrs: Attributes, regions: Sequence[Region] = ()
) -> Op:
    """With one whose results have the same types. Rules return values, and do not use this."""
    new = Builder.preceding(op).create(name, operands, [x.type for x in op.results], attrs, regions)
    op.replace_with(new.results)
    return new


def enclose(op: Op, holder: Op, end: str) -> Op:
    """Moves an op into the empty body of `holder`, whose results take over its uses."""
    for inner, outer in zip(op.results, holder.results, strict=False):
        inner.replace_uses(outer)
    holder.body.insert(op.detach())
    holder.body.insert(Op(end, op.results, location=op.location))
    return holder


@dataclass(slots=True)
class Skip:
    """A rule's answer when it does not apply. Errors quote the reason."""

    reason: str


class NearMiss(Skip):
    """An optimization's pattern is there, but a condition fails. Only dumps show the reason."""


NO_MATCH = Skip(reason="")
"""The op is not what the rule is about, so there is nothing to explain."""
Outcome: TypeAlias = Value | Sequence[Value] | Skip
B = TypeVar("B", bound=Builder)
Rule = TypeVar("Rule", bound=Callable[..., Outcome])
SkipLog: TypeAlias = dict[Op, dict[Callable[..., Outcome], str]]
SKIP_LOG: ContextVar[SkipLog | None] = ContextVar("skips", default=None)
"""Where set, it gets each rule's latest reason for leaving an op alone."""
RewriteListener: TypeAlias = Callable[[str, Sequence[Location], Sequence[Op]], None]
REWRITE_LISTENER: ContextVar[RewriteListener | None] = ContextVar("rewrites", default=None)
"""Hears each rule's name, where the ops that it erased were from, and which ops do their work."""


class RuleSet(Generic[B]):
    """A rule takes a builder and its root op, and returns the values that replace the results.

    It changes no existing op. What it built before skipping or raising Unknown is taken back.
    An op's rules are tried from the highest priority down, and then in the order of their file, so
    rules for one op in different files need different priorities. A set that includes others tries
    theirs one set after another.
    """

    def __init__(self, *included: RuleSet[Any]) -> None:
        self._by_root: dict[str, list[Callable[[B, Op], Outcome]]] = {}
        self._priorities: dict[Callable[[B, Op], Outcome], int] = {}
        for other in included:
            for name, rules in other._by_root.items():
                self._by_root.setdefault(name, []).extend(rules)

    def on(
        self, *names: str, commutative: bool = False, priority: int = 0
    ) -> Callable[[Rule], Rule]:
        """A commutative rule also takes the two operands, and is tried with them in each order."""

        def register(rule: Rule) -> Rule:
            variants: list[Callable[..., Any]] = [rule]
            if commutative:
                variants = [_with_operands(rule, 1), _with_operands(rule, -1)]
            self._priorities |= dict.fromkeys(variants, priority)
            for name in names:
                rules = [*self.rules_for(name), *variants]
                self._by_root[name] = sorted(rules, key=self.priority, reverse=True)
            return rule

        return register

    def priority(self, rule: Callable[[B, Op], Outcome]) -> int:
        return self._priorities.get(rule, 0)

    def without(self, names: Collection[str]) -> RuleSet[B]:
        rest: RuleSet[B] = RuleSet()
        rest._by_root = {name: rules for name, rules in self._by_root.items() if name not in names}
        return rest

    def rules_for(self, name: str) -> Sequence[Callable[[B, Op], Outcome]]:
        return self._by_root.get(name, ())

    @property
    def roots(self) -> set[str]:
        return set(self._by_root)


def _with_operands(rule: Callable[..., Outcome], step: int) -> Callable[..., Outcome]:
    return functools.wraps(rule)(lambda builder, op: rule(builder, op, *op.operands[::step]))


class Rewriter(Generic[B]):
    """Visits ops in program order, and what a rule builds straight after that rule.

    `refine` sees each op before the rules do; it may sharpen result types, or replace the op.
    With `merge_duplicates`, equal pure ops merge. That needs a strictly forward sweep, so only
    without it are earlier ops revisited when a value that they share drops to a single use.
    An op's regions are rewritten before the op, and after `enter`, which may type their arguments.
    """

    def __init__(
        self,
        rules: RuleSet[B],
        builder: Callable[[Block, Op, Location], B],
        *,
        refine: Callable[[B, Op], Outcome] | None = None,
        enter: Callable[[Op], None] | None = None,
        merge_duplicates: bool = False,
    ) -> None:
        self.rules, self.builder, self.refine = rules, builder, refine
        self.enter, self.merge_duplicates = enter, merge_duplicates
        self.reasons: dict[Op, str] = {}
        """Why the last rule tried on each remaining op skipped it, near misses aside."""
        self._log, self._listener = SKIP_LOG.get(), REWRITE_LISTENER.get()
        self._rewrites = 0
        self._block: Block | None = None
        self._stack: list[Op] = []
        self._queued: set[Op] = set()
        self._seen: dict[Hashable, Op] = {}

    def run(self, block: Block) -> None:
        outer = self._block, self._stack, self._seen, self._rewrites
        self._block, self._stack, self._seen, self._rewrites = block, [], {}, 0
        self._stack = list(block)[::-1]
        self._queued.update(self._stack)
        budget = _REWRITES_PER_OP * (len(self._stack) + 100)
        stack, queued = self._stack, self._queued
        while stack:
            queued.discard(op := stack.pop())
            if op.block is not None:
                self._visit(op)
            if self._rewrites > budget:
                message = "the rewrite rules form a cycle"
                raise error("internal-error", message, op.location, op=op.name)
        self._block, self._stack, self._seen, self._rewrites = outer

    def _push(self, ops: Sequence[Op]) -> None:
        for op in reversed(ops):
            if op.block is self._block and op not in self._queued:
                self._queued.add(op)
                self._stack.append(op)

    def _visit(self, op: Op) -> None:
        if is_dead(op):
            self._erase(op)
            return
        if op.regions:
            if self.enter:
                self.enter(op)
            for region in op.regions:
                for block in region.blocks:
                    self.run(block)
        rules = self.rules.rules_for(op.name)
        refine = None if op.info.constant else self.refine
        if refine or rules:
            assert op.block is not None
            builder = self.builder(op.block, op, op.location)
            if refine and self._attempt(refine, builder, op):
                return
            for rule in rules:
                if self._attempt(rule, builder, op):
                    return
        if self.merge_duplicates and op.info.pure and op.results and not op.regions:
            self._merge(op)

    def _merge(self, op: Op) -> None:
        """Most ops are the first of their kind on their operands, and need no closer look."""
        constant = op.results[0].constant if op.info.constant else None
        rough = op.name, constant and constant.key, *op.operands
        if (first := self._seen.setdefault(rough, op)) is op:
            return
        if first.block is not None:
            self._seen.setdefault(_identity(first), first)
        twin = self._seen.setdefault(key := _identity(op), op)
        if twin.block is None:
            self._seen[key] = op
        elif twin is not op:
            absorbed = self._replace(op, twin.results, [])
            if self._listener:
                self._listener("merge_duplicates", [twin.location, *absorbed], [twin])

    def _attempt(self, rule: Callable[[B, Op], Outcome], builder: B, op: Op) -> bool:
        try:
            outcome = rule(builder, op)
        except Unknown as unknown:
            outcome = Skip(str(unknown))
        if isinstance(outcome, Skip):
            while builder.created:
                builder.created.pop().erase()
            builder.location = op.location
            if outcome.reason and not isinstance(outcome, NearMiss):
                self.reasons[op] = outcome.reason
            if self._log is not None:
                self._log.setdefault(op, {})[rule] = outcome.reason
            return False
        values = [outcome] if isinstance(outcome, Value) else outcome
        absorbed = self._replace(op, values, builder.created)
        if self._listener:
            self._listener(rule.__name__, absorbed, builder.created)
        return True

    def _replace(self, op: Op, values: Sequence[Value], created: list[Op]) -> list[Location]:
        self._rewrites += 1
        for result, value in zip(op.results, values, strict=True):
            if not self.merge_duplicates:
                self._push(result.users)
            # An unused result may be given any stand-in.
            if result.uses:
                value.origin = value.origin or result.origin
                if value.op in created and isinstance(value.type, TensorType):
                    value.type = value.type.refined(result.tensor_type)
            result.replace_uses(value)
        absorbed = self._erase(op)
        if created and len(absorbed) > 1:
            location = fuse(absorbed)
            for new in created:
                new.location = location if new.location is op.location else new.location
        self._push(created)
        return absorbed

    def _erase(self, root: Op) -> list[Location]:
        """Also erases what only `root` used, at once, so that rules count true uses."""
        locations, doomed = [], [root]
        while doomed:
            op = doomed.pop()
            if op.block is None:
                continue
            operands = op.operands + captured_values(op) if op.regions else op.operands
            op.erase()
            self.reasons.pop(op, None)
            if not op.info.constant:
                locations.append(op.location)
            for operand in operands:
                if operand.op is not None and is_dead(operand.op):
                    doomed.append(operand.op)
                elif len(operand.uses) == 1 and not self.merge_duplicates:
                    self._push(operand.users)
        return locations


def _identity(op: Op) -> Hashable:
    types = tuple([result.type.erased for result in op.results])
    return op.name, tuple(op.operands), attribute_key(op.attrs), types
