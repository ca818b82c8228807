"""Holds a converted model against its source, and words the verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from tflower.backends.tflite.flex import OPAQUE
from tflower.dialects.tf_saved_model import named_inputs
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, listed
from tflower.ir.locations import UNKNOWN, Location, nodes
from tflower.ir.symbols import functions
from tflower.ops.core.threads import sharing_work
from tflower.passes.placeholders import stands_for
from tflower.passes.simplify import signature_label
from tflower.runtimes.numpy.allocator import reusing_memory
from tflower.runtimes.runtime import Calls, Failure, Runtime
from tflower.verify.distance import (
    TOLERANCE,
    Yardstick,
    computes_on_integers,
    default_tolerance,
    quantizes,
)
from tflower.verify.divergence import Divergence, Survivors, guessing_reshape
from tflower.verify.engine import Candidate, Mismatch, Outcome, Trial
from tflower.verify.inputs.given import given_calls
from tflower.verify.inputs.script import REAL_INPUTS, Effort, Needs
from tflower.verify.inputs.values import Usages, input_usages
from tflower.verify.rationing import is_too_slow
from tflower.verify.reference import Reference
from tflower.verify.verdict import FailedCall, Verdict

_GROWS = (
    "no node is wrong alone, so rounding errors grow in this model: "
    f"{REAL_INPUTS}, raise --tolerance, or accept it with --no-verify"
)
_GUESSED = (
    "this reshapes an empty tensor by a -1 beside a zero, where TensorFlow makes up a size and the "
    "file may keep the usual one: state the size in the model, or accept it with --no-verify"
)


@dataclass
class Verifier:
    model: Selection
    given: Sequence[Mapping[str, Any]] = ()
    tolerance: float | None = None
    effort: Effort = "default"
    _imported: Op | None = None
    _usages: Usages | None = None

    def keep_imported(self, module: Op) -> None:
        """Before any pass has changed it. A copy is quicker than importing it again."""
        self._imported = module.clone({})

    def read_simplified(self, module: Op) -> None:
        """This saves simplifying it again, to choose the inputs."""
        self._usages = input_usages(module)

    def verify(self, runtimes: Sequence[Runtime]) -> Verdict:
        """They all run one file. Any but the first is left out if it cannot run here."""
        first = runtimes[0]
        if names := sorted({op.attrs[OPAQUE] for op in first.module.walk() if OPAQUE in op.attrs}):
            return self._verify_around(names, runtimes)
        if obstacle := first.obstacle():
            return Verdict("skipped", reason=obstacle, runtime=first.name)
        others = [runtime for runtime in runtimes[1:] if not runtime.obstacle()]
        too_slow = [runtime for runtime in others if is_too_slow(runtime, self.effort)]
        runtimes = [first, *(runtime for runtime in others if runtime not in too_slow)]
        with reusing_memory(), ExitStack() as stack:
            for runtime in runtimes:
                stack.enter_context(runtime.warmed())
            if first.runs_beside:
                stack.enter_context(sharing_work())
            return _Hearing(self._trial(runtimes), first).hold(runtimes, too_slow)

    def _verify_around(self, names: Sequence[str], runtimes: Sequence[Runtime]) -> Verdict:
        """For a file with ops that cannot run here, or that would use files."""
        from tflower.verify.opaque import opened

        unrun = f"{listed(names)} did not run"
        if (parts := opened(self.model, runtimes[0].module)) is None:
            reason = f"{unrun}, and cannot be taken out of a loop, a branch or a rewritten node"
            return Verdict("skipped", reason=reason, runtime=runtimes[0].name)
        runtimes = [runtime.of(parts.module) for runtime in runtimes]
        inputs = [named_inputs(function).keys() for function in runtimes[0].functions.values()]
        given = [feed for feed in self.given if feed.keys() in inputs]
        verdict = replace(
            self, model=parts.model, given=given, _imported=None, _usages=None
        ).verify(runtimes)
        if verdict.status == "verified":
            largest = f"largest error {verdict.error:.2g}"
            verdict.reason = f"all else matches, with made-up results in their place ({largest})"
        if not verdict.fault:
            reason = f"{unrun}; {verdict.reason}"
            return Verdict(
                "skipped", reason=reason, runtime=verdict.runtime, coverage=verdict.coverage
            )
        return replace(verdict, calls=(), call=None)

    def _trial(self, runtimes: Sequence[Runtime]) -> Trial:
        runtime = runtimes[0]
        inputs = {k: named_inputs(f) for k, f in runtime.functions.items() if k != runtime.reset}
        reference = Reference(self.model, list(inputs), self._imported)
        # The same kernels round alike, however coarsely.
        is_alike = isinstance(runtime, type(reference.own))
        own = max(map(default_tolerance, {reference.module, reference.runtime.module}))
        default = TOLERANCE if is_alike else own
        tolerance = default if self.tolerance is None else self.tolerance
        is_lossy = is_alike and tolerance > TOLERANCE < own
        if not is_alike and reference.session and computes_on_integers(reference.runtime.module):
            reference = reference.on(None)
        given = list(given_calls(self.given, inputs, self.model.constants))
        repeats = runtime.may_leak_state or is_alike
        needs = Needs(inputs, given, self._usages, runtime.reset, repeats, self.effort, runtimes)
        return Trial(reference, needs, Yardstick.of(tolerance, own), is_lossy)


def arithmetic_fault(runtimes: Sequence[Runtime], calls: Calls) -> Diagnostic | None:
    """Runs each signature's first call, and holds the integer ops against their simulation."""
    from tflower.verify.arithmetic import first_wrong_op

    for runtime in (runtime for runtime in runtimes if not runtime.obstacle()):
        for key, feed in dict(reversed(calls)).items():
            try:
                wrong = key != runtime.reset and first_wrong_op(runtime, key, feed)
            except Failure as failure:
                return fault_on(runtime, key, "runtime-failed", str(failure), failure.location)
            if wrong:
                op, difference = wrong
                message = f"{op.name} does not compute what its scales say: it {difference}"
                return fault_on(runtime, key, "mismatch", message, op.location, op.name)
    return None


