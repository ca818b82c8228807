"""Imports the nodes of one graph or function, as a tf_executor graph or as plain ops."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from tflower.dialects.op_defs import OpDef, op_def, segment_sizes
from tflower.dialects.tf_executor import CONTROL, SINK, SOURCE, TOKEN, new_graph, wrap_in_island
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import nodes, references
from tflower.frontends.tensorflow.graph import BACK_EDGE_OPS, NodeIndex
from tflower.frontends.tensorflow.program import FEW_OUTPUTS, GraphWithLibrary
from tflower.ir import types
from tflower.ir.attributes import UNIT, Attributes, FuncAttr, SymbolRef
from tflower.ir.core import Block, Op, Value, erased_types
from tflower.ir.definitions import op_info
from tflower.ir.diagnostics import error
from tflower.ir.locations import Location
from tflower.ir.types import TensorType

_EXECUTOR_OPS = {
    **{
        f"{ref}{name}": name for name in ("Switch", "Merge", "Enter", "Exit") for ref in ("", "Ref")
    },
    **{name: name for name in ("LoopCond", "ControlTrigger", "_SwitchN")},
}
_DATAFLOW_OPS = frozenset([*_EXECUTOR_OPS, *BACK_EDGE_OPS])
_FUNCTIONAL_OPS = {
    f"{prefix}{name}": name for name in ("If", "While", "Case") for prefix in ("", "Stateless")
}


class _Form(NamedTuple):
    """All that makes a node's op, but for its operands and location."""

    name: str
    result_types: list[TensorType]
    attrs: Attributes


