"""Where a simplified signature behaves in one way or another, and the counts that it mentions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from tflower.analysis.dependence import Dependence, Sources
from tflower.analysis.input_ranges import CLIPS, COMPARISONS, small_constant
from tflower.dialects.tf import IF, WHILE
from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir.core import Op, is_removable
from tflower.ir.locations import Location, nodes
from tflower.ir.types import held_type

Place: TypeAlias = tuple[str, str]
"""A source node's name and its function's, which are the same before and after simplification."""

_COUNTING = {
    *COMPARISONS, *CLIPS, "tf.FloorDiv", "tf.FloorMod", "tf.Mod", "tf.Range", "tf.Slice",
    "tf.StridedSlice", "tf.Sub", "tf.TopKV2", "tf.TruncateMod",
}  # fmt: skip
_SLICING = ("tf.GatherV2", "tf.Slice", "tf.StridedSlice")
_LARGEST_COUNT = 1 << 14


class Decision(NamedTuple):
    kind: Literal["branch", "loop", "threshold"]
    places: tuple[Place, ...]
    """Of the nodes that it was made from. The first is the one to name."""
    sources: Sources


class Decisions(NamedTuple):
    decisions: list[Decision]
    """Only those that can go otherwise in another call."""
    lengths: list[int]
    """What unknown sizes are compared with or cut to, in rising order."""
    periods: list[int]
    """What counters in the state are compared with or wrap at, in rising order."""
    writes_state: bool


def places_of(location: Location) -> tuple[Place, ...]:
    return tuple((node.name or str(node.trace[:1]), node.function) for node in nodes(location))


def decisions_in(function: Op) -> Decisions:
    dependence, decisions = Dependence(function), []
    lengths: set[int] = set()
    periods: set[int] = set()
    for op in (ops := _without_assertions(function)):
        if op.name in (IF, WHILE):
            [tested, *_] = op.operands if op.name == IF else op.body.terminator.operands
            if sources := dependence.of(tested):
                kind: Literal["branch", "loop"] = "branch" if op.name == IF else "loop"
                decisions.append(Decision(kind, places_of(op.location), sources))
        elif (op.name in _COUNTING or op.name in _SLICING) and (
            sources := dependence.of(*op.operands)
        ):
            if op.name in COMPARISONS or op.name in CLIPS:
                decisions.append(Decision("threshold", places_of(op.location), sources))
            counts = list(_counts(op))
            is_measured = any(x.has_rank and not x.is_static for x in op.operands[:1])
            if sources.sizes or (is_measured and op.name in (*_SLICING, "tf.TopKV2")):
                lengths.update(counts)
            if sources.state and not sources.inputs:
                periods.update(counts)
    for handle in bound_inputs(function) if periods else ():
        held = held_type(handle.type)
        periods.update(x for x in ((held and held.shape) or ())[:1] if isinstance(x, int))
    lengths, periods = ({x for x in xs if 2 < x <= _LARGEST_COUNT} for xs in (lengths, periods))
    writes = bool(bound_inputs(function)) and any(map(_writes, ops))
    return Decisions(decisions, sorted(lengths), sorted(periods), writes)


def _counts(op: Op) -> Iterator[int]:
    """A table that is sliced counts by its sizes, as that of a transformer's positions does."""
    for position, x in enumerate(op.operands):
        if op.name in _SLICING and position == 0:
            yield from x.static_shape[:2] if x.constant is not None else ()
        elif x.dtype.is_integer or op.name in COMPARISONS or op.name.endswith("Mod"):
            yield from (int(abs(number)) for number in small_constant(x))


def _without_assertions(function: Op) -> list[Op]:
    """The ops that an output or the state needs, in order."""
    needed: dict[Op, None] = {}
    ops = function.body.walk()
    for op in reversed(ops):
        if op.info.terminator:
            is_needed = op.parent is function or any(x.uses for x in _parent(op).results)
        else:
            is_needed = any(user in needed for x in op.results for user, _ in x.uses)
            is_needed = is_needed or any(_writes(inner) for inner in op.walk())
        if is_needed:
            needed[op] = None
    return [op for op in ops if op in needed]


def _parent(op: Op) -> Op:
    assert op.parent is not None
    return op.parent


def _writes(op: Op) -> bool:
    is_plain = not (op.regions or op.info.terminator or op.name in ("tf.Assert", "tf.NoOp"))
    return is_plain and not is_removable(op)
