"""A GraphDef, opened for import."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache, partial

from tflower.dialects.op_defs import OpDef
from tflower.dialects.op_rows import row_of
from tflower.formats.protos import Message
from tflower.frontends.tensorflow.graph import NodeIndex
from tflower.frontends.tensorflow.traces import trace_of
from tflower.ir import types
from tflower.ir.attributes import TypedInt
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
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
FEW_OUTPUTS, _MOST_OUTPUTS = 256, 100_000


class GraphWithLibrary:
    """A GraphDef: its main graph and its library."""

    def __init__(
        self, graph_def: Message, debug_info: Message | None = None, op_defs: Iterable[Message] = ()
    ) -> None:
        self._declared = cache(partial(_definition, {op.name: op for op in op_defs}))
        self.versions = graph_def.versions
        self.library = {
            function.signature.name: function for function in graph_def.library.function
        }
        self.gradients = {
            pair.function_name: pair.gradient_func for pair in graph_def.library.gradient
        }
        info = debug_info or graph_def.debug_info
        self._trace = partial(trace_of, info) if info.files else lambda node, function: None
        self.main = NodeIndex(graph_def.node, self.library, "", self._trace, self._declared)
        self._long_lists: dict[tuple[str, str], int] = {}

    def allow_outputs(self, graph: NodeIndex, node: Message, count: int) -> None:
        """A few bytes of a file can ask for any number, so all the large counts share one limit."""
        if count > FEW_OUTPUTS:
            self._long_lists[graph.function, node.name] = count
            if sum(self._long_lists.values()) > _MOST_OUTPUTS:
                message = f"it has {count} outputs, and a model may have {_MOST_OUTPUTS} in all"
                raise error("too-large", message, graph.location(node), op=f"tf.{node.op}")

    def body(self, name: str) -> NodeIndex:
        return NodeIndex(
            self.library[name].node_def, self.library, name, self._trace, self._declared
        )

    def new_module(self) -> Op:
        versions = {
            "bad_consumers": tuple(TypedInt(v, types.i32) for v in self.versions.bad_consumers),
            "min_consumer": TypedInt(self.versions.min_consumer, types.i32),
            "producer": TypedInt(self.versions.producer, types.i32),
        }
        return new_module({"tf.versions": versions})


def _definition(op_defs: Mapping[str, Message], name: str) -> OpDef | None:
    try:
        return OpDef(row_of(op_defs[name]))
    except (KeyError, ValueError):
        return None
