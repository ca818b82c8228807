"""Chooses the basis in which dense layers read a tensor, so that rounding costs them least.

A few loud channels take up the range that all channels share. A scale for each channel moves their
loudness into the weights (Xiao et al., SmoothQuant), a shift moves their mean into the bias, and a
rotation spreads what is left over their neighbours (Ashkboos et al., QuaRot).
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.blockwise import BLOCK
from tflower.ir.constants import Constant
from tflower.ir.types import Array
from tflower.quantize.statistics import Channels

ROTATED = 32
"""So many neighbouring channels are mixed."""
SCALE, SHIFT, ROTATION = range(3)
"""The steps, in the order in which a tensor takes them."""

_SAMPLED_ROWS, _LOUD_ROWS, _SAMPLED_OUTPUTS = 192, 16, 192
_STRENGTHS = (0.5, 0.75, 1)
_WORK = (64, 64, 160)
"""Of each step as an op of its own: for each element, as long as so many of a layer's products."""
_FEWEST_PRODUCTS = 384
"""Beside a smaller layer, an op is still a small part of the whole model."""
_LEAST_PRICE = 1.03
_WEIGHT_NOISE = 0.5
"""The share of the weights' rounding noise that error-aware rounding leaves."""


@functools.cache
def rotation() -> Array:
    """Hadamard's matrix, with random signs so that no common mean ends up in one channel."""
    matrix: Array = np.ones((1, 1))
    while len(matrix) < ROTATED:
        matrix = np.kron(matrix, [[1, 1], [1, -1]])
    signs = np.random.RandomState(0).choice([-1, 1], (ROTATED, 1))
    return np.asarray(signs * matrix / ROTATED**0.5, np.float32)


def _rotated(rows: Array, matrix: Array) -> Array:
    product: Array = rows.reshape(-1, ROTATED) @ matrix
    return product.reshape(rows.shape)


class Basis(NamedTuple):
    """A tensor `x` becomes `x * scale + shift`, and is then rotated."""

    scale: Array | None = None
    shift: Array | None = None
    rotates: bool = False

    @property
    def steps(self) -> list[int]:
        taken = (self.scale is not None, self.shift is not None, self.rotates)
        return list(itertools.compress((SCALE, SHIFT, ROTATION), taken))

    def split(self, count: int) -> tuple[Basis, Basis]:
        """The first so many steps, and the rest."""
        own, none = tuple(self), tuple(Basis())
        return Basis._make(own[:count] + none[count:]), Basis._make(none[:count] + own[count:])

    def of_rows(self, rows: Array) -> Array:
        rows = rows if self.scale is None else rows * self.scale
        rows = rows if self.shift is None else rows + self.shift
        return _rotated(rows, rotation()) if self.rotates else rows

    def of_weights(self, weights: Array) -> Array:
        """Those that give the same products from the new tensor, but for `bias_gain`."""
        weights = weights if self.scale is None else weights / self.scale
        return _rotated(weights, rotation()) if self.rotates else weights

    def bias_gain(self, weights: Array) -> Array:
        assert self.shift is not None
        gain: Array = -weights @ (self.shift if self.scale is None else self.shift / self.scale)
        return gain


class Rows:
    """A fair sample of a tensor's rows, and its loudest ones. Neither grows with the feeds."""

    def __init__(self, width: int) -> None:
        self.fair = self.loud = np.empty((0, width), np.float32)
        self.low, self.high = np.full((2, width), [[np.inf], [-np.inf]], np.float32)
        self._lots: Array = np.empty(0)
        self._random = np.random.default_rng(0)

    def add(self, array: Array) -> None:
        if not len(rows := array.reshape(-1, len(self.low))):
            return
        self.low, self.high = np.minimum(self.low, rows.min(0)), np.maximum(self.high, rows.max(0))
        lots = np.append(self._lots, self._random.random(len(rows)))
        drawn = np.argsort(lots)[:_SAMPLED_ROWS]
        self.fair, self._lots = np.concatenate([self.fair, rows])[drawn], lots[drawn]
        rows = np.concatenate([self.loud, rows])
        self.loud = rows[np.argsort(np.abs(rows).max(1))[-_LOUD_ROWS:]]


class Reading(NamedTuple):
    """How the layers that read a tensor will round it and their weights."""

    activation_bits: int
    weight_bits: int
    has_one_range: bool
    """And not one for each row, found at run time."""
    has_bias: bool = True
    is_table: bool = False
    """The weights are also looked up as embeddings."""

    def price(self, steps: Sequence[int], folded: int, products: int) -> float:
        """By what factor these steps must lessen the noise. The first `folded` take no time.

        The layers compute so many `products` for each element. One range and 4 bits are chosen for
        economy, so time counts for more with them.
        """
        haste = 12 if self.has_one_range else 4 if self.weight_bits == 4 else 0.5
        work = sum(_WORK[step] for step in steps if step >= folded)
        return float(
            _LEAST_PRICE ** len(steps) * (1 + work / max(products, _FEWEST_PRODUCTS)) ** haste
        )


