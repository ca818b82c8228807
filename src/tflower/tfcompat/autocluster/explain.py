"""Why a node is in no cluster, and why two nodes are not in the same one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflower.ir.diagnostics import error, suggestion
from tflower.tfcompat.autocluster.conditions import describe
from tflower.tfcompat.autocluster.decluster import COPY
from tflower.tfcompat.autocluster.graph import Node
from tflower.tfcompat.autocluster.groups import Group, Groups, Obstacle
from tflower.tfcompat.autocluster.increase_dynamism import NEW_SLICE
from tflower.tfcompat.autocluster.pipeline import Outcome

_MOST_NEIGHBOURS, _MOST_STEPS = 4, 5


class Answer(NamedTuple):
    rule: str
    """A stable word for programs."""
    text: str
    details: tuple[str, ...] = ()


class Explainer:
    def __init__(self, outcome: Outcome) -> None:
        self._marking, self._declustered = outcome.marking, outcome.declustered
        self._now = {node.name: node for node in outcome.graph.nodes}
        self._then = {node.name: node for node in outcome.marking.graph.nodes}

    def node(self, name: str) -> Node:
        """The node as it is now, which may be under a longer name."""
        for suffix in ("", NEW_SLICE, COPY, NEW_SLICE + COPY):
            if node := self._now.get(name + suffix):
                return node
        hint = suggestion(name, self._now, "nodes")
        raise error("unknown-name", f"the graph has no node '{name}'", hint=hint)

    def reason(self, node: Node) -> str:
        """For a node that is in no cluster."""
        return self._declustered.get(node.name) or self._marking.reasons[self._then[node.name]]

    def why(self, name: str) -> Answer:
        node = self.node(name)
        subject = f"'{name}' ({node.type})"
        if node.cluster:
            copy = self._declustered.get(node.name + COPY)
            details = (f"a copy also runs outside it: {copy}",) if copy else ()
            return Answer("clustered", f"{subject} is in {node.cluster}", details)
        text, group = f"{subject} is in no cluster: {self.reason(node)}", self._group(node)
        if node.name in self._declustered or (group and group not in self._marking.too_small):
            return Answer("declustered", text)
        if group is None:
            return Answer("no-candidate", text)
        return Answer("too-small", text, tuple(self._surroundings(group)))

    def why_apart(self, first: str, second: str) -> Answer:
        a, b = self.node(first), self.node(second)
        subject = f"'{first}' and '{second}'"
        if a.cluster and a.cluster == b.cluster:
            return Answer("together", f"{subject} are both in {a.cluster}")
        groups, one, other = self._marking.groups, self._group(a), self._group(b)
        alone = [self.why(name) for name, x in ((first, a), (second, b)) if not x.cluster]
        if groups is None or one is None or other is None or one is other:
            return Answer(alone[0].rule, alone[0].text, tuple(x.text for x in alone[1:]))
        rule, text = _between(groups, one, other)
        return Answer(rule, f"{subject} are apart: {text}", tuple(x.text for x in alone))

    def _group(self, node: Node) -> Group | None:
        """A node that a later pass added counts as the one that it came from."""
        name = node.name
        while name and name not in self._then:
            name = name.rpartition("/")[0]
        groups = self._marking.groups
        return groups.of(self._then[name]) if groups and name else None

    def _surroundings(self, group: Group) -> Iterator[str]:
        """What keeps the group from growing."""
        groups = self._marking.groups
        assert groups is not None
        edges = (edge for node in group.nodes for edge in (*node.inputs, *node.outputs))
        ends = (node for edge in edges for node in (edge.source, edge.target) if not node.is_fetch)
        around = {groups.of(node) or node: node for node in ends if groups.of(node) is not group}
        for other, node in list(around.items())[:_MOST_NEIGHBOURS]:
            if isinstance(other, Group):
                why = _between(groups, group, other)[1]
            else:
                why = self._marking.reasons[node]
            yield f"its neighbour '{node.name}' stays apart: {why}"
        if len(around) > _MOST_NEIGHBOURS:
            yield f"and {len(around) - _MOST_NEIGHBOURS} more neighbours"


def _between(groups: Groups, a: Group, b: Group) -> tuple[str, str]:
    dag = groups.dag
    if dag.has_edge(b.vertex, a.vertex) or dag.detour(b.vertex, a.vertex):
        a, b = b, a
    obstacle, path = groups.obstacle(a, b), dag.detour(a.vertex, b.vertex)
    is_adjacent = dag.has_edge(a.vertex, b.vertex)
    if obstacle and (is_adjacent or obstacle not in (Obstacle.WAITS_FOR_DEVICE, Obstacle.SIZE)):
        return obstacle.value, _obstacle_text(groups, obstacle, a, b)
    if not path:
        return "no-edge", "no edge joins their groups, and a cluster grows only along edges"
    steps = [_vertex_text(groups, vertex) for vertex in path[:_MOST_STEPS]]
    way = " -> ".join(steps + ["..."] * (len(path) > _MOST_STEPS))
    return Obstacle.CYCLE.value, f"one cluster would both feed and wait for {way}"


def _obstacle_text(groups: Groups, obstacle: Obstacle, a: Group, b: Group) -> str:
    if obstacle is Obstacle.DEADNESS:
        one, other = describe(a.live), describe(b.live)
        if one == other:
            return f"they cannot be shown to run in the same cases, though each runs: {one}"
        return f"they do not run in the same cases (one: {one}; the other: {other})"
    if obstacle is Obstacle.DEVICES:
        return (
            f"they are on {_devices(a)} and {_devices(b)}; a cluster spans one GPU and one CPU "
            "at most, with its resources on the GPU if it has one"
        )
    if obstacle is Obstacle.SCOPES:
        return f"they are in the scopes '{a.scope}' and '{b.scope}'"
    if obstacle is Obstacle.SIZE:
        return f"{len(a.nodes)} and {len(b.nodes)} nodes exceed the maximum of {groups.max_size}"
    if foreign := groups.foreign_input(a, b) if obstacle is Obstacle.WAITS_FOR_DEVICE else None:
        return f"the cluster would wait for '{foreign.nodes[0].name}' on {_devices(foreign)}"
    order = groups.resources
    reader = next(node for node in b.nodes if order.reads_after.get(node, 0) & a.writers)
    writer = order.writers[(order.reads_after[reader] & a.writers).bit_length() - 1]
    return (
        f"'{writer.name}' writes a resource before '{reader.name}' reads one, but a cluster "
        "does all its reads first"
    )


def _devices(group: Group) -> str:
    return " with ".join(sorted(map(str, group.placement.devices)))


def _vertex_text(groups: Groups, vertex: int) -> str:
    group, text = groups.at(vertex), groups.dependencies.describe(vertex)
    return f"{text} (with {len(group.nodes) - 1} more)" if group and len(group.nodes) > 1 else text
