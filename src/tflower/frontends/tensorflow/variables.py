"""Finds each variable's value in a SavedModel's checkpoint, without running the restore op."""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflower.formats import protos
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.formats.tensor_bundle import Checkpoint
from tflower.frontends.tensorflow import object_graph, values
from tflower.frontends.tensorflow.graph import NodeIndex
from tflower.frontends.tensorflow.importer import Contents
from tflower.frontends.tensorflow.program import TABLES, GraphWithLibrary
from tflower.ir.constants import Constant
from tflower.ir.diagnostics import error
from tflower.ir.types import Array, TensorType

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_CALLS = ("StatefulPartitionedCall", "PartitionedCall")
_ASSIGNMENTS = ("Assign", "AssignVariableOp", "LookupTableImport", "LookupTableImportV2")
_PASS_THROUGH = ("Identity", "Reshape")


class _Saved(NamedTuple):
    key: str
    part: str = ""
    """For one part of a partitioned variable: the full shape, then extents, as `10 4 0,5:-`."""


class SavedVariables:
    def __init__(self, program: GraphWithLibrary, meta_graph: Message, prefix: Path) -> None:
        self._program, self._meta_graph, self._prefix = program, meta_graph, prefix
        self._constants: dict[_Saved, Constant] = {}

    def restored(self, node: Message) -> Contents | None:
        """What the checkpoint has for a variable or a table, if anything."""
        if node.op in TABLES:
            held = [
                self._constant(node, x) for x in reversed(self._by_restore_op.get(node.name, ()))
            ]
            return Contents(*held) if held else None
        parts = self._by_object_graph.get(node.name) or self._by_restore_op.get(node.name, ())
        for saved in (saved for saved in parts if saved not in self._constants):
            self._constants[saved] = self._constant(node, saved)
        return Contents(self._constants[parts[0]]) if parts else None

    def of_object(self, number: int) -> Constant:
        """The value of a variable in TensorFlow 2's graph of objects."""
        variable = self._meta_graph.object_graph_def.nodes[number].variable
        attr = object_graph.handle_attrs(variable)
        node = protos.new("NodeDef", name=variable.name, op="VarHandleOp", attr=attr)
        if number not in self._object_keys:
            message = f"the checkpoint has no value for the variable '{variable.name}'"
            raise error("bad-checkpoint", message)
        return self._constant(node, _Saved(self._object_keys[number]))

    @functools.cached_property
    def _checkpoint(self) -> Checkpoint:
        if not Path(f"{self._prefix}.index").is_file():
            message = f"the model has variables, but {self._prefix}.index is missing"
            raise error("bad-checkpoint", message, hint="copy all of the model's files")
        return Checkpoint(self._prefix)

    def _constant(self, node: Message, saved: _Saved) -> Constant:
        try:
            return self._described(node, saved)
        except (ValueError, IndexError) as fault:
            why = f"it cannot be restored as the graph describes: {fault}"
            raise self._program.main.malformed(node, why) from None

    def _described(self, node: Message, saved: _Saved) -> Constant:
        checkpoint, location = self._checkpoint, self._program.main.location(node)
        hint = "the variables folder belongs to another model"
        if saved.key not in checkpoint:
            raise error(
                "bad-checkpoint", f"the checkpoint has no '{saved.key}'", location, hint=hint
            )
        entry = checkpoint.entry(saved.key)
        dtype, part = values.data_type(entry.dtype), _extents(saved.part)
        sizes = [dim.size for dim in entry.shape.dim]
        if part:
            sizes = [len(range(size)[extent]) for size, extent in zip(sizes, part, strict=True)]
        declared = type = TensorType(sizes, dtype)
        if node.op not in TABLES:
            declared = TensorType(
                values.shape(node.attr["shape"].shape), values.data_type(node.attr["dtype"].type)
            )
        # A saver may reshape. Old reference variables write an unknown shape as a scalar.
        if declared.is_static and math.prod(declared.shape or ()) == math.prod(sizes):
            type = TensorType(declared.shape or sizes, dtype)
        if dtype is not declared.dtype or (declared.shape and not declared.admits(type.shape)):
            message = f"the checkpoint holds {type} for a variable of {declared}"
            raise error("bad-checkpoint", message, location, hint=hint)

        def read() -> Array:
            return checkpoint.read(saved.key, dtype.numpy)[(*part, ...)].reshape(type.shape)  # type: ignore[arg-type]

        return Constant(type, read)

    @functools.cached_property
    def _object_keys(self) -> dict[int, str]:
        objects = self._meta_graph.object_graph_def
        if not objects.nodes or _OBJECT_GRAPH_KEY not in self._checkpoint:
            return {}
        data = self._checkpoint.read(_OBJECT_GRAPH_KEY, np.dtype(object)).item()
        return _pair(
            objects.nodes, protos.from_bytes("TrackableObjectGraph", data, self._prefix).nodes
        )

    @functools.cached_property
    def _by_object_graph(self) -> dict[str, tuple[_Saved, ...]]:
        keys, captures = self._object_keys, object_graph.captures(self._meta_graph)
        return {edge.node: (_Saved(keys[number]),) for edge, number in captures if number in keys}

    @functools.cached_property
    def _by_restore_op(self) -> dict[str, tuple[_Saved, ...]]:
        graph = self._program.main
        needed = graph.ancestors([Edge.parse(self._meta_graph.saver_def.restore_op_name)])
        return dict(self._restores(graph, needed, {name: name for name in graph.nodes}, ()))

    def _restores(
        self,
        graph: NodeIndex,
        names: Iterable[str],
        outer: Mapping[str, str],
        callers: tuple[str, ...],
    ) -> Iterator[tuple[str, tuple[_Saved, ...]]]:
        """`outer` maps a name in `graph` to the node of the main graph that it stands for."""
        for name in sorted(names):
            node = graph.nodes[name]
            inputs = [_source(graph, edge) for edge in graph.inputs(name)]
            if node.op in _ASSIGNMENTS and len(inputs) > 1 and inputs[0].node in outer:
                saved = (_restored_tensor(graph, e) for e in inputs[1:] if e.port != CONTROL_PORT)
                if parts := tuple(filter(None, saved)):
                    yield outer[inputs[0].node], parts
                continue
            callee = node.attr["f"].func.name if node.op in _CALLS else node.op
            if callee in self._program.library and callee not in callers:
                parameters = self._program.library[callee].signature.input_arg
                pairs = zip(parameters, inputs, strict=False)
                inner = {arg.name: outer[edge.node] for arg, edge in pairs if edge.node in outer}
                body = self._program.body(callee)
                yield from self._restores(body, body.nodes, inner, (*callers, callee))


