"""A signature's nodes, as the plain data that the page draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from tflower.backends.tflite.builtins import builtin_named, quantization_of
from tflower.dialects import tf_executor, tfl
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.formats.inputs import shape_text
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import nodes
from tflower.ir.types import TensorType
from tflower.ops.control.loops import invariants
from tflower.tools.viewer import flops
from tflower.tools.viewer.data import Graph, Node, Operand, Tensor, Weight
from tflower.tools.viewer.facts import LOOPS, Facts
from tflower.tools.viewer.names import Names, scopes_in
from tflower.tools.viewer.scopes import Group, Place, assign_scopes

_WRAPPERS = (tf_executor.GRAPH, tf_executor.ISLAND)
_READS = ("tf.Identity", "tf.ReadVariableOp")
_NOT_DRAWN = (tfl.NO_VALUE, "tf.NoOp")
"""A NoOp has only control edges, and those are not drawn."""
_MOST_VALUES = 8
_LONGEST_TEXT = 120


class _Context(NamedTuple):
    """Where a block is drawn."""

    place: Place = ()
    holder: Sequence[str] = ()
    """The scopes in the name of its loop or branch, which its own nodes often repeat."""
    runs: int = 1

    def place_of(self, name: str) -> Place:
        scopes = scopes_in(name)
        if len(scopes) > len(self.holder) and scopes[: len(self.holder)] == list(self.holder):
            scopes = scopes[len(self.holder) :]
        return (*self.place, *(scopes or [name]))


class DrawnGraph:
    """Each node comes after those that feed it. A constant is a weight of the nodes that use it."""

    def __init__(self, function: Op, facts: Facts, names: Names | None = None) -> None:
        """A result is given the `names` of its source."""
        self.nodes: list[Node] = []
        self.indices: dict[Op, int] = {}
        self.facts, self._places = facts, list[Place]()
        self.names = names or Names(op.location for op in function.body.walk())
        self._makers: dict[Value, Operand] = {}
        self.weights: list[Weight] = []
        self._uncounted: dict[int, int] = {}
        """The bytes of each weight, until the first node that uses it."""
        for name, x in named_inputs(function).items():
            self._add(name, (name,), "Input", (), [x])
        for x, name in bound_inputs(function).items():
            value = facts.variables.get(name)
            if name in facts.unwritten:
                self._store(x, name, value)
            else:
                node = self._add(name, (name,), "State", (), [x])
                node |= (
                    {"results": [_tensor(x, value.type)], "bytes": value.nbytes} if value else {}
                )
        self._add_block(function.body, _Context())
        for name, x in named_outputs(function).items():
            self._add(name, (name,), "Output", [self._operand(x)], ())["results"] = self._types([x])

    def data(self) -> Graph:
        scopes = assign_scopes(self.nodes, self._places)
        return {"scopes": scopes, "nodes": self.nodes, "weights": self.weights}

    def node(self, op: Op) -> Node:
        return self.nodes[self.indices[op]]

    def _add_block(self, block: Block, context: _Context) -> None:
        for op in block:
            if op.name in _WRAPPERS:
                self._add_block(op.body, context)
                for pair in zip(op.results, op.body.terminator.operands, strict=False):
                    self._alias(*pair)
            elif op.name in _READS and self._is_weight(op.operands[0]):
                self._alias(op.result, op.operands[0])
                weight = self.weights[self._makers[op.result]["weight"]]
                weight["reads"].append(self.names.of(op.location))
            elif op.name == tfl.TENSOR or (len(op.results) == 1 and op.result.constant):
                self._store(op.result, self.names.of(op.location), op.result.constant)
            elif not (op.info.terminator or op.name in _NOT_DRAWN):
                self._add_op(op, context)

    def _store(self, x: Value, name: str, constant: Constant | None) -> None:
        type = constant.type if constant else x.tensor_type
        weight = cast(Weight, {"name": name, "reads": [], **_tensor(x, type)})
        if constant and constant.size <= _MOST_VALUES and not type.dtype.numpy.hasobject:
            weight["values"] = ", ".join(map(str, constant.array().flat))
        self._uncounted[len(self.weights)] = constant.nbytes if constant else 0
        self._makers[x] = {"weight": len(self.weights)}
        self.weights.append(weight)

    def _is_weight(self, x: Value) -> bool:
        return "weight" in self._makers.get(x, ())

    def _alias(self, x: Value, original: Value) -> None:
        self._makers[x] = self._operand(original)

    def _add_op(self, op: Op, context: _Context) -> None:
        builtin = builtin_named(op.name)
        kind = builtin.code if builtin else op.name.partition(".")[2].removesuffix("Region")
        kind = op.attrs.get("custom_code", kind)
        name = self.names.of(op.location) or kind
        place = context.place_of(name)
        if op.regions:
            holder = (*place[:-1], Group(str(place[-1]), name, "holder", op))
            inner = _Context(holder, scopes_in(name), context.runs)
            add = self._add_loop if op.name in LOOPS else self._add_branches
            place, operands = (*holder, place[-1]), add(op, inner)
        else:
            operands = list(map(self._operand, op.operands))
        node = self._add(name, place, kind, operands, op.results, flops.family(op))
        self.indices[op] = len(self.nodes) - 1
        is_fixed = op.results and self.facts.fixed.issuperset(op.results)
        count = 0 if is_fixed else flops.flops(op, self.facts.type_of)
        node |= {"flops": count and count * context.runs, "attributes": _attributes(op)}
        if context.runs != 1:
            node["runs"] = context.runs
        if op.name in LOOPS:
            node["steps"] = self.facts.steps.get(op)
        if device := op.attrs.get("device"):
            node["device"] = str(device)
        if function := next((x.function for x in nodes(op.location)), ""):
            node["function"] = function

    def _add_loop(self, loop: Op, context: _Context) -> list[Operand]:
        """Returns what the loop's own node takes: the verdict, and the last step's results."""
        weights = {i: x for i, x in invariants(loop).items() if self._is_weight(x)}
        carried = [i for i in range(len(loop.operands)) if i not in weights]
        for index, x in weights.items():
            for values in (*(block.arguments for block in loop.blocks), loop.results):
                self._alias(values[index], x)
        steps = self.facts.steps.get(loop)
        tests, bodies = (1, 1) if steps is None else (steps + 1, steps)
        condition, body = loop.blocks
        tested, verdict = self._add_region(
            condition, "condition", loop.operands, [0], context._replace(runs=context.runs * tests)
        )
        taken, results = self._add_region(
            body, "body", loop.operands, carried, context._replace(runs=context.runs * bodies)
        )
        for arguments in (tested, taken):
            for argument, result in zip(arguments, results, strict=True):
                argument["operands"][0]["role"] = "at first"
                argument["operands"].append({**result, "role": "after a step", "is_back": True})
        return [*verdict, *results]

    def _add_branches(self, op: Op, context: _Context) -> list[Operand]:
        passed = len(op.body.arguments) if op.regions[0].blocks else 0
        own = len(op.operands) - passed if passed <= len(op.operands) else len(op.operands)
        operands = list(map(self._operand, op.operands[:own]))
        is_if = op.name in ("tf.IfRegion", "tfl.if")
        for index, block in enumerate(op.blocks):
            label = ("then", "else")[index] if is_if else f"region {index}"
            given = op.operands[own:]
            for argument, x in zip(block.arguments, given, strict=False):
                if self._is_weight(x):
                    self._alias(argument, x)
            kept = range(len(block.terminator.operands))
            operands += self._add_region(block, label, given, kept, context)[1]
        return operands

    def _add_region(
        self,
        block: Block,
        label: str,
        given: Sequence[Value],
        yielded: Sequence[int],
        context: _Context,
    ) -> tuple[list[Node], list[Operand]]:
        """Returns its arguments' nodes, and its results."""
        name = "/".join([*context.holder, label])
        context = context._replace(place=(*context.place, Group(label, name, "region", block)))

        def add(op: str, index: int, operands: Sequence[Value], results: Sequence[Value]) -> Node:
            own = f"{op.lower()} {index}"
            taken = list(map(self._operand, operands))
            return self._add(f"{name}/{own}", (*context.place, own), op, taken, results)

        arguments = [
            add("Argument", x.index, given[x.index : x.index + 1], [x])
            for x in block.arguments
            if not self._is_weight(x)
        ]
        self._add_block(block, context)
        results: list[Operand] = []
        for index in yielded:
            x = block.terminator.operands[index]
            add("Result", index, [x], ())["results"] = self._types([x])
            results.append({"node": len(self.nodes) - 1, "port": 0, "role": f"{label} {index}"})
        return arguments, results

    def _operand(self, x: Value) -> Operand:
        return self._makers.get(x, {}).copy()

    def _add(
        self,
        name: str,
        place: Place,
        op: str,
        operands: Sequence[Operand],
        results: Sequence[Value],
        family: str = "end",
    ) -> Node:
        node: Node = {
            "name": name,
            "op": op,
            "family": family,
            "operands": list(operands),
            "results": self._types(results),
            "bytes": sum(self._uncounted.pop(x["weight"], 0) for x in operands if "weight" in x),
        }
        for port, x in enumerate(results):
            self._makers.setdefault(x, {"node": len(self.nodes), "port": port})
        self.nodes.append(node)
        self._places.append(place)
        return node

    def _types(self, values: Sequence[Value]) -> list[Tensor]:
        tensors = (x for x in values if isinstance(x.type, TensorType))
        return [_tensor(x, self.facts.type_of(x)) for x in tensors]


def _tensor(x: Value, type: TensorType) -> Tensor:
    tensor: Tensor = {"dtype": type.dtype.user_name, "shape": shape_text(type.erased.shape)}
    if scheme := quantization_of(x):
        tensor["note"] = (
            f"scale {scheme.scales[0]:.4g}, zero point {scheme.zero_points[0]}"
            if scheme.axis is None
            else f"{len(scheme.scales)} scales"
        )
    return tensor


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
