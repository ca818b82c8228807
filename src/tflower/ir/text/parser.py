"""Parses MLIR text into a module. Dialects parse their custom forms through `Parser`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.definitions import op_info
from tflower.ir.diagnostics import Error
from tflower.ir.locations import Location
from tflower.ir.symbols import MODULE, new_module
from tflower.ir.text.asides import take_back
from tflower.ir.text.attribute_parser import RESOURCES, AttributeParser
from tflower.ir.text.dumps import FACTS, take_facts
from tflower.ir.text.scanner import NAME
from tflower.ir.types import Type

_VALUE = re.compile(r"(%[\w.$-]+)(?:#(\d{1,9}))?", re.ASCII)
_BLOCK = re.compile(r"\^[\w.$-]+", re.ASCII)
_ALIAS = re.compile(r"([#!][A-Za-z_][\w$]*)\s*=", re.ASCII)
_LOCATION_ALIAS = re.compile(r"^(#[A-Za-z_][\w$]*)\s*=\s*loc(?=\()", re.ASCII | re.MULTILINE)


def parse(text: str, filename: str = "-", *, believe_facts: bool = False) -> Op:
    """The facts in a dump are for replaying it. A model is never converted on their word."""
    module = Parser(text, filename).module()
    if FACTS in text or believe_facts:
        take_facts(module, believe=believe_facts)
    return module


class Use(NamedTuple):
    """A value's name, whose type the text gives later."""

    name: str
    number: int
    position: int


@dataclass
class OpState:
    """An op under construction."""

    name: str
    position: int
    operands: list[Value] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    attrs: Attributes = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    location: Location | None = None


@dataclass
class _Scope:
    """The names that one region defines."""

    values: list[str] = field(default_factory=list)
    blocks: dict[str, tuple[Block, int]] = field(default_factory=dict)


