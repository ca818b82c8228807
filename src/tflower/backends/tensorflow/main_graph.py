"""The top-level graph of a file: every signature's nodes side by side, and what they share."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from tflower.backends.tensorflow.export import export_graph
from tflower.dialects.tf import CONST
from tflower.dialects.tf_executor import (
    body_graph,
    data,
    feeders,
    new_graph,
    wrap_in_island,
    wrapped,
)
from tflower.formats.protos import Message
from tflower.ir.attributes import ShapeAttr
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Block, Op, Value, reachable
from tflower.ir.locations import nodes
from tflower.ir.names import Names
from tflower.ir.symbols import new_function, symbol_table
from tflower.ir.types import Type
from tflower.ops.core.semantics import has_effect

_ILLEGAL = re.compile(r"^[^A-Za-z0-9.]|[^\w./>-]", re.ASCII)


def legal(name: str) -> str:
    """A name that TensorFlow accepts for a node."""
    return _ILLEGAL.sub(".", name) or "node"


class Node(NamedTuple):
    name: str
    outputs: list[Value]
    control: Value

    @property
    def output(self) -> Value:
        return self.outputs[0]


class MainGraph:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        """Only a node added with `exact` may have one of the `reserved` names."""
        self._block, self._names = Block(), Names(reserved, first=1)
        self._node_names: dict[Op, str] = {}
        self._weights: dict[Hashable, Op] = {}

    def add(
        self, name: str, op_type: str, operands: Sequence[Value] = (), types: Sequence[Type] = (),
        *, after: Sequence[Value] = (), exact: bool = False, **attrs: Any,
    ) -> Node:  # fmt: skip
        op = Op(f"tf.{op_type}", operands, [type.erased for type in types], attrs)
        self._node_names[op] = name if exact else self._names.claim(legal(name), "_")
        *outputs, control = self._block.insert(wrap_in_island(op, after)).results
        return Node(self._node_names[op], outputs, control)

    def const(self, name: str, value: Constant) -> Node:
        return self.add(name, "Const", (), [value.type], value=value)

    def placeholder(self, name: str, like: Value, exact: bool = False) -> Node:
        shape = ShapeAttr(like.tensor_type.erased.shape)
        return self.add(name, "Placeholder", (), [like.type], exact=exact, shape=shape)

    def splice(self, function: Op, arguments: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        """Moves a function's nodes here. Returns its results, and the controls of its effects."""
        for argument, value in zip(function.body.arguments, arguments, strict=True):
            argument.replace_uses(value)
        *islands, fetch = body_graph(function).body
        effects = [island.results[-1] for island in islands if _matters(wrapped(island))]
        results = data(fetch.operands)
        needed = set(reachable((x.op for x in (*results, *effects) if x.op), feeders))
        for island in (island for island in islands if island in needed):
            self._adopt(island)
        function.erase()
        return results, effects

    def _adopt(self, island: Op) -> None:
        op = wrapped(island)
        if op.name == CONST and (value := op.result.constant) and value.size > SMALL:
            twin = self._weights.setdefault(value.key, island)
            if twin is not island:
                island.replace_with(twin.results)
                return
        self._node_names[op] = self._names.claim(legal(_name_for(op)), "_")
        self._block.insert(island.detach())

    def to_proto(self, module: Op) -> Message:
        """The functions that are left in the module become the library."""
        body = Block()
        body.insert(new_graph(self._block, []))
        entry = Names(symbol_table(module)).claim("main")
        module.body.insert(new_function(entry, body, []))
        return export_graph(module, entry=entry, annotated=False, node_names=self._node_names)


def _matters(op: Op) -> bool:
    """Whether it must run though no result depends on it."""
    if "is_stateless" in op.attrs:
        return not op.attrs["is_stateless"]
    return op.name == "tf.PrintV2" or (op.name != "tf.NoOp" and has_effect(op))


def _name_for(op: Op) -> str:
    """The user's. A constant that a rewrite made leaves that name to the op that does the work."""
    node = next((node for node in nodes(op.location) if node.name), None)
    if node is None:
        return op.name.removeprefix("tf.")
    is_made = op.name == CONST and node.op_type not in ("Const", "Identity", "ReadVariableOp")
    return f"{node.name}/const" if is_made else node.name
