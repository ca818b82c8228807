"""Which values of an input make sense, and which are of interest, judging by its consumers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from tflower.analysis.input_roles import KEEP_VALUES, Role, Roles, carried_to
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.symbols import symbol_table

COMPARISONS = {
    "tf.Equal",
    "tf.NotEqual",
    "tf.Greater",
    "tf.GreaterEqual",
    "tf.Less",
    "tf.LessEqual",
}
CLIPS = {"tf.ClipByValue", "tf.Maximum", "tf.Minimum", "tf.Relu6"}
SEARCHES = ("tf.LowerBound", "tf.UpperBound")
_STEPS_AT_CONSTANTS = {
    *COMPARISONS,
    *CLIPS,
    "tf.FloorDiv",
    "tf.FloorMod",
    "tf.Mod",
    "tf.TruncateDiv",
}
_MAY_KEEP_VALUES = {*CLIPS, "tf.Abs", "tf.Max", "tf.Mean", "tf.Min", "tf.Relu"}
_MOST_MARKS, _SMALL = 24, 16
_LARGEST_MARK = 2.0**62


class Usage(NamedTuple):
    role: Role | None = None
    """If its values must agree with other tensors."""
    is_cast_to_float: bool = False
    """An integer that is, and indexes nothing, is probably a mask."""
    is_searched: bool = False
    """It must be sorted along its last axis."""
    marks: tuple[Any, ...] = ()
    """The values at which a threshold or a clip turns, and keys that a table holds."""
    rough_marks: tuple[float, ...] = ()
    """The same after arithmetic, so that rounding decides on which side the mark itself is."""
    encoded: Callable[[Any, int], bytes] | None = None
    """If the model decodes it: from a random generator and an attempt's number, to one string."""


def usages_in(function: Op) -> dict[str, Usage]:
    inputs = named_inputs(function)
    roles = Roles(inputs)
    found = _with_totals({name: roles.of(x) for name, x in inputs.items()}, inputs)
    keys = _table_keys(function)
    return {name: _usage(x, found[name], keys) for name, x in inputs.items()}


def small_constant(x: Value) -> list[Any]:
    """Its finite real elements, if it has few."""
    if (
        x.constant is None
        or x.constant.size > _SMALL
        or not (x.dtype.is_float or x.dtype.is_integer)
    ):
        return []
    return [number for number in x.array().ravel().tolist() if math.isfinite(number)]


def _usage(x: Value, role: Role | None, keys: list[Any]) -> Usage:
    marks: dict[bool, dict[Any, None]] = {True: {}, False: {}}
    for mark, is_exact in _marks(x):
        if abs(mark) < _LARGEST_MARK:
            marks[is_exact][mark] = None
    own = [key for key in keys if isinstance(key, bytes) == (x.dtype is types.string)]
    exact = [*marks[True], *(() if x.dtype.is_float else own)]
    holders, rough = carried_to(x, KEEP_VALUES), tuple(marks[False])[:_MOST_MARKS]
    is_cast = any(y.dtype.is_float for y in holders[1:])
    is_searched = any(op.name in SEARCHES and not at for y in holders for op, at in y.uses)
    return Usage(role, is_cast, is_searched, tuple(exact[:_MOST_MARKS]), rough)


def _marks(argument: Value) -> Iterator[tuple[Any, bool]]:
    """Follows the values that are `scale * argument + shift`."""
    pending: list[tuple[Value, float, float]] = [(argument, 1, 0)]
    seen = {argument}
    while pending:
        x, scale, shift = pending.pop()
        for op, position in x.uses:
            for turn in _turns(op):
                is_exact = (scale, shift) == (1, 0)
                yield (turn if is_exact else (turn - shift) / scale), is_exact
            factor, addend = _as_affine(op, position)
            for y in op.results if factor * scale else ():
                if y not in seen:
                    seen.add(y)
                    pending.append((y, factor * scale, factor * shift + addend))


def _turns(op: Op) -> list[Any]:
    if op.name == "tf.Relu6":
        return [0, 6]
    if op.name == "tf.Bucketize":
        return [float(x) for x in op.attrs["boundaries"] if math.isfinite(x)]
    if op.name == "tf.FakeQuantWithMinMaxArgs":
        return [op.attrs.get("min", -6), op.attrs.get("max", 6)]
    if op.name in _STEPS_AT_CONSTANTS or op.name.startswith("tf.NonMaxSuppression"):
        return [number for x in op.operands for number in small_constant(x)]
    return []


def _as_affine(op: Op, position: int) -> tuple[float, float]:
    """The result, as a factor and an addend on this operand. The factor is 0 if it is not so."""
    if op.name in _MAY_KEEP_VALUES or position in KEEP_VALUES.get(op.name, ()):
        return 1, 0
    if op.name == "tf.Neg":
        return -1, 0
    if op.name in ("tf.Add", "tf.AddV2", "tf.Mul", "tf.RealDiv", "tf.Sub"):
        for number in small_constant(op.operands[1 - position])[:1]:
            match op.name, position:
                case "tf.Mul", _:
                    return number, 0
                case "tf.RealDiv", _:
                    return (1 / number if number and not position else 0), 0
                case "tf.Sub", _:
                    return (-1, number) if position else (1, -number)
            return 1, number
    return 0, 0


def _table_keys(function: Op) -> list[Any]:
    """A few of each table, and the strings that the function holds."""
    bound = bound_inputs(function).values()
    symbols = symbol_table(function.parent) if bound and function.parent else {}
    tables = [symbols[name].attrs.get("keys") for name in bound if name in symbols]
    compared = (x for op in function.body.walk() if op.name in COMPARISONS for x in op.operands)
    tables += [x.constant for x in compared if x.dtype is types.string]
    arrays = [table.array().ravel() for table in tables if table is not None]
    return [key for keys in arrays for key in keys[:: len(keys) // 4 + 1].tolist()]


def _with_totals(
    roles: dict[str, Role | None], inputs: Mapping[str, Value]
) -> dict[str, Role | None]:
    """A ragged input comes as `x`, `x_1`, `x_2`: its values, then its splits from the outermost."""
    partitions = sorted(
        k for k, role in roles.items() if role and role.kind in ("splits", "lengths")
    )
    others = [k for k, x in inputs.items() if k not in partitions and x.has_rank and x.rank]
    owners = {name: max(others, key=partial(_likeness, name)) for name in partitions if others}
    for name, owner in owners.items():
        if (role := roles[name]) and role.sizes == (None,):
            inner = [
                k for k in partitions if k > name and owners[k] == owner and k.startswith(owner)
            ]
            total = (inner[0], 0, -1) if inner and role.kind == "splits" else (owner, 0, 0)
            roles[name] = Role(role.kind, (total,))
    return roles


def _likeness(name: str, other: str) -> int:
    return sum(name[:end] == other[:end] for end in range(1, len(other) + 1))
