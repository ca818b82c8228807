"""Groups nodes by name scope, so that the page never has to lay out many things at once."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypedDict

from tflower.tools.viewer.graph import Node

MOST_CHILDREN = 80
_RUN = 40
_DEEPEST = 16


class ScopeData(TypedDict):
    label: str
    name: str
    parent: int | None


@dataclass(eq=False)
class _Scope:
    label: str
    name: str = ""
    children: list[_Scope | Node] = field(default_factory=list)
    """In the order of their first nodes."""
    inner: dict[str, _Scope] = field(default_factory=dict)


def assign_scopes(nodes: list[Node]) -> list[ScopeData]:
    """Gives each node a `label` and the index of its `scope`. The first scope is the root."""
    root = _Scope("")
    paths = [[x["name"]] if x["family"] == "end" else x["name"].split("/", _DEEPEST) for x in nodes]
    for node, path in zip(nodes, paths, strict=True):
        scope, node["label"] = root, path[-1]
        for part in path[:-1]:
            if part not in scope.inner:
                scope.inner[part] = _Scope(part, f"{scope.name}{part}/")
                scope.children.append(scope.inner[part])
            scope = scope.inner[part]
        # The node `loop` belongs with `loop/body`.
        owner = scope if node["family"] == "end" else scope.inner.get(path[-1], scope)
        owner.children.append(node)
    root.children = _in_runs(list(map(_tidied, root.children)))
    scopes: list[ScopeData] = []
    _number(root, None, scopes)
    return scopes


def _label(item: _Scope | Node) -> str:
    return item.label if isinstance(item, _Scope) else item["label"]


def _tidied(item: _Scope | Node) -> _Scope | Node:
    """A scope with one thing in it gives way to that thing."""
    if not isinstance(item, _Scope):
        return item
    item.children = _in_runs(list(map(_tidied, item.children)))
    if len(item.children) > 1:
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
        items = [_Scope(_span(run), children=run) if len(run) > 1 else run[0] for run in runs]
    return items


def _span(run: list[_Scope | Node]) -> str:
    return f"{_label(run[0]).partition(' … ')[0]} … {_label(run[-1]).rpartition(' … ')[2]}"


def _number(scope: _Scope, parent: int | None, scopes: list[ScopeData]) -> None:
    index = len(scopes)
    scopes.append({"label": scope.label, "name": scope.name.removesuffix("/"), "parent": parent})
    for child in scope.children:
        if isinstance(child, _Scope):
            _number(child, index, scopes)
        else:
            child["scope"] = index
