"""XLA's products: convolutions of any layout, and contractions over any axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.dialects.stablehlo_syntax import conv_numbers, numbers
from tflower.formats import protos
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array, Type
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import inverse_permutation, merged
from tflower.ops.math.einsum import einsum, einsum_shape
from tflower.ops.nn.conv import conv
from tflower.ops.xla.expansion import as_stablehlo, dimension_numbers
from tflower.ops.xla.padding import dilated, margin_pairs, spread, window_count

_CONVOLUTIONS, _DOTS = ("tf.XlaConv", "tf.XlaConvV2"), ("tf.XlaDot", "tf.XlaDotV2")


class Convolution(NamedTuple):
    """All but the padding. The axes are listed in the orders that Conv2D has them."""

    images: list[int]
    filters: list[int]
    result: list[int]
    strides: Sequence[int]
    spacings: Sequence[int]
    dilations: Sequence[int]
    feature_groups: int
    batch_groups: int

    @staticmethod
    def of(n: protos.Message, *settings: Any) -> Convolution:
        features = n.kernel_input_feature_dimension, n.kernel_output_feature_dimension
        found = Convolution(
            [n.input_batch_dimension, *n.input_spatial_dimensions, n.input_feature_dimension],
            [*n.kernel_spatial_dimensions, *features],
            [n.output_batch_dimension, *n.output_spatial_dimensions, n.output_feature_dimension],
            *settings,
        )
        if any(sorted(axes) != list(range(len(found.strides) + 2)) for axes in found[:3]):
            raise ValueError("its dimension numbers do not name each axis once")
        if min(*found.strides, *found.spacings, *found.dilations, *found[6:]) < 1:
            raise ValueError("its strides, dilations and numbers of groups must be positive")
        return found

    def extents(self, x: Shape, weights: Shape) -> list[tuple[Dim, Dim, int]]:
        """On each spatial axis: the spaced input's length, the window's span, and the stride."""
        sizes = [x[axis] for axis in self.images[1:-1]]
        taps = [weights[axis] for axis in self.filters[:-2]]
        lengths, spans = map(dilated, sizes, self.spacings), map(dilated, taps, self.dilations)
        return list(zip(lengths, spans, self.strides, strict=True))

    def shape(self, x: Shape, weights: Shape, margins: Sequence[tuple[Dim, Dim]]) -> Shape:
        axes = zip(self.extents(x, weights), margins, strict=True)
        sizes = [window_count(n + a + b, span, stride) for (n, span, stride), (a, b) in axes]
        shape = (x[self.images[0]] // self.batch_groups, *sizes, weights[self.filters[-1]])
        return tuple(shape[axis] for axis in inverse_permutation(self.result))

    def evaluate(self, x: Array, weights: Array, margins: Any) -> Array:
        shape: Any = self.shape(x.shape, weights.shape, margins)
        if 0 in (*shape, *weights.shape):
            return np.zeros(shape, x.dtype)
        x = spread(x.transpose(self.images), 0, [(0, 0), *margins, (0, 0)], [1, *self.spacings, 1])
        weights = weights.transpose(self.filters)
        attrs = {"strides": (1, *self.strides, 1), "dilations": (1, *self.dilations, 1)}
        plain, groups = Op("tf.Conv2D", attrs=attrs | {"padding": "VALID"}), self.batch_groups
        parts = zip(np.split(x, groups), np.split(weights, groups, -1), strict=True)
        result = np.concatenate([conv(*pair, op=plain) for pair in parts], -1)
        return result.transpose(inverse_permutation(self.result))

    def build(self, tf: TfBuilder, x: Value, weights: Value, margins: Value, like: Type) -> Value:
        images, result = ([axes[0], axes[-1], *axes[1:-1]] for axes in (self.images, self.result))
        return as_stablehlo(
            *(tf, like, "dynamic_conv", x, weights, margins),
            dimension_numbers=conv_numbers(images, self.filters[-2:] + self.filters[:-2], result),
            window_strides=self.strides,
            lhs_dilation=self.spacings,
            rhs_dilation=self.dilations,
            feature_group_count=self.feature_groups,
            batch_group_count=self.batch_groups,
        )[0]


def _convolution(op: Op, strides: Any, spacings: Any, dilations: Any, groups: Any) -> Convolution:
    """The settings are arrays, or constant values."""
    given = (x.array() if isinstance(x, Value) else x for x in (strides, spacings, dilations))
    return Convolution.of(
        dimension_numbers(op, "ConvolutionDimensionNumbers"),
        *(x.tolist() for x in given),
        groups.item(),
        attribute(op, "batch_group_count") if op.name == "tf.XlaConvV2" else 1,
    )


def _widened(op: Op, *operands: Array) -> list[Array]:
    """Products of bytes are exact in float64, which NumPy multiplies far faster than integers."""
    dtype = op.result.dtype.numpy
    if all(x.dtype.kind in "iu" and x.itemsize == 1 for x in operands):
        dtype = np.dtype(np.float64)
    elif op.result.dtype.is_float and dtype.itemsize < 4:
        dtype = np.dtype(np.float32)
    return [x.astype(dtype, copy=False) for x in operands]


def _narrowed(op: Op, x: Array) -> Array:
    return x.astype(np.int64) if op.result.dtype.is_integer and x.dtype.kind == "f" else x


@shape_rule(*_CONVOLUTIONS)
def convolved_shape(
    x: Value, weights: Value, strides: Value, padding: Value, *rest: Value, op: Op
) -> Shape:
    found = _convolution(op, strides, rest[0], rest[1], np.array(1))
    return found.shape(x.shape, weights.shape, margin_pairs(padding))


@evaluation(*_CONVOLUTIONS)
def convolve(
    x: Array, weights: Array, strides: Array, padding: Array, *rest: Array, op: Op
) -> Array:
    x, weights = _widened(op, x, weights)
    return _narrowed(op, _convolution(op, strides, *rest).evaluate(x, weights, padding.tolist()))


@decomposition(*_CONVOLUTIONS)
def convolution_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    x, weights, strides, padding, *rest = op.operands
    return _convolution(op, strides, *rest).build(tf, x, weights, padding, op.result.type)


def _dot_axes(op: Op, *ranks: int) -> list[tuple[list[int], list[int], list[int]]]:
    """For each side: the axes of the batch, its own, and those that are summed over."""
    n = dimension_numbers(op, "DotDimensionNumbers")
    batches = list(n.lhs_batch_dimensions), list(n.rhs_batch_dimensions)
    sums = list(n.lhs_contracting_dimensions), list(n.rhs_contracting_dimensions)
    return [
        (batch, [axis for axis in range(rank) if axis not in batch + summed], summed)
        for batch, summed, rank in zip(batches, sums, ranks, strict=True)
    ]


@shape_rule(*_DOTS)
def dot_shape(a: Value, b: Value, *, op: Op) -> Shape:
    left, right = _dot_axes(op, a.rank, b.rank)
    batch = (merged(a.shape[i], b.shape[j]) for i, j in zip(left[0], right[0], strict=True))
    return (*batch, *(a.shape[i] for i in left[1]), *(b.shape[j] for j in right[1]))


@evaluation(*_DOTS)
def dot(a: Array, b: Array, *, op: Op) -> Array:
    def stacked(x: Array, *groups: list[int]) -> Array:
        sizes = [np.prod([x.shape[axis] for axis in group], dtype=int) for group in groups]
        return x.transpose([axis for group in groups for axis in group]).reshape(sizes)

    (a, b), (left, right) = _widened(op, a, b), _dot_axes(op, a.ndim, b.ndim)
    product = stacked(a, *left) @ stacked(b, right[0], right[2], right[1])
    shape = [*(a.shape[i] for i in left[0] + left[1]), *(b.shape[j] for j in right[1])]
    return _narrowed(op, product.reshape(shape))


@decomposition(*_DOTS)
def dot_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    left, right = _dot_axes(op, *(x.rank for x in op.operands))
    axes = numbers(
        "dot",
        lhs_batching_dimensions=left[0],
        rhs_batching_dimensions=right[0],
        lhs_contracting_dimensions=left[2],
        rhs_contracting_dimensions=right[2],
    )
    return as_stablehlo(tf, op, "dot_general", *op.operands, dot_dimension_numbers=axes)


shape_rule("tf.XlaEinsum")(einsum_shape)
evaluation("tf.XlaEinsum")(einsum)


@decomposition("tf.XlaEinsum")
def as_einsum(tf: TfBuilder, op: Op) -> Outcome:
    return tf.Einsum(op.operands, **op.pick("equation"))
