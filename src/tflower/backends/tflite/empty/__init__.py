"""Keeps empty tensors from the kernels that cannot take them.

`limits.py` says which those are. A size of zero is raised to one before a stretch of ops
(`stretches.py`) and cut back to zero after it (`guards.py`). `unrun.py` sees to the loops
and branches that are skipped because a tensor is empty.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Set

from tflower.backends.tflite.empty.guards import Guard, guard_extreme
from tflower.backends.tflite.empty.limits import (
    EXTREMES,
    IMAGE_LAYERS,
    sizes_under_padding,
    weak_places,
    weak_sizes,
)
from tflower.backends.tflite.empty.sizes import NEVER_EMPTY, Origins, shape_of
from tflower.backends.tflite.empty.stretches import Stretch, can_cross
from tflower.backends.tflite.empty.unrun import guard_regions
from tflower.ir import types
from tflower.ir.core import Block, Op, Value
from tflower.ir.dims import Dim, can_be_zero, unknowns_in
from tflower.ir.symbols import entry_functions

_UNGUARDED = "tflower.unguarded_sizes"
"""On a function: the arguments and axes on which a zero may reach a kernel that fails."""
_MOST_COPIES = 16
"""For the sizes that are seldom zero. More would slow every call, to spare a few an error."""


def guard_empty_tensors(module: Op) -> None:
    for function in entry_functions(module):
        if NEVER_EMPTY in function.attrs:
            continue
        ops = function.body.walk()
        _note_unguarded(function, {size for op in ops for size in sizes_under_padding(op)})
        if any(weak_sizes(op) or _empty_extremes(op) for op in ops):
            _Function(function, ops).guard()
        guard_regions(function)


def may_be_empty(function: Op, x: Value, axis: int) -> bool:
    """Whether the caller may give this unknown size of an argument as zero."""
    unguarded = function.attrs.get(_UNGUARDED, ())
    return NEVER_EMPTY not in function.attrs and f"{x.index}:{axis}" not in unguarded


def _note_unguarded(function: Op, sizes: Set[Dim]) -> None:
    arguments = function.body.arguments
    places = {f"{x.index}:{i}" for x in arguments for i, n in enumerate(shape_of(x)) if n in sizes}
    if places:
        function.attrs[_UNGUARDED] = tuple(sorted({*function.attrs.get(_UNGUARDED, ()), *places}))


def _empty_extremes(op: Op) -> list[int]:
    """The axes that a maximum or minimum of floats may find empty, if its result is then read."""
    if op.name not in EXTREMES or op.result.dtype is not types.f32 or not op.operands[1].constant:
        return []
    shape = op.operands[0].shape
    return [
        axis
        for axis in op.operands[1].ints()
        if can_be_zero(shape[axis])
        and not all(
            user.results and not user.regions and shape[axis] in shape_of(user.results[0])
            for user in op.result.users
        )
    ]


class _Function:
    def __init__(self, function: Op, ops: list[Op]) -> None:
        self._function, self._ops, self._origins = function, ops, Origins(function)
        self._never_zero = {
            size
            for op in ops
            if op.name in IMAGE_LAYERS
            for x in (op.operands[0], op.result)
            for size in x.shape[1:-1]
            if 1 not in x.shape[1:3] and not self._origins.is_from_data(size)
        }
        """A sequence may have no steps, but the caller's image has pixels."""

    def guard(self) -> None:
        blocks = dict.fromkeys(op.block for op in self._ops if op.block and weak_sizes(op))
        is_plain = self._is_plain_classifier()
        if is_plain and blocks:
            self._leave_unguarded(lambda size: False)
        for block in () if is_plain else blocks:
            for stretch in self._affordable_plan(block):
                Guard(stretch).build()
        for op in self._function.body.walk():
            axes = _empty_extremes(op)
            axes = [axis for axis in axes if op.operands[0].shape[axis] not in self._never_zero]
            if axes and can_cross(op.operands[0]):
                guard_extreme(op, axes)

    def _affordable_plan(self, block: Block) -> list[Stretch]:
        origins = self._origins
        least = self._plan(block, origins.is_often_zero)
        batches = origins.related(origins.batches)
        choices: list[Callable[[Dim], bool]] = [
            lambda size: size not in self._never_zero,
            lambda size: origins.is_often_zero(size) or not batches.isdisjoint(unknowns_in(size)),
        ]
        for is_chosen in choices:
            if _copies(plan := self._plan(block, is_chosen)) <= _copies(least) + _MOST_COPIES:
                self._leave_unguarded(is_chosen)
                return plan
        self._leave_unguarded(origins.is_often_zero)
        return least

    def _leave_unguarded(self, is_guarded: Callable[[Dim], bool]) -> None:
        # XNNPACK takes an image's padding into the layer, which then needs pixels of its own.
        pixels = {unknown for size in self._never_zero for unknown in unknowns_in(size)}
        given = (size for x in self._function.body.arguments for size in shape_of(x))
        others = {size for size in given if not (isinstance(size, int) or is_guarded(size))}
        _note_unguarded(self._function, pixels | others)

    def _is_plain_classifier(self) -> bool:
        """Its only weakness is the caller's batch of images, and it keeps its few ops.

        XNNPACK may refuse an empty batch, but no uninitialized size can reach the caller.
        """
        for op in self._ops:
            sizes = set(weak_sizes(op)) - self._never_zero
            if op.name in IMAGE_LAYERS and not self._origins.is_from_data(op.result.shape[0]):
                sizes -= {op.operands[0].shape[0]}
            if sizes or op.name == "tfl.shape":
                return False
        return all(len(shape_of(x)) <= 2 for x in self._function.body.terminator.operands)

    def _plan(self, block: Block, is_chosen: Callable[[Dim], bool]) -> list[Stretch]:
        """One stretch with all that can be in it, and one for each weak op that cannot."""
        weak = {op: sizes for op in block if (sizes := [*filter(is_chosen, weak_sizes(op))])}
        if not weak:
            return []
        watched = self._origins.related(size for sizes in weak.values() for size in sizes)
        widest = self._stretch(list(block), watched).ops
        before = _reached(reversed(widest), weak, lambda op: (x.op for x in widest[op]))
        after = _reached(widest, weak, lambda op: (u for x in op.results for u in x.users))
        # Fewer tensors may cross further out, before they are split and after they are joined.
        options = (
            self._with_the_rest(self._stretch([op for op in block if op in ops], watched), weak)
            for ops in (before | set(weak), before & after | set(weak), before | after | set(weak))
        )
        return min(options, key=_copies)

    def _stretch(self, ops: list[Op], watched: Set[Dim]) -> Stretch:
        stretch = Stretch(watched, self._origins)
        for op in ops:
            stretch.join(op)
        if leaks := stretch.leaks():
            ops = [op for op in ops if all(leaks.isdisjoint(shape_of(x)) for x in op.results)]
            return self._stretch(ops, watched)
        return stretch

    def _with_the_rest(self, stretch: Stretch, weak: Iterable[Op]) -> list[Stretch]:
        plan = [stretch] if stretch.ops else []
        for op in (op for op in weak if op not in stretch.ops):
            alone = Stretch(set(weak_places(op).values()) - self._never_zero, self._origins)
            plan += [alone] if alone.join(op, is_alone=True) else []
        return plan


def _reached(
    ops: Iterable[Op], starts: Collection[Op], following: Callable[[Op], Iterator[Op | None]]
) -> set[Op]:
    """Those of `ops` to which steps lead from `starts`. Each step goes to a later one of them."""
    found: set[Op] = set()
    ahead: set[Op | None] = set(starts)
    for op in ops:
        if op in ahead:
            found.add(op)
            ahead.update(following(op))
    return found


def _copies(plan: list[Stretch]) -> int:
    return sum(len(stretch.entries) + len(stretch.exits()) for stretch in plan)
