"""Finds the whole numbers behind fake-quantized weights.

By now the weights have been folded: transposed, reshaped, and perhaps scaled by a batch norm. None
of that takes a channel off its grid, so the grid is read from the numbers and needs no tracking.
"""

from __future__ import annotations

import numpy as np

from tflower.ir.types import Array

_SLACK = 1e-3
"""In steps: well above float32's rounding, and well below anything that an output could show."""
_SAMPLES = 16


def step_of(weights: Array, most_steps: int) -> float | None:
    """The finest step of which each weight is a multiple, by at most `most_steps`; 0 for zeros."""
    values = weights.reshape(-1)
    if not 0 < (largest := float(np.abs(values).max(initial=0))) < np.inf:
        return None if largest else 0.0
    fractions = values / np.float32(largest)
    counts = np.arange(most_steps, 0, -1, dtype=np.float32)
    witnesses = fractions[:: max(1, len(values) // _SAMPLES)]
    while (counts := counts[_is_whole(np.outer(counts, witnesses)).all(1)]).size:
        witnesses = fractions[~_is_whole(fractions * counts[0])][:_SAMPLES]
        if not witnesses.size:
            return largest / float(counts[0])
    return None


def _is_whole(x: Array) -> Array:
    whole: Array = np.abs(x - np.rint(x)) < _SLACK
    return whole


def channel_steps(weights: Array, axis: int, most_steps: int) -> Array | None:
    steps = []
    for channel in np.moveaxis(weights, axis, 0):
        if (step := step_of(channel, most_steps)) is None:
            return None
        steps.append(step)
    return np.array(steps)


def unsigned_grid(weights: Array) -> tuple[float, int] | None:
    """The step and the zero point with which uint8 holds every weight exactly."""
    low, high = min(float(weights.min()), 0), max(float(weights.max()), 0)
    # With zero among the 256 values, the largest magnitude cannot take up all the steps.
    most_steps = int(255 * max(-low, high) / (high - low) + _SLACK) if high > low else 1
    step = step_of(weights, most_steps)
    return (step, round(-low / step)) if step else None
