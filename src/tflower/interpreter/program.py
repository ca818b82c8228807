"""A function as a flat list of steps: calls expanded, dead ops dropped, each value's life known."""

from __future__ import annotations

import functools
import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value, captured_values
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.locations import CallSiteLoc, Location
from tflower.ir.symbols import callee_of, function_named
from tflower.ir.types import Array, TensorType

Kernel: TypeAlias = Callable[..., Sequence[Any]]
"""From an op's operands to its results. Raises ValueError and its kin for bad data."""
Observer: TypeAlias = Callable[[Op, Location, Sequence[Any]], Sequence[Any] | None]
"""Sees each op's results, with the op's location under its calls, and may return replacements."""

Guard: TypeAlias = Callable[[Op, Sequence[Any]], Callable[[Sequence[Any]], None] | None]
"""Sees each op's operands first, in loops too, and raises ValueError to stop the run.

It may return a function that does the same with the op's results. Either may replace the items of
the list that it is given.
"""


class Watcher(ABC):
    """A guard that also hears which way each conditional and loop goes."""

    @abstractmethod
    def decided(self, op: Op, selector: Any) -> None:
        """With a predicate or a branch's index. A loop tells of each test of its condition."""


class Semantics(Protocol):
    def kernel(self, op: Op, /) -> Kernel | None: ...

    def overwriting_kernel(self, op: Op, /) -> Kernel | None:
        """One that may change its first operand, and so need not copy it."""

    def nested_kernel(self, op: Op, scope: Scope, /) -> Kernel | None:
        """For an op that runs other ops. What its regions capture follows its operands."""

    def runs_in_place(self, op: Op, /) -> bool:
        """Whether the op is only a wrapper around the ops of its block."""

    def has_effect(self, op: Op, /) -> bool:
        """Whether the op must run even if its results are unused."""

    def refusal(self, op: Op, location: Location, /) -> Diagnostic:
        """Why the op has no kernel."""


@dataclass
class _Machine:
    """What a program shares with those nested in it."""

    symbols: Mapping[str, Op]
    semantics: Semantics
    observer: Observer | None = None
    guard: Guard | None = None
    state: Callable[[str], Any] | None = None


@dataclass(frozen=True)
class Scope:
    """Where an op stands: what its kernel needs in order to run other ops."""

    _machine: _Machine
    _calls: tuple[Op, ...] = ()

    def runner(self, block: Block, captured: Sequence[Value] = ()) -> Callable[..., list[Any]]:
        """From a list of the block's arguments, then the captured values, to what it yields.

        The block is compiled when it first runs, since a branch that is never taken may hold
        anything. The observer sees its ops only on a run with `observed=True`.
        """
        program = functools.cache(lambda: Program(block, self, captured))
        return lambda arguments, observed=False: program()._run(
            arguments, self._machine.observer if observed else None
        )

    def function_runner(self, op: Op, name: str) -> Callable[..., list[Any]]:
        function = function_named(name, op, self._machine.symbols, len(self._calls))
        return self.inside(op).runner(function.body)

    def state(self, name: str) -> Any:
        """What the run's caller keeps for a global of the module."""
        assert self._machine.state is not None
        return self._machine.state(name)

    def inside(self, call: Op) -> Scope:
        return Scope(self._machine, (call, *self._calls))

    def decide(self, op: Op, selector: Any) -> None:
        if isinstance(guard := self._machine.guard, Watcher):
            guard.decided(op, selector)

    def observe(self, op: Op, results: Sequence[Any]) -> Sequence[Any]:
        observer = self._machine.observer
        return (observer and observer(op, _under(op, self._calls), results)) or results


@dataclass(slots=True)
class _Step:
    op: Op
    scope: Scope
    location: Location
    inputs: list[int]
    outputs: list[int]
    kernel: Kernel | None = None
    overwriting_kernel: Kernel | None = None
    """Only if this is the first operand's last use."""
    last_uses: list[int] = field(default_factory=list)


def compile_function(function: Op, symbols: Mapping[str, Op], semantics: Semantics) -> Program:
    """Raises one Error for all the ops that cannot run."""
    return Program(function.body, Scope(_Machine(symbols, semantics)), ())


