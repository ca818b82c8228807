"""Runs a reference and candidates on the same inputs, and compares what they give."""

from __future__ import annotations

import copy
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.diagnostics import listed
from tflower.ir.types import Array
from tflower.ops.random.stateful import RANDOM_OPS
from tflower.runtimes.runtime import Calls, Failure, Feed, Results, Runtime
from tflower.verify.coverage import CoverageReport, SignatureCoverage
from tflower.verify.distance import (
    Yardstick,
    are_few,
    excepting_nan,
    is_informative,
    relative_error,
)
from tflower.verify.inputs.choosing import choose_inputs
from tflower.verify.inputs.script import REAL_INPUTS, Call, Coverage, Needs, Script
from tflower.verify.noise import FEWEST_RUNS, Noise, explained
from tflower.verify.rationing import Rations
from tflower.verify.reference import Reference
from tflower.verify.twins import Twins

RANDOM = {*RANDOM_OPS, "tfl.multinomial", "tfl.random_standard_normal", "tfl.random_uniform"}
_RANDOM_RERUNS = 3
_RUNTIME_SECONDS = 120
"""A call may take this long, and fifty times what choosing the inputs took."""


def real_results(runtime: Runtime, calls: Iterable[tuple[str, Feed]]) -> Iterator[dict[str, Array]]:
    """One call at a time, with floats for what is quantized, both in and out."""
    with runtime.start() as run:
        for key, feed in calls:
            function = runtime.functions[key]
            found = run(key, {k: as_stored(feed[k], x) for k, x in named_inputs(function).items()})
            yield {name: as_real(found[name], x) for name, x in named_outputs(function).items()}


class Candidate:
    """A model that has the reference's names. One that has others overrides the methods."""

    def __init__(self, runtime: Runtime, reference: Reference) -> None:
        self.runtime, self.reference = runtime, reference

    def run(self, calls: Calls, seconds: float) -> Results:
        return self.runtime.run(calls, seconds)

    def pairs(self, key: str, found: Feed, expected: Feed) -> dict[str, tuple[Array, Array]]:
        """By the reference's name for each output, in one form: what was found, and expected."""
        pairs, sides = {}, (self.runtime, self.reference)
        for name, array in expected.items():
            own, other = (named_outputs(x.functions[key])[name] for x in sides)
            # Where only one side is quantized, the other gives the same stored integers.
            own, other = (x if quantization_of(x) else y for x, y in ((own, other), (other, own)))
            pairs[name] = as_real(found[name], own), as_real(array, other)
        return pairs

    def noise(self, calls: Sequence[Call]) -> Noise | None:
        """For a model that is another formula than the reference, and so rounds in other places."""
        return None


class Mismatch(NamedTuple):
    call: int
    output: str
    error: float
    difference: str


@dataclass
class Outcome:
    trial: Trial
    """With only the calls that this candidate was given."""
    candidate: Candidate
    results: Results = field(default_factory=list)
    failure: Failure | None = None
    errors: dict[tuple[str, str], float] = field(default_factory=dict)
    """By signature and output: the largest, in the calls in which it matched."""
    mismatches: list[Mismatch] = field(default_factory=list)
    """An output's first, in the order of the calls. Its later calls are not judged."""
    near_ties: list[str] = field(default_factory=list)
    """The outputs in which rounding moved a few elements far."""
    set_aside: list[Mismatch] = field(default_factory=list)
    """Rounding decided much of the output in these calls, and it matched in others."""


Excuse = Callable[[Outcome, Mismatch], Literal["near-tie", "rounding"] | None]
"""A second opinion on a difference that nudging the source does not account for."""


