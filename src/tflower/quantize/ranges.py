"""Chooses the range of each group of tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from tflower.backends.tflite.fuse.layers import WEIGHTS, bias_of
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.rules import RULES
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.symbols import RETURN
from tflower.ir.types import Array, QuantizedType
from tflower.quantize.groups import Group, only_returns
from tflower.quantize.lanes import is_swish_gate
from tflower.quantize.modules import DEPTHWISE, TABLES, activation_bits, integers_behind
from tflower.quantize.statistics import LEAST_SHARE, Channels, Histogram

_CANDIDATES = np.geomspace(LEAST_SHARE, 1.5, 64)
"""For each end of a range, as multiples of the extreme that was seen."""
_HEADROOM_OF_16_BITS = 1.5
"""With so many steps, a wider range costs little, and clamps fewer of the values yet unseen."""
_FINEST_MEAN = 32


def _reach(bits: int) -> float:
    """e to the minus this is well under half a step."""
    return (bits + 1.5) * math.log(2)


def closing_points(x: Value, bits: int) -> Array | float:
    """For each channel of a swish's input, the value below which its gate is shut."""
    gates = [user for user in x.users if user.name in (DEPTHWISE, "tfl.logistic")]
    if len(gates) != 1 or len(gates[0].result.uses) != 1:
        return -math.inf
    [first], [following] = gates, gates[0].result.users
    gate = following if first.name == DEPTHWISE and following.name == "tfl.logistic" else first
    if not is_swish_gate(gate, x):
        return -math.inf
    shut = -_reach(bits) if gate.name == "tfl.logistic" else 0
    if first.name != DEPTHWISE:
        return shut
    with suppress(Unknown):
        is_pointwise = first.operands[WEIGHTS].shape == (1, 1, 1, x.shape[-1])
        activation = "RELU6" if gate is first else "NONE"
        if first.attrs[ACTIVATION] == activation and is_pointwise and gate.result.shape == x.shape:
            slopes = first.operands[WEIGHTS].array().reshape(-1)
            if (slopes > 0).all():
                points: Array = (shut - bias_of(first)) / slopes
                return points
    return -math.inf


def _limits(reader: Op, seen: Channels, bits: int) -> tuple[float, float]:
    """Beyond these, an input changes the reader's rounded result no more."""
    reach = _reach(bits)
    match reader.name:
        case "tfl.logistic":
            return -reach, reach
        case "tfl.tanh":
            return -reach / 2, reach / 2
        case "tfl.softmax" if seen.least_peak < math.inf and reader.attrs["beta"] > 0:
            # Many small terms add up in the denominator.
            depth = (reach + math.log(len(seen.low))) / reader.attrs["beta"]
            return seen.least_peak - depth, math.inf
        case "tfl.hard_swish":
            return -3, math.inf
        case "tfl.elu" | "tfl.gelu":
            return -reach, math.inf
    return -math.inf, math.inf


def read_ranges(
    group: Group, seen: Mapping[Value, Channels], bits: int
) -> dict[Value, tuple[float, float]]:
    """For each member that is read, the part of what was seen that matters."""
    ranges: dict[Value, tuple[float, float]] = {}
    for reader, index in group.sinks:
        if (x := reader.operands[index]) in seen:
            least = np.maximum(seen[x].low, closing_points(x, bits)).min()
            low, high = np.clip((least, seen[x].range[1]), *_limits(reader, seen[x], bits))
            earlier = ranges.get(x, (0, 0))
            ranges[x] = float(np.minimum(low, earlier[0])), float(np.maximum(high, earlier[1]))
    return ranges or {x: seen[x].range for x in group.members if x in seen}


def whole_range(group: Group, seen: Mapping[Value, Channels], bits: int) -> Array | None:
    """None if calibration never saw the group."""
    if not (ends := list(read_ranges(group, seen, bits).values())):
        return None
    ends += [(table.min(initial=0), table.max(initial=0)) for table in _tables(group)]
    # A mean that is finer than this holds only the rounding noise of its input.
    averaged = (op.operands[0] for x in group.members if (op := x.producer("tfl.mean")))
    ends += [
        (low / _FINEST_MEAN, high / _FINEST_MEAN)
        for low, high in (seen[x].range for x in averaged if x in seen)
    ]
    return np.array([np.min(ends, initial=0), np.max(ends, initial=0)])


