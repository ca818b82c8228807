"""A SavedModel folder, of TensorFlow 1 or 2."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from tflower.formats import FormatError, protos
from tflower.formats.protos import Message
from tflower.graphdef import values
from tflower.graphdef.graph import Edge
from tflower.graphdef.importer import Entry, Program, import_entries, output_type
from tflower.graphdef.resources import Resources, asset
from tflower.graphdef.variables import SavedVariables
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, listed, suggestion
from tflower.ir.types import TensorType
from tflower.ops.tables import Asset

FILE_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_INIT_SIGNATURE, _TRAIN_SIGNATURE = "__saved_model_init_op", "__saved_model_train_op"
_ASSET_COLLECTION = "saved_model_assets"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


class SavedModel:
    format = "SavedModel"

    def __init__(self, file: Path, tags: Sequence[str] = ()) -> None:
        with values.file_errors():
            self._meta_graph = _choose(protos.read("SavedModel", file).meta_graphs, tags, file)
        self.program = Program(self._meta_graph.graph_def, _debug_info(file.parent))
        self.signatures = sorted(
            set(self._meta_graph.signature_def) - {_INIT_SIGNATURE, _TRAIN_SIGNATURE}
        )
        if not self.signatures:
            hint = "save it again with tf.saved_model.save(model, path, signatures=...)"
            raise error("no-signatures", f"{file.parent} has no signatures", hint=hint)
        checkpoint = file.parent / "variables/variables"
        restored = SavedVariables(self.program, self._meta_graph, checkpoint).restored
        init_ops = filter(None, [self._init_op()])
        self._resources = Resources(self.program, init_ops, restored, self._assets(file.parent))

    def import_module(
        self, signatures: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Op:
        """`inputs` come first among a signature's inputs; `outputs`, if any, are all it keeps."""
        entries = [self._entry(key, inputs, outputs) for key in signatures]
        offered = [
            name for key in signatures for name in self._meta_graph.signature_def[key].outputs
        ]
        for name in (name for name in outputs if name not in offered):
            hint = suggestion(name, sorted(set(offered)), "outputs")
            raise error("unknown-name", f"there is no output '{name}'", hint=hint)
        return import_entries(
            self.program, [e for e in entries if e.outputs], self._resources.contents
        )

    def _entry(self, key: str, first: Sequence[str], outputs: Sequence[str]) -> Entry:
        signature = self._meta_graph.signature_def[key]
        inputs = {}
        for name in dict.fromkeys(
            [*(n for n in first if n in signature.inputs), *sorted(signature.inputs)]
        ):
            edge = self._edge(key, name, signature.inputs)
            declared = output_type(self.program, self.program.main, edge)
            info = signature.inputs[name]
            stated = TensorType(values.shape(info.tensor_shape), declared.element)
            is_usable = info.HasField("tensor_shape") and declared.admits(stated.shape)
            inputs[name] = edge, declared.refined(stated) if is_usable else declared
        kept = (
            [name for name in outputs if name in signature.outputs]
            if outputs
            else sorted(signature.outputs)
        )
        return Entry(
            key,
            inputs,
            {name: self._edge(key, name, signature.outputs) for name in kept},
            finished=self._resources.table_fillers,
        )

    def _edge(self, key: str, name: str, tensors: Mapping[str, Message]) -> Edge:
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

    def _assets(self, folder: Path) -> dict[Edge, Asset]:
        """The tensors that are fed the name of a file in the model's assets folder."""
        files = list(self._meta_graph.asset_file_def)
        if not files and _ASSET_COLLECTION in self._meta_graph.collection_def:
            with values.file_errors():
                packed = self._meta_graph.collection_def[_ASSET_COLLECTION].any_list.value
                files = [protos.from_bytes("AssetFileDef", item.value, folder) for item in packed]
        return {Edge.parse(file.tensor_info.name): asset(folder, file.filename) for file in files}

    def _init_op(self) -> str | None:
        meta_graph = self._meta_graph
        if _INIT_SIGNATURE in meta_graph.signature_def:
            return Edge.parse(
                meta_graph.signature_def[_INIT_SIGNATURE].outputs[_INIT_SIGNATURE].name
            ).node
        for name in _INIT_COLLECTIONS:
            if name in meta_graph.collection_def:
                return next(
                    (Edge.parse(n).node for n in meta_graph.collection_def[name].node_list.value),
                    None,
                )
        return None


def _debug_info(folder: Path) -> Message | None:
    """It only adds source lines to errors, so a damaged one does not stop a model."""
    file = folder / "debug/saved_model_debug_info.pb"
    try:
        return protos.read("GraphDebugInfo", file) if file.is_file() else None
    except FormatError:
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
