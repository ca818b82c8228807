"""Replaces XlaCallModule, in which jax2tf stores StableHLO, with a call to a function of tf ops."""

from __future__ import annotations

import re
import weakref
from collections.abc import Sequence

from tflower.dialects.op_defs import attribute
from tflower.frontends.source import Source
from tflower.frontends.stablehlo.importer import import_main, share_sizes
from tflower.frontends.stablehlo.reading import Main, read_main
from tflower.ir.attributes import ShapeAttr, SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.literals import to_bytes
from tflower.ir.names import Names
from tflower.ir.symbols import FUNCTION, is_public, symbol_table
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.families.assertions import equal_sizes
from tflower.ops.xla.call_module import REFUSAL

_FORWARDING = ("tf.Identity", "tf.IdentityN", "tf.PreventGradient", "tf.EnsureShape")
_imported: weakref.WeakKeyDictionary[Source, dict[tuple[str, int], tuple[Main, Op]]]
_imported = weakref.WeakKeyDictionary()
"""A conversion imports its source several times."""


def import_calls(module: Op, calls: Sequence[Op], source: Source) -> None:
    """One that cannot be imported stays, with the reason: XLA and TensorFlow can still run it."""
    names = Names(symbol_table(module), first=1)
    for call in calls:
        try:
            main, function = _function_of(call, _imported.setdefault(source, {}))
            arguments = _arguments(call, main, function)
        except Error as failure:
            call.attrs[REFUSAL] = "; ".join(dict.fromkeys(map(_brief, failure.diagnostics)))
            continue
        copy, name = module.body.insert(function.clone({})), names.claim("stablehlo_main", "_")
        copy.attrs |= {"sym_name": name, "sym_visibility": "private"}
        types = [result.type.erased for result in call.results]
        new = TfBuilder.preceding(call).create(
            "tf.LegacyCall", arguments, types, {"f": SymbolRef(name)}
        )
        given = zip(list(main.inputs.values())[::-1], call.operands[::-1], strict=False)
        inputs = {x: found for x, value in given if (found := _input_behind(value, call, module))}
        share_sizes(equal_sizes(main.function.body), inputs)
        call.replace_with(new.results)
        for result, x in zip(new.results, copy.body.terminator.operands, strict=True):
            if x.block is copy.body:
                _drop_writing_back(result, arguments[x.index])


def _function_of(call: Op, known: dict[tuple[str, int], tuple[Main, Op]]) -> tuple[Main, Op]:
    platforms = attribute(call, "platforms")
    key = call.attrs["module"], platforms.index("CPU") if "CPU" in platforms else 0
    if key not in known:
        main = read_main(to_bytes(key[0]), "its module")
        if len(platforms) > 1 and main.platform_index is None and main.inputs:
            (_, index), *others = main.inputs.items()
            main = main._replace(inputs=dict(others), platform_index=index)
        known[key] = main, import_main(main, list(main.outputs.values()), key[1])
    return known[key]


def _arguments(call: Op, main: Main, function: Op) -> list[Value]:
    """In the oldest versions, the first arguments are sizes: "0.1" is axis 1 of operand 0."""
    specs, parameters = attribute(call, "dim_args_spec"), function.body.arguments
    stated = [x.dtype.numpy for x in (*parameters[len(specs) :], *main.outputs.values())]
    is_alike = stated == [x.dtype.numpy for x in (*call.operands, *call.results)]
    if not is_alike or len(call.results) != len(main.outputs):
        raise error("bad-graph", "its inputs and outputs do not match those of its module")
    tf, arguments = TfBuilder.preceding(call), []
    for spec, parameter in zip(specs, parameters, strict=False):
        index, _, axis = spec.partition(".")
        if not (index.isdecimal() and axis.isdecimal() and int(index) < len(call.operands)):
            raise error("bad-graph", f"'{spec}' is not an axis of an input")
        shape = tf.Shape(call.operands[int(index)], out_type=parameter.dtype)
        arguments.append(tf.GatherV2(shape, int(axis), 0))
    for x, parameter in zip(call.operands, parameters[len(specs) :], strict=True):
        type = parameter.tensor_type.erased
        arguments.append(
            tf.create("tf.EnsureShape", [x], [type], {"shape": ShapeAttr(type.shape)}).result
        )
    return arguments


def _source_of(x: Value) -> Value:
    while op := x.producer(*_FORWARDING):
        x = op.operands[x.index]
    return x


def _drop_writing_back(result: Value, argument: Value) -> None:
    """Keras assigns its state after every call, even where the module returns it as it came."""
    read = _source_of(argument).producer("tf.ReadVariableOp")
    op = read.next if read else None
    while read and op and not op.regions:
        if op.name == "tf.AssignVariableOp" and op.operands[0] is read.operands[0]:
            if _source_of(op.operands[1]) is result:
                op.erase()
            return
        if read.operands[0] in op.operands and op.name != read.name:
            return
        op = op.next


def _input_behind(x: Value, user: Op, module: Op) -> Value | None:
    """The signature's input that x is, if the way there is through plain calls alone."""
    seen: set[Op] = set()
    while (function := user.parent) and function.name == FUNCTION and function not in seen:
        seen.add(function)
        x = _source_of(x)
        if x.op is not None or is_public(function):
            return None if x.op else x
        symbol = SymbolRef(function.attrs["sym_name"])
        callers = [op for op in module.walk() if op.attrs.get(op.info.callee or "") == symbol]
        if len(callers) != 1 or x.index >= len(callers[0].operands):
            break
        x, user = callers[0].operands[x.index], callers[0]
    return None


def _brief(fault: Diagnostic) -> str:
    lines = [step for step in fault.call_stack if re.search(r":\d+$", step)]
    place = [f"'{fault.node}'"] * bool(fault.node) + lines[:1]
    hint = f" ({fault.hint})" if fault.code == "not-installed" else ""
    return (f"at {', '.join(place)}, " if place else "") + fault.message + hint
