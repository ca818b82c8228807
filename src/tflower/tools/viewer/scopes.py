"""Groups nodes by name scope, so that the page never has to lay out many things at once."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from tflower.tools.viewer.data import Node, Scope

MOST_CHILDREN = 80
_RUN = 40
_DEEPEST = 16


class Group(NamedTuple):
    """A loop or a branch, or one of its regions. Two with the same name stay apart."""

    label: str
    name: str
    kind: str
    identity: object


Place: TypeAlias = tuple[str | Group, ...]
"""The scopes and groups around a node, and then its label."""


@dataclass(eq=False)
class _Scope:
    label: str
    name: str = ""
    kind: str = "scope"
    children: list[_Scope | Node] = field(default_factory=list)
    """In the order of their first nodes."""
    inner: dict[str | Group, _Scope] = field(default_factory=dict)
    depth: int = 0

    def enter(self, part: str | Group) -> _Scope:
        if part not in self.inner:
            if isinstance(part, Group):
                scope = _Scope(part.label, part.name, part.kind)
            else:
                name = f"{self.name}/{part}" if self.name else part
                scope = _Scope(part, name, depth=self.depth + 1)
            self.children.append(self.inner.setdefault(part, scope))
        return self.inner[part]


def assign_scopes(nodes: Sequence[Node], places: Sequence[Place]) -> list[Scope]:
    """Gives each node a `label` and the index of its `scope`. The first scope is the root."""
    root = _Scope("")
    for node, (*parts, label) in zip(nodes, _by_layer(nodes, places), strict=True):
        scope, too_deep = root, list[str | Group]()
        for part in parts:
            if isinstance(part, str) and scope.depth >= _DEEPEST:
                too_deep.append(part)
            else:
                scope, too_deep = scope.enter(part), []
        node["label"] = "/".join(map(str, [*too_deep, label]))
        # The node `dense` belongs with `dense/MatMul`.
        owner = scope if node["family"] == "end" else scope.inner.get(label, scope)
        owner.children.append(node)
    root.children = _in_runs(list(map(_tidied, root.children)))
    scopes: list[Scope] = []
    _number(root, None, scopes)
    return scopes


def _by_layer(nodes: Sequence[Node], places: Sequence[Place]) -> Iterator[Place]:
    """A Keras layer's ops all have its name. So may ops of one kind from JAX, but not in a row."""
    keys = [(place, node["family"] == "end") for place, node in zip(places, nodes, strict=True)]
    counts = Counter(keys)
    for key, group in itertools.groupby(zip(keys, nodes, strict=True), lambda pair: pair[0]):
        (place, is_end), kinds = key, [node["op"] for _, node in group]
        is_layer = 1 < len(kinds) == counts[key] and not is_end and place[-1] not in kinds
        yield from ((*place, kind) if is_layer else place for kind in kinds)


def _label(item: _Scope | Node) -> str:
    return item.label if isinstance(item, _Scope) else item["label"]


def _tidied(item: _Scope | Node) -> _Scope | Node:
    """A scope with one thing in it gives way to that thing."""
    if not isinstance(item, _Scope):
        return item
    item.children = _in_runs(list(map(_tidied, item.children)))
    if len(item.children) > 1 or item.kind != "scope":
        return item
    [child] = item.children
    label = f"{item.label}/{_label(child)}"
    if isinstance(child, _Scope):
        child.label = label
    else:
        child["label"] = label
    return child


def _in_runs(items: list[_Scope | Node]) -> list[_Scope | Node]:
    """Names may give no structure, but nodes that run one after another are mostly close."""
    while len(items) > MOST_CHILDREN:
        runs = [items[start : start + _RUN] for start in range(0, len(items), _RUN)]
        items = [
            _Scope(f"Part {number} of {len(runs)}", kind="part", children=run)
            for number, run in enumerate(runs, 1)
        ]
    return items


def _number(scope: _Scope, parent: int | None, scopes: list[Scope]) -> None:
    index = len(scopes)
    scopes.append({"label": scope.label, "name": scope.name, "kind": scope.kind, "parent": parent})
    for child in scope.children:
        if isinstance(child, _Scope):
            _number(child, index, scopes)
        else:
            child["scope"] = index
