"""Replaces calls with the bodies of their functions, and If, While and Case with regions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.locations import CallSiteLoc
from tflower.ir.symbols import callee_of, entry_functions, symbol_table, update_type
from tflower.ops.control_flow import FUNCTIONAL, to_regions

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
            copies = _inline(call, symbols, callers)
            pending += [(op, (call, *callers)) for op in _calls(copies)]
            if (copied := copied + len(copies)) > _MOST_OPS:
                raise error(
                    "too-large", f"the calls expand to more than {_MOST_OPS:,} ops", call.location
                )
        update_type(function)


def _calls(ops: Iterable[Op]) -> list[Op]:
    return [op for op in ops if op.info.callee or op.name in FUNCTIONAL]


def _inline(call: Op, symbols: Mapping[str, Op], callers: tuple[Op, ...]) -> list[Op]:
    assert call.block is not None
    body = callee_of(call, symbols, callers).body
    mapping = dict(zip(body.arguments, call.operands, strict=True))
    copies: list[Op] = []
    for op in body:
        if op is not body.terminator:
            copies += call.block.insert(op.clone(mapping), call).walk()
    for copy in copies:
        copy.location = CallSiteLoc(copy.location, call.location)
    call.replace_with([mapping[value] for value in body.terminator.operands])
    return copies
