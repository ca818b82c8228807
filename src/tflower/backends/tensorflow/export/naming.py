"""The names of a function's nodes, arguments and results."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tflower.dialects.tf_executor import FETCH, SOURCE, wrapped
from tflower.formats.graph_conventions import Edge
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.locations import CallSiteLoc, FusedLoc, Location, NameLoc
from tflower.ir.names import ENTRY_FUNCTION, Names

_ILLEGAL = re.compile(r"^[^\w.]|[^\w./-]", re.ASCII)
_BEFORE_NUMBER = "_dup_"


@dataclass
class Naming:
    arguments: list[str]
    results: list[str]
    nodes: dict[Op, str]
    """Keyed by the ops of the graph, such as islands, in their order."""


def name_graph(function: Op, graph: Op, given: Mapping[Op, str]) -> Naming:
    """`given` names, and then the function's stated outputs and inputs, are kept from other ops."""
    names = Names(given.values(), first=1)
    results = [names.claim(name) for name in _stated(function, "outputs", len(graph.results))]
    count, own = len(function.body.arguments), _legal(function.attrs["sym_name"])
    arguments = [names.claim(name) for name in _stated(function, "inputs", count)]
    arguments = arguments or [names.claim(own) for _ in range(count)]
    nodes = {}
    for node in (node for node in graph.body if node.name not in (SOURCE, FETCH)):
        op = wrapped(node)
        nodes[node] = given.get(op) or names.claim(
            _legal(";".join(_names_in(op.location)) or op.name), _BEFORE_NUMBER
        )
    return Naming(arguments, results or [names.claim(own) for _ in graph.results], nodes)


def for_library(naming: Naming) -> Naming:
    """In a FunctionDef, arguments and results have lower-case names, which nodes must avoid."""
    names = Names()
    results = [names.claim(_identifier(name), "_") for name in naming.results]
    arguments = [names.claim(_identifier(name), "_") for name in naming.arguments]
    nodes = {node: names.claim(name, "_") for node, name in naming.nodes.items()}
    return Naming(arguments, results, nodes)


def split_node_location(location: Location) -> tuple[Location, Sequence[Location]]:
    """An imported node's own location, and those of the nodes that it was made from."""
    match location:
        case FusedLoc((NameLoc(op_type), *originals, own)) if op_type.endswith(":"):
            return own, originals
    return location, ()


def _names_in(location: Location) -> list[str]:
    match split_node_location(location)[0]:
        case NameLoc(name) if not name.endswith(":"):
            return list(filter(None, [name.partition("@")[0]]))
        case CallSiteLoc(callee):
            return _names_in(callee)
        case FusedLoc(parts):
            return [name for part in parts for name in _names_in(part)]
    return []


def _stated(function: Op, side: str, count: int) -> list[str]:
    stated = function.attrs.get(ENTRY_FUNCTION, {})
    text = stated.get(side, "") if isinstance(stated, dict) else None
    names = [name for name in text.split(",") if name] if isinstance(text, str) else None
    if names is None or len(names) not in (0, count):
        message = f"{ENTRY_FUNCTION} must name {count} {side}, separated by commas"
        raise error("not-exportable", message, function.location)
    return [_legal(Edge.parse(name).node or name) for name in names]


def _legal(name: str) -> str:
    return _ILLEGAL.sub(".", name)


def _identifier(name: str) -> str:
    return re.sub("^[^a-z]*", "", re.sub("[^a-z0-9]", "_", name.lower())) or "unknown"
