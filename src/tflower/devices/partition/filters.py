"""Keeps the user's choice of functions and ops on the CPU."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflower.devices.partition import marks
from tflower.ir.attributes import UNIT
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error
from tflower.ir.locations import node_name
from tflower.ir.symbols import functions

SKIP_FUNCTIONS = "function filter SKIP_TARGET_ANNOTATION"
INCLUDE_FUNCTIONS = "function filter INCLUDE_TARGET_ANNOTATION"
SKIP_OPS = "op filter"
_ORDER = (SKIP_FUNCTIONS, INCLUDE_FUNCTIONS, SKIP_OPS)
"""Of two filters that disagree, the later kind wins."""


@dataclass(frozen=True)
class Filter:
    kind: str
    pattern: str
    """A regular expression, sought anywhere in a name."""
    is_inverted: bool = False

    def selects(self, name: str) -> bool:
        try:
            return bool(re.search(self.pattern, name)) != self.is_inverted
        except re.error as fault:
            raise error("bad-usage", f"'{self.pattern}' is not a pattern: {fault}") from None


def name_of(op: Op) -> str:
    return node_name(op.location)


def apply_filter(module: Op, filter: Filter) -> dict[Op, list[Op]]:
    """Returns the ops that it selected, for each function that has any or that it selected."""
    selected = {}
    for function in functions(module):
        ops = marks.placed_ops(function)
        if filter.kind == SKIP_OPS:
            ops = [op for op in ops if name_of(op) and filter.selects(name_of(op))]
        if ops if filter.kind == SKIP_OPS else filter.selects(function.attrs["sym_name"]):
            selected[function] = ops
    for op in (op for ops in selected.values() for op in ops):
        op.attrs[marks.SKIP] = UNIT
        if filter.kind == INCLUDE_FUNCTIONS:
            del op.attrs[marks.SKIP]
    return selected


def apply_filters(module: Op, filters: Sequence[Filter]) -> Iterator[Diagnostic]:
    """Yields remarks on what each selected."""

    def remark(op: Op, message: str) -> Diagnostic:
        return Diagnostic("filtered", message, severity="remark", _location=op.location)

    for number, filter in enumerate(sorted(filters, key=lambda f: _ORDER.index(f.kind))):
        title, selected = f"Tac filter ({number})", apply_filter(module, filter)
        about = f'filter type: {filter.kind}, filter_pattern: "{filter.pattern}"'
        yield remark(module, f"{title}: {about}")
        if not selected:
            yield remark(module, f"{title} specified but not applied to any op")
        for function, ops in selected.items():
            names, by = ", ".join(f'"{op.name}"' for op in ops), f"filtered by {title.lower()}"
            yield remark(function, f"all ops {by}: {names}" if filter.kind == SKIP_OPS else by)
