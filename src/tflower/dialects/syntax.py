"""Pieces of custom syntax that several dialects share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tflower.ir.core import Block, Op, Region
from tflower.ir.definitions import OpInfo
from tflower.ir.text.attribute_printer import format_attribute
from tflower.ir.types import Type

if TYPE_CHECKING:
    from tflower.ir.text.parser import OpState, Parser
    from tflower.ir.text.printer import Printer


def parse_return(parser: Parser, state: OpState) -> None:
    """`{attributes} %a, %b : type, type`"""
    state.attrs = parser.optional_dictionary()
    state.operands = parser.typed_uses()


def print_return(printer: Printer, op: Op) -> None:
    printer.write(printer.attributes(op) + typed_operands(printer, op))


def typed_operands(printer: Printer, op: Op) -> str:
    return f" {printer.values(op.operands)} : {printer.types(op.operands)}" if op.operands else ""


def parse_call(parser: Parser, state: OpState) -> None:
    """`@callee(%a) {attributes} : (type) -> type`"""
    state.attrs["callee"] = parser.symbol()
    uses = parser.delimited("(", parser.use, ")")
    state.attrs |= parser.optional_dictionary()
    parser.expect(":")
    parser.functional_type(state, uses)


def print_call(printer: Printer, op: Op, elided: Sequence[str] = ()) -> None:
    printer.write(f" {format_attribute(op.attrs['callee'])}({printer.values(op.operands)})")
    printer.write(f"{printer.attributes(op, ['callee', *elided])} : {printer.function_type(op)}")


def parse_same_types(parser: Parser, state: OpState) -> None:
    """`%a, %b {attributes} : type`, or the generic form after a bare name."""
    if parser.peek("("):
        parser.generic_form(state)
        return
    uses = parser.uses()
    state.attrs = parser.optional_dictionary()
    parser.expect(":")
    state.types = [parser.type()]
    state.operands = parser.resolve(uses, state.types * len(uses))


def print_same_types(printer: Printer, op: Op) -> None:
    if len({value.type.erased for value in (*op.operands, *op.results)}) > 1:
        printer.generic_op(op, with_name=False)
    else:
        printer.write(f" {printer.values(op.operands)}{printer.attributes(op)} : {op.result.type}")


def ensure_terminator(parser: Parser, state: OpState, region: Region, name: str) -> Op:
    """An op whose block returns nothing may leave its terminator out."""
    block = region.blocks[-1] if region.blocks else region.append(Block())
    if block.last is None or not block.last.info.terminator:
        block.insert(Op(name, location=parser.file_location(state.position)))
    return block.terminator


def wrapped_op(holder: Op) -> Op | None:
    """The one op in an island or the like, if it has only one and yields exactly its results."""
    first, last = holder.body.first, holder.body.terminator
    return first if first and first.next is last and first.results == last.operands else None


def parse_holder(keyword: str, end: str, control: Type, parser: Parser, state: OpState) -> None:
    """`(%control) { ... }`, or for one op `(%control) keyword "op"(...)`. `end` yields results."""
    uses = parser.delimited("(", parser.use, ")") if parser.peek("(") else []
    state.operands = parser.resolve(uses, [control] * len(uses))
    if parser.keyword(keyword):
        wrapped = parser.generic_op()
        region, state.location = Region(Block()), wrapped.location
        region.blocks[0].insert(wrapped)
        region.blocks[0].insert(Op(end, wrapped.results, location=wrapped.location))
    else:
        region = parser.region(state)
    yielded = ensure_terminator(parser, state, region, end).operands
    state.regions, state.types = [region], [*(value.type.erased for value in yielded), control]
    state.attrs = parser.optional_dictionary()


def print_holder(keyword: str, printer: Printer, op: Op) -> None:
    printer.write(f"({printer.values(op.operands)})" if op.operands else "")
    first, last = wrapped_op(op), op.body.terminator
    if first and not op.attrs and first.location == op.location == last.location:
        printer.write(f" {keyword} ")
        printer.generic_op(first)
    else:
        print_region(printer, op)


def print_region(printer: Printer, op: Op) -> None:
    printer.write(" ")
    printer.region(op.regions[0])
    printer.write(printer.attributes(op))


def named(*names: str) -> Callable[[Op], list[tuple[str, int]]]:
    """Result names, of which the first takes whatever results the others leave."""

    def groups(op: Op) -> list[tuple[str, int]]:
        first = len(op.results) - len(names) + 1
        return [(names[0], first), *((name, 1) for name in names[1:])] if first >= 0 else []

    return groups


def is_plain_name(attribute: str) -> bool:
    """For dialects whose own attributes are not listed: others have a prefix, as `tac.device`."""
    return "." not in attribute and not attribute.startswith("_") and attribute != "device"


RETURN_LIKE = OpInfo(terminator=True, parse=parse_return, print=print_return)
