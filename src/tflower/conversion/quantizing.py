"""Verifies the float module, and then has it quantized."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tflower.backends.tflite.blockwise import is_blockwise
from tflower.backends.tflite.shared_memory import protect_shared_tensors
from tflower.conversion.device_checks import DeviceChecks
from tflower.conversion.job import Job
from tflower.conversion.tflite_steps import TfliteSteps
from tflower.formats.files import os_errors
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.quantize import samples
from tflower.quantize.driver import Quantization
from tflower.quantize.feeds import Feeds
from tflower.quantize.reports import QuantizationReport
from tflower.quantize.settings import CheckedSettings
from tflower.runtimes.runtime import Runtime
from tflower.verify.verifier import arithmetic_fault

_MOST_SLOW_WEIGHTS = 1 << 22


def _affordable(runtimes: Sequence[Runtime]) -> list[Runtime]:
    """Without XNNPACK, blockwise weights are multiplied one by one: a large model takes minutes."""
    results = (x for op in runtimes[0].module.walk() for x in op.results)
    count = sum(math.prod(x.static_shape) for x in results if is_blockwise(x))
    return [each for each in runtimes if count <= _MOST_SLOW_WEIGHTS or not each.is_slow]


def quantized(
    job: Job, module: Op, settings: CheckedSettings, steps: TfliteSteps, checks: DeviceChecks
) -> tuple[Op, QuantizationReport]:
    """The new module and its report. If the float module fails verification, that and nothing."""
    with ExitStack() as stack:
        stack.enter_context(os_errors("write", Path(tempfile.gettempdir())))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tflower-")))
        feeds = None
        if settings.calibration is not None:
            with job.manager.stage("read-calibration"):
                feeds = Feeds(
                    settings.calibration, module, folder / "feeds", settings.progress, job.samples
                )
        job.verify(*checks.on_cpu(module))
        if job.verdict.fault:
            return module, {}
        runtime = checks.on_cpu(module)[0]
        stack.enter_context(runtime.warmed())
        friendly = [call[:2] for call in job.verdict.calls if not call.is_harsh]
        calls = samples.given_and_generated(
            runtime, job.given_inputs, job.model.constants, friendly
        )
        work = Quantization(
            runtime,
            settings,
            job.manager,
            steps.require_fitting,
            bool(job.verifier),
            steps.left_in_float,
        )
        module, report = work.quantize(feeds, calls)
        job.verdict.fault = work.fault
        if work.fault:
            return module, report
        job.run(module, [protect_shared_tensors])  # Smoothing adds products after reshapes.
        unfitted = module.clone({}) if steps.has_profiles else module
        is_changed = steps.fit_quantized(module)
        try:
            steps.require_fit(module)
        except Error as refusal:
            refusal.diagnostics += [x for x in job.manager.notes if x.code == "stays-float"]
            raise
        if job.verifier:
            with job.manager.stage("verify"):
                measured = [call[1:] for call in work.calls]
                if fault := arithmetic_fault(_affordable(checks.on_cpu(module)), measured):
                    job.verdict.refuse(fault)
                else:
                    checks.remember(runtime, unfitted, module if is_changed else None, measured)
        return module, report
