"""What each variable and table holds once a model has loaded: restored, then initialized."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from tflower.dialects.tf_saved_model import bound_inputs
from tflower.formats.protos import Message
from tflower.graphdef import values
from tflower.graphdef.graph import CONTROL_PORT, Edge
from tflower.graphdef.importer import TABLES, Contents, Entry, Program, import_entries
from tflower.interpreter.program import compile_function
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.types import TensorType
from tflower.ops import semantics
from tflower.ops.tables import Asset, Table
from tflower.ops.variables import state_of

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
        program: Program,
        initializers: Iterable[str],
        restored: Callable[[Message], Contents | None] = lambda node: None,
        assets: Mapping[Edge, Asset] | None = None,
    ) -> None:
        self._program, self._restored, self._assets = program, restored, assets or {}
        self._known: dict[object, Contents | None] = {}
        self._writers: dict[object, list[Edge]] = {}
        graph = program.main
        for name in sorted(graph.ancestors(Edge(name, CONTROL_PORT) for name in initializers)):
            if (op := graph.nodes[name].op).startswith(_WRITERS) or op in program.library:
                for edge in graph.inputs(name):
                    if edge.port != CONTROL_PORT and edge.node in graph.nodes:
                        self._writers.setdefault(_identity(graph.nodes[edge.node]), []).append(
                            Edge(name, CONTROL_PORT)
                        )

    @property
    def table_fillers(self) -> list[Edge]:
        """A table is filled once, however often its filler runs."""
        edges = (edge for writers in self._writers.values() for edge in writers)
        return [
            edge
            for edge in edges
            if self._program.main.nodes[edge.node].op.startswith(TABLE_FILLERS)
        ]

    def contents(self, node: Message) -> Contents | None:
        """None if nothing gives it any."""
        if (key := _identity(node)) not in self._known or self._known[key] is None:
            self._known[key] = (
                self._initialized(node) if key in self._writers else self._restored(node)
            )
        return self._known[key]

    def _initialized(self, node: Message) -> Contents | None:
        before: dict[object, Contents] = {}

        def start(other: Message) -> Contents:
            return before.setdefault(_identity(other), self._restored(other) or _blank(other))

        inputs = {str(edge): (edge, TensorType((), types.string)) for edge in self._assets}
        entry = Entry("initialize", inputs, {}, targets=self._writers[_identity(node)])
        module = import_entries(self._program, [entry], start)
        [function], symbols = entry_functions(module), symbol_table(module)
        globals_ = [symbols[name] for name in bound_inputs(function).values()]
        states = list(map(state_of, globals_))
        paths = [np.empty((), object) for _ in self._assets]
        for path, name in zip(paths, self._assets.values(), strict=True):
            path[()] = name
        compile_function(function, symbols, semantics).run([*paths, *states])
        initial = before[_identity(node)].value
        state = next(
            s for s, op in zip(states, globals_, strict=True) if op.attrs["value"] is initial
        )
        if isinstance(state, Table):
            keys, found = state.contents()
            return Contents(Constant.of(found), Constant.of(keys))
        return (
            self._restored(node)
            if state.value is initial
            else Contents(Constant.of(state.read(), initial.type.element))
        )


def _identity(node: Message) -> object:
    """Nodes with one shared name are one resource."""
    names = [
        node.attr[name].s if name in node.attr else b"" for name in ("container", "shared_name")
    ]
    return (node.op in TABLES, *names) if names[1] else node.name


def _blank(node: Message) -> Contents:
    def empty(attribute: str) -> Constant:
        return Constant.of(np.zeros(0), values.data_type(node.attr[attribute].type))

    return (
        Contents(empty("value_dtype"), empty("key_dtype"))
        if node.op in TABLES
        else Contents(empty("dtype"))
    )
