"""Finds the tensors that can lie in the bytes of others.

Firmware often swaps the reference kernels for a vendor's, which visit a layer's elements in another
order. So bytes are shared only where that order cannot matter: a copy lands on itself, or an
element takes the place of the one that it is computed from. No layer overlaps its input.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tflower.devices.memory.costs import ALIGNMENT, aligned, bytes_of
from tflower.devices.memory.lifetimes import Lifetimes, Span, sliced_bytes
from tflower.ir.core import Op, Value

RESHAPES = ("tfl.reshape", "tfl.squeeze", "tfl.expand_dims")
ELEMENT_WISE = frozenset(
    f"tfl.{name}"
    for names in (
        "abs add ceil cos dequantize div elu exp floor hard_swish leaky_relu log logistic maximum",
        "minimum mul neg prelu quantize relu relu6 round rsqrt sin sqrt square squared_difference",
        "sub tanh",
    )
    for name in names.split()
)


@dataclass(eq=False)
class Group:
    """Tensors at fixed distances from one another. Where two spans meet, they hold the same."""

    offsets: dict[Value, int]
    spans: list[Span]
    low: int
    high: int

    @property
    def size(self) -> int:
        return self.high - self.low


def separate(lifetimes: Lifetimes) -> list[Group]:
    return [Group({x: 0}, list(own), 0, aligned(own[0].high)) for x, own in lifetimes.spans.items()]


def shared(lifetimes: Lifetimes) -> list[Group]:
    sharer = _Sharer(lifetimes)
    for op, (step, _) in lifetimes.steps.items():
        if all(x in sharer.groups and x.is_static for x in op.results):
            sharer.visit(op, step)
    return list(dict.fromkeys(sharer.groups.values()))


def _is_outermost(whole: Value, axis: int) -> bool:
    """Whether pieces along this axis follow one another in memory."""
    return whole.is_static and math.prod(whole.static_shape[: axis % whole.rank]) == 1


def _in_a_row(pieces: Iterable[Value]) -> list[tuple[Value, int]]:
    pieces = list(pieces)
    return list(zip(pieces, itertools.accumulate(map(bytes_of, pieces), initial=0), strict=False))


def _views(op: Op) -> tuple[Value, list[tuple[Value, int]]] | None:
    """The operand of which the results are plain pieces, and where each starts in it."""
    if op.name in RESHAPES:
        return op.operands[0], [(op.result, 0)]
    if part := sliced_bytes(op):
        return op.operands[0], [(op.result, part[0])]
    if op.name == "tfl.unpack":
        x, axis = op.operands[0], op.attrs.get("axis", 0)
    elif op.name == "tfl.split" and op.operands[0].constant:
        x, axis = op.operands[1], op.operands[0].item()
    elif op.name == "tfl.split_v" and op.operands[2].constant:
        x, axis = op.operands[0], op.operands[2].item()
    else:
        return None
    return (x, _in_a_row(op.results)) if _is_outermost(x, axis) else None


def _parts(op: Op) -> list[tuple[Value, int]]:
    """The operands that the op copies whole into its result, and where."""
    if op.name in ("tfl.concatenation", "tfl.pack"):
        is_plain = all(x.tensor_type.element == op.result.tensor_type.element for x in op.operands)
        if is_plain and _is_outermost(op.result, op.attrs.get("axis", 0)):
            return _in_a_row(op.operands)
    return []


def overwritable(op: Op) -> Iterator[tuple[Value, int]]:
    """The operands whose place the result may take, and where each then starts in it."""
    if op.name == "tfl.dynamic_update_slice":
        yield op.operands[0], 0
    for x in op.operands if op.name in ELEMENT_WISE else ():
        if x.is_static and op.result.is_static and x.shape == op.result.shape:
            before, after = x.dtype.numpy.itemsize, op.result.dtype.numpy.itemsize
            # C++ lets only bytes alias another type. Writing stays behind reading in both cases.
            if x.dtype is op.result.dtype or after == 1:
                yield x, 0
            elif before == 1:
                yield x, aligned(bytes_of(op.result) - bytes_of(x))


class _Sharer:
    """Visits the ops in order, so an op's results are still groups of their own."""

    def __init__(self, lifetimes: Lifetimes) -> None:
        self.groups = {x: group for group in separate(lifetimes) for x in group.offsets}

    def visit(self, op: Op, step: int) -> None:
        if views := _views(op):
            source, pieces = views
            for piece, start in pieces if source in self.groups else ():
                if start % ALIGNMENT == 0 and not _is_better_copied(piece, source):
                    home = self.groups[source]
                    self._merge(home, self.groups[piece], home.offsets[source] + start)
        elif parts := _parts(op):
            self._gather(op.result, parts, step)
        else:
            any(self._overwrite(op, x, start, step) for x, start in overwritable(op))

    def _merge(self, home: Group, guest: Group, by: int) -> None:
        home.offsets |= {x: offset + by for x, offset in guest.offsets.items()}
        home.spans += [span.moved(by) for span in guest.spans]
        home.low, home.high = min(home.low, guest.low + by), max(home.high, guest.high + by)
        self.groups |= dict.fromkeys(guest.offsets, home)

    def _overwrite(self, op: Op, x: Value, start: int, step: int) -> bool:
        if (home := self.groups.get(x)) is None:
            return False
        guest, low = self.groups[op.result], home.offsets[x] - start
        high = low + bytes_of(op.result)
        if _drifts(home, guest, low):
            return False
        if any(span.last > step and span.overlaps(low, high) for span in home.spans):
            return False
        for other in op.operands:
            if (at := home.offsets.get(other)) is not None:
                is_same = at == home.offsets[x] and other.type == x.type
                if not is_same and at < high and low < at + bytes_of(other):
                    return False
        self._merge(home, guest, low)
        return True

    def _gather(self, result: Value, parts: list[tuple[Value, int]], step: int) -> None:
        """Has the parts computed where the result wants them, as far as nothing is in the way."""
        home, size = self.groups[result], bytes_of(result)
        own_spans = len(home.spans)
        choices: dict[tuple[Group, int], list[tuple[int, int]]] = {}
        for x, start in parts:
            if (guest := self.groups.get(x)) and start % ALIGNMENT == 0:
                ranges = choices.setdefault((guest, start - guest.offsets[x]), [])
                low = ranges.pop()[0] if ranges and ranges[-1][1] == start else start
                ranges.append((low, start + bytes_of(x)))
        merged: set[Group] = set()
        for (guest, by), ranges in choices.items():
            spans = [span.moved(by) for span in guest.spans]
            survivors = (span for span in spans if span.last >= step and span.overlaps(0, size))
            if guest in merged or _drifts(home, guest, by):
                continue
            if all(
                any(
                    low <= max(span.low, 0) and min(span.high, size) <= high for low, high in ranges
                )
                for span in survivors
            ) and not _collide(spans, home.spans[own_spans:]):
                self._merge(home, guest, by)
                merged.add(guest)


def _is_better_copied(piece: Value, source: Value) -> bool:
    """A piece that will be joined to others must be copied once, and early frees its source."""
    return bytes_of(piece) < bytes_of(source) and all(map(_parts, piece.users))


def _drifts(home: Group, guest: Group, by: int) -> bool:
    """A chain of such merges would creep through memory, and need more of it than it saves."""
    size = max(home.high, guest.high + by) - min(home.low, guest.low + by)
    return size > max(home.size, guest.size) + ALIGNMENT


def _collide(some: list[Span], others: list[Span]) -> bool:
    return any(
        a.first <= b.last and b.first <= a.last and a.overlaps(b.low, b.high)
        for a in some
        for b in others
    )
