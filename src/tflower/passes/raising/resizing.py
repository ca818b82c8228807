"""Resizing, which JAX does an axis at a time: by a matrix, by a lookup, or by repeating."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import EARLY, LATE, Outcome, Skip
from tflower.ir.types import Array
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.patterns import RAISINGS
from tflower.ops.stablehlo.sizes import arranged
from tflower.passes.raising.layout import terms_of

_ROUNDING = 4e-7
"""Of a position in float32, over the size of its axis."""


def _bilinear_weights(old: int, new: int) -> Array:
    places = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    return np.asarray(np.maximum(1 - np.abs(np.arange(old)[:, None] - places), 0))


def _interpolation(einsum: Op | None) -> tuple[Value, str, str, str, int]:
    """Its images and their labels, the label of the axis before and after, and the new size."""
    if einsum is None:
        raise Unknown("")
    left, right, result = terms_of(einsum)
    order = 1 if einsum.operands[0].constant is None else -1
    (x, matrix), (own, pair) = einsum.operands[::order], [left, right][::order]
    if x.rank != 4 or x.dtype is not types.f32 or len(pair) != 2 or len(result) != 4:
        raise Unknown("")
    old, new = sorted(pair, key=lambda label: label not in own)
    if old not in own or old in result or new in own:
        raise Unknown("")
    weights = matrix.array() if old == pair[0] else matrix.array().T
    tolerance = _ROUNDING * max(weights.shape)
    if not weights.size or not np.allclose(
        weights, _bilinear_weights(*weights.shape), 0, tolerance
    ):
        raise Unknown("")
    return x, own, old, new, weights.shape[1]


@RAISINGS.on("tf.Einsum", priority=EARLY)
def resize_bilinear(tf: TfBuilder, op: Op) -> Outcome:
    middle, own, old, new, size = _interpolation(op)
    first = middle.sole_producer("tf.Einsum")
    x, x_labels, first_old, first_new, first_size = _interpolation(first)
    assert first is not None
    # Each axis of the result, by the axis of x that it comes from.
    between = [x_labels.index(first_old if c == first_new else c) for c in terms_of(first)[2]]
    result = [between[own.index(old if c == new else c)] for c in terms_of(op)[2]]
    sizes = {x_labels.index(first_old): first_size, between[own.index(old)]: size}
    if len(sizes) != 2:
        return Skip("")
    batch, channels = (axis for axis in range(4) if axis not in sizes)
    order = [batch, *sorted(sizes), channels]
    images = arranged(tf, x, range(4), order)
    y = tf.ResizeBilinear(images, [sizes[axis] for axis in order[1:3]], half_pixel_centers=True)
    return arranged(tf, y, order, result)


def _lookup(value: Value) -> tuple[Value, int, Array]:
    """Its source, and the places on one axis of that which it is made of."""
    if op := value.producer("tf.GatherV2"):
        if op.operands[1].rank == 1 and not op.attrs.get("batch_dims"):
            return op.operands[0], op.operands[2].item(), op.operands[1].array()
    elif (op := value.producer(*RESHAPES)) and (
        spread := op.operands[0].producer("tf.BroadcastTo")
    ):
        x = column = spread.operands[0]
        while inner := x.producer(*RESHAPES):
            x = inner.operands[0]
        for axis in range(x.rank if spread.result.rank == x.rank + 1 else 0):
            before, after, count = (
                x.shape[: axis + 1],
                x.shape[axis + 1 :],
                spread.result.shape[axis + 1],
            )
            if (
                isinstance(count, int)
                and column.shape == (*before, 1, *after)
                and spread.result.shape == (*before, count, *after)
                and value.shape == (*before[:-1], before[-1] * count, *after)
            ):
                return x, axis, np.repeat(np.arange(x.size_of(axis)), count)
    raise Unknown("")


@RAISINGS.on("tf.GatherV2", *RESHAPES, priority=LATE)
def resize_nearest(tf: TfBuilder, op: Op) -> Outcome:
    if op.result.rank != 4 or op.result.dtype is not types.f32:
        return Skip("")
    x, axis, places = _lookup(op.result)
    if x.rank != 4 or axis not in (1, 2) or not len(places):
        return Skip("")
    # Where a pixel's centre falls on an edge, runtimes may round either way.
    nearest, past = np.divmod((2 * np.arange(len(places)) + 1) * x.size_of(axis), 2 * len(places))
    if (places != nearest).any() or not past.all():
        return Skip("")
    earlier = x.producer("tf.ResizeNearestNeighbor")
    if earlier and earlier.operands[0].shape[axis] == x.shape[axis]:
        x = earlier.operands[0]
    sizes = [op.result.size_of(1), op.result.size_of(2)]
    return tf.ResizeNearestNeighbor(x, sizes, half_pixel_centers=True)
