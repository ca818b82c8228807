"""Imports a graph, and the functions that it reaches, as tf_executor graphs of one-op islands."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tflower.dialects import tf_saved_model as saved
from tflower.dialects.op_defs import OpDef, op_def
from tflower.dialects.tf_executor import CONTROL, FETCH, GRAPH, TOKEN, wrap_in_island
from tflower.dialects.tf_types import without_reference
from tflower.formats.protos import Message
from tflower.graphdef import references, values
from tflower.graphdef.graph import BACK_EDGE_OPS, CONTROL_PORT, Edge, Graph
from tflower.graphdef.traces import trace_of
from tflower.ir import types
from tflower.ir.attributes import Attributes, FuncAttr, ShapeAttr, SymbolRef, TypedInt
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.diagnostics import error
from tflower.ir.locations import NameLoc
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import ScalarType, TensorType, handle_type

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
VARIABLES = ("VarHandleOp", "Variable", "VariableV2")
TABLES = (
    "HashTable",
    "HashTableV2",
    "MutableHashTable",
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
)
_EXECUTOR_OPS = {
    **{
        f"{ref}{name}": name for name in ("Switch", "Merge", "Enter", "Exit") for ref in ("", "Ref")
    },
    **{name: name for name in ("LoopCond", "ControlTrigger", "_SwitchN")},
}
_FUNCTIONAL_OPS = {
    f"{prefix}{name}": name for name in ("If", "While", "Case") for prefix in ("", "Stateless")
}
# Before this version of GraphDef, a placeholder's empty shape meant an unknown one.
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22


class Program:
    """A GraphDef: its main graph and its library."""

    def __init__(self, graph_def: Message, debug_info: Message | None = None) -> None:
        self.versions = graph_def.versions
        self.library = {
            function.signature.name: function for function in graph_def.library.function
        }
        info = debug_info or graph_def.debug_info
        self._trace = partial(trace_of, info) if info.files else lambda node, function: None
        self.main = Graph(graph_def.node, self.library, "", self._trace)

    def body(self, name: str) -> Graph:
        return Graph(self.library[name].node_def, self.library, name, self._trace)


class Contents(NamedTuple):
    """A variable's value, or a table's values and keys."""

    value: Constant
    keys: Constant | None = None


@dataclass
class Entry:
    """A function to cut out of the main graph."""

    key: str
    inputs: Mapping[str, tuple[Edge, TensorType]]
    outputs: Mapping[str, Edge]
    attrs: Attributes = field(default_factory=dict)
    targets: Sequence[Edge] = ()
    """Nodes to run for their effects."""
    finished: Sequence[Edge] = ()
    """Control edges from nodes that ran when the model was loaded."""


def import_entries(
    program: Program,
    entries: Sequence[Entry],
    contents: Callable[[Message], Contents | None] = lambda node: None,
) -> Op:
    """`contents` gives what a variable or table holds, which becomes a global tensor."""
    importer = _ModuleImporter(program, contents)
    for entry in entries:
        importer.add_entry(entry)
    return importer.finish()


class _ModuleImporter:
    def __init__(self, program: Program, contents: Callable[[Message], Contents | None]) -> None:
        self.program, self.contents = program, contents
        versions = {
            "bad_consumers": tuple(TypedInt(v, types.i32) for v in program.versions.bad_consumers),
            "min_consumer": TypedInt(program.versions.min_consumer, types.i32),
            "producer": TypedInt(program.versions.producer, types.i32),
        }
        self.module = new_module({"tf.versions": versions})
        self._names = set(program.library)
        self._wanted: dict[str, None] = {}
        self._pending: list[str] = []
        self._globals: dict[Contents, SymbolRef] = {}

    def function(self, name: str) -> SymbolRef:
        if name in self.program.library and name not in self._wanted:
            self._wanted[name] = None
            self._pending.append(name)
        return SymbolRef(name)

    def finish(self) -> Op:
        while self._pending:
            self._add_function(self._pending.pop())
        return self.module

    def _unique(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def add_entry(self, entry: Entry) -> None:
        graph = self.program.main
        body = _BodyImporter(self, graph)
        argument_attrs: list[Attributes] = []
        for name, (edge, type) in entry.inputs.items():
            body.tensors[edge] = body.block.add_argument(type)
            argument_attrs.append({saved.INDEX_PATH: (name,)})
        fed = {*body.tensors, *entry.finished}
        fetches, handles = [*entry.outputs.values(), *entry.targets], dict[Contents, Value]()
        nodes = graph.in_order(graph.ancestors(fetches, fed), fed)
        for node in nodes:
            if node.op in (*VARIABLES, *TABLES) and (held := self.contents(node)) is not None:
                if held not in handles:
                    handles[held] = body.block.add_argument(_handle_type(node, held))
                    argument_attrs.append({saved.BOUND_INPUT: self._global(node, held)})
                body.handles[node.name] = handles[held]
        attrs = entry.attrs | {
            "arg_attrs": tuple(argument_attrs),
            "res_attrs": tuple({saved.INDEX_PATH: (name,)} for name in entry.outputs),
            saved.EXPORTED_NAMES: (entry.key,),
        }
        results = body.run(nodes, fetches)
        self.module.body.insert(new_function(self._unique(entry.key), body.block, results, attrs))

    def _global(self, node: Message, value: Contents) -> SymbolRef:
        if value not in self._globals:
            name = self._unique(node.name)
            self.module.body.insert(
                saved.global_tensor(name, *value, self.program.main.location(node))
            )
            self._globals[value] = SymbolRef(name)
        return self._globals[value]

    def _add_function(self, name: str) -> None:
        definition, graph, location = (
            self.program.library[name],
            self.program.body(name),
            NameLoc(name),
        )
        body, signature = _BodyImporter(self, graph), definition.signature
        try:
            for arg in signature.input_arg:
                type = TensorType(None, values.data_type(arg.type))
                body.tensors[Edge(arg.name, 0)] = body.block.add_argument(type)
            fetches = [graph.edge(definition.ret[arg.name]) for arg in signature.output_arg]
            attrs = {
                f"tf.{key}": values.attribute(definition.attr[key], location, SymbolRef)
                for key in sorted(definition.attr)
            }
        except ValueError as fault:
            raise error("bad-graph", f"the function '{name}' is malformed: {fault}") from None
        fetches += [Edge(node, CONTROL_PORT) for node in sorted(definition.control_ret.values())]
        for node in graph.nodes.values():
            is_shared = (
                node.op in (*VARIABLES, *TABLES)
                and "shared_name" in node.attr
                and node.attr["shared_name"].s
            )
            if is_shared and (held := self.contents(node)) is not None:
                handle = Op(
                    saved.HANDLE_OF,
                    (),
                    [_handle_type(node, held)],
                    {"global": self._global(node, held)},
                )
                body.handles[node.name] = body.block.insert(handle).result
        results = body.run(graph.in_order(graph.nodes), fetches)
        attrs["sym_visibility"] = "private"
        self.module.body.insert(new_function(name, body.block, results, attrs, location))


def _handle_type(node: Message, held: Contents) -> TensorType:
    if held.keys is not None:
        return TensorType((), types.resource)
    declared = held.value.type.with_shape(values.shape(node.attr["shape"].shape))
    # A variable declared with unknown sizes may change them.
    return handle_type(types.resource, held.value.type if declared.is_static else declared)


class _BodyImporter:
    def __init__(self, module: _ModuleImporter, graph: Graph) -> None:
        self.module, self.graph = module, graph
        self.block, self._islands = Block(), Block()
        self.tensors: dict[Edge, Value] = {}
        self.handles: dict[str, Value] = {}
        """The arguments that stand for variable nodes."""
        self._tokens: dict[str, Value] = {}
        self._fetches: Sequence[Edge] = ()

    def run(self, nodes: Sequence[Message], fetches: Sequence[Edge]) -> list[Value]:
        self._fetches = fetches
        for node in nodes:
            if node.op in BACK_EDGE_OPS:
                self._add_source(node)
        for node in nodes:
            try:
                self._add(node)
            except ValueError as fault:
                raise self.graph.malformed(node, str(fault)) from None
        fetched = [self._fetch(edge) for edge in fetches if edge.port != CONTROL_PORT]
        controls = [
            self.tensors[e] for e in fetches if e.port == CONTROL_PORT and e in self.tensors
        ]
        self._islands.insert(Op(FETCH, fetched + controls))
        graph = Op(
            GRAPH, (), [value.type.erased for value in fetched], None, [Region(self._islands)]
        )
        return self.block.insert(graph).results

    def _fetch(self, edge: Edge) -> Value:
        if edge not in self.tensors:
            code = "bad-graph" if self.graph.function else "unknown-name"
            raise error(code, f"the output '{edge}' does not exist")
        return self._dereferenced(edge, ())

    def _dereferenced(self, edge: Edge, controls: Sequence[Value]) -> Value:
        if not self._is_reference(edge):
            return self.tensors[edge]
        node = self.graph.nodes[edge.node]
        dtype = output_type(self.module.program, self.graph, edge).dtype
        read = references.read(self.tensors[edge], dtype, self.graph.location(node))
        return self._islands.insert(wrap_in_island(read, controls)).results[0]

    def _is_reference(self, edge: Edge) -> bool:
        """Whether the edge is a reference that now carries a handle."""
        node = self.graph.nodes.get(edge.node)
        return (
            node is not None
            and references.is_reference(node.op)
            and self.tensors[edge].dtype is types.resource
        )

    def _add_source(self, node: Message) -> None:
        type = TensorType(
            None, output_type(self.module.program, self.graph, Edge(node.name, 0)).dtype
        )
        source = Op("tf_executor.NextIteration.Source", (), [type, TOKEN, CONTROL])
        source.location = self.graph.location(node)
        output, self._tokens[node.name], control = self._islands.insert(source).results
        self._define(node, [output, control])

    def _define(self, node: Message, results: Sequence[Value]) -> None:
        """The last result is the control edge. A fed tensor keeps its argument."""
        for port, value in enumerate(results[:-1]):
            self.tensors.setdefault(Edge(node.name, port), value)
        self.tensors[Edge(node.name, CONTROL_PORT)] = results[-1]

    def _operands(self, node: Message) -> tuple[list[Value], list[Value]]:
        edges = self.graph.inputs(node.name)
        for edge in (edge for edge in edges if edge not in self.tensors):
            # A control edge from a fed node, an argument or a variable has nothing to wait for.
            exists = edge.node in self.graph.nodes or Edge(edge.node, 0) in self.tensors
            if edge.port != CONTROL_PORT or not exists:
                raise ValueError(
                    f"its input '{edge if edge.port > 0 else edge.node}' does not exist"
                )
        controls = [self.tensors[e] for e in edges if e.port == CONTROL_PORT and e in self.tensors]
        operands = [
            self.tensors[edge]
            if references.takes_reference(node.op, position)
            else self._dereferenced(edge, controls)
            for position, edge in enumerate(edges)
            if edge.port != CONTROL_PORT
        ]
        return operands, controls

    def _add(self, node: Message) -> None:
        location, (operands, controls) = self.graph.location(node), self._operands(node)
        if (handle := self.handles.get(node.name)) is not None:
            self.tensors[Edge(node.name, 0)] = handle
            return
        if node.op in BACK_EDGE_OPS:
            operands = [self._tokens[node.name], *operands, *controls]
            self._islands.insert(Op("tf_executor.NextIteration.Sink", operands, location=location))
            return
        if references.takes_reference(node.op, 0) and self._is_reference(
            self.graph.inputs(node.name)[0]
        ):
            attrs = _attributes(self.graph, node, SymbolRef)
            result_types = _result_types(self.module.program, self.graph, node, attrs, ())
            op = references.on_resource(node.op, operands, result_types, attrs, location)
            if result_types and not op.results:
                controls = self._islands.insert(wrap_in_island(op, controls)).results
                op = Op("tf.Identity", operands[:1], [operands[0].type.erased], None, (), location)
        else:
            op = self._op(node, operands)
        if node.op in _EXECUTOR_OPS:
            with_control = [*(result.type.erased for result in op.results), CONTROL]
            op.erase()
            op = Op(
                f"tf_executor.{_EXECUTOR_OPS[node.op]}",
                operands + controls,
                with_control,
                op.attrs,
                (),
                location,
            )
        else:
            op = wrap_in_island(op, controls)
        self._define(node, self._islands.insert(op).results)

    def _op(self, node: Message, operands: list[Value]) -> Op:
        program, location = self.module.program, self.graph.location(node)
        attrs = _attributes(self.graph, node, self.module.function)
        result_types = _result_types(program, self.graph, node, attrs, self._fetches)
        name = _FUNCTIONAL_OPS.get(node.op, node.op)
        if node.op in program.library:
            name, attrs["f"] = "LegacyCall", self.module.function(node.op)
        elif definition := op_def(node.op):
            _require_operands(definition, attrs, operands)
            if node.op in _FUNCTIONAL_OPS:
                attrs["is_stateless"] = name != node.op
            if definition.in_mlir or node.op in _FUNCTIONAL_OPS:
                attrs = {
                    key: value for key, value in attrs.items() if key not in definition.derived
                }
        attrs["device"] = node.device
        op = Op(f"tf.{name}", operands, result_types, attrs, (), location)
        if op.info.callee and isinstance(callee := attrs.get(op.info.callee), FuncAttr):
            attrs[op.info.callee] = callee.symbol
        return op


def _attributes(graph: Graph, node: Message, function: Callable[[str], SymbolRef]) -> Attributes:
    location, definition = graph.location(node), op_def(node.op)
    attrs = dict(definition.defaults) if definition else {}
    for name in sorted(node.attr):
        # Recorded shapes go stale when an input is pinned; inference replaces them.
        if kind := definition and definition.attr_kinds.get(name):
            attrs[name] = values.declared_attribute(name, kind, node.attr[name], location, function)
        elif name != "_output_shapes":
            attrs[name] = values.attribute(node.attr[name], location, function)
    for name in definition.attr_kinds.keys() - attrs.keys() if definition else ():
        raise ValueError(f"{node.op} needs the attribute '{name}'")
    return attrs


def _require_operands(definition: OpDef, attrs: Attributes, operands: Sequence[Value]) -> None:
    count = sum(arg.length(attrs) for arg in definition.inputs)
    if len(operands) != count:
        raise ValueError(f"it has {len(operands)} inputs, but takes {count}")
    for index, (operand, dtype) in enumerate(
        zip(operands, definition.input_dtypes(attrs), strict=True)
    ):
        if without_reference(operand.dtype) is not without_reference(dtype):
            raise ValueError(
                f"input {index} is {operand.dtype.user_name}, but must be {dtype.user_name}"
            )


def _result_types(
    program: Program, graph: Graph, node: Message, attrs: Attributes, fetches: Sequence[Edge]
) -> list[TensorType]:
    if node.op in program.library:
        outputs = program.library[node.op].signature.output_arg
        return [TensorType(None, values.data_type(arg.type)) for arg in outputs]
    if (definition := op_def(node.op)) is None:
        return [TensorType(None, dtype) for dtype in _types_from_consumers(graph, node, fetches)]
    if node.op == "Const":
        return [attrs["value"].type]
    if node.op == "VarHandleOp":
        return [handle_type(types.resource, TensorType(attrs["shape"].shape, attrs["dtype"]))]
    dtypes = definition.output_dtypes(attrs)
    declared: Sequence[ShapeAttr] = ()
    if node.op in (*PLACEHOLDERS, *VARIABLES, "PlaceholderWithDefault"):
        is_legacy = (
            node.op == "Placeholder" and program.versions.producer < _FIRST_WITH_SCALAR_PLACEHOLDERS
        )
        declared = () if is_legacy and attrs["shape"].shape == () else [attrs["shape"]]
    elif node.op.startswith("IteratorGetNext") and "AsOptional" not in node.op:
        declared = attrs["output_shapes"]
    shapes = (
        [shape.shape for shape in declared]
        if len(declared) == len(dtypes)
        else [None] * len(dtypes)
    )
    return list(map(TensorType, shapes, dtypes))


def _types_from_consumers(graph: Graph, node: Message, fetches: Sequence[Edge]) -> list[ScalarType]:
    """The outputs of an unregistered op, as far as the rest of the graph shows them."""
    known: dict[int, ScalarType | None] = {
        edge.port: None for edge in fetches if edge.node == node.name
    }
    for consumer, index, port in graph.consumers(node.name):
        definition = op_def(consumer.op)
        dtypes = (
            definition.input_dtypes(_attributes(graph, consumer, SymbolRef)) if definition else []
        )
        known[port] = dtypes[index] if index < len(dtypes) else known.get(port)
    stated = [node.attr[name].type for name in ("T", "dtype") if name in node.attr]
    default = values.data_type(stated[0]) if stated else types.f32
    return [known.get(port) or default for port in range(max(known, default=-1) + 1)]


def output_type(program: Program, graph: Graph, edge: Edge) -> TensorType:
    """What a node's own attributes say of one of its outputs."""
    node = graph.nodes[edge.node]
    try:
        found = _result_types(program, graph, node, _attributes(graph, node, SymbolRef), [edge])
    except ValueError as fault:
        raise graph.malformed(node, str(fault)) from None
    if edge.port >= len(found):
        raise error(
            "unknown-name", f"'{edge.node}' has {len(found)} outputs, so '{edge}' does not exist"
        )
    type = found[edge.port]
    return (
        TensorType(type.shape, without_reference(type.dtype))
        if type.element is type.dtype
        else type
    )
