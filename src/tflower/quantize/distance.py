"""How far a quantized tensor is from the float one, and when that makes it noise."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tflower.ir.types import Array
from tflower.quantize.reports import ErrorReport
from tflower.verify.distance import WEAKEST_MASK, is_exact_kind, relative_error

_NOISE_SHARE = 0.1
"""10 dB."""
_DIFFERING_SHARE = 0.5
_MOST_DECIBELS = 150.0
"""Beyond float32's own precision. JSON has no infinity."""
_QUIETEST = 1e-3
"""Of an output's energy. One rounding to 8 bits may drown a part that is fainter than this."""
_SHORTEST_ROW = 16
_FEWEST_RARE, _LEAST_RARE_SHARE = 16, 0.02
"""Among fewer integers than this, a few near-ties would pass for noise."""
_MASK_DEPTH = 10


@dataclass
class Distance:
    """Of one tensor, over several calls."""

    error: float = 0
    """As verification's, in the worst call. For integers, the share of them that differ."""
    signal: float = 0
    noise: float = 0
    differing: int = 0
    compared: int = 0

    def add(self, found: Array, expected: Array) -> None:
        if expected.dtype == np.uint8:  # Pixels, for which to be one off is not to be wrong.
            found, expected = found.astype(np.float32), expected.astype(np.float32)
        if found.shape != expected.shape:
            self.error = self.noise = math.inf
        elif is_exact_kind(expected):
            self._add_integers(found, expected)
        else:
            self.error = max(self.error, relative_error(found, expected))
            with np.errstate(all="ignore"):
                self._add_floats(found, expected)

    def _add_integers(self, found: Array, expected: Array) -> None:
        self.differing += int(np.count_nonzero(found != expected))
        self.compared += expected.size
        if self.error < math.inf:
            self.error = self.differing / max(self.compared, 1)

    def _add_floats(self, found: Array, expected: Array) -> None:
        finite = np.isfinite(expected)
        self.signal += _energy(expected[finite])
        self.noise += _energy(found[finite] - expected[finite])

    @property
    def noise_share(self) -> float:
        return self.error if self.compared else _share(self.noise, self.signal)

    @property
    def decibels(self) -> float | None:
        """The signal-to-noise ratio. Integers have none."""
        if self.compared:
            return None
        ratio = -10 * math.log10(share) if (share := self.noise_share) else math.inf
        return round(min(max(ratio, -_MOST_DECIBELS), _MOST_DECIBELS), 1)

    def to_json(self) -> ErrorReport:
        return {"error": self.error if self.error < math.inf else None, "snr_db": self.decibels}


@dataclass
class OutputDistance(Distance):
    """Lets nothing large hide the noise: a mask, an offset, a loud call or a common class."""

    _calls: list[tuple[float, float]] = field(default_factory=list)
    """The noise and the signal of each."""
    _noise_in_offsets: float = 0
    _signal_in_offsets: float = 0
    _counts: Counter[Any] = field(default_factory=Counter)

    def _add_integers(self, found: Array, expected: Array) -> None:
        super()._add_integers(found, expected)
        values, counts = np.unique(expected, return_counts=True)
        self._counts.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    def _add_floats(self, found: Array, expected: Array) -> None:
        if not (finite := np.isfinite(expected)).all():
            if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
                self.noise = math.inf
            found, expected = np.where(finite, found, 0), np.where(finite, expected, 0)
        wide = np.result_type(expected.dtype, np.float32)
        found, expected = found.astype(wide, copy=False), expected.astype(wide, copy=False)
        difference = found - expected
        if expected.dtype.kind == "f":
            difference, expected = _without_masks(found, difference, expected)
        noise, signal = _energy(difference), _energy(expected)
        self._calls.append((noise, signal))
        self.noise, self.signal = self.noise + noise, self.signal + signal
        if expected.ndim and (length := expected.shape[-1]) >= _SHORTEST_ROW:
            wide = np.result_type(wide, np.float64)
            self._noise_in_offsets += length * _energy(difference.mean(-1, wide))
            self._signal_in_offsets += length * _energy(expected.mean(-1, wide))

    @property
    def noise_share(self) -> float:
        """The worst of: in all; about each row's mean, as logits are read; in the median call."""
        whole = super().noise_share
        if self.compared or whole in (0, math.inf):
            return whole
        faintest = _QUIETEST * self.signal
        centred = _share(
            self.noise - self._noise_in_offsets,
            max(self.signal - self._signal_in_offsets, faintest),
        )
        usual = statistics.median_low(
            _share(noise, max(signal, faintest / len(self._calls))) for noise, signal in self._calls
        )
        return max(whole, centred, usual)

    @property
    def ruin(self) -> float:
        """Above 1, the output is noise."""
        if not self.compared or self.error == math.inf:
            return self.noise_share / _NOISE_SHARE
        # Always to give the commonest value would be wrong only in the others.
        rare = self.compared - max(self._counts.values())
        rare = max(rare, _FEWEST_RARE, math.ceil(_LEAST_RARE_SHARE * self.compared))
        return self.differing / min(rare, self.compared) / _DIFFERING_SHARE

    @property
    def may_be_chance(self) -> bool:
        """So few integers could agree, or differ, by luck."""
        return 0 < self.compared < _FEWEST_RARE


def _without_masks(found: Array, difference: Array, expected: Array) -> tuple[Array, Array]:
    """A masked logit is no signal, and is right as long as it stays far below the others."""
    if expected.min(initial=0) > WEAKEST_MASK or (masked := expected <= WEAKEST_MASK).all():
        return difference, expected
    rest = np.where(masked, 0, expected)
    floor = -_MASK_DEPTH * np.abs(rest).max()
    if not floor or expected[masked].max() > floor:
        return difference, expected
    return np.where(masked, np.maximum(found - floor, 0), difference), rest


def _share(noise: float, signal: float) -> float:
    share = noise / signal if signal else math.inf if noise else 0
    return math.inf if math.isnan(share) else share


def _energy(values: Array) -> float:
    """One product is many times faster, unless float32 has too little range for it."""
    if values.dtype == np.float32 and 1e-20 < (energy := float(np.vdot(values, values))) < math.inf:
        return energy
    return float(np.square(np.abs(values), dtype=np.float64).sum())
