"""Follows each of the user's nodes through a conversion: what it became, and by which rules.

Every pass hands locations on. So each op gets a location object of its own, equal to the one that
it had, and the object's identity stands for the op's history. The passes see no difference.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tflower.ir.core import Op
from tflower.ir.locations import CallSiteLoc, FusedLoc, Location


class Step(NamedTuple):
    rule: str
    fuses: bool
    """It made one thing of ops that came from different nodes."""


class History(NamedTuple):
    sources: tuple[Op, ...] = ()
    """The first is the one that gave the result."""
    steps: tuple[Step, ...] = ()


class Lineage:
    def __init__(self, module: Op) -> None:
        """Starts to follow the module's ops."""
        self.source = module.clone({})
        """The module as it was. Histories lead to its ops."""
        self.fates: dict[Op, str] = {}
        """The rule or the pass after which nothing did a source's work."""
        self._alive, self._rules = set(self.source.walk()), dict[Op, str]()
        # A location is kept with its history, so that its id stays its own.
        self._histories: dict[int, tuple[Location, History]] = {}
        for op, copy in zip(module.walk(), self.source.walk(), strict=True):
            self._stamp(op, History((copy,)))

    def _stamp(self, op: Op, history: History) -> None:
        op.location = dataclasses.replace(op.location)
        self._histories[id(op.location)] = op.location, history

    def history(self, location: Location) -> History:
        if known := self._histories.get(id(location)):
            return known[1]
        if isinstance(location, CallSiteLoc):
            return self.history(location.callee)
        return _joined(map(self.history, location.parts if isinstance(location, FusedLoc) else ()))

    def see(self, module: Op, step: str) -> None:
        """After each pass."""
        alive = {x for op in module.walk() for x in self.history(op.location).sources}
        self.fates |= {op: self._rules.get(op, step) for op in self._alive - alive}
        self._alive, self._rules = alive, {}

    def hear(self, rule: str, erased: Sequence[Location], made: Sequence[Op]) -> None:
        """A `RewriteListener`."""
        parts = list(map(self.history, erased))
        sources, steps = _joined(parts)
        if not sources:
            return
        self._rules |= dict.fromkeys(sources, rule)
        step = Step(rule, all(len(part.sources) < len(sources) for part in parts))
        history = History(sources, tuple(dict.fromkeys((*steps, step))))
        for op in made:
            # A rule may also bring in ops that have histories of their own, as from a branch.
            if set(self.history(op.location).sources) <= set(sources):
                self._stamp(op, history)


def _joined(histories: Iterable[History]) -> History:
    """Of ops in the order in which they are erased: from the result backwards."""
    parts = list(histories)
    return History(
        tuple(dict.fromkeys(op for part in parts for op in part.sources)),
        tuple(dict.fromkeys(step for part in reversed(parts) for step in part.steps)),
    )
