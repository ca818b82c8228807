"""Each tensor of weights in each narrower form, made once however many ops and builds use it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.blockwise import BLOCK, Blockwise
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, QuantizedType, TensorType
from tflower.quantize.modules import DENSE, is_float
from tflower.quantize.rounding import (
    Inputs,
    block_steps,
    natural_steps,
    round_to_nearest,
    round_weights,
)

FEWEST_WEIGHTS = 1024
"""Fewer are not worth their scales in the file, nor the error of 4 bits."""
_LARGEST_FLOAT16 = 65504
_SMALLEST_FLOAT16 = 2**-14


class Rounded(NamedTuple):
    weights: Constant
    shift: Array
    """For each output, what its bias must gain for its mean to stay."""


def weights_key(layer: Op) -> Hashable:
    """Equal for the layers that share weights."""
    return layer.name, float_constant(layer.operands[WEIGHTS]).key


def float_constant(x: Value) -> Constant:
    if x.constant is None or not is_float(x) or not x.constant.size:
        raise Unknown("its weights are not float constants")
    return x.constant


class Weights:
    def __init__(self) -> None:
        self.inputs: dict[Hashable, Inputs] = {}
        """By `weights_key`. Calibration fills it."""
        self._rounded: dict[Hashable, tuple[Array, Rounded]] = {}
        self._in_blocks: dict[Hashable, tuple[Blockwise, Array] | None] = {}
        self._plain: dict[Hashable, Constant] = {}

    def of_layer(self, layer: Op, bits: int, finest: Array | float = 0) -> Rounded:
        """With a step for each output, of at least `finest`."""
        bits = bits if _takes_4_bits(layer) else 8
        key = weights_key(layer), bits, has_bias(layer)
        if key not in self._rounded or (self._rounded[key][0] < finest).any():
            weights, axis = _finite(layer.operands[WEIGHTS]), LAYERS[layer.name].output_axis
            steps = natural_steps(weights, axis, bits)
            # With some slack, so that other layers with these weights can use the same steps.
            steps = np.where(steps < finest, 4 * finest, steps).astype(np.float32)
            whole, shift = round_weights(layer, weights, steps, bits, self.inputs.get(key[0]))
            stored = Constant.of(whole, schemes.symmetric(bits, steps, axis))
            self._rounded[key] = steps, Rounded(stored, shift)
        return self._rounded[key][1]

    def in_blocks(self, layer: Op) -> tuple[Blockwise, Array] | None:
        """A dense layer's weights in 4 bits, with the shift for its bias, if blocks suit them."""
        if (key := (weights_key(layer), has_bias(layer))) not in self._in_blocks:
            weights, inputs = _finite(layer.operands[WEIGHTS]), self.inputs.get(key[0])
            self._in_blocks[key] = None
            if _suits_blocks(weights):
                steps = block_steps(weights, inputs)
                whole, shift = round_weights(layer, weights, steps, 4, inputs)
                self._in_blocks[key] = Blockwise.of(whole, steps), shift
        return self._in_blocks[key]

    def of_table(self, x: Value, bits: int) -> Constant | Blockwise:
        """In the form that a dense layer with these weights has got, if any has."""
        tied = DENSE, float_constant(x).key
        for is_biased in (False, True):
            if bits == 4 and (found := self._in_blocks.get((tied, is_biased))):
                return found[0]
            if (tied, bits, is_biased) in self._rounded:
                return self._rounded[tied, bits, is_biased][1].weights
        if bits == 4 and tied not in self._in_blocks:
            self._in_blocks[tied] = None
            if _suits_blocks(table := _finite(x)):
                steps = block_steps(table, None)
                whole = np.rint(table / steps.repeat(BLOCK, 1)).clip(-8, 7).astype(np.int8)
                self._in_blocks[tied] = Blockwise.of(whole, steps), np.zeros(0)
        found = self._in_blocks[tied] if bits == 4 else None
        return found[0] if found else self.in_8_bits(x, 0)

    def in_8_bits(self, x: Value, axis: int | None) -> Constant:
        if (key := (float_constant(x).key, axis)) not in self._plain:
            steps = natural_steps(values := _finite(x), axis, 8)
            self._plain[key] = round_to_nearest(values, steps, axis or 0, 8)
        return self._plain[key]

    def as_activation(self, x: Value, scheme: QuantizedType) -> Constant:
        """For a constant that meets computed tensors, and is rounded as they are."""
        assert x.constant is not None
        if (key := (x.constant.key, scheme)) not in self._plain:
            self._plain[key] = Constant.of(schemes.stored(np.nan_to_num(x.array()), scheme), scheme)
        return self._plain[key]

    def in_float16(self, x: Value) -> Constant:
        source = float_constant(x)
        if (key := (source.key, types.f16)) not in self._plain:
            values = source.array()
            largest = np.max(np.abs(values), where=np.isfinite(values), initial=0)
            if largest and not _SMALLEST_FLOAT16 <= largest <= _LARGEST_FLOAT16:
                raise Unknown("float16 cannot hold its weights")
            type = TensorType(source.shape, types.f16)
            self._plain[key] = Constant(type, lambda: source.array().astype(np.float16), key)
        return self._plain[key]


def _finite(x: Value) -> Array:
    if not np.isfinite(values := x.array()).all():
        raise Unknown("its weights are not finite")
    return values


def _suits_blocks(matrix: Array) -> bool:
    """Their scales are float16."""
    largest = max(matrix.max(), -matrix.min())
    is_in_range = _SMALLEST_FLOAT16 * 8 <= largest <= _LARGEST_FLOAT16
    return bool(is_in_range and matrix.shape[1] > BLOCK and not matrix.shape[1] % BLOCK)


def _takes_4_bits(layer: Op) -> bool:
    """The kernels read two weights at a time. Depthwise weights are few, and each matters."""
    weights = float_constant(layer.operands[WEIGHTS])
    is_dense = layer.name in ("tfl.conv_2d", "tfl.fully_connected")
    return is_dense and weights.size >= FEWEST_WEIGHTS and weights.shape[-1] % 2 == 0