def fault_on(
    runtime: Runtime,
    key: str,
    code: str,
    message: str,
    location: Location = UNKNOWN,
    op: str = "",
    hint: str = "",
) -> Diagnostic:
    ours = f"this is a fault in tflower or {runtime.name}; --no-verify writes the file regardless"
    return Diagnostic(
        code,
        message + (f", on {runtime.kernels}" if runtime.is_slow else ""),
        hint=hint or ours,
        op=op,
        pass_name="verify",
        signature=signature_label(runtime.functions.get(key, runtime.module)),
        _location=location,
    )


class _Hearing:
    def __init__(self, trial: Trial, runtime: Runtime) -> None:
        self._trial, self._runtime = trial, runtime
        self._is_alike = isinstance(runtime, type(trial.reference.own))
        self._verdict = Verdict(
            "verified", 0.0, "", trial.yardstick.tolerance, trial.script.calls, runtime.name
        )
        self._seen: tuple[Outcome, int, Survivors | None] | None = None

    def hold(self, runtimes: Sequence[Runtime], too_slow: Sequence[Runtime]) -> Verdict:
        trial, verdict = self._trial, self._verdict
        candidates = [Candidate(runtime, trial.reference) for runtime in runtimes]
        outcomes = trial.judge(candidates, self._excuse) if trial.calls else []
        verdict.coverage = trial.coverage(outcomes, too_slow)
        verdict.error = max(
            (x for outcome in outcomes for x in outcome.errors.values()), default=0.0
        )
        if near_ties := dict.fromkeys(name for outcome in outcomes for name in outcome.near_ties):
            verdict.reason = f"a near-tie at {listed(near_ties)} fell the other way"
        obstacles = dict(trial.obstacles())
        for outcome in outcomes:
            if failure := outcome.failure:
                self._fail(
                    outcome,
                    failure.call,
                    "runtime-failed",
                    str(failure),
                    math.inf,
                    failure.location,
                )
            for mismatch in outcome.mismatches:
                if not self._is_chaotic(outcome, mismatch):
                    self._blame(outcome, mismatch)
                    break
                obstacles[outcome.trial.calls[mismatch.call][0]] = (
                    f"rounding grows through the source's own quantization and decides "
                    f"'{mismatch.output}' (given the file's values, every node matches)"
                )
        for key in trial.random:
            if not verdict.fault:
                obstacles[key] += self._with_pinned_draws(outcomes[0], key)
        if not (verdict.fault or self._is_alike):
            self._check_arithmetic(runtimes)
        if not verdict.fault:
            self._check_for_placeholder()
        if obstacles and not verdict.fault:
            is_one = len(self._runtime.functions.keys() - {self._runtime.reset}) == 1
            reasons = (why if is_one else f"signature '{k}': {why}" for k, why in obstacles.items())
            verdict.status, verdict.reason = "skipped", "; ".join(reasons)
            verdict.error = verdict.tolerance = None
        return verdict

    def _check_arithmetic(self, runtimes: Sequence[Runtime]) -> None:
        """Of the file, or else of a source that the interpreter has stood in for."""
        calls = [call[:2] for call in self._trial.script.calls if not call.is_harsh]
        model = self._trial.reference.model
        if not computes_on_integers(self._runtime.module):
            whole = (
                None if model.constants or not model.source.tfl_module else model.source.reference()
            )
            runtimes = [whole] if whole and computes_on_integers(whole.module) else []
            calls = [call for call in calls if whole and call[0] in whole.functions]
        if runtimes and (fault := arithmetic_fault(runtimes, calls)):
            self._verdict.refuse(fault)

    def _check_for_placeholder(self) -> None:
        """Both sides would agree on the zeros of a body that only stands for an op."""
        inputs = [x for f in self._runtime.functions.values() for x in named_inputs(f).values()]
        if not inputs or any(x.uses for x in inputs):
            return
        for name in filter(None, map(stands_for, functions(self._trial.reference.module))):
            message = f"the converted model reads no input, though the source computes {name}"
            self._verdict.refuse(fault_on(self._runtime, "", "mismatch", message))

    def _survivors(self, outcome: Outcome, index: int) -> Survivors | None:
        """None if the tensors inside cannot be seen, on either side."""
        if not (self._seen and self._seen[0] is outcome and self._seen[1] == index):
            found = None
            with suppress(Failure):
                if outcome.trial.reference.session and not self._is_alike:
                    found = Survivors(outcome.candidate.runtime, outcome.trial, index)
            self._seen = outcome, index, found
        return self._seen[2]

    def _excuse(
        self, outcome: Outcome, mismatch: Mismatch
    ) -> Literal["near-tie", "rounding"] | None:
        """There is one only if every node is right, given the operands that the runtime had."""
        trial, index, name = outcome.trial, mismatch.call, mismatch.output
        if not (tensors := self._survivors(outcome, index)):
            return None
        call, yardstick = trial.script.calls[index], trial.yardstick
        alone = tensors.replay(yardstick.broad, isolate=True)
        if alone.divergence or not alone.outputs:
            return None
        if trial.has_random_ops and not alone.is_pinned:
            return "rounding"
        pair = outcome.candidate.pairs(call.signature, outcome.results[index], alone.outputs)[name]
        if not yardstick.accepts(*pair, call.is_harsh):
            return None
        first = tensors.replay(yardstick.broad, isolate=False).divergence
        found, expected = outcome.candidate.pairs(
            call.signature, outcome.results[index], call.expected
        )[name]
        off = yardstick.broad.misfits(found, expected)
        if first and first.is_near_tie and not (off is not None and 1 < off.size == off.sum()):
            return "near-tie"
        # If the interpreter sides with the file throughout, it is the import that is wrong.
        is_imported_rightly = first or not trial.reference.own
        if (
            call.is_harsh
            and is_imported_rightly
            and not tensors.replay(yardstick, isolate=True).divergence
        ):
            return "rounding"
        return None

    def _is_chaotic(self, outcome: Outcome, mismatch: Mismatch) -> bool:
        """Each code that flips may flip more in the next layer, on any runtime and any input."""
        trial, index, name = outcome.trial, mismatch.call, mismatch.output
        if mismatch not in outcome.set_aside or not quantizes(trial.reference.module):
            return False
        tensors = self._survivors(outcome, index)
        alone = tensors.replay(trial.yardstick.broad, isolate=True) if tensors else None
        if not alone or alone.divergence or not alone.outputs:
            return False
        pairs = outcome.candidate.pairs(
            trial.calls[index][0], outcome.results[index], alone.outputs
        )
        return trial.yardstick.accepts(*pairs[name])

    def _blame(self, outcome: Outcome, mismatch: Mismatch) -> None:
        """Names the node at fault: the first that is far off alone, else a little, else at all."""
        index, name, error, difference = mismatch
        yardstick, message = outcome.trial.yardstick, f"output '{name}' {difference}"
        message += f" (the tolerance is {yardstick.tolerance:g})" if math.isfinite(error) else ""
        is_given = outcome.trial.script.calls[index].is_given and outcome.trial.reference.session
        if is_given and math.isinf(error) and (op := guessing_reshape(outcome.trial, index)):
            self._fail(outcome, index, "mismatch", message, error, op.location, op.name, _GUESSED)
            return
        grows = mismatch in outcome.set_aside
        ways = [
            (yardstick.broad, True),
            *([] if grows else [(yardstick, True)]),
            (yardstick.broad, False),
        ]
        tensors = self._survivors(outcome, index)
        for measure, isolate in ways:
            if tensors and (culprit := tensors.replay(measure, isolate).divergence):
                where = culprit.location, culprit.source.name, "" if isolate else _GROWS
                self._fail(
                    outcome, index, "mismatch", f"{_worded(culprit)}; {message}", error, *where
                )
                return
        self._fail(outcome, index, "mismatch", message, error, hint=_GROWS if grows else "")

    def _with_pinned_draws(self, outcome: Outcome, key: str) -> str:
        """Gives the source the converted model's draws, and says how far that went."""
        trial = outcome.trial
        index = next(i for i, call in enumerate(trial.calls) if call[0] == key)
        if (index and trial.has_state) or not (tensors := self._survivors(outcome, index)):
            return ""
        replay = tensors.replay(trial.yardstick.broad, isolate=True)
        if (culprit := replay.divergence) and not culprit.is_near_tie:
            where = culprit.location, culprit.source.name
            self._fail(outcome, index, "mismatch", _worded(culprit), math.inf, *where)
        if culprit or not replay.compared:
            return ""
        extent = (
            "with the draws pinned" if replay.is_pinned else "up to a draw that cannot be pinned"
        )
        return f" ({extent}, every node matches)"

    def _fail(
        self,
        outcome: Outcome,
        index: int,
        code: str,
        message: str,
        error: float,
        location: Location = UNKNOWN,
        op: str = "",
        hint: str = "",
    ) -> None:
        trial, runtime = outcome.trial, outcome.candidate.runtime
        call = trial.script.calls[index]
        if call.is_harsh:
            shapes = (
                f"'{name}' of shape {list(x.shape)}" for name, x in list(call.feed.items())[:3]
            )
            message += f", in run {index + 1}, with unusual inputs: {', '.join(shapes)}"
        self._verdict.refuse(
            fault_on(runtime, call.signature, code, message, location, op, hint), error
        )
        if trial.reference.session and call.signature != runtime.reset and not self._is_alike:
            state = trial.reference.after(trial.calls[:index]).state
            self._verdict.call = FailedCall(call.signature, call.feed, state)


def _worded(divergence: Divergence) -> str:
    fused = [node.name for node in nodes(divergence.converted.location) if node.name]
    origin = f", made from {listed(dict.fromkeys(fused), 4)}" if len(set(fused)) > 1 else ""
    subject = divergence.converted.name + (origin and f"{origin},")
    return f"the converted model first diverges here: {subject} {divergence.difference}"
