"""Other forms of the ops that move elements."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.integers.schemes import as_real
from tflower.devices.rewrites.parts import (
    IMAGE_AXES,
    MOST_COPIES,
    MOST_JOINED,
    as_image,
    cut,
    evaluated,
    filled,
    joined,
    product_of,
    require_modest,
    require_plain,
    reshaped,
    shaped,
    slices,
    viewed,
)
from tflower.devices.rewrites.table import rewrite
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.core.shapes import replaced


@rewrite("pack")
def pack_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    """Joining along the axis after the new one gives the same elements in the same order."""
    parts, shape = op.operands, op.operands[0].shape
    axis = op.attrs["axis"] % (len(shape) + 1)
    packed = (*shape[:axis], len(parts), *shape[axis:])
    if axis == len(shape):
        shape = (*shape, 1)
        parts = [viewed(tf, part, shape) for part in parts]
    like = shaped(op.result, replaced(shape, axis, shape[axis] * len(parts)))
    whole = tf.tfl("concatenation", *parts, like=like, axis=int(axis), **NO_ACTIVATION)
    return reshaped(tf, whole, packed)


@rewrite("split", "split_v")
def split_to_slices(tf: TflBuilder, op: Op) -> Outcome:
    x, axis = op.operands[::-1] if op.name == "tfl.split" else op.operands[::2]
    if len(op.results) == 1:
        return x
    shapes = [result.shape for result in op.results]
    if axis.constant is not None:
        return slices(tf, x, axis.item() % x.rank, shapes)
    axes = [i for i, size in enumerate(x.static_shape) if size != op.results[0].static_shape[i]]
    return slices(tf, x, axes[0], shapes) if axes else Skip("its axis is unknown")


@rewrite("unpack")
def unpack_to_slices(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    axis = op.attrs["axis"] % x.rank
    pieces = slices(tf, x, axis, [replaced(x.shape, axis, 1)] * len(op.results))
    return [reshaped(tf, piece, replaced(x.shape, axis)) for piece in pieces]


@rewrite("expand_dims", "squeeze")
def ones_to_reshape(tf: TflBuilder, op: Op) -> Outcome:
    return reshaped(tf, op.operands[0], op.result.shape)


@rewrite("slice")
def slice_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    x, begin, size = op.operands
    whole, part = as_image(x.static_shape), as_image(op.result.static_shape)
    starts = tf.const([0] * (IMAGE_AXES - x.rank) + begin.ints())
    sizes = tf.const(as_image(size.ints()))
    piece = tf.tfl("slice", reshaped(tf, x, whole), starts, sizes, like=shaped(op.result, part))
    return reshaped(tf, piece, op.result.shape)


@rewrite("concatenation")
def concatenation_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    like = shaped(op.result, as_image(op.result.static_shape))
    parts = [viewed(tf, part, as_image(part.static_shape)) for part in op.operands]
    axis = op.attrs["axis"] % op.result.rank + IMAGE_AXES - op.result.rank
    whole = tf.tfl("concatenation", *parts, like=like, axis=int(axis), **op.pick(ACTIVATION))
    return reshaped(tf, whole, op.result.shape)


@rewrite("gather")
def gather_by_vector(tf: TflBuilder, op: Op) -> Outcome:
    (x, indices), count = op.operands, math.prod(op.operands[1].static_shape)
    if indices.rank == 1 or op.attrs.get("batch_dims"):
        return Skip("its indices are a vector already, or have a batch")
    like = shaped(op.result, replaced(x.shape, op.attrs["axis"] % x.rank, count))
    gathered = tf.revised(op, {1: tf.Reshape(indices, [count])}, like)
    return reshaped(tf, gathered, op.result.shape)


@rewrite("broadcast_to", only_float=True)
def broadcast_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    """The ones have only the axes that grow."""
    x, _ = op.operands
    wanted = op.result.static_shape
    x = tf.reshape(x, (*[1] * (len(wanted) - x.rank), *x.static_shape))
    grown = [1 if old == new else new for old, new in zip(x.shape, wanted, strict=True)]
    require_modest(math.prod(grown))
    return product_of(tf, x, tf.const(np.ones(grown, np.float32)), op.result)


@rewrite("tile")
def tile_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    x, multiples = op.operands
    for axis, count in enumerate(multiples.ints()):
        if not 0 < count <= MOST_COPIES:
            raise Unknown("it makes too many copies, or none")
        x = joined(tf, [x] * count, axis)
    return x


@rewrite("one_hot")
def one_hot_to_select(tf: TflBuilder, op: Op) -> Outcome:
    indices, depth, on, off = op.operands
    require_plain(op)
    axis, rank = op.attrs["axis"] % op.result.rank, op.result.rank
    require_modest(depth.item())
    classes = np.arange(depth.item()).reshape(-1, *[1] * (rank - axis - 1))
    return tf.SelectV2(tf.Equal(tf.ExpandDims(indices, int(axis)), classes), on, off)


@rewrite("dynamic_update_slice")
def update_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    """The rows before, the new ones, and the rows after."""
    x, rows, start = op.operands
    if x.shape[1:] != rows.shape[1:] or not x.rank:
        raise Unknown("it does not replace whole rows")
    count, total = rows.size_of(0), x.size_of(0)
    first = min(max(start.ints()[0], 0), total - count)
    before, after = (
        [cut(tf, x, 0, begin, end)] if begin < end else []
        for begin, end in ((0, first), (first + count, total))
    )
    return joined(tf, [*before, rows, *after], 0)


@rewrite("concatenation")
def concatenation_in_stages(tf: TflBuilder, op: Op) -> Outcome:
    if len(op.operands) <= MOST_JOINED or op.attrs.get(ACTIVATION, "NONE") != "NONE":
        return Skip("it has few operands, or an activation")
    if any(x.tensor_type.element != op.result.tensor_type.element for x in op.operands):
        return Skip("it changes a scale")
    return joined(tf, op.operands, op.attrs["axis"] % op.result.rank)


@rewrite("pad", "padv2")
def pad_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    x, amounts, *given = op.operands
    filler = as_real(given[0].array(), given[0]).item() if given else 0
    for axis, counts in enumerate(amounts.array().tolist()):
        before, after = (
            [filled(tf, x, replaced(x.static_shape, axis, count), filler)] if count else []
            for count in counts
        )
        x = joined(tf, [*before, x, *after], axis)
    return x


def _picked(tf: TflBuilder, x: Value, axis: int, places: Sequence[int]) -> Value:
    runs: list[list[int]] = []
    for place in places:
        if runs and runs[-1][1] == place:
            runs[-1][1] += 1
        else:
            runs.append([place, place + 1])
    if not 0 < len(runs) <= MOST_COPIES or min(places) < 0 or max(places) >= x.size_of(axis):
        raise Unknown("it picks too many pieces, or none")
    return joined(tf, [cut(tf, x, axis, *run) for run in runs], axis)


def _gathered(tf: TflBuilder, x: Value, axis: int, places: Sequence[int]) -> Value:
    if places and list(places) == list(range(places[0], places[-1] + 1)):
        return cut(tf, x, axis, places[0], places[-1] + 1)
    like = shaped(x, replaced(x.shape, axis, len(places)))
    return tf.tfl("gather", x, tf.const(list(places)), like=like, axis=axis, batch_dims=0)


@rewrite("gather")
def gather_to_slices(tf: TflBuilder, op: Op) -> Outcome:
    x, indices = op.operands
    if op.attrs.get("batch_dims"):
        return Skip("its indices have a batch")
    places = indices.array().reshape(-1).tolist()
    return viewed(tf, _picked(tf, x, op.attrs["axis"] % x.rank, places), op.result.shape)


@rewrite("reverse_v2", "mirror_pad", "strided_slice", "resize_nearest_neighbor")
def picking_to_gathers(tf: TflBuilder, op: Op) -> Outcome:
    """One for each axis. What the op does to a table of places says which they pick."""
    x = op.operands[0]
    require_modest(x.rank * max(math.prod(y.static_shape) for y in (x, op.result)))
    parameters = [y.array() for y in op.operands[1:]]
    if op.attrs.get("new_axis_mask") or op.attrs.get("ellipsis_mask"):
        return Skip("it adds axes")
    dropped = [axis for axis in range(x.rank) if op.attrs.get("shrink_axis_mask", 0) >> axis & 1]
    for axis, table in enumerate(np.indices(x.static_shape, np.int32)):
        moved = np.expand_dims(evaluated(op, [table, *parameters]), dropped)
        if not moved.size:
            return Skip("it gives nothing")
        x = _gathered(
            tf, x, axis, np.moveaxis(moved, axis, 0).reshape(moved.shape[axis], -1)[:, 0].tolist()
        )
    return viewed(tf, x, op.result.shape)


@rewrite("gather_nd")
def gather_nd_to_gather(tf: TflBuilder, op: Op) -> Outcome:
    x, indices = op.operands
    depth, sizes = indices.size_of(-1), x.static_shape
    if indices.dtype is not types.i32 and indices.constant is None:
        return Skip("its indices are not int32")
    rows = tf.Reshape(tf.int32(indices), [-1, depth])
    steps = [math.prod(sizes[axis + 1 : depth]) for axis in range(depth)]
    places = tf.Sum(tf.Mul(rows, steps), 1) if depth > 1 else tf.Reshape(rows, [-1])
    table = viewed(tf, x, (math.prod(sizes[:depth]), *sizes[depth:]))
    like = shaped(op.result, (places.size_of(0), *sizes[depth:]))
    found = tf.tfl("gather", table, places, like=like, axis=0, batch_dims=0)
    return viewed(tf, found, op.result.shape)


@rewrite("depth_to_space", "space_to_depth")
def blocks_to_transpose(tf: TflBuilder, op: Op) -> Outcome:
    [x], block = op.operands, int(op.attrs["block_size"])
    is_spread = op.name == "tfl.depth_to_space"
    batch, height, width, depth = (x if is_spread else op.result).static_shape
    middle = (width, block) if is_spread else (block, width)
    view = viewed(tf, x, (batch * height, *middle, depth // block))
    like = shaped(x, (batch * height, *middle[::-1], depth // block))
    moved = tf.tfl("transpose", view, tf.const([0, 2, 1, 3]), like=like)
    return viewed(tf, moved, op.result.shape)


@rewrite("space_to_batch_nd")
def padding_apart(tf: TflBuilder, op: Op) -> Outcome:
    x, _, margins = op.operands
    if not margins.array().any():
        return Skip("it pads nothing")
    amounts = np.pad(margins.array().astype(np.int32), [(1, 1), (0, 0)])
    like = shaped(x, (x.static_shape + amounts.sum(1)).tolist())
    padded = tf.tfl("pad", x, tf.const(amounts), like=like)
    return tf.revised(op, {0: padded, 2: tf.const(np.zeros_like(amounts[1:-1]))}, op.result)


@rewrite("broadcast_to", "fill")
def broadcast_to_tile(tf: TflBuilder, op: Op) -> Outcome:
    x, wanted = op.operands[op.name == "tfl.fill"], op.result.static_shape
    x = viewed(tf, x, (*[1] * (len(wanted) - x.rank), *x.static_shape))
    require_modest(math.prod(wanted))
    counts = [new // old for old, new in zip(x.static_shape, wanted, strict=True)]
    return tf.tfl("tile", x, tf.const(counts), like=op.result)
