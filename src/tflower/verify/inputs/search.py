"""Moves inputs towards the branches and thresholds that no call has reached.

It tries one direction at a time, and follows any in which the distance falls.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import numpy as np

from tflower.analysis.dependence import Sources
from tflower.ir.dims import Dim
from tflower.ir.types import Array
from tflower.runtimes.runtime import Feed
from tflower.verify.inputs.coupled import Unfit
from tflower.verify.inputs.runs import Runs, shapes_of
from tflower.verify.inputs.values import fit
from tflower.verify.inputs.watching import Goal

Line: TypeAlias = Callable[[float], Feed]
"""The feed at some number of steps from where the line starts. Raises Unfit."""

_FIRST_STEPS = (1.0, -1.0, 30.0, -30.0)
_OVERSHOOT = 1.1
"""It leaves the predicate clear of rounding. An equality needs the exact step, which comes next."""
_STEPS_ON_A_LINE, _ELEMENTS_MOVED_ALONE, _ROUNDS = 8, 6, 4
_LARGEST_SIZE = 1 << 15


class Search:
    def __init__(self, runs: Runs, goal: Goal, sources: Sources, most_probes: int) -> None:
        self._runs, self._goal, self._sources, self._probes = runs, goal, sources, most_probes
        self._distance, self._feed = runs.nearest[goal][:2]

    def run(self) -> None:
        """Keeps a call that reaches the goal, if it finds one."""
        for _ in range(_ROUNDS):
            before = self._distance
            for line in self._lines():
                self._follow(line)
                if not self._distance:
                    self._runs.offer(self._feed)
                if not self._distance or self._probes <= 0:
                    return
            if self._distance >= before:
                return

    def _lines(self) -> Iterator[Line]:
        """Each starts from the best feed at the time when it is asked for."""
        runs = self._runs
        for group in runs.sizes.groups if self._sources.sizes else ():
            yield partial(self._resized, self._feed, group)
        names = [name for name in self._sources.inputs if name in self._feed]
        names = [name for name in names if self._is_free(name)]
        for number, name in itertools.product(range(3 + _ELEMENTS_MOVED_ALONE), names):
            if (direction := self._direction(self._feed[name], number)) is not None:
                yield partial(_moved, self._feed, name, direction)

    def _is_free(self, name: str) -> bool:
        role = self._runs.usages[name].role
        is_loose = role is None or role.kind in ("counts", "index", "sequence lengths")
        return is_loose and self._feed[name].dtype.kind not in "Oc" and self._feed[name].size > 0

    def _direction(self, x: Array, number: int) -> Array | None:
        """All elements alike, then as they are, then at random, then one at a time."""
        if number == 0:
            return np.ones(x.shape)
        if x.size == 1 or number - 3 >= x.size:
            return None
        if number < 3:
            return x.astype(float) / 2 if number == 1 else self._runs.random.normal(size=x.shape)
        direction = np.zeros(x.size)
        direction[(number - 3) // 2 if number % 2 else (2 - number) // 2] = 1
        return direction.reshape(x.shape)

    def _resized(self, feed: Feed, group: tuple[Dim, ...], step: float) -> Feed:
        runs, shapes = self._runs, shapes_of(feed)
        size = max(
            round(runs.sizes.size(shapes, group[0]) + step), not all(map(runs.may_be_zero, group))
        )
        shapes = runs.sizes.changed(shapes, group, int(size))
        if size > _LARGEST_SIZE or not runs.affords(shapes):
            raise Unfit
        fresh = runs.draw(runs.corrected(shapes))
        return {
            name: x
            if runs.usages[name].role or not feed[name].size
            else np.resize(feed[name], x.shape)
            for name, x in fresh.items()
        }

    def _follow(self, line: Line) -> None:
        start = self._distance
        for step in _FIRST_STEPS:
            if self._improves(line, step):
                break
        else:
            return
        last_step, last = 0.0, start
        for _ in range(_STEPS_ON_A_LINE):
            distance = self._distance
            if not distance or not math.isfinite(last):
                return
            jump = (step - last_step) * distance / (last - distance)
            tries = (step + jump * part for part in (_OVERSHOOT, 1, 0.5, 0.1))
            if (better := next((x for x in tries if self._improves(line, x)), None)) is None:
                return
            last_step, last, step = step, distance, better

    def _improves(self, line: Line, step: float) -> bool:
        with suppress(Unfit):
            if self._probes > 0 and self._runs.left > 0 and abs(step) < 2.0**62:
                feed, self._probes = line(step), self._probes - 1
                if (distance := self._runs.probe(feed, self._goal)) < self._distance:
                    self._distance, self._feed = distance, feed
                    return True
        return False


def _moved(feed: Feed, name: str, direction: Array, step: float) -> Feed:
    x = feed[name]
    moved = x.astype(float) + step * direction
    return {**feed, name: np.asarray(moved > 0.5) if x.dtype == bool else fit(moved, x.dtype)}
