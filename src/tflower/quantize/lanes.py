"""Follows each channel from the layers that make it to the layers that read it.

A lane is a set of channels, in any number of tensors, that can only be scaled together: the two
terms of a sum and its result, say. It is free if layers alone make it and read it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS
from tflower.backends.tflite.integers.rules import INTEGER_LAYERS
from tflower.backends.tflite.speedups.convolutions import CONVOLUTIONS
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.ops.core.names import tfl_ops
from tflower.quantize.groups import components
from tflower.quantize.modules import DEPTHWISE, definitions, is_computed_float

_OF_ONE_TENSOR = tfl_ops(
    """abs average_pool_2d batch_to_space_nd leaky_relu max_pool_2d prelu relu relu6
    resize_bilinear resize_nearest_neighbor space_to_batch_nd"""
)
_REGROUPINGS = tfl_ops("depth_to_space expand_dims reshape space_to_depth squeeze")
_REDUCTIONS = tfl_ops("mean reduce_max reduce_min sum")


class Lanes:
    def __init__(self, module: Op, untouched: Collection[Op]) -> None:
        self.of: dict[Value, Array] = {}
        """For each tensor whose last axis has a fixed size, the lane of each channel."""
        self.layers = own_layers(module, untouched)
        """In order. They can give their results, and take from their inputs, any factors."""
        self.sigmoids: list[Op] = []
        """Those of swishes. Each passes factors only if it is given a layer that undoes them."""
        self._count = 0
        self._pairs: list[tuple[int, int]] = []
        bound: list[Array] = []
        self.ends: list[Value] = []
        """The tensors that some op needs as they are."""
        for op in module.walk():
            passed = [] if op in untouched else self._follow(op)
            for x in definitions(op):
                if x not in self.of and _has_channels(x):
                    self.of[x] = self._new(x.size_of(-1))
                    bound += [] if op in self.layers and _scales_through(op) else [self.of[x]]
            self.ends += [x for x in op.operands if x in self.of and x not in passed]
        lanes = np.arange(self._count)
        for members in components({x for pair in self._pairs for x in pair}, self._pairs):
            lanes[members] = min(members)
        self.of = {x: lanes[own] for x, own in self.of.items()}
        self.is_free = np.ones(self._count, bool)
        for own in [*(lanes[each] for each in bound), *map(self.of.__getitem__, self.ends)]:
            self.is_free[own] = False

    def _new(self, count: int) -> Array:
        self._count += count
        return np.arange(self._count - count, self._count)

    def _joined(self, rows: Array) -> Array:
        for row in rows[1:]:
            self._pairs += zip(rows[0].tolist(), row.tolist(), strict=True)
        first: Array = rows[0]
        return first

    def _follow(self, op: Op) -> Sequence[Value]:
        """Gives lanes to the op's results, if it can. The answer is the inputs that may change."""
        if op in self.layers or op.name == "tfl.shape":
            return op.operands
        inputs = list(filter(is_computed_float, op.operands))
        if not (inputs and op.results and all(map(_has_channels, (*inputs, *op.results)))):
            return []
        if op.name == "tfl.logistic" and is_swish_gate(op, inputs[0]):
            # Any other tensor may be empty, which the new layer could not take.
            if not inputs[0].producer(*CONVOLUTIONS):
                return []
            self.sigmoids.append(op)
            return inputs
        if op.name == "tfl.mul" and len(inputs) == 2:
            # One factor carries the scale, and a gate cannot.
            inputs = [x for x in inputs if not x.producer("tfl.logistic", "tfl.tanh")]
            inputs = [x for x in inputs if x.shape[-1] == op.result.shape[-1]]
            inputs = [x for x in inputs if x.shape == op.result.shape][:1] or inputs[:1]
            if not inputs or op.operands[0] is op.operands[1]:
                return []
        try:
            found = self._of_results(op, inputs) if _scales_through(op) else None
        except Unknown:
            return []
        widths = [x.size_of(-1) for x in op.results]
        if found is None or len(found) != sum(widths):
            return []
        self.of.update(zip(op.results, np.split(found, np.cumsum(widths)[:-1]), strict=True))
        return inputs

    def _of_results(self, op: Op, inputs: Sequence[Value]) -> Array | None:
        """One result's after another's."""
        x, width = inputs[0], op.results[0].size_of(-1)
        own, last, is_first = self.of[x], x.rank - 1, list(inputs) == op.operands[:1]
        if op.name in _OF_ONE_TENSOR:
            return own if is_first else None
        if op.name in _REGROUPINGS:
            period = math.gcd(len(own), width)
            return np.tile(self._joined(own.reshape(-1, period)), width // period)
        if op.name in _REDUCTIONS:
            return None if last in [axis % x.rank for axis in op.operands[1].ints()] else own
        match op.name:
            case "tfl.add" | "tfl.sub" | "tfl.maximum" | "tfl.minimum" | "tfl.concatenation":
                parts = [self.of[each] for each in inputs]
                if len(inputs) < len(op.operands):
                    return None
                if op.name == "tfl.concatenation" and op.attrs["axis"] % x.rank == last:
                    return np.concatenate(parts)
                return self._joined(np.stack(parts)) if {*map(len, parts)} == {width} else None
            case "tfl.mul" | "tfl.mirror_pad":
                return own
            case "tfl.pad":
                before, after = op.operands[1].array()[-1].tolist()
                return np.concatenate([self._new(before), own, self._new(after)])
            case "tfl.transpose":
                return own if op.operands[1].ints()[-1] % x.rank == last else None
            case "tfl.split" | "tfl.split_v":
                axis = op.operands[0 if op.name == "tfl.split" else 2].ints()[0]
                return own if axis % x.rank == last else np.tile(own, len(op.results))
            case "tfl.slice":
                return own[op.operands[1].ints()[-1] :][:width]
            case "tfl.strided_slice":
                return _strided(op, own)
        return None


def is_swish_gate(gate: Op, x: Value) -> bool:
    """Whether its result, which comes from `x`, multiplies `x`, and nothing else reads either."""
    is_private = len(x.uses) == 2 and len(gate.result.uses) == 1
    return is_private and all(op.name == "tfl.mul" and x in op.operands for op in gate.result.users)


def _strided(op: Op, own: Array) -> Array | None:
    last = op.operands[0].rank - 1
    starts, strides = op.operands[1].ints(), op.operands[3].ints()
    is_plain = not any(op.attrs.get(f"{x}_mask") for x in ("ellipsis", "new_axis", "shrink_axis"))
    if not is_plain or len(starts) <= last:
        return None
    start = None if op.attrs["begin_mask"] >> last & 1 else starts[last]
    return own[start :: strides[last]][: op.result.size_of(-1)]


def input_of(layer: Op) -> Value:
    return layer.operands[LAYERS[layer.name].x]


def per_column(values: Array, layer: Op) -> Array:
    """From one for each channel of the layer's input, to one for each column of its weights."""
    copies = layer.operands[WEIGHTS].size_of(-1) // len(values)
    return np.repeat(values, copies) if layer.name == DEPTHWISE else np.tile(values, copies)


def own_layers(module: Op, untouched: Collection[Op]) -> dict[Op, None]:
    """Those whose weights no other layer shares, and each of whose columns meets one channel."""
    layers = [op for op in module.walk() if op.name in INTEGER_LAYERS]
    weights = {op: value.key for op in layers if (value := op.operands[WEIGHTS].constant)}
    counts = Counter(weights.values())
    return dict.fromkeys(
        op
        for op, key in weights.items()
        if counts[key] == 1
        and op not in untouched
        and list(filter(is_computed_float, op.operands)) == [input_of(op)]
        and op.operands[WEIGHTS].dtype.is_float
        and _has_channels(input_of(op))
        and _has_channels(op.result)
        and not op.operands[WEIGHTS].size_of(-1) % input_of(op).size_of(-1)
    )


def _has_channels(x: Value) -> bool:
    size = x.shape[-1] if is_computed_float(x) and x.has_rank and x.rank else 0
    return isinstance(size, int) and size > 0


def _scales_through(op: Op) -> bool:
    return op.attrs.get(ACTIVATION, "NONE") in ("NONE", "RELU", "RELU6")
