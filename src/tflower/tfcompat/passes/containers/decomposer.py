"""What the three passes share: following containers through calls, branches and loops.

An op that makes or changes a container is erased, but its result is not replaced. It stays as a key
that the later users look up, so a buffer that is also used as a plain tensor is not taken for one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import callee_names, defined_callees, passed_operands, retarget
from tflower.analysis.nesting import enclosing
from tflower.analysis.resource_aliases import BRANCHING
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_device import CLUSTER, LAUNCH
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import DEEPEST_CALL, FUNCTION, RETURN, functions, is_public, update_type
from tflower.ir.types import Type
from tflower.passes.casts import dialect_of
from tflower.passes.outline import Outliner
from tflower.passes.signatures import forget_positions
from tflower.tfcompat.passes.containers.buffers import BufferBuilder

_FORWARDING = ("tf.Identity", "tf.IdentityN", "tf.StopGradient")
_REGION_OPS = (*BRANCHING, WHILE, CLUSTER, LAUNCH)
_LOOPS = ("tf.While", WHILE)


@dataclass(eq=False)
class Container:
    value: Value
    """The buffer, or the variable that holds it."""


C = TypeVar("C", bound=Container)


class _Passed(NamedTuple):
    """A container as it crosses into a function or region, or out of one."""

    type: Type
    layout: Hashable
    companion_types: tuple[Type, ...]


@dataclass
class _Body(Generic[C]):
    """A block that has been decomposed: the containers that it takes and gives, by position."""

    block: Block
    taken: dict[int, C]
    given: dict[int, C]


class Decomposer(ABC, Generic[C]):
    """A container travels with companions, such as its size, which go after all other values."""

    noun: ClassVar[str]
    family: ClassVar[str]
    """What the names of its ops have in common."""
    is_immutable: ClassVar[bool] = False
    """Then each change makes a new one. Otherwise it is a handle, which is only passed along."""
    hides_callees: ClassVar[bool] = True
    """Whether a called function becomes private, as it does in TensorFlow's pass."""

    def __init__(self, module: Op) -> None:
        self.module, self.graph, self.outliner = module, CallGraph(module), Outliner(module)
        self.containers: dict[Value, C] = {}
        self._bodies: dict[Hashable, _Body[C]] = {}
        self._active: list[Op] = []
        self._shared: set[Op] = set()
        """The functions that have a use which this pass does not rewrite."""
        self._rules = self.rules()

    @abstractmethod
    def rules(self) -> Mapping[str, Callable[[BufferBuilder, Op], Sequence[Value | C]]]:
        """Each gives what stands for its op's results, and raises ValueError to refuse."""

    @abstractmethod
    def layout(self, container: C, accesses: Callable[[], list[Value]]) -> Hashable:
        """What the far side needs to know. `accesses` gives the arguments that it becomes there."""

    @abstractmethod
    def companions(self, tf: BufferBuilder, container: C, layout: Hashable) -> list[Value]: ...

    @abstractmethod
    def assemble(self, layout: Hashable, value: Value, companions: Sequence[Value]) -> C: ...

    def common_layout(self, containers: Sequence[C]) -> Hashable:
        """For an immutable one that may be any of these."""
        raise NotImplementedError

    def run(self) -> None:
        main = self.graph.symbols.get("main")
        is_needed = any(self.family in op.name for op in self.module.walk())
        if is_needed and main in functions(self.module):
            assert main is not None
            reached = set(self.graph.reachable([main]))
            self._shared = {
                function
                for function in reached
                for user in self.graph.users(function)
                if enclosing(user, FUNCTION) not in reached or not callee_names(user)
            }
            self._visit_regions(main)

    def find(self, handle: Value) -> C:
        if handle not in self.containers:
            raise ValueError(f"unknown {self.noun}")
        return self.containers[handle]

    def users(self, handle: Value) -> Iterator[Op]:
        """Of a handle, through identities and in the functions that it is passed to."""
        found: list[tuple[Value, tuple[Op, ...]]] = [(handle, ())]
        seen = set(found)
        for value, calls in found:
            for user, position in list(value.uses):
                following = [(user.results[position], calls)] if user.name in _FORWARDING else []
                if user.name == RETURN and calls:
                    following = [(x, calls[:-1]) for x in calls[-1].results[position:][:1]]
                elif user not in calls:
                    following += [(x, (*calls, user)) for x in self._arguments(user, position)]
                found += [step for step in following if step not in seen]
                seen.update(following)
                yield user

    def _arguments(self, op: Op, position: int) -> list[Value]:
        """Those that an operand becomes, in the functions as they were before the pass."""
        index = position - len(op.operands) + len(passed_operands(op))
        callees = defined_callees(op, self.graph.symbols) if index >= 0 else None
        return [function.body.arguments[index] for function in callees or ()]

    def _visit_regions(self, owner: Op) -> None:
        for block in owner.blocks:
            for op in block:
                self._visit(op)

    def _visit(self, op: Op) -> None:
        tf = BufferBuilder.preceding(op)
        try:
            if op.name in _FORWARDING and (op.name != "tf.StopGradient" or self._concerns(op)):
                self._replace(op, [self.containers.get(x, x) for x in op.operands])
            elif (rule := self._rules.get(op.name)) and self._concerns(op):
                self._replace(op, rule(tf, op))
            elif op.name in _REGION_OPS:
                self._through_regions(tf, op)
            elif op.name != "tf.BatchFunction" and defined_callees(op, self.graph.symbols):
                self._through_functions(tf, op)
            elif any(x in self.containers for x in op.operands):
                raise ValueError(f"takes a {self.noun}, and has no form that takes a buffer")
            else:
                self._visit_regions(op)
        except (ValueError, Unknown) as refusal:
            raise op_error(op, str(refusal), "unsupported-op") from None

    def _concerns(self, op: Op) -> bool:
        return self.family in op.name or any(x in self.containers for x in op.operands)

    def _replace(self, op: Op, outcomes: Sequence[Value | C]) -> None:
        for result, outcome in zip(op.results, outcomes, strict=True):
            if isinstance(outcome, Value):
                _substitute(result, outcome, op)
            else:
                self.containers[result] = outcome
        op.erase()

    def _pass_on(self, tf: BufferBuilder, op: Op) -> tuple[list[Value], dict[int, _Passed]]:
        """The op's new operands, and the containers among the arguments that they become."""
        operands, passed = list(op.operands), {}
        skipped = len(op.operands) - len(passed_operands(op))
        for position, handle in enumerate(op.operands):
            if container := self.containers.get(handle):
                layout = self.layout(container, partial(self._arguments, op, position))
                companions = self.companions(tf, container, layout)
                operands[position] = container.value
                operands += companions
                types = tuple(value.type for value in companions)
                passed[position - skipped] = _Passed(container.value.type, layout, types)
        return operands, passed

    def _decompose(self, block: Block, passed: Mapping[int, _Passed], is_loop: bool) -> _Body[C]:
        taken = {}
        for index, (type, layout, companion_types) in passed.items():
            argument = block.arguments[index]
            argument.replace_uses(key := Value(argument.type, None, 0))
            argument.type = type
            companions = [block.add_argument(each) for each in companion_types]
            taken[index] = self.containers[key] = self.assemble(layout, argument, companions)
        end = block.terminator
        for op in block:
            if op is not end:
                self._visit(op)
        given = {i: self.containers[x] for i, x in enumerate(end.operands) if x in self.containers}
        operands = [given[i].value if i in given else x for i, x in enumerate(end.operands)]
        for index, container in given.items():
            if self.is_immutable or (is_loop and container is taken.get(index)):
                layout = passed[index].layout if index in passed else None
                operands += self.companions(BufferBuilder.preceding(end), container, layout)
        end.set_operands(operands)
        return _Body(block, taken, given)

    def _through_regions(self, tf: BufferBuilder, op: Op) -> None:
        for index, operand in enumerate(op.operands if not self.is_immutable else ()):
            if operand in self.containers:
                raise ValueError(_unexpected(self.containers[operand].value, "operand", index))
        operands, passed = self._pass_on(tf, op)
        bodies = [self._decompose(block, passed, op.name == WHILE) for block in op.blocks]
        for index in (index for body in bodies for index in body.given if not self.is_immutable):
            raise ValueError(_unexpected(op.results[index], "result", index))
        self._rebuild(tf, op, operands, bodies)

    def _through_functions(self, tf: BufferBuilder, op: Op) -> None:
        operands, passed = self._pass_on(tf, op)
        bodies = [self._specialized(op, name, passed) for name in callee_names(op)]
        retarget(op, [_owner(body).attrs["sym_name"] for body in bodies])
        self._rebuild(tf, op, operands, bodies)

    def _specialized(self, user: Op, name: str, passed: Mapping[int, _Passed]) -> _Body[C]:
        """A function is decomposed once for each way in which it is passed containers."""
        original, is_loop = self.graph.symbols[name], user.name in _LOOPS
        key = name, is_loop, tuple(passed.items())
        if key not in self._bodies:
            if original in self._active or len(self._active) > DEEPEST_CALL:
                raise ValueError(f"calls '{name}' recursively, or too deep")
            self._active.append(original)
            copy = original.clone({})
            body = self._bodies[key] = self._decompose(copy.body, passed, is_loop)
            self._active.pop()
            update_type(copy)
            type = copy.attrs["function_type"]
            for attr, all_types in (("arg_attrs", type.inputs), ("res_attrs", type.results)):
                if attr in copy.attrs:
                    copy.attrs[attr] += ({},) * (len(all_types) - len(copy.attrs[attr]))
            self._place(copy, original, user, bool(body.taken or body.given))
        return self._bodies[key]

    def _place(self, copy: Op, original: Op, user: Op, is_changed: bool) -> None:
        """The copy takes the original's place, unless something may still need that one."""
        is_call = bool(user.info.callee)
        is_needed = (is_call and is_public(original)) or original in self._shared
        if original.block is None or (is_changed and is_needed):
            wanted = f"{original.attrs['sym_name']}_{self.family.lower()}_decomposed"
            copy.attrs |= {"sym_name": wanted, "sym_visibility": "private"}
            self.outliner.add(copy)
            return
        if is_call and self.hides_callees:
            copy.attrs["sym_visibility"] = "private"
        original.block.insert(copy, original)
        original.detach()

    def _rebuild(
        self, tf: BufferBuilder, op: Op, operands: list[Value], bodies: list[_Body[C]]
    ) -> None:
        """Replaces a call, a branch or a loop with one whose bodies have been decomposed."""
        is_loop = op.name in _LOOPS
        bodies = bodies[1:] if is_loop else bodies
        if not any(body.taken or body.given for body in bodies):
            return
        outer = {
            i: self.containers[x] for i, x in enumerate(passed_operands(op)) if x in self.containers
        }
        if is_loop:
            self._require_steady(bodies[0])
        returned = [value.type.erased for value in bodies[0].block.terminator.operands]
        types = [x.type.erased for x in op.results] + returned[len(op.results) :]
        for index in bodies[0].given:
            if self.is_immutable or all(_gives(body, index) == returned[index] for body in bodies):
                types[index] = returned[index]
        new = tf.create(op.name, operands, types, dict(op.attrs), op.take_regions())
        forget_positions(new)
        outcomes: list[Value | C] = list(new.results[: len(op.results)])
        if self.is_immutable:
            self._gather_values(new, bodies, outer if is_loop else {}, outcomes)
        else:
            self._trace_handles(bodies, outer, outcomes)
        self._replace(op, outcomes)

    def _require_steady(self, body: _Body[C]) -> None:
        for index in sorted(body.taken.keys() | body.given.keys()):
            before, after = body.taken.get(index), body.given.get(index)
            is_steady = before is after or (
                self.is_immutable
                and before is not None
                and after is not None
                and self.common_layout([before, after]) == self.common_layout([before])
            )
            if not is_steady:
                raise ValueError(f"has a body that puts another kind of {self.noun} at #{index}")

    def _gather_values(
        self, new: Op, bodies: list[_Body[C]], initial: Mapping[int, C], outcomes: list[Value | C]
    ) -> None:
        """Each has one companion."""
        if any(body.given.keys() != bodies[0].given.keys() for body in bodies):
            raise ValueError(f"gives an unknown {self.noun} in some of its branches")
        for index, companion in zip(bodies[0].given, new.results[len(outcomes) :], strict=True):
            found = [body.given[index] for body in bodies]
            layout = self.common_layout([*found, initial.get(index, found[0])])
            outcomes[index] = self.assemble(layout, new.results[index], [companion])

    def _trace_handles(
        self, bodies: list[_Body[C]], outer: Mapping[int, C], outcomes: list[Value | C]
    ) -> None:
        """A result that is the same operand in every body is that container."""
        for index in bodies[0].given:
            for position, container in outer.items():
                if all(body.given.get(index) is body.taken[position] for body in bodies):
                    outcomes[index] = container


def _owner(body: _Body[C]) -> Op:
    assert body.block.parent is not None
    return body.block.parent


def _gives(body: _Body[C], index: int) -> Type:
    return body.block.terminator.operands[index].type.erased


def _substitute(old: Value, new: Value, op: Op) -> None:
    """Only tf ops can take a value of a sharper type."""
    if new.type.erased != old.type.erased:
        strict = {user for user in old.users if dialect_of(user) != "tf"}
        if strict:
            cast = Builder.preceding(op).create("tensor.cast", [new], [old.type.erased])
            old.replace_uses(cast.result, strict.__contains__)
    old.replace_uses(new)


def _unexpected(value: Value, noun: str, index: int) -> str:
    return (
        f"found unexpected type '{value.type}' of {noun} #{index}, resource type {noun}s are "
        "expected to have been canonicalized away for region based control flow ops"
    )