class BodyImporter:
    """Put the arguments in `block`, and say in `tensors` and `handles` what they stand for."""

    reads_recorded_shapes = False

    def __init__(
        self, program: GraphWithLibrary, graph: NodeIndex, function: Callable[[str], SymbolRef]
    ) -> None:
        """`function` has a function of the library imported, and gives its symbol."""
        self.program, self.graph, self._function = program, graph, function
        self.block, self._islands = Block(), Block()
        self.tensors: dict[Edge, Value] = {}
        self.handles: dict[str, Value] = {}
        """The arguments that stand for variable nodes."""
        self._tokens: dict[str, Value] = {}
        self._fetches: Sequence[Edge] = ()
        self._is_flat = False
        self._forms: dict[Hashable, _Form] = {}

    def run(
        self, ordered: Sequence[Message], fetches: Sequence[Edge], islands: bool = True
    ) -> list[Value]:
        """Without `islands`, it gives plain ops in order, unless there is a Switch or its kin."""
        self._fetches = fetches
        self._is_flat = not islands and _DATAFLOW_OPS.isdisjoint(node.op for node in ordered)
        for node in () if self._is_flat else ordered:
            if node.op in BACK_EDGE_OPS:
                self._add_source(node)
        for node in ordered:
            try:
                self._add(node)
            except ValueError as fault:
                raise self.graph.malformed(node, str(fault)) from None
        fetched = [self._fetch(edge) for edge in fetches if edge.port != CONTROL_PORT]
        if self._is_flat:
            return fetched
        controls = [
            self.tensors[e] for e in fetches if e.port == CONTROL_PORT and e in self.tensors
        ]
        return self.block.insert(new_graph(self._islands, fetched + controls)).results

    def _fetch(self, edge: Edge) -> Value:
        if edge not in self.tensors:
            code = "bad-graph" if self.graph.function else "unknown-name"
            raise error(code, f"the output '{edge}' does not exist")
        return self._dereferenced(edge, ())

    def _dereferenced(self, edge: Edge, controls: Sequence[Value]) -> Value:
        if not self._is_reference(edge):
            return self.tensors[edge]
        node = self.graph.nodes[edge.node]
        dtype = nodes.output_type(self.program, self.graph, edge).dtype
        read = references.read(self.tensors[edge], dtype, self.graph.location(node))
        return self._place(read, controls).results[0]

    def _place(self, op: Op, controls: Sequence[Value]) -> Op:
        if self._is_flat:
            return self.block.insert(op)
        return self._islands.insert(wrap_in_island(op, controls))

    def _is_reference(self, edge: Edge) -> bool:
        """Whether the edge is a reference that now carries a handle."""
        if self.tensors[edge].dtype is not types.resource:
            return False
        node = self.graph.nodes.get(edge.node)
        return node is not None and references.is_reference(node.op)

    def _add_source(self, node: Message) -> None:
        dtype = nodes.output_type(self.program, self.graph, Edge(node.name, 0)).dtype
        gives = [TensorType(None, dtype), TOKEN, CONTROL]
        source = Op(SOURCE, (), gives, location=self.graph.location(node))
        output, self._tokens[node.name], control = self._islands.insert(source).results
        self._define(node, [output, control])

    def _add_sink(self, node: Message, operands: Sequence[Value], controls: Sequence[Value]) -> Op:
        if len(operands) != 1:
            raise ValueError(f"it has {len(operands)} inputs, but takes 1")
        inputs = [self._tokens[node.name], *operands, *controls]
        return self._islands.insert(Op(SINK, inputs, location=self.graph.location(node)))

    def _define(self, node: Message, results: Sequence[Value]) -> None:
        """A fed tensor keeps its argument."""
        name = node.name
        for port, value in enumerate(results):
            self.tensors.setdefault(
                Edge(name, CONTROL_PORT if value.type is CONTROL else port), value
            )

    def _operands(self, node: Message) -> tuple[list[Value], list[Value]]:
        operands: list[Value] = []
        controls: list[Value] = []
        handles: list[tuple[int, Edge]] = []
        for edge in self.graph.inputs(node.name):
            if (value := self.tensors.get(edge)) is None:
                self._require_nothing_to_wait_for(edge)
            elif edge.port == CONTROL_PORT:
                controls.append(value)
            else:
                if value.dtype is types.resource:
                    handles.append((len(operands), edge))
                operands.append(value)
        for position, edge in handles:
            if self._is_reference(edge) and not references.takes_reference(node.op, position):
                operands[position] = self._dereferenced(edge, controls)
        return operands, controls

    def _require_nothing_to_wait_for(self, edge: Edge) -> None:
        """Such is a control edge from a fed node, an argument or a variable."""
        is_known = edge.node in self.graph.nodes or Edge(edge.node, 0) in self.tensors
        if edge.port != CONTROL_PORT or not is_known:
            raise ValueError(f"its input '{edge if edge.port > 0 else edge.node}' does not exist")

    def _add(self, node: Message) -> None:
        name, kind, (operands, controls) = node.name, node.op, self._operands(node)
        if (handle := self.handles.get(name)) is not None:
            self.tensors[Edge(name, 0)] = handle
            return
        if kind in BACK_EDGE_OPS:
            self._add_sink(node, operands, controls)
            return
        location = self._location(node)
        takes_handle = operands and operands[0].dtype is types.resource
        takes_reference = takes_handle and references.takes_reference(kind, 0)
        if takes_reference and self._is_reference(self.graph.inputs(name)[0]):
            attrs = self._attributes(node, location)
            result_types = self._result_types(node, attrs)
            op = references.on_resource(kind, operands, result_types, dict(attrs), location)
            if result_types and not op.results:
                controls = self._place(op, controls).results
                op = Op("tf.Identity", operands[:1], [operands[0].type.erased], None, (), location)
        else:
            op = self._op(node, operands, location)
        if kind in _EXECUTOR_OPS:
            with_control = [*erased_types(op.results), CONTROL]
            op.erase()
            executor_op = f"tf_executor.{_EXECUTOR_OPS[kind]}"
            op = Op(executor_op, operands + controls, with_control, op.attrs, (), location)
            self._define(node, self._islands.insert(op).results)
        else:
            self._define(node, self._place(op, controls).results)

    def _location(self, node: Message) -> Location:
        return self.graph.location(node)

    def _attributes(self, node: Message, location: Location) -> Attributes:
        attrs = nodes.attributes(node, location, self._function)
        if definition := op_def(node.op):
            for name in sorted(definition.attr_kinds.keys() - attrs.keys()):
                raise ValueError(f"{node.op} needs the attribute '{name}'")
        return attrs

    def _result_types(self, node: Message, attrs: Attributes) -> list[TensorType]:
        """Not from `_output_shapes`, which go stale when an input is pinned."""
        return nodes.result_types(self.program, self.graph, node, attrs, self._fetches)

    def _op(self, node: Message, operands: list[Value], location: Location) -> Op:
        """A graph has many nodes but few kinds of node, so each kind is decoded once."""
        kind = nodes.kind_of(node, self.reads_recorded_shapes)
        key = kind and (kind, *[x.dtype for x in operands])
        if (form := self._forms.get(key)) is None:
            form = self._form(node, operands, location)
            # A resource may be named after its node, and long lists of outputs are counted.
            if key and "shared_name" not in form.attrs and len(form.result_types) <= FEW_OUTPUTS:
                self._forms[key] = form
        return Op(form.name, operands, form.result_types, form.attrs.copy(), (), location)

    def _form(self, node: Message, operands: list[Value], location: Location) -> _Form:
        stated, kind = self._attributes(node, location), node.op
        result_types, attrs = self._result_types(node, stated), dict(stated)
        name = _FUNCTIONAL_OPS.get(kind, kind)
        if kind in self.program.library:
            name, attrs["f"] = "LegacyCall", self._function(kind)
        elif definition := op_def(kind):
            nodes.require_operands(definition, stated, operands)
            if kind in _FUNCTIONAL_OPS:
                attrs["is_stateless"] = name != kind
            if name == "While" and stated.get("output_shapes"):
                attrs["shape_invariant"] = UNIT
            if definition.in_mlir or kind in _FUNCTIONAL_OPS:
                attrs = _without_derived(definition, attrs)
        attrs["device"] = node.device
        called = op_info(f"tf.{name}").callee
        if called and isinstance(callee := attrs.get(called), FuncAttr):
            attrs[called] = callee.symbol
        return _Form(f"tf.{name}", result_types, attrs)


def _without_derived(definition: OpDef, attrs: Attributes) -> Attributes:
    kept = {name: value for name, value in attrs.items() if name not in definition.derived}
    if not definition.lists:
        return kept
    # An empty list shows no type.
    for arg in definition.lists:
        if arg.type_attr and not arg.length(attrs):
            kept[arg.type_attr] = attrs[arg.type_attr]
    return kept | segment_sizes(definition, attrs)
