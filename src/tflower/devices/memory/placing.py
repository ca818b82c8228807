"""Gives offsets to groups of tensors, so that none meet and the highest ends low."""

from __future__ import annotations

import operator
import random
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from tflower.devices.memory.costs import aligned
from tflower.devices.memory.lifetimes import Span

Shape: TypeAlias = Sequence[Span]
"""The spans of a group, of which the lowest starts at 0."""
_Clashes: TypeAlias = list[list[tuple[int, int, int]]]
"""For each shape: another, and the distances from that one between which they would meet."""

_CLASHES_PER_TRY = 4000
"""A larger model gets fewer tries."""
_BAR, _MOST_GAIN = 0.8, 0.6
"""How far up the best height's excess a shape sticks out, and how much priority it then gains."""


def _lowest_gap(taken: list[tuple[int, int]]) -> int:
    """The lowest offset that is strictly inside none of these ranges."""
    offset = 0
    for low, high in sorted(taken):
        if low >= offset:
            break
        if high > offset:
            offset = high
    return offset


def placed_by_runtime(fixed: Iterable[Span], free: Iterable[Span]) -> int:
    """The height once the runtime has put each free span, largest first, in the lowest gap."""
    placed, waiting = list(fixed), sorted(free, key=lambda span: aligned(span.high))[::-1]
    firsts, lasts = np.array([span[2:] for span in (*placed, *waiting)], int).reshape(-1, 2).T
    for _, size, first, last in waiting:
        size, count = aligned(size), len(placed)
        meeting = np.flatnonzero((firsts[:count] <= last) & (lasts[:count] >= first)).tolist()
        offset = _lowest_gap([(placed[i].low - size, aligned(placed[i].high)) for i in meeting])
        placed.append(Span(offset, offset + size, first, last))
    return aligned(max((span.high for span in placed), default=0))


def bytes_in_use(shapes: Iterable[Shape], steps: int) -> list[int]:
    """At each step. No placement can be lower than the most of these."""
    totals = [0] * (steps + 1)
    for shape in shapes:
        reached: dict[int, int] = {}
        for low, high, first, last in sorted(shape):
            high = aligned(high)
            for step in range(first, last + 1):
                if high > (start := max(low, reached.get(step, 0))):
                    totals[step] += high - start
                    reached[step] = high
    return totals


def _clashes(shapes: Sequence[Shape]) -> _Clashes:
    found: list[set[tuple[int, int, int]]] = [set() for _ in shapes]
    alive: list[tuple[int, int, int, int]] = []
    spans = [(s.first, s.last, s.low, s.high, i) for i, shape in enumerate(shapes) for s in shape]
    for first, last, low, high, index in sorted(spans):
        high = aligned(high)
        alive = [entry for entry in alive if entry[0] >= first]
        for _, other_low, other_high, other in alive:
            if other != index:
                found[index].add((other, other_low - high, other_high - low))
                found[other].add((index, low - other_high, high - other_low))
        alive.append((last, low, high, index))
    return list(map(_joined, found))


def _joined(clashes: Iterable[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    joined: list[tuple[int, int, int]] = []
    for other, low, high in sorted(clashes):
        if joined and joined[-1][0] == other and low < joined[-1][2]:
            joined[-1] = other, joined[-1][1], max(high, joined[-1][2])
        else:
            joined.append((other, low, high))
    return joined


def place(shapes: Sequence[Shape], in_use: Sequence[int], tries: int) -> list[int]:
    """Each goes in the lowest gap in its turn. Those that stick out get earlier turns next time."""
    clashes, least = _clashes(shapes), max(in_use)
    sizes = [aligned(max(span.high for span in shape)) for shape in shapes]
    indices = range(len(shapes))

    def attempt(priorities: Sequence[float]) -> tuple[int, list[int]]:
        at = [-1] * len(shapes)
        for index in sorted(indices, key=priorities.__getitem__, reverse=True):
            at[index] = _lowest_gap(
                [(at[i] + low, at[i] + high) for i, low, high in clashes[index] if at[i] >= 0]
            )
        return max(map(operator.add, at, sizes), default=0), at

    firsts = [min(span.first for span in shape) for shape in shapes]
    lasts = [max(span.last for span in shape) for shape in shapes]
    crowds = [max(in_use[first : last + 1]) for first, last in zip(firsts, lasts, strict=True)]
    best = min(map(attempt, (sizes, lasts, [-first for first in firsts])))
    priorities = [float(size * crowd**2) for size, crowd in zip(sizes, crowds, strict=True)]
    chance = random.Random(0)
    for _ in range(1 + tries * _CLASHES_PER_TRY // max(sum(map(len, clashes)), _CLASHES_PER_TRY)):
        if best[0] <= least:
            break
        height, offsets = attempt(priorities)
        best = min(best, (height, offsets))
        bar = least + (best[0] - least) * _BAR
        for index in (i for i in indices if offsets[i] + sizes[i] > bar):
            priorities[index] *= 1 + chance.random() * _MOST_GAIN
    return best[1]
