"""Takes the ops that must not or cannot run out of both sides, so that the rest can be compared.

What such an op takes becomes an output, and what it gives becomes an input.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflower.backends.tflite.flex import OPAQUE
from tflower.dialects.tf_saved_model import INDEX_PATH, named_inputs, named_outputs, set_outputs
from tflower.frontends.cutting import by_key, derived, inlined
from tflower.frontends.selection import Selection
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY
from tflower.ir.locations import node_name
from tflower.ir.names import Names
from tflower.ir.symbols import update_type
from tflower.ir.types import Type
from tflower.passes.signatures import add_argument


class Opened(NamedTuple):
    model: Selection
    module: Op


class _Gap(NamedTuple):
    outputs: dict[str, int]
    """The operands that are computed."""
    inputs: dict[str, Type]


def opened(model: Selection, module: Op) -> Opened | None:
    """None if one of the ops is in a loop or a branch, or is no node of the source."""
    source, copies = inlined(model), dict[Value, Value]()
    functions = by_key(copy := module.clone(copies))
    for key, original in by_key(module).items():
        # A copy forgets which sizes are equal.
        for x in original.body.arguments:
            copies[x].type = x.type
        if not (ops := [op for op in original.walk() if OPAQUE in op.attrs]):
            continue
        if (own := by_key(source).get(key)) is None:
            return None
        nodes = {op.location: op for op in own.body}
        twins = [op for op in functions[key].body if OPAQUE in op.attrs]
        if len(twins) < len(ops) or not all(_is_like(op, nodes.get(op.location)) for op in ops):
            return None
        names = Names([*named_inputs(original), *named_outputs(original)])
        gaps = [_gap(op, names) for op in ops]
        _open(functions[key], twins, gaps)
        _open(own, [nodes[op.location] for op in ops], gaps)
    return Opened(derived(model, source), copy)


def _is_like(op: Op, node: Op | None) -> bool:
    return node is not None and all(
        [x.dtype for x in own] == [x.dtype for x in other]
        for own, other in ((op.operands, node.operands), (op.results, node.results))
    )


def _gap(op: Op, names: Names) -> _Gap:
    name = node_name(op.location) or op.attrs[OPAQUE]
    computed = (index for index, x in enumerate(op.operands) if x.op and x.constant is None)
    return _Gap(
        {names.claim(f"{name}/operand_{index}", "_"): index for index in computed},
        {names.claim(f"{name}:{x.index}", "_"): _type_to_try(op, x) for x in op.results},
    )


def _type_to_try(op: Op, x: Value) -> Type:
    """Where nothing states a rank, the builtins that follow take any."""
    like = next((y for y in (x, *op.operands) if y.has_rank), None)
    return x.type if like is x else x.tensor_type.with_shape((ANY,) * (like.rank if like else 1))


def _open(function: Op, ops: Sequence[Op], gaps: Sequence[_Gap]) -> None:
    for op, gap in zip(ops, gaps, strict=True):
        taken = {name: op.operands[index] for name, index in gap.outputs.items()}
        set_outputs(function, named_outputs(function) | taken)
        given = [add_argument(function, x, {INDEX_PATH: (name,)}) for name, x in gap.inputs.items()]
        for argument, type in zip(given, gap.inputs.values(), strict=True):
            argument.type = type
        op.replace_with(given)
    update_type(function)
