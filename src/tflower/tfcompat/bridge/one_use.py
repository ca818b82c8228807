"""Gives each user of a function its own copy, which later passes may then specialize."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.ordering import in_order
from tflower.ir.attributes import FuncAttr, SymbolRef, symbols_in
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, listed
from tflower.ir.named_passes import named_pass
from tflower.passes.inline import limit_growth
from tflower.passes.outline import Outliner


@named_pass("tf-guarantee-all-funcs-one-use")
def give_functions_one_use(module: Op) -> None:
    """Copy functions until no two ops use the same one."""
    graph, outliner = CallGraph(module), Outliner(module)
    if recursive := graph.recursive():
        names = listed(f.attrs["sym_name"] for f in graph.functions if f in recursive)
        message = "A recursive call graph cannot be transformed to one use for all functions"
        raise error("recursive-call", f"{message}: {names} lead to themselves", module.location)
    users_in_copies: dict[str, list[Op]] = defaultdict(list)
    copied = 0
    # Callers come first, so that a function's users are all there when its turn comes.
    ordered = in_order({function: graph.callers(function) for function in graph.functions})
    for function in (f for f in ordered if f.regions[0].blocks):
        name = function.attrs["sym_name"]
        for user in list(dict.fromkeys(graph.users(function) + users_in_copies[name]))[1:]:
            limit_growth(copied, user)
            copy = outliner.copy(function, name)
            user.attrs = _renamed(user.attrs, name, copy.attrs["sym_name"])
            for op in copy.walk():
                copied += 1
                for used in symbols_in(op.attrs):
                    users_in_copies[used].append(op)


def _renamed(value: Any, old: str, new: str) -> Any:
    if isinstance(value, SymbolRef) and value.name == old:
        return replace(value, name=new)
    if isinstance(value, FuncAttr):
        return FuncAttr(_renamed(value.symbol, old, new), _renamed(value.attrs, old, new))
    if isinstance(value, dict):
        return {key: _renamed(item, old, new) for key, item in value.items()}
    return tuple(_renamed(item, old, new) for item in value) if isinstance(value, tuple) else value
