"""One graph's nodes, with the attributes, types and locations that TensorFlow gives their ops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest

from tflower.dialects.device_names import DeviceName
from tflower.dialects.op_defs import NEW_LISTS, SHAPE_LISTS, derived_attrs, op_def, shown_by_results
from tflower.dialects.tf_types import is_reference
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import nodes, values
from tflower.frontends.tensorflow.body import BodyImporter
from tflower.frontends.tensorflow.graph import NodeIndex
from tflower.frontends.tensorflow.program import GraphWithLibrary
from tflower.ir import types
from tflower.ir.attributes import Attributes, FuncAttr, SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.locations import FusedLoc, Location, NameLoc
from tflower.ir.types import HandleType, ScalarType, TensorType, handle_type
from tflower.tfcompat.translate.importer.options import GraphOptions
from tflower.tfcompat.translate.importer.order import node_numbers

ARGUMENTS, RESULTS = ("_Arg", "_DeviceArg"), ("_Retval", "_DeviceRetval")
_DEFAULT_DEVICE = DeviceName(type="CPU", id=0)
_NAMED_AFTER_NODE = ("Variable", "VariableV2", "BatchFunction")
_CONDITIONALS = ("tf.If", "tf.Case")


class VerbatimBody(BodyImporter):
    reads_recorded_shapes = True

    def __init__(
        self,
        program: GraphWithLibrary,
        graph: NodeIndex,
        function: Callable[[str], SymbolRef],
        options: GraphOptions,
    ) -> None:
        super().__init__(program, graph, function)
        self._options = options

    def _location(self, node: Message) -> Location:
        own, info = self.graph.location(node), node.experimental_debug_info
        if not info.original_node_names or not isinstance(own, FusedLoc):
            return own
        pairs = zip_longest(info.original_node_names, info.original_func_names, fillvalue="")
        originals = [
            NameLoc(f"{name}@{function}" if function else name) for name, function in pairs
        ]
        return FusedLoc((own.parts[0], *originals, own.parts[1]))

    def _attributes(self, node: Message, location: Location) -> Attributes:
        attrs = nodes.attributes(node, location, self._function)
        for name, value in list(attrs.items()):
            if isinstance(value, FuncAttr):
                attrs[name] = value = value.symbol
                for key, inner in node.attr[name].func.attr.items():
                    attrs[f"{name}.{key}"] = unresolved_attribute(inner, location)
            if value is None or (isinstance(value, SymbolRef) and not value.name):
                del attrs[name]
        if self._options.upgrade_legacy and attrs.get("shared_name") == "":
            attrs["shared_name"] = self._default_shared_name(node, attrs)
        return attrs

    def _default_shared_name(self, node: Message, attrs: Attributes) -> str:
        """Such a resource is identified by its node's name, which MLIR does not keep."""
        if node.op in _NAMED_AFTER_NODE:
            return str(node.name)
        in_function = f"@{self.graph.function}" if self.graph.function else ""
        return f"{node.name}{in_function}" if "use_node_name_sharing" in attrs else ""

    def _result_types(self, node: Message, attrs: Attributes) -> list[TensorType]:
        found = super()._result_types(node, attrs)
        if node.op in ARGUMENTS:
            return [argument_type(found[0].dtype, node.attr)]
        if f"tf.{node.op}" in NEW_LISTS:
            return [handle_type(types.variant, TensorType(None, attrs["element_dtype"]))]
        shapes = _declared_shapes(node, attrs, found)
        # A handle passed to a function says nothing of the variable's shape, but its reads do.
        is_needed = self._options.infer_shapes and node.op == "ReadVariableOp"
        if (self._options.use_output_shapes or is_needed) and not shapes:
            shapes = recorded_shapes(node.attr)
        return (
            list(map(TensorType.with_shape, found, shapes)) if len(shapes) == len(found) else found
        )

    def _op(self, node: Message, operands: list[Value], location: Location) -> Op:
        op = super()._op(node, operands, location)
        attrs, definition = op.attrs, op_def(op.name.removeprefix("tf."))
        attrs["device"] = self._device(node)
        if op.name == "tf.LegacyCall":
            attrs.setdefault("_disable_call_shape_inference", False)
        elif op.name == "tf.Const" and op.result.dtype.name.startswith("!tf_type.q"):
            attrs["value"] = values.opaque_tensor(node.attr["value"].tensor)
        if definition and definition.in_mlir and definition.has_signature:
            # The other attributes that types imply are gone already.
            implied = derived_attrs(op, definition) if definition.lists else shown_by_results(op)
            for name in implied.keys() - definition.inherent:
                attrs.pop(name, None)
        return op

    def _device(self, node: Message) -> str:
        if not node.device or self._options.keep_names:
            return str(node.device)
        if (device := DeviceName.parse(node.device)) is None:
            raise ValueError(f"it has an invalid device name: '{node.device}'")
        return str(device.completed_by(_DEFAULT_DEVICE))

    def _operands(self, node: Message) -> tuple[list[Value], list[Value]]:
        operands, controls = super()._operands(node)
        if len(controls) > 1:
            sources = [e.node for e in self.graph.inputs(node.name) if e.port == CONTROL_PORT]
            controls = [self.tensors[e] for e in self.control_edges(sources) if e in self.tensors]
        return operands, controls

    def control_edges(self, sources: Iterable[str]) -> list[Edge]:
        """Each once, in TensorFlow's order."""
        ordered = sorted(set(sources), key=lambda name: (self._numbers.get(name, -1), name))
        return [Edge(name, CONTROL_PORT) for name in ordered]

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return node_numbers(self.graph)

    def _add_sink(self, node: Message, operands: Sequence[Value], controls: Sequence[Value]) -> Op:
        sink = super()._add_sink(node, operands, controls)
        source = sink.operands[0].op
        assert source is not None
        sink.attrs = {**self._attributes(node, sink.location), "device": self._device(node)}
        source.attrs, source.results[0].type = dict(sink.attrs), operands[0].type.erased
        self._islands.insert(source.detach(), self._islands.first)
        return sink


