"""Holds a converted model against its source, and words the verdict."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tflower.dialects.tf_saved_model import named_inputs
from tflower.frontends.selection import Selection
from tflower.interpreter.program import Observer
from tflower.ir.diagnostics import Diagnostic, listed
from tflower.ir.locations import UNKNOWN, Location, node_name, nodes
from tflower.ir.types import Array
from tflower.passes.simplify import signature_label
from tflower.runtimes.runtime import Failure, Runtime
from tflower.verify.distance import TOLERANCE, count_differing, default_tolerance, relative_error
from tflower.verify.divergence import Divergence, Survivors
from tflower.verify.engine import Candidate, Mismatch, Outcome, Trial
from tflower.verify.inputs.given import given_calls
from tflower.verify.inputs.script import REAL_INPUTS, Effort, Needs
from tflower.verify.inputs.values import Usages
from tflower.verify.reference import Reference
from tflower.verify.verdict import FailedCall, Verdict


@dataclass
class Verifier:
    model: Selection
    given: Sequence[Mapping[str, Any]] = ()
    tolerance: float | None = None
    effort: Effort = "default"

    def verify(self, runtimes: Sequence[Runtime], usages: Usages | None = None) -> Verdict:
        """They all run one file. Any but the first is left out if it cannot run here."""
        first = runtimes[0]
        if obstacle := first.obstacle():
            return Verdict("skipped", reason=obstacle, runtime=first.name)
        trial = self._trial(first, usages)
        verdict = Verdict("verified", 0.0, "", trial.tolerance, trial.calls, first.name)
        for runtime in (x for x in runtimes if trial.calls and not x.obstacle()):
            _Hearing(trial, runtime, verdict).hold()
            if verdict.fault:
                return verdict
        if obstacles := trial.obstacles():
            is_one = len(first.functions.keys() - {first.reset}) == 1
            reasons = (why if is_one else f"signature '{k}': {why}" for k, why in obstacles.items())
            reason = "; ".join(reasons)
            return replace(verdict, status="skipped", error=None, reason=reason, tolerance=None)
        return verdict

    def _trial(self, runtime: Runtime, usages: Usages | None) -> Trial:
        inputs = {k: named_inputs(f) for k, f in runtime.functions.items() if k != runtime.reset}
        reference = Reference(self.model, list(inputs))
        # The same kernels round alike, however coarsely.
        is_alike = isinstance(runtime, type(reference.own))
        tolerance = self.tolerance
        if tolerance is None:
            modules = () if is_alike else {reference.module, reference.runtime.module}
            tolerance = max(map(default_tolerance, modules), default=TOLERANCE)
        given = list(given_calls(self.given, inputs, self.model.constants))
        repeats = runtime.may_leak_state or is_alike
        needs = Needs(inputs, given, usages, runtime.reset, repeats, self.effort)
        return Trial(reference, needs, tolerance)


@dataclass
class _Hearing:
    """Of the file on one runtime. It adds what it finds to the verdict."""

    trial: Trial
    runtime: Runtime
    verdict: Verdict

    def hold(self) -> None:
        outcome = self.trial.judge(Candidate(self.runtime, self.trial.reference))
        if failure := outcome.failure:
            self._fail("runtime-failed", str(failure), math.inf, failure.call, failure.location)
            return
        self.verdict.error = max([self.verdict.error or 0, *outcome.errors.values()])
        for _, mismatches in itertools.groupby(outcome.mismatches, lambda x: x.call):
            if not self.verdict.fault:
                self._explain(max(mismatches, key=lambda x: x.error), outcome)

    def _explain(self, worst: Mismatch, outcome: Outcome) -> None:
        """Names the node at fault, unless a near-tie accounts for it."""
        trial, tolerance, found = self.trial, self.trial.tolerance, outcome.results[worst.call]
        key, feed, expected, *_ = trial.script.calls[worst.call]
        message = f"output '{worst.output}' {worst.difference}"
        message += f" (the tolerance is {tolerance:g})" if math.isfinite(worst.error) else ""
        if not trial.reference.session:
            self._fail("mismatch", message, worst.error, worst.call)
            return
        before, latest = trial.reference.after(trial.calls[: worst.call]), dict[str, Array]()

        def run_source(observer: Observer) -> None:
            latest.update(before.fork(before.state).run(key, feed, observer))

        try:
            tensors = Survivors(self.runtime, trial.calls[: worst.call + 1], trial.seconds)
        except Failure:
            self._fail("mismatch", message, worst.error, worst.call)
            return
        first = tensors.first_divergence(run_source, tolerance, isolate=False)
        alone = tensors.first_divergence(run_source, tolerance, isolate=True)
        names = [name for name in expected if name not in trial.random.get(key, ())]
        follows = all(relative_error(found[name], latest[name]) <= tolerance for name in names)
        is_wholly_wrong = any(
            1 < expected[name].size == count_differing(found[name], expected[name], tolerance)
            for name in names
        )
        if alone is None and first and first.is_near_tie and follows and not is_wholly_wrong:
            self.verdict.reason = f"a near-tie at '{node_name(first.location)}' fell the other way"
        elif culprit := alone or first:
            grows = (
                "no node is wrong alone, so rounding errors grow in this model: "
                f"{REAL_INPUTS}, raise --tolerance, or accept it with --no-verify"
            )
            message, where = (
                f"{_blame(culprit)}; {message}",
                (culprit.location, culprit.source.name),
            )
            self._fail("mismatch", message, worst.error, worst.call, *where, "" if alone else grows)
        else:
            self._fail("mismatch", message, worst.error, worst.call)

    def _fail(
        self,
        code: str,
        message: str,
        error: float,
        index: int,
        location: Location = UNKNOWN,
        op: str = "",
        hint: str = "",
    ) -> None:
        trial, runtime, verdict = self.trial, self.runtime, self.verdict
        key, feed = trial.calls[index]
        ours = (
            f"this is a fault in tflower or {runtime.name}; --no-verify writes the file regardless"
        )
        verdict.status, verdict.error, verdict.reason = "differs", error, message
        verdict.fault = Diagnostic(
            code,
            message,
            hint=hint or ours,
            op=op,
            pass_name="verify",
            signature=signature_label(runtime.functions.get(key, runtime.module)),
            _location=location,
        )
        is_alike = isinstance(runtime, type(trial.reference.own))
        if trial.reference.session and key != runtime.reset and not is_alike:
            verdict.call = FailedCall(key, feed, trial.reference.after(trial.calls[:index]).state)


def _blame(divergence: Divergence) -> str:
    fused = [node.name for node in nodes(divergence.converted.location) if node.name]
    origin = f", made from {listed(dict.fromkeys(fused), 4)}" if len(set(fused)) > 1 else ""
    subject = divergence.converted.name + (origin and f"{origin},")
    return f"the converted model first diverges here: {subject} {divergence.difference}"
