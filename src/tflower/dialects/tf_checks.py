"""Verifiers of the tf dialect: the structure that every pass relies on.

Shapes and element types are left to the shape rules in `ops/`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sized

from tflower.dialects.op_defs import OpDef
from tflower.ir.attributes import FuncAttr, SymbolRef
from tflower.ir.core import Op
from tflower.ir.symbols import FUNCTION, MODULE, symbol_table
from tflower.ir.types import TensorType

_KINDS = {"list(int)": tuple, "bool": bool, "int": int, "float": float, "string": str}
_REGION_COUNTS = {"tf.IfRegion": 2, "tf.CaseRegion": None, "tf.WhileRegion": 2}
_FUNCTION_USES = {
    "tf.If": ["then_branch", "else_branch"],
    "tf.Case": ["branches"],
    "tf.While": ["cond", "body"],
    "tf.PartitionedCall": ["f"],
    "tf.StatefulPartitionedCall": ["f"],
    "tf.LegacyCall": ["f"],
    "func.call": ["callee"],
}
_WITH_SELECTOR = ("tf.If", "tf.Case")


def verify(definition: OpDef, op: Op) -> Iterator[str]:
    if op.name in _REGION_COUNTS:
        yield from _regions(op)
    elif definition.has_signature and definition.in_mlir:
        yield from _signature(definition, op)


def _signature(definition: OpDef, op: Op) -> Iterator[str]:
    for noun, args, values in (
        ("operand", definition.inputs, op.operands),
        ("result", definition.outputs, op.results),
    ):
        for index, value in enumerate(values):
            if not isinstance(value.type, TensorType):
                yield f"{noun} #{index} must be a tensor, but got '{value.type}'"
        if len(values) != len(args) and not any(arg.length_attr for arg in args):
            yield f"expected {len(args)} {noun}s, but found {len(values)}"
    for name in sorted(definition.inherent & definition.attr_kinds.keys()):
        kind = definition.attr_kinds[name]
        if name not in op.attrs:
            if name not in definition.defaults and kind != "func":
                yield f"requires attribute '{name}'"
        elif not isinstance(op.attrs[name], _KINDS.get(kind, object)):
            yield f"attribute '{name}' failed to satisfy constraint: {kind} attribute"


def _regions(op: Op) -> Iterator[str]:
    if len(op.regions) != (wanted := _REGION_COUNTS[op.name] or max(len(op.regions), 1)):
        yield f"expected {wanted} regions"
    for index, region in enumerate(op.regions):
        if len(region.blocks) != 1 or (last := region.blocks[0].last) is None:
            yield f"region #{index} must have one block, which is not empty"
        elif last.name != "tf.Yield":
            yield f"expects regions to end with 'tf.Yield', found '{last.name}'"
    yield from _loop(op) if op.name == "tf.WhileRegion" else _branches(op)


def _branches(op: Op) -> Iterator[str]:
    if len(op.operands) != 1:
        yield f"expected 1 operand, but found {len(op.operands)}"
    for index, block in enumerate(op.blocks):
        if block.arguments:
            yield f"region #{index} should have no arguments"
        yielded = block.terminator.operands
        yield from _same_count(f"branch #{index} results", yielded, "results", op.results)


def _loop(op: Op) -> Iterator[str]:
    condition, body = op.blocks
    yield from _same_count("inputs", op.operands, "results", op.results)
    yield from _same_count("inputs", op.operands, "condition inputs", condition.arguments)
    yield from _same_count("inputs", op.operands, "body inputs", body.arguments)
    yield from _same_count("results", op.results, "body results", body.terminator.operands)
    if len(condition.terminator.operands) not in (1, 1 + len(op.operands)):
        yield "condition should yield a tensor<i1> and forward the arguments"


def _same_count(first: str, these: Sized, second: str, those: Sized) -> Iterator[str]:
    if len(these) != len(those):
        rule = "should have the same number of values as"
        yield f"{first} (size = {len(these)}) {rule} {second} (size = {len(those)})"


def function_uses(module: Op) -> Iterator[tuple[Op, str]]:
    """Each function that is called, or is a branch or a loop, must exist and fit its user."""
    symbols = symbol_table(module)
    for member in module.body:
        if member.name == MODULE:
            yield from function_uses(member)
            continue
        for op in member.walk():
            if op.name in _FUNCTION_USES:
                yield from ((op, f"'{op.name}' op {why}") for why in _functions(op, symbols))


def _functions(op: Op, symbols: dict[str, Op]) -> Iterator[str]:
    for key in _FUNCTION_USES[op.name]:
        given = op.attrs.get(key)
        for reference in given if isinstance(given, tuple) else [given]:
            symbol = reference.symbol if isinstance(reference, FuncAttr) else reference
            if not isinstance(symbol, SymbolRef):
                yield f"requires attribute '{key}'"
            elif not symbol.nested:
                yield from _function(op, key, symbols.get(symbol.name), symbol.name)


def _function(op: Op, key: str, function: Op | None, name: str) -> Iterator[str]:
    if function is None or function.name != FUNCTION:
        yield f"'{key}' attribute refers to an undefined function: @{name}"
        return
    type, passed = function.attrs["function_type"], op.operands[op.name in _WITH_SELECTOR :]
    yield from _same_count(f"'{key}' inputs", type.inputs, "inputs", passed)
    if key == "cond":
        if len(type.results) != 1:
            yield "requires cond function to have exactly one result"
    # TensorFlow imports a call whose results do not match, and so must `translate`.
    elif key != "f":
        yield from _same_count(f"'{key}' results", type.results, "results", op.results)
