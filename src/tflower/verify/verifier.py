"""Runs the source on the interpreter and the file on its runtime, and compares them."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tflower.frontends.selection import Selection
from tflower.interpreter.program import Observer
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, listed
from tflower.ir.locations import UNKNOWN, Location, node_name, nodes
from tflower.ir.types import Array
from tflower.passes.simplify import signature_label
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import Failure, Runtime
from tflower.verify.calls import REAL_INPUTS, Call, Script
from tflower.verify.distance import (
    count_differing,
    default_tolerance,
    describe_difference,
    relative_error,
)
from tflower.verify.divergence import Divergence, Probe
from tflower.verify.feeds import Usages

_RUNTIME_SECONDS = 120
"""The runtime may take this long, and fifty times what the interpreter took."""


@dataclass
class Verdict:
    status: str
    error: float | None = None
    reason: str = ""
    tolerance: float | None = None
    calls: int = 0
    runtime: str = ""
    fault: Diagnostic | None = None
    call: Call | None = None
    """The one that showed the fault."""

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so an error that is no distance, such as a wrong shape, is null."""
        return {
            "status": self.status,
            "error": None if self.error == math.inf else self.error,
            "reason": self.reason,
            "tolerance": self.tolerance,
            "calls": self.calls,
            "runtime": self.runtime,
            "node": self.fault.node if self.fault else "",
        }


class Verifier:
    def __init__(
        self, model: Selection, given: Sequence[Mapping[str, Any]], tolerance: float | None
    ) -> None:
        self._model = model
        self._given = [
            {k: v for k, v in feed.items() if k not in model.constants} for feed in given
        ]
        self._given_tolerance = tolerance

    def verify(self, runtime: Runtime, usages: Usages) -> Verdict:
        verdict = self._verify(runtime, usages)
        verdict.runtime = runtime.name
        return verdict

    def _verify(self, runtime: Runtime, usages: Usages) -> Verdict:
        if obstacle := runtime.obstacle():
            return Verdict("skipped", reason=obstacle)
        keys = [key for key in runtime.functions if key != runtime.reset]
        self._runtime, self._source = runtime, Session(self._model.import_module(keys))
        given = self._given_tolerance
        self._tolerance = default_tolerance(self._source.module) if given is None else given
        start, script = time.perf_counter(), Script(self._source, runtime)
        script.write(self._given, usages)
        self._functions = runtime.functions
        self._timeout = _RUNTIME_SECONDS + 50 * (time.perf_counter() - start)
        verdict = self._compare(script.calls) if script.calls else Verdict("skipped")
        if script.obstacles and not verdict.fault:
            is_one = len(self._source.functions) == 1
            reasons = (
                why if is_one else f"signature '{key}': {why}"
                for key, why in script.obstacles.items()
            )
            return Verdict("skipped", reason="; ".join(reasons))
        verdict.tolerance, verdict.calls = self._tolerance, len(script.calls)
        return verdict

    def _compare(self, calls: Sequence[Call]) -> Verdict:
        try:
            results = self._runtime.run([call[:2] for call in calls], self._timeout)
        except Failure as failure:
            function = self._functions.get(calls[failure.call].signature, self._runtime.module)
            failed = self._failed(
                "runtime-failed", str(failure), math.inf, function, failure.location
            )
            call = calls[failure.call]
            return replace(failed, call=call if call.signature in self._source.functions else None)
        verdict = Verdict("verified", 0.0)
        for index, (call, found) in enumerate(zip(calls, results, strict=True)):
            errors = {
                name: relative_error(found[name], expected)
                for name, expected in call.expected.items()
            }
            if max(errors.values(), default=0) > self._tolerance:
                explained = self._explain(calls[: index + 1], found, errors)
                if explained.fault:
                    return replace(explained, call=call)
                verdict.reason = explained.reason
            verdict.error = max(
                [verdict.error or 0, *(e for e in errors.values() if e <= self._tolerance)]
            )
        return verdict

    def _explain(
        self, calls: Sequence[Call], found: Mapping[str, Array], errors: Mapping[str, float]
    ) -> Verdict:
        """Names the node at fault in the last call, unless a near-tie accounts for it."""
        key, feed, expected, state = calls[-1]
        function, worst = self._functions[key], max(errors, key=errors.__getitem__)
        message = f"output '{worst}' {describe_difference(found[worst], expected[worst])}"
        message += (
            f" (the tolerance is {self._tolerance:g})" if math.isfinite(errors[worst]) else ""
        )
        latest: dict[str, Array] = {}

        def run_source(observer: Observer) -> None:
            latest.update(self._source.fork(state).run(key, feed, observer))

        try:
            probe = Probe(self._runtime, function, [call[:2] for call in calls], self._timeout)
        except Failure:
            return self._failed("mismatch", message, errors[worst], function)
        first = probe.first_divergence(run_source, self._tolerance, isolate=False)
        alone = probe.first_divergence(run_source, self._tolerance, isolate=True)
        follows = all(
            relative_error(found[name], latest[name]) <= self._tolerance for name in expected
        )
        is_wholly_wrong = any(
            1 < x.size == count_differing(found[name], x, self._tolerance)
            for name, x in expected.items()
        )
        if alone is None and first and first.is_near_tie and follows and not is_wholly_wrong:
            node = node_name(first.location)
            return Verdict("verified", reason=f"a near-tie at '{node}' fell the other way")
        if (culprit := alone or first) is None:
            return self._failed("mismatch", message, errors[worst], function)
        hint = (
            ""
            if alone
            else f"no node is wrong alone, so rounding errors grow in this model: "
            f"{REAL_INPUTS}, raise --tolerance, or accept it with --no-verify"
        )
        return self._failed(
            "mismatch",
            f"{_blame(culprit)}; {message}",
            errors[worst],
            function,
            culprit.location,
            culprit.source.name,
            hint,
        )

    def _failed(
        self,
        code: str,
        message: str,
        error: float,
        function: Op,
        location: Location = UNKNOWN,
        op: str = "",
        hint: str = "",
    ) -> Verdict:
        hint = hint or (
            f"this is a fault in tflower or {self._runtime.name}; "
            "--no-verify writes the file regardless"
        )
        signature = signature_label(function)
        fault = Diagnostic(
            code,
            message,
            hint=hint,
            op=op,
            pass_name="verify",
            signature=signature,
            _location=location,
        )
        return Verdict("differs", error, message, fault=fault)


def _blame(divergence: Divergence) -> str:
    fused = [node.name for node in nodes(divergence.converted.location) if node.name]
    origin = f", made from {listed(dict.fromkeys(fused), 4)}" if len(set(fused)) > 1 else ""
    subject = divergence.converted.name + (origin and f"{origin},")
    return f"the converted model first diverges here: {subject} {divergence.difference}"
