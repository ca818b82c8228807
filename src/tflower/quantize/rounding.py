"""Rounds a layer's weights so that its outputs change least, not the weights themselves.

Inputs are correlated, so the error of one weight can be made up for by those rounded after it
(Frantar et al., GPTQ; Chee et al., LDLQ). The mean of the error that remains goes into the bias.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS
from tflower.backends.tflite.integers import schemes
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.quantize.statistics import joined

MEASURED_LAYERS = ("tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected")

_BLOCK = 512
"""Only this many neighbouring weights make up for each other, which bounds time and memory."""
_STRIP = 32
_LEAST_DAMPING = 0.01
_CLAMPINGS = np.linspace(1, 0.5, 11)


class Rounded(NamedTuple):
    weights: Constant
    shift: Array
    """For each output, what its bias must gain for its mean to stay."""


class Inputs:
    """The first two moments of what one tensor of weights is multiplied by.

    Weights are seen as [groups, outputs, blocks, width], and inputs as [groups, blocks, width].
    Channels are outermost within a row, so a block holds the neighbouring taps of each.
    """

    def __init__(self, layer: Op) -> None:
        shape = layer.operands[WEIGHTS].static_shape
        self._is_depthwise = layer.name == "tfl.depthwise_conv_2d"
        self._groups, self._length = _groups(layer), _depth(layer) * int(np.prod(shape[1:-1]))
        self._blocks = -(-self._length // _BLOCK)
        self._width = -(-self._length // self._blocks)
        self.count = 0
        self.sums = np.zeros((self._groups, self._blocks, self._width), np.float32)
        self.products = np.zeros((*self.sums.shape, self._width), np.float32)

    def suits(self, layer: Op) -> bool:
        """Layers that share weights may still group them differently."""
        return _groups(layer) == self._groups

    def add(
        self, layer: Op, arrays: Sequence[Array], most: int, random: np.random.Generator
    ) -> None:
        """Takes up to `most` of the rows that the layer read in one call."""
        shape = layer.operands[WEIGHTS].static_shape
        if layer.name == "tfl.fully_connected":
            rows = joined([x.reshape(-1, shape[1]) for x in arrays])
            rows = rows[random.permutation(len(rows))[:most]]
        else:
            each = -(-most // len(arrays))
            rows = joined([_windows(layer, x, shape[1:3], each, random) for x in arrays])
        blocks = self._in_blocks(rows.reshape(len(rows), self._groups, self._length))
        columns = np.ascontiguousarray(np.moveaxis(blocks, 0, -1))
        self.sums += columns.sum(-1)
        self.products += columns @ columns.swapaxes(-1, -2)
        self.count += len(rows)

    def _in_blocks(self, rows: Array) -> Array:
        padded = np.pad(rows, [(0, 0), (0, 0), (0, self._blocks * self._width - self._length)])
        return padded.reshape(*rows.shape[:2], self._blocks, self._width)

    def arranged(self, weights: Array) -> Array:
        """As [groups, blocks, width, outputs]."""
        rows = np.moveaxis(weights, -1, 0 if self._is_depthwise else 1)
        return np.moveaxis(self._in_blocks(rows.reshape(self._groups, -1, self._length)), 1, -1)

    def restored(self, arranged: Array, shape: tuple[int, ...]) -> Array:
        rows = np.moveaxis(arranged, -1, 1).reshape(-1, self._blocks * self._width)
        axis = 0 if self._is_depthwise else 1
        moved = (*shape[:axis], shape[-1], *shape[axis:-1])
        return np.moveaxis(rows[:, : self._length].reshape(moved), axis, -1)


def _depth(layer: Op) -> int:
    return 1 if layer.name == "tfl.depthwise_conv_2d" else layer.operands[WEIGHTS].size_of(-1)


def _groups(layer: Op) -> int:
    is_dense = layer.name == "tfl.fully_connected"
    return 1 if is_dense else layer.operands[0].size_of(3) // _depth(layer)


def _windows(
    layer: Op, x: Array, window: Sequence[int], most: int, random: np.random.Generator
) -> Array:
    """Some of those that a convolution reads, as [windows, channels, height, width]."""
    places, counts = [], []
    for size, taps, axis in zip(x.shape[1:3], window, "hw", strict=True):
        stride, dilation = layer.attrs[f"stride_{axis}"], layer.attrs[f"dilation_{axis}_factor"]
        span = (taps - 1) * dilation + 1
        count = (size - (1 if layer.attrs["padding"] == "SAME" else span)) // stride + 1
        before = max((count - 1) * stride + span - size, 0) // 2
        places.append(np.add.outer(np.arange(count) * stride - before, np.arange(taps) * dilation))
        counts.append(max(count, 0))
    total = len(x) * counts[0] * counts[1]
    chosen = random.choice(total, min(most, total), replace=False)
    image, row, column = np.unravel_index(chosen, (len(x), *counts))
    rows, columns = places[0][row][:, :, None], places[1][column][:, None, :]
    nearest = rows.clip(0, x.shape[1] - 1), columns.clip(0, x.shape[2] - 1)
    is_inside = (rows == nearest[0]) & (columns == nearest[1])
    windows: Array = x[image[:, None, None], *nearest] * is_inside[..., None]
    return np.moveaxis(windows, -1, 1)


def natural_steps(weights: Array, axis: int | None, bits: int) -> Array:
    """One for each slice along `axis`. With 4 bits, it pays to clamp the largest weights."""
    rows = weights.reshape(1, -1) if axis is None else np.moveaxis(weights, axis, 0)
    rows, most = rows.reshape(len(rows), -1), _most_steps(bits)
    steps: Array = np.abs(rows).max(1) / np.float32(most)
    steps = np.where(steps > 1e-30, steps, max(steps.max(), 1e-30))
    if bits < 8:
        scaled = rows / steps[:, None]
        errors = [
            np.square(np.rint(scaled / share).clip(-most, most) * share - scaled).sum(1)
            for share in _CLAMPINGS.tolist()
        ]
        steps = steps * _CLAMPINGS[np.argmin(errors, 0)]
    return steps.astype(np.float32)


def _most_steps(bits: int) -> int:
    return (1 << bits - 1) - 1


def round_to_nearest(weights: Array, steps: Array, axis: int, bits: int) -> Constant:
    whole = np.rint(_in_steps(weights, steps, axis)).clip(-_most_steps(bits), _most_steps(bits))
    return Constant.of(whole.astype(np.int8), schemes.symmetric(bits, steps, axis))


def _in_steps(weights: Array, steps: Array, axis: int) -> Array:
    scaled: Array = weights / steps.reshape([-1 if i == axis else 1 for i in range(weights.ndim)])
    return scaled


def round_weights(
    layer: Op, steps: Array, bits: int, inputs: Inputs | None, has_bias: bool
) -> Rounded:
    weights, axis = layer.operands[WEIGHTS].array(), LAYERS[layer.name].output_axis
    if inputs is None or not inputs.count or not np.isfinite(inputs.products).all():
        return Rounded(round_to_nearest(weights, steps, axis, bits), np.zeros(len(steps)))
    exact, means = inputs.arranged(_in_steps(weights, steps, axis)), inputs.sums / inputs.count
    whole = _round_with_feedback(exact, _feedback(inputs, has_bias), _most_steps(bits))
    shift = np.einsum("gbwo,gbw->go", exact - whole, means).reshape(-1) * steps
    stored = inputs.restored(whole.astype(np.int8), weights.shape)
    return Rounded(Constant.of(stored, schemes.symmetric(bits, steps, axis)), shift * has_bias)


def _feedback(inputs: Inputs, is_centered: bool) -> Array:
    """Row k has the shares of the earlier weights' errors that weight k should take over."""
    moments = inputs.products.astype(np.float64) / inputs.count
    width, diagonal = moments.shape[-1], np.einsum("...ii->...i", moments)
    floor = 1e-4 * diagonal.mean(-1, keepdims=True) + 1e-30
    if is_centered:
        means = inputs.sums.astype(np.float64) / inputs.count
        moments -= means[..., :, None] * means[..., None, :]
    # Few samples show correlations that are not there, so they are trusted less.
    damping = _LEAST_DAMPING + width / inputs.count
    diagonal += damping * (diagonal + diagonal.mean(-1, keepdims=True)) / 2 + floor
    upper = np.linalg.cholesky(moments[..., ::-1, ::-1])[..., ::-1, ::-1]
    unit = upper / np.einsum("...ii->...i", upper)[..., None, :]
    return np.ascontiguousarray(unit.swapaxes(-1, -2), np.float32)


def _round_with_feedback(exact: Array, feedback: Array, most: int) -> Array:
    """Strip by strip, so that most of the work is in a few large products."""
    errors, whole = np.zeros(exact.shape, np.float32), np.empty(exact.shape, np.float32)
    for start in range(0, exact.shape[2], _STRIP):
        strip = slice(start, start + _STRIP)
        aims = exact[:, :, strip] + feedback[:, :, strip, :start] @ errors[:, :, :start]
        for k in range(start, start + aims.shape[2]):
            recent = feedback[:, :, k, None, start:k] @ errors[:, :, start:k]
            whole[:, :, k] = np.rint(aims[:, :, k - start] + recent[:, :, 0]).clip(-most, most)
            errors[:, :, k] = exact[:, :, k] - whole[:, :, k]
    return whole