class Parser(AttributeParser):
    def __init__(self, text: str, filename: str) -> None:
        super().__init__(text, filename)
        self._values: dict[str, Sequence[Value]] = {}
        self._early_uses: dict[tuple[str, int], tuple[Value, int]] = {}
        self._mentions: dict[str, int] = {}
        """Where each name got the type that it has."""
        self._scope = _Scope()
        self._default_dialect: str | None = None
        self._stated_locations: dict[Use, Location] = {}
        self.argument_locations: dict[Value, Location] = {}
        """The IR does not keep these."""

    def module(self) -> Op:
        try:
            return self._module()
        except RecursionError:
            raise self.error("the text is nested too deeply") from None

    def _module(self) -> Op:
        self._read_location_aliases()
        module = new_module()
        while not (self.at_end or self.peek(RESOURCES)):
            if alias := self.match(_ALIAS):
                is_location = self.keyword("loc")
                self.aliases[alias[1]] = (
                    self.parenthesized_location() if is_location else self.attribute()
                )
            else:
                module.body.insert(self.op())
        self._require_all_defined()
        only = module.body.first
        return (
            only.detach() if only and only is module.body.last and only.name == MODULE else module
        )

    def _read_location_aliases(self) -> None:
        """They may follow their uses."""
        start = self.position
        for alias in _LOCATION_ALIAS.finditer(self.text):
            self.advance(alias.end())
            self.aliases[alias[1]] = self.parenthesized_location()
        self.position = start

    def op(self) -> Op:
        groups = self.separated(self._result_group) if self.peek("%") else []
        if groups:
            self.expect("=")
        op = self.generic_op() if self.peek('"') else self._custom_op()
        bound = sum(size for _, size in groups)
        if groups and bound != len(op.results):
            message = (
                f"operation defines {len(op.results)} results but was provided {bound} to bind"
            )
            raise self.error(message, groups[0][0].position)
        start = 0
        for name, size in groups:
            self._define(name, op.results[start : start + size])
            start += size
        return op

    def _result_group(self) -> tuple[Use, int]:
        return self.use(), self.integer() if self.accept(":") else 1

    def generic_op(self) -> Op:
        position = self.position
        state = OpState(self.string(), position)
        self.generic_form(state)
        return self._finish(state)

    def generic_form(self, state: OpState) -> None:
        """Everything that follows the op's name."""
        uses = self.delimited("(", self.use, ")")
        if self.peek("["):
            state.successors = self.delimited("[", self.successor, "]")
        if self.accept("<"):
            state.attrs = self.dictionary()
            self.expect(">")
        if self.peek("("):
            state.regions = self.delimited("(", lambda: self.region(state), ")")
        state.attrs |= self.optional_dictionary()
        self.expect(":")
        self.functional_type(state, uses)

    def functional_type(self, state: OpState, uses: Sequence[Use]) -> None:
        type = self.function_type()
        state.operands, state.types = self.resolve(uses, type.inputs), list(type.results)

    def _custom_op(self) -> Op:
        position = self.position
        name = self.require(NAME, "an operation")[0]
        candidates = (
            [name] if "." in name else [f"{self._default_dialect}.{name}", f"builtin.{name}"]
        )
        for candidate in candidates:
            if parse_custom := op_info(candidate).parse:
                parse_custom(self, state := OpState(candidate, position))
                return self._finish(state)
        raise self.error(f"custom op '{name}' is unknown", position)

    def _finish(self, state: OpState) -> Op:
        location = self.optional_location() or state.location or self.file_location(state.position)
        op = Op(state.name, state.operands, state.types, state.attrs, state.regions, location)
        op.successors = state.successors
        take_back(op)
        return op

    def optional_location(self) -> Location | None:
        return self.parenthesized_location() if self.peek("loc") and self.keyword("loc") else None

    def custom_error(self, state: OpState, message: str) -> Error:
        return self.error(f"custom op '{state.name}' {message}", state.position)

    def use(self) -> Use:
        found = self.require(_VALUE, "a value")
        return Use(found[1], int(found[2] or 0), found.start())

    def uses(self) -> list[Use]:
        """Any number, with no brackets. A name followed by `=` starts the next op."""
        start = self.position
        uses = self.separated(self.use) if self.peek("%") else []
        if self.peek("=") or (
            self.peek(":") and re.match(r":\s*\d", self.text[self.position : self.position + 9])
        ):
            self.position, uses = start, []
        return uses

    def typed_uses(self) -> list[Value]:
        """`%a, %b : type, type`, or nothing."""
        if not (uses := self.uses()):
            return []
        self.expect(":")
        return self.resolve(uses, self.separated(self.type))

    def known_type(self, use: Use) -> Type | None:
        """The type of a value that is already defined."""
        group = self._values.get(use.name, ())
        return group[use.number].type.erased if use.number < len(group) else None

    def resolve(self, uses: Sequence[Use], types: Sequence[Type]) -> list[Value]:
        if len(uses) != len(types):
            message = f"{len(uses)} operands present, but expected {len(types)}"
            raise self.error(message, uses[0].position if uses else None)
        return [self._resolve(use, type) for use, type in zip(uses, types, strict=True)]

    def _resolve(self, use: Use, type: Type) -> Value:
        if (group := self._values.get(use.name)) is None:
            if (use.name, use.number) not in self._early_uses:
                self._mentions[use.name] = use.position
            stand_in = (Value(type, None, 0), use.position)
            value = self._early_uses.setdefault((use.name, use.number), stand_in)[0]
        elif use.number < len(group):
            value = group[use.number]
        else:
            raise self.error("reference to invalid result number", use.position)
        self._require_type(use, value.type.erased, type)
        return value

    def _require_type(self, use: Use, known: Type, stated: Type) -> None:
        if known != stated:
            message = f"use of value '{use.name}' expects different type than prior uses"
            fault = self.error(f"{message}: '{stated}' vs '{known}'", use.position)
            [prior] = self.error("prior use here", self._mentions[use.name]).diagnostics
            raise Error(*fault.diagnostics, replace(prior, severity="note"))

    def _define(self, name: Use, values: Sequence[Value]) -> None:
        if name.name in self._values:
            raise self.error(f"redefinition of SSA value '{name.name}'", name.position)
        self._values[name.name] = values
        self._scope.values.append(name.name)
        for number, value in enumerate(values) if self._early_uses else ():
            if early := self._early_uses.pop((name.name, number), None):
                self._require_type(name, early[0].type.erased, value.type.erased)
                early[0].replace_uses(value)
        self._mentions[name.name] = name.position

    def _require_all_defined(self) -> None:
        for _, position in self._early_uses.values():
            raise self.error("use of undeclared SSA value name", position)

    def successor(self) -> Block:
        label = self.require(_BLOCK, "a block name")
        return self._scope.blocks.setdefault(label[0], (Block(), label.start()))[0]

    def argument(self) -> tuple[Use, Type]:
        name = self.use()
        self.expect(":")
        return name, self.type()

    def region(self, owner: OpState, arguments: Sequence[tuple[Use, Type]] = ()) -> Region:
        """`arguments` are the entry block's, where the op's own syntax declared them."""
        info = op_info(owner.name)
        outer = self._scope, self._values, self._early_uses, self._default_dialect
        self._scope, self._default_dialect = _Scope(), info.default_dialect
        if info.isolated:
            self._values, self._early_uses = {}, {}
        region = Region()
        self.expect("{")
        if arguments or not self.peek("}", "^"):
            self._block_body(region.append(Block()), arguments)
        while not self.accept("}"):
            position, block = self.position, self.successor()
            if block.region is not None:
                raise self.error("redefinition of block", position)
            declared = self.delimited("(", self.block_argument, ")") if self.peek("(") else []
            self.expect(":")
            self._block_body(region.append(block), declared)
        for block, position in self._scope.blocks.values():
            if block.region is None:
                raise self.error("reference to an undefined block", position)
        if info.isolated:
            self._require_all_defined()
        for name in self._scope.values:
            del self._values[name]
        self._scope, self._values, self._early_uses, self._default_dialect = outer
        return region

    def block_argument(self) -> tuple[Use, Type]:
        argument = self.argument()
        self.locate_argument(argument[0])
        return argument

    def locate_argument(self, name: Use | None) -> None:
        if (location := self.optional_location()) and name:
            self._stated_locations[name] = location

    def _block_body(self, block: Block, arguments: Sequence[tuple[Use, Type]]) -> None:
        for name, type in arguments:
            self._define(name, [value := block.add_argument(type)])
            if name in self._stated_locations:
                self.argument_locations[value] = self._stated_locations[name]
        while not self.peek("}", "^"):
            block.insert(self.op())
