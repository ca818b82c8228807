"""Runs two models on the same inputs, and reports on each output."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tflower.backends.tflite.integers.schemes import as_real
from tflower.frontends.selection import Selection
from tflower.ir.collector import collector_paused
from tflower.ir.diagnostics import Diagnostic, Error, error, listed
from tflower.ir.pass_manager import PassManager
from tflower.ir.types import Array, ScalarType, TensorType
from tflower.ops.random.stateful import RANDOM_OPS
from tflower.runtimes.runtime import Failure, Results
from tflower.tools.compare.feeding import Feed, Feeder, are_real
from tflower.tools.compare.layers import first_divergence
from tflower.tools.compare.matching import BY_NAME, Match, alike, matched
from tflower.tools.compare.sides import Side, sides_of
from tflower.verify.calls import is_informative
from tflower.verify.distance import describe_difference, relative_error


@dataclass(eq=False)
class Comparison:
    """What `tflower.compare` returns."""

    report: dict[str, Any]
    """Plain data, as `compare --json` prints it."""
    diagnostics: list[Diagnostic]
    """Warnings, such as on an output that only one model has."""

    @property
    def matches(self) -> bool:
        return bool(self.report["status"] == "matches")


def compare_models(
    models: Sequence[Selection], given: Sequence[Mapping[str, Any]], tolerance: float | None
) -> Comparison:
    notes: list[Diagnostic] = []
    with collector_paused(), PassManager().stage("compare"):
        sides = _paired(sides_of(models[0]), sides_of(models[1]), notes)
        pairs = [_Pair(x, y, tolerance, notes) for x, y in sides]
        for feed in given:
            for pair in [pair for pair in pairs if pair.feeder.takes(feed)] or pairs[:1]:
                pair.given.append(pair.feeder.given(feed))
        signatures = [pair.report() for pair in pairs]
    differs = any(signature["status"] == "differs" for signature in signatures)
    report: dict[str, Any] = {"status": "differs" if differs else "matches"}
    for label, model, side in zip("ab", models, (pairs[0].a, pairs[0].b), strict=True):
        path, format = str(model.given_path), model.source.format
        report[label] = {"path": path, "format": format, "runtime": side.runtime}
    return Comparison(report | {"signatures": signatures}, notes)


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
        self.a, self.b, self._notes, self.feeder = a, b, notes, Feeder(a, b)
        self._tolerance = max(a.tolerance, b.tolerance) if tolerance is None else tolerance
        self.given: list[Feed] = []

    def report(self) -> dict[str, Any]:
        # A second round shows state that moves on differently.
        feeds = self.given or self.feeder.generated() * 2
        self._feeds = [list(map(f, feeds)) for f in (self.feeder.for_a, self.feeder.for_b)]
        report = {
            "a": self.a.key,
            "b": self.b.key,
            "status": "differs",
            "tolerance": self._tolerance,
            "calls": len(feeds),
            "feeds": "given" if self.given else "generated",
            "inputs": [match._asdict() for match in self.feeder.matches],
            "outputs": [],
            "failure": None,
            "first_divergence": None,
        }
        try:
            expected = self.a.run(self._feeds[0])
        except Failure as failure:
            raise error("run-failed", f"A does not run: {failure}", failure.location) from None
        try:
            found = self.b.run(self._feeds[1], are_generated=not self.given)
        except Failure as failure:
            return report | {"failure": f"B rejects inputs that A takes: {failure}"}
        return report | self._outputs(expected, found)

    def _outputs(self, expected: Results, found: Results) -> dict[str, Any]:
        rows, wrong = [], []
        for match in self._matched_outputs(expected[0], found[0]):
            calls = [self._arrays(match, x, y) for x, y in zip(expected, found, strict=True)]
            errors = [relative_error(*arrays) for arrays in calls]
            worst = max(errors)
            difference = None
            if worst > self._tolerance:
                difference = describe_difference(*calls[errors.index(worst)])
                wrong.append((next(i for i, e in enumerate(errors) if e > self._tolerance), match))
            elif not any(is_informative(array) for _, array in calls):
                message = f"both give only NaN or nothing for '{match.a}', which shows little"
                self._notes.append(_warning("uninformative", message))
            measured = {"error": worst if worst < math.inf else None, "difference": difference}
            rows.append(match._asdict() | measured)
        if not wrong:
            return {"status": "matches", "outputs": rows}
        self._note_other_causes([match for _, match in wrong], len(rows))
        return {"outputs": rows, "first_divergence": self._divergence(*min(wrong))}

    def _matched_outputs(self, a: Mapping[str, Array], b: Mapping[str, Array]) -> list[Match]:
        """By the shapes that they turned out to have."""
        matches = matched(*({name: _type_of(x) for name, x in side.items()} for side in (a, b)))
        for index, (label, side) in enumerate((("A", a), ("B", b))):
            if extra := [name for name in side if all(name != match[index] for match in matches)]:
                message = f"only {label} has the output {listed(extra)}"
                self._notes.append(_warning("unmatched", message))
        return matches

    def _arrays(
        self, match: Match, expected: Mapping[str, Array], found: Mapping[str, Array]
    ) -> tuple[Array, Array]:
        x, y = self.a.outputs[match.a], self.b.outputs[match.b]
        if are_real(x, y):
            return alike(as_real(found[match.b], y), as_real(expected[match.a], x))
        return alike(found[match.b], expected[match.a])

    def _note_other_causes(self, wrong: Sequence[Match], outputs: int) -> None:
        for label, side in (("A", self.a), ("B", self.b)):
            if any(op.name in RANDOM_OPS for op in side.model.import_module([side.key]).walk()):
                message = f"{label} has random ops, which may be why the models differ"
                self._notes.append(_warning("random-ops", message))
        inputs = [match for match in self.feeder.matches if match.matched_by != BY_NAME]
        if len(inputs) > 1 or (outputs > 1 and any(x.matched_by != BY_NAME for x in wrong)):
            message = "names did not tell which tensor is which, so only their order may differ"
            self._notes.append(_warning("unmatched", message))

    def _divergence(self, call: int, output: Match) -> dict[str, Any] | None:
        try:
            a = self.a.trace(self._feeds[0][: call + 1], output.a)
            b = self.b.trace(self._feeds[1][: call + 1], output.b)
        except (Failure, Error) as failure:
            why = failure.diagnostics[0].message if isinstance(failure, Error) else failure
            self._notes.append(_warning("no-layers", f"the layers could not be compared: {why}"))
            return None
        found = first_divergence(a, b, self._tolerance)
        return found and {"output": output.a, "call": call, **found}


def _type_of(array: Array) -> TensorType:
    dtype = array.dtype if array.dtype.kind != "S" else array.astype(object).dtype
    return TensorType(array.shape, ScalarType.of(dtype))