def _pair(objects: Message, checkpointed: Message) -> dict[int, str]:
    """The checkpoint key of each variable object. The two graphs agree on names, not on numbers."""
    keys, seen, pending = {}, {0}, deque([(0, 0)])
    while pending:
        ours, theirs = pending.popleft()
        if not (0 <= ours < len(objects) and 0 <= theirs < len(checkpointed)):
            continue
        for attribute in checkpointed[theirs].attributes:
            if attribute.name == "VARIABLE_VALUE":
                keys[ours] = attribute.checkpoint_key
        counterparts = {child.local_name: child.node_id for child in checkpointed[theirs].children}
        for child in objects[ours].children:
            if child.node_id not in seen and child.local_name in counterparts:
                seen.add(child.node_id)
                pending.append((child.node_id, counterparts[child.local_name]))
    return keys


def _source(graph: NodeIndex, edge: Edge) -> Edge:
    seen = set()
    while (
        edge not in seen and edge.node in graph.nodes and graph.nodes[edge.node].op in _PASS_THROUGH
    ):
        seen.add(edge)
        edge = next(iter(graph.inputs(edge.node)), edge)
    return edge


def _restored_tensor(graph: NodeIndex, edge: Edge) -> _Saved | None:
    if edge.node not in graph.nodes or graph.nodes[edge.node].op != "RestoreV2":
        return None
    names = [_source(graph, e).node for e in graph.inputs(edge.node)[1:3]]
    if len(names) < 2 or not all(name in graph.nodes for name in names):
        raise graph.malformed(graph.nodes[edge.node], "one of its inputs does not exist")
    lists = [graph.nodes[name].attr["value"].tensor.string_val for name in names]
    # As in any constant, the last string listed stands for those that follow.
    return _Saved(
        *(items[min(edge.port, len(items) - 1)].decode() if items else "" for items in lists)
    )


def _extents(part: str) -> tuple[slice, ...]:
    bounds = (extent.split(",") for extent in part.split()[-1].split(":")) if part else ()
    return tuple(
        slice(None) if b == ["-"] else slice(int(b[0]), int(b[0]) + int(b[1])) for b in bounds
    )