class Trial:
    """The calls that a reference was given, and its results, to hold candidates against."""

    def __init__(
        self, reference: Reference, needs: Needs, yardstick: Yardstick, is_lossy: bool = False
    ) -> None:
        """`is_lossy`: the candidate is quantized otherwise, so it is not meant for harsh inputs."""
        start, self.reference, self.yardstick = time.perf_counter(), reference, yardstick
        self._needs, self._twins = needs, Twins(reference, needs)
        self.script = self._new_script()
        self.seconds = _RUNTIME_SECONDS + 50 * (time.perf_counter() - start)
        if is_lossy and any(call.is_harsh for call in self.script.calls):
            mild = [call for call in self.script.calls if not call.is_harsh]
            self.script.calls, self.script.coverage = mild, {}
        if reference.own or (is_lossy and self.has_state):
            self._ask_its_runtime()
        self.random: dict[str, list[str]] = {}
        """By signature, the outputs that differ from run to run."""
        self.has_random_ops = any(op.name in RANDOM for op in reference.module.walk())
        if self.has_random_ops:
            self._find_random_outputs()
        self.blind = {key: names for key in needs.inputs if (names := self._blind_outputs(key))}
        """By signature, the outputs that are never anything but NaN or empty."""

    def _new_script(self) -> Script:
        """The source makes no call of a twin, and the runtimes need not wait for its results."""
        needs, twins = self._needs, self._twins
        rations = [Rations(runtime, needs.effort, twins) for runtime in needs.runtimes]

        def announce(calls: Sequence[Call]) -> None:
            for runtime, own in zip(needs.runtimes, rations, strict=True):
                certain = own.certain(twins.with_copies(calls), self.has_state)
                runtime.foresee([call[:2] for call in certain])

        inputs = {key: x for key, x in needs.inputs.items() if key not in twins.originals}
        given = [call for call in needs.given if call[0] in inputs]
        fewer = replace(needs, inputs=inputs, given=given, announce=announce)
        script = choose_inputs(self.reference, fewer)
        script.calls = twins.with_copies(script.calls)
        for twin, key in twins.originals.items():
            script.coverage[twin] = script.coverage.get(key, Coverage())
            if key in script.obstacles:
                script.obstacles[twin] = script.obstacles[key]
        return script

    @property
    def has_state(self) -> bool:
        session = self.reference.session
        return bool(self._needs.reset or not session or session.state)

    @property
    def calls(self) -> Calls:
        return [call[:2] for call in self.script.calls]

    def obstacles(self) -> Mapping[str, str]:
        """By signature: why it was not compared, or not wholly."""
        blind = {
            key: f"the source gives only NaN or nothing for {listed(names)}; {REAL_INPUTS}"
            for key, names in self.blind.items()
        }
        random = {key: f"random ops decide {listed(names)}" for key, names in self.random.items()}
        return blind | random | self.script.obstacles

    def _ask_its_runtime(self) -> None:
        """That may be stricter than the interpreter, so the feeds that it rejects are left out."""
        script = self.script
        while script.calls:
            try:
                results = self.reference.run(self.calls, self.seconds)
            except Failure as failure:
                failed = script.calls[failure.call]
                script.calls = [x for x in script.calls if x.feed is not failed.feed]
                if failed.is_given or all(x.signature != failed.signature for x in script.calls):
                    why = f"the source itself fails: {failure}; {REAL_INPUTS}"
                    script.obstacles[failed.signature] = why
            else:
                pairs = zip(script.calls, results, strict=True)
                script.calls = [call._replace(expected=found) for call, found in pairs]
                return

    def _find_random_outputs(self) -> None:
        for _ in range(_RANDOM_RERUNS):
            with suppress(Failure):
                again = self.reference.run(self.calls, self.seconds)
                for (key, _, expected, *_), found in zip(self.script.calls, again, strict=True):
                    known = self.random.get(key, [])
                    if names := [
                        k for k, x in expected.items() if k in known or relative_error(found[k], x)
                    ]:
                        self.random[key] = names

    def _blind_outputs(self, key: str) -> list[str]:
        results = [call.expected for call in self.script.calls if call.signature == key]
        names = results[0] if results else ()
        return [name for name in names if not any(is_informative(x[name]) for x in results)]

    def judge(self, candidates: Sequence[Candidate], excuse: Excuse | None = None) -> list[Outcome]:
        """They run side by side. The list ends with the first that differs or fails."""
        outcomes = []
        pool = ThreadPoolExecutor(len(candidates))
        try:
            later = [pool.submit(self._run, candidate) for candidate in candidates[1:]]
            for outcome in itertools.chain([self._run(candidates[0])], (x.result() for x in later)):
                outcomes.append(outcome)
                if not outcome.failure:
                    _Judge(outcome, excuse).judge()
                if outcome.failure or outcome.mismatches:
                    break
        finally:
            pool.shutdown(wait=False)
        return outcomes

    def _run(self, candidate: Candidate) -> Outcome:
        part, runtime, own = copy.copy(self), candidate.runtime, self.reference.own
        rations = Rations(runtime, self._needs.effort, self._twins)
        calls = rations.affordable(self.script.calls, self.has_state)
        part.script = replace(self.script, calls=calls, obstacles={})
        if own and type(runtime) is not type(own) and isinstance(runtime, type(own)):
            # A source that two sets of kernels run differently is held against itself on each.
            part.reference = self.reference.on(type(runtime)(own.module, own.file))
            part._ask_its_runtime()
        try:
            return Outcome(part, candidate, candidate.run(part.calls, self.seconds))
        except Failure as failure:
            return Outcome(part, candidate, failure=failure)

    def coverage(
        self, outcomes: Sequence[Outcome], too_slow: Sequence[Runtime] = ()
    ) -> CoverageReport:
        return {
            "reference": self.reference.runtime.name,
            "kernels": {x.candidate.runtime.kernels: len(x.results) for x in outcomes if x.results},
            "too_slow": [runtime.kernels for runtime in too_slow],
            "set_aside": max((len({y.call for y in x.set_aside}) for x in outcomes), default=0),
            "signatures": {key: self._covered(key) for key in self._needs.inputs},
        }

    def _covered(self, key: str) -> SignatureCoverage:
        calls = [call for call in self.script.calls if call.signature == key]
        reached, unchanging = self.script.coverage.get(key, Coverage()), []
        if len({id(call.feed) for call in calls}) > 1 and calls[0].feed:
            unchanging = [
                name
                for name, first in calls[0].expected.items()
                if not any(relative_error(call.expected[name], first) for call in calls[1:])
            ]
        return {
            "calls": len(calls),
            "sizes": {
                name: list(map(list, sorted({call.feed[name].shape for call in calls})))
                for name, x in self._needs.inputs[key].items()
                if not x.is_static
            },
            "values": reached.values,
            "branches": reached.branches,
            "branches_taken": reached.branches_taken,
            "not_reached": reached.not_reached,
            "unchanging_outputs": unchanging,
            "same_as": self._twins.in_file.get(key),
        }


