"""How far a quantized module's results are from the float module's, on LiteRT."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflower.api.quantization.feeds import Call
from tflower.api.quantization.settings import node_names
from tflower.api.verification.compare import is_exact_kind, relative_error
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.tflite.builtins import BUILTINS, quantization_of
from tflower.tflite.quantize.post_training.modules import as_real, as_stored, is_float, signatures
from tflower.tflite.quantize.post_training.plan import FLOAT
from tflower.tflite.quantize.post_training.probes import Probe
from tflower.tflite.quantize.post_training.quantizer import Build, Quantizer
from tflower.tflite.runtime import Process

_MOST_DECIBELS = 150.0
"""Beyond float32's own precision. JSON has no infinity."""


@dataclass
class Distance:
    """Of one tensor, over several calls."""

    error: float = 0
    """As verification's, in the worst call. For integers, the share of them that differ."""
    signal: float = 0
    noise: float = 0
    differing: int = 0
    compared: int = 0

    def add(self, found: Array, expected: Array) -> None:
        if expected.dtype == np.uint8:  # Pixels, for which to be one off is not to be wrong.
            found, expected = found.astype(np.float32), expected.astype(np.float32)
        if found.shape != expected.shape:
            self.error = self.noise = math.inf
        elif is_exact_kind(expected):
            self.differing += int(np.count_nonzero(found != expected))
            self.compared += expected.size
            if self.error < math.inf:
                self.error = self.differing / max(self.compared, 1)
        else:
            self.error = max(self.error, relative_error(found, expected))
            finite = np.isfinite(expected)
            self.signal += _energy(expected[finite])
            self.noise += _energy(found[finite] - expected[finite])

    @property
    def noise_share(self) -> float:
        if self.compared:
            return self.error
        share = self.noise / self.signal if self.signal else math.inf if self.noise else 0
        return math.inf if math.isnan(share) else share

    @property
    def decibels(self) -> float | None:
        """The signal-to-noise ratio. Integers have none."""
        if self.compared:
            return None
        ratio = -10 * math.log10(self.noise_share) if self.noise_share else math.inf
        return round(min(max(ratio, -_MOST_DECIBELS), _MOST_DECIBELS), 1)

    def to_json(self) -> dict[str, Any]:
        return {"error": self.error if self.error < math.inf else None, "snr_db": self.decibels}


def _energy(values: Array) -> float:
    return float(np.square(np.abs(values), dtype=np.float64).sum())


Distances = dict[tuple[str, str], Distance]
"""By signature and output."""


def largest_error(distances: Distances) -> float:
    return max((distance.error for distance in distances.values()), default=0)


class Gauge:
    def __init__(self, process: Process, reference: Op, calls: Sequence[Call]) -> None:
        self._process, self.calls = process, calls
        self._expected = list(self._results(reference, calls))

    def _results(self, module: Op, calls: Sequence[Call]) -> Iterator[dict[str, Array]]:
        functions = signatures(module)
        with self._process.loaded(module) as run:
            for _, key, feed in calls:
                inputs, outputs = named_inputs(functions[key]), named_outputs(functions[key])
                found = run(key, {name: as_stored(feed[name], x) for name, x in inputs.items()})
                yield {name: as_real(found[name], x) for name, x in outputs.items()}

    def outputs(self, module: Op, most_calls: int | None = None) -> Distances:
        distances: Distances = {}
        calls = self.calls[:most_calls]
        for index, found in enumerate(self._results(module, calls)):
            for name, expected in self._expected[index].items():
                distance = distances.setdefault((calls[index].signature, name), Distance())
                distance.add(found[name], expected)
        return distances

    def layers(self, quantizer: Quantizer, build: Build, most_calls: int) -> list[dict[str, Any]]:
        """A row for each layer, in order."""
        source, ops = quantizer.module, quantizer.layers
        pairs = {op.results[0]: build.values[op.results[0]] for op in ops if _gives_floats(op)}
        total, rounding = ({x: Distance() for x in pairs} for _ in range(2))
        limits = {x: np.array(quantizer.limits(x), np.float32) for x in pairs}
        with (
            Probe(source, pairs).running_on(self._process) as exact,
            Probe(build.module, pairs.values()).running_on(self._process) as rounded,
        ):
            for _, key, feed in self.calls[:most_calls]:
                expected, found = exact(key, feed), rounded(key, feed)
                for x, y in pairs.items():
                    for a, b in zip(found.get(y, ()), expected.get(x, ()), strict=False):
                        for distance, stored in ((total[x], a), (rounding[x], as_stored(b, y))):
                            distance.add(as_real(stored, y).clip(*limits[x]), b.clip(*limits[x]))
        return [_row(x, build, total[x], rounding[x]) for x in pairs if total[x].signal]


def _gives_floats(op: Op) -> bool:
    return bool(op.results) and is_float(op.results[0])


def _row(x: Value, build: Build, total: Distance, rounding: Distance) -> dict[str, Any]:
    assert x.op is not None
    is_rounded = quantization_of(build.values[x]) is not None
    return {
        "node": next(iter(node_names(x.op)), ""),
        "op": BUILTINS[x.op.name].code,
        "precision": str(build.precisions.get(x.op, FLOAT)),
        **total.to_json(),
        "rounding_snr_db": rounding.decibels if is_rounded else None,
    }
