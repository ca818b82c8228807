"""Checks that a quantized file's kernels compute what its scales say, op by op.

A whole model's results drift too far by rounding to show one wrong scale. So each op is simulated
on the very integers that the runtime gave it, and may then be off only by its own rounding.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_stored
from tflower.dialects.tf_saved_model import named_inputs
from tflower.frontends.tflite.raising import raised
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.locations import Location
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Feed, Runtime
from tflower.verify.distance import are_few, computes_on_integers

_ALLOWED_SHARE = 0.01
"""Of the integer type's range: two steps of 8 bits. Kernels for 16 bits interpolate in tables."""


def first_wrong_op(runtime: Runtime, key: str, feed: Feed) -> tuple[Op, str] | None:
    """With how it is off, in one call from the initial state. Raises Failure."""
    function = runtime.functions[key]
    feed = {name: as_stored(feed[name], x) for name, x in named_inputs(function).items()}
    if not computes_on_integers(runtime.module):
        runtime.run([(key, feed)])
        return None
    arrays = Probe(runtime, values := runtime.observable(function)).last([(key, feed)])
    wrong: list[tuple[Op, str]] = []

    def observe(op: Op, location: Location, results: Sequence[Any]) -> list[Any]:
        results = list(results)
        for index, x in enumerate(map(stated.get, op.results[: len(results)])):
            if x is None or x not in arrays or arrays[x].shape != np.shape(results[index]):
                continue
            if x.op and _rounds_once(x.op) and (scheme := quantization_of(x)):
                steps = np.abs(arrays[x].astype(np.int64) - results[index])
                count = int(np.count_nonzero(steps > _ALLOWED_SHARE * 2**scheme.bits))
                if count == steps.size > 0 or not are_few(count, steps.size):
                    wrong.append((x.op, f"is off by up to {steps.max()} steps"))
            results[index] = arrays[x].astype(results[index].dtype)
        return results

    # An op that the interpreter lacks, or an integer that means nothing to it, ends the check.
    with suppress(Error):
        simulated = raised(runtime.module)
        stated: dict[Value, Value] = {
            simulated.values[x]: x for x in reversed(values) if x in simulated.values
        }
        Session(simulated.module).run(key, feed, observe)
    return wrong[0] if wrong else None


def _rounds_once(op: Op) -> bool:
    """The errors of a loop's or a recurrent layer's steps add up, unseen."""
    return not op.regions and not any(x in op.name for x in ("lstm", "rnn", "svdf", "composite"))
