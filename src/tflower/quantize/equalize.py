"""Cross-layer equalization: enlarges the quiet channels of a tensor, which has one scale for all.

The layers that make the tensor gain a factor for each channel, which their own per-channel scales
absorb. The layers that read it lose that factor, which costs their weights some precision.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, has_bias
from tflower.backends.tflite.integers.rules import INTEGER_LAYERS
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.quantize.groups import components
from tflower.quantize.modules import is_computed_float
from tflower.quantize.statistics import Channels, channel_count

_STRENGTHS = (0, 0.25, 0.5, 0.75)
"""Powers of the room that a channel has. None is 1, which would leave none for unseen values."""
_MOST_ROOM = 8
_WEIGHT_NOISE = 0.5
"""The share of the weights' rounding noise that error-aware rounding leaves."""

_ALWAYS_KEEP_CHANNELS = {
    "tfl.abs", "tfl.average_pool_2d", "tfl.batch_to_space_nd", "tfl.expand_dims", "tfl.leaky_relu",
    "tfl.max_pool_2d", "tfl.prelu", "tfl.relu", "tfl.relu6", "tfl.reshape", "tfl.resize_bilinear",
    "tfl.resize_nearest_neighbor", "tfl.space_to_batch_nd", "tfl.squeeze",
}  # fmt: skip
_REDUCTIONS = ("tfl.mean", "tfl.reduce_max", "tfl.reduce_min", "tfl.sum")


def equalize(
    module: Op, seen: Mapping[Value, Channels], untouched: Collection[Op], weight_bits: int
) -> None:
    """Changes weights in place, and `seen` to match.

    No channel is taken beyond its tensor's range, so a ReLU6 clamps nothing that it did not.
    """
    ops = [op for op in module.walk() if op not in untouched]
    passes = {op: inputs for op in ops if (inputs := _scaled_inputs(op))}
    layers = _own_layers(module) - set(untouched)
    values = [x for op in module.walk() for x in (*op.operands, *op.results)]
    pairs = [(x, op.result) for op, inputs in passes.items() for x in inputs]
    for members in components(filter(is_computed_float, values), pairs):
        uses = [(x, user) for x in members for user in x.users if user.name != "tfl.shape"]
        readers = [user for x, user in uses if x not in passes.get(user, ())]
        makers = [x.op for x in members if x.op not in passes]
        period = math.gcd(*map(channel_count, members))
        if period == 1 or not readers or not layers.issuperset([*readers, *makers]):
            continue
        if all(x in seen for x in members) and all(map(_reads_whole_rows, readers)):
            factors = _best_factors(members, readers, seen, period, weight_bits)
            _apply(factors, members, readers, seen)


def _own_layers(module: Op) -> set[Op]:
    """Those whose weights no other layer shares."""
    layers = [op for op in module.walk() if op.name in INTEGER_LAYERS]
    weights = {op: value.key for op in layers if (value := op.operands[WEIGHTS].constant)}
    counts = Counter(weights.values())
    return {
        op
        for op, key in weights.items()
        if counts[key] == 1
        and sum(map(is_computed_float, op.operands)) == 1
        and op.operands[WEIGHTS].dtype.is_float
        and _scales_through(op)
    }


def _scales_through(op: Op) -> bool:
    return op.attrs.get(ACTIVATION, "NONE") in ("NONE", "RELU", "RELU6")


def _reads_whole_rows(layer: Op) -> bool:
    """Each column of its weights meets one channel."""
    channels = channel_count(layer.operands[LAYERS[layer.name].x])
    columns = layer.operands[WEIGHTS].size_of(-1)
    return columns % channels == 0 and (columns == channels or layer.name != "tfl.conv_2d")


def _scaled_inputs(op: Op) -> list[Value]:
    """Those that pass a factor, if they all have it on one channel, to that of the result."""
    inputs = list(filter(is_computed_float, op.operands))
    try:
        return inputs if inputs and _scales_through(op) and _keeps_channels(op, inputs) else []
    except Unknown:
        return []


