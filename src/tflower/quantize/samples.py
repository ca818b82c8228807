"""Chooses the calls on which a quantized module is measured."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.types import Array
from tflower.quantize.feeds import Call, Feeds, evenly
from tflower.quantize.modules import signatures
from tflower.quantize.settings import CheckedSettings
from tflower.runtimes.runtime import Calls, Failure, Runtime
from tflower.verify.distance import is_telling
from tflower.verify.inputs.given import given_calls

GIVEN, CALIBRATION, GENERATED = "the given inputs", "calibration feeds", "generated inputs"

_MEASURED_CALLS = {"int16": 8}
"""Of each signature, unless there is a bound to meet. LiteRT's 16-bit kernels are slow."""
_USUAL_MEASURED_CALLS, _BOUNDED_CALLS = 32, 256
_ENOUGH_GIVEN, _VARIED_CALLS = 8, 16
_LONGEST_SHAPE = 8


def measured_calls(
    others: Sequence[Call], feeds: Feeds | None, settings: CheckedSettings
) -> list[Call]:
    """The fairest first: the user's inputs for verification, calibration feeds, generated inputs.

    Each signature gets the fairest that it has. A few given inputs are backed by calibration feeds.
    """
    calls = [call for call in others if call.label == GIVEN]
    if feeds:
        most, backing = _BOUNDED_CALLS, 1
        if settings.max_error is None:
            most, backing = _MEASURED_CALLS.get(settings.mode, _USUAL_MEASURED_CALLS), _ENOUGH_GIVEN
            most = _ENOUGH_GIVEN if calls else most
        given = [call.signature for call in calls]
        keys = [call.signature for call in feeds]
        wanted = {key for key in set(keys) if given.count(key) < backing}
        chosen = itertools.compress(feeds, evenly(keys, most))
        calls += [call._replace(label=CALIBRATION) for call in chosen if call.signature in wanted]
    fed = {call.signature for call in calls}
    return calls + [call for call in others if call.signature not in fed]


def given_and_generated(
    runtime: Runtime, given: Sequence[Mapping[str, Any]], fixed: Collection[str], verified: Calls
) -> list[Call]:
    """Verification has generated inputs for each signature that none of the given ones is for."""
    if runtime.obstacle():
        return []
    inputs = {key: named_inputs(function) for key, function in signatures(runtime.module).items()}
    calls = [Call(GIVEN, key, feed) for key, feed in given_calls(given, inputs, fixed)]
    unfed = inputs.keys() - {call.signature for call in calls}
    return calls + [Call(GENERATED, key, feed) for key, feed in verified if key in unfed]


def reported(calls: Sequence[Call]) -> list[Call]:
    """Of each signature, those of its fairest origin."""
    origins = {call.signature: call.label for call in reversed(calls)}
    return [call for call in calls if call.label == origins[call.signature]]


def with_variations(calls: Sequence[Call], runtime: Runtime) -> list[Call]:
    """Verification generates an input or two, which is too few to choose layers by.

    The new ones are like those, and the float module gives numbers for them.
    """
    found, random = list(calls), np.random.default_rng(0)
    generated = [call for call in calls if call.label == GENERATED and call.feed]
    if not generated:
        return found
    with runtime.start() as run:
        for key in dict.fromkeys(call.signature for call in generated):
            own = [call for call in generated if call.signature == key]
            for call in itertools.islice(itertools.cycle(own), len(own), _VARIED_CALLS):
                feed = {name: _varied(array, random) for name, array in call.feed.items()}
                try:
                    if all(map(is_telling, run(key, feed).values())):
                        found.append(call._replace(feed=feed))
                except Failure:
                    break
    return found


def _varied(array: Array, random: np.random.Generator) -> Array:
    """Within the same range. A few integers may be sizes, which a model restricts."""
    if array.dtype.kind == "f" and array.size:
        return random.uniform(array.min(), array.max(), array.shape).astype(array.dtype)
    if array.ndim < 2 and array.size <= _LONGEST_SHAPE:
        return array
    return random.permutation(array.ravel()).reshape(array.shape)
