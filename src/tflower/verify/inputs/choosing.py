"""Finds calls on which the source runs, by running it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from tflower.analysis.decisions import places_of
from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.passes import pipeline
from tflower.runtimes.runtime import Failure, Feed
from tflower.verify.inputs.coupled import Unfit
from tflower.verify.inputs.friendly import Friendly
from tflower.verify.inputs.goals import Choices, Goals
from tflower.verify.inputs.harsh import add_harsh_calls
from tflower.verify.inputs.runs import Runs
from tflower.verify.inputs.script import REAL_INPUTS, Call, Coverage, Needs, Script
from tflower.verify.inputs.values import USUAL, Reading, Usages, input_usages
from tflower.verify.inputs.watching import Distances, GivenRun
from tflower.verify.reference import CannotRun, Reference

_FEWEST_IN_A_ROW, _MOST_IN_A_ROW = 20, 600
_FEWEST_HARSH = 3
"""Fewer unusual calls than this would show too little for their time."""


def choose_inputs(source: Reference, needs: Needs) -> Script:
    """The calls, with what `source.call` gave for each."""
    return _Chooser(source, needs).script()


class _Chooser:
    def __init__(self, source: Reference, needs: Needs) -> None:
        self._source, self._needs, self._script = source, needs, Script()
        self._given = {key: Distances() for key, _ in needs.given}

    def script(self) -> Script:
        needs, script = self._needs, self._script
        needs.announce([Call(key, feed, {}) for key, feed in needs.given])
        for key, feed in needs.given:
            self._add_given(key, feed)
        for key, distances in self._given.items():
            reading = self._usages.get(key, Reading()) if distances.found else Reading()
            script.coverage[key] = Choices(reading.control).coverage(distances.found, ["given"])
        signatures = self._begin()
        first_round, session = list(script.calls), self._source.session
        has_state = session and any(map(bound_inputs, session.functions.values()))
        if needs.reset or (needs.repeats and has_state):
            self._repeat(first_round)
            self._run_on([runs for runs in signatures if runs.reading.control.writes_state])
            if needs.reset:
                self._source.restore({})
                script.calls.append(Call(needs.reset, {}, {}))
                self._repeat(first_round)
        elif needs.repeats:
            script.calls.extend(first_round)
        for runs in signatures:
            script.coverage[runs.key] = self._explore(runs)
        return script

    def _begin(self) -> list[Runs]:
        """Makes the usual calls of each signature that was given none."""
        needs, script, signatures = self._needs, self._script, []
        for key in (key for key in needs.inputs if key not in self._given):
            try:
                if not all(x.has_rank for x in needs.inputs[key].values()):
                    raise CannotRun(f"the rank of an input is unknown; {REAL_INPUTS}")
                reading = self._usages.get(key, Reading())
                runs = Runs(self._source, needs, key, reading, script.calls)
                Friendly(runs).add_calls()
                signatures.append(runs)
            except CannotRun as why:
                script.obstacles[key] = str(why)
        return signatures

    @cached_property
    def _usages(self) -> Usages:
        known = self._needs.usages or {}
        if known.keys() >= self._needs.inputs.keys():  # The conversion sets twins aside.
            return known
        with suppress(Error):
            module = self._source.model.import_module(list(self._needs.inputs))
            PassManager().run(module, pipeline.PASSES)
            return input_usages(module)
        return known

    def _add_given(self, key: str, feed: Feed) -> None:
        limit = GivenRun(self._source.module, self._given[key])
        try:
            self._script.calls.append(
                Call(key, feed, self._source.call(key, feed, limit), is_given=True)
            )
        except (CannotRun, Failure) as why:
            self._script.obstacles[key] = str(why)
        except Error:
            if limit.steps_left >= 0:
                raise
            self._script.obstacles[key] = "on the given inputs, the source runs for too long"

    def _repeat(self, calls: Sequence[Call]) -> None:
        """The same feeds must give other results as the state moves on, and again after a reset."""
        for call in calls:
            with suppress(Error):  # The state may be full.
                expected = self._source.call(call.signature, call.feed)
                self._script.calls.append(call._replace(expected=expected))

    def _run_on(self, signatures: Sequence[Runs]) -> None:
        """Until each counter has wrapped twice. Usual values keep the state in its usual range."""
        if not signatures or not self._source.session:
            return
        periods = [period for runs in signatures for period in runs.reading.control.periods]
        wanted = max(_FEWEST_IN_A_ROW, 2 * max(periods, default=0) + 2)
        for runs in signatures:
            runs.left = runs.allowance
        for _ in range(min(wanted, _MOST_IN_A_ROW * signatures[0].times)):
            if not sum(map(_call_again, signatures)):
                return

    def _explore(self, runs: Runs) -> Coverage:
        if not self._source.session:
            # Without the interpreter, nothing tells whether a result is defined.
            return Coverage(values=[USUAL], not_reached=["unusual values and sizes"])
        runs.left, goals = runs.allowance, Goals(runs)
        is_large = runs.costs[0][1] * _FEWEST_HARSH > runs.allowance
        if not is_large:
            add_harsh_calls(runs)
        runs.left = runs.allowance
        goals.pursue()
        coverage = goals.coverage()
        if runs.inputs and is_large:
            coverage.not_reached.insert(0, "unusual values and sizes (the model is too large)")
        else:
            if runs.inputs and not runs.kinds.keys() - {USUAL}:
                coverage.not_reached.insert(0, "unusual values (the source takes none of them)")
            coverage.not_reached += [
                f"a size of zero on axis {axis} of '{name}'"
                for size, [(name, axis), *_] in runs.sizes.places.items()
                if not runs.may_be_zero(size)
            ]
            coverage.not_reached += [
                f"an empty tensor at '{name}', for whose -1 TensorFlow makes up a size"
                for op in runs.making_up[:1]
                for name, _ in places_of(op.location)[:1]
            ]
        return coverage


def _call_again(runs: Runs) -> bool:
    with suppress(Unfit):
        shapes = runs.costs[0][0]
        return runs.affords(shapes) and runs.offer(runs.draw(shapes))
    return False
