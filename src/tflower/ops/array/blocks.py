"""Ops that move blocks of space to and from the batch or the channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape, product
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, NearMiss, Outcome, TfBuilder
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import replaced, sizes_in, with_rank
from tflower.ops.core.windows import (
    channels_last,
    in_layout,
    is_channels_first,
    to_channels_last,
    to_layout,
)


@shape_rule("tf.SpaceToBatchND", "tf.BatchToSpaceND")
def batch_block_shape(x: Value, block_value: Value, margins: Value, *, op: Op) -> Shape:
    block, amounts = block_value.ints(), sizes_in(margins)
    axes = zip(x.shape[1 : 1 + len(block)], block, amounts[::2], amounts[1::2], strict=True)
    if op.name == "tf.SpaceToBatchND":
        leading = (x.shape[0] * product(block), *((size + a + b) // n for size, n, a, b in axes))
    else:
        leading = (x.shape[0] // product(block), *(size * n - a - b for size, n, a, b in axes))
    return (*leading, *x.shape[len(leading) :])


@evaluation("tf.SpaceToBatchND")
def space_to_batch(x: Array, block: Array, paddings: Array) -> Array:
    count = len(block)
    x = np.pad(x, [(0, 0), *paddings.tolist(), *[(0, 0)] * (x.ndim - 1 - count)])
    sizes, rest = np.array(x.shape[1 : 1 + count]) // block, x.shape[1 + count :]
    if (sizes * block != x.shape[1 : 1 + count]).any():
        raise ValueError("the blocks do not divide the padded sizes")
    x = x.reshape(len(x), *np.stack([sizes, block], 1).flat, *rest)
    return np.moveaxis(x, range(2, 2 * count + 1, 2), range(count)).reshape(
        len(x) * block.prod(), *sizes, *rest
    )


@evaluation("tf.BatchToSpaceND")
def batch_to_space(x: Array, block: Array, crops: Array) -> Array:
    count, batch = len(block), len(x) // block.prod()
    sizes, rest = np.array(x.shape[1 : 1 + count]) * block, x.shape[1 + count :]
    x = np.moveaxis(
        x.reshape(*block, batch, *x.shape[1:]), range(count), range(2, 2 * count + 1, 2)
    )
    kept = (slice(before, size - after) for size, (before, after) in zip(sizes, crops, strict=True))
    return x.reshape(batch, *sizes, *rest)[(slice(None), *kept)]


def _on_every_axis(tf: TfBuilder, margins: Value, rank: int) -> Value:
    unblocked = rank - 1 - margins.size_of(0)
    before, after = (np.zeros((count, 2), np.int32) for count in (1, unblocked))
    return tf.ConcatV2([before, tf.cast(margins, types.i32), after], 0)


@decomposition("tf.SpaceToBatchND")
def space_to_batch_as_transposes(tf: TfBuilder, op: Op) -> Outcome:
    """An axis at a time, so that no transpose has more than four axes."""
    x, block, paddings = op.operands
    x = tf.Pad(x, _on_every_axis(tf, paddings, x.rank))
    for axis in range(block.size_of(0), 0, -1):
        sizes, count = tf.sizes(x), tf.GatherV2(tf.cast(block, types.i32), axis - 1, 0)
        outer, inner = tf.product(sizes[:axis]), tf.product(sizes[axis + 1 :])
        length = tf.FloorDiv(sizes[axis], count)
        x = tf.Transpose(tf.Reshape(x, [outer, length, count, inner]), [2, 0, 1, 3])
        x = tf.Reshape(x, [tf.Mul(sizes[0], count), *replaced(sizes, axis, length)[1:]])
    return x


@decomposition("tf.BatchToSpaceND")
def batch_to_space_as_transposes(tf: TfBuilder, op: Op) -> Outcome:
    x, block, crops = op.operands
    for axis in range(1, block.size_of(0) + 1):
        sizes, count = tf.sizes(x), tf.GatherV2(tf.cast(block, types.i32), axis - 1, 0)
        sizes[0] = tf.FloorDiv(sizes[0], count)
        outer, inner = tf.product(sizes[:axis]), tf.product(sizes[axis + 1 :])
        x = tf.Transpose(tf.Reshape(x, [count, outer, sizes[axis], inner]), [1, 2, 0, 3])
        x = tf.Reshape(x, replaced(sizes, axis, tf.Mul(sizes[axis], count)))
    before, after = tf.call("Unpack", _on_every_axis(tf, crops, x.rank), num=2, axis=1)
    return tf.Slice(x, before, tf.Sub(tf.Shape(x), tf.AddV2(before, after)))


@evaluation("tf.SpaceToBatch", "tf.BatchToSpace")
def square_blocks(x: Array, margins: Array, *, op: Op, block_size: int) -> Array:
    return (space_to_batch if op.name == "tf.SpaceToBatch" else batch_to_space)(
        x, np.full(2, block_size), margins
    )


@simplification("tf.SpaceToBatch", "tf.BatchToSpace")
def square_blocks_are_nd(tf: TfBuilder, op: Op) -> Outcome:
    x, margins = op.operands
    return tf.call(f"{op.name[3:]}ND", x, [op.attrs["block_size"]] * 2, margins)


@simplification("tf.BatchToSpaceND")
def dilated_conv(tf: TfBuilder, op: Op) -> Outcome:
    """Recovers the dilated convolution that TensorFlow spells with blocks.

    Before: batch_to_space(conv(space_to_batch(x, rate, paddings)), rate, crops)
    After:  conv(pad(x, paddings - crops), dilations = rate)

    In one dimension the convolution sits between the addition and the removal of an axis.
    """
    y, block, crops = op.operands
    squeeze = y.sole_producer("tf.Reshape", "tf.Squeeze")
    conv = (squeeze.operands[0] if squeeze else y).sole_producer(
        "tf.Conv2D", "tf.DepthwiseConv2dNative", "tf.Conv3D"
    )
    if conv is None or conv.attrs["padding"] != "VALID" or is_channels_first(conv):
        return NO_MATCH
    if set(conv.attrs["strides"]) | set(attribute(conv, "dilations")) != {1}:
        return NearMiss("the convolution already has strides or dilations")
    blocks, weights = conv.operands
    expand = blocks.producer("tf.Reshape", "tf.ExpandDims") if squeeze else None
    start = (expand.operands[0] if expand else blocks).producer("tf.SpaceToBatchND")
    if (
        start is None
        or bool(squeeze) != bool(expand)
        or start.operands[1].ints() != (rate := block.ints())
    ):
        return NO_MATCH
    x, dilations, added = start.operands[0], [1, *rate, 1], None
    if x.rank != len(dilations):
        return NO_MATCH
    if expand:
        pairs = ((blocks.shape, start.result.shape), (conv.result.shape, y.shape))
        fits = (
            a
            for a in range(1, x.rank)
            if all(wide == (*flat[:a], 1, *flat[a:]) for wide, flat in pairs)
        )
        if (added := next(fits, None)) is None:
            return NearMiss("the reshapes around the convolution do more than add an axis")
        dilations.insert(added, 1)
    amounts = [a - b for a, b in zip(sizes_in(start.operands[2]), sizes_in(crops), strict=True)]
    if not all(isinstance(amount, int) and amount >= 0 for amount in amounts):
        return NearMiss("the crops may be larger than the paddings")
    paddings = [(0, 0), *zip(amounts[::2], amounts[1::2], strict=True), (0, 0)]
    if added is not None:
        x = tf.ExpandDims(x, added)
        paddings.insert(added, (0, 0))
    [result] = tf.rebuild(conv, tf.Pad(x, paddings), weights, dilations=tuple(dilations))
    return result if added is None else tf.Squeeze(result, squeeze_dims=[added])


@shape_rule("tf.SpaceToDepth", "tf.DepthToSpace")
def depth_block_shape(x: Value, *, op: Op, block_size: int) -> Shape:
    first = is_channels_first(op)
    return in_layout(block_shapes(op, channels_last(with_rank(x, 4), first), block_size)[1], first)


def block_shapes(op: Op, sizes: Sequence[Any], n: int) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """With the blocks' axes apart, and then joined again. Channels are last."""
    batch, height, width, channels = sizes
    if op.name == "tf.SpaceToDepth":
        apart = (batch, height // n, n, width // n, n, channels)
        return apart, (batch, height // n, width // n, channels * n * n)
    apart = (batch, height, width, n, n, channels // (n * n))
    return apart, (batch, height * n, width * n, channels // (n * n))


@evaluation("tf.SpaceToDepth", "tf.DepthToSpace")
def depth_blocks(x: Array, *, op: Op, block_size: int) -> Array:
    x = to_channels_last(x, op)
    apart, joined = block_shapes(op, x.shape, block_size)
    return to_layout(x.reshape(apart).swapaxes(2, 3).reshape(joined), op)


_INVERSES = {
    "tf.BatchToSpaceND": "SpaceToBatchND", "tf.SpaceToBatchND": "BatchToSpaceND",
    "tf.DepthToSpace": "SpaceToDepth", "tf.SpaceToDepth": "DepthToSpace",
}  # fmt: skip


@gradient(*_INVERSES)
def block_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.call(_INVERSES[op.name], dy, *op.operands[1:], **op.pick("block_size", "data_format"))
