"""Questions about the graph of Python objects that TensorFlow 2 saves beside a MetaGraph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from tflower.formats.protos import Message
from tflower.graphdef.graph import Edge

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
