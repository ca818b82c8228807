"""Cross-layer equalization: enlarges the quiet channels of a tensor, which has one scale for all.

The layers that make a channel gain a factor, which their own per-channel scales absorb. The layers
that read it lose that factor, which costs their weights some precision. All factors are chosen
together, for the least noise from rounding both.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, has_bias
from tflower.backends.tflite.speedups.convolutions import channel_wise
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.quantize.bases import Reading
from tflower.quantize.groups import only_moves
from tflower.quantize.lanes import Lanes, input_of, per_column
from tflower.quantize.modules import DEPTHWISE
from tflower.quantize.ranges import closing_points
from tflower.quantize.statistics import Channels

_POWER = 8
"""A norm of this order stands for the maximum, so that every channel near the end counts."""
_ROUNDS = 16
_LARGEST_FACTOR = 512
_SAMPLED_OUTPUTS = 64
_WEIGHT_NOISE = 0.5
"""The share of the weights' rounding noise that error-aware rounding leaves."""
_UNSTEADY = 0.35
"""The extremes of a channel that is no steadier than this say nothing of other inputs."""
_URGENT_DECIBELS = (28, 38)
"""From where rounding an input harms a layer more than any clamping, to where it hardly does."""
_WORTH_A_LAYER = 0.01
"""The least noise that a layer in front of a swish's sigmoid must save."""
_TINY = 1e-30


class _Rounding(NamedTuple):
    """Of one tensor, or of one layer's weights. Its noise is squared steps times harms."""

    lanes: Array
    steps: Array
    """For each set of values that share a step: the step that each lane alone would need."""
    harms: Array
    """What a unit of noise in each lane costs."""
    is_shrunk: bool
    """A lane's factor divides these values, as it does the weights that read it."""

    def _scaled(self, factors: Array) -> tuple[Array, Array]:
        own = factors[self.lanes] ** (-1 if self.is_shrunk else 1)
        return self.steps * own, self.harms / own**2

    def noise(self, factors: Array) -> float:
        steps, harms = self._scaled(factors)
        return float(np.square(steps.max(1)).sum() * harms.sum() / 12)

    def pulls(self, factors: Array) -> tuple[Array, Array]:
        """The noise that each lane's growth would save, and the noise that it would add."""
        steps, harms = self._scaled(factors)
        largest = steps.max(1) + _TINY
        powers = (steps / largest[:, None]) ** _POWER
        sums = powers.sum(1).clip(1)
        squares = largest**2 * sums ** (2 / _POWER)
        finer, coarser = squares.sum() * harms, harms.sum() * (squares / sums) @ powers
        return (coarser, finer) if self.is_shrunk else (finer, coarser)


def equalize(
    module: Op, seen: dict[Value, Channels], untouched: Collection[Op], reading: Reading
) -> list[Op]:
    """Changes weights in place, and `seen` to match. Returns the layers that it adds."""
    lanes = Lanes(module, untouched)
    if not any(lanes.is_free[lanes.of[layer.result]].any() for layer in lanes.layers):
        return []
    known = {x: seen[x] for x in lanes.of if x in seen and np.isfinite(seen[x].squares).all()}
    noise = _Noise(lanes, known, reading)
    least, most = _limits(lanes, noise.reaches)
    roundings = [x for x in noise.roundings if (least < most)[x.lanes].any()]
    if not roundings:
        return []
    factors = _best_factors(roundings, least, most)
    swishes = {op: lanes.of[op.operands[0]] for op in lanes.sigmoids}
    if idle := [own for own in swishes.values() if not _pays(own, factors, roundings)]:
        least[np.concatenate(idle)] = most[np.concatenate(idle)] = 1
        factors = _best_factors(roundings, least, most)
    added = [_undo(op, factors[own], seen) for op, own in swishes.items() if any(factors[own] != 1)]
    for layer in lanes.layers:
        read = per_column(lanes.of[input_of(layer)], layer)
        _rescale(layer, factors[read], factors[lanes.of[layer.result]])
    for x in lanes.of.keys() & seen.keys():
        seen[x].rescale(factors[lanes.of[x]])
    return added


def _best_factors(roundings: Sequence[_Rounding], least: Array, most: Array) -> Array:
    factors, places = np.ones(len(least)), np.concatenate([x.lanes for x in roundings])
    for _ in range(_ROUNDS):
        pulls = np.nan_to_num(np.concatenate([x.pulls(factors) for x in roundings], 1), posinf=0)
        up, down = (np.bincount(places, side, len(factors)) + _TINY for side in pulls)
        factors = (factors * (up / down) ** (0.5 / _POWER)).clip(least, most)
    return factors


def _pays(own: Array, factors: Array, roundings: Sequence[_Rounding]) -> bool:
    """Whether the factors of these lanes are worth the time of one more layer."""
    without = factors.copy()
    without[own] = 1
    changed = (x for x in roundings if (without[x.lanes] != factors[x.lanes]).any())
    return sum(x.noise(without) - x.noise(factors) for x in changed) > _WORTH_A_LAYER


def _undo(sigmoid: Op, factors: Array, seen: dict[Value, Channels]) -> Op:
    """Before: logistic(%x)
    After:  logistic(depthwise(%x, 1 / factors))
    """
    [x], slopes = sigmoid.operands, (1 / factors).astype(np.float32)
    y = channel_wise(TflBuilder.preceding(sigmoid), x, slopes, 0 * slopes, x.tensor_type)
    sigmoid.set_operand(0, y)
    seen[y] = copy.deepcopy(seen[x])
    assert y.op is not None
    return y.op


