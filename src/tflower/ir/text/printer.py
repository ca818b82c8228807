"""Prints ops as MLIR text. Dialects print their custom forms through `Printer`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.literals import quote
from tflower.ir.text.asides import aside_in
from tflower.ir.text.attribute_printer import format_dictionary, format_location
from tflower.ir.types import FunctionType


def to_text(op: Op, *, generic: bool = False, locations: bool = False) -> str:
    printer = Printer(op, generic, locations)
    printer.op(op)
    return "".join(printer.parts) + "\n"


@dataclass
class _Counters:
    value: int = 0
    argument: int = 0
    clash: int = 0


class _Names:
    """MLIR's numbering: a region before those nested in it, siblings from the same counters."""

    def __init__(self, root: Op, generic: bool) -> None:
        self.generic = generic
        self.values: dict[Value, str] = {}
        self.groups: dict[Op, str] = {}
        self.blocks: dict[Block, str] = {}
        self._taken: set[str] = set()
        counters = _Counters()
        self._name_results(root, counters, [])
        for region in root.regions:
            self._name_region(region, counters)

    def _name_region(self, region: Region, counters: _Counters) -> None:
        # The generic form never reuses a number.
        counters = counters if self.generic else _Counters(**vars(counters))
        claimed: list[str] = []
        nested: list[Region] = []
        for number, block in enumerate(region.blocks):
            self.blocks[block] = f"^bb{number}"
            for argument in block.arguments:
                wanted = "" if number else f"arg{counters.argument}"
                counters.argument += not number
                self.values[argument] = self._claim(wanted, counters, claimed)
            for op in block:
                self._name_results(op, counters, claimed)
                nested += op.regions
        for inner in reversed(nested):
            self._name_region(inner, counters)
        self._taken.difference_update(claimed)

    def _name_results(self, op: Op, counters: _Counters, claimed: list[str]) -> None:
        if not op.results:
            return
        name_groups = None if self.generic else op.info.result_names
        groups = (name_groups and name_groups(op)) or [("", len(op.results))]
        results, texts = iter(op.results), []
        for wanted, size in groups:
            if size:
                name = self._claim(wanted, counters, claimed)
                texts.append(name if size == 1 else f"{name}:{size}")
                for index in range(size):
                    self.values[next(results)] = name if size == 1 else f"{name}#{index}"
        self.groups[op] = ", ".join(texts)

    def _claim(self, wanted: str, counters: _Counters, claimed: list[str]) -> str:
        if not wanted:
            counters.value += 1
            return f"%{counters.value - 1}"
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{counters.clash}"
            counters.clash += 1
        self._taken.add(name)
        claimed.append(name)
        return f"%{name}"


class Printer:
    def __init__(self, root: Op, generic: bool, locations: bool) -> None:
        self.generic, self.locations = generic, locations
        self.parts: list[str] = []
        self.write = self.parts.append
        self._names = _Names(root, generic)
        self._indent = ""
        self._default_dialect: str | None = "builtin"

    def value(self, value: Value) -> str:
        return self._names.values.get(value, "<<UNKNOWN SSA VALUE>>")

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.value, values))

    def block_name(self, block: Block) -> str:
        return self._names.blocks[block]

    @staticmethod
    def types(values: Iterable[Value]) -> str:
        return ", ".join(str(value.type) for value in values)

    @staticmethod
    def function_type(op: Op) -> str:
        return str(
            FunctionType(tuple(v.type for v in op.operands), tuple(v.type for v in op.results))
        )

    @staticmethod
    def attributes(op: Op, elided: Collection[str] = (), keyword: str = "") -> str:
        """` {...}`, or nothing when there are none."""
        names = [name for name in op.attrs if name not in elided]
        return f" {keyword}{format_dictionary(op.attrs, names)}" if names else ""

    def op(self, op: Op) -> None:
        if op.results:
            self.write(f"{self._names.groups[op]} = ")
        if self.generic or op.info.print is None:
            self.generic_op(op)
        else:
            dialect, _, short = op.name.partition(".")
            self.write(short if dialect == self._default_dialect else op.name)
            op.info.print(self, op)
        if self.locations or aside_in(op.location):
            self.write(f" loc({format_location(op.location)})")

    def generic_op(self, op: Op, with_name: bool = True) -> None:
        self.write(f"{quote(op.name) if with_name else ''}({self.values(op.operands)})")
        if op.successors:
            self.write(f"[{', '.join(map(self.block_name, op.successors))}]")
        inherent = op.info.inherent
        is_inherent = inherent if callable(inherent) else inherent.__contains__
        if properties := list(filter(is_inherent, op.attrs)):
            self.write(f" <{format_dictionary(op.attrs, properties)}>")
        for index, region in enumerate(op.regions):
            self.write(", " if index else " (")
            self.region(region, empty_label=True)
        self.write(")" if op.regions else "")
        self.write(f"{self.attributes(op, properties)} : {self.function_type(op)}")

    def region(self, region: Region, arguments: bool = True, empty_label: bool = False) -> None:
        """`arguments` is False where the op's own syntax has shown the entry block's."""
        outer_indent, outer_dialect = self._indent, self._default_dialect
        self._indent += "  "
        self._default_dialect = region.op.info.default_dialect if region.op else None
        self.write("{\n")
        for number, block in enumerate(region.blocks):
            if number or (arguments and block.arguments) or (empty_label and not block.first):
                self.write(f"{outer_indent}{self._label(region, block)}\n")
            for op in block:
                self.write(self._indent)
                self.op(op)
                self.write("\n")
        self.write(f"{outer_indent}}}")
        self._indent, self._default_dialect = outer_indent, outer_dialect

    def _label(self, region: Region, block: Block) -> str:
        arguments = ", ".join(f"{self.value(value)}: {value.type}" for value in block.arguments)
        label = self.block_name(block) + (f"({arguments}):" if arguments else ":")
        if block is region.blocks[0]:
            return label
        ends = [other for other in region.blocks if other.last and block in other.last.successors]
        names = ", ".join(map(self.block_name, ends))
        count = {0: "no predecessors", 1: "pred: "}.get(len(ends), f"{len(ends)} preds: ")
        return f"{label}  // {count}{names}"
