"""A module under construction: functions cut from the graph, then the library's that they reach."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping, Sequence

from tflower.dialects import tf_saved_model as saved
from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.graph import NodeIndex
from tflower.frontends.tensorflow.program import GraphWithLibrary
from tflower.ir.attributes import UNIT, Attributes, SymbolRef
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.locations import Location, NameLoc
from tflower.ir.names import Names
from tflower.ir.symbols import FUNCTION, new_function
from tflower.ir.types import TensorType
from tflower.tfcompat.translate.importer.body import (
    VerbatimBody,
    argument_type,
    recorded_shapes,
    unresolved_attribute,
)
from tflower.tfcompat.translate.importer.options import GraphOptions
from tflower.tfcompat.translate.importer.order import in_upstream_order

_SAVED_MODEL_ORDER = (saved.SESSION_INITIALIZER, saved.ASSET, saved.GLOBAL_TENSOR, FUNCTION)
_IN_THE_TYPE = ("_output_shapes", "_handle_dtypes", "_handle_shapes")


class ModuleBuilder:
    def __init__(
        self, program: GraphWithLibrary, options: GraphOptions, own: Collection[str]
    ) -> None:
        """`own` are the names of the functions that the caller will add."""
        self.program, self.options, self.module = program, options, program.new_module()
        self.names = Names(own if options.keep_names else [*own, *program.library])
        self._symbols: dict[str, SymbolRef] = {}
        self._pending: deque[str] = deque()

    def function(self, name: str) -> SymbolRef:
        """The symbol of a function of the library, which `finish` imports."""
        if name not in self.program.library or not name:
            if name and not self.options.keep_names:
                raise ValueError(f"it uses the function '{name}', which the graph does not define")
            return SymbolRef(name)
        if name not in self._symbols:
            self._symbols[name] = SymbolRef(self.names.claim(name))
            self._pending.append(name)
        return self._symbols[name]

    def body(self, graph: NodeIndex) -> VerbatimBody:
        return VerbatimBody(self.program, graph, self.function, self.options)

    def add(
        self,
        name: str,
        body: VerbatimBody,
        ordered: Sequence[Message],
        fetches: Sequence[Edge],
        attrs: Attributes,
    ) -> Op:
        stated = {
            key: value
            for key, value in attrs.items()
            if key not in ("arg_attrs", "res_attrs") or any(value)
        }
        return self.module.body.insert(
            new_function(name, body.block, body.run(ordered, fetches), stated)
        )

    def finish(self) -> Op:
        while self._pending:
            name = self._pending.popleft()
            try:
                self._add_function(name)
            except ValueError as fault:
                raise error("bad-graph", f"the function '{name}' is malformed: {fault}") from None
        return self.module

    def _add_function(self, name: str) -> None:
        definition, graph = self.program.library[name], self.program.body(name)
        body, signature = self.body(graph), definition.signature
        attrs = self._function_attrs(name, definition)
        fed = {Edge(arg.name, 0): arg.name for arg in signature.input_arg}
        for edge, type in zip(fed, _argument_types(definition), strict=True):
            body.tensors[edge] = body.block.add_argument(type)
        fetches = [graph.edge(definition.ret.get(arg.name, "")) for arg in signature.output_arg]
        fetches += body.control_edges(definition.control_ret.values())
        ordered = in_upstream_order(graph, graph.nodes, fed)
        self.add(self._symbols[name].name, body, ordered, fetches, attrs)

    def _function_attrs(self, name: str, definition: Message) -> Attributes:
        location = NameLoc(name)
        attrs: Attributes = {
            f"tf.{key}": unresolved_attribute(value, location)
            for key, value in sorted(definition.attr.items())
        }
        if definition.signature.is_stateful:
            attrs["tf.signature.is_stateful"] = UNIT
        if gradient := self.program.gradients.get(name):
            attrs["tf.gradient"] = self.function(gradient)
        if self.options.record_original_names:
            attrs["tf._original_func_name"] = name
        arguments = [
            end_attrs(_stated_of_argument(definition, index), "", location)
            for index in range(len(definition.signature.input_arg))
        ]
        for index, number in definition.resource_arg_unique_id.items():
            if index < len(arguments):
                arguments[index]["tf._resource_arg_unique_id"] = number
        return attrs | {"arg_attrs": tuple(arguments), "sym_visibility": "private"}


def as_saved_model(module: Op) -> Op:
    """Marks the module, and sorts its ops by kind, then by the names that users see."""

    def place(op: Op) -> tuple[int, bool, str]:
        exported = op.attrs.get(saved.EXPORTED_NAMES)
        name = exported[0] if exported else op.attrs.get("sym_name", "")
        return _SAVED_MODEL_ORDER.index(op.name), not exported, name

    for op in sorted(module.body, key=place):
        module.body.insert(op.detach())
    module.attrs[saved.SEMANTICS] = UNIT
    return module


def end_attrs(attr: Mapping[str, Message], device: str, location: Location) -> Attributes:
    """For an argument or a result, from the attributes of its node."""
    attrs = {
        f"tf.{name}": unresolved_attribute(attr[name], location)
        for name in sorted(attr)
        if name.startswith("_") and name not in _IN_THE_TYPE
    }
    return attrs | ({"tf.device": device} if device else {})


def _stated_of_argument(definition: Message, index: int) -> Mapping[str, Message]:
    return definition.arg_attr[index].attr if index in definition.arg_attr else {}


def _argument_types(definition: Message) -> list[TensorType]:
    dtypes = [values.data_type(arg.type) for arg in definition.signature.input_arg]
    if "_input_shapes" not in definition.attr:
        return [
            argument_type(dtype, _stated_of_argument(definition, index))
            for index, dtype in enumerate(dtypes)
        ]
    shapes = recorded_shapes(definition.attr, "_input_shapes") or [None] * len(dtypes)
    if len(shapes) != len(dtypes):
        raise ValueError(f"it has {len(dtypes)} arguments, but {len(shapes)} _input_shapes")
    return list(map(TensorType, shapes, dtypes))
