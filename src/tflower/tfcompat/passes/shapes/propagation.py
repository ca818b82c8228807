"""Sweeps each function until its types settle, and goes into a callee when it has news for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from tflower.analysis.call_graph import CallGraph
from tflower.dialects.tf import WHILE
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Diagnostic, error, problem
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import DEEPEST_CALL, FUNCTION, functions
from tflower.ir.types import FunctionType, Type
from tflower.passes.casts import cast_to, dialect_of
from tflower.tfcompat.passes.shapes.facts import Facts, returns_of
from tflower.tfcompat.passes.shapes.lattice import meet
from tflower.tfcompat.passes.shapes.lite import infer_builtin

Handler: TypeAlias = Callable[["Propagation", Op], None]
"""For an op whose types need more than its shape rule. Its regions have been swept."""

CASTS = ("tf.Cast", "tensor.cast")


class Propagation(Facts):
    def __init__(self, module: Op, handlers: Mapping[str, Handler], max_iterations: int) -> None:
        super().__init__()
        self.module, self.handlers, self.max_iterations = module, handlers, max_iterations
        self.graph = CallGraph(module)
        self.notes: dict[Diagnostic, None] = {}
        self._recursive = self.graph.recursive()
        self._stale = dict.fromkeys(sorted(functions(module), key=_is_main, reverse=True))
        self._active: set[Op] = set()

    def run(self) -> list[Diagnostic]:
        while self._stale:
            for function in list(self._stale):
                self.settle(function)
        for op in self.module.walk():
            for result in op.results:
                result.partial = None
        return list(self.notes)

    def report(self, op: Op, message: str, severity: str = "error") -> None:
        """The pass goes on, and succeeds."""
        text = f"'{op.name}' op {message}" if severity == "error" else message
        note = problem("shape-mismatch", text, op.location, op=op.name)
        self.notes[replace(note, severity=severity)] = None

    def function(self, name: str) -> Op | None:
        found = self.graph.symbols.get(name)
        return found if found is not None and found.name == FUNCTION else None

    def users(self, function: Op) -> list[Op]:
        return list(dict.fromkeys(self.graph.users(function)))

    def pass_types(self, function: Op, types: Sequence[Type]) -> None:
        """Every use of the function has arguments of these types."""
        if self.can_enter(function, len(types)):
            before = self.changes
            for argument, type in zip(function.body.arguments, types, strict=True):
                self.refine(argument, type.erased)
            if self.changes != before:
                self.invalidate(function)

    def pass_constants(self, function: Op, values: Sequence[Value]) -> None:
        """The function's one use has these arguments."""
        if self.can_enter(function, len(values)):
            for argument, value in zip(function.body.arguments, values, strict=True):
                if self.record(argument, self.stand_in(value).constant):
                    self.invalidate(function)

    def can_enter(self, function: Op, count: int) -> bool:
        has_body = bool(function.regions[0].blocks) and function not in self._recursive
        return has_body and len(function.body.arguments) == count

    def invalidate(self, function: Op) -> None:
        self._stale[function] = None

    def settle(self, function: Op) -> None:
        """Brings the function up to date. One that is too deep to enter now waits its turn."""
        is_busy = function in self._active or len(self._active) > DEEPEST_CALL
        if function not in self._stale or is_busy:
            return
        del self._stale[function]
        self._active.add(function)
        for _ in range(self.max_iterations):
            before = self.changes
            for block in function.regions[0].blocks:
                self.sweep(block)
            if self.changes == before:
                break
        else:
            message = f"types were still changing after {self.max_iterations} sweeps"
            hint = "raise max-iterations"
            raise error("no-convergence", message, self.module.location, hint=hint)
        self._active.remove(function)
        self._update_type(function)

    def sweep(self, block: Block) -> None:
        for op in block:
            # A loop's handler types its arguments first.
            for inner in op.blocks if op.name != WHILE else ():
                self.sweep(inner)
            if handler := self.handlers.get(op.name):
                handler(self, op)
            elif op.results and dialect_of(op) == "tf":
                self.apply_rule(op)
            elif op.results and dialect_of(op) == "tfl":
                infer_builtin(self, op)

    def _update_type(self, function: Op) -> None:
        old, ends = function.attrs["function_type"], returns_of(function)
        results = old.results
        if len(ends) == 1:
            _see_through_casts(ends[0])
            results = tuple(value.type.erased for value in ends[0].operands)
        arguments = tuple(value.type.erased for value in function.body.arguments)
        function.attrs["function_type"] = FunctionType(arguments, results)
        if results != old.results:
            for caller in self.graph.callers(function):
                self.invalidate(caller)


def _is_main(function: Op) -> bool:
    return bool(function.attrs["sym_name"] == "main")


def _see_through_casts(end: Op) -> None:
    """A cast before a return need not hide what is known, since the function's type can change."""
    for index, value in enumerate(end.operands):
        if (cast := value.producer(*CASTS)) is not None:
            [source] = cast.operands
            if (sharper := meet(value.type.erased, source.type.erased)) != value.type.erased:
                end.set_operand(index, cast_to(Builder.preceding(end), source, sharper))
                if not value.uses:
                    cast.erase()
