"""How tf ops compute only the part of their result that is read, which XLA does not work out."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tflower.ir.core import Op, Unknown, Value, erase_dead
from tflower.ir.symbols import entry_functions
from tflower.ops.array.slicing import numpy_index
from tflower.ops.core.builder import TfBuilder, reshape_target
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.core.windows import Window, is_channels_first
from tflower.ops.math.matmul import flips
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

_SLICES = ("tf.Slice", "tf.StridedSlice")
_CONVOLUTIONS = ("tf.Conv2D", "tf.DepthwiseConv2dNative")
_PRODUCTS = ("tf.MatMul", "tf.BatchMatMulV2")


def skip_unread_work_for_xla(module: Op) -> None:
    for function in entry_functions(module):
        if _Narrowing.run(function):
            erase_dead(function.body.walk())


class _Narrowing(Narrowing[TfBuilder]):
    builder = TfBuilder
    layers = (*_CONVOLUTIONS, *_PRODUCTS)
    cutters = (*_SLICES, *_CONVOLUTIONS)

    def reads(self, op: Op, part: Part) -> list[Part]:
        if op.name in self.cutters:
            return [_read_by_slice(op, part) if op.name in _SLICES else _read_by_conv(op, part)]
        return parts_along(op, part, _source_axes)

    def rebuilt(self, tf: TfBuilder, op: Op, part: Part) -> Value:
        x, *others = op.operands
        if op.name in (*_SLICES, "tf.Reshape"):
            return tf.reshape(self.narrowed[x], shape_of_part(op.result, part))
        if op.name not in _CONVOLUTIONS:
            return tf.rebuild(op, *self.parts_read(tf, op))[0]
        if x in self.narrowed:
            return tf.rebuild(op, self.narrowed[x], *others, strides=(1, 1, 1, 1))[0]
        attrs: dict[str, object] = {"strides": (1, *_strides(op, part), 1)}
        if not _is_pointwise(op):
            # SAME padding would put the windows elsewhere at the new strides.
            margins = itertools.chain(*_window(op).paddings(x.shape[1:3]) or ())
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": (0, 0, *margins, 0, 0)}
        return tf.rebuild(op, x, *others, **attrs)[0]


def _read_by_slice(op: Op, part: Part) -> Part:
    x, begin, *bounds = op.operands
    if part:
        raise Unknown("it is sliced again")
    reshape_target(op.result.shape)
    if op.name == "tf.Slice":
        pairs = zip(begin.ints(), bounds[0].ints(), strict=True)
        indices = [slice(start, None if n == -1 else start + n) for start, n in pairs]
    else:
        found = numpy_index(op, x.rank, *(y.array() for y in (begin, *bounds)))
        indices = [index for index in found if index not in (None, ...)]
    read: Part = {}
    for axis, index in enumerate(indices):
        index = index if isinstance(index, slice) else slice(index, index + 1 or None)
        if index.step is not None and index.step < 0:
            raise Unknown("it goes backwards")
        if index.start or index.stop is not None or index.step not in (None, 1):
            whole = range(x.size_of(axis))
            read |= {} if whole[index] == whole else {axis: whole[index]}
    return read


def _read_by_conv(op: Op, part: Part) -> Part:
    x = op.operands[0]
    if is_channels_first(op) or part != pixels(op.result, pixel_steps(part)):
        raise Unknown("no stride gives this part")
    if not (x.size_of(1) and x.size_of(2) and _window(op).dilations == (1, 1)):
        raise Unknown("it is empty or dilated")
    return pixels(x, _strides(op, part)) if _is_pointwise(op) else {}


def _window(conv: Op) -> Window:
    return Window.of(conv, conv.operands[1].static_shape[:2])


def _is_pointwise(conv: Op) -> bool:
    return _window(conv).sizes == (1, 1) and conv.attrs["padding"] != "EXPLICIT"


def _strides(conv: Op, part: Part) -> list[int]:
    return [a * b for a, b in zip(_window(conv).strides, pixel_steps(part), strict=True)]


def _source_axes(op: Op, axis: int) -> Sequence[int | None]:
    rank = op.result.rank
    if op.name in ELEMENT_WISE or (op.name in _PRODUCTS and axis < rank - 2):
        return [axis_unless_broadcast(x, axis - rank, op.result) for x in op.operands]
    if op.name in _PRODUCTS and axis == rank - 2:
        return [op.operands[0].rank - 2 + flips(op)[0]]
    if op.name == "tf.Transpose":
        return [op.operands[1].ints()[axis] % rank]
    if op.name in ("tf.Softmax", "tf.LogSoftmax") and axis < rank - 1:
        return [axis]
    if op.name in ("tf.Mean", "tf.Sum", "tf.Max", "tf.Min"):
        return [axis_before_reduction(op, axis)]
    if op.name == "tf.Reshape":
        return [axis_before_reshape(op, axis)]
    raise Unknown("the op mixes the positions on this axis")
