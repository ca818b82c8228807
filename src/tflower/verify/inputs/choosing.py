"""Finds calls on which the source runs, by running it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from tflower.analysis.input_ranges import Usage
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs
from tflower.interpreter.program import Guard
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.ir.types import Array
from tflower.passes import pipeline
from tflower.runtimes.runtime import Failure, Feed
from tflower.verify.distance import is_telling
from tflower.verify.inputs.budget import Budget, StepLimit
from tflower.verify.inputs.computed_shapes import Shapes, demanded_shapes
from tflower.verify.inputs.script import REAL_INPUTS, Call, Needs, Script
from tflower.verify.inputs.values import (
    ANY_USE,
    FLOAT_RANGES,
    TOO_LARGE,
    Usages,
    candidate_shapes,
    generate,
    input_usages,
)
from tflower.verify.reference import CannotRun, Reference

_SIZES_TRIED = 2
_MOST_OVERRUNS, _MOST_BLIND_REJECTIONS = 2, 24


def choose_inputs(source: Reference, needs: Needs) -> Script:
    """The calls, with what `source.call` gave for each."""
    return _Chooser(source, needs).script()


class _Chooser:
    def __init__(self, source: Reference, needs: Needs) -> None:
        self._source, self._needs, self._script = source, needs, Script()
        self._random = np.random.default_rng(0)

    def script(self) -> Script:
        needs, script, session = self._needs, self._script, self._source.session
        for key, feed in needs.given:
            self._add_given(key, feed)
        if unfed := [key for key in needs.inputs if all(key != call[0] for call in needs.given)]:
            usages = self._usages() if needs.usages is None else needs.usages
            for key in unfed:
                try:
                    self._generate(key, usages.get(key, {}))
                except CannotRun as why:
                    script.obstacles[key] = str(why)
        has_state = session and any(map(bound_inputs, session.functions.values()))
        if needs.reset or (needs.repeats and has_state):
            self._exercise_state()
        elif needs.repeats:
            script.calls *= 2
        return script

    def _usages(self) -> Usages:
        with suppress(Error):
            module = self._source.model.import_module(list(self._needs.inputs))
            PassManager().run(module, pipeline.PASSES)
            return input_usages(module)
        return {}

    def _call(self, key: str, feed: Feed, guard: Guard | None = None) -> Call:
        return Call(key, feed, self._source.call(key, feed, guard))

    def _add_given(self, key: str, feed: Feed) -> None:
        limit = StepLimit(self._source.module)
        try:
            self._script.calls.append(self._call(key, feed, limit)._replace(is_given=True))
        except (CannotRun, Failure) as why:
            self._script.obstacles[key] = str(why)
        except Error:
            if limit.steps_left >= 0:
                raise
            self._script.obstacles[key] = "on the given inputs, the source runs for too long"

    def _exercise_state(self) -> None:
        """The same feeds must give other results as the state moves on, and again after a reset."""
        calls, reset = self._script.calls, self._needs.reset
        first_round = list(calls)
        for number in range(3 if reset else 1):
            if reset and number == 2:
                self._source.restore({})
                calls.append(Call(reset, {}, {}))
            calls += [x._replace(expected=self._source.call(*x[:2])) for x in first_round]

    def _generate(self, key: str, usages: Mapping[str, Usage]) -> None:
        """Prefers feeds on which every output is informative, and else takes one that runs."""
        source, inputs, calls, found = self._source, self._needs.inputs[key], self._script.calls, 0
        if not all(x.has_rank for x in inputs.values()):
            raise CannotRun(f"the rank of an input is unknown; {REAL_INPUTS}")
        rejection, fallback, blind_rejections = "", None, 0
        # The other side's types tell the sizes of its tensors.
        typed = {x.block.parent for x in inputs.values() if x.block}
        budget = Budget(source.module, *filter(None, typed))
        feed = partial(self._feed, key, usages=usages)
        for shapes in candidate_shapes(inputs):
            if source.session:
                shapes = demanded_shapes(source.session, key, shapes, feed, budget)
            for floats in FLOAT_RANGES:
                budget.start()
                before = source.snapshot()
                try:
                    call = self._call(key, feed(shapes, floats=floats), budget)
                except Failure as failure:
                    rejection = rejection or f"the source itself fails: {failure}"
                    blind_rejections += 1
                    continue
                except Error as failure:
                    if (first := failure.diagnostics[0]).code != "run-failed":
                        raise
                    who = f"node '{first.node}'" if first.node else "the model"
                    rejection = rejection or f"{who} rejects generated inputs ({first.message})"
                    continue
                if all(map(is_telling, call.expected.values())):
                    calls.append(call)
                    found += 1
                    break
                source.restore(before)
                fallback = fallback or call.feed
            is_hopeless = budget.overruns >= _MOST_OVERRUNS
            if found == _SIZES_TRIED or is_hopeless or blind_rejections >= _MOST_BLIND_REJECTIONS:
                break
        if not found and fallback is None:
            raise CannotRun(f"{rejection or TOO_LARGE}; {REAL_INPUTS}")
        if not found and fallback is not None:
            calls.append(self._call(key, fallback))

    def _feed(
        self,
        key: str,
        shapes: Shapes,
        usages: Mapping[str, Usage],
        floats: tuple[float, float] = FLOAT_RANGES[0],
    ) -> dict[str, Array]:
        feed = {
            name: generate(x, shapes[name], usages.get(name, ANY_USE), floats, self._random)
            for name, x in self._needs.inputs[key].items()
        }
        return self._fitted(key, feed)

    def _fitted(self, key: str, feed: Feed) -> dict[str, Array]:
        """Where a side is quantized, values that it holds exactly, in the source's own type."""
        own, found = named_inputs(self._source.functions[key]), {}
        for name, x in self._needs.inputs[key].items():
            stored = as_stored(feed[name], x)
            found[name] = as_real(stored, x) if own[name].dtype.is_float else stored
        return found
