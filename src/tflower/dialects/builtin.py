"""The parts of MLIR's own dialects that TensorFlow's IR uses: builtin, func, arith, tensor, cf."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tflower.dialects.syntax import (
    RETURN_LIKE,
    parse_call,
    parse_same_types,
    print_call,
    print_same_types,
    typed_operands,
)
from tflower.ir import types
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.op_errors import required
from tflower.ir.symbols import FUNCTION, argument_attrs, is_public, result_attrs
from tflower.ir.text.attribute_printer import format_attribute, format_dictionary, format_location
from tflower.ir.text.dumps import without_facts
from tflower.ir.types import FunctionType, Type

if TYPE_CHECKING:
    from tflower.ir.text.parser import OpState, Parser, Use
    from tflower.ir.text.printer import Printer

_FUNCTION_ATTRS = ("arg_attrs", "function_type", "res_attrs", "sym_name", "sym_visibility")


def _parse_module(parser: Parser, state: OpState) -> None:
    if parser.peek("@"):
        state.attrs["sym_name"] = parser.symbol().name
    if parser.keyword("attributes"):
        state.attrs |= parser.dictionary()
    region = parser.region(state)
    state.regions = [region if region.blocks else Region(Block())]


def _print_module(printer: Printer, op: Op) -> None:
    name = f" {format_attribute(SymbolRef(op.attrs['sym_name']))}" if "sym_name" in op.attrs else ""
    printer.write(f"{name}{printer.attributes(op, ['sym_name'], 'attributes ')} ")
    printer.region(op.regions[0])


def _verify_module(op: Op) -> Iterator[str | tuple[Op, str]]:
    if len(op.regions) != 1 or len(op.regions[0].blocks) != 1:
        yield "requires one region with one block"
    names = set()
    for member in op.body:
        if isinstance(name := member.attrs.get("sym_name"), str):
            if name in names:
                yield member, f"redefines the symbol named '{name}'"
            names.add(name)


def _parse_function(parser: Parser, state: OpState) -> None:
    for visibility in ("private", "public", "nested"):
        if parser.keyword(visibility):
            state.attrs["sym_visibility"] = visibility
    state.attrs["sym_name"] = parser.symbol().name
    names: list[tuple[Use, Type]] = []

    def argument() -> tuple[Type, Attributes]:
        if is_named := parser.peek("%"):
            names.append(parser.argument())
        typed = names[-1][1] if is_named else parser.type(), parser.optional_dictionary()
        parser.locate_argument(names[-1][0] if is_named else None)
        return typed

    arguments = parser.delimited("(", argument, ")")
    results: list[tuple[Type, Attributes]] = []
    if parser.accept("->"):
        results = (
            parser.delimited("(", argument, ")") if parser.peek("(") else [(parser.type(), {})]
        )
    state.attrs["function_type"] = FunctionType(
        tuple(type for type, _ in arguments), tuple(type for type, _ in results)
    )
    for name, typed in (("arg_attrs", arguments), ("res_attrs", results)):
        if any(attrs for _, attrs in typed):
            state.attrs[name] = tuple(attrs for _, attrs in typed)
    if parser.keyword("attributes"):
        state.attrs |= parser.dictionary()
    state.regions = [parser.region(state, names) if parser.peek("{") else Region()]


def _print_function(printer: Printer, op: Op) -> None:
    def with_attrs(texts: Sequence[object], attrs: Sequence[Attributes], end: str = "") -> str:
        pairs = zip(texts, attrs, strict=True)
        return ", ".join(
            (f"{text} {format_dictionary(own)}" if own else str(text)) + end for text, own in pairs
        )

    type, has_body = op.attrs["function_type"], bool(op.regions[0].blocks)
    arguments = (
        [f"{printer.value(v)}: {v.type}" for v in op.body.arguments] if has_body else type.inputs
    )
    visibility = f" {op.attrs['sym_visibility']}" if "sym_visibility" in op.attrs else ""
    name = format_attribute(SymbolRef(op.attrs["sym_name"]))
    location = without_facts(op.location)
    located = f" loc({format_location(location)})" if printer.locations and has_body else ""
    printer.write(f"{visibility} {name}({with_attrs(arguments, argument_attrs(op), located)})")
    if type.results:
        results = with_attrs(type.results, result_attrs(op))
        is_bare = len(type.results) == 1 and not result_attrs(op)[0] and results[0] != "("
        printer.write(f" -> {results}" if is_bare else f" -> ({results})")
    printer.write(printer.attributes(op, _FUNCTION_ATTRS, "attributes "))
    if has_body:
        printer.write(" ")
        printer.region(op.regions[0], arguments=False)


def _erased(values: Sequence[Value]) -> tuple[Type, ...]:
    return tuple(value.type.erased for value in values)


def _verify_function(op: Op) -> Iterator[str]:
    type = op.attrs.get("function_type")
    if not isinstance(type, FunctionType) or not isinstance(op.attrs.get("sym_name"), str):
        yield "requires the attributes 'function_type' and 'sym_name'"
        return
    if len(op.regions) != 1:
        yield "requires one region"
    if len(argument_attrs(op)) != len(type.inputs) or len(result_attrs(op)) != len(type.results):
        yield "expects one attribute dictionary for each argument and result"
    blocks = op.regions[0].blocks
    if not blocks and is_public(op):
        yield "symbol declaration cannot have public visibility"
    if blocks and _erased(op.body.arguments) != type.inputs:
        yield "entry block arguments must match the function signature"


def _verify_return(op: Op) -> Iterator[str]:
    assert op.parent is not None
    name, declared = op.parent.attrs["sym_name"], op.parent.attrs["function_type"].results
    if len(op.operands) != len(declared):
        returns = f"enclosing function (@{name}) returns {len(declared)}"
        yield f"has {len(op.operands)} operands, but {returns}"
    for index, (found, wanted) in enumerate(zip(_erased(op.operands), declared, strict=True)):
        if found != wanted:
            subject = f"type of return operand {index} ('{found}')"
            yield f"{subject} doesn't match function result type ('{wanted}')"


def _parse_constant(parser: Parser, state: OpState) -> None:
    state.attrs = parser.optional_dictionary()
    value = state.attrs["value"] = parser.attribute()
    implied = {bool: types.i1, int: types.i64, float: types.f32}.get(type(value))
    if (value_type := getattr(value, "type", implied)) is None:
        raise parser.custom_error(state, "expects a number or a tensor")
    state.types = [value_type]


def _print_constant(printer: Printer, op: Op) -> None:
    printer.write(f"{printer.attributes(op, ['value'])} {format_attribute(op.attrs['value'])}")


def _verify_constant(op: Op) -> Iterator[str]:
    if "value" not in op.attrs or len(op.results) != 1:
        yield "requires attribute 'value' and one result"
    if isinstance(value := op.attrs["value"], Constant) and value.type != op.result.type:
        yield "failed to verify that all of {value, result} have same type"


def _constant_name(op: Op) -> list[tuple[str, int]]:
    value, type = op.attrs["value"], op.result.type
    if isinstance(value, bool):
        return [(str(value).lower(), 1)]
    if isinstance(value, int):
        return [(f"c{int(value)}" + ("" if type is types.index else f"_{type}"), 1)]
    return [("cst", 1)]


def _parse_cast(parser: Parser, state: OpState) -> None:
    """`%a {attributes} : type to type`"""
    uses = parser.uses()
    state.attrs = parser.optional_dictionary()
    if uses:
        parser.expect(":")
        state.operands = parser.resolve(uses, parser.separated(parser.type))
    parser.expect_keyword("to")
    state.types = parser.separated(parser.type)
    state.attrs |= parser.optional_dictionary()


def _print_cast(printer: Printer, op: Op) -> None:
    results = printer.types(op.results)
    printer.write(f"{typed_operands(printer, op)} to {results}{printer.attributes(op)}")


def _parse_branch(parser: Parser, state: OpState) -> None:
    state.successors = [parser.successor()]
    if parser.accept("("):
        state.operands = parser.typed_uses()
        parser.expect(")")


def _print_branch(printer: Printer, op: Op) -> None:
    passed = f"({typed_operands(printer, op).lstrip()})" if op.operands else ""
    printer.write(f" {printer.block_name(op.successors[0])}{passed}")


_CAST = OpInfo(pure=True, parse=_parse_cast, print=_print_cast)
_ARITHMETIC = OpInfo(pure=True, parse=parse_same_types, print=print_same_types)
_OPS = {
    "builtin": {
        "module": OpInfo(
            isolated=True,
            inherent=("sym_name", "sym_visibility"),
            default_dialect="builtin",
            parse=_parse_module,
            print=_print_module,
            verify=_verify_module,
        ),
        "unrealized_conversion_cast": _CAST,
    },
    "func": {
        "func": OpInfo(
            isolated=True,
            inherent=_FUNCTION_ATTRS,
            default_dialect="func",
            parse=_parse_function,
            print=_print_function,
            verify=_verify_function,
        ),
        "return": replace(RETURN_LIKE, parent=FUNCTION, verify=_verify_return),
        "call": OpInfo(
            callee="callee",
            inherent=["callee"],
            parse=parse_call,
            print=print_call,
            verify=lambda op: required(op, callee=SymbolRef),
        ),
    },
    "arith": {
        "constant": OpInfo(
            pure=True,
            constant=True,
            inherent=["value"],
            result_names=_constant_name,
            parse=_parse_constant,
            print=_print_constant,
            verify=_verify_constant,
        ),
        **dict.fromkeys(["addf", "subf", "mulf", "divf", "addi", "subi", "muli"], _ARITHMETIC),
    },
    "tensor": {"cast": replace(_CAST, result_names=lambda op: [("cast", 1)])},
    "cf": {"br": OpInfo(terminator=True, parse=_parse_branch, print=_print_branch)},
}

for _name, _ops in _OPS.items():
    register(Dialect(_name, _ops.get))