def _limits(lanes: Lanes, reaches: Mapping[Value, Array]) -> tuple[Array, Array]:
    """Of each lane's factor. No channel of a ReLU6 shrinks, or grows beyond its tensor's range."""
    most = np.where(lanes.is_free, _LARGEST_FACTOR, 1.0)
    least = 1 / most
    for x, own in lanes.of.items():
        if x not in reaches:
            least[own] = most[own] = 1
        elif x.op and (x.op.name == "tfl.relu6" or x.op.attrs.get(ACTIVATION) == "RELU6"):
            least[own], highs = 1, reaches[x][0]
            np.minimum.at(most, own, highs.max() / highs)
    return least, most


class _Noise:
    """It is counted as a share of what the next layer makes of the tensor."""

    def __init__(self, lanes: Lanes, seen: Mapping[Value, Channels], reading: Reading) -> None:
        self._lanes, self._seen, self._reading = lanes, seen, reading
        self._harms = np.zeros(len(lanes.is_free))
        self._urgency = np.zeros(len(lanes.is_free))
        """From 0 to 1: how far the harm of rounding a lane outweighs the risk of clamping it."""
        self.roundings: list[_Rounding] = []
        for x in filter(seen.__contains__, dict.fromkeys(lanes.ends)):
            np.add.at(self._harms, lanes.of[x], 1 / (seen[x].energies.sum() + _TINY))
        for layer in reversed(lanes.layers):
            if input_of(layer) in seen and layer.result in seen:
                self._add_layer(layer)
        self.reaches = {x: self._reach(x) for x in seen}
        for x in (x for x in seen if not all(map(only_moves, x.users))):
            sides = self.reaches[x].max(1)
            steps = self.reaches[x] * sides.sum() / np.hypot(*sides) / 2**reading.activation_bits
            harms = self._harms[lanes.of[x]]
            self.roundings.append(_Rounding(lanes.of[x], steps, harms, is_shrunk=False))

    def _add_layer(self, layer: Op) -> None:
        """Those that read its result have been added."""
        x, y = self._seen[input_of(layer)], self._seen[layer.result]
        read = per_column(self._lanes.of[input_of(layer)], layer)
        later, energies = self._harms[self._lanes.of[layer.result]], per_column(x.energies, layer)
        weights = np.abs(layer.operands[WEIGHTS].array())
        taps = weights.reshape(len(weights), -1, weights.shape[-1])
        squares = np.einsum("otc,otc->oc", taps, taps)
        costs = np.stack([later, later * y.activity])
        gains, live_gains = costs * squares if layer.name == DEPTHWISE else costs @ squares
        if not 0 < (signal := gains @ energies) < np.inf:
            return
        np.add.at(self._harms, read, gains / signal)
        step = np.ptp([0, *x.range]) / 2**self._reading.activation_bits
        noise = step**2 / 12 * live_gains @ per_column(x.activity, layer)
        decibels = 10 * np.log10((later @ y.energies + _TINY) / (noise + _TINY))
        np.maximum.at(self._urgency, read, np.interp(decibels, _URGENT_DECIBELS, (1, 0)))
        if layer.name != DEPTHWISE:
            some = slice(None, None, -(-len(taps) // _SAMPLED_OUTPUTS))
            shares = later[some] * len(later) / len(later[some])
            levels = 2 ** (self._reading.weight_bits - 1)
            steps = taps[some].max(1) * np.sqrt(shares)[:, None] / levels
            harms = _WEIGHT_NOISE * taps.shape[1] * energies / signal
            self.roundings.append(_Rounding(read, steps, harms, is_shrunk=True))

    def _reach(self, x: Value) -> Array:
        """How far each channel may go on other inputs, upwards and downwards.

        A channel that is loud in only some of the data answers to something rare. Those of its
        tensor that seem quiet may then be as loud as any, on inputs that calibration did not show.
        """
        seen, floor = self._seen[x], closing_points(x, self._reading.activation_bits)
        ends = np.stack([seen.high, -np.maximum(seen.low, floor)]).clip(0)
        steadiness = seen.steadiness()
        usual = np.median(steadiness[steadiness > 0]) if steadiness.any() else 0
        trust = np.interp(np.minimum(steadiness, usual), (_UNSTEADY, 1), (0, 1))
        trust = np.maximum(trust, self._urgency[self._lanes.of[x]])
        largest = ends.max(1, keepdims=True) + _TINY
        reach: Array = largest * (ends / largest).clip(1 / _LARGEST_FACTOR) ** trust
        return reach


def _rescale(layer: Op, inputs: Array, outputs: Array) -> None:
    if (inputs == 1).all() and (outputs == 1).all():
        return
    weights, positions = layer.operands[WEIGHTS], LAYERS[layer.name]
    rows = outputs.reshape([-1 if i == positions.output_axis else 1 for i in range(weights.rank)])
    _multiply(layer, WEIGHTS, rows, 1 / inputs)
    if has_bias(layer):
        _multiply(layer, positions.bias, outputs, np.ones(1))


def _multiply(layer: Op, index: int, first: Array, second: Array) -> None:
    old = layer.operands[index].constant
    assert old is not None
    first, second = first.astype(np.float32), second.astype(np.float32)
    new = Constant(old.type, lambda: old.array() * first * second, steps=old.steps + 1)
    layer.set_operand(index, TflBuilder.preceding(layer).const(new))
