"""Gives signatures to a SavedModel that has none, from the functions of its root object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import object_graph
from tflower.ir.names import Names

_CALL = "__call__"
_BOOKKEEPING = ("_", "call_and_return", "trace_")


def add_function_signatures(meta_graph: Message) -> dict[str, str]:
    """As `tf.saved_model.save` would have: placeholders and a call, in the main graph.

    Returns the name of each signature's call.
    """
    objects = meta_graph.object_graph_def
    library = {f.signature.name: f.signature for f in meta_graph.graph_def.library.function}
    adder = _Adder(meta_graph)
    for child in objects.nodes[0].children if objects.nodes else ():
        name = child.local_name
        if (name.startswith(_BOOKKEEPING) and name != _CALL) or child.node_id >= len(objects.nodes):
            continue
        traces = objects.nodes[child.node_id].function.concrete_functions
        usable = [
            x for x in traces if x in library and _is_inference(objects.concrete_functions[x])
        ]
        if usable:
            key = DEFAULT_SIGNATURE if name == _CALL else name
            adder.add(key, library[usable[0]], objects.concrete_functions[usable[0]])
    return adder.calls


def _is_inference(concrete: Message) -> bool:
    """A function is traced once for each value of a flag, and `training` is the usual one."""
    leaves = object_graph.leaves(concrete.canonicalized_input_signature)
    return not any(leaf.bool_value for _, leaf in leaves)


def _tensors(structure: Message) -> list[tuple[str, Message]]:
    """Each with its innermost key, if it has one."""
    return [
        (next((key for key in path[::-1] if isinstance(key, str)), ""), leaf.tensor_spec_value)
        for path, leaf in object_graph.leaves(structure)
        if leaf.HasField("tensor_spec_value")
    ]


class _Adder:
    def __init__(self, meta_graph: Message) -> None:
        self._meta_graph, self._objects = meta_graph, meta_graph.object_graph_def
        self._nodes = meta_graph.graph_def.node
        self._names = Names(node.name for node in self._nodes)
        self._captured = dict(self._known_captures())
        self.calls: dict[str, str] = {}

    def _known_captures(self) -> Iterator[tuple[int, str]]:
        """The tensor that stands for each object, where a constant or another call shows it."""
        for number, saved in enumerate(self._objects.nodes):
            if saved.HasField("constant"):
                yield number, saved.constant.operation
        for edge, number in object_graph.captures(self._meta_graph):
            yield number, str(edge)

    def add(self, key: str, function: Message, concrete: Message) -> None:
        """Leaves out a function that takes sparse tensors, or captures what cannot be found."""
        inputs, outputs = map(
            _tensors, (concrete.canonicalized_input_signature, concrete.output_signature)
        )
        captured = list(map(self._capture, concrete.bound_inputs))
        takes_all = len(inputs) + len(captured) == len(function.input_arg)
        gives_all = len(outputs) == len(function.output_arg)
        if not ((outputs or function.control_output) and all(captured) and takes_all and gives_all):
            return
        signature, fed, names = self._meta_graph.signature_def[key], [], Names(first=1)
        for (name, spec), arg in zip(inputs, function.input_arg, strict=False):
            name = names.claim(name or spec.name or arg.name, "_")
            attrs = {"dtype": {"type": spec.dtype}, "shape": {"shape": spec.shape}}
            fed.append(self._node(f"{key}_{name}", "Placeholder", (), attrs))
            signature.inputs[name].name = fed[-1]
        attrs = {
            "f": {"func": {"name": function.name}},
            "Tin": {"list": {"type": [arg.type for arg in function.input_arg]}},
            "Tout": {"list": {"type": [arg.type for arg in function.output_arg]}},
        }
        call = self._node(key, "StatefulPartitionedCall", [*fed, *captured], attrs)
        self.calls[key], names = call, Names(first=1)
        for port, (name, _) in enumerate(outputs):
            signature.outputs[names.claim(name or f"output_{port}", "_")].name = f"{call}:{port}"

    def _capture(self, number: int) -> str:
        nodes = self._objects.nodes
        if number not in self._captured and 0 <= number < len(nodes):
            if not nodes[number].HasField("variable"):
                return ""
            variable = nodes[number].variable
            name, attrs = variable.name or "Variable", object_graph.handle_attrs(variable)
            self._captured[number] = self._node(name, "VarHandleOp", (), attrs)
        return self._captured.get(number, "")

    def _node(self, name: str, op: str, inputs: Sequence[str], attrs: Mapping[str, object]) -> str:
        return str(
            self._nodes.add(name=self._names.claim(name, "_"), op=op, input=inputs, attr=attrs).name
        )
