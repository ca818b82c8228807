"""A SavedModel's signatures as a module of the tf_saved_model dialect."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflower.dialects import tf_saved_model as saved
from tflower.formats.graph_conventions import CHECKPOINT, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.importer import Contents, resource_type
from tflower.frontends.tensorflow.meta_graph import MetaGraph
from tflower.frontends.tensorflow.program import VARIABLES
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import require_names
from tflower.ir.literals import to_bytes, to_text
from tflower.ir.types import held_type
from tflower.ops.text.hashing import farm_hashes
from tflower.passes.executor_to_functional import executor_to_functional
from tflower.tfcompat.translate.importer.cut import Cut
from tflower.tfcompat.translate.importer.finishing import finish
from tflower.tfcompat.translate.importer.module import ModuleBuilder, as_saved_model
from tflower.tfcompat.translate.importer.options import Feed, GraphOptions


def import_signatures(
    model: MetaGraph,
    keys: Sequence[str] = (),
    *,
    lift_variables: bool,
    upgrade_legacy: bool = False,
) -> Op:
    """With no `keys`, all of them.

    With `lift_variables`, the saved variables become global tensors, and the functions hold plain
    ops. Without, they hold graphs, and an initializer restores the variables.
    """
    require_names(keys, model.signatures, "signature")
    options = GraphOptions(upgrade_legacy=upgrade_legacy, record_original_names=True)
    keys = list(dict.fromkeys(keys or model.signatures))
    importer = _Importer(model, ModuleBuilder(model.program, options, keys), lift_variables)
    for key in keys:
        importer.add_signature(key)
    importer.add_initializers()
    module = finish(importer.builder.finish(), options)
    if lift_variables:
        executor_to_functional(module)
    return as_saved_model(module)


class _Importer:
    def __init__(self, model: MetaGraph, builder: ModuleBuilder, lift_variables: bool) -> None:
        self.builder, self._model, self._lifts = builder, model, lift_variables
        self._globals: dict[Contents, SymbolRef] = {}

    def add_signature(self, key: str) -> None:
        signature, cut = self._model.proto.signature_def[key], Cut(self.builder)
        for name in _by_fingerprint(signature.inputs):
            info = signature.inputs[name]
            self._model.edge(key, name, signature.inputs)
            shape = values.shape(info.tensor_shape) if info.HasField("tensor_shape") else None
            cut.feed(Feed(info.name, shape), {saved.INDEX_PATH: (name,)})
        for name in _by_fingerprint(signature.outputs):
            self._model.edge(key, name, signature.outputs)
            cut.fetch(signature.outputs[name].name, {saved.INDEX_PATH: (name,)})
        cut.build(key, self._nodes(cut), cut.entry_attrs() | {saved.EXPORTED_NAMES: (key,)})

    def add_initializers(self) -> None:
        assets = {
            edge: self._asset(f"__tf_saved_model_asset{number}_{file}", f"assets/{file}")
            for number, (edge, file) in enumerate(self._model.assets().items())
        }
        symbols = []
        if not self._lifts and self._model.proto.HasField("saver_def"):
            saver = self._model.proto.saver_def
            prefix = self._asset("__tf_saved_model_variables", CHECKPOINT)
            files = {Edge.parse(saver.filename_tensor_name): prefix} | assets
            symbols.append(self._initializer(saver.restore_op_name, files, "restore_op"))
        if init_op := self._model.init_op():
            symbols.append(self._initializer(init_op, assets, "init_op"))
        attrs = {"initializers": tuple(symbols)}
        self.builder.module.body.insert(Op(saved.SESSION_INITIALIZER, attrs=attrs))

    def _asset(self, name: str, file: str) -> SymbolRef:
        attrs = {"filename": file, "sym_name": self.builder.names.claim(name)}
        self.builder.module.body.insert(Op(saved.ASSET, attrs=attrs))
        return SymbolRef(attrs["sym_name"])

    def _initializer(self, node: str, files: Mapping[Edge, SymbolRef], kind: str) -> SymbolRef:
        cut, node = Cut(self.builder), Edge.parse(node).node
        for edge, symbol in files.items():
            cut.feed(Feed(str(edge), (), types.string), {saved.BOUND_INPUT: symbol})
        cut.target(node)
        attrs = {
            saved.EXPORTED_NAMES: (f"__tf_saved_model_session_initializer_{node}",),
            saved.INITIALIZER_TYPE: kind,
        }
        cut.build(name := self.builder.names.claim(node), self._nodes(cut), attrs)
        return SymbolRef(name)

    def _nodes(self, cut: Cut) -> list[Message]:
        """Binds an argument to each saved variable among them, if variables are lifted."""
        ordered, handles = cut.ordered_nodes(prune=True), dict[Contents, Value]()
        for node in ordered if self._lifts else ():
            if node.op in VARIABLES and (held := self._model.variables.restored(node)):
                if held not in handles:
                    bound = {saved.BOUND_INPUT: self._global(node, held)}
                    handles[held] = cut.add_argument(resource_type(node, held), bound)
                cut.body.handles[node.name] = handles[held]
        return ordered

    def _global(self, node: Message, held: Contents) -> SymbolRef:
        if held not in self._globals:
            shared = to_text(node.attr["shared_name"].s) if "shared_name" in node.attr else ""
            name = self.builder.names.claim(shared or node.name, "_")
            tensor = saved.global_tensor(name, *held, self._model.program.main.location(node))
            tensor.attrs["type"] = held_type(resource_type(node, held))
            self.builder.module.body.insert(tensor)
            self._globals[held] = SymbolRef(name)
        return self._globals[held]


def _by_fingerprint(tensors: Mapping[str, Message]) -> list[str]:
    """TensorFlow's order, which is meant to stop callers from relying on positions."""
    return sorted(tensors, key=lambda name: int(farm_hashes([to_bytes(name)])[0]))
