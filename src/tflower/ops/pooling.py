"""Max and average pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.builder import Outcome, TfBuilder
from tflower.ops.reduction import lowest
from tflower.ops.registry import evaluation, shape_rule, simplification
from tflower.ops.shapes import with_rank
from tflower.ops.windows import (
    Window,
    channels_last,
    in_layout,
    is_channels_first,
    spatial,
    to_channels_last,
    to_layout,
)


def pool_window(op: Op) -> Window:
    return Window.of(op, spatial(op, "ksize"))


@shape_rule("tf.MaxPool", "tf.AvgPool", "tf.MaxPool3D", "tf.AvgPool3D")
def pool_shape(x: Value, *, op: Op) -> Shape:
    first = is_channels_first(op)
    batch, *sizes, channels = channels_last(with_rank(x, len(op.attrs["ksize"])), first)
    return in_layout((batch, *pool_window(op).output_sizes(sizes), channels), first)


def _combine(x: Array, window: Window, combine: np.ufunc, identity: Any) -> Array:
    shape: Any = (len(x), *window.output_sizes(x.shape[1:-1]), x.shape[-1])
    padded, result = window.pad(x, identity), np.full(shape, identity, x.dtype)
    for _, seen in window.taps(x.shape[1:-1]):
        combine(result, padded[seen], out=result)
    return result


@evaluation("tf.MaxPool", "tf.MaxPool3D")
def max_pool(x: Array, *, op: Op) -> Array:
    return to_layout(
        _combine(to_channels_last(x, op), pool_window(op), np.maximum, lowest(x.dtype)), op
    )


@evaluation("tf.MaxPoolV2")
def max_pool_v2(x: Array, ksize: Array, strides: Array, *, op: Op) -> Array:
    attrs = op.attrs | {"ksize": ksize.tolist(), "strides": strides.tolist()}
    return max_pool(x, op=Op("tf.MaxPool", attrs=attrs))


@evaluation("tf.AvgPool", "tf.AvgPool3D")
def average_pool(x: Array, *, op: Op) -> Array:
    """Padding does not count toward the average."""
    x, window = to_channels_last(x, op), pool_window(op)
    counts = _combine(np.ones((1, *x.shape[1:-1], 1), x.dtype), window, np.add, 0)
    return to_layout(_combine(x, window, np.add, 0) / counts, op)


@simplification("tf.MaxPoolV2")
def fix_window(tf: TfBuilder, op: Op) -> Outcome:
    x, ksize, strides = op.operands
    return tf.MaxPool(
        x, ksize=ksize.ints(), strides=strides.ints(), **op.pick("padding", "data_format")
    )
