"""What calibration remembers of each tensor. None of it grows with the number of feeds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.ir.core import Value
from tflower.ir.types import Array

MASKED = -1e4
"""A softmax's input at or below this is a mask."""
LEAST_SHARE = 0.25
"""Each end of a chosen range is at least this share of the extreme that was seen."""
_BINS = 1024
_EXTREMES = 8
_PARTS = 8
_COUNTED_ROWS = 256
_WIDE_ROW = 4096


def channel_count(x: Value) -> int:
    """The size of the last axis if that is fixed, and else 1."""
    size = x.shape[-1] if x.has_rank and x.rank else 1
    return size if isinstance(size, int) and size else 1


class Channels:
    """The extremes and the energy of each channel, over all calls."""

    def __init__(self, x: Value) -> None:
        count = channel_count(x)
        self.low, self.high = np.full(count, np.inf), np.full(count, -np.inf)
        self.squares, self.rows = np.zeros(count), 0
        self._nonzero = np.zeros(count)
        self._peaks = np.zeros((_PARTS, count), np.float32)
        """The largest magnitudes in each of the consecutive parts of the data."""
        self._feeds_softmax = _may_feed_softmax(x)
        self.least_peak = np.inf
        """Of the rows' largest values, the smallest that is not a mask."""

    def add(self, arrays: Sequence[Array], call: int, calls: int) -> None:
        rows = joined([array.reshape(-1, len(self.low)) for array in arrays])
        if not rows.size:
            return
        pieces = min(-(-_PARTS // calls), len(rows))
        for index, piece in enumerate(np.array_split(rows, pieces)):
            low, high = _reduced(np.minimum, piece), _reduced(np.maximum, piece)
            self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
            part = (call * pieces + index) * _PARTS // (calls * pieces)
            self._peaks[part] = np.maximum(self._peaks[part], np.maximum(high, -low))
        self.squares += np.einsum("rc,rc->c", rows, rows)
        self.rows += len(rows)
        some = rows[:: len(rows) // _COUNTED_ROWS | 1]
        self._nonzero += np.count_nonzero(some, 0) * (len(rows) / len(some))
        for array in arrays if self._feeds_softmax else ():
            peaks = array.max(-1, initial=-np.inf)
            self.least_peak = float(np.min(peaks, where=peaks > MASKED, initial=self.least_peak))

    def rescale(self, factors: Array, shifts: Array | float = 0) -> None:
        """The energies leave out the shifts."""
        self.low, self.high = self.low * factors + shifts, self.high * factors + shifts
        self.squares *= factors**2

    def steadiness(self) -> Array:
        """For each channel, the share of its peak that it reaches in the data's other parts."""
        peaks = self._peaks[self._peaks.any(1)]
        largest = peaks.max(0, initial=1e-30)
        shares: Array = (peaks.sum(0) / largest - 1).clip(0) / max(len(peaks) - 1, 1)
        return shares

    @property
    def energies(self) -> Array:
        return self.squares / self.rows

    @property
    def activity(self) -> Array:
        """The share of each channel's values that rounding can change. Zero is always exact."""
        return self._nonzero / self.rows

    @property
    def range(self) -> tuple[float, float]:
        return float(self.low.min()), float(self.high.max())


def _reduced(extreme: np.ufunc, rows: Array) -> Array:
    """NumPy spends its time on starting each row, so narrow rows are first laid side by side."""
    together = _WIDE_ROW // rows.shape[1]
    if 1 < together < len(rows):
        whole = len(rows) - len(rows) % together
        partial = extreme.reduce(rows[:whole].reshape(whole // together, -1))
        rows = np.concatenate([partial.reshape(together, -1), rows[whole:]])
    found: Array = extreme.reduce(rows)
    return found


def _may_feed_softmax(x: Value) -> bool:
    return any(user.name == "tfl.softmax" for user in x.users)


class Histogram:
    """Of the values that rounding can change, clamped to a range that is known beforehand."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = min(low, 0), max(high, 0)
        self.total, self.calls = 0, 0
        self.counts = np.zeros(_BINS + 1)
        """Of only those that a chosen range could clamp."""
        self.centers = np.linspace(self.low, self.high, _BINS + 1)
        self.extremes = np.empty((2, 0))
        """The largest of the calls' greatest values, and of their negated least ones."""

    def add(self, arrays: Sequence[Array]) -> None:
        values = joined([array.reshape(-1) for array in arrays]).clip(self.low, self.high)
        if not values.size or self.low == self.high:
            return
        per_unit = _BINS / (self.high - self.low)
        is_outer = (values < self.low * LEAST_SHARE) | (values > self.high * LEAST_SHARE)
        bins = (values.compress(is_outer) * per_unit + (0.5 - self.low * per_unit)).astype(np.intp)
        self.counts += np.bincount(bins, minlength=_BINS + 1)
        self.total += int(np.count_nonzero(values != 0))
        ends = np.append(self.extremes, [[values.max()], [-values.min()]], 1)
        self.extremes = np.sort(ends, 1)[:, -_EXTREMES:]
        self.calls += 1


def joined(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
