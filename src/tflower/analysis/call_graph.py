"""Which functions use which: by calls, by functional control flow, or by any other attribute."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.analysis.nesting import enclosing
from tflower.analysis.ordering import finishing_order
from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op, reachable
from tflower.ir.symbols import FUNCTION, symbol_table


class CallGraph:
    """A snapshot of one module. Every list is in a fixed order, and no walk recurses."""

    def __init__(self, module: Op) -> None:
        self.symbols = symbol_table(module)
        self.functions = [op for op in module.body if op.name == FUNCTION]
        """Declarations too."""
        self._users: dict[Op, list[Op]] = {function: [] for function in self.functions}
        self._callees: dict[Op, list[Op]] = {}
        for member in module.body:
            callees: dict[Op, None] = {}
            for op in member.walk():
                for function in self.used_by(op):
                    self._users[function].append(op)
                    callees[function] = None
            self._callees[member] = list(callees)

    def used_by(self, op: Op) -> list[Op]:
        """The functions that the op's own attributes name, once for each mention."""
        named = (self.symbols.get(name) for name in symbols_in(op.attrs))
        return [symbol for symbol in named if symbol is not None and symbol.name == FUNCTION]

    def users(self, function: Op) -> list[Op]:
        """The ops that name the function, once for each mention."""
        return self._users[function]

    def callees(self, function: Op) -> list[Op]:
        return self._callees[function]

    def callers(self, function: Op) -> list[Op]:
        owners = (enclosing(user, FUNCTION) for user in self._users[function])
        return list(dict.fromkeys(owner for owner in owners if owner is not None))

    def reachable(self, roots: Iterable[Op]) -> list[Op]:
        """These functions and all that they lead to, breadth first."""
        return reachable(roots, self.callees)

    def components(self) -> list[list[Op]]:
        """Groups of functions that all lead to each other, each after those that it uses."""
        groups, assigned = [], set[Op]()
        callers: dict[Op, list[Op]] = {function: [] for function in self.functions}
        for function in self.functions:
            for callee in self._callees[function]:
                callers[callee].append(function)
        finished = finishing_order(self.functions[::-1], lambda f: self._callees[f][::-1])
        # Kosaraju's algorithm: going backward from the last function to finish finds its group.
        for root in reversed(finished):
            if root not in assigned:
                group = reachable([root], lambda f: (x for x in callers[f] if x not in assigned))
                assigned.update(group)
                groups.append(group)
        return groups[::-1]

    def bottom_up(self) -> list[Op]:
        """Each function after those that it uses, recursion aside."""
        return [function for group in self.components() for function in group]

    def recursive(self) -> set[Op]:
        """The functions that lead back to themselves."""
        return {
            function
            for group in self.components()
            for function in group
            if len(group) > 1 or function in self._callees[function]
        }
