"""What each variable and table holds once a model has loaded: restored, then initialized."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from tflower.dialects.tf_saved_model import GLOBAL_TENSOR, bound_inputs
from tflower.formats.graph_conventions import CONTROL_PORT, Edge
from tflower.formats.protos import Message
from tflower.frontends.tensorflow import values
from tflower.frontends.tensorflow.graph import NodeIndex
from tflower.frontends.tensorflow.importer import Contents, Entry, import_entries
from tflower.frontends.tensorflow.program import TABLES, VARIABLES, GraphWithLibrary
from tflower.interpreter.program import compile_function
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.types import TensorType
from tflower.ops.core import semantics
from tflower.ops.state.tables import Asset, Table
from tflower.ops.state.variables import state_of

TABLE_FILLERS = ("InitializeTable", "LookupTableImport")
_WRITERS = (
    "Assign",
    "Scatter",
    "ResourceScatter",
    "StatefulPartitionedCall",
    "LookupTableInsert",
    *TABLE_FILLERS,
)


def asset(folder: Path, name: str) -> Asset:
    path = folder / "assets" / name

    def read() -> bytes:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise error("bad-file", f"the asset '{name}' lies outside the model's folder")
        if not path.is_file():
            raise error(
                "bad-file", f"the asset {path} is missing", hint="copy the whole SavedModel folder"
            )
        return path.read_bytes()

    named = Asset(f"assets/{name}".encode())
    named.read = read
    return named


class Resources:
    """Only the part of the init op that writes a resource runs, and only when that is needed."""

    def __init__(
        self,
        program: GraphWithLibrary,
        initializers: Iterable[str],
        restored: Callable[[Message], Contents | None] = lambda node: None,
        assets: Mapping[Edge, Asset] | None = None,
    ) -> None:
        self._program, self._restored, self._assets = program, restored, assets or {}
        self._known: dict[object, Contents | None] = {}
        self._writers: dict[object, list[Edge]] = {}
        self._calls: list[Edge] = []
        self._written_by = functools.cache(self._run)
        self._nodes: dict[object, list[Message]] = {}
        graph = program.main
        for node in (node for node in graph.nodes.values() if node.op in (*VARIABLES, *TABLES)):
            self._nodes.setdefault(_identity(node), []).append(node)
        for name in sorted(graph.ancestors(Edge(name, CONTROL_PORT) for name in initializers)):
            op, control = graph.nodes[name].op, Edge(name, CONTROL_PORT)
            if not (op.startswith(_WRITERS) or op in program.library):
                continue
            if "Call" in op or op in program.library:
                self._calls.append(control)
            for edge in graph.inputs(name):
                if edge.port != CONTROL_PORT and edge.node in graph.nodes:
                    self._writers.setdefault(_identity(graph.nodes[edge.node]), []).append(control)

    @property
    def table_fillers(self) -> list[Edge]:
        """A table is filled once, however often its filler runs."""
        nodes = self._program.main.nodes
        edges = (edge for writers in self._writers.values() for edge in writers)
        return [edge for edge in edges if nodes[edge.node].op.startswith(TABLE_FILLERS)]

    def contents(self, node: Message) -> Contents | None:
        """None if nothing gives it any. The node may be in a function."""
        key = _identity(node)
        if key not in self._known:
            writers = self._writers.get(key, [])
            if not writers and node.op in TABLES and self._saved(node) is None:
                # Functions may create the table and fill it, out of sight of the main graph.
                writers = self._calls
            written = self._written_by(tuple(writers)) if writers else {}
            self._known[key] = written.get(key) or self._saved(node)
        return self._known[key]

    def _saved(self, node: Message) -> Contents | None:
        """Any of the nodes that share a name may be the one that is restored."""
        return next(filter(None, map(self._restored, self._nodes.get(_identity(node), ()))), None)

    def _run(self, writers: tuple[Edge, ...]) -> dict[object, Contents]:
        """What these nodes leave in each resource that they change."""
        before: dict[object, Contents] = {}

        def start(node: Message) -> Contents:
            return before.setdefault(
                _identity(node), self._saved(node) or _blank(self._program.main, node)
            )

        inputs = {str(edge): (edge, TensorType((), types.string)) for edge in self._assets}
        module = import_entries(
            self._program, [Entry("initialize", inputs, {}, targets=writers)], start
        )
        [function], symbols = entry_functions(module), symbol_table(module)
        states = {name: state_of(op) for name, op in symbols.items() if op.name == GLOBAL_TENSOR}
        paths = [np.empty((), object) for _ in self._assets]
        for path, file in zip(paths, self._assets.values(), strict=True):
            path[()] = file
        arguments = [*paths, *(states[name] for name in bound_inputs(function).values())]
        compile_function(function, symbols, semantics).run(arguments, states.__getitem__)
        keys = {held.value: key for key, held in before.items()}
        after = {}
        for name, state in states.items():
            initial = symbols[name].attrs["value"]
            if isinstance(state, Table) and state.is_filled:
                after[keys[initial]] = Contents(*map(Constant.of, reversed(state.contents())))
            elif not isinstance(state, Table) and state.value is not initial:
                after[keys[initial]] = Contents(Constant.of(state.read(), initial.type.element))
        return after


def _identity(node: Message) -> object:
    """Nodes with one shared name are one resource."""
    names = [
        node.attr[name].s if name in node.attr else b"" for name in ("container", "shared_name")
    ]
    return (node.op in TABLES, *names) if names[1] else node.name


def _blank(graph: NodeIndex, node: Message) -> Contents:
    def empty(attribute: str) -> Constant:
        try:
            return Constant.of(np.zeros(0), values.data_type(node.attr[attribute].type))
        except ValueError as fault:
            raise graph.malformed(node, f"in its attribute '{attribute}', {fault}") from None

    if node.op in TABLES:
        return Contents(empty("value_dtype"), empty("key_dtype"))
    return Contents(empty("dtype"))
