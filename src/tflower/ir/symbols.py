"""Modules and functions: the ops that give names to things."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tflower.ir.attributes import Attributes, symbols_in
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.locations import UNKNOWN, Location
from tflower.ir.types import FunctionType

MODULE, FUNCTION, RETURN = "builtin.module", "func.func", "func.return"
DEEPEST_CALL = 64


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


def function_named(name: str, user: Op, symbols: Mapping[str, Op], depth: int) -> Op:
    """`depth` counts the calls that lead to `user`."""
    function = symbols.get(name)
    if function is None or function.name != FUNCTION or not function.regions[0].blocks:
        raise error(
            "bad-graph", f"it calls '{name}', which the model does not define", user.location
        )
    if depth > DEEPEST_CALL:
        raise _too_deep(name, user)
    return function


def callee_of(call: Op, symbols: Mapping[str, Op], callers: Sequence[Op]) -> Op:
    """The function that a plain call runs. `callers` are the ops that lead to this one."""
    assert call.info.callee is not None
    name = call.attrs[call.info.callee].name
    function = function_named(name, call, symbols, len(callers))
    if any(other.info.callee and other.attrs[other.info.callee].name == name for other in callers):
        raise _too_deep(name, call)
    type = function.attrs["function_type"]
    if (len(call.operands), len(call.results)) != (len(type.inputs), len(type.results)):
        message = f"its inputs and outputs do not match those of '{name}'"
        raise error("bad-graph", message, call.location)
    return function


def _too_deep(name: str, call: Op) -> Error:
    message = f"'{name}' calls itself, or calls nest more than {DEEPEST_CALL} deep"
    return error("recursive-call", message, call.location, hint="write the recursion as a loop")
