"""A graph's order as a Dag, in which each loop is a single vertex to the nodes outside it."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.dialects.tf_executor import ENTER, EXIT
from tflower.tfcompat.autocluster.dag import Dag
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node

# TensorFlow's graphs begin with these two nodes, and their edges shift the order of the others.
_SOURCE, _SINK, _FIRST = 0, 1, 2


def vertex_of(node: Node) -> int:
    return node.id + _FIRST


class Dependencies:
    def __init__(self, graph: ExecutorGraph) -> None:
        self._nodes, self._frames = [*graph.nodes, graph.fetch], graph.frames()
        self._loops: dict[str, int] = {}
        edges = list(self._edges())
        self.dag = Dag(_FIRST + len(self._nodes) + len(self._loops))
        self.is_acyclic = all(self.dag.add_edge(*edge) for edge in edges)
        """False if a loop's result leads back into that loop."""

    def describe(self, vertex: int) -> str:
        index = vertex - _FIRST
        if index < len(self._nodes):
            return f"'{self._nodes[index].name}'"
        return f"the loop '{list(self._loops)[index - len(self._nodes)]}'"

    def _edges(self) -> Iterator[tuple[int, int]]:
        yield _SOURCE, _SINK
        for node in self._nodes:
            for edge in node.inputs:
                if not edge.is_back_edge:
                    yield self._vertex(edge.source, EXIT), self._vertex(node, ENTER)
        for node in self._nodes[:-1]:
            if not node.inputs:
                yield _SOURCE, self._vertex(node, ENTER)
            if not node.outputs:
                yield self._vertex(node, EXIT), _SINK

    def _vertex(self, node: Node, gate: str) -> int:
        """That of the node's loop, if the node is this kind of gate."""
        if node.op.name != gate or not self._frames[node]:
            return vertex_of(node)
        unused = _FIRST + len(self._nodes) + len(self._loops)
        return self._loops.setdefault(self._frames[node][-1], unused)
