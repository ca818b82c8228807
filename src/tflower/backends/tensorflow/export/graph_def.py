"""A module as a GraphDef: one function is the graph, and the others its library."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from tflower.backends.tensorflow.export import nodes
from tflower.backends.tensorflow.export.form import graph_of
from tflower.backends.tensorflow.export.naming import Naming, for_library, name_graph
from tflower.backends.tensorflow.export.values import type_number, write_attributes
from tflower.dialects.tf_executor import CONTROL, ISLAND, SINK, SOURCE, body_graph, data, wrapped
from tflower.formats import protos
from tflower.formats.protos import Message
from tflower.ir import types
from tflower.ir.attributes import Attributes, ShapeAttr, SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.names import ENTRY_FUNCTION
from tflower.ir.symbols import FUNCTION, argument_attrs, result_attrs
from tflower.ir.types import HandleType

_GRADIENT, _STATEFUL = "tf.gradient", "tf.signature.is_stateful"
_NOT_EXPORTED = (_GRADIENT, _STATEFUL, ENTRY_FUNCTION, "tf.device", "tf.aliasing_output")


def export_graph(
    module: Op,
    *,
    entry: str | None = "main",
    original_names: bool = False,
    annotated: bool = True,
    node_names: Mapping[Op, str] | None = None,
) -> Message:
    """`entry` becomes the graph, with `_Arg` and `_Retval` nodes. None leaves the graph empty.

    `original_names` renames functions by their `tf._original_func_name`. `annotated` gives each
    node `_output_shapes` and debug information. `node_names` fixes the names of some tf ops, which
    must differ within a function; other ops are named after their locations.
    """
    functions = {op.attrs["sym_name"]: op for op in module.body if op.name == FUNCTION}
    exporter = _Exporter(functions, original_names, annotated)
    for name, function in functions.items():
        naming = name_graph(function, graph_of(function), node_names or {})
        exporter.namings[name] = naming if name == entry else for_library(naming)
    if entry is not None and entry not in functions:
        raise error("not-exportable", f"entry function `{entry}` must be present")
    graph_def = protos.new("GraphDef", library={})
    with _reporting(module):
        _write_versions(graph_def.versions, module.attrs.get("tf.versions", {}))
    if entry is not None:
        with _reporting(functions[entry]):
            exporter.write_graph(graph_def, functions[entry])
    exporter.write_library(graph_def.library, [f for name, f in functions.items() if name != entry])
    return graph_def


class _Exporter:
    def __init__(self, functions: Mapping[str, Op], original_names: bool, annotated: bool) -> None:
        self._functions, self._annotated = functions, annotated
        self._renamed = {
            name: str(function.attrs.get("tf._original_func_name", name))
            for name, function in functions.items()
            if original_names
        }
        self.namings: dict[str, Naming] = {}

    def _rename(self, symbol: str) -> str:
        return self._renamed.get(symbol, symbol)

    def write_graph(self, graph_def: Message, function: Op) -> None:
        naming = self.namings[function.attrs["sym_name"]]
        for value, attrs in zip(function.body.arguments, argument_attrs(function), strict=True):
            node = graph_def.node.add(name=naming.arguments[value.index], op="_Arg")
            self._write_end(node, value, value.index, attrs, _type_attrs(value))
        tensors = self._write_nodes(graph_def.node, function, in_library=False)
        results = zip(data(_fetched(function)), result_attrs(function), strict=True)
        for index, (value, attrs) in enumerate(results):
            node = graph_def.node.add(name=naming.results[index], op="_Retval")
            node.input.append(tensors[value])
            self._write_end(node, value, index, attrs, {})

    def _write_end(
        self, node: Message, value: Value, index: int, attrs: Attributes, implied: Attributes
    ) -> None:
        node.device = attrs.get("tf.device", "")
        own = {"T": value.dtype, "index": index}
        write_attributes(node.attr, implied | _tf_attrs(attrs) | own, self._rename)

    def write_library(self, library: Message, functions: Sequence[Op]) -> None:
        gradients = {
            function: gradient.name
            for function in functions
            if isinstance(gradient := function.attrs.get(_GRADIENT), SymbolRef)
        }
        last = set(gradients.values())
        for function in sorted(functions, key=lambda function: function.attrs["sym_name"] in last):
            with _reporting(function):
                self._write_function(library.function.add(), function)
        for function, gradient_name in gradients.items():
            if gradient_name not in self._functions:
                message = f"its gradient '{gradient_name}' does not exist"
                raise error("not-exportable", message, function.location)
            library.gradient.add(
                function_name=self._rename(function.attrs["sym_name"]),
                gradient_func=self._rename(gradient_name),
            )

    def _write_function(self, proto: Message, function: Op) -> None:
        signature, naming = proto.signature, self.namings[function.attrs["sym_name"]]
        signature.name = self._rename(function.attrs["sym_name"])
        signature.is_stateful = _STATEFUL in function.attrs
        write_attributes(proto.attr, _tf_attrs(function.attrs), self._rename)
        for value, stated in zip(function.body.arguments, argument_attrs(function), strict=True):
            signature.input_arg.add(
                name=naming.arguments[value.index], type=type_number(value.type)
            )
            attrs = _type_attrs(value) | _tf_attrs(stated)
            write_attributes(proto.arg_attr[value.index].attr, attrs, self._rename)
            if "_resource_arg_unique_id" in attrs:
                proto.resource_arg_unique_id[value.index] = attrs["_resource_arg_unique_id"]
        tensors, fetched = self._write_nodes(proto.node_def, function, True), _fetched(function)
        for name, value in zip(naming.results, data(fetched), strict=True):
            signature.output_arg.add(name=name, type=type_number(value.type))
            proto.ret[name] = tensors[value]
        for name in sorted({tensors[value][1:] for value in fetched if value.type is CONTROL}):
            signature.control_output.append(name)
            proto.control_ret[name] = name

    def _write_nodes(self, entries: Message, function: Op, in_library: bool) -> dict[Value, str]:
        """Returns how the nodes refer to each value."""
        naming = self.namings[function.attrs["sym_name"]]
        tensors = dict(zip(function.body.arguments, naming.arguments, strict=True))
        written: dict[Op, Message] = {}
        for holder, name in naming.nodes.items():
            op, node = wrapped(holder), written.setdefault(holder, entries.add(name=name))
            with _reporting(op):
                nodes.write_node(node, op, self._rename)
                if self._annotated:
                    nodes.annotate(node, op)
                tensors |= self._outputs(holder, node, in_library)
        # Only now, since a loop's Merge comes before the node that feeds it.
        for holder, node in written.items():
            operands = holder.operands[holder.name == SINK :]
            operands = [*wrapped(holder).operands, *operands] if holder.name == ISLAND else operands
            node.input.extend(tensors[value] for value in data(operands))
            node.input.extend(dict.fromkeys(tensors[x] for x in operands if x.type is CONTROL))
        return tensors

    def _outputs(self, holder: Op, node: Message, in_library: bool) -> dict[Value, str]:
        if holder.name == SINK:
            source = holder.operands[0].op
            assert source is not None and source.name == SOURCE
            output, _, control = source.results
            return {output: node.name + ":output:0" * in_library, control: f"^{node.name}"}
        op, (*outputs, control) = wrapped(holder), holder.results
        if not in_library:
            labels = [str(port or "") for port in range(len(outputs))]
        elif op.name == nodes.LEGACY_CALL and op.attrs["f"].name in self.namings:
            labels = [f"{name}:0" for name in self.namings[op.attrs["f"].name].results]
        else:
            labels = nodes.output_labels(node, op)
        if len(labels) != len(outputs):
            raise ValueError(f"it has {len(outputs)} results, but its function has {len(labels)}")
        names = (f"{node.name}:{label}" if label else node.name for label in labels)
        return {**dict(zip(outputs, names, strict=True)), control: f"^{node.name}"}


def _fetched(function: Op) -> list[Value]:
    return body_graph(function).body.terminator.operands


def _tf_attrs(attrs: Attributes) -> Attributes:
    return {
        name.removeprefix("tf."): value
        for name, value in attrs.items()
        if name.startswith("tf.") and name not in _NOT_EXPORTED
    }


def _type_attrs(argument: Value) -> Attributes:
    type = argument.tensor_type
    attrs: Attributes = {"_output_shapes": (ShapeAttr(type.shape),)}
    if isinstance(type.element, HandleType) and type.dtype is types.resource:
        attrs["_handle_dtypes"] = tuple(held.dtype for held in type.element.subtypes)
        attrs["_handle_shapes"] = tuple(ShapeAttr(held.shape) for held in type.element.subtypes)
    return attrs


def _write_versions(proto: Message, versions: Attributes) -> None:
    if not isinstance(versions, dict):
        raise ValueError("tf.versions is not a dictionary")
    if versions:
        proto.producer = versions.get("producer", 0)
        proto.min_consumer = versions.get("min_consumer", 0)
        proto.bad_consumers.extend(versions.get("bad_consumers", ()))


@contextmanager
def _reporting(op: Op) -> Iterator[None]:
    """Protobuf raises TypeError for a value of the wrong kind."""
    try:
        yield
    except (ValueError, TypeError) as fault:
        message = f"'{op.name}' op cannot be exported: {fault}"
        raise error("not-exportable", message, op.location, op=op.name) from None
