"""`convert(to="tflite")`"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tflower.backends.tflite import pipeline, writer
from tflower.backends.tflite.flex import flex_counts
from tflower.conversion.job import Job
from tflower.conversion.tflite_files import verify_on
from tflower.conversion.tflite_steps import Fitting
from tflower.ir.diagnostics import error
from tflower.runtimes.litert.runtime import LiteRT
from tflower.tools.describe.model import builtin_counts, describe_signatures

if TYPE_CHECKING:
    from tflower.conversion.app_metadata import Labels, Numbers
    from tflower.quantize.settings import Progress, Settings

FILE_NAME = "model.tflite"


def convert(
    job: Job,
    *,
    allow_flex: bool = False,
    allow_float32: bool = False,
    profile: str | None = None,
    oldest_runtime: str | None = None,
    labels: Labels | None = None,
    input_mean: Numbers | None = None,
    input_std: Numbers | None = None,
    quantize: str | None = None,
    calibration: Any = None,
    weight_bits: int | None = None,
    input_type: str | None = None,
    output_type: str | None = None,
    include: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    max_error: float | None = None,
    layer_errors: bool | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """docs/quantization.md describes the settings from `quantize` on."""
    integer_only = profile == "integer-only" and calibration is not None
    if integer_only:
        quantize = quantize or "int8"
        own_type = quantize if quantize in ("int8", "int16") else None
        input_type, output_type = input_type or own_type, output_type or own_type
    settings = _quantization_settings(
        quantize,
        progress,
        calibration=calibration,
        weight_bits=weight_bits,
        input_type=input_type,
        output_type=output_type,
        include=include,
        exclude=exclude,
        max_error=max_error,
        layer_errors=layer_errors or None,
        integer_only=integer_only or None,
    )
    fitting = Fitting(job, profile, oldest_runtime, quantize not in (None, "float16"))
    file, report = job.new_file(), {}
    for_integers = settings is not None and settings.is_integer
    passes = pipeline.passes(
        allow_flex=allow_flex,
        allow_float32=allow_float32,
        for_integers=for_integers,
        speedups=not profile,
    )
    module = fitting.lowered(passes)
    if settings:
        from tflower.conversion.quantizing import quantized

        module, report["quantization"] = quantized(job, module, settings, fitting.require_fit)
    if not job.verdict.fault:
        fitting.require_fit(module)
    if not (labels is None and input_mean is None and input_std is None):
        from tflower.conversion.app_metadata import add_metadata

        add_metadata(job, module, labels, input_mean, input_std)
    with job.manager.stage("write"), file.open("wb") as stream:
        writer.write(module, stream)
    if not settings:
        verify_on(job, LiteRT(module, file))
    return {
        "size": file.stat().st_size,
        "signatures": describe_signatures(module),
        "ops": {code: count for code, count in builtin_counts(module).items() if code != "CUSTOM"},
        "flex_ops": flex_counts(module),
        **report,
        **({} if job.verdict.fault else fitting.report(module, file)),
    }


def _quantization_settings(
    mode: str | None, progress: Progress | None, **details: Any
) -> Settings | None:
    given = {name: value for name, value in details.items() if value is not None}
    if mode is None:
        for name in given:
            raise error("bad-usage", f"--{name.replace('_', '-')} needs --quantize")
        return None
    from tflower.quantize.settings import Settings

    return Settings(mode, progress or (lambda task, done, total: None), **given)
