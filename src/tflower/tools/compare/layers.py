"""Finds where two models first part, from the tensors inside them.

Neither names nor graphs need be alike: a converter fuses, splits and renames. So a tensor with no
equal in the other model proves nothing. It is a suspect only if it reaches the wrong output without
passing through a tensor on which the models agree.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tflower.frontends.flattening import SHAPE_OPS, tensor_name
from tflower.ir.core import Value
from tflower.ir.types import Array
from tflower.ops.control.control_flow import all_inputs
from tflower.tools.compare.matching import BY_NAME, BY_SHAPE, alike
from tflower.tools.compare.report import DivergenceReport, LayerReport
from tflower.verify.distance import describe_difference, is_exact_kind, relative_error

BY_VALUE = "shape and value"
_SAMPLE = 64
_SIMILAR = 0.25
"""With a larger error than this, being the nearest tensor says nothing."""
_MOST_CANDIDATES = 4
_MOST_SUSPECTS = 8


@dataclass(eq=False)
class _Layer:
    value: Value
    array: Array
    position: int
    name: str

    @property
    def names(self) -> list[str]:
        """TensorFlow's converter joins those of the nodes that it fused."""
        return [part for part in self.name.split(";") if part and not part.isdigit()]

    def to_json(self) -> LayerReport:
        assert self.value.op is not None
        return {"name": self.name, "op": self.value.op.name, "shape": list(self.array.shape)}


class Trace:
    """What one model computed in one call, in order."""

    def __init__(self, arrays: Mapping[Value, Array], output: Value) -> None:
        self._output = output
        self.layers = [
            _Layer(x, array, position, tensor_name(x))
            for position, (x, array) in enumerate(arrays.items())
        ]
        self._by_name, self._by_size = defaultdict(list), defaultdict(list)
        for layer in self.layers:
            self._by_size[layer.array.size].append(layer)
            for name in layer.names:
                self._by_name[name].append(layer)
        self._samples: dict[int, Array] = {}

    def knows(self, layer: _Layer) -> bool:
        return any(name in self._by_name for name in layer.names)

    def namesakes(self, layer: _Layer) -> list[_Layer]:
        found = (other for name in layer.names for other in self._by_name.get(name, ()))
        return [other for other in dict.fromkeys(found) if other.array.shape == layer.array.shape]

    def nearest(self, layer: _Layer) -> list[_Layer]:
        """A few of the same size, judged by a sample, since there may be thousands."""
        if not (group := self._by_size.get(size := layer.array.size)):
            return []
        if size not in self._samples:
            self._samples[size] = np.stack([_sample(other.array) for other in group])
        distances = np.abs(self._samples[size] - _sample(layer.array)).sum(axis=1)
        return [group[i] for i in np.argsort(distances, kind="stable")[:_MOST_CANDIDATES]]

    def suspects(self, agreeing: set[_Layer]) -> tuple[list[_Layer], _Layer | None]:
        """In order, and the last agreeing tensor that feeds the first of them."""
        layers = {layer.value: layer for layer in self.layers}
        seen, pending = {self._output}, [self._output]
        while pending:
            value = pending.pop()
            # The output may agree with another tensor, but it is wrong as the output.
            is_suspect = value is self._output or layers.get(value) not in agreeing
            if is_suspect and value.op and value.op.name not in SHAPE_OPS:
                pending += (new := set(all_inputs(value.op)) - seen)
                seen |= new
        reached = [layer for layer in self.layers if layer.value in seen]
        found = [x for x in reached if x not in agreeing or x.value is self._output]
        before = [x for x in reached if found and x.position < found[0].position]
        return found, before[-1] if before else None


def _sample(array: Array) -> Array:
    if array.dtype.kind in "OSU":
        return np.zeros(min(array.size, _SAMPLE))
    places = np.random.default_rng(0).integers(0, max(array.size, 1), min(array.size, _SAMPLE))
    with np.errstate(all="ignore"):
        narrow = np.nan_to_num(array.flat[places].real.astype(np.float32), posinf=0, neginf=0)
    return narrow.astype(np.float64)  # So that sums of a mask's huge values do not overflow.


