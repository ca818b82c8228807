"""What only differentiation needs of a SavedModel: custom gradients, and what is trainable."""

from __future__ import annotations

import copy

from tflower.dialects import gradient_marks as custom
from tflower.formats import protos
from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import object_graph
from tflower.frontends.tensorflow.program import GraphWithLibrary

_HANDLES = [protos.data_type_number(name) for name in ("DT_RESOURCE", "DT_VARIANT")]


def trainable_variables(meta_graph: Message) -> set[str] | None:
    """The names of their nodes, or None if the model does not say."""
    objects = meta_graph.object_graph_def
    if not objects.nodes:
        if (listing := meta_graph.collection_def.get("trainable_variables")) is None:
            return None
        definitions = [
            protos.from_bytes("VariableDef", data, "the list of trainable variables")
            for data in listing.bytes_list.value
        ]
        return {Edge.parse(definition.variable_name).node for definition in definitions}
    numbers = {number for number, node in enumerate(objects.nodes) if node.variable.trainable}
    return {edge.node for edge, number in object_graph.captures(meta_graph) if number in numbers}


def with_custom_gradients(meta_graph: Message, program: GraphWithLibrary) -> GraphWithLibrary:
    """A copy in which an IdentityN names its gradient function, and takes what that captured."""
    registered = meta_graph.graph_def.library.registered_gradients
    functions = {pair.registered_op_type.encode(): pair.gradient_func for pair in registered}
    if not functions:
        return program
    changed = copy.copy(program)
    changed.library = library = copy.deepcopy(program.library)
    for owner in library.values():
        for node in owner.node_def:
            is_marked = node.op == "IdentityN" and custom.MARK in node.attr
            if is_marked and (name := functions.get(node.attr[custom.MARK].s)) in library:
                _attach(meta_graph.object_graph_def, owner, node, library[name])
    return changed


def _attach(objects: Message, owner: Message, node: Message, gradient: Message) -> None:
    """Does nothing unless the gradient is of dense tensors, and captures only from `owner`."""
    signature, dtypes = gradient.signature, node.attr["T"].list.type
    if (saved := objects.concrete_functions.get(signature.name)) is None:
        return
    numbers = [number for number in saved.bound_inputs if 0 <= number < len(objects.nodes)]
    captured = [objects.nodes[number].captured_tensor for number in numbers]
    results = saved.output_signature.list_value.values
    receivers = [index for index, item in enumerate(results) if not item.HasField("none_value")]
    if (
        any(tensor.concrete_function != owner.signature.name for tensor in captured)
        or any(arg.type in _HANDLES for arg in signature.input_arg)
        or len(signature.input_arg) != len(dtypes) + len(captured)
        or (len(results), len(receivers)) != (len(dtypes), len(signature.output_arg))
        or not all(results[index].HasField("tensor_spec_value") for index in receivers)
    ):
        return
    node.input[len(dtypes) : len(dtypes)] = [tensor.name for tensor in captured]
    dtypes.extend(arg.type for arg in signature.input_arg[len(dtypes) :])
    node.attr.pop("_output_shapes", None)
    node.attr[custom.FUNCTION].func.name = signature.name
    node.attr[custom.RECEIVERS].list.i[:] = receivers
    node.attr[custom.CAPTURES].i = len(captured)
