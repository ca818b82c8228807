"""3x3 convolutions with fewer multiplications, by Winograd's minimal filtering.

The image is cut into tiles. A tile and a filter are read as polynomials and evaluated at a few
points, where convolving is one matrix product over the channels for each point.
"""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.control.control_flow import build_if
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.windows import Window

_POINTS = (0, 1, -1, 0.5, -2)
"""With infinity. These round least."""
_CHOICES = ((4, 49, 32), (2, 49, 64))
"""The side of a tile, the fewest tiles that repay reading its larger filter, the fewest outputs."""
_FEWEST_INPUTS = 64
_WIDEST_RANGE = 100
_LARGEST_WEIGHT = 1e9
"""Below this, nothing overflows for an image whose squares are finite."""


def side_of_tiles(conv: Op) -> int | None:
    """None if tiles cannot do this plain convolution, or would not pay."""
    weights = conv.operands[1]
    if weights.shape[:2] != (3, 3) or weights.size_of(2) < _FEWEST_INPUTS:
        return None
    window, (batch, *sizes, outputs) = Window.of(conv, (3, 3)), conv.result.static_shape
    if window.strides != (1, 1):
        return None
    for side, fewest_tiles, fewest_outputs in _CHOICES:
        tiles = batch * math.prod(math.ceil(size / side) for size in sizes)
        if outputs >= fewest_outputs and tiles >= fewest_tiles and min(sizes) >= side:
            filter = weights.array()
            # Whole numbers may be there for their exact sums.
            is_ordinary = np.abs(filter).max() < _LARGEST_WEIGHT and (filter % 1).any()
            return side if is_ordinary else None
    return None


def by_tiles(tf: TfBuilder, conv: Op, side: int) -> Value:
    (x, weights), (batch, *sizes, outputs) = conv.operands, conv.result.static_shape
    counts = [math.ceil(size / side) for size in sizes]
    axes = zip(Window.of(conv, (3, 3)).paddings(x.shape[1:3]) or (), counts, sizes, strict=True)
    margins = [(before, after + count * side - size) for (before, after), count, size in axes]
    x = tf.Pad(x, [(0, 0), *margins, (0, 0)])

    # Both give one row for each place in a tile, so that XLA can fuse what follows.
    def tiled(tf: TfBuilder) -> list[Value]:
        of_image, of_filter, to_result = _transforms(side)
        filter = (of_filter @ weights.array().reshape(9, -1)).astype(np.float32)
        filter = filter.reshape(len(filter), -1, outputs)
        points = tf.Reshape(_at_points(tf, x, of_image, counts), [len(filter), -1, x.size_of(3)])
        products = tf.BatchMatMulV2(points, filter)
        return [tf.MatMul(to_result, tf.Reshape(products, [len(filter), -1]))]

    def direct(tf: TfBuilder) -> list[Value]:
        y = tf.Conv2D(x, weights, strides=[1] * 4, padding="VALID")
        y = tf.Reshape(y, [batch, counts[0], side, counts[1], side, outputs])
        return [tf.Reshape(tf.Transpose(y, [2, 4, 0, 1, 3, 5]), [side * side, -1])]

    tiles = build_if(tf, _is_even(tf, x, sizes), tiled, direct).result
    tiles = tf.Reshape(tiles, [side, side, batch, *counts, outputs])
    padded = [batch, *(count * side for count in counts), outputs]
    y = tf.Reshape(tf.Transpose(tiles, [2, 3, 0, 4, 1, 5]), padded)
    return tf.Slice(y, [0] * 4, [batch, *sizes, outputs])


def _is_even(tf: TfBuilder, x: Value, sizes: list[int]) -> Value:
    """Whether x is finite, and each window has a fair share of its image's largest magnitude.

    A tile mixes its pixels, so a NaN, or the rounding of a huge number, would reach windows that
    do not hold it.
    """
    squares = tf.Sum(tf.Square(x), -1)
    places = itertools.product(range(3), repeat=2)
    taps = (tf.Slice(squares, [0, *place], [-1, *sizes]) for place in places)
    least = tf.Mul(tf.Max(squares, [1, 2], keep_dims=True), _WIDEST_RANGE**-2)
    # Unlike a plain comparison, the difference fails where both are infinite.
    return tf.All(tf.GreaterEqual(tf.Sub(functools.reduce(tf.AddV2, taps), least), 0), [0, 1, 2])


def _transforms(side: int) -> tuple[Array, Array, Array]:
    """The image's is for one axis. The filter's and the result's are for both at once."""

    def evaluation(terms: int) -> Array:
        finite = np.vander(np.array(_POINTS[: side + 1], float), terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    of_image = np.linalg.inv(evaluation(side + 2)).T
    # A filter takes the fractions, so that the image's transform has exact, small numbers.
    sizes = np.where(np.abs(of_image) > 1e-9, np.abs(of_image), np.inf).min(1, keepdims=True)
    of_filter, to_result = evaluation(3) * sizes, evaluation(side).T
    return (
        (of_image / sizes).round(6).astype(np.float32),
        np.kron(of_filter, of_filter),
        np.kron(to_result, to_result).astype(np.float32),
    )


def _at_points(tf: TfBuilder, x: Value, transform: Array, counts: list[int]) -> Value:
    """Indexed by two points, the batch, a tile's row and column, and the channel."""
    span, side = len(transform), len(transform) - 2

    def of_each_tile(y: Value, axis: int, count: int, place: int) -> Value:
        begin, end = [0] * axis + [place], [0] * axis + [place + (count - 1) * side + 1]
        return tf.StridedSlice(y, begin, end, [1] * axis + [side], end_mask=(1 << axis) - 1)

    # Joining the first step's results keeps XLA from computing them again for the second.
    rows = [of_each_tile(x, 1, counts[0], place) for place in range(span)]
    terms = ([tf.Mul(y, c) for y, c in zip(rows, line, strict=True) if c] for line in transform)
    down = tf.ExpandDims(tf.Pack([functools.reduce(tf.AddV2, line) for line in terms]), 1)
    across = (
        tf.Mul(of_each_tile(down, 4, counts[1], place), column.reshape(-1, 1, 1, 1, 1))
        for place, column in enumerate(transform.T)
    )
    return functools.reduce(tf.AddV2, across)
