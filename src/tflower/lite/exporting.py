"""Saves the caller's live TensorFlow objects, with the TensorFlow that made them."""

from __future__ import annotations

import contextlib
import importlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tflower.api.model import Model, load, selection_of
from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE, named_inputs
from tflower.frontends.keras.live import package_of
from tflower.frontends.keras.source import KerasModel
from tflower.ir.symbols import entry_functions


def keras_model(model: Any, custom_objects: Mapping[str, Any] | None, folder: Path) -> Model:
    keras = package_of(model)
    if not hasattr(model, "export") or (keras and keras.backend.backend() != "tensorflow"):
        selection = selection_of(load(model, custom_objects=custom_objects))
        names = selection.source.declared_inputs if isinstance(selection.source, KerasModel) else []
        return Model(replace(selection, shapes=dict.fromkeys(names)))
    with contextlib.redirect_stdout(io.StringIO()):  # It would describe a folder that will be gone.
        model.export(str(folder))
    names = [tensor.name for tensor in getattr(model, "inputs", None) or ()]
    return _in_order(folder, [DEFAULT_SIGNATURE], names)


def concrete_functions(functions: Sequence[Any], root: Any, folder: Path) -> Model:
    tf = importlib.import_module("tensorflow")
    if root is None:
        root = tf.Module()
        root.captured = [variable for function in functions for variable in function.variables]
    keys = [function.graph.name for function in functions]
    signatures = dict(zip(keys if len(keys) > 1 else [DEFAULT_SIGNATURE], functions, strict=True))
    tf.saved_model.save(root, str(folder), signatures=signatures)
    specs = tf.nest.flatten(functions[0].structured_input_signature)
    return _in_order(folder, list(signatures), [getattr(spec, "name", "") for spec in specs])


def session(running: Any, inputs: Sequence[Any], outputs: Sequence[Any], folder: Path) -> Model:
    tools = importlib.import_module("tensorflow").compat.v1.graph_util
    nodes = [tensor.op.name for tensor in outputs]
    graph_def = tools.convert_variables_to_constants(running, running.graph_def, nodes)
    (file := folder / "frozen.pb").write_bytes(graph_def.SerializeToString())
    fed, fetched = ([x.name.removesuffix(":0") for x in side] for side in (inputs, outputs))
    return load(file, inputs=fed, outputs=fetched)


def _in_order(folder: Path, signatures: Sequence[str], names: Sequence[str]) -> Model:
    """A script feeds inputs, and calibration data, in the order in which it declared them."""
    module = selection_of(load(folder, signatures=signatures[:1])).import_module()
    offered = named_inputs(entry_functions(module)[0])
    return load(folder, signatures=signatures, inputs=[name for name in names if name in offered])
