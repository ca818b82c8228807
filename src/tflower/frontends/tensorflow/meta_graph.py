"""One MetaGraph of a SavedModel folder: its graph, signatures, variables, assets and init op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from tflower.formats import protos
from tflower.formats.graph_conventions import CHECKPOINT, CONTROL_PORT, INIT_SIGNATURE, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import object_graph
from tflower.frontends.tensorflow.callables import add_function_signatures
from tflower.frontends.tensorflow.program import GraphWithLibrary
from tflower.frontends.tensorflow.variables import SavedVariables
from tflower.ir.diagnostics import Error, error, listed

_TRAIN_SIGNATURE = "__saved_model_train_op"
_ASSET_COLLECTION = "saved_model_assets"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


class MetaGraph:
    def __init__(self, file: Path, tags: Sequence[str] = (), callables: bool = False) -> None:
        """With `callables`, a model that has no signatures offers its functions instead."""
        self.proto = _choose(protos.read("SavedModel", file).meta_graphs, tags, file)
        self._added_calls: dict[str, str] = {}
        if callables and set(self.proto.signature_def) <= {INIT_SIGNATURE, _TRAIN_SIGNATURE}:
            self._added_calls = add_function_signatures(self.proto)
        self.folder = file.parent
        self.program = GraphWithLibrary(
            self.proto.graph_def,
            _debug_info(self.folder),
            self.proto.meta_info_def.stripped_op_list.op,
        )
        self.signatures = sorted(set(self.proto.signature_def) - {INIT_SIGNATURE, _TRAIN_SIGNATURE})
        self.variables = SavedVariables(self.program, self.proto, self.folder / CHECKPOINT)

    def edge(self, key: str, name: str, tensors: Mapping[str, Message]) -> Edge:
        if tensors[name].WhichOneof("encoding") != "name":
            raise error(
                "unsupported-signature",
                f"'{name}' in signature '{key}' is a sparse or ragged tensor",
                hint="export a signature that takes and returns its dense parts",
            )
        edge = Edge.parse(tensors[name].name)
        if edge.node not in self.program.main.nodes:
            raise error("bad-graph", f"signature '{key}' names the missing node '{edge.node}'")
        return edge

    def effects(self, key: str) -> list[Edge]:
        """What a signature with no outputs runs. Only TensorFlow 2's object graph tells that."""
        if self.proto.signature_def[key].outputs:
            return []
        call = (self._added_calls or object_graph.signature_calls(self.proto)).get(key)
        return [] if call is None else [Edge(call, CONTROL_PORT)]

    def assets(self) -> dict[Edge, str]:
        """The tensors that are fed the name of a file in the model's assets folder."""
        files = list(self.proto.asset_file_def)
        if not files and _ASSET_COLLECTION in self.proto.collection_def:
            packed = self.proto.collection_def[_ASSET_COLLECTION].any_list.value
            files = [protos.from_bytes("AssetFileDef", item.value, self.folder) for item in packed]
        return {Edge.parse(file.tensor_info.name): file.filename for file in files}

    def init_op(self) -> str | None:
        signatures, collections = self.proto.signature_def, self.proto.collection_def
        if INIT_SIGNATURE in signatures:
            return Edge.parse(signatures[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name).node
        for name in _INIT_COLLECTIONS:
            if name in collections:
                return next((Edge.parse(n).node for n in collections[name].node_list.value), None)
        return None


def _debug_info(folder: Path) -> Message | None:
    """It only adds source lines to errors, so a damaged one does not stop a model."""
    file = folder / "debug/saved_model_debug_info.pb"
    try:
        return protos.read("GraphDebugInfo", file) if file.is_file() else None
    except Error:
        return None


def _choose(meta_graphs: Sequence[Message], tags: Sequence[str], file: Path) -> Message:
    if not meta_graphs or not all(meta_graph.graph_def.node for meta_graph in meta_graphs):
        hint = "if it is a frozen graph, give the file another name"
        raise error("bad-file", f"{file} is not a SavedModel: it holds no graph", hint=hint)
    if not tags and len(meta_graphs) == 1:
        return meta_graphs[0]
    for meta_graph in meta_graphs:
        if set(meta_graph.meta_info_def.tags) == set(tags or ["serve"]):
            return meta_graph
    choices = listed(",".join(meta_graph.meta_info_def.tags) for meta_graph in meta_graphs)
    message = f"no graph has the tags '{','.join(tags or ['serve'])}'"
    raise error("unknown-name", message, hint=f"choose with --tags among: {choices}")
