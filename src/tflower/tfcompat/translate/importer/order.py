"""The order in which TensorFlow's importer lists a graph's nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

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
    waiting = _Waiting(consumers)
    finished = finishing_order(sorted(waiting.roots), lambda name: sorted(consumers[name]))
    places = {name: place for place, name in enumerate(finished)}
    devices = {name: graph.nodes[name].device if name in names else "" for name in places}
    ready, order = _Stacks(["", *devices.values()]), []
    released = waiting.roots
    while True:
        for name in sorted(released, key=places.__getitem__):
            ready.push(name, devices[name])
        if (taken := ready.pop()) is None:
            break
        order += [taken] if taken in names else []
        released = waiting.release(taken)
    if len(order) < len(names):
        raise graph.malformed(
            graph.nodes[min({*names} - {*order})], "it depends on a cycle of nodes"
        )
    return [graph.nodes[name] for name in order]


def node_numbers(graph: NodeIndex) -> dict[str, int]:
    """TensorFlow numbers nodes as it adds them: each time, the file's first that is ready."""
    needs: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for source, consumers in _consumers(graph, graph.nodes, {}).items():
        for name in consumers:
            needs[name].append(source)
    return {name: number for number, name in enumerate(in_order(needs))}


class _Waiting:
    """How many inputs each node still lacks."""

    def __init__(self, consumers: Mapping[str, Sequence[str]]) -> None:
        self._consumers = consumers
        self._counts = Counter(name for listed in consumers.values() for name in listed)
        self.roots = [name for name in consumers if name not in self._counts]

    def release(self, finished: str) -> list[str]:
        """The nodes that lacked only this one."""
        for name in self._consumers[finished]:
            self._counts[name] -= 1
        return [name for name in self._consumers[finished] if not self._counts[name]]


class _Stacks:
    """A stack for each device. When the one in use runs out, the earliest device takes over."""

    def __init__(self, devices: Sequence[str]) -> None:
        self._stacks: dict[str, list[str]] = {device: [] for device in devices}
        self._current = self._stacks[devices[0]]

    def push(self, name: str, device: str) -> None:
        self._stacks[device].append(name)

    def pop(self) -> str | None:
        self._current = self._current or next(filter(None, self._stacks.values()), [])
        return self._current.pop() if self._current else None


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