def _error(found: _Layer, expected: _Layer) -> float:
    return relative_error(*alike(found.array.ravel(), expected.array.ravel()))


def _fits(a: _Layer, b: _Layer) -> bool:
    kinds = {(is_exact_kind(x.array), np.iscomplexobj(x.array)) for x in (a, b)}
    return a.array.shape == b.array.shape and len(kinds) == 1


def _is_distinctive(layer: _Layer) -> bool:
    """Zeros, or one integer, are equal to too much."""
    if (array := layer.array).size == 1:
        return not is_exact_kind(array) and bool(array.any())
    return bool(array.size and (array != array.flat[0]).any())


def _equals(layer: _Layer, other: Trace, tolerance: float) -> list[_Layer]:
    """If it equals only what comes before its namesake, a step such as a ReLU has been lost."""
    namesakes = other.namesakes(layer)
    candidates = [*namesakes, *(other.nearest(layer) if _is_distinctive(layer) else ())]
    start = namesakes[0].position if namesakes else 0
    return [x for x in candidates if x.position >= start and _error(layer, x) <= tolerance]


class _Pair(NamedTuple):
    own: _Layer
    other: _Layer
    matched_by: str


def _first_pair(own: Sequence[_Layer], other: Trace, suspects: Sequence[_Layer]) -> _Pair | None:
    """The first of the suspects `own` that has a counterpart among the other model's."""
    is_suspect = set(suspects).__contains__

    def closest(layer: _Layer, candidates: Iterable[_Layer]) -> _Layer | None:
        fitting = (x for x in candidates if is_suspect(x) and _fits(layer, x))
        return min(fitting, key=lambda x: _error(layer, x), default=None)

    for layer in own:
        if namesakes := list(filter(is_suspect, other.namesakes(layer))):
            near = closest(layer, namesakes)
            found = near if near and _error(layer, near) < _SIMILAR else namesakes[0]
            # One node may have become several ops, of which the last gives its result.
            return _Pair([x for x in own if x.names == layer.names][-1], found, BY_NAME)
        if other.knows(layer):
            continue
        if (near := closest(layer, other.nearest(layer))) and _error(layer, near) < _SIMILAR:
            return _Pair(layer, near, BY_VALUE)
        if guess := next((x for x in suspects if _fits(layer, x)), None):
            return _Pair(layer, guess, BY_SHAPE)
    return None


def first_divergence(
    a: Trace, b: Trace, tolerance: float, output: str, call: int
) -> DivergenceReport | None:
    """None if either model gives the output with no op of its own."""
    # The model with fewer tensors leads, since more of those are whole layers.
    lead, other = (a, b) if len(a.layers) < len(b.layers) else (b, a)
    equals = {layer: _equals(layer, other, tolerance) for layer in lead.layers}
    agreeing = {x for layer, found in equals.items() if found for x in (layer, *found)}
    (own, last_own), (others, last_other) = lead.suspects(agreeing), other.suspects(agreeing)
    if not own or not others:
        return None
    pair = _first_pair(own, other, others) or _Pair(own[0], others[0], "position")
    x, y = (pair.own, pair.other) if lead is a else (pair.other, pair.own)
    error = relative_error(*(arrays := alike(y.array, x.array)))
    suspects, last = ((own, others), last_own) if lead is a else ((others, own), last_other)
    return {
        "output": output,
        "call": call,
        "a": x.to_json(),
        "b": y.to_json(),
        "matched_by": pair.matched_by,
        "error": error if error < math.inf else None,
        "difference": describe_difference(*arrays),
        "last_agreeing": last.to_json() if last else None,
        "unmatched_before": {
            label: [s.to_json() for s in found if s.position < end.position][:_MOST_SUSPECTS]
            for label, found, end in zip("ab", suspects, (x, y), strict=True)
        },
    }
