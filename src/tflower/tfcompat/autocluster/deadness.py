"""When each node of a graph runs. A cluster runs as a whole, so its nodes must agree on that."""

from __future__ import annotations

import graphlib
from collections.abc import Hashable, Sequence

from tflower.dialects import tf_executor as executor
from tflower.dialects.tf_executor import source_of, wrapped
from tflower.ir.core import Op
from tflower.tfcompat.autocluster.conditions import (
    ALWAYS,
    NEVER,
    Choice,
    Condition,
    Iteration,
    Opaque,
    all_of,
    any_of,
    facts_within,
)
from tflower.tfcompat.autocluster.graph import Edge, ExecutorGraph, Node
from tflower.tfcompat.autocluster.nodes import node_name

_MERGES = (executor.MERGE, "tf._XlaMerge")
_RECEIVES = ("_Recv", "_HostRecv")


def liveness(graph: ExecutorGraph) -> dict[Node, Condition]:
    """Nodes with the same condition are dead in the same runs. No loop may feed itself."""
    analysis = _Analysis(graph)
    for nodes in analysis.in_order():
        if not analysis.frames[nodes[0]]:
            analysis.visit(nodes[0])
        # It is tried first that all the variables of a loop are live in the same iterations.
        elif not analysis.visit_loop(nodes, together=True):
            analysis.visit_loop(nodes, together=False)
    return analysis.live


class _Analysis:
    def __init__(self, graph: ExecutorGraph) -> None:
        self._nodes, self.frames = graph.nodes, graph.frames()
        self.live: dict[Node, Condition] = {}
        self._branches: dict[Node, list[Condition]] = {}
        self._known: dict[Condition, Condition] = {}

    def in_order(self) -> list[list[Node]]:
        """Each outermost loop whole, and every other node alone."""
        unit = {node: self.frames[node][:1] or node for node in self._nodes}
        members: dict[Hashable, list[Node]] = {}
        sorter: graphlib.TopologicalSorter[Hashable] = graphlib.TopologicalSorter()
        for node, own in unit.items():
            members.setdefault(own, []).append(node)
            sources = (unit[edge.source] for edge in node.inputs if not edge.is_back_edge)
            sorter.add(own, *(source for source in sources if source != own))
        return [members[key] for key in sorter.static_order()]

    def visit_loop(self, nodes: Sequence[Node], together: bool) -> bool:
        """Whether the variables of each loop did turn out to be live in the same iterations."""
        heads = {node: None for node in nodes if node.op.name in _MERGES and _back_edges(node)}
        for node in nodes:
            if node in heads:
                self.live[node] = _is_live(node, self.frames[node] if together else node)
            else:
                self.visit(node)
        solved: dict[Node, Condition | None] = {}
        for node in nodes:
            if node in heads:
                solved[node] = self._iterating(node)
                self.live[node] = solved[node] or self.live[node]
            # As in TensorFlow, a conditional's Merge keeps its first, more cautious, condition.
            elif node.op.name not in _MERGES:
                self.visit(node)
        kinds = {(self.frames[head], condition) for head, condition in solved.items()}
        return all(solved.values()) and len(kinds) == len({frame for frame, _ in kinds})

    def visit(self, node: Node) -> None:
        name = node.op.name
        if name in _MERGES:
            inputs = [self._of(edge) for edge in node.inputs if not edge.is_control]
            takes_argument = len(inputs) < len(executor.data(node.op.operands))
            self.live[node] = ALWAYS if takes_argument else self._shared(any_of(inputs))
            return
        inputs = [] if name == executor.TRIGGER else [self._of(edge) for edge in node.inputs]
        if node.type in _RECEIVES:
            inputs.append(_is_live(node, node))
        self.live[node] = all_of(inputs)
        if name in (executor.SWITCH, executor.SWITCH_N):
            self._branches[node] = [all_of([*inputs, choice]) for choice in _choices(node.op)]

    def _of(self, edge: Edge) -> Condition:
        if edge.source in self._branches and not edge.is_control:
            return self._branches[edge.source][edge.value.index]
        if edge.source not in self.live:
            return _is_live(edge.source, edge.source)
        return self.live[edge.source]

    def _iterating(self, head: Node) -> Condition | None:
        """If the back edge is live when the head is and something more holds."""
        own, [back_edge, *others] = self.live[head], _back_edges(head)
        returning = self._of(back_edge)
        if others or not own < returning or not own.isdisjoint(facts_within(returning - own)):
            return None
        start = any_of(self._of(edge) for edge in head.inputs if edge is not back_edge)
        return self._shared(frozenset([Iteration(self.frames[head], start, returning - own)]))

    def _shared(self, condition: Condition) -> Condition:
        """Facts nest as deep as a graph is long. With one copy of each, comparing stops early."""
        return self._known.setdefault(condition, condition)


def _is_live(node: Node, key: Hashable) -> Condition:
    return frozenset([Opaque(key, f"'{node.name}' is live")])


def _choices(switch: Op) -> list[Condition]:
    """For each output, when it is the one taken."""
    selector, ports = switch.operands[1], range(len(switch.results) - 1)
    if (known := source_of(selector).filled_with()) is not None:
        taken = known if known in ports else ports[-1]
        return [ALWAYS if port == taken else NEVER for port in ports]
    name = f"'{node_name(wrapped(selector.op))}'" if selector.op else f"input {selector.index}"
    is_boolean = switch.name == executor.SWITCH
    texts = [f"not {name}", name] if is_boolean else [f"{name} = {port}" for port in ports]
    return [frozenset([Choice(selector, port, len(ports), texts[port])]) for port in ports]


def _back_edges(node: Node) -> list[Edge]:
    return [edge for edge in node.inputs if edge.is_back_edge]
