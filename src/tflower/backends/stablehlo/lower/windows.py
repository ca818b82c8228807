"""Sliding windows, shared by convolutions and pooling."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tflower.backends.stablehlo.builder import HloBuilder
from tflower.backends.stablehlo.extents import Extent, are_fixed, most, shape_of
from tflower.dialects.stablehlo_syntax import pairs
from tflower.ir.core import Op, Value
from tflower.ir.types import TensorType
from tflower.ops.core.windows import Window, channels_last, in_layout, is_channels_first

Margins = list[tuple[Extent, Extent]]


def spatial_extents(tf: HloBuilder, x: Value, op: Op) -> Sequence[Extent]:
    return channels_last(tf.extents(x), is_channels_first(op))[1:-1]


def margins_of(window: Window, sizes: Sequence[Extent]) -> Margins:
    """The padding before and after each spatial axis."""
    if (fixed := window.paddings(shape_of(sizes))) is not None:
        return list(fixed)
    margins: Margins = []
    for size, span, stride in zip(sizes, window.spans, window.strides, strict=True):
        assert isinstance(span, int)
        needed = most(span - 1 - (size - 1) % stride, 0)
        margins.append((needed // 2, needed - needed // 2))
    return margins


def on_every_axis(items: Sequence[Any], other: Any, op: Op) -> list[Any]:
    """From one item for each spatial axis. The batch and the channels get `other`."""
    return list(in_layout([other, *items, other], is_channels_first(op)))


def with_fixed_margins(
    tf: HloBuilder, x: Value, margins: Margins, filler: Value, op: Op
) -> tuple[Value, Margins]:
    """An op's own padding is an attribute, so padding that varies is applied first."""
    if are_fixed(itertools.chain(*margins)):
        return x, margins
    return tf.padded(x, on_every_axis(margins, (0, 0), op), filler), [(0, 0)] * len(margins)


def reduce_windows(
    tf: HloBuilder,
    combine: str,
    x: Value,
    start: Value,
    sizes: Sequence[Any],
    margins: Margins,
    strides: Sequence[int] | None = None,
    like: Value | None = None,
) -> Value:
    """Each sequence has an entry for every axis."""
    return tf.hlo(
        "reduce_window",
        *(x, start),
        like=TensorType((like or x).shape, x.dtype),
        regions=[tf.applying(combine, x.dtype)],
        window_dimensions=list(sizes),
        window_strides=list(strides or [1] * x.rank),
        padding=pairs(margins),
    )
