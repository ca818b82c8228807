"""A function cut out of the main graph, between feeds and fetches or `_Arg`s and `_Retval`s."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects.tf_types import DATA_TYPES
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import nodes
from tflower.frontends.tensorflow.program import PLACEHOLDERS
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error, suggestion
from tflower.ir.names import ENTRY_FUNCTION
from tflower.ir.types import TensorType
from tflower.tfcompat.translate.importer.body import ARGUMENTS, RESULTS, argument_type
from tflower.tfcompat.translate.importer.module import ModuleBuilder, end_attrs
from tflower.tfcompat.translate.importer.options import Feed
from tflower.tfcompat.translate.importer.order import in_upstream_order


class Cut:
    """Give it arguments, then results, then control outputs; then `build` it."""

    def __init__(self, builder: ModuleBuilder) -> None:
        self._builder, self._graph = builder, builder.program.main
        self.body = builder.body(self._graph)
        self.argument_attrs: list[Attributes] = []
        self.result_attrs: list[Attributes] = []
        self._fed: dict[Edge, str] = {}
        self._replaced: set[str] = set()
        self._fetches: list[Edge] = []
        self._names: dict[str, list[str]] = {"control_outputs": [], "inputs": [], "outputs": []}

    def add_argument(self, type: TensorType, attrs: Attributes) -> Value:
        self.argument_attrs.append(attrs)
        return self.body.block.add_argument(type)

    def feed(self, feed: Feed, attrs: Attributes | None = None) -> None:
        """A node with no other output goes, and with it the control edges from it."""
        edge = self._find(feed.name, f"Input {feed.name} was not found in graph")
        if edge in self._fed:
            raise error("bad-input", f"there are several feeds for the tensor '{feed.name}'")
        node = self._graph.nodes[edge.node]
        if node.op == "LegacyFedInput" and self._builder.options.convert_legacy_fed_inputs:
            own = [self._legacy_input_type(node)]
        else:
            own = self._output_types(edge)
        self._require_port(edge, len(own))
        if node.op in (*PLACEHOLDERS, *ARGUMENTS):
            attrs = self._end_attrs(node) | (attrs or {})
        type = TensorType(feed.shape, feed.element or own[edge.port].dtype)
        self._stand_in(edge, feed.name, self.add_argument(type, attrs or {}), len(own) == 1)

    def fetch(self, name: str, attrs: Attributes | None = None) -> None:
        edge = self._find(name, f"Output {name} was not found in graph")
        if edge not in self._fed:
            count = 1 if edge.node in self._replaced else len(self._output_types(edge))
            self._require_port(edge, count)
        self._add_result(edge, name, attrs or {})

    def target(self, name: str) -> None:
        if name in self._names["control_outputs"]:
            raise error("bad-input", f"Control outputs must be unique, but '{name}' is repeated")
        if name not in self._graph.nodes:
            raise self._missing(name, f"Control output '{name}' is missing")
        self._fetches.append(Edge(name, CONTROL_PORT))
        self._names["control_outputs"].append(name)

    def use_own_ends(self) -> None:
        """The `_Arg` and `_Retval` nodes become the arguments and results."""
        for node in self._by_index(ARGUMENTS):
            edge = Edge(node.name, 0)
            try:
                type = argument_type(self._output_types(edge)[0].dtype, node.attr)
            except ValueError as fault:
                raise self._graph.malformed(node, str(fault)) from None
            self._stand_in(edge, node.name, self.add_argument(type, self._end_attrs(node)), True)
        for node in self._by_index(RESULTS):
            inputs = [edge for edge in self._graph.inputs(node.name) if edge.port != CONTROL_PORT]
            if len(inputs) != 1:
                raise self._graph.malformed(node, f"it has {len(inputs)} inputs, but takes 1")
            self._replaced.add(node.name)
            self._add_result(inputs[0], node.name, self._end_attrs(node))

    def ordered_nodes(self, prune: bool) -> list[Message]:
        """Those that the function will hold, in order."""
        graph, names = self._graph, set(self._graph.nodes)
        if prune and (self._fetches or self._fed):
            given = {*self._fed, *(Edge(name, CONTROL_PORT) for name in self._replaced)}
            names = graph.ancestors(self._fetches, given, waits_for_fed=True)
        return in_upstream_order(graph, names - self._replaced, self._fed)

    def entry_attrs(self) -> Attributes:
        return {ENTRY_FUNCTION: {side: ",".join(names) for side, names in self._names.items()}}

    def build(self, name: str, ordered: Sequence[Message], attrs: Attributes) -> Op:
        ends = {"arg_attrs": tuple(self.argument_attrs), "res_attrs": tuple(self.result_attrs)}
        return self._builder.add(name, self.body, ordered, self._fetches, attrs | ends)

    def _stand_in(self, edge: Edge, name: str, argument: Value, is_whole_node: bool) -> None:
        self.body.tensors[edge] = argument
        self._fed[edge] = edge.node if is_whole_node else f"{edge.node}_{edge.port}"
        self._replaced.update([edge.node] * is_whole_node)
        self._names["inputs"].append(name)

    def _add_result(self, edge: Edge, name: str, attrs: Attributes) -> None:
        self._fetches.append(edge)
        self.result_attrs.append(attrs)
        self._names["outputs"].append(name)

    def _find(self, name: str, complaint: str) -> Edge:
        edge = Edge.parse(name)
        if edge.node not in self._graph.nodes or edge.port == CONTROL_PORT:
            raise self._missing(edge.node, complaint)
        return edge

    def _missing(self, node: str, complaint: str) -> Error:
        return error("unknown-name", complaint, hint=suggestion(node, self._graph.nodes, "nodes"))

    def _require_port(self, edge: Edge, count: int) -> None:
        if edge.port >= count:
            message = f"Invalid output index {edge.port} specified for node: {edge.node}"
            raise error("unknown-name", message, hint=f"its outputs number {count}")

    def _output_types(self, edge: Edge) -> list[TensorType]:
        return nodes.output_types(self._builder.program, self._graph, edge)

    def _end_attrs(self, node: Message) -> Attributes:
        attr = node.attr if node.op in (*ARGUMENTS, *RESULTS) else {}
        try:
            return end_attrs(attr, node.device, self._graph.location(node))
        except ValueError as fault:
            raise self._graph.malformed(node, str(fault)) from None

    def _legacy_input_type(self, node: Message) -> TensorType:
        if any(port for _, _, port in self._graph.consumers(node.name)):
            why = "it has a non primary output in use, so a Placeholder cannot replace it"
            raise self._graph.malformed(node, why)
        stated = node.attr["output_types"].list.type if "output_types" in node.attr else ()
        if not stated or stated[0] not in DATA_TYPES:
            return self._output_types(Edge(node.name, 0))[0]
        return TensorType(None, DATA_TYPES[stated[0]])

    def _by_index(self, ops: Sequence[str]) -> list[Message]:
        found: dict[int, Message] = {}
        for node in (node for node in self._graph.nodes.values() if node.op in ops):
            if "index" not in node.attr:
                raise self._graph.malformed(node, f"{node.op} is missing attribute 'index'")
            index = node.attr["index"].i
            other: Message = found.setdefault(index, node)
            if other is not node:
                why = f"it has attribute 'index' {index} that conflicts with node '{other.name}'"
                raise self._graph.malformed(node, why)
        for index in (index for index in range(len(found)) if index not in found):
            raise error("bad-graph", f"Graph missing {ops[0]} at index {index}")
        return [found[index] for index in range(len(found))]
