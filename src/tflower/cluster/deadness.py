"""When each node of a graph runs. A cluster runs as a whole, so its nodes must agree on that."""

from __future__ import annotations

import graphlib
from collections.abc import Hashable, Sequence

from tflower.cluster.graph import Edge, Graph, Node
from tflower.cluster.nodes import node_name, source_of, wrapped
from tflower.cluster.predicates import AND, RECURRENCE, SYMBOL, Predicate, Predicates
from tflower.dialects import tf_executor as executor

_MERGES = (executor.MERGE, "tf._XlaMerge")
_RECEIVES = ("_Recv", "_HostRecv")


def liveness(graph: Graph) -> dict[Node, Predicate]:
    """Nodes with the same predicate are dead in the same runs. No loop may feed itself."""
    analysis = _Analysis(graph)
    for nodes in analysis.in_order():
        if not analysis.frames[nodes[0]]:
            analysis.visit(nodes[0])
        # It is tried first that all the variables of a loop are live in the same iterations.
        elif not analysis.visit_loop(nodes, together=True):
            analysis.visit_loop(nodes, together=False)
    return analysis.live


class _Analysis:
    def __init__(self, graph: Graph) -> None:
        self._nodes, self.frames, self._logic = graph.nodes, graph.frames(), Predicates()
        self.live: dict[Node, Predicate] = {}
        self._branches: dict[Node, list[Predicate]] = {}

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
        """Whether the variables of each loop did turn out to share one recurrence."""
        heads = {node: None for node in nodes if node.op.name in _MERGES and _back_edges(node)}
        for node in nodes:
            if node in heads:
                key = self.frames[node] if together else node
                self.live[node] = self._logic.symbol(key, f"'{node.name}' is live")
            else:
                self.visit(node)
        for node in nodes:
            if node in heads:
                self.live[node] = self._recurrence(node) or self.live[node]
            # As in TensorFlow, a conditional's Merge keeps its first, more cautious, predicate.
            elif node.op.name not in _MERGES:
                self.visit(node)
        first: dict[Hashable, Predicate] = {}
        return all(
            self.live[head].kind == RECURRENCE
            and first.setdefault(self.frames[head], self.live[head]) is self.live[head]
            for head in heads
        )

    def visit(self, node: Node) -> None:
        logic, name = self._logic, node.op.name
        if name in _MERGES:
            operands = [self._of(edge) for edge in node.inputs if not edge.is_control]
            takes_argument = len(operands) < len(executor.data(node.op.operands))
            self.live[node] = logic.true if takes_argument else logic.any_of(operands)
            return
        terms = [] if name == executor.TRIGGER else [self._of(edge) for edge in node.inputs]
        if node.type in _RECEIVES:
            terms.append(logic.symbol(node, f"'{node.name}' is live"))
        self.live[node] = logic.all_of(terms)
        if name in (executor.SWITCH, executor.SWITCH_N):
            self._branches[node] = [logic.all_of([*terms, x]) for x in self._conditions(node)]

    def _of(self, edge: Edge) -> Predicate:
        if edge.source in self._branches and not edge.is_control:
            return self._branches[edge.source][edge.value.index]
        if edge.source not in self.live:
            return self._logic.symbol(edge.source, f"'{edge.source.name}' is live")
        return self.live[edge.source]

    def _conditions(self, switch: Node) -> list[Predicate]:
        """For each output, when it is the one chosen."""
        logic = self._logic
        if switch.op.name == executor.SWITCH:
            is_true = self._equals(switch, True)
            return [logic.negation(is_true), is_true]
        conditions, none_yet = [], logic.true
        for index in range(len(switch.op.results) - 2):
            is_chosen = self._equals(switch, index)
            conditions.append(logic.all_of([none_yet, is_chosen]))
            none_yet = logic.all_of([none_yet, logic.negation(is_chosen)])
        return [*conditions, none_yet]

    def _equals(self, switch: Node, wanted: int) -> Predicate:
        selector = switch.op.operands[1]
        if (known := source_of(selector).filled_with()) is not None:
            return self._logic.true if known == wanted else self._logic.false
        name = f"'{node_name(wrapped(selector.op))}'" if selector.op else f"input {selector.index}"
        return self._logic.symbol(
            (selector, wanted), name if wanted is True else f"{name} = {wanted}"
        )

    def _recurrence(self, head: Node) -> Predicate | None:
        """If the back edge is live when the head is and a step holds."""
        own, [back_edge, *others] = self.live[head], _back_edges(head)
        returning = self._of(back_edge)
        if others or own.kind != SYMBOL or returning.kind != AND or own not in returning.operands:
            return None
        step = self._logic.all_of(term for term in returning.operands if term is not own)
        if step.mentions(own):
            return None
        start = self._logic.any_of(self._of(edge) for edge in head.inputs if edge is not back_edge)
        return self._logic.recurrence(start, step, self.frames[head])


def _back_edges(node: Node) -> list[Edge]:
    return [edge for edge in node.inputs if edge.is_back_edge]
