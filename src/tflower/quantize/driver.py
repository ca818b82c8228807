"""Quantizes a float module, measures what that cost, and keeps precision where it must."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tflower.dialects.tf_saved_model import named_outputs, signature_key
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, Error, error, listed
from tflower.ir.pass_manager import PassManager
from tflower.passes.twin_signatures import merge_twins
from tflower.quantize import reporting, samples
from tflower.quantize.budget import within_size
from tflower.quantize.feeds import Call, Feeds
from tflower.quantize.measuring import Distances, Gauge, Measurement, largest_error, worst_ruin
from tflower.quantize.modules import Data, copied, signatures
from tflower.quantize.plan import FLOAT
from tflower.quantize.quantizer import Build, Quantizer
from tflower.quantize.ranking import worst_first
from tflower.quantize.reports import QuantizationReport
from tflower.quantize.search import DOUBTFUL, GOOD, Changes, layers_in, rescue, within_bound
from tflower.quantize.settings import CheckedSettings, node_names
from tflower.runtimes.probe import Probe, Seen
from tflower.runtimes.runtime import Failure, Runtime

_CALLS_FOR_LAYERS = 8


class Quantization:
    def __init__(
        self,
        runtime: Runtime,
        settings: CheckedSettings,
        manager: PassManager,
        require_fit: Callable[[Op], None],
        is_verified: bool,
        left_in_float: Callable[[list[Op]], set[Op]] = lambda ops: set(),
    ) -> None:
        """`runtime` has the float module. `left_in_float` picks ops that a profile will replace."""
        self._left_in_float = left_in_float
        self._runtime, self._module, self._settings = runtime, runtime.module, settings
        self._manager, self._require_fit, self._is_verified = manager, require_fit, is_verified
        self.calls: Sequence[Call] = ()
        """Those that it was measured on."""
        self.fault: Diagnostic | None = None
        """Why the result must not be written."""

    def quantize(
        self, feeds: Feeds | None, others: Sequence[Call]
    ) -> tuple[Op, QuantizationReport]:
        """The new module and its report. `others` are more calls to measure it on."""
        settings, manager, obstacle = self._settings, self._manager, self._runtime.obstacle()
        calls = self.calls = samples.measured_calls(others, feeds, settings)
        limits = {"--max-error": settings.max_error, "--max-size": settings.max_size}
        limit = next((flag for flag, given in limits.items() if given is not None), None)
        if obstacle and (feeds or limit):
            raise error("cannot-quantize", f"this needs to run the model, but {obstacle}")
        if not calls and limit:
            hint = "give them with --calibration or --verify-inputs"
            raise error("bad-usage", f"{limit} has no inputs to measure on", hint=hint)
        with manager.stage("calibrate"):
            quantizer = self._quantizer(feeds)
        with manager.stage("quantize"):
            build = quantizer.build()
        report: QuantizationReport = {
            "error": None,
            "snr_db": None,
            "measured_on": None,
            "calls": 0,
        }
        if calls:
            with manager.stage("measure"):
                try:
                    if self._is_ruined_by_hard_swish(quantizer, build, calls):
                        quantizer = self._quantizer(feeds, must_split=True)
                        build = quantizer.build()
                    build, report = self._measure(quantizer, build, calls)
                except Failure as failure:
                    hint = "this is a fault in tflower or LiteRT; --exclude may avoid the op"
                    message = f"the quantized model does not run: {failure}"
                    raise error("runtime-failed", message, hint=hint) from None
        if build.precisions:
            self._mind_unmeasured(calls, obstacle)
        manager.dump(build.module, "quantize")
        manager.notes += reporting.notes(build, settings, feeds.unfed if feeds else [])
        described = reporting.described(build, settings, len(feeds) if feeds else 0)
        return build.module, described | report

    def _mind_unmeasured(self, calls: Sequence[Call], obstacle: str) -> None:
        """4-bit weights ruin too many models to be taken on trust, unless the user says to."""
        fed = {call.signature for call in calls}
        keys = [k for k, f in signatures(self._module).items() if named_outputs(f) and k not in fed]
        if not keys or not (calls or self._is_verified):
            return
        why = obstacle or "there are no inputs to run it on; give some with --calibration"
        doubt = reporting.not_measured(keys, why)
        if (
            self._is_verified
            and self._settings.weight_bits == 4
            and self._settings.max_error is None
        ):
            hint = "keep 8-bit weights, or accept the risk with --no-verify"
            self.fault = self.fault or replace(doubt, severity="error", hint=hint)
        else:
            self._manager.notes.append(doubt)

    def _is_ruined_by_hard_swish(
        self, quantizer: Quantizer, build: Build, calls: Sequence[Call]
    ) -> bool:
        """A profile keeps that op, which stops equalization. Here no layer can go back to float."""
        has_any = any(op.name == "tfl.hard_swish" for op in build.precisions)
        if not (has_any and self._settings.integer_only and self._settings.max_error is None):
            return False
        return worst_ruin(Gauge(self._runtime, quantizer, calls).measure(build).judged) > 1

    def _quantizer(self, feeds: Feeds | None, must_split: bool = False) -> Quantizer:
        """Twin signatures are quantized once, since weights that are shared cannot be rescaled."""

        def traits(function: Op) -> object:
            """All that calibration or a pattern could tell twins apart by."""
            ops = (op for op in function.body if op.operands and op.results)
            return feeds and feeds.labels.get(signature_key(function)), [*map(node_names, ops)]

        merge_twins(module := copied(self._module)[0], lambda a, b: traits(a) == traits(b))
        data = None
        if feeds:
            count = sum(len(feeds.labels[key]) for key in signatures(module))
            data = Data(count, functools.partial(self._observe, feeds, count))
        return Quantizer(module, self._settings, data, self._left_in_float, must_split)

    def _observe(
        self, feeds: Feeds, count: int, module: Op, wanted: Collection[Value], task: str
    ) -> Iterator[Seen]:
        """The runtime makes each call while the one before is being measured."""

        def calls() -> Iterator[Seen]:
            keys = signatures(module)
            for label, signature, feed in (call for call in feeds if call.signature in keys):
                try:
                    yield probe(signature, feed)
                except Failure as failure:
                    message = f"{label}: the float model does not run on it: {failure}"
                    raise error("run-failed", message) from None

        with (
            Probe(self._runtime.of(module), wanted).started() as probe,
            ThreadPoolExecutor(1) as pool,
        ):
            coming, done = pool.submit(next, rest := calls(), None), 0
            self._settings.progress(task, done, count)
            while (seen := coming.result()) is not None:
                coming = pool.submit(next, rest, None)
                yield seen
                self._settings.progress(task, done := done + 1, count)

    def _measure(
        self, quantizer: Quantizer, build: Build, calls: Sequence[Call]
    ) -> tuple[Build, QuantizationReport]:
        settings = self._settings
        gauge = Gauge(self._runtime, quantizer, calls, settings.progress)
        narrowed: Changes = {}
        if settings.max_size is not None:
            narrowed = within_size(gauge, build, settings.max_size, settings.progress)
            build = quantizer.build(narrowed) if narrowed else build
        first = gauge.measure(build, is_reported=True)
        if settings.max_error is None and _needs_more_calls(first.judged):
            calls = samples.with_variations(calls, self._runtime)
            if len(calls) > len(gauge.calls):
                gauge = Gauge(self._runtime, quantizer, calls, settings.progress)
                first = gauge.measure(build, is_reported=True)
        # After narrowing, no bytes are left for more precision.
        changes = {} if narrowed else self._more_precise(gauge, build, first)
        build = quantizer.build(changes) if changes else build
        final = gauge.measure(build, is_reported=True) if changes else first
        outputs, judged = final.outputs, final.judged
        self._manager.notes += reporting.slowness(final, settings)
        # A layer whose weights are too few to narrow gets more than it was promised.
        changes = {op: build.precisions.get(op, FLOAT) for op in changes}
        if largest_error(outputs) > settings.bound:
            self.fault = reporting.missed_bound(outputs, settings.bound, bool(narrowed))
        elif worst_ruin(judged) > 1:
            worst = next(iter(worst_first(gauge, build, layers_in(quantizer, build))), None)
            noise = reporting.noise(judged, worst, settings)
            if settings.max_error is None:
                self.fault = noise
            else:
                self._manager.notes.append(noise)
        elif changes and settings.max_error is None:
            self._manager.notes.append(reporting.rescued(first.judged, changes))
        if random := dict.fromkeys(sorted(output.signature for output in gauge.random)):
            why = f"random ops decide {listed(sorted({output.name for output in gauge.random}))}"
            self._manager.notes.append(reporting.not_measured(list(random), why))
        report = reporting.errors(final, samples.reported(calls), changes)
        if settings.max_size is not None:
            report["narrowed"] = reporting.rows(
                {op: build.precisions.get(op, FLOAT) for op in narrowed}
            )
        if settings.layer_errors:
            report["layers"] = gauge.layers(build, _CALLS_FOR_LAYERS)
        return build, report

    def _more_precise(self, gauge: Gauge, build: Build, found: Measurement) -> Changes:
        settings = self._settings
        if settings.max_error is None and worst_ruin(found.judged) > DOUBTFUL:
            return rescue(gauge, build, settings, self._allowed(build))
        if largest_error(found.outputs) > settings.bound and settings.finer_precisions:
            return within_bound(gauge, build, settings)
        return {}

    def _allowed(self, build: Build) -> Callable[[Op], bool]:
        """If the build does not suit the profile anyway, that is for the profile to report."""
        return self._fits if self._fits(build.module) else lambda module: True

    def _fits(self, module: Op) -> bool:
        try:
            self._require_fit(module)
        except Error:
            return False
        return True


def _needs_more_calls(judged: Distances) -> bool:
    return any(found.ruin > GOOD or found.may_be_chance for found in judged.values())
