"""What a node says of itself: its attributes and its outputs' types. Faults are ValueErrors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tflower.dialects.op_defs import OpDef, op_def
from tflower.dialects.tf_types import dereferenced, without_reference
from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.graph import NodeIndex
from tflower.frontends.tensorflow.program import PLACEHOLDERS, VARIABLES, GraphWithLibrary
from tflower.ir import types
from tflower.ir.attributes import Attributes, ShapeAttr, SymbolRef
from tflower.ir.core import Value
from tflower.ir.diagnostics import error
from tflower.ir.locations import Location
from tflower.ir.types import ScalarType, TensorType, handle_type

# Before this version of GraphDef, a placeholder's empty shape meant an unknown one.
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22


class _Stated(dict[str, Any]):
    """A node may lack an attribute until something needs it."""

    op = ""

    def __missing__(self, name: str) -> NoReturn:
        raise ValueError(f"{self.op} needs the attribute '{name}'")


def kind_of(node: Message, with_shapes: bool) -> bytes | None:
    """Equal for nodes that differ only in their names and inputs.

    None for a constant, which seldom has a twin, and for an op that only its consumers describe.
    """
    if (op := node.op) == "Const" or op_def(op) is None:
        return None
    rest = type(node)()
    rest.CopyFrom(node)
    rest.ClearField("name")
    rest.ClearField("input")
    if not with_shapes and "_output_shapes" in rest.attr:
        del rest.attr["_output_shapes"]
    return bytes(rest.SerializeToString(deterministic=True))


def attributes(
    node: Message, location: Location, function: Callable[[str], SymbolRef] = SymbolRef
) -> Attributes:
    """With the registry's defaults, and without `_output_shapes`."""
    definition, stated = op_def(node.op), node.attr
    kinds = definition.attr_kinds if definition else {}
    attrs = _Stated(definition.defaults if definition else ())
    attrs.op = node.op
    for name in sorted(stated):
        if kind := kinds.get(name):
            attrs[name] = values.declared_attribute(name, kind, stated[name], location, function)
        elif name != "_output_shapes":
            attrs[name] = values.attribute(stated[name], location, function)
    return attrs


def require_operands(definition: OpDef, attrs: Attributes, operands: Sequence[Value]) -> None:
    if not (operands or definition.inputs):
        return
    count = sum(max(arg.length(attrs), 0) for arg in definition.inputs)
    if len(operands) != count:
        raise ValueError(f"it has {len(operands)} inputs, but takes {count}")
    dtypes = definition.input_dtypes(attrs)
    for index, (operand, dtype) in enumerate(zip(operands, dtypes, strict=True)):
        if without_reference(operand.dtype) is not without_reference(dtype):
            raise ValueError(
                f"input {index} is {operand.dtype.user_name}, but must be {dtype.user_name}"
            )


def result_types(
    program: GraphWithLibrary,
    graph: NodeIndex,
    node: Message,
    attrs: Attributes,
    fetches: Sequence[Edge],
) -> list[TensorType]:
    if node.op in program.library:
        outputs = program.library[node.op].signature.output_arg
        return [TensorType(None, values.data_type(arg.type)) for arg in outputs]
    if (definition := op_def(node.op)) is None:
        dtypes = _types_from_consumers(program, graph, node, fetches)
        return [TensorType(None, dtype) for dtype in dtypes]
    if node.op == "Const":
        if (held := attrs["value"].type.dtype) is not attrs.get("dtype", held):
            raise ValueError(f"it holds {held.user_name}, but declares {attrs['dtype'].user_name}")
        return [attrs["value"].type]
    if node.op == "VarHandleOp":
        return [handle_type(types.resource, TensorType(attrs["shape"].shape, attrs["dtype"]))]
    if definition.lists:
        count = sum(max(arg.length(attrs), 0) for arg in definition.outputs)
        program.allow_outputs(graph, node, count)
    dtypes = definition.output_dtypes(attrs)
    declared: Sequence[ShapeAttr] = ()
    if node.op in (*PLACEHOLDERS, *VARIABLES, "PlaceholderWithDefault"):
        is_legacy = (
            node.op == "Placeholder" and program.versions.producer < _FIRST_WITH_SCALAR_PLACEHOLDERS
        )
        declared = () if is_legacy and attrs["shape"].shape == () else [attrs["shape"]]
    elif node.op.startswith("IteratorGetNext") and "AsOptional" not in node.op:
        declared = attrs["output_shapes"]
    if len(declared) != len(dtypes):
        return [TensorType(None, dtype) for dtype in dtypes]
    return [TensorType(x.shape, dtype) for x, dtype in zip(declared, dtypes, strict=True)]


def _types_from_consumers(
    program: GraphWithLibrary, graph: NodeIndex, node: Message, fetches: Sequence[Edge]
) -> list[ScalarType]:
    """The outputs of an unregistered op, as far as the rest of the graph shows them."""
    known: dict[int, ScalarType | None] = {
        edge.port: None for edge in fetches if edge.node == node.name
    }
    for consumer, index, port in graph.consumers(node.name):
        dtypes = _input_dtypes(graph, consumer)
        known[port] = dtypes[index] if index < len(dtypes) else known.get(port)
    stated = [node.attr[name].type for name in ("T", "dtype") if name in node.attr]
    default = values.data_type(stated[0]) if stated else types.f32
    program.allow_outputs(graph, node, count := max(known, default=-1) + 1)
    return [known.get(port) or default for port in range(count)]


def _input_dtypes(graph: NodeIndex, node: Message) -> list[ScalarType]:
    """None are known of a node that is unregistered, or lacks inputs."""
    if (definition := op_def(node.op)) is None:
        return []
    attrs, given = attributes(node, graph.location(node)), len(graph.inputs(node.name))
    is_whole = all(arg.length(attrs) <= given for arg in definition.inputs)
    return definition.input_dtypes(attrs) if is_whole else []


def output_types(program: GraphWithLibrary, graph: NodeIndex, edge: Edge) -> list[TensorType]:
    """What its attributes say of all the outputs of the edge's node."""
    node = graph.nodes[edge.node]
    try:
        return result_types(program, graph, node, attributes(node, graph.location(node)), [edge])
    except ValueError as fault:
        raise graph.malformed(node, str(fault)) from None


def output_type(program: GraphWithLibrary, graph: NodeIndex, edge: Edge) -> TensorType:
    """What its node's attributes say of one tensor. A reference counts as its value."""
    found = output_types(program, graph, edge)
    if edge.port >= len(found):
        raise error(
            "unknown-name", f"'{edge.node}' has {len(found)} outputs, so '{edge}' does not exist"
        )
    return dereferenced(found[edge.port])