class _Judge:
    """Fills in an outcome from its results."""

    def __init__(self, outcome: Outcome, excuse: Excuse | None) -> None:
        self._outcome, self._excuse, self._yardstick = outcome, excuse, outcome.trial.yardstick
        self._calls, session = outcome.trial.script.calls, outcome.trial.reference.session
        self._noises = (
            (Noise(session, self._calls) if session else None),
            outcome.candidate.noise(self._calls),
        )
        self._settled: set[tuple[str, str]] = set()

    def judge(self) -> None:
        outcome, wrong = self._outcome, set[tuple[str, str]]()
        for index, (key, _, expected, *_) in enumerate(self._calls):
            skipped = outcome.trial.random.get(key, ())
            for name, pair in outcome.candidate.pairs(
                key, outcome.results[index], expected
            ).items():
                if name in skipped or (key, name) in wrong:
                    continue
                if mismatch := self._judge_output(index, name, *pair):
                    outcome.mismatches.append(mismatch)
                    wrong.add((key, name))
                    if self._excuse:
                        return  # It has taken a close look, and one fault is enough.
        for mismatch in outcome.set_aside:
            if (
                place := (self._calls[mismatch.call].signature, mismatch.output)
            ) not in self._settled | wrong:
                outcome.mismatches.append(mismatch)
                wrong.add(place)

    def _judge_output(
        self, index: int, name: str, found: Array, expected: Array
    ) -> Mismatch | None:
        outcome, call, yardstick = self._outcome, self._calls[index], self._yardstick
        found = excepting_nan(found, expected) if call.is_harsh else found
        place, off = (call.signature, name), yardstick.misfits(found, expected)
        outcome.errors.setdefault(place, 0)
        if off is None or (off.any() and not yardstick.is_background(found, expected, off)):
            left = self._unexplained(index, name, found, expected, off)
            is_explained = left is not None and not left.any()
            mismatch = Mismatch(
                index, name, *yardstick.describe(found, expected, off if is_explained else left)
            )
            far = yardstick.broad.misfits(found, expected)
            is_few = far is not None and are_few(int(far.sum()), far.size)
            if not is_explained:
                if not (excuse := self._excuse and self._excuse(outcome, mismatch)):
                    return mismatch
                is_few = excuse == "near-tie"
            if not is_few:
                outcome.set_aside.append(mismatch)
                return None
            outcome.near_ties += [name] if far is None or far.any() else []
            found = expected if far is None else np.where(far, expected, found)
        outcome.errors[place] = max(outcome.errors[place], relative_error(found, expected))
        if is_informative(expected):
            self._settled.add(place)
        return None

    def _unexplained(
        self, index: int, name: str, found: Array, expected: Array, off: Array | None
    ) -> Array | None:
        """What is left of `off`. None, there and here, stands for a wrong shape or type."""
        outcome, call = self._outcome, self._calls[index]
        own = outcome.results[index]

        def picked(side: int, results: Feed) -> Array:
            sides = (results, call.expected) if side else (own, results)
            return outcome.candidate.pairs(call.signature, *sides)[name][1 - side]

        for side, noise in enumerate(self._noises):
            is_known = not side and not outcome.trial.reference.own
            if not (noise and (results := call.expected if is_known else noise.plain(index))):
                continue
            plain, nudged = picked(side, results), list[Array]()
            before = 0 if off is None else int(off.sum())
            for run, results in enumerate(noise.results(index)):
                # Among very many near-ties, a few will not have fallen the other way yet.
                if run >= FEWEST_RUNS and (off is None or 2 * off.sum() > before):
                    break
                if not results:
                    continue
                array = picked(side, results)
                if off is None and array.shape != plain.shape:
                    return np.zeros(0, bool)  # A near-tie decides how many elements there are.
                if off is not None and array.shape == plain.shape == off.shape:
                    nudged.append(array)
                    if not (off := off & ~explained(found, expected, plain, nudged)).any():
                        return off
        return off
