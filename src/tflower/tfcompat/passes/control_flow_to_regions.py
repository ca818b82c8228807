"""Replaces If, Case and While with ops whose regions call the same functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflower.analysis.callees import callee_names, passed_operands
from tflower.dialects.tf import YIELD
from tflower.ir import types
from tflower.ir.attributes import SymbolRef, symbols_in
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.symbols import FUNCTION, symbol_table
from tflower.ir.types import TensorType
from tflower.ops.control.control_flow import FUNCTIONAL
from tflower.passes.casts import cast_to
from tflower.passes.control_flow.forms import (
    BRANCH_NAME_ATTRS,
    GENERATOR,
    GENERATOR_PARTS,
    common_attrs,
    placement_attrs,
)

_BOOLEAN = TensorType((), types.i1)


@named_pass("tf-functional-control-flow-to-regions")
def functional_to_regions(module: Op, *, allow_passthrough_args: bool = False) -> None:
    """Turn If, Case and While into IfRegion, CaseRegion and WhileRegion.

    With `allow_passthrough_args`, a loop's condition also yields its arguments, and
    GeneratorDataset is converted too.
    """
    symbols = symbol_table(module)
    names = (*FUNCTIONAL, GENERATOR) if allow_passthrough_args else FUNCTIONAL
    callees = {op: _callees(op, symbols) for op in module.walk() if op.name in names}
    why = "failed to convert to region form: a function is missing or does not fit"
    refuse_ops((op, why) for op, functions in callees.items() if not functions)
    for op, functions in callees.items():
        _convert(op, functions, allow_passthrough_args)


def _callees(op: Op, symbols: Mapping[str, Op]) -> list[Op]:
    """Empty unless all are there."""
    names = callee_names(op) or symbols_in(
        tuple(op.attrs.get(f"{part}_func") for part in GENERATOR_PARTS)
    )
    found = [symbols[name] for name in names if name in symbols and symbols[name].name == FUNCTION]
    signatures = [function.attrs["function_type"] for function in found]
    count = {GENERATOR: 3, "tf.Case": len(names)}.get(op.name, 2)
    counts = [len(op.results)] * count if op.name != "tf.While" else [1, len(op.results)]
    fits = op.name == GENERATOR or all(
        (len(type.inputs), len(type.results)) == (len(passed_operands(op)), results)
        for type, results in zip(signatures, counts, strict=False)
    )
    return found if fits and len(found) == count else []


def _convert(op: Op, functions: Sequence[Op], passthrough: bool) -> None:
    attrs = common_attrs(op)
    is_branching = op.name in ("tf.If", "tf.Case")
    operands = op.operands[:1] if is_branching else op.operands
    regions = [_calling(op, f, op.operands[1:] if is_branching else None) for f in functions]
    if op.name == "tf.If":
        operands = [_as_boolean(op, operands[0])]
        attrs |= zip(BRANCH_NAME_ATTRS, callee_names(op), strict=True)
    elif op.name == "tf.While":
        block = regions[0].blocks[0]
        end = block.terminator
        condition = _as_boolean(end, end.operands[0])
        end.set_operands([condition, *(block.arguments if passthrough else ())])
    replace_op(op, f"{op.name}Region", operands, attrs, regions)


def _calling(op: Op, function: Op, operands: Sequence[Value] | None) -> Region:
    """Without `operands`, the region has arguments, and passes those."""
    type = function.attrs["function_type"]
    block = Block(type.inputs if operands is None else ())
    builder = Builder(block, None, op.location)
    pairs = zip(block.arguments if operands is None else operands, type.inputs, strict=True)
    passed = [cast_to(builder, value, wanted) for value, wanted in pairs]
    callee = {"callee": SymbolRef(function.attrs["sym_name"])}
    builder.create(YIELD, builder.create("func.call", passed, type.results, callee).results)
    return Region(block)


def _as_boolean(user: Op, condition: Value) -> Value:
    if condition.type == _BOOLEAN:
        return condition
    attrs = placement_attrs(user)
    return Builder.preceding(user).create("tf.ToBool", [condition], [_BOOLEAN], attrs).result
