"""Finds the first source node at which a converted model parts from its source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflower.api.verification.compare import describe_difference, is_exact_kind, relative_error
from tflower.api.verification.runtime import Calls, Runtime
from tflower.dialects.tf_saved_model import named_outputs, set_outputs
from tflower.interpreter.program import Observer
from tflower.ir.core import Op, Origin, Value
from tflower.ir.locations import Location
from tflower.ir.types import Array

_STEP_FUNCTIONS = {
    "tf.Ceil", "tf.Floor", "tf.FloorDiv", "tf.FloorMod", "tf.Rint", "tf.Round", "tf.Sign",
    "tf.ReluGrad", "tf.Relu6Grad", "tf.LeakyReluGrad", "tf.SeluGrad", "tf.MaxPoolGrad",
    "tf.MaxPool3DGrad", "tf.FakeQuantWithMinMaxArgsGradient", "tf.FakeQuantWithMinMaxVarsGradient",
}  # fmt: skip


@dataclass
class Divergence:
    source: Op
    location: Location
    converted: Op
    difference: str
    is_step: bool
    """An argmax, a threshold or the like, where a near-tie may fall either way."""


def probed(
    runtime: Runtime, function: Op, values: Sequence[Value], calls: Calls, timeout: float
) -> dict[Value, Array]:
    """What the values hold in the last call, found by making them outputs."""
    outputs = named_outputs(function)
    names = {value: f"{max(outputs, key=len)}/probe{index}" for index, value in enumerate(values)}
    names |= {value: name for name, value in outputs.items()}
    set_outputs(function, outputs | {name: value for value, name in names.items()})
    try:
        found = runtime.run_module(calls, timeout)[-1]
    finally:
        set_outputs(function, outputs)
    return {value: found[names[value]] for value in values}


class Probe:
    """What the runtime computes for every source tensor that survived conversion."""

    def __init__(self, runtime: Runtime, function: Op, calls: Calls, timeout: float) -> None:
        """The last of `calls` is the one to look into."""
        values = [value for value in runtime.observable(function) if value.origin]
        # MLIR text may give several ops one location, and then it identifies nothing.
        counts = Counter(value.origin for value in values)
        values = [value for value in values if counts[value.origin] == 1]
        arrays = probed(runtime, function, values, calls, timeout)
        self._tensors = {value.origin: (value.op, array) for value, array in arrays.items()}

    def first_divergence(
        self, run_source: Callable[[Observer], object], tolerance: float, isolate: bool
    ) -> Divergence | None:
        """With `isolate`, the source goes on from these values, so each node is judged alone."""
        found: list[Divergence] = []

        def observe(op: Op, location: Location, results: Sequence[Any]) -> list[Any]:
            results = list(results)
            for port, expected in enumerate(results):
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
                if relative_error(actual, expected) > tolerance:
                    takes_floats = any(value.dtype.is_float for value in op.operands)
                    is_step = op.name in _STEP_FUNCTIONS or (
                        takes_floats and is_exact_kind(expected)
                    )
                    found.append(
                        Divergence(
                            op, location, converted, describe_difference(actual, expected), is_step
                        )
                    )
                elif isolate:
                    results[port] = actual.astype(expected.dtype)
            return results

        run_source(observe)
        return found[0] if found else None
