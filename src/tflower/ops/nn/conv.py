"""Convolutions."""

from __future__ import annotations

import itertools
import math

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.shapes import merged, requested_shape, sizes_in, with_rank
from tflower.ops.core.threads import share, shared_matmul
from tflower.ops.core.windows import (
    Window,
    channels_last,
    in_layout,
    is_channels_first,
    to_channels_last,
    to_layout,
)

_PATCH_ELEMENTS = 1 << 20
"""How much of the patch matrix exists at once."""


@shape_rule("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative")
def conv_shape(x: Value, weights: Value, *, op: Op) -> Shape:
    rank, first = len(op.attrs["strides"]), is_channels_first(op)
    batch, *sizes, channels = channels_last(with_rank(x, rank), first)
    *window, inputs, outputs = with_rank(weights, rank)
    if not weights.has_rank:
        return (batch, *[ANY] * (rank - 1))
    if op.name.endswith("DepthwiseConv2dNative"):
        outputs = merged(channels, inputs, "channel counts") * outputs
    elif (
        isinstance(channels, int) and isinstance(inputs, int) and (not inputs or channels % inputs)
    ):
        raise ValueError(f"the filter takes {inputs} channels, but the input has {channels}")
    return in_layout((batch, *Window.of(op, window).output_sizes(sizes), outputs), first)


@evaluation("tf.Conv2D", "tf.Conv3D")
def conv(x: Array, weights: Array, *, op: Op) -> Array:
    x, window = to_channels_last(x, op), Window.of(op, weights.shape[:-2])
    inputs, outputs = weights.shape[-2:]
    groups, spare = divmod(x.shape[-1], inputs)
    if spare or x.ndim != weights.ndim or outputs % groups:
        raise ValueError("the filter does not fit the input's channels")
    if inputs == 1 and groups > 1:
        return to_layout(
            _depthwise(x, weights.reshape(*weights.shape[:-2], groups, -1), window), op
        )
    parts = zip(np.split(x, groups, -1), np.split(weights, groups, -1), strict=True)
    results = [_dense(part, filters, window) for part, filters in parts]
    return to_layout(results[0] if groups == 1 else np.concatenate(results, -1), op)


def _dense(x: Array, weights: Array, window: Window) -> Array:
    patches, matrix = window.patches(x), weights.reshape(-1, weights.shape[-1])
    result = np.empty((*patches.shape[: x.ndim - 1], matrix.shape[1]), x.dtype)
    rows = max(1, _PATCH_ELEMENTS // max(1, math.prod(patches.shape[2:])))
    images = max(1, rows // max(1, patches.shape[1]))

    def multiply(part: tuple[slice, slice]) -> None:
        place = result[part].reshape(-1, matrix.shape[1])
        shared_matmul(patches[part].reshape(-1, len(matrix)), matrix, place)

    starts = itertools.product(range(0, len(x), images), range(0, patches.shape[1], rows))
    share(
        multiply, [(slice(image, image + images), slice(row, row + rows)) for image, row in starts]
    )
    return result


@evaluation("tf.DepthwiseConv2dNative")
def depthwise_conv(x: Array, weights: Array, *, op: Op) -> Array:
    return to_layout(
        _depthwise(to_channels_last(x, op), weights, Window.of(op, weights.shape[:2])), op
    )


def _depthwise(x: Array, weights: Array, window: Window) -> Array:
    *sizes, channels, multiplier = weights.shape
    if channels != x.shape[-1]:
        raise ValueError("the filter does not fit the input's channels")
    patches = window.patches(np.repeat(x, multiplier, -1) if multiplier > 1 else x)
    taps, weights = "ijk"[: len(sizes)], weights.reshape(*sizes, -1)
    *rows, width = patches.shape[: x.ndim - 1]
    shape = *rows, width, weights.shape[-1]
    is_packed = patches.strides[len(rows)] == shape[-1] * patches.strides[-1]
    if is_packed and math.prod(rows) >= math.prod(sizes) and patches.size:
        # NumPy's inner loop then runs along a whole row, and not only along one pixel's channels.
        patches = np.moveaxis(patches, len(rows), -2).reshape(*rows, *sizes, -1)
        weights = np.tile(weights, width)
    result: Array = np.einsum(f"...{taps}c,{taps}c->...c", patches, weights)
    return result.reshape(shape)


@shape_rule("tf.Conv2DBackpropInput", "tf.Conv3DBackpropInputV2")
def transposed_conv_shape(sizes: Value, weights: Value, x: Value, *, op: Op) -> Shape:
    rank, first = len(op.attrs["strides"]), is_channels_first(op)
    given, (*_, outputs, inputs) = sizes_in(sizes), with_rank(weights, rank)
    batch, *_, channels = channels_last(with_rank(x, rank), first)
    merged(channels, inputs, "channel counts")
    if len(given) == rank - 2:
        return in_layout((batch, *given, outputs), first)
    stated_batch, *rest = channels_last(given, first)
    return in_layout((merged(batch, stated_batch, "batch sizes"), *rest), first)


@evaluation("tf.Conv2DBackpropInput", "tf.Conv3DBackpropInputV2")
def transposed_conv(sizes: Array, weights: Array, x: Array, *, op: Op) -> Array:
    x, window = to_channels_last(x, op), Window.of(op, weights.shape[:-2])
    is_spatial_only = len(sizes) == x.ndim - 2
    full = (
        (len(x), *sizes, weights.shape[-2])
        if is_spatial_only
        else channels_last(list(sizes), is_channels_first(op))
    )
    batch, *wanted, channels = map(int, full)
    if (batch, *window.output_sizes(wanted)) != x.shape[:-1]:
        raise ValueError(f"convolving a result of sizes {wanted} would not give the input's sizes")
    groups = channels // weights.shape[-2]
    paddings = window.paddings(wanted) or []
    padded = window.pad(np.zeros((batch, *wanted, channels), x.dtype))
    for tap, seen in window.taps(wanted):
        pairs = zip(np.split(x, groups, -1), np.split(weights[tap], groups, -1), strict=True)
        padded[seen] += np.concatenate(
            [np.tensordot(part, filters.T, 1) for part, filters in pairs], -1
        )
    inner = (
        slice(before, before + size) for (before, _), size in zip(paddings, wanted, strict=True)
    )
    return to_layout(padded[(slice(None), *inner)], op)


shape_rule("tf.DepthwiseConv2dNativeBackpropInput")(requested_shape)


@evaluation("tf.DepthwiseConv2dNativeBackpropInput")
def transposed_depthwise(sizes: Array, weights: Array, x: Array, *, op: Op) -> Array:
    return transposed_conv(sizes, weights.reshape(*weights.shape[:2], 1, -1), x, op=op)
