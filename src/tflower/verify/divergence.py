"""Finds the first source node at which a converted model parts from its source."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflower.interpreter.program import Observer
from tflower.ir.core import Op, Origin, Value
from tflower.ir.locations import Location
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Calls, Runtime
from tflower.verify.distance import (
    count_differing,
    describe_difference,
    is_exact_kind,
    relative_error,
)

_STEP_FUNCTIONS = {
    "tf.Ceil", "tf.Floor", "tf.FloorDiv", "tf.FloorMod", "tf.Rint", "tf.Round", "tf.Sign",
    "tf.ReluGrad", "tf.Relu6Grad", "tf.LeakyReluGrad", "tf.SeluGrad", "tf.MaxPoolGrad",
    "tf.MaxPool3DGrad", "tf.FakeQuantWithMinMaxArgsGradient", "tf.FakeQuantWithMinMaxVarsGradient",
    "tf.CombinedNonMaxSuppression", "tf.TFLite_Detection_PostProcess",
}  # fmt: skip
_MOST_FLIPS, _ROUNDING = 0.02, 0.1
"""The share of a step's elements that may be near-ties, and of the tolerance that is rounding."""


@dataclass
class Divergence:
    source: Op
    location: Location
    converted: Op
    difference: str
    is_near_tie: bool
    """An argmax, a threshold or the like, where a few near-ties fell the other way."""


def _size(x: Value) -> int:
    return math.prod(x.static_shape) if x.is_static else 0


class Survivors:
    """What the runtime computes for every source tensor that survived conversion."""

    def __init__(self, runtime: Runtime, calls: Calls, timeout: float) -> None:
        """The last of `calls` is the one to look into."""
        function = runtime.functions[calls[-1][0]]
        values = [value for value in runtime.observable(function) if value.origin]
        # MLIR text may give several ops one location, and then it identifies nothing.
        counts = Counter(value.origin for value in values)
        values = [value for value in values if counts[value.origin] == 1]
        arrays = Probe(runtime, values).last(calls, timeout) if values else {}
        self._tensors = {value.origin: (value.op, array) for value, array in arrays.items()}

    def first_divergence(
        self, run_source: Callable[[Observer], object], tolerance: float, isolate: bool
    ) -> Divergence | None:
        """With `isolate`, the source goes on from these values, so each node is judged alone."""
        found: list[Divergence] = []
        sizes: dict[Value, int] = {}
        errors: dict[Value, float] = {}

        def observe(op: Op, location: Location, results: Sequence[Any]) -> list[Any]:
            results = list(results)
            for port, expected in enumerate(results):
                sizes[op.results[port]] = getattr(expected, "size", 0)
                converted, actual = self._tensors.get(Origin(location, port), (None, None))
                if (
                    converted is None
                    or actual is None
                    or found
                    or not isinstance(expected, np.ndarray)
                ):
                    continue
                # Other precisions are computed in float32.
                actual = (
                    actual
                    if is_exact_kind(actual) or is_exact_kind(expected)
                    else actual.astype(expected.dtype)
                )
                errors[op.results[port]] = relative_error(actual, expected)
                if errors[op.results[port]] > tolerance:
                    takes_floats = any(value.dtype.is_float for value in op.operands)
                    is_step = op.name in _STEP_FUNCTIONS or (
                        takes_floats and is_exact_kind(expected)
                    )
                    size = max(expected.size, *(sizes.get(x, _size(x)) for x in op.operands), 0)
                    flips = count_differing(actual, expected, tolerance)
                    is_few = flips <= max(size * _MOST_FLIPS, min(2, size / 2))
                    # Judged alone the step is right, so no margin exceeds its operand's error.
                    is_near = all(errors.get(x, 0) <= tolerance * _ROUNDING for x in op.operands)
                    difference = describe_difference(actual, expected)
                    is_near_tie = is_step and is_few and is_near
                    found.append(Divergence(op, location, converted, difference, is_near_tie))
                elif isolate:
                    results[port] = actual.astype(expected.dtype)
            return results

        run_source(observe)
        return found[0] if found else None
