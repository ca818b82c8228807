"""The order in which TensorFlow's importer lists a graph's nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping

from tflower.analysis.ordering import finishing_order, in_order
from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow.graph import BACK_EDGE_OPS, NodeIndex


def in_upstream_order(
    graph: NodeIndex, names: Collection[str], fed: Mapping[Edge, str]
) -> list[Message]:
    """Topological: the node that became ready last goes first, on one device while that lasts.

    `fed` names the arguments that stand for some tensors. They take a place in the order too.
    """
    consumers = _consumers(graph, names, fed)
    lacking = Counter(name for listed in consumers.values() for name in listed)
    ready = [name for name in consumers if not lacking[name]]
    finished = finishing_order(sorted(ready), lambda name: sorted(consumers[name]))
    places = {name: place for place, name in enumerate(finished)}
    devices = {name: graph.nodes[name].device if name in names else "" for name in places}
    stacks: dict[str, list[str]] = {device: [] for device in ("", *devices.values())}
    stack, order = stacks[""], []
    while True:
        for name in sorted(ready, key=places.__getitem__):
            stacks[devices[name]].append(name)
        # When the stack in use runs out, the earliest device takes over.
        if not (stack := stack or next(filter(None, stacks.values()), [])):
            break
        if (taken := stack.pop()) in names:
            order.append(taken)
        lacking.subtract(consumers[taken])
        ready = [name for name in consumers[taken] if not lacking[name]]
    if stuck := {*names} - {*order}:
        raise graph.malformed(graph.nodes[min(stuck)], "it depends on a cycle of nodes")
    return [graph.nodes[name] for name in order]


def node_numbers(graph: NodeIndex) -> dict[str, int]:
    """TensorFlow numbers nodes as it adds them: each time, the file's first that is ready."""
    needs: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for source, consumers in _consumers(graph, graph.nodes, {}).items():
        for name in consumers:
            needs[name].append(source)
    return {name: number for number, name in enumerate(in_order(needs))}


def _consumers(
    graph: NodeIndex, names: Collection[str], fed: Mapping[Edge, str]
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
