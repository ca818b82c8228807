"""Questions about the graph of Python objects that TensorFlow 2 saves beside a MetaGraph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message

IndexPath: TypeAlias = tuple[int | str, ...]


def captures(meta_graph: Message) -> Iterator[tuple[Edge, int]]:
    """The main graph's tensors that stand for objects, each with its object's number.

    A call's last inputs are the objects that its function captured.
    """
    functions = meta_graph.object_graph_def.concrete_functions
    for node in meta_graph.graph_def.node:
        if "f" in node.attr and (function := functions.get(node.attr["f"].func.name)):
            inputs = [Edge.parse(text) for text in node.input if not text.startswith("^")]
            yield from zip(inputs[::-1], function.bound_inputs[::-1], strict=False)


def signature_calls(meta_graph: Message) -> dict[str, str]:
    """By signature: the node of the main graph that calls its function."""
    objects = meta_graph.object_graph_def.nodes

    def children(parents: Iterable[Message]) -> Iterator[tuple[str, Message]]:
        links = (link for parent in parents for link in parent.children)
        return ((x.local_name, objects[x.node_id]) for x in links if 0 <= x.node_id < len(objects))

    nodes = meta_graph.graph_def.node
    calls = {node.attr["f"].func.name: node.name for node in nodes if "f" in node.attr}
    listings = (child for name, child in children(objects[:1]) if name == "signatures")
    functions = {k: x.bare_concrete_function.concrete_function_name for k, x in children(listings)}
    return {key: calls[function] for key, function in functions.items() if function in calls}


def leaves(value: Message, path: IndexPath = ()) -> Iterator[tuple[IndexPath, Message]]:
    """Of a nest of Python's, each with its place, in the order that TensorFlow flattens them."""
    match kind := value.WhichOneof("kind"):
        case "dict_value":
            for key, item in sorted(value.dict_value.fields.items()):
                yield from leaves(item, (*path, key))
        case "tuple_value" | "list_value":
            for index, item in enumerate(getattr(value, kind).values):
                yield from leaves(item, (*path, index))
        case "named_tuple_value":
            for pair in value.named_tuple_value.values:
                yield from leaves(pair.value, (*path, pair.key))
        case _:
            yield path, value


def handle_attrs(variable: Message) -> dict[str, object]:
    """Those of the VarHandleOp node for a saved variable."""
    return {"dtype": {"type": variable.dtype}, "shape": {"shape": variable.shape}}
