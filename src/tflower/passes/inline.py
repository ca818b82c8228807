"""Replaces calls with the bodies of their functions, and If, While and Case with regions."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.analysis.callees import callee_names
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.locations import CallSiteLoc
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import (
    DEEPEST_CALL,
    callee_of,
    entry_functions,
    functions,
    symbol_table,
    update_type,
)
from tflower.ops.control.control_flow import FUNCTIONAL, to_regions

_MOST_OPS = 5_000_000
"""A few functions that each call the next twice would otherwise fill any memory."""


def inline_calls(module: Op) -> None:
    """Works down from each entry function, so that an op is copied once however deep it lies."""
    symbols, copied = symbol_table(module), 0
    for function in entry_functions(module):
        pending: list[tuple[Op, tuple[Op, ...]]] = [(op, ()) for op in _calls(function.walk())]
        while pending:
            call, callers = pending.pop()
            if call.name in FUNCTIONAL:
                pending += [(op, callers) for op in _calls(to_regions(call).walk())]
                continue
            copies = inline_call(call, callee_of(call, symbols, callers))
            pending += [(op, (call, *callers)) for op in _calls(copies)]
            limit_growth(copied := copied + len(copies), call)
        update_type(function)


def limit_growth(copied: int, call: Op) -> None:
    if copied > _MOST_OPS:
        raise error("too-large", f"the calls expand to more than {_MOST_OPS:,} ops", call.location)


def require_bounded_expansion(module: Op) -> None:
    """Counts what inlining would make, without making it. Recursion is refused where it is met."""
    symbols = symbol_table(module)
    sizes: dict[str, int] = {}

    def size(name: str, depth: int) -> int:
        if name not in sizes and name in symbols and depth <= DEEPEST_CALL:
            sizes[name], ops = 0, symbols[name].walk()
            callees = (callee for op in _calls(ops) for callee in callee_names(op))
            sizes[name] = len(ops) + sum(size(callee, depth + 1) for callee in callees)
        return sizes.get(name, 0)

    for function in entry_functions(module) if len(functions(module)) > 1 else ():
        limit_growth(size(function.attrs["sym_name"], 0), function)


def _calls(ops: Iterable[Op]) -> list[Op]:
    return [op for op in ops if op.info.callee or op.name in FUNCTIONAL]


def inline_call(call: Op, function: Op) -> list[Op]:
    """Replaces a call with a copy of a function of one block. Returns every op in the copy."""
    builder = Builder.preceding(call)
    results = builder.copy_of(function.body, call.operands)
    locate_at_call(copies := [inner for op in builder.created for inner in op.walk()], call)
    call.replace_with(results)
    return copies


def locate_at_call(copies: Iterable[Op], call: Op) -> None:
    for copy in copies:
        copy.location = CallSiteLoc(copy.location, call.location)
