"""Lets signatures that are one graph under several names, as Keras exports, be converted once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

from tflower.dialects.tf_saved_model import EXPORTED_NAMES, signature_key
from tflower.ir.attributes import SymbolRef, attribute_key
from tflower.ir.core import Op, Origin, Value, erased_types
from tflower.ir.diagnostics import error
from tflower.ir.dims import Dim
from tflower.ir.locations import CallSiteLoc, FusedLoc, Location
from tflower.ir.symbols import DEEPEST_CALL, entry_functions, functions, symbol_table
from tflower.ops.control.control_flow import FUNCTIONAL
from tflower.ops.core.identity import CHECKS

TWINS = "tflower.twins"
"""On a signature: the key and the symbol of each twin, and the locations in which it differs."""
_NAMES = ("sym_name", EXPORTED_NAMES, TWINS)
_STATELESS = {*CHECKS, *FUNCTIONAL, "tf.NoOp", "tf.ReadVariableOp", "tf.ResourceGather"}


def merge_twin_signatures(module: Op) -> None:
    merge_twins(module, lambda first, second: True)


def merge_twins(module: Op, may_merge: Callable[[Op, Op], bool]) -> None:
    """Only a signature that follows its twin, so that they keep their order.

    A model with state is left alone, since its ops may each have some of their own.
    """
    entries, symbols = entry_functions(module), symbol_table(module)
    if len(entries) < 2 or not all(_is_stateless(op) for f in functions(module) for op in f.body):
        return
    first = entries[0]
    for function in entries[1:]:
        comparison = _Comparison(symbols)
        is_twin = EXPORTED_NAMES in function.attrs and comparison.are_same(first, function)
        if not (is_twin and may_merge(first, function)):
            first = function
            continue
        twin = {
            "key": signature_key(function),
            "locations": tuple(pair for pair in comparison.locations.items() if pair[0] != pair[1]),
            "symbol": function.attrs["sym_name"],
        }
        first.attrs[TWINS] = (*first.attrs.get(TWINS, ()), twin)
        function.detach()


def originals(module: Op) -> dict[str, str]:
    """For the key of each twin that is set aside, that of the signature which stands for it."""
    entries = entry_functions(module)
    return {twin["key"]: signature_key(f) for f in entries for twin in f.attrs.get(TWINS, ())}


def separate_twin_signatures(module: Op) -> None:
    """Each gets a copy, which is as if it had been converted by itself."""
    for function in entry_functions(module):
        following = function.next
        for key, symbol, locations in _take_twins(function):
            copies: dict[Value, Value] = {}
            copy = module.body.insert(function.clone(copies), following)
            copy.attrs |= {"sym_name": symbol, EXPORTED_NAMES: (key,)}
            moved = functools.partial(_relocated, locations)
            for op in copy.walk():
                op.location = moved(op.location)
            for old, new in copies.items():
                new.type, new.partial = old.type, old.partial
                new.origin = old.origin and Origin(moved(old.origin.location), old.origin.port)


def _take_twins(function: Op) -> list[tuple[str, str, dict[Location, Location]]]:
    try:
        twins = function.attrs.pop(TWINS, ())
        return [(str(x["key"]), str(x["symbol"]), dict(x["locations"])) for x in twins]
    except (KeyError, TypeError, ValueError):
        raise error("invalid-ir", f"'{TWINS}' is malformed", function.location) from None


def _is_stateless(op: Op) -> bool:
    info = op.info
    return not op.regions and bool(
        info.pure or info.terminator or info.callee or op.name in _STATELESS
    )


class _Comparison:
    def __init__(self, symbols: Mapping[str, Op]) -> None:
        self._symbols = symbols
        self._same_callees: set[tuple[str, str]] = set()
        self._sizes: dict[Dim, Dim] = {}
        """Unknown sizes that are equal in the first function must be so in the second."""
        self.locations: dict[Location, Location] = {}
        """Those of the first function's ops, and of its callees', with the second's."""

    def are_same(self, a: Op, b: Op, depth: int = 0) -> bool:
        """Op for op. Only the names of the functions and of their nodes may differ."""
        ops, others = list(a.body), list(b.body)
        own, other = ({k: x for k, x in f.attrs.items() if k not in _NAMES} for f in (a, b))
        if len(ops) != len(others) or attribute_key(own) != attribute_key(other):
            return False
        partners: dict[Value, Value] = {}

        def pair(first: Sequence[Value], second: Sequence[Value]) -> bool:
            partners.update(zip(first, second, strict=False))
            return erased_types(first) == erased_types(second) and all(
                self._sizes.setdefault(size, partner) == partner
                for x, y in zip(first, second, strict=True)
                if x.has_rank
                for size, partner in zip(x.shape, y.shape, strict=True)
            )

        return pair(a.body.arguments, b.body.arguments) and all(
            x.name == y.name
            and [partners.get(operand) for operand in x.operands] == y.operands
            and pair(x.results, y.results)
            and x.attrs.keys() == y.attrs.keys()
            and all(self._is_same(x, y, name, depth) for name in x.attrs)
            and self.locations.setdefault(x.location, y.location) == y.location
            for x, y in zip(ops, others, strict=True)
        )

    def _is_same(self, x: Op, y: Op, name: str, depth: int) -> bool:
        own, other = x.attrs[name], y.attrs[name]
        if attribute_key(own) == attribute_key(other):
            return True
        if name != x.info.callee or not (
            isinstance(own, SymbolRef) and isinstance(other, SymbolRef)
        ):
            return False
        if (names := (own.name, other.name)) not in self._same_callees:
            a, b = map(self._symbols.get, names)
            if not (a and b and a.blocks and b.blocks and depth < DEEPEST_CALL):
                return False
            if not self.are_same(a, b, depth + 1):
                return False
            self._same_callees.add(names)
        return True


def _relocated(replacements: Mapping[Location, Location], location: Location) -> Location:
    if isinstance(location, CallSiteLoc):
        return CallSiteLoc(
            *(_relocated(replacements, x) for x in (location.callee, location.caller))
        )
    if (new := replacements.get(location)) is not None:
        return new
    if isinstance(location, FusedLoc):
        parts = tuple([_relocated(replacements, part) for part in location.parts])
        return FusedLoc(parts, location.metadata)
    return location
