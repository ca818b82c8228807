"""Runs a float module on the user's feeds, twice, and learns what quantizing it needs."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import QuantizedType
from tflower.quantize import ranges
from tflower.quantize.bases import Reading
from tflower.quantize.equalize import equalize
from tflower.quantize.groups import Group, Link, find_groups, find_links, only_returns
from tflower.quantize.modules import DENSE, Data, definitions, is_computed_float
from tflower.quantize.rounding import MEASURED_LAYERS, Inputs
from tflower.quantize.sensitive_tensors import sensitive_values
from tflower.quantize.smoothing import level_outputs
from tflower.quantize.statistics import Channels, Histogram
from tflower.quantize.weights import Weights, weights_key

_SAMPLED_ROWS = 8192
"""Of each layer's input, over all calls."""
_FEWEST_ROWS_PER_CALL = 8
_LARGEST_MAGNITUDE = 1e8
"""Anything larger is a mask, or has too many orders of magnitude for integers."""
_FINEST_RESCALING = 120
_WIDEST_DETOUR = 4
"""How much coarser a tensor may become for its other readers, to be joined without rescaling."""


def measure_inputs(module: Op, data: Data, weights: Weights, also: dict[Value, Histogram]) -> None:
    """For rounding the weights. The same run fills the histograms."""
    layers: dict[Op, Inputs] = {}
    for layer in (op for op in module.walk() if op.name in MEASURED_LAYERS):
        with suppress(Unknown):
            if (key := weights_key(layer)) not in weights.inputs:
                weights.inputs[key] = Inputs(layer)
            if weights.inputs[key].suits(layer):
                layers[layer] = weights.inputs[key]
    most, random = max(_SAMPLED_ROWS // data.calls, _FEWEST_ROWS_PER_CALL), np.random.default_rng(0)
    wanted = [*also, *(layer.operands[0] for layer in layers)]
    for seen in data.observe(module, wanted, "measuring distributions"):
        for x in also.keys() & seen.keys():
            also[x].add(seen[x])
        for layer, inputs in layers.items():
            if layer.operands[0] in seen:
                inputs.add(layer, seen[layer.operands[0]], most, random)
    for inputs in layers.values():
        inputs.settle()


class Calibration:
    """The integer types of a module's tensors. Making one rescales the module's weights."""

    def __init__(
        self,
        module: Op,
        data: Data,
        weights: Weights,
        excluded: Collection[Op],
        *,
        floats: Collection[Op],
        reading: Reading,
        integer_only: bool,
        is_all_integer: bool,
        has_float_outputs: bool,
    ) -> None:
        """The ops in `floats` compute in float, and those in `excluded` do not change at all."""
        defined = (x for op in module.walk() for x in definitions(op) if is_computed_float(x))
        values = dict.fromkeys(
            x for x in defined if any(op not in floats for op in (x.op, *x.users))
        )
        self._seen = _measure_channels(module, data, values)
        layers = [op for op in module.walk() if op.name == DENSE and op not in excluded]
        layers = [op for op in layers if len(op.results) == 1]  # Shuffled weights need a second.
        excluded = {*excluded, *floats, *level_outputs(module, layers, floats, self._seen, reading)}
        # Equalizing across a swish takes as much time as computing it in float, and saves less.
        sigmoids = {op for op in module.walk() if op.name == "tfl.logistic" and not is_all_integer}
        self.added = equalize(module, self._seen, excluded | sigmoids, reading)
        """The layers that the module has gained, which are to be quantized too."""
        values |= dict.fromkeys(op.result for op in self.added)
        self._largest = np.inf if integer_only else _LARGEST_MAGNITUDE
        self._sensitive = sensitive_values(module, self._seen, integer_only)
        excluded |= set(filter(self._is_uneven_output, module.walk() if has_float_outputs else ()))
        links = [
            link
            for link in find_links(module)
            if link.op not in excluded and self._sensitive.keys().isdisjoint(link.outputs)
        ]
        self._group_of = find_groups(values, links, self._is_tied)
        groups = dict.fromkeys(self._group_of.values())
        self.routes = [route for group in groups for route in group.routes]
        self._histograms = {
            x: Histogram(*ends)
            for group in groups
            for x, ends in ranges.read_ranges(group, self._seen, 8).items()
            if np.isfinite(ends).all()
        }
        measure_inputs(module, data, weights, self._histograms)
        self._schemes: dict[tuple[Group, int], QuantizedType] = {}

    def _is_uneven_output(self, op: Op) -> bool:
        """It joins such parts as a detector's boxes and scores, which one scale cannot serve."""
        if op.name not in ("tfl.concatenation", "tfl.pack") or not only_returns(op):
            return False
        spans = [np.ptp([0, *self._seen[x].range]) for x in op.operands if x in self._seen]
        return bool(spans and min(spans) * _WIDEST_DETOUR < max(spans))

    def _is_tied(self, link: Link, x: Value) -> bool:
        joined = link.outputs[0]
        if x in self._sensitive:
            return False
        if len(link.inputs) == 1 or len(x.uses) == 1 or not self._seen.keys() >= {x, joined}:
            return True
        own, shared = (np.ptp([0, *self._seen[y].range]) for y in (x, joined))
        return x in link.outputs or bool(own * _WIDEST_DETOUR >= shared)

    def scheme(self, x: Value, bits: int) -> QuantizedType:
        """Raises Unknown, with the reason, if the tensor must stay in float."""
        if x in self._sensitive:
            raise Unknown(self._sensitive[x])
        if not x.has_rank:
            raise Unknown("the file does not state the rank of its tensors")
        if x not in self._group_of:
            raise Unknown("it reads a sparse or a variable tensor")
        if (key := (self._group_of[x], bits)) not in self._schemes:
            if (ends := ranges.whole_range(key[0], self._seen, bits)) is None:
                raise Unknown("calibration did not see it run")
            if not np.abs(ends).max() < self._largest:
                raise Unknown("its values are not finite, or too large")
            self._schemes[key] = ranges.choose_scheme(key[0], ends, self._histograms, bits)
            self._schemes[key] = self._within_reach(key[0], self._schemes[key])
        return self._schemes[key]

    def _within_reach(self, group: Group, scheme: QuantizedType) -> QuantizedType:
        """MEAN cannot make a step much finer, as the mean of centred values would need."""
        for mean in (op for x in group.members if (op := x.producer("tfl.mean"))):
            with suppress(Unknown):
                least = self.scheme(mean.operands[0], scheme.bits).scales[0] / _FINEST_RESCALING
                scheme = replace(scheme, scales=(max(scheme.scales[0], float(np.float32(least))),))
        return scheme

    def limits(self, x: Value, bits: int) -> tuple[float, float]:
        """Where clamping the tensor makes no difference to what reads it."""
        ends = ranges.whole_range(self._group_of[x], self._seen, bits) if x in self._seen else None
        if ends is None:
            return -np.inf, np.inf
        low, high = self._seen[x].range
        return ends[0] if ends[0] > low else -np.inf, ends[1] if ends[1] < high else np.inf


def _measure_channels(module: Op, data: Data, values: Collection[Value]) -> dict[Value, Channels]:
    channels = {x: Channels(x) for x in values}
    for call, seen in enumerate(data.observe(module, values, "measuring ranges")):
        for x, arrays in seen.items():
            channels[x].add(arrays, call, data.calls)
    return {x: found for x, found in channels.items() if found.rows}
