"""Imports parts of a graph to be run: signatures, with their variables and tables as globals."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tflower.dialects import tf_saved_model as saved
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.custom_ops import BodyWithCustomOps
from tflower.frontends.tensorflow.program import TABLES, VARIABLES, GraphWithLibrary
from tflower.ir import types
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.locations import NameLoc
from tflower.ir.names import Names
from tflower.ir.symbols import new_function
from tflower.ir.types import TensorType, handle_type
from tflower.passes.placeholders import replace_placeholders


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
    program: GraphWithLibrary,
    entries: Sequence[Entry],
    contents: Callable[[Message], Contents | None] = lambda node: None,
    islands: bool = False,
) -> Op:
    """`contents` gives what a variable or table holds, which becomes a global tensor.

    `islands` keeps every function a tf_executor graph. Only those with Switch and Merge need it.
    """
    importer = _ModuleImporter(program, contents, islands)
    for entry in entries:
        importer.add_entry(entry)
    return importer.finish()


class _ModuleImporter:
    def __init__(
        self,
        program: GraphWithLibrary,
        contents: Callable[[Message], Contents | None],
        islands: bool,
    ) -> None:
        self.program, self.contents, self._islands = program, contents, islands
        self.module = program.new_module()
        self._names = Names(program.library, first=1)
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
        replace_placeholders(self.module)
        return self.module

    def add_entry(self, entry: Entry) -> None:
        graph = self.program.main
        body = BodyWithCustomOps(self.program, graph, self.function)
        argument_attrs: list[Attributes] = []
        for name, (edge, type) in entry.inputs.items():
            body.tensors[edge] = body.block.add_argument(type)
            argument_attrs.append({saved.INDEX_PATH: (name,)})
        fed = {*body.tensors, *entry.finished}
        fetches, handles = [*entry.outputs.values(), *entry.targets], dict[Contents, Value]()
        nodes = graph.in_order(graph.ancestors(fetches, fed), fed)
        for node in nodes:
            if held := self._held_by(node):
                if held not in handles:
                    handles[held] = body.block.add_argument(resource_type(node, held))
                    argument_attrs.append({saved.BOUND_INPUT: self._global(node, held)})
                body.handles[node.name] = handles[held]
        attrs = entry.attrs | {
            "arg_attrs": tuple(argument_attrs),
            "res_attrs": tuple({saved.INDEX_PATH: (name,)} for name in entry.outputs),
            saved.EXPORTED_NAMES: (entry.key,),
        }
        results = body.run(nodes, fetches, self._islands)
        symbol = self._names.claim(entry.key, "_")
        self.module.body.insert(new_function(symbol, body.block, results, attrs))

    def _held_by(self, node: Message) -> Contents | None:
        return self.contents(node) if node.op in (*VARIABLES, *TABLES) else None

    def _global(self, node: Message, value: Contents) -> SymbolRef:
        if value not in self._globals:
            name, location = self._names.claim(node.name, "_"), self.program.main.location(node)
            self.module.body.insert(saved.global_tensor(name, *value, location))
            self._globals[value] = SymbolRef(name)
        return self._globals[value]

    def _add_function(self, name: str) -> None:
        definition, graph = self.program.library[name], self.program.body(name)
        location = NameLoc(name)
        body, signature = (
            BodyWithCustomOps(self.program, graph, self.function),
            definition.signature,
        )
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
            is_shared = "shared_name" in node.attr and node.attr["shared_name"].s
            if is_shared and (held := self._held_by(node)):
                named = {"global": self._global(node, held)}
                handle = Op(saved.HANDLE_OF, (), [resource_type(node, held)], named)
                body.handles[node.name] = body.block.insert(handle).result
        results = body.run(graph.in_order(graph.nodes), fetches, self._islands)
        attrs["sym_visibility"] = "private"
        self.module.body.insert(new_function(name, body.block, results, attrs, location))


def resource_type(node: Message, held: Contents) -> TensorType:
    if held.keys is not None:
        return TensorType((), types.resource)
    declared = held.value.type.with_shape(values.shape(node.attr["shape"].shape))
    # A variable declared with unknown sizes may change them.
    return handle_type(types.resource, held.value.type if declared.is_static else declared)
