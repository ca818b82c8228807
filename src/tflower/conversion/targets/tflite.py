"""`convert(to="tflite")`"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tflower.backends.tflite import pipeline, writer
from tflower.backends.tflite.custom import custom_counts
from tflower.backends.tflite.flex import flex_counts
from tflower.conversion.job import Job
from tflower.conversion.reports import TfliteReport, builtin_counts, describe_signatures
from tflower.conversion.request import QuantizationSettings, TfliteSettings
from tflower.conversion.sizes import parse_size
from tflower.conversion.tflite_steps import TfliteSteps
from tflower.ir.diagnostics import error

if TYPE_CHECKING:
    from tflower.quantize.settings import CheckedSettings

FILE_NAME = "model.tflite"


def convert(job: Job, given: TfliteSettings) -> TfliteReport:
    """A microcontroller's file gets a C header beside it."""
    if given.get("profile") != "micro":
        return write(job, given, job.new_file())
    from tflower.conversion import c_source

    if job.output.suffix == c_source.HEADER:
        hint = "name it .tflite: the C header is written beside it"
        raise error("bad-usage", f"{job.output} would be both model and header", hint=hint)
    report = write(job, given, file := job.new_file())
    if not job.verdict.fault:
        lines = c_source.header(c_source.symbol_for(job.output.stem), report, file.read_bytes())
        c_source.write(job.new_file(c_source.HEADER), lines)
        report["profile"]["header"] = job.output.with_suffix(c_source.HEADER).name
    return report


def write(job: Job, given: TfliteSettings, file: Path) -> TfliteReport:
    profile, settings = given.get("profile"), _quantization_settings(given)
    will_quantize = settings is not None and settings.mode != "float16"
    steps, checks = TfliteSteps(job, given, will_quantize), None
    if job.verifier or settings or given.get("runtime_python"):
        from tflower.conversion.device_checks import DeviceChecks

        checks = DeviceChecks(job, given)
    report = TfliteReport()
    if given.get("weight_signatures"):
        _add_weight_signatures(job, keeps_checkpoints=given.get("allow_flex", False))
    for_integers = settings is not None and settings.is_integer
    passes = pipeline.passes(
        allow_flex=given.get("allow_flex", False),
        allow_custom_ops=given.get("allow_custom_ops", False),
        allow_float32=given.get("allow_float32", False),
        for_integers=for_integers,
        speedups=not profile,
        keeps_loops=profile == "gpu",
    )
    module = steps.lowered(passes)
    if settings and checks:
        from tflower.conversion.quantizing import quantized

        module, report["quantization"] = quantized(job, module, settings, steps, checks)
    if not job.verdict.fault:
        steps.require_fit(module)
        steps.save_memory(module, is_verified=settings is not None)
    labels, mean, std = given.get("labels"), given.get("input_mean"), given.get("input_std")
    if not (labels is None and mean is None and std is None):
        from tflower.conversion.app_metadata import add_metadata

        add_metadata(job, module, labels, mean, std)
    file.touch()  # Were it opened by truncating it, closing it would wait for the disk on ext4.
    with job.manager.stage("write"), file.open("r+b") as stream:
        writer.write(module, stream)
    if (
        settings
        and report["quantization"]
        and (size := file.stat().st_size) > (settings.max_size or size)
    ):
        from tflower.quantize.reporting import missed_size

        job.verdict.fault = missed_size(size, settings, report["quantization"])
    if checks and not job.verdict.fault:
        checks.verify(module, file, is_quantized=settings is not None)
    return {
        "size": file.stat().st_size,
        "signatures": describe_signatures(module),
        "ops": {code: count for code, count in builtin_counts(module).items() if code != "CUSTOM"},
        "flex_ops": flex_counts(module),
        "custom_ops": custom_counts(module),
        **report,
        **(TfliteReport() if job.verdict.fault else steps.report(module, file)),
    }


def _add_weight_signatures(job: Job, keeps_checkpoints: bool) -> None:
    from tflower.frontends.weight_signatures import with_weight_signatures

    with job.manager.stage("add-weight-signatures"):
        job.model, weights, notes = with_weight_signatures(job.model, keeps_checkpoints)
    job.manager.notes += notes
    if job.verifier:
        job.verifier = replace(job.verifier, model=job.model, given=[*job.verifier.given, weights])


def _quantization_settings(given: Mapping[str, Any]) -> CheckedSettings | None:
    names = QuantizationSettings.__annotations__
    own = {
        name: x for name, x in given.items() if name in names and x is not None and x is not False
    }
    if given.get("profile") == "integer-only" and "calibration" in own:
        mode = own.setdefault("quantize", "int8")
        edges = ("input_type", "output_type") if mode in ("int8", "int16") else ()
        own = dict.fromkeys(edges, mode) | own | {"integer_only": True}
    progress = own.pop("progress", lambda task, done, total: None)
    if "quantize" not in own:
        for name in own:
            raise error("bad-usage", f"--{name.replace('_', '-')} needs --quantize")
        return None
    from tflower.quantize.settings import CheckedSettings

    if "max_size" in own:
        own["max_size"] = parse_size(own["max_size"], "--max-size")
    has_profile = bool(given.get("profile") or given.get("oldest_runtime"))
    return CheckedSettings(own.pop("quantize"), progress, has_profile=has_profile, **own)
