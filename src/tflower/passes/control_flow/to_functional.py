"""Replaces IfRegion, CaseRegion and WhileRegion with ops that name functions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from tflower.analysis.nesting import holder_in, innermost_first
from tflower.dialects.tf import IF, WHILE
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.constants import SMALL
from tflower.ir.core import Block, Op, Region, Value, captured_values
from tflower.ir.locations import node_name
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import functions
from tflower.passes.control_flow.forms import (
    BRANCH_NAME_ATTRS,
    CASE,
    GENERATOR_PARTS,
    GENERATOR_REGION,
    common_attrs,
    passes_on_other_values,
)
from tflower.passes.outline import Outliner, sink_constants


@named_pass("tf-region-control-flow-to-functional")
def regions_to_functional(module: Op) -> None:
    """Outline the regions of IfRegion, CaseRegion and WhileRegion, leaving If, Case and While."""
    converter = _Converter(module)
    ops = [
        op
        for function in reversed(functions(module))
        for op in innermost_first(function)
        if op.name in converter.by_name
    ]
    prefix = "failed to convert to functional form"
    refuse_ops((op, f"{prefix}: {why}") for op in ops if (why := _obstacle(op)))
    for op in ops:
        converter.by_name[op.name](op)


def _obstacle(op: Op) -> str:
    count = {IF: 2, WHILE: 2, GENERATOR_REGION: 3}.get(op.name, len(op.regions) or 1)
    if [len(region.blocks) for region in op.regions] != [1] * count:
        return f"it needs {count} regions of one block"
    if op.name == WHILE and passes_on_other_values(op):
        return "its condition changes the values that it passes to the body"
    if op.name == GENERATOR_REGION and any(x.constant is None for x in captured_values(op)):
        return "its regions use values from outside"
    return ""


class _Converter:
    def __init__(self, module: Op) -> None:
        self.module, self.outliner = module, Outliner(module)
        self.by_name = {
            IF: self._convert_if,
            CASE: self._convert_case,
            WHILE: self._convert_while,
            GENERATOR_REGION: self._convert_generator,
        }
        self._stems: Counter[str] = Counter()

    def _convert_if(self, op: Op) -> None:
        then, otherwise = (_sole_call(block, block.terminator.operands) for block in op.blocks)
        if then and otherwise and _passed(then) == _passed(otherwise):
            inputs, callees = _passed(then), [then.attrs["callee"], otherwise.attrs["callee"]]
        else:
            inputs, stem = _captures(op), self._stem(op)
            names = [
                op.attrs.get(attr) or f"{stem}_{side}"
                for attr, side in zip(BRANCH_NAME_ATTRS, ("then", "else"), strict=True)
            ]
            callees = self._outline(op, names, inputs)
        to_bool = op.operands[0].producer("tf.ToBool")
        condition = (to_bool or op).operands[0]
        _replace(op, [condition, *inputs], {"then_branch": callees[0], "else_branch": callees[1]})
        if to_bool and not to_bool.result.uses:
            to_bool.erase()

    def _convert_case(self, op: Op) -> None:
        inputs, stem = _captures(op), self._stem(op)
        names = [f"{stem}_branch{index}" for index in range(len(op.regions))]
        _replace(op, [*op.operands, *inputs], {"branches": tuple(self._outline(op, names, inputs))})

    def _convert_while(self, op: Op) -> None:
        test, body = op.blocks
        test.terminator.set_operands(test.terminator.operands[:1])
        callees = [_forwards_to(test, is_condition=True), _forwards_to(body)]
        extra: list[Value] = []
        if None in callees:
            extra, stem = _captures(op), self._stem(op)
            body.terminator.set_operands([*body.terminator.operands, *extra])
            callees[:] = self._outline(op, [f"{stem}_cond", f"{stem}_body"], extra)
        _replace(op, [*op.operands, *extra], {"cond": callees[0], "body": callees[1]}, extra)

    def _convert_generator(self, op: Op) -> None:
        stem, callees = self._stem(op), {}
        for part, region in zip(GENERATOR_PARTS, op.regions, strict=True):
            sink_constants(region.blocks[0], lambda constant: True)
            callees[f"{part}_func"] = _forwards_to(region.blocks[0]) or self._function(
                region, f"{stem}_{part}", []
            )
        _replace(op, op.operands, callees)

    def _outline(self, op: Op, names: Sequence[str], inputs: Sequence[Value]) -> list[SymbolRef]:
        pairs = zip(op.regions, names, strict=True)
        return [self._function(region, name, inputs) for region, name in pairs]

    def _function(self, region: Region, name: str, inputs: Sequence[Value]) -> SymbolRef:
        function = self.outliner.outline_region(region, name, inputs, self.module.body.first)
        return SymbolRef(function.attrs["sym_name"])

    def _stem(self, op: Op) -> str:
        """The user's name for the op if it has one, numbered from its second use."""
        name = node_name(op.location) or op.name
        name = re.sub(r"[^A-Za-z0-9_.]", "_", name)
        self._stems[name] += 1
        return f"{name}{self._stems[name] - 1 or ''}"


def _replace(
    op: Op, operands: Sequence[Value], callees: Attributes, extra_results: Sequence[Value] = ()
) -> None:
    attrs = common_attrs(op) | callees
    if op.name != GENERATOR_REGION:
        # Constants may have moved out of the regions, and XLA needs some of them inside.
        attrs["_xla_propagate_compile_time_consts"] = True
    types = [value.type for value in (*op.results, *extra_results)]
    new = Builder.preceding(op).create(op.name.removesuffix("Region"), operands, types, attrs)
    op.replace_with(new.results[: len(op.results)])


def _captures(op: Op) -> list[Value]:
    """The outer values that the regions still use once they have their own constants."""
    for block in op.blocks:
        sink_constants(block, partial(_is_worth_sinking, block))
    return captured_values(op)


def _is_worth_sinking(block: Block, constant: Op) -> bool:
    """A large one moves if only this block uses it, but is not copied."""
    value = constant.result
    is_small = value.constant is None or value.constant.size <= SMALL
    return is_small or all(holder_in(block, user) for user in value.users)


def _is_relabelling(op: Op) -> bool:
    return op.name == "tf.Cast" and op.operands[0].dtype is op.result.dtype


def _sole_call(block: Block, results: Sequence[Value], besides: Op | None = None) -> Op | None:
    """The call that gives `results`, if all that the block does otherwise is to cast for it."""
    ops = [op for op in list(block)[:-1] if op is not besides and not _is_relabelling(op)]
    is_call = len(ops) == 1 and ops[0].name == "func.call" and ops[0].results == results
    return ops[0] if is_call else None


def _passed(call: Op) -> list[Value]:
    def uncast(value: Value) -> Value:
        while value.op and value.op.block is call.block:
            value = value.op.operands[0]
        return value

    return list(map(uncast, call.operands))


def _forwards_to(block: Block, is_condition: bool = False) -> SymbolRef | None:
    """The function that the block amounts to. A While makes a boolean of its condition itself."""
    results = block.terminator.operands
    to_bool = results[0].producer("tf.ToBool") if is_condition else None
    call = _sole_call(block, to_bool.operands if to_bool else results, to_bool)
    return call.attrs["callee"] if call and _passed(call) == block.arguments else None
