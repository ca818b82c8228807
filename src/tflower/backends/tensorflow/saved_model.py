"""A SavedModel with one graph and a saver, which both of TensorFlow's loaders read."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tflower.backends.tensorflow import pipeline, state
from tflower.backends.tensorflow.export.values import type_number, write_shape
from tflower.backends.tensorflow.main_graph import MainGraph, Node
from tflower.dialects.tf_saved_model import (
    bound_inputs,
    named_inputs,
    named_outputs,
    set_outputs,
    signature_key,
)
from tflower.formats import protos
from tflower.formats.checkpoint_writer import write_checkpoint
from tflower.formats.graph_conventions import CHECKPOINT, INIT_SIGNATURE
from tflower.formats.protos import Message
from tflower.ir.attributes import ShapeAttr
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, error
from tflower.ir.pass_manager import Pass, PassManager
from tflower.ir.symbols import entry_functions
from tflower.ir.types import held_type
from tflower.ops.core.builder import TfBuilder

_PREDICT = "tensorflow/serving/predict"
_DONE = "done"
_CHECKPOINT_V2 = 2
_SHARE_FOR_WEIGHTS = 0.9


def give_outputs(module: Op) -> list[Diagnostic]:
    """TensorFlow runs only what a signature's outputs need, so one with none would do nothing."""
    notes = []
    for function in (f for f in entry_functions(module) if not named_outputs(f)):
        set_outputs(function, {_DONE: TfBuilder.preceding(function.body.terminator).const(True)})
        message = f"the signature '{signature_key(function)}' had no output, so it gives '{_DONE}'"
        notes.append(Diagnostic("output-added", message, severity="note"))
    return notes


def move_constants_to_variables(module: Op) -> None:
    is_large = state.constant_bytes(module) > _SHARE_FOR_WEIGHTS * state.LARGEST_MESSAGE
    state.move_constants_to_variables(module, weights_too=is_large)


OPTIMIZATIONS: list[Pass] = [*pipeline.OPTIMIZATIONS, give_outputs]
_BEFORE_GRAPHS: list[Pass] = [pipeline.forget_facts, move_constants_to_variables]
ALL_PASSES = [*OPTIMIZATIONS, *_BEFORE_GRAPHS, *pipeline.TO_GRAPHS]


def save(module: Op, folder: Path, manager: PassManager) -> Message:
    """Uses up the module, and returns the graph that it wrote."""
    manager.run(module, _BEFORE_GRAPHS)
    saved_model = protos.new("SavedModel", saved_model_schema_version=1)
    meta_graph = saved_model.meta_graphs.add(meta_info_def={"tags": ["serve"]})
    graph, signatures = MainGraph(), entry_functions(module)
    resources = state.State(module, graph)
    outputs = {function: named_outputs(function) for function in signatures}
    manager.run(module, pipeline.TO_GRAPHS)
    with manager.stage("export"):
        for function in signatures:
            signature = meta_graph.signature_def[signature_key(function)]
            _add_signature(graph, resources, function, outputs[function], signature)
        _add_init_op(graph, resources, meta_graph)
        if resources.variables:
            _add_saver(graph, resources.variables, meta_graph)
        meta_graph.graph_def.CopyFrom(graph.to_proto(module))
    with manager.stage("write"):
        if saved_model.ByteSize() > state.LARGEST_MESSAGE:
            raise error("not-exportable", "the graph is over 2 GiB even without its weights")
        (folder / "saved_model.pb").write_bytes(saved_model.SerializeToString(deterministic=True))
        (folder / "variables").mkdir()
        if resources.variables:
            tensors = (
                (handle.name, type_number(value.type), value.array())
                for handle, value in resources.variables
            )
            write_checkpoint(folder / CHECKPOINT, tensors)
    return meta_graph.graph_def


def copy_assets(source: Path, folder: Path) -> None:
    """Every file, since an app may read one that the graph does not, such as a list of labels."""
    for file in sorted([*source.glob("assets/**/*"), *source.glob("assets.extra/**/*")]):
        if not file.resolve().is_relative_to(source.resolve()):
            raise error("bad-file", f"the asset {file} lies outside the model's folder")
        if file.is_file():
            copy = folder / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _add_signature(
    graph: MainGraph, resources: state.State, function: Op, outputs: Iterable[str], proto: Message
) -> None:
    key, proto.method_name = signature_key(function), _PREDICT
    arguments = {x: resources.handle(name, x) for x, name in bound_inputs(function).items()}
    for name, value in named_inputs(function).items():
        node = graph.placeholder(f"{key}_{name}", value)
        arguments[value] = _describe(proto.inputs[name], node)
    values, effects = graph.splice(function, [arguments[x] for x in function.body.arguments])
    for name, value in zip(outputs, values, strict=True):
        node = graph.add(f"{key}/{name}", "Identity", [value], [value.type], after=effects)
        _describe(proto.outputs[name], node)


def _describe(info: Message, node: Node) -> Value:
    info.name, info.dtype = f"{node.name}:0", type_number(node.output.type)
    write_shape(info.tensor_shape, node.output.tensor_type.shape)
    return node.output


def _add_init_op(graph: MainGraph, resources: state.State, meta_graph: Message) -> None:
    node = graph.add("init", "NoOp", after=resources.initializers)
    meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name = node.name
    for path, asset in resources.assets:
        name = bytes(asset).removeprefix(b"assets/").decode()
        _describe(meta_graph.asset_file_def.add(filename=name).tensor_info, path)


def _add_saver(graph: MainGraph, variables: Sequence[state.Variable], meta_graph: Message) -> None:
    def strings(name: str, value: object) -> Value:
        return graph.const(f"save/{name}", Constant.of(np.array(value, object))).output

    default = strings("default_prefix", b"model")
    prefix = graph.add(
        "save/prefix", "PlaceholderWithDefault", [default], [default.type], shape=ShapeAttr(())
    )
    where = [
        prefix.output,
        strings("tensor_names", [handle.name.encode() for handle, _ in variables]),
        strings("shape_and_slices", [b""] * len(variables)),
    ]
    held = [held_type(handle.output.type) or value.type for handle, value in variables]
    restored = graph.add("save/RestoreV2", "RestoreV2", where, held).outputs
    reads, assignments = [], []
    for (handle, _), value in zip(variables, restored, strict=True):
        read = graph.add(f"{handle.name}/Read", "ReadVariableOp", handle.outputs, [value.type])
        assign = graph.add(f"{handle.name}/Assign", "AssignVariableOp", [handle.output, value])
        reads.append(read.output)
        assignments.append(assign.control)
        definition = protos.new(
            "VariableDef",
            variable_name=f"{handle.name}:0",
            initializer_name=assign.name,
            snapshot_name=f"{read.name}:0",
            is_resource=True,
        )
        meta_graph.collection_def["variables"].bytes_list.value.append(
            definition.SerializeToString()
        )
    written = graph.add("save/SaveV2", "SaveV2", [*where, *reads])
    done = graph.add(
        "save/done", "Identity", prefix.outputs, [default.type], after=[written.control]
    )
    saver = meta_graph.saver_def
    saver.filename_tensor_name, saver.save_tensor_name = f"{prefix.name}:0", f"{done.name}:0"
    saver.restore_op_name = graph.add("save/restore_all", "NoOp", after=assignments).name
    saver.version = _CHECKPOINT_V2
