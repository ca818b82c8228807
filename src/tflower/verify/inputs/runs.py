"""The runs of one signature on generated inputs: making them, watching them and paying for them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tflower.analysis.input_ranges import Usage
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.dialects.tf_saved_model import named_inputs
from tflower.interpreter.program import Watcher
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.dims import Dim
from tflower.ir.types import Array
from tflower.runtimes.runtime import Failure, Feed
from tflower.verify.inputs import values
from tflower.verify.inputs.budget import Budget
from tflower.verify.inputs.computed_shapes import count_demands, demanded_shapes
from tflower.verify.inputs.coupled import Unfit, coupled
from tflower.verify.inputs.script import Call, Needs
from tflower.verify.inputs.sizes import Shapes, Sizes, elements
from tflower.verify.inputs.values import FLOAT_RANGES, USUAL, Reading
from tflower.verify.inputs.vetting import TESTS, Vetting
from tflower.verify.inputs.watching import Distances, Goal
from tflower.verify.reference import CannotRun, Reference

_ALLOWANCE = 600_000
"""In the units of `Budget.cost`, for each of: sizes and values, the search, and the state."""
_THOROUGH_ALLOWANCE, _THOROUGH_CALLS = 50, 8
_COST_OF_A_CALL = 500


class Nearest(NamedTuple):
    """The call that came closest to a goal."""

    distance: float
    feed: Feed
    visits: int
    varies: bool
    """Whether other calls were at another distance."""


class _Reached(Exception):
    """A probe has seen what it came for."""


def shapes_of(feed: Feed) -> Shapes:
    return {name: x.shape for name, x in feed.items()}


class Runs(Watcher):
    def __init__(
        self, source: Reference, needs: Needs, key: str, reading: Reading, calls: list[Call]
    ) -> None:
        """Each call that is kept joins `calls`."""
        self.source, self.key, self.reading, self._calls = source, key, reading, calls
        self.inputs, self._needs = needs.inputs[key], needs
        self.sizes, self.random = Sizes(self.inputs), np.random.default_rng(0)
        self.usages = {name: reading.usages.get(name, Usage()) for name in self.inputs}
        self.floats = FLOAT_RANGES[0]
        is_thorough = needs.effort == "thorough"
        self.allowance = _ALLOWANCE * (_THOROUGH_ALLOWANCE if is_thorough else 1)
        self.times = _THOROUGH_CALLS if is_thorough else 1
        """By this, limits on the number of calls are multiplied."""
        self.left = float(self.allowance)
        self.costs: list[tuple[Shapes, float]] = []
        """Of the sizes that have run."""
        self.nearest: dict[Goal, Nearest] = {}
        self.kinds: dict[str, None] = {}
        self.latest_operands: Sequence[Any] = ()
        """After a run that fails, those of the op that it failed in."""
        # The other side's types tell the sizes of its tensors.
        typed = {x.block.parent for x in self.inputs.values() if x.block}
        self.budget = Budget(source.module, *filter(None, typed))
        self._runtimes = () if source.own else needs.runtimes
        keeps_infinity = bool(self._runtimes) and all(x.keeps_infinity for x in self._runtimes)
        ops = source.module.walk()
        has_tests = any(op.name in TESTS for op in ops)
        self._vetting = Vetting(keeps_infinity, has_tests, bool(self.sizes.places))
        self._demands = count_demands(ops)
        self._distances, self._fixed_cost = Distances(), 0.0
        self._stop: Op | None = None
        self._made: set[int] = set()

    @property
    def making_up(self) -> list[Op]:
        """The reshapes that have made up a size for an empty tensor. Those calls were dropped."""
        return list(self._vetting.making_up)

    def may_be_zero(self, size: Dim) -> bool:
        places = self.sizes.places[size]
        promises = [x.takes_empty(self.key, *place) for x in self._runtimes for place in places]
        return bool(promises) and all(promises)

    def draw(self, shapes: Shapes, kinds: Mapping[str, str] | None = None) -> Feed:
        """An input that has no kind gets usual values. Raises Unfit."""
        feed = {}
        for name, x in self.inputs.items():
            kind, usage, shape = (kinds or {}).get(name, USUAL), self.usages[name], shapes[name]
            if usage.role and not quantization_of(x):
                found = coupled(usage.role, kind, shape, shapes, self.random)
                feed[name] = values.fit(found, x.dtype.numpy)
            elif kind == USUAL or quantization_of(x):
                feed[name] = values.usual(x, shape, usage, self.floats, self.random)
            else:
                feed[name] = values.harsh(kind, x, shape, usage, self.random)
            if usage.is_searched and shape:
                feed[name] = np.sort(feed[name])
        return self._fitted(feed)

    def _fitted(self, feed: Feed) -> Feed:
        """Where a side is quantized, values that it holds exactly, in the source's own type."""
        own, found = named_inputs(self.source.functions[self.key]), {}
        for name, x in self.inputs.items():
            stored = as_stored(feed[name], x)
            found[name] = as_real(stored, x) if own[name].dtype.is_float else stored
        return found

    def corrected(self, shapes: Shapes) -> Shapes:
        """With the sizes that the model computes for some of its inputs."""
        if self.source.session and self._demands:
            with suppress(Unfit):
                session = self.source.session
                return demanded_shapes(
                    session, self.key, shapes, self.draw, self.budget, self._demands
                )
        return shapes

    def expected_cost(self, shapes: Shapes) -> float:
        for known, cost in self.costs:
            if known == shapes:
                return cost
        base, cost = self.costs[0]
        fixed = min(cost, self._fixed_cost)
        return fixed + (cost - fixed) * max(1, elements(shapes) / max(1, elements(base)))

    def affords(self, shapes: Shapes) -> bool:
        return self.expected_cost(shapes) <= self.left

    def run(self, feed: Feed, is_harsh: bool = False) -> Call:
        """Moves the source's state on. Raises as `Reference.call` does."""
        self._start(feed, is_harsh)
        if not is_harsh:
            self._needs.announce([*self._calls, Call(self.key, feed, {})])
        try:
            return Call(self.key, feed, self.source.call(self.key, feed, self), is_harsh=is_harsh)
        finally:
            self._pay()

    def keep(self, call: Call, *kinds: str) -> None:
        """It must be the latest that was run."""
        self._calls.append(call)
        self.kinds.update(dict.fromkeys(kinds))
        self._made.add(_digest(call.feed))
        if not self.costs:
            self._fixed_cost = self.budget.cost_of_steps
        if all(shapes != shapes_of(call.feed) for shapes, _ in self.costs):
            self.costs.append((shapes_of(call.feed), self.budget.cost + _COST_OF_A_CALL))
            self.left -= max((x.cost_of_new_sizes for x in self._needs.runtimes), default=0)
        for goal, distance in self._distances.found.items():
            known = self.nearest.get(goal)
            varies = known is not None and (known.varies or known.distance != distance)
            if known is None or distance <= known.distance:
                known = Nearest(distance, call.feed, self._distances.visits[goal.op], varies)
            self.nearest[goal] = known._replace(varies=varies)

    def is_repeat(self, feed: Feed) -> bool:
        return _digest(feed) in self._made

    def offer(self, feed: Feed, *kinds: str) -> bool:
        """Keeps a harsh call, if the source takes it and its result is defined."""
        before = self.source.snapshot()
        try:
            call = self.run(self._fitted(feed), is_harsh=True)
            self._vetting.check_outputs(list(call.expected.values()))
        except (Error, Failure, CannotRun, ValueError):
            self.source.restore(before)
            return False
        self.keep(call, *kinds)
        return True

    def probe(self, feed: Feed, goal: Goal) -> float:
        """The distance to a goal. The run ends there if it can, and leaves the state alone."""
        session = self.source.session
        assert session is not None
        self._start(feed, is_harsh=True)
        self._stop = goal.op if self.nearest[goal].visits == 1 else None
        try:
            with suppress(_Reached):
                session.fork(session.state).run(self.key, self._fitted(feed), guard=self)
        except Error:
            return math.inf
        finally:
            self._pay()
        return self._distances.found.get(goal, math.inf)

    def _start(self, feed: Feed, is_harsh: bool) -> None:
        """A value may be a count, so a harsh run is cut off long before it spends everything."""
        usual_cost = self.expected_cost(shapes_of(feed)) if is_harsh else math.inf
        self.budget.start(max(_ALLOWANCE / 8, 3 * usual_cost))
        self._vetting.start(is_harsh)
        self._distances, self._stop = Distances(), None

    def _pay(self) -> None:
        self.left -= min(self.budget.cost, self.budget.most_cost) + _COST_OF_A_CALL

    def __call__(self, op: Op, operands: Sequence[Any]) -> Callable[[Sequence[Any]], None]:
        hold, self.latest_operands = self.budget(op, operands), operands

        def check(results: Sequence[Any]) -> None:
            hold(results)
            self._vetting.check(op, operands, results)
            self._distances.see(op, operands, results)
            if op is self._stop and op in self._distances.visits:
                raise _Reached

        return check

    def decided(self, op: Op, selector: Array) -> None:
        self._distances.decide(op, selector)
        if op is self._stop:
            raise _Reached


def _digest(feed: Feed) -> int:
    return hash(
        tuple((x.shape, tuple(x.flat) if x.dtype.hasobject else x.tobytes()) for x in feed.values())
    )
