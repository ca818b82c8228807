"""Groups of candidates, and the rules for merging two of them."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tflower.ir import types
from tflower.tfcompat.autocluster.conditions import Condition
from tflower.tfcompat.autocluster.deadness import liveness
from tflower.tfcompat.autocluster.dependencies import Dependencies, vertex_of
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node
from tflower.tfcompat.autocluster.nodes import touches
from tflower.tfcompat.autocluster.placement import Placement, joined
from tflower.tfcompat.autocluster.resource_order import ResourceOrder
from tflower.tfcompat.autocluster.settings import ClusterSettings


class Obstacle(enum.Enum):
    DEADNESS = "deadness"
    DEVICES = "devices"
    SCOPES = "scopes"
    SIZE = "size"
    WAITS_FOR_DEVICE = "waits-for-device"
    RESOURCES = "resources"
    CYCLE = "cycle"


@dataclass(eq=False)
class Group:
    vertex: int
    nodes: list[Node]
    live: Condition
    placement: Placement
    scope: str
    writers: int
    reads_after: int


class Groups:
    """Each candidate starts alone."""

    def __init__(
        self,
        graph: ExecutorGraph,
        dependencies: Dependencies,
        candidates: Iterable[Node],
        settings: ClusterSettings,
    ) -> None:
        self.dependencies, self.resources = dependencies, ResourceOrder(graph)
        self.dag, self.max_size = dependencies.dag, settings.max_size
        self._by_vertex: dict[int, Group] = {}
        """Also has the vertices that were merged away."""
        self._placed: dict[Placement, set[int]] = {}
        live = liveness(graph)
        for node in candidates:
            self._add(node, live, "_XlaInternalScope" if settings.auto_jit else "_XlaScope")

    def _add(self, node: Node, live: Mapping[Node, Condition], scope: str) -> None:
        group = self._by_vertex[vertex_of(node)] = Group(
            vertex_of(node),
            [node],
            live[node],
            Placement.of(node.device, touches(node.op, types.resource)),
            node.op.attrs.get(scope, ""),
            self.resources.as_writer.get(node, 0),
            self.resources.reads_after.get(node, 0),
        )
        self._placed.setdefault(group.placement, set()).add(group.vertex)

    def at(self, vertex: int) -> Group | None:
        return self._by_vertex.get(vertex)

    def of(self, node: Node) -> Group | None:
        return self.at(vertex_of(node))

    def obstacle(self, producer: Group, consumer: Group) -> Obstacle | None:
        """Any but a cycle, which only `merge` looks for."""
        if producer.live != consumer.live:
            return Obstacle.DEADNESS
        if joined(producer.placement, consumer.placement) is None:
            return Obstacle.DEVICES
        if producer.scope and consumer.scope and producer.scope != consumer.scope:
            return Obstacle.SCOPES
        if 0 < self.max_size < len(producer.nodes) + len(consumer.nodes):
            return Obstacle.SIZE
        if self.foreign_input(producer, consumer):
            return Obstacle.WAITS_FOR_DEVICE
        if producer.writers & consumer.reads_after:
            return Obstacle.RESOURCES
        return None

    def foreign_input(self, producer: Group, consumer: Group) -> Group | None:
        """A group on another device, for which the producer would come to wait."""
        inputs = self.dag.predecessors[consumer.vertex].keys()
        for placement, vertices in self._placed.items():
            fits = joined(placement, producer.placement) and joined(placement, consumer.placement)
            if not fits and not inputs.isdisjoint(vertices):
                return self.at(min(inputs & vertices))
        return None

    def merge(self, producer: Group, consumer: Group) -> Group | None:
        """Along an edge. None if a rule forbids it."""
        if self.obstacle(producer, consumer):
            return None
        if (vertex := self.dag.contract(producer.vertex, consumer.vertex)) is None:
            return None
        placement = joined(producer.placement, consumer.placement)
        assert placement is not None
        for group in (producer, consumer):
            self._placed[group.placement].remove(group.vertex)
        self._placed.setdefault(placement, set()).add(vertex)
        small, large = sorted((producer, consumer), key=lambda group: len(group.nodes))
        self._by_vertex.update((vertex_of(node), large) for node in small.nodes)
        large.nodes += small.nodes
        large.vertex, large.placement, large.scope = vertex, placement, large.scope or small.scope
        large.writers |= small.writers
        large.reads_after |= small.reads_after
        return large
