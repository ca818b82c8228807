"""Runs a reference and candidates on the same inputs, and compares what they give."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.diagnostics import listed
from tflower.ir.types import Array
from tflower.ops.random.stateful import RANDOM_OPS
from tflower.runtimes.runtime import Calls, Failure, Feed, Results, Runtime
from tflower.verify.distance import describe_difference, is_informative, relative_error
from tflower.verify.inputs.choosing import choose_inputs
from tflower.verify.inputs.script import REAL_INPUTS, Needs
from tflower.verify.reference import Reference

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
    """A model that has the reference's names. One that has others overrides both methods."""

    def __init__(self, runtime: Runtime, reference: Reference) -> None:
        self.runtime, self.reference = runtime, reference

    def run(self, calls: Calls, seconds: float) -> Results:
        return self.runtime.run(calls, seconds)

    def pairs(self, key: str, found: Feed, expected: Feed) -> dict[str, tuple[Array, Array]]:
        """By the reference's name for each output, in one form: what was found, and expected."""
        pairs = {}
        for name, array in expected.items():
            own, other = (
                named_outputs(x.functions[key])[name] for x in (self.runtime, self.reference)
            )
            # Where only one side is quantized, the other gives the same stored integers.
            own, other = (x if quantization_of(x) else y for x, y in ((own, other), (other, own)))
            pairs[name] = as_real(found[name], own), as_real(array, other)
        return pairs


class Mismatch(NamedTuple):
    call: int
    output: str
    error: float
    difference: str


@dataclass
class Outcome:
    results: Results = field(default_factory=list)
    errors: dict[tuple[str, str], float] = field(default_factory=dict)
    """By signature and output: the largest, in the calls in which it matched."""
    mismatches: list[Mismatch] = field(default_factory=list)
    """In the order of the calls."""
    failure: Failure | None = None


class Trial:
    """The calls that a reference was given, and its results, to hold candidates against."""

    def __init__(self, reference: Reference, needs: Needs, tolerance: float) -> None:
        start, self.reference, self.tolerance = time.perf_counter(), reference, tolerance
        self.script = choose_inputs(reference, needs)
        self.seconds = _RUNTIME_SECONDS + 50 * (time.perf_counter() - start)
        if reference.own:
            self._ask_its_own_runtime()
        self.random: dict[str, list[str]] = {}
        """By signature, the outputs that differ from run to run."""
        if any(op.name in RANDOM for op in reference.module.walk()):
            self._find_random_outputs()
        self.blind = {key: names for key in needs.inputs if (names := self._blind_outputs(key))}
        """By signature, the outputs that are never anything but NaN or empty."""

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

    def _ask_its_own_runtime(self) -> None:
        """That may be stricter than the interpreter, so the feeds that it rejects are left out."""
        script = self.script
        while script.calls:
            try:
                results = self.reference.run(self.calls, self.seconds)
            except Failure as failure:
                key, feed, _, is_given, _ = script.calls[failure.call]
                script.calls = [x for x in script.calls if x.feed is not feed]
                if is_given or all(call.signature != key for call in script.calls):
                    script.obstacles[key] = f"the source itself fails: {failure}; {REAL_INPUTS}"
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

    def judge(self, candidate: Candidate, with_random: bool = False) -> Outcome:
        try:
            outcome = Outcome(candidate.run(self.calls, self.seconds))
        except Failure as failure:
            return Outcome(failure=failure)
        for index, (key, _, expected, *_) in enumerate(self.script.calls):
            for name, pair in candidate.pairs(key, outcome.results[index], expected).items():
                if name in self.random.get(key, ()) and not with_random:
                    continue
                if (error := relative_error(*pair)) > self.tolerance:
                    difference = describe_difference(*pair)
                    outcome.mismatches.append(Mismatch(index, name, error, difference))
                    error = 0
                outcome.errors[key, name] = max(error, outcome.errors.get((key, name), 0))
        return outcome
