"""Verifies the float module, and then has it quantized."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from tflower.conversion.job import Job
from tflower.formats.files import os_errors
from tflower.ir.core import Op
from tflower.quantize import samples
from tflower.quantize.driver import Quantization
from tflower.quantize.feeds import Feeds
from tflower.quantize.reports import QuantizationReport
from tflower.quantize.settings import CheckedSettings
from tflower.runtimes.litert.process import Process
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.registry import runtimes_for
from tflower.verify.verifier import arithmetic_fault


def quantized(
    job: Job, module: Op, settings: CheckedSettings, require_fit: Callable[[Op], None]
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
        job.verify(*runtimes_for("tflite", module, None))
        if job.verdict.fault:
            return module, {}
        runtime = LiteRT(module, child=stack.enter_context(closing(Process())))
        friendly = [call[:2] for call in job.verdict.calls if not call.is_harsh]
        calls = samples.given_and_generated(
            runtime, job.given_inputs, job.model.constants, friendly
        )
        work = Quantization(runtime, settings, job.manager, require_fit, bool(job.verifier))
        module, report = work.quantize(feeds, calls)
        job.verdict.fault = work.fault
        if job.verifier and not work.fault:
            with job.manager.stage("verify"):
                runtimes = runtimes_for("tflite", module, None)
                if fault := arithmetic_fault(runtimes, [call[1:] for call in work.calls]):
                    job.verdict.refuse(fault)
        return module, report
