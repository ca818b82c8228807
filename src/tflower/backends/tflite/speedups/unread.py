"""How tfl ops compute only the part of their result that is read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import BUILTINS, is_element_wise
from tflower.backends.tflite.fuse.layers import window_of
from tflower.backends.tflite.speedups.convolutions import (
    CONVOLUTIONS,
    channel_wise,
    first_window,
    framed,
    is_pointwise,
)
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import TensorType
from tflower.passes.narrowing import (
    Narrowing,
    Part,
    axis_before_reduction,
    axis_before_reshape,
    axis_unless_broadcast,
    parts_along,
    pixel_steps,
    pixels,
    shape_of_part,
)

_REDUCTIONS = {"tfl.mean", "tfl.sum", "tfl.reduce_max", "tfl.reduce_min"}


def narrow_to_what_is_read(function: Op) -> bool:
    """Whether anything changed. It leaves dead ops, and tf ops to be lowered."""
    return _Narrowing.run(function)


class _Narrowing(Narrowing[TflBuilder]):
    builder = TflBuilder
    layers = (*CONVOLUTIONS, "tfl.fully_connected", "tfl.batch_matmul")
    cutters = ("tfl.slice", *CONVOLUTIONS)

    def reads(self, op: Op, part: Part) -> list[Part]:
        if part and op.result.rank > BUILTINS["tfl.slice"].most_axes:
            raise Unknown("it has too many axes to be sliced")
        if op.name in self.cutters:
            return [_read_by_slice(op, part) if op.name == "tfl.slice" else _read_by_conv(op, part)]
        return parts_along(op, part, source_axes)[:2]

    def rebuilt(self, tf: TflBuilder, op: Op, part: Part) -> Value:
        x, like = op.operands[0], _type_of(op.result, part)
        if op.name == "tfl.slice":
            return self.narrowed[x]
        if op.name in CONVOLUTIONS:
            if x in self.narrowed:
                return tf.revised(op, {0: self.narrowed[x]}, like, stride_h=1, stride_w=1)
            return _with_longer_strides(tf, op, part, like)
        if op.name == "tfl.reshape":
            return tf.reshape(self.narrowed[x], like.shape or ())
        return tf.revised(op, dict(enumerate(self.parts_read(tf, op))), like)

    def take(self, tf: TflBuilder, x: Value, part: Part) -> Value:
        if all(span.step == 1 for span in part.values()):
            spans = [part.get(axis) for axis in range(x.rank)]
            starts = [span.start if span else 0 for span in spans]
            return tf.Slice(x, starts, [len(span) if span else -1 for span in spans])
        is_image = x.rank == 4 and x.constant is None and isinstance(x.shape[3], int)
        if is_image and part == pixels(x, pixel_steps(part)):
            # XNNPACK takes neither a slice with strides nor a strided pool of one pixel.
            ones = np.ones(x.size_of(3), np.float32)
            return channel_wise(tf, x, ones, 0 * ones, _type_of(x, part), pixel_steps(part))
        return super().take(tf, x, part)


def _read_by_slice(op: Op, part: Part) -> Part:
    x, begin, _ = op.operands
    if part:
        raise Unknown("it is sliced again")
    return {
        axis: range(start, start + op.result.size_of(axis))
        for axis, start in enumerate(begin.ints())
        if op.result.shape[axis] != x.shape[axis] and x.size_of(axis)
    }


def _read_by_conv(op: Op, part: Part) -> Part:
    x = op.operands[0]
    if part != pixels(op.result, pixel_steps(part)):
        raise Unknown("no stride gives this part")
    if part and not (x.size_of(1) and x.size_of(2) and window_of(op).dilations == (1, 1)):
        raise Unknown("it is dilated")
    return pixels(x, _strides(op, part)) if is_pointwise(op) else {}


def source_axes(op: Op, axis: int) -> Sequence[int | None]:
    """For the first operands, the axis that this one of the result follows position by position."""
    x, rank = op.operands[0] if op.operands else op.result, op.result.rank
    if is_float_map(op) or (op.name == "tfl.batch_matmul" and axis < rank - 2):
        return [axis_unless_broadcast(y, axis - rank, op.result) for y in op.operands]
    if op.name == "tfl.batch_matmul" and axis == rank - 2:
        return [x.rank - (1 if op.attrs["adj_x"] else 2)]
    if op.name == "tfl.transpose":
        return [op.operands[1].ints()[axis]]
    if op.name in ("tfl.fully_connected", "tfl.softmax"):
        if axis < rank - 1 and x.shape[:-1] == op.result.shape[:-1]:
            return [axis]
    elif op.name in _REDUCTIONS:
        return [axis_before_reduction(op, axis)]
    elif op.name == "tfl.reshape":
        return [axis_before_reshape(op, axis)]
    raise Unknown("the op mixes the positions on this axis")


def is_float_map(op: Op) -> bool:
    """XNNPACK slices only floats, so a part of anything else would split the delegated graph."""
    return is_element_wise(op) and all(x.dtype is op.result.dtype for x in op.operands)


def _strides(conv: Op, part: Part) -> list[int]:
    return [
        old * step for old, step in zip(window_of(conv).strides, pixel_steps(part), strict=True)
    ]


def _type_of(x: Value, part: Part) -> TensorType:
    return x.tensor_type.with_shape(shape_of_part(x, part))


def _with_longer_strides(tf: TflBuilder, conv: Op, part: Part, like: TensorType) -> Value:
    """SAME padding would put the windows elsewhere at the new strides, so it becomes explicit."""
    x, (down, across) = conv.operands[0], _strides(conv, part)
    starts, outputs = first_window(conv), np.array((like.shape or ())[1:3])
    stops = starts + (outputs - 1) * (down, across) + window_of(conv).spans
    x = framed(tf, x, starts, np.maximum(stops, [x.size_of(1), x.size_of(2)]))
    return tf.revised(conv, {0: x}, like, stride_h=down, stride_w=across, padding="VALID")