def unresolved_attribute(proto: Message, location: Location) -> object:
    """A function that such an attribute names is a label, and need not be in the library."""
    value = values.attribute(proto, location, SymbolRef)
    return FuncAttr(value) if isinstance(value, SymbolRef) else value


def recorded_shapes(
    attr: Mapping[str, Message], name: str = "_output_shapes"
) -> list[Shape | None]:
    return [values.shape(shape) for shape in attr[name].list.shape] if name in attr else []


def argument_type(dtype: ScalarType, attr: Mapping[str, Message]) -> TensorType:
    if dtype is not types.resource:
        shapes = recorded_shapes(attr)
        return TensorType(shapes[0] if len(shapes) == 1 else None, dtype)
    if "_handle_dtypes" not in attr or "_handle_shapes" not in attr:
        return TensorType(None, dtype)
    dtypes = [values.data_type(number) for number in attr["_handle_dtypes"].list.type]
    shapes = recorded_shapes(attr, "_handle_shapes")
    if not dtypes or len(dtypes) != len(shapes):
        raise ValueError("_handle_dtypes and _handle_shapes must list the same tensors")
    return TensorType(None, HandleType(dtype, tuple(map(TensorType, shapes, dtypes))))


def _declared_shapes(
    node: Message, attrs: Attributes, found: Sequence[TensorType]
) -> list[Shape | None]:
    """What an op's own attributes, or its kind, fix of its results."""
    name = f"tf.{node.op.removeprefix('Stateless')}"
    if name in SHAPE_LISTS and name not in _CONDITIONALS:
        return [shape.shape for shape in attrs[SHAPE_LISTS[name]]]
    if node.op == "InfeedDequeue":
        return [attrs["shape"].shape]
    if node.op == "Variable" and attrs["shape"].shape == ():
        return [None]
    if any(type.shape is not None for type in found):
        return [type.shape for type in found]
    if (definition := op_def(node.op)) and not definition.inputs and "shared_name" in attrs:
        # A resource's handle is a scalar. Before resources it was a container and a name.
        return [(2,) if is_reference(type) else () for type in found if "shape" not in attrs]
    return []
