"""Dumps: MLIR text that also has the facts which passes leave for each other.

They are in each op's location, so a dump is valid MLIR and bears editing:
`loc(fused<{tflower.facts = [{shape = ["s0", "2*s1"], origin = 0}]}>[own location, origin's])`.
The list has an entry for each result, then for each argument of the op's blocks.
"""

from __future__ import annotations

import ast
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from tflower.ir.attributes import Attributes
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, Origin, Unknown, Value
from tflower.ir.diagnostics import error
from tflower.ir.dims import ANY, Dim, Symbol, formula
from tflower.ir.locations import UNKNOWN, FusedLoc, Location
from tflower.ir.text.printer import to_text

HEADER = "// tflower dump"
FACTS = "tflower.facts"
_OPERATORS = {ast.Add: operator.add, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}


def to_dump(module: Op, made_by: str = "") -> str:
    """`made_by` is the pass that ran last, as a flag of `opt`."""
    locations = {op: op.location for op in module.walk()}
    unknowns: dict[int, int] = {}
    weights: dict[Hashable, int] = {}
    try:
        for op, location in locations.items():
            facts = {
                FACTS: tuple(_facts_of(value, unknowns) for value in _values(op)),
                **_weight_facts(op.attrs.get("value"), weights),
            }
            if any(facts[FACTS]) or len(facts) > 1:
                origins = (value.origin.location for value in _values(op) if value.origin)
                op.location = FusedLoc((location, *origins), facts)
        return f"{HEADER}: {made_by}\n{to_text(module, locations=True)}"
    finally:
        for op, location in locations.items():
            op.location = location


def _values(op: Op) -> list[Value]:
    blocks = (block for region in op.regions for block in region.blocks)
    return [*op.results, *(argument for block in blocks for argument in block.arguments)]


def _facts_of(value: Value, unknowns: dict[int, int]) -> Attributes:
    facts: Attributes = {"origin": value.origin.port} if value.origin else {}
    if value.has_rank and not value.is_static:
        facts["shape"] = tuple(formula(dim, unknowns) for dim in value.shape)
    if value.partial is not None:
        facts["partial"] = tuple(formula(dim, unknowns) for dim in value.partial.flat)
    return facts


def _weight_facts(constant: object, weights: dict[Hashable, int]) -> Attributes:
    """What decides whether a constant is merged with another, and how far it is folded."""
    if not isinstance(constant, Constant):
        return {}
    facts = {"seed_bytes": constant.seed_bytes} if constant.seed_bytes else {}
    if constant.size > SMALL and constant.single_value() is None:
        facts |= {"weight": weights.setdefault(constant.key, len(weights)), "steps": constant.steps}
        facts |= {} if constant.seed_bytes is None else {"seed_bytes": constant.seed_bytes}
    return facts


def without_facts(location: Location) -> Location:
    match location:
        case FusedLoc((own, *_), dict(facts)) if FACTS in facts:
            return own
    return location


def take_facts(module: Op, *, believe: bool) -> None:
    """Takes the facts out of a parsed dump's locations, and gives them to its values or not."""
    reader = _Reader()
    for op in module.walk():
        match op.location:
            case FusedLoc((own, *origins), dict(facts)) if FACTS in facts:
                op.location = own
                try:
                    if believe:
                        reader.read(op, facts, iter(origins))
                except (*_MISFITS, RecursionError):
                    message = f"the facts in the location of this {op.name} do not fit it"
                    hint = "remove the op's loc(...)"
                    raise error("bad-file", message, own, hint=hint) from None
        op.location = reader.shared(op.location)


_MISFITS = (
    ValueError,
    TypeError,
    LookupError,
    SyntaxError,
    ArithmeticError,
    StopIteration,
    Unknown,
)


class _Reader:
    def __init__(self) -> None:
        self._unknowns: dict[str, Symbol] = defaultdict(Symbol, any=ANY)
        self._weights: dict[int, object] = defaultdict(object)
        self._locations: dict[str, Location] = {repr(UNKNOWN): UNKNOWN}

    def shared(self, location: Location) -> Location:
        """One object for equal locations, since `fuse` tells them apart by identity."""
        if isinstance(location, FusedLoc):
            location = FusedLoc(tuple(map(self.shared, location.parts)), location.metadata)
        return self._locations.setdefault(repr(location), location)

    def read(self, op: Op, facts: Attributes, origins: Iterator[Location]) -> None:
        for value, known in zip(_values(op), map(dict, facts[FACTS]), strict=True):
            if "shape" in known:
                type = value.tensor_type.with_shape(self._dims(known["shape"]))
                if type.erased != value.type.erased:
                    raise ValueError
                value.type = type
            if "partial" in known:
                value.partial = np.array(self._dims(known["partial"]), object)
                value.partial = value.partial.reshape(value.static_shape)
            if "origin" in known:
                value.origin = Origin(self.shared(next(origins)), int(known["origin"]))
        if len(facts) > 1 and isinstance(old := op.attrs.get("value"), Constant):
            key = self._weights[facts["weight"]] if "weight" in facts else None
            op.attrs["value"] = new = (
                Constant(old.type, old.array, key, int(facts["steps"]))
                if key
                else Constant.of(old.array(), old.type.element)
            )
            new.seed_bytes = int(facts["seed_bytes"]) if "seed_bytes" in facts else None

    def _dims(self, formulas: tuple[str, ...]) -> list[Dim]:
        return [self._dim(ast.parse(text, mode="eval").body) for text in formulas]

    def _dim(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self._unknowns[name]
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._dim(left), self._dim(right))
        return operator.index(ast.literal_eval(node))