def _keeps_channels(op: Op, inputs: Sequence[Value]) -> bool:
    if op.name in _ALWAYS_KEEP_CHANNELS:
        return inputs == op.operands[:1]
    if op.name in _REDUCTIONS:
        return inputs[0].rank - 1 not in [axis % inputs[0].rank for axis in op.operands[1].ints()]
    match op.name:
        case "tfl.add" | "tfl.sub" | "tfl.maximum" | "tfl.minimum" | "tfl.concatenation":
            is_linear = len(inputs) == len(op.operands)
        case "tfl.mul":
            is_linear = len(inputs) == 1
        case "tfl.pad" | "tfl.mirror_pad":
            is_linear = True
        case "tfl.transpose":
            is_linear = op.operands[1].ints()[-1:] == [op.result.rank - 1]
        case _:
            return False
    return is_linear and all(channel_count(x) == channel_count(op.result) for x in inputs)


def _best_factors(
    members: Sequence[Value],
    readers: Sequence[Op],
    seen: Mapping[Value, Channels],
    period: int,
    weight_bits: int,
) -> Array:
    rooms = [_room(seen[x]).reshape(-1, period).min(0) for x in members]
    candidates = [np.min(rooms, 0) ** strength for strength in _STRENGTHS]
    costs = np.sum([list(_noise(layer, candidates, seen, weight_bits)) for layer in readers], 0)
    best: Array = candidates[int(np.argmin(costs))]
    return best


def _room(seen: Channels) -> Array:
    """By how much each channel could grow within the tensor's range."""
    low, high = seen.range
    if not math.isfinite(high - low) or low == high:
        return np.ones(len(seen.low))
    shares = [ends / end for ends, end in ((-seen.low, -low), (seen.high, high)) if end > 0]
    room: Array = 1 / np.max(shares, 0).clip(1 / _MOST_ROOM, 1)
    return room


def _noise(
    layer: Op, candidates: Sequence[Array], seen: Mapping[Value, Channels], weight_bits: int
) -> Iterator[float]:
    """What rounding the layer's input and its weights would add to its result, for each."""
    x = seen[layer.operands[LAYERS[layer.name].x]]
    weights = np.abs(layer.operands[WEIGHTS].array())
    is_depthwise = layer.name == "tfl.depthwise_conv_2d"
    taps = weights.reshape(len(weights), -1, weights.shape[-1])
    gains, largest = np.einsum("otc,otc->c", taps, taps), taps.max(1)
    low, high = x.range
    input_noise = ((max(high, 0) - min(low, 0)) / 255) ** 2
    energies = _per_column(x.squares / x.rows, layer)
    for factors in (_per_column(candidate, layer) for candidate in candidates):
        noise = input_noise * np.sum(gains / factors**2)
        if not is_depthwise:
            steps = (largest / factors).max(1) / (2 ** (weight_bits - 1) - 1)
            noise += _WEIGHT_NOISE * taps.shape[1] * np.sum(steps**2) * (energies @ factors**2)
        yield float(noise)


def _per_column(values: Array, layer: Op) -> Array:
    """From one for each channel of the layer's input, to one for each column of its weights."""
    columns = layer.operands[WEIGHTS].size_of(-1)
    if layer.name != "tfl.depthwise_conv_2d":
        return np.resize(values, columns)
    channels = channel_count(layer.operands[0])
    return np.repeat(np.resize(values, channels), columns // channels)


def _apply(
    factors: Array, members: Sequence[Value], readers: Sequence[Op], seen: Mapping[Value, Channels]
) -> None:
    if (factors == 1).all():
        return
    for layer in readers:
        _multiply(layer, WEIGHTS, 1 / _per_column(factors, layer), axis=-1)
    for x in members:
        seen[x].rescale(own := np.resize(factors, channel_count(x)))
        if x.op and x.op.name in LAYERS:
            _multiply(x.op, WEIGHTS, own, LAYERS[x.op.name].output_axis)
            if has_bias(x.op):
                _multiply(x.op, LAYERS[x.op.name].bias, own, axis=0)


def _multiply(layer: Op, index: int, factors: Array, axis: int) -> None:
    old = layer.operands[index].constant
    assert old is not None
    shape = [-1 if i == axis % len(old.shape) else 1 for i in range(len(old.shape))]
    factors = factors.astype(np.float32).reshape(shape)
    new = Constant(old.type, lambda: old.array() * factors, steps=old.steps + 1)
    layer.set_operand(index, TflBuilder.preceding(layer).const(new))
