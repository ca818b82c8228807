"""XLA's padding, which may also crop, and lie between elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import sizes_in
from tflower.ops.xla.expansion import as_stablehlo


def dilated(size: Dim, step: int) -> Dim:
    return 0 if size == 0 else (size - 1) * step + 1


def window_count(padded: Dim, span: Dim, stride: int) -> Dim:
    count = (padded - span) // stride + 1
    return max(count, 0) if isinstance(count, int) else count


def margin_pairs(padding: Value) -> list[tuple[Dim, Dim]]:
    flat = sizes_in(padding)
    return list(zip(flat[::2], flat[1::2], strict=True))


def spread(x: Array, filler: Any, margins: Any, steps: Sequence[int]) -> Array:
    """With its elements `steps` apart, and a pair of margins on each axis."""
    if min(steps, default=1) < 1:
        raise ValueError("elements cannot be less than one place apart")
    whole: list[int] = []
    inner: Any = []
    kept: Any = []
    for size, (low, high), step in zip(x.shape, margins, steps, strict=True):
        start, length = max(low, 0), max((size - 1) * step + 1, 0)
        whole.append(start + length + max(high, 0))
        inner.append(slice(start, start + length, step))
        kept.append(slice(max(-low, 0), max(whole[-1] + min(high, 0), 0)))
    result = np.full(whole, filler, x.dtype)
    result[tuple(inner)] = x
    return np.asarray(result[tuple(kept)], x.dtype)


@shape_rule("tf.XlaPad")
def padded_shape(x: Value, filler: Value, low: Value, high: Value, interior: Value) -> Shape:
    axes = zip(x.shape, sizes_in(low), sizes_in(high), interior.ints(), strict=True)
    return tuple(before + dilated(size, gap + 1) + after for size, before, after, gap in axes)


@evaluation("tf.XlaPad")
def pad(x: Array, filler: Array, low: Array, high: Array, interior: Array) -> Array:
    return spread(x, filler, np.stack([low, high], 1).tolist(), (interior + 1).tolist())


@decomposition("tf.XlaPad")
def pad_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    return as_stablehlo(tf, op, "dynamic_pad", *op.operands)
