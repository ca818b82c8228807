"""A GraphDef file: the user names its inputs and outputs, or they are evident."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from tflower.dialects.op_defs import op_def
from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE
from tflower.formats import protos
from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.importer import Contents, Entry, import_entries
from tflower.frontends.tensorflow.nodes import output_type
from tflower.frontends.tensorflow.program import PLACEHOLDERS, GraphWithLibrary
from tflower.frontends.tensorflow.resources import TABLE_FILLERS, Resources
from tflower.frontends.tensorflow.source import TensorFlowSource
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, error, listed
from tflower.ir.names import ENTRY_FUNCTION
from tflower.ir.types import TensorType
from tflower.ops.media.detection import DETECTION_CODE

_MOST_EVIDENT_OUTPUTS = 8
_NOT_OUTPUTS = {"Const", *PLACEHOLDERS, "PlaceholderWithDefault"}
_BOOKKEEPING = (
    "Summary", "Switch", "IteratorToStringHandle", "IsVariableInitialized", "VarIsInitializedOp",
    "ReadVariableOp",
)  # fmt: skip
_NAMING = "a text graph must end in .pbtxt, a gzipped one in .gz; give a SavedModel by its folder"


class FrozenGraph(TensorFlowSource):
    format = "GraphDef"
    signatures = (DEFAULT_SIGNATURE,)
    is_bare_graph = True

    def __init__(self, path: Path) -> None:
        try:
            graph_def = protos.read("GraphDef", path)
        except Error as failure:
            [fault] = failure.diagnostics
            raise error(fault.code, fault.message, hint=fault.hint or _NAMING) from None
        self._open(graph_def, path, lambda node: None)

    def _open(
        self, graph_def: Message, path: Path, restored: Callable[[Message], Contents | None]
    ) -> None:
        if not graph_def.node or not all(node.op for node in graph_def.node):
            if not path.stat().st_size:
                raise error("bad-file", f"{path} is empty")
            raise error("bad-file", f"{path} is not a {self.format}: it holds no graph")
        self.graph_def, self.program = graph_def, GraphWithLibrary(graph_def)
        # A frozen graph keeps the ops that fill its tables, though nothing says to run them.
        fillers = (node.name for node in graph_def.node if node.op.startswith(TABLE_FILLERS))
        self._resources = Resources(self.program, fillers, restored)

    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        """`inputs` may be any tensors; the placeholders that the outputs still need follow them."""
        graph = self.program.main
        fed = {name: graph.find(name) for name in inputs}
        if len(set(fed.values())) < len(fed):
            raise error("bad-input", f"two of the inputs {listed(fed)} are the same tensor")
        fetched = {name: graph.find(name) for name in outputs or self._evident_outputs()}
        needed = graph.ancestors(fetched.values(), set(fed.values()))
        fed |= {
            name: Edge(name, 0) for name in sorted(needed) if graph.nodes[name].op in PLACEHOLDERS
        }
        names = {"control_outputs": "", "inputs": ",".join(fed), "outputs": ",".join(fetched)}
        typed = {name: (edge, self._input_type(edge)) for name, edge in fed.items()}
        fillers = self._resources.table_fillers
        entry = Entry(DEFAULT_SIGNATURE, typed, fetched, {ENTRY_FUNCTION: names}, finished=fillers)
        return import_entries(self.program, [entry], self._resources.contents, islands)

    def _input_type(self, edge: Edge) -> TensorType:
        type = output_type(self.program, self.program.main, edge)
        recorded = self.program.main.nodes[edge.node].attr.get("_output_shapes")
        if type.shape is None and recorded is not None and edge.port < len(recorded.list.shape):
            return type.with_shape(values.shape(recorded.list.shape[edge.port]))
        return type

    def _evident_outputs(self) -> list[str]:
        """The results that nothing consumes, unless the graph also trains."""
        graph = self.program.main
        ends = [name for name in graph.nodes if not graph.consumers(name) and self._is_result(name)]
        trains = any("Apply" in node.op or "Grad" in node.op[-6:] for node in graph.nodes.values())
        if not ends or trains or len(ends) > _MOST_EVIDENT_OUTPUTS:
            forward = [name for name in ends if "gradients" not in name] or list(graph.nodes)[-3:]
            hint = f"name them with --output; candidates are {listed(forward)}"
            raise error(
                "no-outputs", "it is not evident which nodes are the graph's outputs", hint=hint
            )
        # A detector's results are of no use apart.
        detectors = (name for name in ends if graph.nodes[name].op == DETECTION_CODE)
        return sorted([*ends, *(f"{name}:{port}" for name in detectors for port in (1, 2, 3))])

    def _is_result(self, name: str) -> bool:
        graph = self.program.main
        op, source = graph.nodes[name].op, graph.inputs(name)[:1]
        if op == "Identity" and source and source[0].node in graph.nodes:
            op = graph.nodes[source[0].node].op
            # Inside a scope, it is an unused weight or a saver's leftover.
            if op in _NOT_OUTPUTS:
                return "/" not in name
        if (definition := op_def(op)) is None:
            return True
        is_bookkeeping = op.endswith(_BOOKKEEPING) or any(arg.is_ref for arg in definition.outputs)
        return bool(definition.outputs) and op not in _NOT_OUTPUTS and not is_bookkeeping
