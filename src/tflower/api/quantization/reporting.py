"""A quantized conversion's report, notes and warnings."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tflower.api.inspection import describe_scale
from tflower.api.quantization.measuring import Distances, largest_error
from tflower.api.quantization.settings import Settings, node_names
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, listed
from tflower.tflite.builtins import BUILTINS
from tflower.tflite.quantize.post_training.modules import signatures
from tflower.tflite.quantize.post_training.plan import Precision
from tflower.tflite.quantize.post_training.quantizer import Build

_NOISE_SHARE = 0.1
"""10 dB."""
_DIFFERING_SHARE = 0.5
_CLEAN_DECIBELS = 40
"""What one rounding to 8 bits leaves. A fall to this is no sign of trouble."""


def described(build: Build, settings: Settings, feeds: int) -> dict[str, Any]:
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


def _scales(values: Mapping[str, Value]) -> dict[str, Any]:
    return {name: scale for name, x in values.items() if (scale := describe_scale(x))}


def errors(distances: Distances, changes: Mapping[Op, Precision]) -> dict[str, Any]:
    outputs: dict[str, Any] = {}
    for (signature, name), distance in distances.items():
        outputs.setdefault(signature, {})[name] = distance.to_json()
    ratios = [ratio for found in distances.values() if (ratio := found.decibels) is not None]
    error = largest_error(distances)
    return {
        "error": error if error < math.inf else None,
        "snr_db": min(ratios, default=None),
        "outputs": outputs,
        "kept": [
            {"node": next(iter(node_names(op)), ""), "op": _code(op), "precision": str(precision)}
            for op, precision in changes.items()
        ],
    }


def _code(op: Op) -> str:
    return BUILTINS[op.name].code


def notes(build: Build, settings: Settings, unfed: Sequence[str]) -> Iterator[Diagnostic]:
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
    if not build.precisions and not build.reasons:
        message = "nothing was quantized: no layer is both large enough and left to quantize"
        yield Diagnostic("nothing-quantized", message, severity="note", pass_name="quantize")


def noisy_outputs(distances: Distances) -> list[str]:
    return [
        name
        for (_, name), found in distances.items()
        if found.noise_share > (_DIFFERING_SHARE if found.compared else _NOISE_SHARE)
    ]


def noise_warning(distances: Distances, layers: Sequence[Mapping[str, Any]]) -> Diagnostic:
    names = listed(dict.fromkeys(noisy_outputs(distances)))
    message = f"quantization has turned much of the output {names} into noise"
    ratios = [_CLEAN_DECIBELS, *(min(row["snr_db"], _CLEAN_DECIBELS) for row in layers)]
    if drops := [before - after for before, after in itertools.pairwise(ratios)]:
        worst = layers[drops.index(max(drops))]
        message += f"; most is lost at {worst['op']} '{worst['node']}'"
    hint = (
        "see --layer-errors, then use --max-error, --exclude, or calibration data like real inputs"
    )
    return Diagnostic(
        "quantization-noise", message, hint=hint, severity="warning", pass_name="quantize"
    )


def missed_bound(distances: Distances, bound: float) -> Diagnostic:
    (_, name), worst = max(distances.items(), key=lambda item: item[1].error)
    message = (
        f"output '{name}' is off by {worst.error:.2g} with every layer at its finest precision,"
        f" and --max-error is {bound:g}"
    )
    hint = "raise --max-error, or let inputs, outputs and layers be float32"
    return Diagnostic("max-error-missed", message, hint=hint, pass_name="quantize")
