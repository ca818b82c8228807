"""The calls on which a conversion is verified, with what the source returns for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tflower.analysis.input_ranges import Usage
from tflower.dialects.tf_saved_model import named_inputs
from tflower.interpreter.program import Guard
from tflower.ir.core import Value
from tflower.ir.diagnostics import Error, listed
from tflower.ir.types import Array
from tflower.ops.random.stateful import RANDOM_OPS
from tflower.runtimes.numpy.session import Session, State
from tflower.runtimes.runtime import Runtime
from tflower.verify.budget import Budget, StepLimit
from tflower.verify.computed_shapes import demanded_shapes
from tflower.verify.distance import is_exact_kind, relative_error
from tflower.verify.feeds import (
    FLOAT_RANGES,
    TOO_LARGE,
    Usages,
    candidate_shapes,
    generate,
    given_calls,
)

REAL_INPUTS = "give real inputs with --verify-inputs"
SIZES_TRIED = 2
_MOST_OVERRUNS = 2
_STATEFUL_ROUNDS = 3
_RANDOM_RERUNS = 3


class Call(NamedTuple):
    signature: str
    feed: Mapping[str, Array]
    expected: Mapping[str, Array]
    """Less any output that is random."""
    state: State
    """The source's, before the call."""


class Script:
    """Runs the source. The converted model must then repeat `calls`, in order."""

    def __init__(self, source: Session, runtime: Runtime) -> None:
        self.source = source
        self.calls: list[Call] = []
        self.obstacles: dict[str, str] = {}
        """By signature: why it cannot be verified."""
        self.functions, self._reset = runtime.functions, runtime.reset
        self._may_leak_state = runtime.may_leak_state
        self._inputs = {
            key: named_inputs(f) for key, f in self.functions.items() if key != self._reset
        }
        self._has_random_ops = any(op.name in RANDOM_OPS for op in source.module.walk())
        self._random = np.random.default_rng(0)

    def write(self, given: Sequence[Mapping[str, Any]], usages: Usages) -> None:
        for key, feed in given_calls(given, self._inputs):
            self._add_given(key, feed)
        fed = {call.signature for call in self.calls} | set(self.obstacles)
        for key in (key for key in self._inputs if key not in fed):
            self._generate(key, usages[key])
        if self._reset:
            self._exercise_state(self._reset)
        elif self._may_leak_state:
            self.calls *= 2
        for key in self._inputs:
            self._note_blind_spots(key)

    def _add_given(self, key: str, feed: Mapping[str, Array]) -> None:
        limit = StepLimit(self.source.module)
        try:
            self._add(self._call(key, feed, limit))
        except Error:
            if limit.steps_left >= 0:
                raise
            self.obstacles[key] = "on the given inputs, the source runs for too long"

    def _add(self, call: Call | None) -> None:
        self.calls += [call] if call else []

    def _exercise_state(self, reset: str) -> None:
        """The same feeds must give other results as the state moves on, and again after a reset."""
        first_round = list(self.calls)
        for number in range(_STATEFUL_ROUNDS):
            if number == _STATEFUL_ROUNDS - 1:
                self.source.state = {}
                self.calls.append(Call(reset, {}, {}, {}))
            for call in first_round:
                self._add(self._call(call.signature, call.feed))

    def _call(
        self, key: str, feed: Mapping[str, Array], budget: Guard | None = None
    ) -> Call | None:
        """None, with an obstacle noted, if the interpreter lacks an op."""
        before = self.source.snapshot()
        try:
            expected = self.source.run(key, feed, guard=budget)
        except Error as failure:
            if not all(d.code in ("unsupported-op", "unknown-op") for d in failure.diagnostics):
                self.source.state = before
                raise
            ops = dict.fromkeys(diagnostic.op for diagnostic in failure.diagnostics)
            self.obstacles[key] = f"the interpreter cannot run {listed(ops)}"
            return None
        for _ in range(_RANDOM_RERUNS if self._has_random_ops else 0):
            again = self.source.fork(before).run(key, feed)
            if random := [name for name in expected if relative_error(again[name], expected[name])]:
                self.obstacles.setdefault(key, f"random ops decide {listed(random)}")
                expected = {name: value for name, value in expected.items() if name not in random}
        return Call(key, feed, expected, before)

    def _generate(self, key: str, usages: Mapping[str, Usage]) -> None:
        """Prefers feeds on which every output is informative, and else takes one that runs."""
        inputs, found = self._inputs[key], 0
        if not all(x.has_rank for x in inputs.values()):
            self.obstacles[key] = f"the rank of an input is unknown; {REAL_INPUTS}"
            return
        rejection, fallback = "", None
        budget = Budget(self.source.module, self.functions[key])
        probe = partial(self._feed, inputs, usages=usages, floats=FLOAT_RANGES[0])
        for candidate in candidate_shapes(inputs):
            shapes = demanded_shapes(self.source, key, candidate, probe, budget)
            for floats in FLOAT_RANGES:
                budget.start()
                try:
                    call = self._call(key, self._feed(inputs, shapes, usages, floats), budget)
                except Error as failure:
                    if (first := failure.diagnostics[0]).code != "run-failed":
                        raise
                    who = f"node '{first.node}'" if first.node else "the model"
                    rejection = rejection or f"{who} rejects generated inputs ({first.message})"
                    continue
                if call is None or all(map(is_telling, call.expected.values())):
                    self._add(call)
                    found += 1
                    break
                self.source.state, fallback = call.state, fallback or call.feed
            if found == SIZES_TRIED or key in self.obstacles:
                return
            if budget.overruns >= _MOST_OVERRUNS:
                break
        if not found and fallback is not None:
            self._add(self._call(key, fallback))
        elif not found:
            self.obstacles[key] = f"{rejection or TOO_LARGE}; {REAL_INPUTS}"

    def _note_blind_spots(self, key: str) -> None:
        results = [call.expected for call in self.calls if call.signature == key]
        names = list(results[0]) if results else []
        blind = [
            name for name in names if not any(is_informative(r[name]) for r in results if name in r)
        ]
        if blind:
            self.obstacles.setdefault(
                key, f"the source gives only NaN or nothing for {listed(blind)}; {REAL_INPUTS}"
            )

    def _feed(
        self,
        inputs: Mapping[str, Value],
        shapes: Mapping[str, tuple[int, ...]],
        usages: Mapping[str, Usage],
        floats: tuple[float, float],
    ) -> dict[str, Array]:
        return {
            name: generate(x.dtype, shapes[name], usages[name], floats, self._random)
            for name, x in inputs.items()
        }


def is_informative(result: Array) -> bool:
    """Agreement on nothing, or on NaN, shows nothing."""
    if not result.size or is_exact_kind(result):
        return bool(result.size)
    return bool(np.isfinite(result).any())


def is_telling(result: Array) -> bool:
    """Runtimes differ on what NaN does to a maximum or a ReLU, so generated inputs avoid it."""
    return is_informative(result) and (is_exact_kind(result) or not np.isnan(result).any())
