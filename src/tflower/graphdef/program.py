"""A GraphDef, opened for import."""

from __future__ import annotations

from functools import partial

from tflower.formats.protos import Message
from tflower.graphdef.graph import Graph
from tflower.graphdef.traces import trace_of
from tflower.ir import types
from tflower.ir.attributes import TypedInt
from tflower.ir.core import Op
from tflower.ir.symbols import new_module

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
VARIABLES = ("VarHandleOp", "Variable", "VariableV2")
TABLES = (
    "HashTable",
    "HashTableV2",
    "MutableHashTable",
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
)


class Program:
    """A GraphDef: its main graph and its library."""

    def __init__(self, graph_def: Message, debug_info: Message | None = None) -> None:
        self.versions = graph_def.versions
        self.library = {
            function.signature.name: function for function in graph_def.library.function
        }
        self.gradients = {
            pair.function_name: pair.gradient_func for pair in graph_def.library.gradient
        }
        info = debug_info or graph_def.debug_info
        self._trace = partial(trace_of, info) if info.files else lambda node, function: None
        self.main = Graph(graph_def.node, self.library, "", self._trace)

    def body(self, name: str) -> Graph:
        return Graph(self.library[name].node_def, self.library, name, self._trace)

    def new_module(self) -> Op:
        versions = {
            "bad_consumers": tuple(TypedInt(v, types.i32) for v in self.versions.bad_consumers),
            "min_consumer": TypedInt(self.versions.min_consumer, types.i32),
            "producer": TypedInt(self.versions.producer, types.i32),
        }
        return new_module({"tf.versions": versions})
