"""A signature's nodes, as the plain data that the page draws."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TypedDict

from tflower.backends.tflite.builtins import builtin_named, quantization_of
from tflower.dialects import tf_executor, tfl
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.formats.inputs import shape_text
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import Location, nodes
from tflower.ir.types import TensorType
from tflower.tools.viewer import flops

CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")
"""What TensorFlow names every function call. As a scope, it would say nothing."""
_WRAPPERS = (tf_executor.GRAPH, tf_executor.ISLAND)
_MOST_VALUES = 8
_LONGEST_TEXT = 120


class Node(TypedDict, total=False):
    name: str
    op: str
    family: str
    inputs: list[int]
    results: list[dict[str, str]]
    weights: list[dict[str, str]]
    bytes: int
    flops: int | None
    attributes: dict[str, str]
    device: str
    # These are added by `marks` and `scopes`.
    problem: dict[str, str]
    cluster: str
    unclustered: str
    quantization: Mapping[str, object]
    label: str
    scope: int


def full_name(location: Location) -> str:
    """Under the calls that lead to it, unless it already has their scope in its name."""
    name = ""
    for step in call_path(location):
        # TensorFlow's converter joins the names of the nodes that it fused.
        own = "/".join(x for x in step.partition(";")[0].split("/") if not CALL.fullmatch(x))
        is_whole = not name or own.startswith(f"{name}/")
        name = own if is_whole else f"{name}/{own}".removesuffix("/")
    return name


def call_path(location: Location) -> list[str]:
    """The names of the calls that lead to a node, outermost first, and then its own."""
    return [step.name for node in nodes(location)[:1] for step in (*reversed(node.callers), node)]


class DrawnGraph:
    """Each node comes after those that feed it. A constant is a weight of the nodes that use it."""

    def __init__(self, function: Op) -> None:
        self.nodes: list[Node] = []
        self.ops: dict[Op, Node] = {}
        self._makers: dict[Value, int] = {}
        self._aliases: dict[Value, Value] = {}
        self._counted: set[Value] = set()
        for name, x in named_inputs(function).items():
            self._add(name, "Input", "end", (), [x])
        for x, name in bound_inputs(function).items():
            self._add(name, "State", "end", (), [x])
        self._add_block(function.body)
        for name, x in named_outputs(function).items():
            self._add(name, "Output", "end", [x], ())["results"] = [_tensor(x)]

    def _add_block(self, block: Block) -> None:
        for op in block:
            if op.name in _WRAPPERS:
                self._add_block(op.body)
                self._alias(op.results, op.body.terminator.operands)
            elif not (op.info.terminator or _is_stored(op)):
                self._add_op(op)

    def _alias(self, values: Sequence[Value], originals: Sequence[Value]) -> None:
        for value, original in zip(values, originals, strict=False):
            self._aliases[value] = self._aliases.get(original, original)

    def _add_op(self, op: Op) -> None:
        """A loop or a branch is drawn as its body, and then a node that takes what that yields."""
        inputs = list(op.operands)
        for block in (block for region in op.regions for block in region.blocks):
            self._alias(block.arguments[::-1], op.operands[::-1])
            self._add_block(block)
            inputs += block.terminator.operands
        builtin = builtin_named(op.name)
        kind = builtin.code if builtin else op.name.partition(".")[2].removesuffix("Region")
        kind = op.attrs.get("custom_code", kind)
        node = self._add(full_name(op.location) or kind, kind, flops.family(op), inputs, op.results)
        node |= {"flops": flops.flops(op), "attributes": _attributes(op)}
        if device := op.attrs.get("device"):
            node["device"] = str(device)
        self.ops[op] = node

    def _add(
        self, name: str, op: str, family: str, inputs: Sequence[Value], results: Sequence[Value]
    ) -> Node:
        inputs = list(dict.fromkeys(self._aliases.get(x, x) for x in inputs))
        weights = [x for x in inputs if x.op and _is_stored(x.op) and x.op.name != tfl.NO_VALUE]
        unseen = [x.constant for x in weights if x not in self._counted]
        node: Node = {
            "name": name,
            "op": op,
            "family": family,
            "inputs": list(dict.fromkeys(self._makers[x] for x in inputs if x in self._makers)),
            "results": [_tensor(x) for x in results if isinstance(x.type, TensorType)],
            "weights": list(map(_weight, weights)),
            "bytes": sum(constant.nbytes for constant in unseen if constant),
        }
        self._counted.update(weights)
        self._makers |= dict.fromkeys(results, len(self.nodes))
        self.nodes.append(node)
        return node


def _is_stored(op: Op) -> bool:
    is_constant = len(op.results) == 1 and op.result.constant is not None
    return is_constant or op.name in (tfl.TENSOR, tfl.NO_VALUE)


def _tensor(x: Value) -> dict[str, str]:
    type = x.tensor_type
    tensor = {"dtype": type.dtype.user_name, "shape": shape_text(type.erased.shape)}
    if scheme := quantization_of(x):
        tensor["note"] = (
            f"scale {scheme.scales[0]:.4g}, zero point {scheme.zero_points[0]}"
            if scheme.axis is None
            else f"{len(scheme.scales)} scales"
        )
    return tensor


def _weight(x: Value) -> dict[str, str]:
    assert x.op is not None
    weight = {"name": full_name(x.op.location), **_tensor(x)}
    if x.constant and x.constant.size <= _MOST_VALUES and not x.dtype.numpy.hasobject:
        weight["values"] = ", ".join(map(str, x.array().flat))
    return weight


def _attributes(op: Op) -> dict[str, str]:
    def is_plain(value: object) -> bool:
        items = value if isinstance(value, tuple) else [value]
        return bool(items) and all(isinstance(x, int | float | str) and x != "" for x in items)

    return {
        name: (", ".join(map(str, value)) if isinstance(value, tuple) else str(value))[
            :_LONGEST_TEXT
        ]
        for name, value in tfl.without_records(op.attrs).items()
        if is_plain(value) and not name.startswith("_") and name not in ("device", "custom_option")
    }