class Program:
    def __init__(self, block: Block, scope: Scope, captured: Sequence[Value]) -> None:
        self._machine, semantics = scope._machine, scope._machine.semantics
        self._numbers = itertools.count()
        self._constants: dict[int, Constant] = {}
        self._steps: list[_Step] = []
        slots = {value: next(self._numbers) for value in (*block.arguments, *captured)}
        self._arguments = list(slots.values())
        self._results = self._expand(block, slots, scope)
        self._drop_dead_steps(semantics)
        for step in self._steps:
            step.kernel = semantics.kernel(step.op) or semantics.nested_kernel(step.op, step.scope)
            if step.inputs and step.inputs[0] in step.last_uses:
                step.overwriting_kernel = semantics.overwriting_kernel(step.op)
        if missing := [step for step in self._steps if step.kernel is None]:
            raise Error(*(semantics.refusal(step.op, step.location) for step in missing))

    def _expand(self, block: Block, slots: dict[Value, int], scope: Scope) -> list[int]:
        """Adds the block's steps, and returns the slots of what it yields."""
        for op in _along_jumps(block):
            inputs = [slots[value] for value in op.operands if isinstance(value.type, TensorType)]
            results = [value for value in op.results if isinstance(value.type, TensorType)]
            if op.successors:
                results, outputs = op.successors[0].arguments, inputs
            elif op.info.terminator:
                return inputs
            elif op.regions and self._machine.semantics.runs_in_place(op):
                outputs = self._expand(op.body, slots, scope)
            elif op.info.callee:
                body = callee_of(op, self._machine.symbols, scope._calls).body
                outputs = self._expand(
                    body, dict(zip(body.arguments, inputs, strict=True)), scope.inside(op)
                )
            else:
                outputs = [next(self._numbers) for _ in results]
                inputs += [slots[value] for value in captured_values(op)] if op.regions else []
                if len(results) == 1 and (constant := results[0].constant) is not None:
                    self._constants[outputs[0]] = constant
                else:
                    self._steps.append(_Step(op, scope, _under(op, scope._calls), inputs, outputs))
            slots.update(zip(results, outputs, strict=True))
        return []

    def _drop_dead_steps(self, semantics: Semantics) -> None:
        live, kept = set(self._results), []
        for step in reversed(self._steps):
            if not live.isdisjoint(step.outputs) or semantics.has_effect(step.op):
                step.last_uses = [
                    slot for slot in {*step.inputs, *step.outputs} if slot not in live
                ]
                live.update(step.inputs)
                kept.append(step)
        self._steps = kept[::-1]

    def run(
        self,
        arguments: Sequence[Any],
        state: Callable[[str], Any] | None = None,
        observer: Observer | None = None,
        guard: Guard | None = None,
    ) -> list[Any]:
        self._machine.state, self._machine.observer, self._machine.guard = state, observer, guard
        with np.errstate(all="ignore"):
            return self._run(arguments, observer)

    def _run(self, arguments: Iterable[Any], observer: Observer | None) -> list[Any]:
        values: dict[int, Any] = dict(self._constants)
        values.update(zip(self._arguments, arguments, strict=True))
        for step in self._steps:
            operands = [_loaded(values[slot]) for slot in step.inputs]
            is_computed = step.overwriting_kernel and values[step.inputs[0]] is operands[0]
            may_overwrite = is_computed and _is_spare(operands)
            kernel = step.overwriting_kernel if may_overwrite else step.kernel
            assert kernel is not None
            results = _run_step(step, kernel, operands)
            if observer is not None:
                results = observer(step.op, step.location, results) or results
            values.update(zip(step.outputs, results, strict=True))
            del operands, results
            for slot in step.last_uses:
                del values[slot]
        return [_loaded(values[slot]) for slot in self._results]


def _along_jumps(block: Block) -> Iterator[Op]:
    """A block's ops, then those of the block that it jumps to, and so on."""
    seen = {block}
    while True:
        yield from block
        if (jump := block.last) is None or not jump.successors:
            return
        if len(jump.successors) > 1 or (block := jump.successors[0]) in seen:
            message = f"{jump.name} chooses between blocks or loops over them, which cannot run"
            raise error("unsupported-op", message, jump.location, op=jump.name)
        seen.add(block)


def _loaded(value: Any) -> Any:
    """A constant is computed for each use, so that no more weights are in memory than one op's."""
    return value.array() if isinstance(value, Constant) else value


def _is_spare(operands: Sequence[Any]) -> bool:
    """Whether only this list and one slot refer to the first operand, as NumPy tells a temporary.

    A view of it, a variable, an observer and the run's caller would each hold another reference.
    If it is a view itself, it must be all that is left of its base.
    """
    once, twice = [object()], [object()] * 2
    if sys.getrefcount(operands[0]) != sys.getrefcount(twice[0]):
        return False
    x: Array = operands[0]
    if x.base is not None and sys.getrefcount(x.base) != sys.getrefcount(once[0]):
        return False
    owner = x if x.base is None else x.base
    owns_data = isinstance(owner, np.ndarray) and owner.flags.owndata
    return owns_data and x.flags.writeable and x.flags.c_contiguous


def _run_step(step: _Step, kernel: Kernel, operands: Sequence[Any]) -> Sequence[Any]:
    try:
        guard = step.scope._machine.guard
        check = guard(step.op, operands) if guard else None
        results = kernel(*operands)
        if check:
            check(results)
        return results
    except (ValueError, IndexError, ArithmeticError, MemoryError) as fault:
        shapes = ", ".join(str(list(x.shape)) for x in operands[:4] if isinstance(x, np.ndarray))
        message = (
            f"{step.op.name} failed{f' on inputs of shapes {shapes}' if shapes else ''}: {fault}"
        )
        raise error("run-failed", message, step.location, op=step.op.name) from None


def _under(op: Op, calls: Sequence[Op]) -> Location:
    """The location that inlining would give the op."""
    return CallSiteLoc(op.location, _under(calls[0], calls[1:])) if calls else op.location
