"""Finds the signatures that are one graph under two names, as a Keras export's are.

The conversion has its own way to find them. This one must not share its mistakes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tflower.ir.attributes import SymbolRef, attribute_key
from tflower.ir.core import Op, Value, erased_types
from tflower.ir.dims import formula
from tflower.ir.symbols import symbol_table
from tflower.ops.core.identity import CHECKS
from tflower.verify.inputs.script import Call, Needs
from tflower.verify.reference import Reference

_WRITE_NOTHING_THEMSELVES = {*CHECKS, "tf.Case", "tf.If", "tf.NoOp", "tf.While"}


class Twins:
    """A twin would get the same inputs as an earlier signature, and the same source results."""

    def __init__(self, source: Reference, needs: Needs) -> None:
        self.originals = _originals(source, needs)
        """By twin."""
        self.in_file = {
            twin: key
            for twin, key in self.originals.items()
            if needs.runtimes and needs.runtimes[0].are_identical(key, twin)
        }
        """Those for which the converted model, too, has the very ops of the original."""

    def of(self, key: str) -> list[str]:
        return [twin for twin, original in self.originals.items() if original == key]

    def with_copies(self, calls: Sequence[Call]) -> list[Call]:
        """Each call of an original is followed by the same call of its twins."""
        return [
            call._replace(signature=key)
            for call in calls
            for key in (call.signature, *self.of(call.signature))
        ]


def _originals(source: Reference, needs: Needs) -> dict[str, str]:
    if len(needs.inputs) < 2 or source.own or not source.session or needs.reset or needs.repeats:
        return {}
    found: dict[str, str] = {}
    keys, functions = list(needs.inputs), source.session.functions
    symbols, interfaces = symbol_table(source.module), {x: _interface(x, needs) for x in keys}
    for index, twin in enumerate(keys):
        for key in (key for key in keys[:index] if interfaces[key] == interfaces[twin]):
            if _are_same(functions[key], functions[twin], symbols):
                found[twin] = found.get(key, key)
                break
    return {} if found and any(map(_may_write, source.module.walk())) else found


def _may_write(op: Op) -> bool:
    is_harmless = op.info.pure or op.info.read_only or op.info.terminator or op.info.callee
    return op.name.startswith("tf.") and not (is_harmless or op.name in _WRITE_NOTHING_THEMSELVES)


def _interface(key: str, needs: Needs) -> list[object]:
    """All that the choice of inputs asks of the converted model."""
    unknowns: dict[int, int] = {}
    found: list[object] = [sum(own == key for own, _ in needs.given)]
    for name, x in needs.inputs[key].items():
        found += [name, x.type.erased]
        for axis, size in enumerate(x.tensor_type.shape or ()):
            if not isinstance(size, int):
                found += [formula(size, unknowns)]
                found += [runtime.takes_empty(key, name, axis) for runtime in needs.runtimes]
    return found


def _are_same(a: Op, b: Op, symbols: Mapping[str, Op], callers: tuple[Op, ...] = ()) -> bool:
    """Op for op, with the same constants and variables. Only callees' names may differ."""
    partners: dict[Value, Value] = {}

    def pair(first: Sequence[Value], second: Sequence[Value]) -> bool:
        partners.update(zip(first, second, strict=False))
        return erased_types(first) == erased_types(second)

    def match(x: Op, y: Op, name: str) -> bool:
        own: Any = x.attrs.get(name)
        other: Any = y.attrs.get(name)
        if attribute_key(own) == attribute_key(other):
            return True
        is_call = name == x.info.callee and all(isinstance(z, SymbolRef) for z in (own, other))
        if not (is_call and {own.name, other.name} <= symbols.keys()) or a in callers:
            return False
        return _are_same(symbols[own.name], symbols[other.name], symbols, (*callers, a))

    first, second = list(a.body), list(b.body)
    return (
        len(first) == len(second)
        and all(match(a, b, name) for name in ("arg_attrs", "res_attrs"))
        and pair(a.body.arguments, b.body.arguments)
        and all(
            x.name == y.name
            and not (x.regions or y.regions or x.successors or y.successors)
            and [partners.get(operand) for operand in x.operands] == list(y.operands)
            and pair(x.results, y.results)
            and all(match(x, y, name) for name in x.attrs.keys() | y.attrs.keys())
            for x, y in zip(first, second, strict=True)
        )
    )