class Offer(NamedTuple):
    """What the ops that make a tensor allow."""

    folded: int
    """How many steps their constants can take in."""
    may_rotate: bool
    ready: Basis | None
    """One in which they compute the tensor on the way, as a norm does before its gain and bias."""


def best_basis(seen: Rows, weights: Sequence[Constant], reading: Reading, offer: Offer) -> Basis:
    """For the layers with these weights, which all read one tensor."""
    outputs = sum(each.shape[0] for each in weights)
    stride = -(-outputs // _SAMPLED_OUTPUTS)
    judge = _Judge(seen, np.concatenate([x.array()[::stride].copy() for x in weights]), reading)
    rotations = [False, True] if offer.may_rotate and not len(seen.low) % ROTATED else [False]
    bases = [(basis, offer.folded) for basis in judge.candidates()]
    bases += [(offer.ready, ROTATION)] if offer.ready else []
    choices = [(x._replace(rotates=each), folded) for x, folded in bases for each in rotations]
    costs = [judge.noise(x) * reading.price(x.steps, folded, outputs) for x, folded in choices]
    return choices[np.nan_to_num(costs, nan=np.inf).argmin()][0]


def level_basis(seen: Channels, reading: Reading, inputs: int, may_shift: bool) -> Basis:
    """For the result of a layer with so many inputs, which is rounded and then changed back."""
    choices = [Basis()]
    for middle in [None, (seen.low + seen.high) / 2][: 1 + may_shift]:
        centre = 0 if middle is None else middle
        scale = 1 / _levelled(np.maximum(seen.high - centre, centre - seen.low))
        choices.append(Basis(scale, None if middle is None else -middle * scale))

    def cost(basis: Basis) -> float:
        span = np.ptp(np.append(basis.of_rows(np.stack([seen.low, seen.high])), 0))
        loss = 1 if basis.scale is None else np.mean(basis.scale**-2)
        return float(span**2 * loss * reading.price(basis.steps, 0, inputs))

    return min(choices, key=cost)


def _levelled(sizes: Array) -> Array:
    """About 1. A channel that was quiet in calibration may not always be, so none is far below."""
    usual = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1
    levelled: Array = np.maximum(sizes / usual, 0.75)
    return levelled


class _Judge:
    def __init__(self, seen: Rows, weights: Array, reading: Reading) -> None:
        self._seen, self._weights, self._reading = seen, weights, reading
        results = seen.fair @ weights.T
        results -= np.median(results, 0)
        energies = results.var(1)
        # A token that is far louder than the rest is scaled down by the next norm, noise and all.
        usual = np.quantile(energies, 0.9)
        self._shares = (usual / np.maximum(energies, usual)) if usual else np.ones(len(energies))
        self._shares /= len(energies)
        self._signal = len(weights) * float(self._shares @ energies) or 1.0
        self._mean = (self._shares @ seen.fair / self._shares.sum()).astype(np.float32)

    def candidates(self) -> Iterator[Basis]:
        seen, gains = self._seen, _levelled(np.sqrt(np.square(self._weights).mean(0)))
        for centre in (None, self._mean):
            middle = 0 if centre is None else centre
            peaks = np.maximum(seen.high - middle, middle - seen.low)
            spreads = np.sqrt(self._shares @ np.square(seen.fair - middle))
            yield Basis(None, None if centre is None else -centre)
            for sizes, strength in itertools.product((peaks, spreads), _STRENGTHS):
                scale = (gains ** (1 - strength) / _levelled(sizes) ** strength).astype(np.float32)
                yield Basis(scale, None if centre is None else -centre * scale)

    def noise(self, basis: Basis) -> float:
        """What rounding would add to the layers' results, as a share of them."""
        reading, rows = self._reading, basis.of_rows(self._seen.fair)
        weights = basis.of_weights(self._weights)
        if reading.has_one_range:
            spans = np.full(len(rows), np.ptp(np.append(rows, basis.of_rows(self._seen.loud))))
        else:
            spans = rows.max(1, initial=0) - rows.min(1, initial=0)
        noise = (
            self._shares @ np.square(spans / 2**reading.activation_bits) * np.vdot(weights, weights)
        )
        steps = self._squared_steps(weights)
        rows = rows - basis.of_rows(self._mean) if reading.has_bias else rows
        noise += _WEIGHT_NOISE * steps @ (self._shares @ np.square(rows))
        share = noise / self._signal
        if reading.is_table:
            share += np.sum(steps * (1 if basis.scale is None else basis.scale**2)) / np.vdot(
                self._weights, self._weights
            )
        return float(share) / 12

    def _squared_steps(self, weights: Array) -> Array:
        """For each column, summed over the rows."""
        bits, width = self._reading.weight_bits, weights.shape[1]
        in_blocks = bits == 4 and not self._reading.has_one_range and not width % BLOCK
        block = BLOCK if in_blocks else width
        peaks = np.abs(weights).reshape(len(weights), -1, block).max(2)
        return np.repeat(np.square(peaks / 2 ** (bits - 1)).sum(0), block)
