"""Removes what no result depends on."""

from __future__ import annotations

from tflower.ir.core import Op, reachable
from tflower.ir.symbols import functions, is_public, referenced_symbols, symbol_table
from tflower.ops.core.semantics import has_effect


def remove_dead_ops(module: Op) -> None:
    for function in functions(module):
        for op in reversed(function.body.walk()):
            if not any(result.uses for result in op.results) and not has_effect(op):
                op.erase()


def remove_dead_functions(module: Op) -> None:
    symbols = symbol_table(module)
    roots = [name for name, symbol in symbols.items() if is_public(symbol)]
    if len(roots) == len(symbols):
        return
    unnamed = (op for op in module.body if "sym_name" not in op.attrs)
    roots += [name for op in unnamed for name in referenced_symbols(op) if name in symbols]
    live = set(reachable(roots, lambda name: symbols.keys() & referenced_symbols(symbols[name])))
    for name, symbol in symbols.items():
        if name not in live:
            # Nothing outside a function uses its values, so there are no uses to undo.
            symbol.detach()