def _tables(group: Group) -> Iterator[Array]:
    """Any row of an embedding may be read, not just those that calibration read."""
    for link in group.links:
        if link.op and link.op.name in TABLES and link.op.operands[0].constant is not None:
            yield link.op.operands[0].array()


def _given_scheme(x: Value, bits: int) -> QuantizedType | None:
    if (stored := integers_behind(x)) and activation_bits(stored) == bits:
        return schemes.with_sign(schemes.scheme_of(stored), True)
    return RULES[x.op.name].fixed.get(bits) if x.op and x.op.name in RULES else None


def _imposed_scheme(group: Group, ends: Array, bits: int) -> QuantizedType | None:
    """The type that a kernel or the model itself gives the group, which saves rescaling."""
    linked = group.linked
    given = {_given_scheme(x, bits) for x in group.members if x not in linked}
    if len(given) == 1 and (scheme := given.pop()):
        low, high = schemes.bounds(scheme)
        if not group.links or (ends[0] >= low and ends[1] <= high + scheme.scales[0]):
            return scheme
    readers = [reader for reader, _ in group.sinks]
    if len(readers) == 1 and readers[0].name == "tfl.quantize":
        marked = schemes.scheme_of(readers[0].result)
        return schemes.with_sign(marked, True) if marked.bits == bits else None
    return None


def choose_scheme(
    group: Group, ends: Array, histograms: Mapping[Value, Histogram], bits: int
) -> QuantizedType:
    if imposed := _imposed_scheme(group, ends, bits):
        return imposed
    if not ends.any():
        return schemes.covering(-1, 1, bits)
    if bits == 16:
        return schemes.covering(0, np.abs(ends).max() * _HEADROOM_OF_16_BITS, bits)
    found = [histograms[x] for x in group.members if x in histograms and histograms[x].calls]
    if not found or any(x.block and x.block.terminator.name == RETURN for x in group.members):
        # An input often lies on a grid that its extremes reveal, as pixels do.
        return schemes.covering(*ends)
    # An output's extremes are often what it is read for.
    is_output = any(only_returns(reader) for reader, _ in group.sinks)
    may_shrink = not is_output and next(_tables(group), None) is None
    multiples = np.append(1, _CANDIDATES[may_shrink | (_CANDIDATES > 1)])
    return schemes.covering(*_least_error(found, ends, multiples))


def _least_error(
    histograms: Sequence[Histogram], ends: Array, multiples: Array
) -> tuple[float, float]:
    """Weighs the rounding of all values against the clamping of a few, seen or still to come."""
    lows, highs = np.outer(ends, multiples)
    steps = (highs - lows[:, None]) / schemes.STEPS
    errors = np.zeros_like(steps)
    for histogram in histograms:
        errors += histogram.total * steps**2 / 12
        errors += _clamping_error(histogram, highs, side=0)
        errors += _clamping_error(histogram, -lows, side=1)[:, None]
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[low]), float(highs[high])


def _clamping_error(histogram: Histogram, ends: Array, side: int) -> Array:
    beyond = np.maximum(histogram.centers * (1 - 2 * side) - ends[:, None], 0)
    error: Array = beyond**2 @ histogram.counts
    # As many calls again would bring a new extreme. Its tail is taken to be exponential, and the
    # gaps between the largest extremes so far tell how long.
    extremes = histogram.extremes[side]
    if len(extremes) > 1 and (tail := np.mean(extremes[1:] - extremes[0])) > 0:
        gaps = ends - extremes[-1]
        unseen = 2 * tail**2 * np.exp(-np.maximum(gaps, 0) / tail) - 2 * tail * np.minimum(gaps, 0)
        error += unseen
    return error
