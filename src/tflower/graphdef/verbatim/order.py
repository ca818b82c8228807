"""The order in which TensorFlow's importer lists a graph's nodes."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from tflower.formats.protos import Message
from tflower.graphdef.graph import BACK_EDGE_OPS, Edge, Graph


def in_upstream_order(
    graph: Graph, names: Collection[str], fed: Mapping[Edge, str]
) -> list[Message]:
    """Topological: the node that became ready last goes first, on one device while that lasts.

    `fed` names the arguments that stand for some tensors. They take a place in the order too.
    """
    consumers = _consumers(graph, names, fed)
    devices = {name: graph.nodes[name].device for name in names}
    order = [graph.nodes[name] for name in _scheduled(consumers, devices) if name in devices]
    for name in sorted(set(names) - {node.name for node in order})[:1]:
        raise graph.malformed(graph.nodes[name], "it depends on a cycle of nodes")
    return order


def node_numbers(graph: Graph) -> dict[str, int]:
    """TensorFlow numbers nodes as it adds them: each time, the file's first that is ready."""
    names, consumers = list(graph.nodes), _consumers(graph, graph.nodes, {})
    places = {name: place for place, name in enumerate(names)}
    waiting = Counter(consumer for listed in consumers.values() for consumer in listed)
    ready = [places[name] for name in names if not waiting[name]]
    numbers: dict[str, int] = {}
    while ready:
        name = names[heapq.heappop(ready)]
        numbers[name] = len(numbers)
        waiting.subtract(consumers[name])
        for consumer in (consumer for consumer in consumers[name] if not waiting[consumer]):
            heapq.heappush(ready, places[consumer])
    return numbers


def _consumers(
    graph: Graph, names: Collection[str], fed: Mapping[Edge, str]
) -> dict[str, list[str]]:
    """Loops' back edges aside."""
    # An argument may have the name of a node that it only partly replaces.
    stand_ins = {edge: f"{name}\0" for edge, name in fed.items()}
    consumers: dict[str, list[str]] = {name: [] for name in (*names, *stand_ins.values())}
    for name in names:
        for source in {stand_ins.get(edge, edge.node) for edge in graph.inputs(name)}:
            is_back_edge = source in names and graph.nodes[source].op in BACK_EDGE_OPS
            if source in consumers and not is_back_edge:
                consumers[source].append(name)
    return consumers


def _scheduled(consumers: Mapping[str, Sequence[str]], devices: Mapping[str, str]) -> list[str]:
    waiting = Counter(consumer for listed in consumers.values() for consumer in listed)
    released = [name for name in consumers if not waiting[name]]
    places = _finishing_places(released, consumers)
    numbers = {"": 0}
    for name in places:
        numbers.setdefault(devices.get(name, ""), len(numbers))
    ready: list[list[str]] = [[] for _ in numbers]
    candidates: list[int] = []
    order: list[str] = []
    current = 0
    while True:
        for name in sorted(released, key=places.__getitem__):
            if not ready[number := numbers[devices.get(name, "")]]:
                heapq.heappush(candidates, number)
            ready[number].append(name)
        while not ready[current]:
            if not candidates:
                return order
            current = heapq.heappop(candidates)
        order.append(ready[current].pop())
        waiting.subtract(consumers[order[-1]])
        released = [name for name in consumers[order[-1]] if not waiting[name]]


def _finishing_places(
    roots: Sequence[str], consumers: Mapping[str, Sequence[str]]
) -> dict[str, int]:
    """The post-order of a depth-first search that takes the last name first."""
    places: dict[str, int] = {}
    seen: set[str] = set()
    pending = [(name, False) for name in sorted(roots)]
    while pending:
        name, is_leaving = pending.pop()
        if is_leaving:
            places[name] = len(places)
        elif name not in seen:
            seen.add(name)
            pending.append((name, True))
            pending += [(other, False) for other in sorted(consumers[name]) if other not in seen]
    return places
