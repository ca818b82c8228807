"""What the page calls a node: its own name, under those of the calls that lead to it."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from tflower.ir.locations import Location, nodes

CallPath: TypeAlias = tuple[str, ...]

_CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")
"""What TensorFlow names every function call. As a scope, it mostly says nothing."""
_SEPARATOR = re.compile(r"/(?![^(]*\))")
"""JAX has scopes such as `jit(a/b)`."""


def call_path(location: Location) -> CallPath:
    """The names of the calls that lead to a node, outermost first, and then its own."""
    steps = (step for node in nodes(location)[:1] for step in (*reversed(node.callers), node))
    return tuple(step.name for step in steps)


def scopes_in(name: str) -> list[str]:
    return list(filter(None, _SEPARATOR.split(name)))


class Names:
    """A call shows in a name only where two nodes would otherwise have the same one."""

    def __init__(self, locations: Iterable[Location]) -> None:
        self._shown: set[CallPath] = set()
        """The calls that are a scope for all their nodes."""
        self._hidden_depths: dict[CallPath, int] = {}
        """For a node that has the name of one in a calling function: the calls that they share."""
        paths = set(map(call_path, locations))
        for clash in self._clashes(paths):
            calls = {path[:-1] for path in clash}
            apart = calls - {call[:end] for call in calls for end in range(len(call))}
            shared = _shared_depth(apart)
            self._shown.update(x[: end + 1] for x in apart for end in range(shared, len(x)))
        for clash in self._clashes(paths):
            self._hidden_depths |= dict.fromkeys(clash, _shared_depth(x[:-1] for x in clash))

    def of(self, location: Location) -> str:
        return self._joined(call_path(location))

    def _clashes(self, paths: Iterable[CallPath]) -> list[list[CallPath]]:
        by_name: dict[str, list[CallPath]] = defaultdict(list)
        for path in paths:
            by_name[self._joined(path)].append(path)
        return [alike for alike in by_name.values() if len(alike) > 1]

    def _joined(self, path: CallPath) -> str:
        name, caller, deepest = "", "", self._hidden_depths.get(path, len(path) - 1)
        for depth, step in enumerate(path, 1):
            # TensorFlow's converter joins the names of the nodes that it fused.
            parts = scopes_in(next(filter(None, step.split(";")), ""))
            is_hidden = depth <= deepest and path[:depth] not in self._shown
            own = "/".join(x for x in parts if not (is_hidden and _CALL.fullmatch(x)))
            # A function's nodes may already have the scope of their call in their names.
            added = own.removeprefix(f"{name if own.startswith(f'{name}/') else caller}/")
            name, caller = "/".join(filter(None, (name, added))), own or caller
        return name


def _shared_depth(paths: Iterable[CallPath]) -> int:
    are_alike = (len(set(steps)) == 1 for steps in zip(*paths, strict=False))
    return sum(itertools.takewhile(bool, are_alike))
