"""The nodes that hold a model's variables and tables, and that fill them when it loads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.backends.tensorflow.main_graph import MainGraph, Node
from tflower.dialects.tf import CONST
from tflower.dialects.tf_saved_model import BOUND_INPUT, GLOBAL_TENSOR, global_tensor
from tflower.ir import types
from tflower.ir.attributes import ShapeAttr, SymbolRef
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, Value
from tflower.ir.locations import node_name
from tflower.ir.names import Names
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.types import TensorType, handle_type
from tflower.ops.state.tables import Asset
from tflower.passes.search_tables import changed_tables
from tflower.passes.signatures import add_argument

LARGEST_MESSAGE = 2**31 - 1
"""No protobuf is larger."""


class Variable(NamedTuple):
    handle: Node
    value: Constant


def constant_bytes(module: Op) -> int:
    """Roughly what the constants take in a protobuf, where one element stands for a splat."""
    values = (op.result.constant for op in module.walk() if op.name == CONST)
    stored = {value.key: value for value in values if value and value.size > SMALL}
    return sum(value.nbytes for value in stored.values() if value.single_value() is None)


def asset_in(value: Constant) -> Asset | None:
    is_name = value.type.dtype is types.string and not value.shape
    return name if is_name and isinstance(name := value.array().item(), Asset) else None


def move_constants_to_variables(module: Op, weights_too: bool) -> None:
    """An asset's path is known only once the model is loaded. Weights may not fit in the graph."""
    names, symbols = Names(symbol_table(module), first=1), {}
    for function in entry_functions(module):
        handles: dict[object, Value] = {}
        for op in function.body.walk():
            if op.name != CONST or (value := op.result.constant) is None:
                continue
            if not (asset_in(value) or (weights_too and _is_weight(value))):
                continue
            if value.key not in symbols:
                name = node_name(op.location) or "weights"
                symbols[value.key] = name = names.claim(name, "_")
                module.body.insert(global_tensor(name, value, None, op.location))
            if value.key not in handles:
                bound = {BOUND_INPUT: SymbolRef(symbols[value.key])}
                type = handle_type(types.resource, value.type)
                handles[value.key] = add_argument(function, type, bound)
            read = Builder.preceding(op).create(
                "tf.ReadVariableOp", [handles[value.key]], [value.type]
            )
            op.replace_with(read.results)


def _is_weight(value: Constant) -> bool:
    return value.size > SMALL and value.single_value() is None


class State:
    """Adds each resource's nodes to the graph when a signature first needs it."""

    def __init__(self, module: Op, graph: MainGraph) -> None:
        self._graph = graph
        self._globals = {op.attrs["sym_name"]: op for op in module.body if op.name == GLOBAL_TENSOR}
        self._changed = changed_tables(module)
        self._handles: dict[str, Value] = {}
        self.variables: list[Variable] = []
        """Those that the checkpoint holds."""
        self.initializers: list[Value] = []
        """The controls of what must run once, after the checkpoint is restored."""
        self.assets: list[tuple[Node, Asset]] = []
        """The nodes that the loader feeds with a file's path."""

    def handle(self, name: str, like: Value) -> Value:
        if name not in self._handles:
            source = self._globals[name]
            add = self._add_table if "keys" in source.attrs else self._add_variable
            self._handles[name] = add(name, source, like).output
        return self._handles[name]

    def _add_variable(self, name: str, source: Op, like: Value) -> Node:
        value: Constant = source.attrs["value"]
        handle = self._graph.add(name, "VarHandleOp", (), [like.type], shared_name=name)
        if asset := asset_in(value):
            path = self.add_asset(asset)
            self._initialize(f"{name}/Assign", "AssignVariableOp", handle, path)
        else:
            self.variables.append(Variable(handle, value))
        return handle

    def add_asset(self, asset: Asset) -> Node:
        name = Constant.of(np.array(bytes(asset).removeprefix(b"assets/"), object))
        self.assets.append((path := self._graph.const("asset_path", name), asset))
        return path

    def _add_table(self, name: str, source: Op, like: Value) -> Node:
        keys, values = source.attrs["keys"], source.attrs["value"]
        attrs = {"key_dtype": keys.type.dtype, "value_dtype": values.type.dtype}
        kind = "MutableHashTableV2" if name in self._changed else "HashTableV2"
        if len(values.shape) > 1:
            kind, attrs["value_shape"] = "MutableHashTableOfTensorsV2", ShapeAttr(values.shape[1:])
        handle = self._graph.add(
            name, kind, (), [TensorType((), types.resource)], shared_name=name, **attrs
        )
        parts = self._graph.const(f"{name}/keys", keys), self._graph.const(f"{name}/values", values)
        self._initialize(f"{name}/import", "LookupTableImportV2", handle, *parts)
        return handle

    def _initialize(self, name: str, op_type: str, *operands: Node) -> None:
        node = self._graph.add(name, op_type, [operand.output for operand in operands])
        self.initializers.append(node.control)
