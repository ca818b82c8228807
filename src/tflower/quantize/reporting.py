"""A quantized conversion's report, notes and warnings."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tflower.backends.tflite.builtins import BUILTINS, Scale, describe_scale
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, listed
from tflower.quantize.feeds import Call
from tflower.quantize.measuring import Distances, Measurement, largest_error
from tflower.quantize.modules import signatures
from tflower.quantize.plan import Precision
from tflower.quantize.quantizer import Build
from tflower.quantize.reports import KeptLayer, OutputReport, QuantizationReport, TaskReport
from tflower.quantize.settings import CheckedSettings, node_name

_SLOWER, _TIMING_NOISE = 1.25, 3e-3


def described(build: Build, settings: CheckedSettings, feeds: int) -> QuantizationReport:
    scales = {
        key: {"inputs": _scales(named_inputs(f)), "outputs": _scales(named_outputs(f))}
        for key, f in signatures(build.module).items()
    }
    return {
        "mode": settings.mode,
        "calibration_feeds": feeds,
        "precisions": dict(Counter(map(str, build.precisions.values()))),
        "scales": {key: sides for key, sides in scales.items() if any(sides.values())},
    }


def _scales(values: Mapping[str, Value]) -> dict[str, Scale]:
    return {name: scale for name, x in values.items() if (scale := describe_scale(x))}


def errors(
    measurement: Measurement, calls: Sequence[Call], changes: Mapping[Op, Precision]
) -> QuantizationReport:
    """On these calls, of all that were measured."""
    kinds = {call[:2] for call in calls}
    distances, judged = (
        {key: found for key, found in each.items() if key[:2] in kinds}
        for each in (measurement.outputs, measurement.judged)
    )
    outputs: dict[str, dict[str, OutputReport]] = {}
    for key, distance in distances.items():
        task = measurement.tasks[key].to_json() if key in measurement.tasks else TaskReport()
        outputs.setdefault(key.signature, {})[key.name] = {**distance.to_json(), **task}
    ratios = [ratio for found in judged.values() if (ratio := found.decibels) is not None]
    error = largest_error(distances)
    return {
        "error": error if error < math.inf else None,
        "snr_db": min(ratios, default=None),
        "measured_on": " and ".join(dict.fromkeys(call.label for call in calls)),
        "calls": len(calls),
        "outputs": outputs,
        "judged_before_suppression": [key.name for key in distances if key not in judged],
        "kept": rows(changes),
    }


def rows(changes: Mapping[Op, Precision]) -> list[KeptLayer]:
    return [
        {"node": node_name(op), "op": _code(op), "precision": str(precision)}
        for op, precision in changes.items()
    ]


def _code(op: Op) -> str:
    return BUILTINS[op.name].code


def notes(build: Build, settings: CheckedSettings, unfed: Sequence[str]) -> Iterator[Diagnostic]:
    for key in unfed if settings.is_integer else ():
        message = f"no calibration feed suits the signature '{key}', so it computes in float"
        yield Diagnostic("not-calibrated", message, severity="warning", pass_name="quantize")
    for op, reason in build.reasons.items():
        yield Diagnostic(
            "stays-float",
            f"{_code(op)} stays in float: {reason}",
            severity="note",
            op=op.name,
            pass_name="quantize",
            _location=op.location,
        )
    if build.between_layers:
        yield Diagnostic(
            "stays-float",
            f"{len(build.between_layers)} ops between a transformer's dense layers stay in float",
            hint="--all-ops quantizes them too, which most often turns the results into noise",
            severity="note",
            pass_name="quantize",
            _location=build.between_layers[0].location,
        )
    if not (build.precisions or build.reasons or settings.integer_only):
        message = "nothing was quantized: no layer is both large enough and left to quantize"
        yield Diagnostic("nothing-quantized", message, severity="note", pass_name="quantize")


def slowness(measurement: Measurement, settings: CheckedSettings) -> Iterator[Diagnostic]:
    for key, (own, source) in measurement.seconds.items():
        if own > _SLOWER * source + _TIMING_NOISE:
            message = (
                f"on this computer, a call of '{key}' takes {own * 1e3:.0f} ms quantized and"
                f" {source * 1e3:.0f} ms in float"
            )
            hint = "LiteRT's fastest kernels are those of --quantize dynamic and int8"
            yield Diagnostic(
                "slower-than-float",
                message,
                hint=hint if settings.mode == "int16" else "",
                severity="warning",
                pass_name="quantize",
            )


def not_measured(keys: Sequence[str], why: str) -> Diagnostic:
    message = f"nothing shows that the quantized signature {listed(keys)} is more than noise: {why}"
    return Diagnostic("not-measured", message, severity="warning", pass_name="quantize")


def _damage(distances: Distances) -> str:
    (origin, _, name), worst = max(distances.items(), key=lambda item: item[1].ruin)
    if worst.noise_share == math.inf:
        state = "has NaN, infinity or a shape that the float model has not"
    elif worst.decibels is None:
        state = f"differs in {worst.differing} of {worst.compared} elements"
    else:
        state = f"has a signal to noise of {worst.decibels:.1f} dB"
    return f"'{name}' {state} on {origin}"


def rescued(before: Distances, changes: Mapping[Op, Precision]) -> Diagnostic:
    kinds: dict[Precision, list[Op]] = {}
    for op, precision in changes.items():
        kinds.setdefault(precision, []).append(op)
    kept = "; ".join(
        f"{precision} for {listed(dict.fromkeys(map(node_name, ops)), 2)} ({_census(ops)})"
        for precision, ops in kinds.items()
    )
    message = f"with every layer quantized, {_damage(before)}, so some keep more precision: {kept}"
    hint = "--max-error sets a bound of your own"
    return Diagnostic("kept-precise", message, hint=hint, severity="warning", pass_name="quantize")


def _census(ops: Sequence[Op]) -> str:
    return ", ".join(f"{count} {code}" for code, count in Counter(map(_code, ops)).most_common())


def noise(distances: Distances, worst: Op | None, settings: CheckedSettings) -> Diagnostic:
    """An error, unless the user's own bound allows it."""
    message = f"quantization turns the model's results into noise: {_damage(distances)}"
    if worst:
        message += f"; most is lost at {_code(worst)} '{node_name(worst)}'"
    remedies = ["see --layer-errors", "calibrate on data like real inputs"]
    if settings.max_size is not None:
        remedies.append("raise --max-size")
    if settings.mode == "int8" and settings.integer_only:
        remedies.append("try --quantize int16")
    if {settings.input_type, settings.output_type} != {"float32"} or settings.integer_only:
        remedies.append("let inputs, outputs and layers be float32")
    is_allowed = settings.max_error is not None
    return Diagnostic(
        "quantization-noise",
        message,
        hint=f"{', '.join(remedies)}, or set {'a lower ' * is_allowed}--max-error",
        severity="warning" if is_allowed else "error",
        pass_name="quantize",
    )


def missed_size(size: int, settings: CheckedSettings, report: QuantizationReport) -> Diagnostic:
    cause = "with 4 bits for all the weights that can take them"
    if report.get("kept"):
        cause = "with the layers that must keep more precision"
    message = f"the file has {size} bytes {cause}, and --max-size is {settings.max_size}"
    return Diagnostic("max-size-missed", message, hint="raise --max-size", pass_name="quantize")


def missed_bound(distances: Distances, bound: float, is_narrowed: bool) -> Diagnostic:
    (*_, name), worst = max(distances.items(), key=lambda item: item[1].error)
    how, other = (
        "with every layer at its finest precision",
        "let inputs, outputs and layers be float32",
    )
    if is_narrowed:
        how, other = "within --max-size", "raise --max-size"
    message = f"output '{name}' is off by {worst.error:.2g} {how}, and --max-error is {bound:g}"
    hint = f"raise --max-error, or {other}"
    return Diagnostic("max-error-missed", message, hint=hint, pass_name="quantize")
