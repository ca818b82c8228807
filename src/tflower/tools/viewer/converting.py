"""Converts a model to TFLite, and keeps all that the page can show of that, even if it fails."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from tflower.conversion.driver import convert
from tflower.conversion.error import VerificationError
from tflower.conversion.job import Job
from tflower.conversion.reports import Report
from tflower.conversion.request import MeasuringSettings, PassState, Request, Settings
from tflower.frontends.selection import Selection
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.locations import Location
from tflower.ir.pass_manager import pass_name
from tflower.ir.rewrite import REWRITE_LISTENER
from tflower.passes.prune import remove_dead_functions
from tflower.passes.twin_signatures import merge_twin_signatures
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Failure, Feed
from tflower.tools.viewer.lineage import Lineage
from tflower.verify.distance import is_exact_kind, relative_error
from tflower.verify.engine import RANDOM
from tflower.verify.verdict import Verdict


class Converted:
    def __init__(self, model: Selection, verify: bool, settings: MeasuringSettings) -> None:
        """A .tflite file is converted only to be quantized."""
        self.is_file = model.source.tfl_module is not None
        self.failure: Error | None = None
        self.report: Report = {}
        """Empty unless the conversion got as far as a file."""
        self._lineage: Lineage | None = None
        self._latest: Op | None = None
        self._job: Job | None = None
        if settings or not self.is_file:
            own = {**settings, "layer_errors": True} if settings.get("quantize") else settings
            # Lineage follows each signature's own ops, so none may be a copy of another's.
            states: dict[str, PassState] = {pass_name(merge_twin_signatures): "disabled"}
            self._convert(
                Request(model, verify=verify, settings=cast(Settings, own), pass_states=states)
            )
        # If calls could not even be inlined, the model is drawn as it was read.
        self.lineage = self._lineage or Lineage(
            model.import_tfl() if self.is_file else model.import_module()
        )
        self.result = self._latest if self.report else None

    def _convert(self, request: Request) -> None:
        token = REWRITE_LISTENER.set(lambda *x: self._lineage.hear(*x) if self._lineage else None)
        try:
            self.report = convert(request, self._watch).report
        except Error as failure:
            if failure.diagnostics[0].code == "bad-usage":
                raise
            self.failure = failure
            self.report = failure.report if isinstance(failure, VerificationError) else {}
        finally:
            REWRITE_LISTENER.reset(token)

    def _watch(self, job: Job) -> None:
        self._job, job.manager.listener = job, self._see

    def _see(self, module: Op, step: str) -> None:
        self._latest = module
        if step == ("import" if self.is_file else pass_name(remove_dead_functions)):
            self._lineage = Lineage(module)
        elif self._lineage:
            self._lineage.see(module, step)

    def errors(self) -> dict[Op, float]:
        """How far each op of a float result is from its source, on one of verification's inputs."""
        found: dict[Op, float] = {}
        if not (self.result and self._job) or self.is_file or self.report.get("quantization"):
            return found
        runtime = LiteRT(self.result)
        if runtime.obstacle() or any(op.name in RANDOM for op in self.result.walk()):
            return found
        for key, feed in _telling_feeds(self._job.verdict).items():
            with suppress(Error, Failure):
                found |= self._errors_in(runtime, key, feed) if key != runtime.reset else {}
        return found

    def _errors_in(self, runtime: LiteRT, key: str, feed: Feed) -> dict[Op, float]:
        twins: dict[tuple[Op, int], Value] = {
            (source, x.origin.port): x
            for x in runtime.observable(runtime.functions[key])
            if x.origin
            for source in self.lineage.history(x.origin.location).sources[:1]
        }
        arrays = Probe(runtime, twins.values()).last([(key, feed)])
        errors: dict[Op, float] = {}

        def observe(op: Op, location: Location, results: Sequence[Any]) -> None:
            for port, expected in enumerate(results):
                x = twins.get((op, port))
                if x and x.op and x in arrays and isinstance(expected, np.ndarray):
                    found = arrays.pop(x)
                    if not (is_exact_kind(found) or is_exact_kind(expected)):
                        found = found.astype(expected.dtype)  # It may have another precision.
                    errors[x.op] = max(errors.get(x.op, -math.inf), relative_error(found, expected))

        Session(self.lineage.source).run(key, feed, observe)
        return errors


def _telling_feeds(verdict: Verdict) -> dict[str, Feed]:
    """For each signature the one that failed, or else the first that is ordinary."""
    feeds = {call.signature: call.feed for call in reversed(verdict.calls) if not call.is_harsh}
    return feeds | ({verdict.call.signature: verdict.call.feed} if verdict.call else {})
