"""Runs two models on the same inputs, and reports on each output."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tflower.frontends.selection import Selection
from tflower.ir.collector import collector_paused
from tflower.ir.diagnostics import Diagnostic, Error, error, listed
from tflower.ir.pass_manager import PassManager
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.registry import runtimes_for
from tflower.runtimes.runtime import Failure, Feed
from tflower.tools.compare.aligning import Aligned
from tflower.tools.compare.layers import first_divergence
from tflower.tools.compare.matching import BY_NAME, Match
from tflower.tools.compare.report import (
    ComparisonReport,
    DivergenceReport,
    ModelReport,
    OutputReport,
    SignatureReport,
)
from tflower.tools.compare.sides import Side, sides_of
from tflower.verify.distance import Yardstick
from tflower.verify.engine import RANDOM, Outcome, Trial
from tflower.verify.inputs.budget import Budget
from tflower.verify.inputs.script import REAL_INPUTS, Effort, Needs


@dataclass(eq=False)
class Comparison:
    """What `tflower.compare` returns."""

    report: ComparisonReport
    """Plain data, as `compare --json` prints it."""
    diagnostics: list[Diagnostic]
    """Warnings, such as on an output that only one model has."""

    @property
    def matches(self) -> bool:
        return self.report["status"] == "matches"


def compare_models(
    models: Sequence[Selection],
    given: Sequence[Mapping[str, Any]],
    tolerance: float | None,
    effort: Effort = "default",
) -> Comparison:
    notes: list[Diagnostic] = []
    with collector_paused(), PassManager().stage("compare"):
        sides = _paired(sides_of(models[0]), sides_of(models[1]), notes)
        pairs = [_Pair(x, y, tolerance, notes) for x, y in sides]
        for feed in given:
            for pair in [pair for pair in pairs if pair.aligned.takes(feed)] or pairs[:1]:
                pair.given.append(pair.aligned.given(feed))
        signatures = [pair.report(effort) for pair in pairs]
    differs = any(signature["status"] == "differs" for signature in signatures)
    a, b = _described(pairs[0].a), _described(pairs[0].b)
    return Comparison(
        {"status": "differs" if differs else "matches", "a": a, "b": b, "signatures": signatures},
        notes,
    )


def _described(side: Side) -> ModelReport:
    path, format = str(side.model.given_path), side.model.source.format
    return {"path": path, "format": format, "runtime": side.reference.runtime.name}


def _warning(code: str, message: str) -> Diagnostic:
    return Diagnostic(code, message, severity="warning")


def _paired(
    a: Mapping[str, Side], b: Mapping[str, Side], notes: list[Diagnostic]
) -> list[tuple[Side, Side]]:
    if len(a) == len(b) == 1:
        return list(zip(a.values(), b.values(), strict=True))
    if not (shared := [key for key in a if key in b]):
        message = f"the models share no signature: A has {listed(a)}, and B has {listed(b)}"
        raise error("unknown-name", message, hint="choose one of each with --signature")
    for label, keys in (("A", a), ("B", b)):
        if extra := [key for key in keys if key not in shared]:
            notes.append(_warning("unmatched", f"only {label} has the signature {listed(extra)}"))
    return [(a[key], b[key]) for key in shared]


class _Pair:
    """A signature of each model."""

    def __init__(self, a: Side, b: Side, tolerance: float | None, notes: list[Diagnostic]) -> None:
        self.a, self.b, self._notes, self.aligned = a, b, notes, Aligned(a, b)
        self._tolerance = max(a.tolerance, b.tolerance) if tolerance is None else tolerance
        self.given: list[Feed] = []

    def report(self, effort: Effort) -> SignatureReport:
        trial = self._trial(effort)
        if isinstance(runtime := self.aligned.runtime, ReadBack) and not self.given:
            runtime.new_guard = lambda: Budget(runtime.module)
        trial.random = {}  # There is no telling which draw is which, so they are compared.
        outcomes = trial.judge([self.aligned, *self._on_other_runtimes()])
        outcome = outcomes[-1] if outcomes[-1].failure or outcomes[-1].mismatches else outcomes[0]
        cause = outcome.failure and outcome.failure.__cause__
        if isinstance(cause, Error) and cause.diagnostics[0].code != "run-failed":
            raise cause
        return {
            "a": self.a.key,
            "b": self.b.key,
            "status": "differs" if outcome.failure or outcome.mismatches else "matches",
            "tolerance": self._tolerance,
            "calls": len(trial.calls),
            "feeds": "given" if self.given else "generated",
            "inputs": [{"a": a, "b": b, "matched_by": how} for a, b, how in self.aligned.inputs],
            "outputs": [] if outcome.failure else self._outputs(trial, outcome),
            "failure": f"B rejects inputs that A takes: {outcome.failure}"
            if outcome.failure
            else None,
            "first_divergence": self._divergence(outcome) if outcome.mismatches else None,
            "coverage": trial.coverage(outcomes),
        }

    def _on_other_runtimes(self) -> list[Aligned]:
        if not isinstance(own := self.b.reference.own, LiteRT):
            return []
        _, *others = runtimes_for("tflite", own.module, own.file)
        return [Aligned(self.a, self.b, x) for x in others if not x.obstacle()]

    def _trial(self, effort: Effort) -> Trial:
        key, common = self.a.key, self.aligned.common
        for name in (name for name, x in common.items() if not (x.has_rank or self.given)):
            message = f"neither model states the shape of input '{name}'"
            raise error("unknown-shape", message, hint=f"say --input {name}=SHAPE, or use --feed")
        given = [(key, feed) for feed in self.given]
        # Another tool's file makes no promise about empty tensors or infinities.
        runtimes = [self.aligned.runtime] if isinstance(self.aligned.runtime, ReadBack) else []
        needs = Needs({key: common}, given, repeats=not given, effort=effort, runtimes=runtimes)
        yardstick = Yardstick.of(self._tolerance, max(self.a.tolerance, self.b.tolerance))
        self.a.reference.restore({})
        trial = Trial(self.a.reference, needs, yardstick, self.a.tolerance != self.b.tolerance)
        if why := trial.script.obstacles.get(key, "").removesuffix(f"; {REAL_INPUTS}"):
            hint = "" if given else "give real inputs with --feed"
            raise error("run-failed", f"A does not run: {why}", hint=hint)
        return trial

    def _outputs(self, trial: Trial, outcome: Outcome) -> list[OutputReport]:
        matches, rows = self.aligned.outputs, list[OutputReport]()
        for index, (label, side) in enumerate((("A", self.a), ("B", self.b))):
            if extra := [name for name in side.outputs if all(name != x[index] for x in matches)]:
                self._warn("unmatched", f"only {label} has the output {listed(extra)}")
        for a, b, how in matches:
            wrong = [x for x in outcome.mismatches if x.output == a]
            worst = max(wrong, key=lambda x: x.error, default=None)
            largest = worst.error if worst else outcome.errors[self.a.key, a]
            if not worst and a in trial.blind.get(self.a.key, ()):
                self._warn(
                    "uninformative", f"both give only NaN or nothing for '{a}', which shows little"
                )
            shown, difference = (
                largest if largest < math.inf else None,
                worst.difference if worst else None,
            )
            rows.append(
                {"a": a, "b": b, "matched_by": how, "error": shown, "difference": difference}
            )
        if names := {x.output for x in outcome.mismatches}:
            self._note_other_causes([match for match in matches if match.a in names])
        return rows

    def _warn(self, code: str, message: str) -> None:
        self._notes.append(_warning(code, message))

    def _note_other_causes(self, wrong: Sequence[Match]) -> None:
        for label, side in (("A", self.a), ("B", self.b)):
            if any(op.name in RANDOM for op in side.reference.module.walk()):
                self._warn(
                    "random-ops", f"{label} has random ops, which may be why the models differ"
                )
        inputs = [match for match in self.aligned.inputs if match.matched_by != BY_NAME]
        is_guess = len(self.aligned.outputs) > 1 and any(x.matched_by != BY_NAME for x in wrong)
        if len(inputs) > 1 or is_guess:
            self._warn(
                "unmatched",
                "names did not tell which tensor is which, so only their order may differ",
            )

    def _divergence(self, outcome: Outcome) -> DivergenceReport | None:
        call, name, *_ = min(outcome.mismatches)
        feeds = [feed for _, feed in outcome.trial.calls[: call + 1]]
        other = next(match.b for match in self.aligned.outputs if match.a == name)
        try:
            a, b = (
                self.a.trace(feeds, name),
                self.b.trace(list(map(self.aligned.for_b, feeds)), other),
            )
        except (Failure, Error) as failure:
            why = failure.diagnostics[0].message if isinstance(failure, Error) else failure
            self._warn("no-layers", f"the layers could not be compared: {why}")
            return None
        return first_divergence(a, b, self._tolerance, name, call)
