"""The nodes of a graph or a function body, indexed by name, with their edges resolved."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from tflower.dialects.op_defs import OpDef, op_def
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.ir.diagnostics import Error, error, suggestion
from tflower.ir.locations import Location, node_location

BACK_EDGE_OPS = ("NextIteration", "RefNextIteration")
_LONGEST_LIST = 4096


class NodeIndex:
    def __init__(
        self,
        nodes: Iterable[Message],
        library: Mapping[str, Message],
        function: str = "",
        trace: Callable[[str, str], Location | None] = lambda node, function: None,
        declared: Callable[[str], OpDef | None] = lambda op: None,
    ) -> None:
        """`declared` gives the model's own definition of an op that the registry lacks."""
        self.declared = declared
        self.library, self.function, self._trace = library, function, trace
        self.nodes: dict[str, Message] = {}
        self._inputs: dict[str, list[Edge]] = {}
        self._unknown_ports: dict[str, list[str]] = {}
        self._consumers: dict[str, list[tuple[Message, int, int]]] | None = None
        for node in nodes:
            if self.nodes.setdefault(node.name, node) is not node:
                raise self.malformed(node, "two nodes have this name")

    def location(self, node: Message) -> Location:
        name = node.name
        return node_location(node.op, name, self.function, self._trace(name, self.function))

    def malformed(self, node: Message, why: str) -> Error:
        return error("bad-graph", why, self.location(node), op=f"tf.{node.op}")

    def find(self, text: str) -> Edge:
        """A tensor that the user named."""
        edge = Edge.parse(text)
        if edge.node not in self.nodes or edge.port == CONTROL_PORT:
            hint = suggestion(edge.node, self.nodes, "nodes")
            raise error("unknown-name", f"the graph has no node '{text}'", hint=hint)
        return edge

    def inputs(self, name: str) -> list[Edge]:
        if (edges := self._inputs.get(name)) is None:
            node = self.nodes[name]
            try:
                edges = self._inputs[name] = (
                    [edge for text in node.input[:] for edge in self._edges(text)]
                    if self.function
                    else list(map(Edge.parse, node.input[:]))
                )
            except ValueError as fault:
                raise self.malformed(node, str(fault)) from None
        return edges

    def edge(self, text: str) -> Edge:
        """One tensor, as a function names it."""
        if len(edges := self._edges(text)) != 1:
            raise ValueError(f"'{text}' is not one tensor")
        return edges[0]

    def _edges(self, text: str) -> list[Edge]:
        """In a function, `node:output_name` is a list of tensors, and `:index` picks one."""
        name, _, rest = text.partition(":")
        output, _, index = rest.partition(":")
        if not output or output.isdecimal():
            return [Edge.parse(text)]
        if name not in self.nodes:
            return [Edge(name, 0)]
        if index == "0" and output == self._first_output(self.nodes[name].op):
            return [Edge(name, 0)]
        start = 0
        for arg_name, length in self._output_lengths(self.nodes[name], output):
            if arg_name == output and (index or length <= _LONGEST_LIST):
                places = [int(index)] if index else range(length)
                return [Edge(name, start + place) for place in places]
            start += length
        raise ValueError(f"its input '{text}' does not exist")

    def _first_output(self, op: str) -> str | None:
        definition = None if op in self.library else op_def(op)
        return definition.outputs[0].name if definition and definition.outputs else None

    def _output_lengths(self, node: Message, wanted: str) -> Iterator[tuple[str, int]]:
        if node.op in self.library:
            yield from ((arg.name, 1) for arg in self.library[node.op].signature.output_arg)
        elif definition := op_def(node.op) or self.declared(node.op):
            for arg in definition.outputs:
                if stated := node.attr.get(arg.length_attr):
                    yield arg.name, stated.i + len(stated.list.type)
                else:
                    # A SavedModel leaves out the attributes that have their default values.
                    has_default = arg.length_attr in definition.defaults
                    yield arg.name, arg.length(definition.defaults) if has_default else 1
        else:
            # Nothing says how this op orders its outputs.
            seen = self._unknown_ports.setdefault(node.name, [])
            seen += [wanted] if wanted not in seen else []
            yield from ((name, 1) for name in seen)

    def ancestors(
        self, roots: Iterable[Edge], fed: Collection[Edge] = (), waits_for_fed: bool = False
    ) -> set[str]:
        """The nodes that must run to produce `roots`, given the tensors in `fed`.

        A control edge from a node with a fed output counts as given, unless `waits_for_fed`.
        """
        fed_nodes = set() if waits_for_fed else {edge.node for edge in fed}
        found: set[str] = set()
        pending = list(roots)
        while pending:
            edge = pending.pop()
            is_given = edge in fed or (edge.port == CONTROL_PORT and edge.node in fed_nodes)
            if edge.node not in found and edge.node in self.nodes and not is_given:
                found.add(edge.node)
                pending += self.inputs(edge.node)
        return found

    def in_order(self, names: Collection[str], fed: Collection[Edge] = ()) -> list[Message]:
        """The file's order, except that each node follows its inputs, loops' back edges aside."""
        order: list[Message] = []
        finished: dict[str, bool] = {}
        for root in (name for name in self.nodes if name in names and name not in finished):
            finished[root] = False
            path = [(root, iter(self.inputs(root)))]
            while path:
                for edge in path[-1][1]:
                    if finished.get(edge.node) or edge.node not in names or edge in fed:
                        continue
                    if self.nodes[edge.node].op in BACK_EDGE_OPS:
                        continue
                    if edge.node in finished:
                        raise self.malformed(self.nodes[edge.node], "it depends on its own result")
                    finished[edge.node] = False
                    path.append((edge.node, iter(self.inputs(edge.node))))
                    break
                else:
                    finished[name := path.pop()[0]] = True
                    order.append(self.nodes[name])
        return order

    def consumers(self, name: str) -> list[tuple[Message, int, int]]:
        """Each node that takes an output of `name`, with the input's index and the port."""
        if self._consumers is None:
            self._consumers = {}
            for node in self.nodes.values():
                for index, edge in enumerate(self.inputs(node.name)):
                    self._consumers.setdefault(edge.node, []).append((node, index, edge.port))
        return [use for use in self._consumers.get(name, ()) if use[2] != CONTROL_PORT]
