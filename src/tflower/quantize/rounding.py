"""Rounds a layer's weights so that its outputs change least, not the weights themselves.

Inputs are correlated, so the error of one weight can be made up for by those rounded after it
(Frantar et al., GPTQ; Chee et al., LDLQ). The mean of the error that remains goes into the bias.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.backends.tflite.blockwise import BLOCK
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.quantize.modules import DENSE, DEPTHWISE
from tflower.quantize.statistics import joined

MEASURED_LAYERS = ("tfl.conv_2d", DEPTHWISE, DENSE)

_SPAN = 512
"""Only this many neighbouring weights make up for each other, which bounds time and memory."""
_STRIP = 32
_LEAST_DAMPING = 0.01
_CLAMPINGS = np.linspace(1, 0.5, 11)
_BLOCK_CLAMPINGS = np.linspace(1.03, 0.79, 7, dtype=np.float32)
_FINEST = np.float32(1e-30)


class Inputs:
    """The first two moments of what one tensor of weights is multiplied by.

    Weights are seen as [groups, outputs, blocks, width], and inputs as [groups, blocks, width].
    Channels are outermost within a row, so a block holds the neighbouring taps of each.
    """

    def __init__(self, layer: Op) -> None:
        shape = layer.operands[WEIGHTS].static_shape
        self._is_depthwise = layer.name == DEPTHWISE
        self._groups, self._length = _groups(layer), _depth(layer) * int(np.prod(shape[1:-1]))
        self._blocks = -(-self._length // _SPAN)
        self._width = -(-self._length // self._blocks)
        self.count = 0
        self._waiting: list[Array] = []
        self.sums = np.zeros((self._groups, self._blocks, self._width), np.float32)
        self.products = np.zeros((*self.sums.shape, self._width), np.float32)
        self._origin = np.zeros_like(self.sums)
        """Both are about the first rows' mean, or float32 would lose a steady input's variance."""

    def suits(self, layer: Op) -> bool:
        """Layers that share weights may still group them differently."""
        return _groups(layer) == self._groups

    def add(
        self, layer: Op, arrays: Sequence[Array], most: int, random: np.random.Generator
    ) -> None:
        """Takes up to `most` of the rows that the layer read in one call."""
        shape = layer.operands[WEIGHTS].static_shape
        if layer.name == DENSE:
            rows = joined([x.reshape(-1, shape[1]) for x in arrays])
            rows = rows[random.permutation(len(rows))[:most]]
        else:
            each = -(-most // len(arrays))
            rows = joined([_windows(layer, x, shape[1:3], each, random) for x in arrays])
        self._waiting.append(rows.reshape(len(rows), self._groups, self._length))
        self.count += len(rows)
        if sum(map(len, self._waiting)) >= self._width:
            self.settle()

    def settle(self) -> None:
        """Rows wait until their product is worth a pass over the moments."""
        if self._waiting:
            blocks, self._waiting = self._in_blocks(joined(self._waiting)), []
            if len(blocks) == self.count > 0:
                self._origin = blocks.mean(0)
            blocks = blocks - self._origin
            columns = np.moveaxis(blocks, 0, -1)
            self.sums += blocks.sum(0)
            self.products += columns @ columns.swapaxes(-1, -2)

    def means(self) -> Array:
        means: Array = self.sums / self.count + self._origin
        return means

    def covariances(self) -> Array:
        offsets = self.sums.astype(np.float64) / self.count
        return self.products.astype(np.float64) / self.count - _outer(offsets)

    def energies(self) -> Array:
        """Of a dense layer's inputs, about their means. None is taken to be very quiet."""
        count = max(self.count, 1)
        found = np.einsum("...ii->...i", self.products) / count - np.square(self.sums / count)
        found = np.nan_to_num(found.reshape(-1)[: self._length], posinf=0).clip(0)
        relative: Array = found / (np.median(found) or 1) + np.float32(0.5)
        return relative

    def _in_blocks(self, rows: Array) -> Array:
        missing = self._blocks * self._width - self._length
        padded = np.pad(rows, [(0, 0), (0, 0), (0, missing)]) if missing else rows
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


def _outer(x: Array) -> Array:
    squares: Array = x[..., :, None] * x[..., None, :]
    return squares


def _depth(layer: Op) -> int:
    return 1 if layer.name == DEPTHWISE else layer.operands[WEIGHTS].size_of(-1)


def _groups(layer: Op) -> int:
    is_dense = layer.name == DENSE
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
    steps: Array = np.maximum(rows.max(1), -rows.min(1)) / np.float32(most)
    steps = np.where(steps > 1e-30, steps, max(steps.max(), 1e-30))
    if bits < 8:
        for part in _pieces(rows, 1 << 16):
            scaled = rows[part] / steps[part, None]
            errors = [
                np.square(np.rint(scaled / share).clip(-most, most) * share - scaled).sum(1)
                for share in _CLAMPINGS.tolist()
            ]
            steps[part] *= _CLAMPINGS[np.argmin(errors, 0)]
    return steps.astype(np.float32)


def _most_steps(bits: int) -> int:
    return (1 << bits - 1) - 1


def round_to_nearest(weights: Array, steps: Array, axis: int, bits: int) -> Constant:
    whole = np.rint(weights / _each_step(weights, steps, axis))
    whole.clip(-_most_steps(bits), _most_steps(bits), whole)
    return Constant.of(whole.astype(np.int8), schemes.symmetric(bits, steps, axis))


