"""One signature as a frozen GraphDef, in which each input and output is a node of that name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tflower.backends.tensorflow import pipeline, state
from tflower.backends.tensorflow.main_graph import MainGraph, legal
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.formats import protos
from tflower.formats.graph_conventions import Edge
from tflower.formats.protos import Message
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, Error, error, listed
from tflower.ir.names import Names
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions, symbol_table

_INIT_NODE = "init_all_tables"
_USE_SAVED_MODEL = "write it with --to saved-model, which keeps {} in a checkpoint"


class Frozen(NamedTuple):
    graph_def: Message
    inputs: dict[str, Edge]
    outputs: dict[str, Edge]


def freeze(module: Op, manager: PassManager) -> Frozen:
    """Uses up the module."""
    [function] = entry_functions(module)
    _require_frozen(module, function)
    reserved = [_INIT_NODE] if bound_inputs(function) else []
    inputs, outputs = _name_ends(function, reserved, manager.notes)
    graph = MainGraph([*reserved, *(edge.node for edge in (*inputs.values(), *outputs.values()))])
    tables = state.State(module, graph)
    arguments = _add_inputs(graph, inputs, named_inputs(function))
    arguments |= {x: tables.handle(name, x) for x, name in bound_inputs(function).items()}
    manager.run(module, [pipeline.forget_facts, *pipeline.TO_GRAPHS])
    with manager.stage("export"):
        values, effects = graph.splice(function, [arguments[x] for x in function.body.arguments])
        ends = dict(zip(outputs.values(), values, strict=True))
        _add_outputs(graph, {e: x for e, x in ends.items() if e not in inputs.values()}, effects)
        if tables.initializers:
            graph.add(_INIT_NODE, "NoOp", after=tables.initializers, exact=True)
            message = f"the graph has lookup tables: run the node '{_INIT_NODE}' once, first"
            manager.notes.append(Diagnostic("needs-init", message, severity="note"))
        return Frozen(graph.to_proto(module), inputs, outputs)


def write(graph_def: Message, file: Path) -> None:
    if graph_def.ByteSize() > state.LARGEST_MESSAGE:
        raise _too_large()
    protos.write(graph_def, file)


def _require_frozen(module: Op, function: Op) -> None:
    symbols = symbol_table(module)
    if written := [x for x in bound_inputs(function).values() if "keys" not in symbols[x].attrs]:
        message = f"the model writes to {listed(written, 3)}, and a frozen graph has no variables"
        raise error("not-exportable", message, hint=_USE_SAVED_MODEL.format("them"))
    if state.constant_bytes(module) > state.LARGEST_MESSAGE:
        raise _too_large()


def _too_large() -> Error:
    message = "the graph is over 2 GiB, the most that a GraphDef can hold"
    return error("not-exportable", message, hint=_USE_SAVED_MODEL.format("the weights"))


def _name_ends(
    function: Op, reserved: Sequence[str], notes: list[Diagnostic]
) -> tuple[dict[str, Edge], dict[str, Edge]]:
    """Several ports of one node stay together, unless some are inputs and others outputs."""
    names, sources = Names(reserved, first=1), named_inputs(function)

    def place(ends: Mapping[str, Value], side: str, fed: Mapping[Value, Edge]) -> dict[str, Edge]:
        nodes: dict[str, str] = {}
        edges: dict[str, Edge] = {}
        for name, value in ends.items():
            wanted = Edge.parse(name)
            if fed.get(value) != wanted and wanted.node not in nodes:
                nodes[wanted.node] = names.claim(legal(wanted.node), "_")
            node = wanted.node if fed.get(value) == wanted else nodes[wanted.node]
            edges[name] = Edge(node, max(wanted.port, 0))
            if edges[name] != wanted:
                message = f"the {side} '{name}' is the node '{node}': its own name is not free"
                notes.append(Diagnostic("renamed", message, severity="warning"))
        return edges

    inputs = place(sources, "input", {})
    fed = {sources[name]: edge for name, edge in inputs.items()}
    return inputs, place(named_outputs(function), "output", fed)


def _by_node(ends: Mapping[Edge, Value]) -> dict[str, list[Value]]:
    """Each node's values by port. Any of them stands in at a port that has none."""
    ports: dict[str, dict[int, Value]] = {}
    for edge, value in ends.items():
        ports.setdefault(edge.node, {})[edge.port] = value
    return {
        node: [own.get(port, own[max(own)]) for port in range(max(own) + 1)]
        for node, own in ports.items()
    }


def _add_inputs(
    graph: MainGraph, edges: Mapping[str, Edge], arguments: Mapping[str, Value]
) -> dict[Value, Value]:
    tensors: dict[Edge, Value] = {}
    for name, values in _by_node({edges[key]: x for key, x in arguments.items()}).items():
        if len(values) == 1:
            node = graph.placeholder(name, values[0], exact=True)
        else:
            parts = [graph.placeholder(f"{name}/input", value).output for value in values]
            node = graph.add(name, "IdentityN", parts, [x.type for x in parts], exact=True)
        tensors |= {Edge(name, port): value for port, value in enumerate(node.outputs)}
    return {value: tensors[edges[key]] for key, value in arguments.items()}


def _add_outputs(graph: MainGraph, ends: Mapping[Edge, Value], effects: Sequence[Value]) -> None:
    for name, values in _by_node(ends).items():
        op_type = "Identity" if len(values) == 1 else "IdentityN"
        graph.add(name, op_type, values, [x.type for x in values], after=effects, exact=True)
