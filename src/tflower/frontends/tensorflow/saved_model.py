"""A SavedModel folder, of TensorFlow 1 or 2."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from tflower.frontends.tensorflow import training_facts, values
from tflower.frontends.tensorflow.importer import Entry, import_entries
from tflower.frontends.tensorflow.meta_graph import MetaGraph
from tflower.frontends.tensorflow.nodes import output_type
from tflower.frontends.tensorflow.resources import Resources, asset
from tflower.frontends.tensorflow.source import TensorFlowSource
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, require_names
from tflower.ir.types import TensorType
from tflower.runtimes.runtime import Runtime

FILE_NAMES = ("saved_model.pb", "saved_model.pbtxt")


class SavedModel(TensorFlowSource):
    format = "SavedModel"

    def __init__(self, file: Path, tags: Sequence[str] = ()) -> None:
        self._saved = saved = MetaGraph(file, tags, callables=True)
        self.meta_graph, self.program = saved.proto, saved.program
        self.signatures = [
            key
            for key in saved.signatures
            if saved.proto.signature_def[key].outputs or saved.effects(key)
        ]
        if not self.signatures:
            hint = "save it again with tf.saved_model.save(model, path, signatures=...)"
            raise error("no-signatures", f"{file.parent} has no signatures or functions", hint=hint)
        assets = {edge: asset(saved.folder, name) for edge, name in saved.assets().items()}
        init_ops = filter(None, [saved.init_op()])
        self._resources = Resources(self.program, init_ops, saved.variables.restored, assets)

    @classmethod
    def open(cls, path: Path, tags: Sequence[str]) -> SavedModel:
        return cls(path, tags)

    def reference(self) -> Runtime | None:
        graphs = [self.program.main.nodes.values()]
        graphs += (function.node_def for function in self.program.library.values())
        return self._with_modules_on_xla(f"tf.{node.op}" for nodes in graphs for node in nodes)

    def named_ends(self, signatures: Sequence[str]) -> tuple[list[str], list[str]]:
        chosen = [self.meta_graph.signature_def[key] for key in signatures]
        inputs = sorted({name for signature in chosen for name in signature.inputs})
        return inputs, sorted({name for signature in chosen for name in signature.outputs})

    def trainable_variables(self) -> set[str] | None:
        return training_facts.trainable_variables(self.meta_graph)

    def with_custom_gradients(self) -> Self:
        changed = copy.copy(self)
        changed.program = training_facts.with_custom_gradients(self.meta_graph, self.program)
        return changed

    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        """`inputs` come first among a signature's inputs; `outputs`, if any, are all it keeps."""
        entries = [self._entry(key, inputs, outputs) for key in signatures]
        offered = [
            name for key in signatures for name in self.meta_graph.signature_def[key].outputs
        ]
        require_names(outputs, sorted(set(offered)), "output")
        entries = [entry for entry in entries if entry.outputs or entry.targets]
        return import_entries(self.program, entries, self._resources.contents, islands)

    def _entry(self, key: str, first: Sequence[str], outputs: Sequence[str]) -> Entry:
        signature = self.meta_graph.signature_def[key]
        inputs = {}
        for name in dict.fromkeys(
            [*(n for n in first if n in signature.inputs), *sorted(signature.inputs)]
        ):
            edge = self._saved.edge(key, name, signature.inputs)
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
            {name: self._saved.edge(key, name, signature.outputs) for name in kept},
            targets=() if outputs else self._saved.effects(key),
            finished=self._resources.table_fillers,
        )
