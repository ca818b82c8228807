"""Modules and functions: the ops that give names to things."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tflower.ir.attributes import Attributes, symbols_in
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.locations import UNKNOWN, Location
from tflower.ir.types import FunctionType

MODULE, FUNCTION, RETURN = "builtin.module", "func.func", "func.return"


def new_module(attrs: Attributes | None = None) -> Op:
    return Op(MODULE, attrs=attrs, regions=[Region(Block())])


def new_function(
    name: str,
    body: Block,
    results: Sequence[Value],
    attrs: Attributes | None = None,
    location: Location = UNKNOWN,
) -> Op:
    """Ends `body` with a return and wraps it."""
    body.insert(Op(RETURN, results, location=location))
    function = Op(FUNCTION, (), (), {"sym_name": name, **(attrs or {})}, [Region(body)], location)
    update_type(function)
    return function


def update_type(function: Op) -> None:
    """Makes the declared type follow the body."""
    body = function.body
    function.attrs["function_type"] = FunctionType(
        tuple(argument.type.erased for argument in body.arguments),
        tuple(result.type.erased for result in body.terminator.operands),
    )


def symbol_table(module: Op) -> dict[str, Op]:
    return {op.attrs["sym_name"]: op for op in module.body if "sym_name" in op.attrs}


def functions(module: Op) -> list[Op]:
    """Those that have a body."""
    return [op for op in module.body if op.name == FUNCTION and op.regions[0].blocks]


def is_public(symbol: Op) -> bool:
    return bool(symbol.attrs.get("sym_visibility", "public") == "public")


def entry_functions(module: Op) -> list[Op]:
    return [function for function in functions(module) if is_public(function)]


def argument_attrs(function: Op) -> Sequence[Attributes]:
    count = len(function.attrs["function_type"].inputs)
    return function.attrs.get("arg_attrs") or [{}] * count


def result_attrs(function: Op) -> Sequence[Attributes]:
    count = len(function.attrs["function_type"].results)
    return function.attrs.get("res_attrs") or [{}] * count


def remove_arguments(function: Op, unused: Iterable[Value]) -> None:
    doomed = list(unused)
    if "arg_attrs" in function.attrs:
        indices = {argument.index for argument in doomed}
        kept = (attrs for i, attrs in enumerate(function.attrs["arg_attrs"]) if i not in indices)
        function.attrs["arg_attrs"] = tuple(kept)
    function.body.remove_arguments(doomed)
    update_type(function)


def referenced_symbols(op: Op) -> list[str]:
    return [name for inner in op.walk() for name in symbols_in(inner.attrs)]
