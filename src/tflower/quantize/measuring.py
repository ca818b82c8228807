"""How far a quantized module's results are from the float module's, on LiteRT."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.builtins import BUILTINS, quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.dialects.tf_saved_model import named_outputs
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.passes.twin_signatures import originals
from tflower.quantize.detectors import detector_outputs
from tflower.quantize.distance import Distance, OutputDistance
from tflower.quantize.feeds import Call, spread
from tflower.quantize.modules import is_float, signatures
from tflower.quantize.plan import FLOAT
from tflower.quantize.quantizer import Build, Quantizer
from tflower.quantize.reports import LayerReport
from tflower.quantize.settings import Progress, node_name
from tflower.quantize.tasks import TaskDistance, kind_of
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Runtime
from tflower.verify.engine import RANDOM, real_results

_TIMED_CALLS = 2
"""The first call also loads the file."""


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
    tasks: dict[Output, TaskDistance]
    seconds: dict[str, tuple[float, float]]
    """For each signature with calls enough to tell: its least CPU time, and the float module's."""


def _silent(task: str, done: int, total: int | None) -> None:
    pass


class Gauge:
    def __init__(
        self,
        runtime: Runtime,
        quantizer: Quantizer,
        calls: Sequence[Call],
        progress: Progress = _silent,
    ) -> None:
        """`runtime` has the float module."""
        self._runtime, reference = runtime, runtime.module
        self.quantizer, self.calls = quantizer, calls
        self._progress, self._float_seconds = progress, dict[str, float]()
        self._expected = list(self._results(reference, self._float_seconds, progress))
        functions, self._originals = signatures(quantizer.module), originals(quantizer.module)
        functions |= {twin: functions[key] for twin, key in self._originals.items()}
        self._kinds = {
            (key, name): kind_of(x)
            for key, f in signatures(reference).items()
            for name, x in named_outputs(f).items()
        }
        self._detected = {key: detector_outputs(function) for key, function in functions.items()}
        self.random: set[Output] = set()
        """The outputs in which two runs of the float module already differ."""
        if any(op.name in RANDOM for op in reference.walk()):
            self.random = {key for key, x in self._outputs(reference).outputs.items() if x.error}

    def on_fewer(self, most: int) -> Gauge:
        """With at most so many calls of each signature and origin."""
        if len(calls := spread(self.calls, most)) == len(self.calls):
            return self
        return Gauge(self._runtime, self.quantizer, calls)

    def _results(
        self, module: Op, fastest: dict[str, float], progress: Progress
    ) -> Iterator[dict[str, Array]]:
        runtime = self._runtime.of(module)
        for done, found in enumerate(real_results(runtime, (call[1:] for call in self.calls))):
            key = self.calls[done].signature
            fastest[key] = min(fastest.get(key, math.inf), runtime.cpu_seconds)
            progress("measuring the error", done + 1, len(self.calls))
            yield found

    def _outputs(self, module: Op, is_reported: bool = False) -> Measurement:
        distances: Distances = defaultdict(OutputDistance)
        tasks: dict[Output, TaskDistance] = {}
        fastest, progress = dict[str, float](), self._progress if is_reported else _silent
        for index, found in enumerate(self._results(module, fastest, progress)):
            origin, signature, _ = self.calls[index]
            for name, expected in self._expected[index].items():
                distances[key := Output(origin, signature, name)].add(found[name], expected)
                if is_reported and (kind := self._kinds.get((signature, name))):
                    tasks.setdefault(key, TaskDistance(kind)).add(found[name], expected)
        counts = Counter(call.signature for call in self.calls)
        timed = (key for key in fastest if counts[key] >= _TIMED_CALLS)
        seconds = {key: (fastest[key], self._float_seconds[key]) for key in timed}
        return Measurement(distances, distances, tasks, seconds)

    def measure(self, build: Build, is_reported: bool = False) -> Measurement:
        """A search's trials are not reported, and need no figures for the outputs' tasks."""
        whole = self._outputs(build.module, is_reported)
        outputs = {key: x for key, x in whole.outputs.items() if key not in self.random}
        picked = {key for key in outputs if key.name in self._detected[key.signature].outputs}
        judged: Distances = defaultdict(OutputDistance)
        judged |= {key: found for key, found in outputs.items() if key not in picked}
        candidates = [x for found in self._detected.values() for x in found.candidates]
        for (origin, key, _), x, found, expected in self.tensors(build, candidates):
            judged[Output(origin, key, node_name(x.op) if x.op else "")].add(found, expected)
        return whole._replace(outputs=outputs, judged=judged)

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
                key = self._originals.get(call.signature, call.signature)
                expected, found = (probe(key, call.feed) for probe in (exact, rounded))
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
