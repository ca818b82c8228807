"""Max and average pooling."""

from __future__ import annotations

import math
from typing import Any

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.lower.windows import (
    margins_of,
    on_every_axis,
    reduce_windows,
    spatial_extents,
    with_fixed_margins,
)
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType
from tflower.ops.core.windows import is_channels_first
from tflower.ops.math.reduction import lowest
from tflower.ops.nn.pooling import pool_window


def _pooled(tf: HloBuilder, op: Op, combine: str, start: Any) -> Value:
    [x], window = op.operands, pool_window(op)
    filler = tf.const(start, x.dtype)
    margins = margins_of(window, spatial_extents(tf, x, op))
    x, margins = with_fixed_margins(tf, x, margins, filler, op)
    sizes, strides = (on_every_axis(items, 1, op) for items in (window.sizes, window.strides))
    return reduce_windows(
        tf, combine, x, filler, sizes, on_every_axis(margins, (0, 0), op), strides, op.result
    )


@lowering("tf.MaxPool", "tf.MaxPool3D")
def lower_max_pool(tf: HloBuilder, op: Op) -> Outcome:
    return _pooled(tf, op, "maximum", lowest(op.result.dtype.numpy))


@lowering("tf.AvgPool", "tf.AvgPool3D")
def lower_average_pool(tf: HloBuilder, op: Op) -> Outcome:
    """Padding does not count toward the average."""
    window, sums = pool_window(op), _pooled(tf, op, "add", 0)
    if window.padding == "VALID":
        return tf.RealDiv(sums, math.prod(window.sizes))
    sizes, counts = spatial_extents(tf, op.operands[0], op), tf.const(1)
    axes = zip(sizes, margins_of(window, sizes), window.sizes, window.strides, strict=True)
    for axis, (size, (before, _), span, stride) in enumerate(axes, 1 + is_channels_first(op)):
        end, margin = (tf.packed([x], TensorType((), types.i32)) for x in (size, before))
        starts = tf.Sub(tf.Mul(tf.Range(0, tf.size(sums, axis), 1), stride), margin)
        inside = tf.Sub(tf.Minimum(tf.AddV2(starts, span), end), tf.Maximum(starts, 0))
        counts = tf.Mul(counts, tf.Reshape(inside, [-1] + [1] * (sums.rank - 1 - axis)))
    return tf.RealDiv(sums, tf.cast(counts, sums.dtype))
