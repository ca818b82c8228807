"""An index over a tf_executor graph: its nodes, numbered as TensorFlow would, and their edges.

The order of the block stands for the order of a GraphDef. A pass adds its nodes at the end, as
TensorFlow's do, and then calls `restore_order`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tflower.analysis.ordering import in_order
from tflower.dialects import tf_executor as executor
from tflower.dialects.tf_executor import controls_of, wrapped
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions
from tflower.tfcompat.autocluster.nodes import CLUSTER, data_operands, node_name, node_type

CONTROL_SLOT = -1
Frame = tuple[str, ...]
"""The names of the loops around a node, outermost first."""


class Node:
    __slots__ = ("id", "inputs", "name", "op", "outer", "outputs", "type")

    def __init__(self, outer: Op) -> None:
        self.outer, self.op = outer, wrapped(outer)
        """The op in the graph's block, and the one that it wraps. For NextIteration, the sink."""
        self.name, self.type, self.id = node_name(self.op), node_type(self.op), 0
        self.inputs: list[Edge] = []
        """Data in order, then control by name. What comes from outside the graph has no edge."""
        self.outputs: list[Edge] = []

    @property
    def device(self) -> str:
        device = self.op.attrs.get("device")
        return device if isinstance(device, str) else ""

    @property
    def cluster(self) -> str | None:
        cluster = self.op.attrs.get(CLUSTER)
        return cluster if isinstance(cluster, str) else None

    @property
    def is_fetch(self) -> bool:
        return self.op.name == executor.FETCH

    def __repr__(self) -> str:
        return f"<{self.type} {self.name}>"


class Edge(NamedTuple):
    source: Node
    value: Value
    target: Node
    slot: int

    @property
    def is_control(self) -> bool:
        return self.slot == CONTROL_SLOT

    @property
    def is_back_edge(self) -> bool:
        return self.source.op.name == executor.SINK


class ExecutorGraph:
    def __init__(self, op: Op, positions: Mapping[str, int] | None = None) -> None:
        """`positions` gives the order of the nodes by name, where that is not the block's."""
        self.op, self.fetch = op, Node(op.body.terminator)
        nodes = [Node(outer) for outer in op.body if outer.name not in _NOT_NODES]
        if positions is not None:
            nodes.sort(key=lambda node: positions.get(node.name, len(positions)))
        owners = {_producing_op(node.outer): node for node in nodes}
        for node in (*nodes, self.fetch):
            _connect(node, owners)
        self.nodes = _numbered(nodes)
        self.fetch.id = len(nodes)

    def add(self, outer: Op) -> Op:
        return self.op.body.insert(outer, self.fetch.outer)

    def frames(self) -> dict[Node, Frame]:
        """An Enter and an Exit are both inside their loop."""
        frames: dict[Node, Frame] = {}
        for node in self.nodes:
            source = next((edge.source for edge in node.inputs if not edge.is_back_edge), None)
            frame = frames[source] if source else ()
            if source and source.op.name == executor.EXIT:
                frame = frame[:-1]
            is_enter = node.op.name == executor.ENTER
            frames[node] = (*frame, node.op.attrs["frame_name"]) if is_enter else frame
        return frames


_NOT_NODES = (executor.SOURCE, executor.FETCH)


def _producing_op(outer: Op) -> Op | None:
    return outer.operands[0].op if outer.name == executor.SINK else outer


def _connect(node: Node, owners: Mapping[Op | None, Node]) -> None:
    for slot, value in enumerate(data_operands(node.op)):
        if source := owners.get(value.op):
            node.inputs.append(Edge(source, value, node, slot))
    # That a function waits for a node is no edge in TensorFlow.
    controls = () if node.is_fetch else dict.fromkeys(controls_of(node.outer))
    edges = (Edge(owners[x.op], x, node, CONTROL_SLOT) for x in controls if x.op in owners)
    node.inputs += sorted(edges, key=lambda edge: edge.source.name)
    for edge in node.inputs:
        edge.source.outputs.append(edge)


def _numbered(nodes: list[Node]) -> list[Node]:
    ordered = in_order({x: [e.source for e in x.inputs if not e.is_back_edge] for x in nodes})
    if len(ordered) < len(nodes):
        placed = set(ordered)
        stuck = next(node for node in nodes if node not in placed)
        raise error("bad-graph", "it lies on or after a cycle that is no loop", stuck.op.location)
    for number, node in enumerate(ordered):
        node.id = number
    return ordered


def restore_order(op: Op, positions: Mapping[str, int] | None = None) -> None:
    """Moves each node of the graph after its inputs."""
    graph = ExecutorGraph(op, positions)
    for node in graph.nodes:
        graph.add(node.outer.detach())


def graph_in(function: Op) -> Op:
    """The function's graph, in which every island must wrap one op."""
    graph = executor.sole_graph(function)
    if graph is None or not all(executor.wrapped_op(x) for x in graph.body if x.regions):
        hint = "run -tf-functional-to-executor-conversion and -tf-executor-break-up-islands first"
        message = f"'{function.attrs['sym_name']}' is not a graph of one-op islands"
        raise error("invalid-ir", message, function.location, hint=hint)
    return graph


def entry_graphs(module: Op) -> list[Op]:
    return [graph_in(function) for function in entry_functions(module)]
