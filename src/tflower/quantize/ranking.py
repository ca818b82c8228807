"""Guesses what each layer loses, from one run of the float module and one of the quantized one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.quantize.measuring import Gauge
from tflower.quantize.modules import is_computed_float
from tflower.quantize.quantizer import Build

_CALLS = 4
_DISTRUST = 100
"""Once a layer's input is noisy, little of the change in its noise is the layer's own doing."""
_FAINTEST = 1e-12
"""Of a channel's energy. A variance under this is float32's own rounding."""


class _Channels:
    """Each channel's noise against its own variance, which outliers and offsets cannot hide."""

    def __init__(self) -> None:
        self._sums: Array = np.zeros((4, 0))
        self._rows = 0

    def add(self, expected: Array, rounded: Array, found: Array) -> None:
        if not expected.size or found.shape != expected.shape:
            return
        terms = (expected, expected, rounded - expected, found - expected)
        rows = [x.reshape(-1, x.shape[-1] if x.ndim else 1).astype(np.float64) for x in terms]
        sums = np.array([rows[0].sum(0), *(np.einsum("rc,rc->c", x, x) for x in rows[1:])])
        if sums.shape != self._sums.shape:  # The first call, or a last axis that varies.
            self._sums, self._rows = np.zeros_like(sums), 0
        self._sums, self._rows = self._sums + sums, self._rows + len(rows[0])

    def shares(self) -> tuple[float, float]:
        """Of the noise from rounding this tensor alone, and of all the noise in it."""
        if not self._rows:
            return 0, 0
        total, energy = self._sums[:2]
        variance = energy - total**2 / self._rows if self._rows > 1 else energy
        signal = np.where(variance > _FAINTEST * energy, variance, energy)
        noise = np.nan_to_num(self._sums[2:], nan=np.inf)
        alone, in_all = np.where(noise > 0, np.fmin(noise / signal, 1), 0).mean(1)
        return float(alone), float(in_all)


def worst_first(gauge: Gauge, build: Build, layers: Sequence[Op]) -> list[Op]:
    """A layer answers for rounding what it reads and writes, and for the noise that it adds."""
    touched = {op: list(filter(is_computed_float, (*op.operands, *op.results))) for op in layers}
    channels: dict[Value, _Channels] = defaultdict(_Channels)
    values = dict.fromkeys(x for group in touched.values() for x in group)
    with np.errstate(all="ignore"):
        for _, x, found, expected in gauge.tensors(build, values, _CALLS):
            channels[x].add(expected, gauge.quantizer.rounded(x, expected), found)
        shares = {x: channels[x].shares() for x in values}

    def loss(op: Op) -> float:
        before, after = (
            max((shares[x][1] for x in side if x in shares), default=0)
            for side in (op.operands, op.results)
        )
        added = max(after - before, 0) / (1 + _DISTRUST * before)
        return added + sum(shares[x][0] for x in touched[op])

    return sorted(layers, key=loss, reverse=True)