def _pieces(matrix: Array, most: int = 1 << 21) -> list[slice]:
    """Of rows, so that what is computed from each piece stays in the cache."""
    rows = max(most // matrix.shape[1], 1)
    return [slice(start, start + rows) for start in range(0, len(matrix), rows)]


def block_steps(weights: Array, inputs: Inputs | None) -> Array:
    """For 4 bits: in each block of each row, the step with the least error in the results."""
    columns = weights.shape[1]
    loudness = (inputs.energies() if inputs else np.ones(columns, np.float32)).reshape(-1, BLOCK)
    steps = np.empty((len(weights), columns // BLOCK), np.float16)
    for part in _pieces(weights, 1 << 16):
        # As [blocks, place in the block, rows], in which every reduction adds whole vectors.
        blocks = np.ascontiguousarray(weights[part].T).reshape(-1, BLOCK, len(steps[part]))
        widest = np.maximum(blocks.max(1) / 7, blocks.min(1) / -8)
        choices, errors = _as_block_scales(np.multiply.outer(_BLOCK_CLAMPINGS, widest)), []
        for choice in choices:
            scaled = blocks * (1 / choice)[:, None]
            scaled -= np.rint(scaled).clip(-8, 7)
            errors.append((loudness[:, None] @ np.square(scaled, scaled))[:, 0] * choice**2)
        steps[part] = np.take_along_axis(choices, np.argmin(errors, 0)[None], 0)[0].T
    return steps.astype(np.float32)


def _as_block_scales(steps: Array) -> Array:
    """A file holds them in float16, and XNNPACK then cuts them to bfloat16. These survive both."""
    bits = np.maximum(steps, np.float32(2**-24)).view(np.uint32)
    short: Array = ((bits + 0x8000) & 0xFFFF0000).view(np.float32)
    return short if short.min() >= 2**-14 else short.astype(np.float16).astype(np.float32)


def round_weights(
    layer: Op, weights: Array, steps: Array, bits: int, inputs: Inputs | None
) -> tuple[Array, Array]:
    """The whole numbers, and what each output's bias must gain for its mean to stay.

    `steps` has one for each output, or a row of them for each, with one for each block.
    """
    axis, most = LAYERS[layer.name].output_axis, _most_steps(bits)
    limits = (-most - (steps.ndim > 1), most)
    is_measured = inputs is not None and inputs.count and np.isfinite(inputs.products).all()
    feedback = _feedback(inputs, has_bias(layer)) if inputs and is_measured else None
    whole, shift = np.empty(weights.shape, np.int8), np.zeros(len(steps))
    for part in _pieces(weights) if layer.name == DENSE else [slice(None)]:
        exact, grid = weights[part], _each_step(weights[part], steps[part], axis)
        if inputs is None or feedback is None:
            whole[part] = np.rint(exact / grid).clip(*limits)
            continue
        shape, (order, shares) = exact.shape, feedback
        groups, blocks = np.indices(order.shape)[:2]
        place = groups, blocks, order
        exact, grid = (inputs.arranged(x)[place] for x in (exact, np.broadcast_to(grid, shape)))
        rounded, errors = _round_with_feedback(exact, np.maximum(grid, _FINEST), shares, limits)
        means = inputs.means()[place]
        shift[part] = np.einsum("gbwo,gbw->go", errors, means).reshape(-1)
        whole[part] = inputs.restored(rounded[groups, blocks, order.argsort()], shape)
    return whole, shift * has_bias(layer)


def _each_step(weights: Array, steps: Array, axis: int) -> Array:
    if steps.ndim > 1:
        return steps.repeat(BLOCK, 1)
    return steps.reshape([-1 if i == axis else 1 for i in range(weights.ndim)])


def _feedback(inputs: Inputs, is_centered: bool) -> tuple[Array, Array]:
    """The order of rounding, and in row k the shares of earlier errors that weight k takes over.

    The weights of loud inputs go first, while many are left to make up for them.
    """
    moments, means = inputs.covariances(), inputs.means().astype(np.float64)
    width, diagonal = moments.shape[-1], np.einsum("...ii->...i", moments)
    floor = 1e-4 * (diagonal + means**2).mean(-1, keepdims=True) + 1e-30
    if not is_centered:
        moments += _outer(means)
    # Few samples show correlations that are not there, so they are trusted less.
    damping = _LEAST_DAMPING + width / inputs.count
    diagonal += damping * (diagonal + diagonal.mean(-1, keepdims=True)) / 2 + floor
    order = np.argsort(-diagonal, kind="stable")
    for block in np.ndindex(order.shape[:2]):
        moments[block] = moments[block].take(order[block], 0).take(order[block], 1)
    upper = np.linalg.cholesky(moments[..., ::-1, ::-1])[..., ::-1, ::-1]
    unit = upper / np.einsum("...ii->...i", upper)[..., None, :]
    return order, np.ascontiguousarray(unit.swapaxes(-1, -2), np.float32)


def _round_with_feedback(
    exact: Array, steps: Array, feedback: Array, limits: tuple[int, int]
) -> tuple[Array, Array]:
    """The whole numbers and their errors. By strips, so that most work is in large products."""
    errors, whole = np.zeros(exact.shape, np.float32), np.empty(exact.shape, np.int8)
    for start in range(0, exact.shape[2], _STRIP):
        strip = slice(start, start + _STRIP)
        aims = exact[:, :, strip] + feedback[:, :, strip, :start] @ errors[:, :, :start]
        for k in range(start, start + aims.shape[2]):
            recent = feedback[:, :, k, None, start:k] @ errors[:, :, start:k]
            nearest = np.rint((aims[:, :, k - start] + recent[:, :, 0]) / steps[:, :, k])
            whole[:, :, k] = nearest = np.minimum(np.maximum(nearest, limits[0]), limits[1])
            errors[:, :, k] = exact[:, :, k] - nearest * steps[:, :, k]
    return whole, errors
