"""From a module's bytes to its main function, with every call inlined."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tflower.backends.stablehlo import xla
from tflower.ir.attributes import Attributes, symbols_in
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.literals import to_text
from tflower.ir.locations import Location, NameLoc
from tflower.ir.symbols import argument_attrs, functions, result_attrs
from tflower.ir.text.parser import Parser
from tflower.ir.types import ScalarType
from tflower.ir.verifier import verify
from tflower.ops.stablehlo.rules import RULES
from tflower.passes.inline import inline_calls, require_bounded_expansion

TOKEN = ScalarType("!stablehlo.token")
_WRAPPED = "_wrapped_jax_export_main"
_OUR_NAME = "tflower.name"
_PATH_STEP = re.compile(r"""\[(?:'([^']*)'|"([^"]*)"|(\d+))\]|\.(\w+)""")


class Main(NamedTuple):
    function: Op
    inputs: dict[str, Value]
    """Without the tokens, and without the index of the platform."""
    outputs: dict[str, Value]
    platform_index: Value | None


def read_main(code: bytes, label: str) -> Main:
    parser, module = _parsed(code, label)
    verify(module)
    named = {function.attrs["sym_name"]: function for function in functions(module)}
    main = named.get("main") or (next(iter(named.values())) if len(named) == 1 else None)
    if main is None:
        raise error("no-signatures", f"{label} has no function 'main'")
    for op in module.walk()[1:]:
        if any(len(region.blocks) > 1 for region in op.regions):
            raise error("unsupported-control-flow", "a region has several blocks", op.location)
    for function in named.values():
        function.attrs["sym_visibility"] = "public" if function is main else "private"
        for op in function.body.walk():
            op.location = _as_node(op.location)
            _name_by_meaning(op, named)
    locations = _argument_locations(main, named.get(_WRAPPED), parser.argument_locations)
    require_bounded_expansion(module)
    inline_calls(module)

    arguments = dict(zip(main.body.arguments, argument_attrs(main), strict=True))
    index = next(
        (x for x, own in arguments.items() if own.get("jax.global_constant") == "_platform_index"),
        None,
    )
    inputs = [x for x in arguments if x is not index and x.type is not TOKEN]
    stated = [[_input_name(arguments[x], locations.get(x))] for x in inputs]
    results = zip(main.body.terminator.operands, result_attrs(main), strict=True)
    outputs = [(x, _output_names(own)) for x, own in results if x.type is not TOKEN]
    output_names = _distinct([names for _, names in outputs], "output_")
    return Main(
        main,
        dict(zip(_distinct(stated, "arg"), inputs, strict=True)),
        {name: x for name, (x, _) in zip(output_names, outputs, strict=True)},
        index,
    )


def _parsed(code: bytes, label: str) -> tuple[Parser, Op]:
    """JAX's own MLIR reads bytecode, and the custom forms of the rarer ops."""
    if xla.is_bytecode(code):
        xla.require("reading StableHLO's bytecode")
        try:
            text = xla.located_text(code)
        except xla.XlaError as fault:
            hint = "if it is from a newer StableHLO, upgrade JAX"
            raise error("bad-file", f"{label} cannot be read: {fault}", hint=hint) from None
    else:
        try:
            return (parser := Parser(to_text(code), label)), parser.module()
        except Error as failure:
            if not xla.is_installed():
                raise
            try:
                text = xla.located_text(code)
            except xla.XlaError:
                raise failure from None
    return (parser := Parser(text, label)), parser.module()


def _as_node(location: Location) -> Location:
    """JAX writes `"add:"("jit(f)/add"(trace))`."""
    match location:
        case NameLoc(primitive, NameLoc() as node) if primitive.endswith(":"):
            return node
    return location


def _name_by_meaning(op: Op, named: dict[str, Op]) -> None:
    """A composite or a custom call that has a rule becomes an op of its own name."""
    if op.name == "stablehlo.composite" and str(op.attrs.get("name")).startswith("chlo."):
        name, attrs, callees = op.attrs["name"], op.attrs.get("composite_attributes"), []
    elif op.name == "stablehlo.custom_call":
        name = str(op.attrs.get("call_target_name"))
        attrs = op.attrs.get("mhlo.attributes") or op.attrs.get("mhlo.backend_config") or op.attrs
        callees = symbols_in(op.attrs.get("called_computations"))
    else:
        return
    if name in RULES and op.block and all(callee in named for callee in callees):
        regions = [named[callee].regions[0].clone({}) for callee in callees]
        types = [result.type for result in op.results]
        attrs = attrs if isinstance(attrs, dict) else {}
        new = op.block.insert(Op(name, op.operands, types, attrs, regions, op.location), op)
        op.replace_with(new.results)


def _argument_locations(
    main: Op, wrapped: Op | None, stated: dict[Value, Location]
) -> dict[Value, Location]:
    """Where it checks shapes first, JAX leaves the names on the function that main then calls."""
    found = dict(stated)
    for call in main.body:
        if wrapped and symbols_in(call.attrs) == [_WRAPPED]:
            pairs = zip(call.operands, wrapped.body.arguments, strict=False)
            found |= {x: stated[y] for x, y in pairs if isinstance(stated.get(y), NameLoc)}
    return found


def _input_name(attrs: Attributes, location: Location | None) -> str:
    located = location.name if isinstance(location, NameLoc) else ""
    return str(attrs.get(_OUR_NAME) or located or attrs.get("jax.arg_info", ""))


def _output_names(attrs: Attributes) -> list[str]:
    """From `result[0]['y'][1]`: `y`, and in case another has that key, `y/1` and `0/y/1`."""
    steps = _PATH_STEP.findall(str(attrs.get("jax.result_info", "")))
    words, keys = list(map("".join, steps)), [i for i, step in enumerate(steps) if not step[2]]
    if _OUR_NAME in attrs or not keys:
        return [str(attrs.get(_OUR_NAME, ""))]
    return list(map("/".join, ([words[i] for i in keys], words[keys[0] :], words)))


def _distinct(choices: Sequence[Sequence[str]], prefix: str) -> list[str]:
    """For each, its first choice that no other has too, or else a numbered name."""
    wanted = Counter(name for own in choices for name in set(own))
    taken, names = set(wanted), []
    for number, own in enumerate(choices):
        numbered = f"{prefix}{number}"
        while numbered in taken:
            numbered += "_"
        names.append(next((name for name in own if name and wanted[name] == 1), numbered))
    return names
