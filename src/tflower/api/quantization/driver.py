"""Verifies the float module, quantizes it, and says what that cost."""

from __future__ import annotations

import functools
import math
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from tflower.api.files import os_errors
from tflower.api.job import Job
from tflower.api.quantization import reporting
from tflower.api.quantization.feeds import Call, Feeds
from tflower.api.quantization.measuring import Gauge, largest_error
from tflower.api.quantization.search import Search, layers_in
from tflower.api.quantization.settings import Settings
from tflower.api.tflite_files import verify_on
from tflower.api.verification.litert import LiteRT
from tflower.api.verification.runtime import Calls, Results
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.tflite.quantize.post_training.calibration import Data
from tflower.tflite.quantize.post_training.probes import Probe, Seen
from tflower.tflite.quantize.post_training.quantizer import Build, Quantizer
from tflower.tflite.runtime import Process, RuntimeFailure

_MEASURED_CALLS = {"int16": 8}
"""Of each signature, when only the report needs them. LiteRT's 16-bit kernels are slow."""
_USUAL_MEASURED_CALLS, _BOUNDED_CALLS, _CALLS_FOR_LAYERS = 32, 256, 8


class _Recording(LiteRT):
    """Runs the float module, which has no file, and keeps the calls that verified it."""

    calls: Calls = ()

    def run(self, calls: Calls, timeout: float) -> Results:
        self.calls = calls
        return self.run_module(calls, timeout)


def quantized(job: Job, module: Op, settings: Settings) -> tuple[Op, dict[str, Any]]:
    """The new module and its report. If the float module fails verification, that and nothing."""
    with ExitStack() as stack:
        stack.enter_context(os_errors("write", Path(tempfile.gettempdir())))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tflower-")))
        feeds = None
        if settings.calibration is not None:
            with job.manager.stage("read-calibration"):
                feeds = Feeds(settings.calibration, module, folder / "feeds", settings.progress)
        verify_on(job, runtime := _Recording(module, folder))
        if job.verdict.fault:
            return module, {}
        run = _Run(job, module, settings, stack.enter_context(closing(Process(folder))))
        return run.quantize(feeds, runtime)


class _Run:
    def __init__(self, job: Job, module: Op, settings: Settings, process: Process) -> None:
        self._job, self._module, self._settings, self._process = job, module, settings, process

    def quantize(self, feeds: Feeds | None, runtime: _Recording) -> tuple[Op, dict[str, Any]]:
        settings, manager = self._settings, self._job.manager
        origin, calls = self._measured_calls(feeds, runtime)
        obstacle = runtime.obstacle()
        if obstacle and (feeds or settings.max_error is not None):
            raise error("cannot-quantize", f"this needs to run the model, but {obstacle}")
        if not calls and settings.max_error is not None:
            hint = "give them with --calibration or --verify-inputs"
            raise error("bad-usage", "--max-error has no inputs to measure on", hint=hint)
        with manager.stage("calibrate"):
            quantizer = self._quantizer(feeds)
        with manager.stage("quantize"):
            build = quantizer.build()
        report: dict[str, Any] = {"error": None, "snr_db": None, "measured_on": None, "calls": 0}
        if calls:
            with manager.stage("measure"):
                build, report = self._measure(quantizer, build, calls)
            report |= {"measured_on": origin, "calls": len(calls)}
        manager.dump(build.module, "quantize")
        manager.notes += reporting.notes(build, settings, feeds.unfed if feeds else [])
        described = reporting.described(build, settings, len(feeds) if feeds else 0)
        return build.module, described | report

    def _measured_calls(self, feeds: Feeds | None, runtime: _Recording) -> tuple[str, list[Call]]:
        """The user's inputs for verification are the fairest, and generated ones the least."""
        is_given = bool(self._job.verifier and self._job.verifier._given and runtime.calls)
        if feeds and not is_given:
            usual = _MEASURED_CALLS.get(self._settings.mode, _USUAL_MEASURED_CALLS)
            most = usual if self._settings.max_error is None else _BOUNDED_CALLS
            return "calibration feeds", list(_spread(feeds, most))
        calls = [Call("", key, feed) for key, feed in runtime.calls if key != runtime.reset]
        return "the given inputs" if is_given else "generated inputs", calls

    def _quantizer(self, feeds: Feeds | None) -> Quantizer:
        settings = self._settings
        return Quantizer(
            self._module,
            settings.precision,
            Data(len(feeds), functools.partial(self._observe, feeds)) if feeds else None,
            settings.excluded,
            input_type=settings.input_type,
            output_type=settings.output_type,
            integer_only=settings.integer_only,
        )

    def _observe(
        self, feeds: Feeds, module: Op, wanted: Collection[Value], task: str
    ) -> Iterator[Seen]:
        with Probe(module, wanted).running_on(self._process) as probe:
            for done, (label, signature, feed) in enumerate(feeds):
                self._settings.progress(task, done, len(feeds))
                try:
                    yield probe(signature, feed)
                except RuntimeFailure as failure:
                    message = f"{label}: the float model does not run on it: {failure}"
                    raise error("run-failed", message) from None
        self._settings.progress(task, len(feeds), len(feeds))

    def _measure(
        self, quantizer: Quantizer, build: Build, calls: Sequence[Call]
    ) -> tuple[Build, dict[str, Any]]:
        settings, changes = self._settings, {}
        bound = math.inf if settings.max_error is None else settings.max_error
        try:
            gauge = Gauge(self._process, self._module, calls)
            distances = gauge.outputs(build.module)
            if largest_error(distances) > bound and settings.finer_precisions:
                search = Search(quantizer, gauge, bound, settings.progress)
                changes = search.changes(layers_in(quantizer, build), settings.finer_precisions)
                build = quantizer.build(changes)
                distances = gauge.outputs(build.module)
            is_noise = bool(reporting.noisy_outputs(distances))
            wants_layers = settings.layer_errors or is_noise
            layers = gauge.layers(quantizer, build, _CALLS_FOR_LAYERS) if wants_layers else []
        except RuntimeFailure as failure:
            hint = "this is a fault in tflower or LiteRT; --exclude may avoid the op"
            message = f"the quantized model does not run: {failure}"
            raise error("runtime-failed", message, hint=hint) from None
        if largest_error(distances) > bound:
            self._job.verdict.fault = reporting.missed_bound(distances, bound)
        elif is_noise:
            self._job.manager.notes.append(reporting.noise_warning(distances, layers))
        report = reporting.errors(distances, changes)
        return build, report | ({"layers": layers} if settings.layer_errors else {})


def _spread(feeds: Feeds, most: int) -> Iterable[Call]:
    """Evenly over each signature's feeds, in their order."""
    counts, passed = Counter(call.signature for call in feeds), Counter[str]()
    for call in feeds:
        if passed[call.signature] * most % counts[call.signature] < most:
            yield call
        passed[call.signature] += 1
