"""Finds the first source node at which a converted model parts from its source."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflower.ir.core import Op, Origin, Value
from tflower.ir.diagnostics import Error
from tflower.ir.locations import Location
from tflower.ir.types import Array
from tflower.ops.random.stateful import RANDOM_OPS
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Runtime
from tflower.verify.distance import Yardstick, are_few, is_exact_kind, relative_error
from tflower.verify.engine import Trial
from tflower.verify.inputs.vetting import guesses_size

_STEP_FUNCTIONS = {
    "tf.Ceil", "tf.Floor", "tf.FloorDiv", "tf.FloorMod", "tf.Rint", "tf.Round", "tf.Sign",
    "tf.ReluGrad", "tf.Relu6Grad", "tf.LeakyReluGrad", "tf.SeluGrad", "tf.MaxPoolGrad",
    "tf.MaxPool3DGrad", "tf.FakeQuantWithMinMaxArgsGradient", "tf.FakeQuantWithMinMaxVarsGradient",
    "tf.CombinedNonMaxSuppression", "tf.TFLite_Detection_PostProcess",
}  # fmt: skip
_ROUNDING = 0.1
"""The share of the tolerance by which the operands of a near-tie may be off."""
_END_OF_REMAINDER = 0.02


@dataclass
class Divergence:
    source: Op
    location: Location
    converted: Op
    difference: str
    is_near_tie: bool
    """An argmax, a threshold or the like, where a few near-ties fell the other way."""


@dataclass
class Replay:
    """One run of the source, held against the converted model's tensors."""

    divergence: Divergence | None = None
    outputs: dict[str, Array] | None = None
    compared: int = 0
    is_pinned: bool = True
    """Every random draw was the converted model's. Nothing after any other is compared."""


class Survivors:
    """What the runtime computes, in one call, for every source tensor that survived conversion."""

    def __init__(self, runtime: Runtime, trial: Trial, index: int) -> None:
        """Raises Failure."""
        self._call, calls = trial.script.calls[index], trial.calls[: index + 1]
        self._source = trial.reference.after(calls[:-1])
        values = [x for x in runtime.observable(runtime.functions[calls[-1][0]]) if x.origin]
        # MLIR text may give several ops one location, and then it identifies nothing.
        counts = Counter(value.origin for value in values)
        values = [value for value in values if counts[value.origin] == 1]
        calls = calls if trial.has_state else calls[-1:]
        arrays = Probe(runtime, values).last(calls, trial.seconds) if values else {}
        self._tensors = {x.origin: (x.op, array) for x, array in arrays.items() if x.op}

    def replay(self, yardstick: Yardstick, isolate: bool) -> Replay:
        """With `isolate`, the source goes on from these values, so each node is judged alone."""
        replay, draws = Replay(), list[Op]()
        sizes: dict[Value, int] = {}
        errors: dict[Value, float] = {}

        def note_draws(op: Op, operands: Sequence[Any]) -> None:
            draws.extend([op] if op.name in RANDOM_OPS else [])

        def observe(op: Op, location: Location, results: Sequence[Any]) -> list[Any]:
            results = list(results)
            for port, (x, expected) in enumerate(zip(op.results, results, strict=False)):
                sizes[x] = getattr(expected, "size", 0)
                survivor = self._tensors.get(Origin(location, port))
                if not (survivor and replay.is_pinned and isinstance(expected, np.ndarray)):
                    continue
                converted, actual = survivor
                if not (is_exact_kind(actual) or is_exact_kind(expected)):
                    actual = actual.astype(expected.dtype)  # It may have another precision.
                if draws == [op] and actual.shape == expected.shape:
                    results[port] = actual.astype(expected.dtype)
                    draws.clear()
                elif not (replay.divergence or draws):
                    is_right = judge(op, location, x, converted, actual, expected)
                    results[port] = (
                        actual.astype(expected.dtype) if is_right and isolate else expected
                    )
            replay.is_pinned &= not draws
            return results

        def judge(
            op: Op, location: Location, x: Value, converted: Op, actual: Array, expected: Array
        ) -> bool:
            off = yardstick.misfits(actual, expected, self._call.is_harsh)
            errors[x], replay.compared = relative_error(actual, expected), replay.compared + 1
            if off is not None and not off.any():
                return True
            takes_floats = any(value.dtype.is_float for value in op.operands)
            is_step = op.name in _STEP_FUNCTIONS or (takes_floats and is_exact_kind(expected))
            size = max(expected.size, *(sizes.get(y, _size(y)) for y in op.operands), 0)
            # Between shapes that differ, as a search gives them, it is the elements gained or lost.
            flips = abs(actual.size - expected.size) if off is None else int(off.sum())
            # Judged alone the step is right, so no margin exceeds its operand's error.
            is_near = all(errors.get(y, 0) <= yardstick.tolerance * _ROUNDING for y in op.operands)
            if op.name == "tf.FloorMod" and off is not None:
                is_near = is_near and _wraps_around(actual[off], expected[off])
            is_near_tie = is_step and is_near and are_few(flips, size)
            _, difference = yardstick.describe(actual, expected, off)
            replay.divergence = Divergence(op, location, converted, difference, is_near_tie)
            return False

        with suppress(Error):
            source = self._source.fork(self._source.state)
            replay.outputs = source.run(*self._call[:2], observe, note_draws)
        return replay


def guessing_reshape(trial: Trial, index: int) -> Op | None:
    """The first at which the source makes up a size for an empty tensor, in this call."""
    found: list[Op] = []
    with suppress(Error):
        trial.reference.after(trial.calls[:index]).run(
            *trial.calls[index], guard=lambda op, xs: found.extend([op] * guesses_size(op, xs))
        )
    return found[0] if found else None


def _wraps_around(actual: Array, expected: Array) -> bool:
    """A remainder's near-tie is between its two ends. A huge dividend's rounding moves it far."""
    least, most = np.sort(np.abs([actual, expected]), axis=0)
    return bool((least <= most * _END_OF_REMAINDER).all())


def _size(x: Value) -> int:
    return math.prod(x.static_shape) if x.is_static else 0
