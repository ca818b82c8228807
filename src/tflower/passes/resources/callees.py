"""The functions that resource lifting enters, and copies of those that it may not change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import callee_names, defined_callees, retarget
from tflower.analysis.resource_aliases import is_resource, only_makes_handle, resource_name
from tflower.ir.core import Block, Op
from tflower.ir.diagnostics import error
from tflower.ir.symbols import DEEPEST_CALL, referenced_symbols
from tflower.passes.outline import Outliner


class Callees:
    def __init__(self, module: Op) -> None:
        self._outliner = Outliner(module)
        self._mentions = Counter(referenced_symbols(module))
        self._visited: dict[Op, set[Hashable]] = {}
        self._recursive, self._depth = CallGraph(module).recursive(), 0
        self._named: dict[Op, set[Hashable]] = {}

    def of(self, op: Op) -> list[Op]:
        """Empty if one is missing, or leads back to itself."""
        functions = defined_callees(op, self._outliner.symbols) or []
        is_opaque = op.name == "tf.BatchFunction" or not self._recursive.isdisjoint(functions)
        return [] if is_opaque else functions

    def enter(self, op: Op, step: Hashable, visit: Callable[[Block], None]) -> list[Op]:
        """Visits the op's callees, once for each `step`, and returns them."""
        functions = self.of(op)
        if self._depth > DEEPEST_CALL:
            raise error("recursive-call", f"calls nest more than {DEEPEST_CALL} deep", op.location)
        for function in functions:
            if step not in (steps := self._visited.setdefault(function, set())):
                steps.add(step)
                self._depth += 1
                visit(function.body)
                self._depth -= 1
        return functions

    def copy(self, function: Op, suffix: str, *, visited: bool = True) -> Op:
        """With `visited`, the steps that have seen the function need not see the copy."""
        copy = self._outliner.copy(function, function.attrs["sym_name"] + suffix)
        self._mentions.update(referenced_symbols(copy))
        self._visited[copy] = set(self._visited.get(function, ()) if visited else ())
        return copy

    def retarget(self, op: Op, functions: list[Op]) -> None:
        self._mentions.subtract(callee_names(op))
        retarget(op, [function.attrs["sym_name"] for function in functions])
        self._mentions.update(callee_names(op))

    def own(self, op: Op) -> list[Op]:
        """The op's callees, after it has been given copies of those that are used elsewhere."""
        functions = [self._outliner.symbols[name] for name in callee_names(op)]
        owned = [
            self.copy(f, "_lifted") if self._mentions[f.attrs["sym_name"]] > 1 else f
            for f in functions
        ]
        self.retarget(op, owned)
        return owned

    def named_within(self, op: Op) -> set[Hashable]:
        """The resources that the op's callees reach by name, not through an argument."""
        found: set[Hashable] = set()
        for function in filter(None, map(self._outliner.symbols.get, callee_names(op))):
            if function not in self._named:
                names = self._named[function] = set()
                for inner in function.walk():
                    names |= self.named_within(inner)
                    if only_makes_handle(inner):
                        names.add(resource_name(inner.results[0]))
            found |= self._named[function]
        return found

    def touched_by(self, op: Op) -> set[Hashable]:
        """The resources that the op, its regions or its callees may use."""
        found: set[Hashable] = set()
        for inner in op.walk():
            found.update(map(resource_name, filter(is_resource, inner.operands)))
            found |= self.named_within(inner)
        return found
