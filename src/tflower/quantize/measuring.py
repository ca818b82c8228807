"""How far a quantized module's results are from the float module's, on LiteRT."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.builtins import BUILTINS, quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.quantize.detectors import detector_outputs
from tflower.quantize.distance import Distance, OutputDistance
from tflower.quantize.feeds import Call, spread
from tflower.quantize.modules import is_float, signatures
from tflower.quantize.plan import FLOAT
from tflower.quantize.quantizer import Build, Quantizer
from tflower.quantize.reports import LayerReport
from tflower.quantize.settings import node_name
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Runtime
from tflower.verify.engine import RANDOM, real_results


class Output(NamedTuple):
    origin: str
    """The label of the calls. Each kind of input is judged apart."""
    signature: str
    name: str


Distances = dict[Output, OutputDistance]


def largest_error(distances: Distances) -> float:
    return max((distance.error for distance in distances.values()), default=0)


def worst_ruin(distances: Distances) -> float:
    return max((distance.ruin for distance in distances.values()), default=0)


class Measurement(NamedTuple):
    outputs: Distances
    judged: Distances
    """What tells whether the model is noise: the outputs, or what a detector picks them from."""


class Gauge:
    def __init__(self, runtime: Runtime, quantizer: Quantizer, calls: Sequence[Call]) -> None:
        """`runtime` has the float module."""
        self._runtime, reference = runtime, runtime.module
        self.quantizer, self.calls = quantizer, calls
        self._expected = list(self._results(reference))
        functions = signatures(quantizer.module)
        self._detected = {key: detector_outputs(function) for key, function in functions.items()}
        self.random: set[Output] = set()
        """The outputs in which two runs of the float module already differ."""
        if any(op.name in RANDOM for op in reference.walk()):
            self.random = {key for key, found in self._outputs(reference).items() if found.error}

    def on_fewer(self, most: int) -> Gauge:
        """With at most so many calls of each signature and origin."""
        if len(calls := spread(self.calls, most)) == len(self.calls):
            return self
        return Gauge(self._runtime, self.quantizer, calls)

    def _results(self, module: Op) -> Iterator[dict[str, Array]]:
        return real_results(self._runtime.of(module), (call[1:] for call in self.calls))

    def _outputs(self, module: Op) -> Distances:
        distances: Distances = defaultdict(OutputDistance)
        for index, found in enumerate(self._results(module)):
            origin, signature, _ = self.calls[index]
            for name, expected in self._expected[index].items():
                distances[Output(origin, signature, name)].add(found[name], expected)
        return distances

    def measure(self, build: Build) -> Measurement:
        outputs = {k: x for k, x in self._outputs(build.module).items() if k not in self.random}
        picked = {key for key in outputs if key.name in self._detected[key.signature].outputs}
        judged: Distances = defaultdict(OutputDistance)
        judged |= {key: found for key, found in outputs.items() if key not in picked}
        candidates = [x for found in self._detected.values() for x in found.candidates]
        for (origin, key, _), x, found, expected in self.tensors(build, candidates):
            judged[Output(origin, key, node_name(x.op) if x.op else "")].add(found, expected)
        return Measurement(outputs, judged)

    def tensors(
        self, build: Build, values: Collection[Value], most_calls: int | None = None
    ) -> Iterator[tuple[Call, Value, Array, Array]]:
        """What these tensors of the quantizer's module hold in the build, and what they should."""
        if not values:
            return
        pairs = {x: build.values[x] for x in values}
        limits = {x: np.array(self.quantizer.limits(x), np.float32) for x in pairs}
        with (
            Probe(self._runtime.of(self.quantizer.module), pairs).started() as exact,
            Probe(self._runtime.of(build.module), pairs.values()).started() as rounded,
        ):
            for call in spread(self.calls, most_calls or len(self.calls)):
                expected, found = (probe(call.signature, call.feed) for probe in (exact, rounded))
                for x, y in pairs.items():
                    for a, b in zip(found.get(y, ()), expected.get(x, ()), strict=False):
                        yield call, x, as_real(a, y).clip(*limits[x]), b.clip(*limits[x])

    def layers(self, build: Build, most_calls: int) -> list[LayerReport]:
        """A row for each layer, in order."""
        values = [op.results[0] for op in self.quantizer.layers if _gives_floats(op)]
        total, rounding = ({x: Distance() for x in values} for _ in range(2))
        for _, x, found, expected in self.tensors(build, values, most_calls):
            y, limits = build.values[x], np.array(self.quantizer.limits(x), np.float32)
            total[x].add(found, expected)
            rounding[x].add(as_real(as_stored(expected, y), y).clip(*limits), expected)
        return [_row(x, build, total[x], rounding[x]) for x in values if total[x].signal]


def _gives_floats(op: Op) -> bool:
    return bool(op.results) and is_float(op.results[0])


def _row(x: Value, build: Build, total: Distance, rounding: Distance) -> LayerReport:
    assert x.op is not None
    is_rounded = quantization_of(build.values[x]) is not None
    return {
        "node": node_name(x.op),
        "op": BUILTINS[x.op.name].code,
        "precision": str(build.precisions.get(x.op, FLOAT)),
        **total.to_json(),
        "rounding_snr_db": rounding.decibels if is_rounded else None,
    }
