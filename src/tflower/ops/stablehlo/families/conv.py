"""Convolutions: of any layout, strided, dilated, grouped and transposed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.windows import Window
from tflower.ops.math.exact_products import exact_product, is_product_of_bytes
from tflower.ops.stablehlo.families.padding import Margins, is_same, margins_of, padded
from tflower.ops.stablehlo.rules import Imported, Importer, ints, rule
from tflower.ops.stablehlo.sizes import arranged, dim_of, minus, plus


@rule("convolution", "dynamic_conv")
def convolution(tf: Importer, op: Op, x: Value, weights: Value, *given: Value) -> Imported:
    if op.result.is_static and 0 in (*x.shape, *weights.shape, *op.result.shape):
        return tf.Fill(op.result.static_shape, tf.const(0, op.result.dtype))
    if (count := x.rank - 2) > 3:
        raise Unknown("it has more than three spatial axes")
    layouts = re.findall(r"\[([^\]]*)\]", op.attrs["dimension_numbers"].text)
    of_images, of_filters, of_result = (re.findall(r"\w+", layout) for layout in layouts)
    # tf ops have two spatial axes at least.
    added = max(2 - count, 0)
    space = [*(f"added{i}" for i in range(added)), *map(str, range(count))]
    dtype = op.result.dtype
    is_of_bytes = is_product_of_bytes(x, weights, dtype)
    x = arranged(tf, tf.cast(x, types.f32 if is_of_bytes else dtype), of_images, ["b", *space, "f"])
    weights = arranged(tf, tf.cast(weights, x.dtype), of_filters, [*space, "i", "o"])
    strides, spacings, dilations = (
        (*[1] * added, *ints(op, name, [1] * count))
        for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    flips = ints(op, "window_reversal", [0] * count)
    if flipped := [axis for axis, is_flipped in enumerate(flips, added) if is_flipped]:
        weights = tf.ReverseV2(weights, flipped)
    window = Window(weights.shape[:-2], strides, dilations, "VALID")
    margins = [(0, 0)] * added + margins_of(tf, op, count, given[0] if given else None)

    def convolve(x: Value, weights: Value) -> Value:
        is_plain = op.attrs.get("feature_group_count", 1) == 1 and {*strides, *dilations} == {1}
        if max(spacings) > 1 and is_plain and weights.is_static:
            return _transposed(tf, x, weights, replace(window, strides=spacings), margins)
        return _forward(tf, x, weights, window, margins, spacings)

    def by_groups(x: Value, weights: Value) -> Value:
        if (groups := op.attrs.get("batch_group_count", 1)) == 1:
            return convolve(x, weights)
        parts = (tf.call("Split", axis, z, num_split=groups) for axis, z in ((0, x), (-1, weights)))
        return tf.ConcatV2(list(map(convolve, *parts)), -1)

    if is_of_bytes:
        with contextlib.suppress(Unknown):
            y = exact_product(tf, by_groups, x, weights, range(weights.rank - 1))
            return arranged(tf, tf.cast(y, dtype), ["b", *space, "f"], of_result)
    y = by_groups(tf.cast(x, dtype), tf.cast(weights, dtype))
    return arranged(tf, y, ["b", *space, "f"], of_result)


def _attrs(window: Window) -> dict[str, Any]:
    steps = {"strides": [1, *window.strides, 1], "dilations": [1, *window.dilations, 1]}
    return {**steps, "padding": window.padding}


def _forward(
    tf: TfBuilder,
    x: Value,
    weights: Value,
    window: Window,
    margins: Margins,
    spacings: Sequence[int],
) -> Value:
    if max(spacings) == 1 and set(margins) != {(0, 0)} and is_same(window, x, margins):
        window = replace(window, padding="SAME")
    else:
        x = padded(tf, x, 0, [(0, 0), *margins, (0, 0)], [0, *(n - 1 for n in spacings), 0])
    channels = x.shape[-1]
    is_depthwise = weights.shape[-2] == 1 and isinstance(channels, int) and channels > 1
    if x.rank == 4 and is_depthwise and len(set(window.strides)) == 1:
        sizes = [*tf.sizes(weights)[:2], channels, weights.size_of(3) // channels]
        return tf.DepthwiseConv2dNative(x, tf.Reshape(weights, sizes), **_attrs(window))
    return tf.call(f"Conv{x.rank - 2}D", x, weights, **_attrs(window))[0]


def _transposed(tf: TfBuilder, x: Value, weights: Value, window: Window, margins: Margins) -> Value:
    """Spacing out the input is the transpose of a stride, with the filter turned around."""
    count, taps = x.rank - 2, weights.static_shape[:-2]
    filters = tf.Transpose(
        tf.ReverseV2(weights, list(range(count))), [*range(count), count + 1, count]
    )
    inner = list(zip(tf.sizes(x)[1:-1], window.strides, taps, strict=True))
    extra = [
        (minus(tf, a, n - 1), minus(tf, b, n - 1)) for (a, b), n in zip(margins, taps, strict=True)
    ]
    crops = [max(n - stride, 0) for _, stride, n in inner]
    same = [
        (-(c // 2), stride - n + c // 2) for c, (_, stride, n) in zip(crops, inner, strict=True)
    ]
    if is_same := [tuple(map(dim_of, pair)) for pair in extra] == same:
        window = replace(window, padding="SAME")
    sizes = [
        plus(tf, tf.product([size, stride]), 0 if is_same else n - stride)
        for size, stride, n in inner
    ]
    name = "Conv2DBackpropInput" if count == 2 else "Conv3DBackpropInputV2"
    [y] = tf.call(name, [tf.size(x, 0), *sizes, weights.size_of(-1)], filters, x, **_attrs(window))
    return y if is_same else padded(tf, y, 0, [(0, 0), *extra, (0, 0)])
