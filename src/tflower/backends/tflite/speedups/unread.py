"""Computes only the part of a tensor that is read.

A language model's logits are often sliced to the last position, and a ResNet's strided 1x1
convolutions read every other pixel. One sweep backwards finds the part that all users of each
tensor read. One sweep forwards then rebuilds the ops on those parts, from the first layer on.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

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
from tflower.ir import types
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.dims import product
from tflower.ir.types import TensorType

Part: TypeAlias = dict[int, range]
"""The positions kept on each axis that is cut. An empty one is the whole tensor."""

_MOST_KEPT = 2 / 3
"""Taking a part is a copy, which pays only if it spares much."""
_LAYERS = {*CONVOLUTIONS, "tfl.fully_connected", "tfl.batch_matmul"}
_CUTTERS = {"tfl.slice", *CONVOLUTIONS}
"""These may read only a part, even to give their whole result."""
_REDUCTIONS = {"tfl.mean", "tfl.sum", "tfl.reduce_max", "tfl.reduce_min"}


def narrow_to_what_is_read(function: Op) -> bool:
    """Whether anything changed. It leaves dead ops, and tf ops to be lowered."""
    blocks = [block for op in function.walk() for region in op.regions for block in region.blocks]
    changes = [_Narrowing(block).rebuild() for block in blocks]
    return any(changes)


class _Narrowing:
    def __init__(self, block: Block) -> None:
        self._ops = list(block)
        self._wanted: dict[Op, Part] = {}
        """The part of its result that is read, for each op that can compute just that."""
        self._reads: dict[Op, list[Part]] = {}
        """The parts of its first operands that an op then reads."""
        self._narrowed: dict[Value, Value] = {}
        self._taken: dict[tuple[Value, tuple[tuple[int, range], ...]], Value] = {}
        for op in reversed(self._ops):
            self._plan(op)

    def _plan(self, op: Op) -> None:
        for part in (self._common_part(op), {}):
            try:
                reads = _reads(op, part) if part or op.name in _CUTTERS else []
            except Unknown:
                continue
            if reads:
                self._wanted[op], self._reads[op] = part, reads
            return

    def _common_part(self, op: Op) -> Part:
        if len(op.results) != 1:
            return {}
        first: Part = {}
        for user, index in op.result.uses:
            reads = self._reads.get(user, ())
            if index >= len(reads) or not reads[index] or (first and reads[index] != first):
                return {}
            first = reads[index]
        kept = math.prod(len(span) / op.result.size_of(axis) for axis, span in first.items())
        if not 0 < kept <= _MOST_KEPT or op.result.dtype is not types.f32:
            return {}
        return first if op.result.rank <= BUILTINS["tfl.slice"].most_axes else {}

    def rebuild(self) -> bool:
        for op in self._ops:
            if (part := self._wanted.get(op)) is None:
                continue
            is_fed = any(x in self._narrowed for x in op.operands)
            if is_fed or (part and op.name in _LAYERS):
                new = self._rebuilt(TflBuilder.preceding(op), op, part)
                if part:
                    self._narrowed[op.result] = new
                else:
                    op.replace_with([new])
        return bool(self._narrowed)

    def _rebuilt(self, tf: TflBuilder, op: Op, part: Part) -> Value:
        x, like = op.operands[0], _type_of(op.result, part)
        if op.name == "tfl.slice":
            return self._narrowed[x]
        if op.name in CONVOLUTIONS:
            if x in self._narrowed:
                return tf.revised(op, {0: self._narrowed[x]}, like, stride_h=1, stride_w=1)
            return _with_longer_strides(tf, op, part, like)
        if op.name == "tfl.reshape":
            return tf.reshape(self._narrowed[x], like.shape or ())
        pairs = zip(op.operands, self._reads[op], strict=False)
        return tf.revised(op, dict(enumerate(self._part_of(tf, *pair) for pair in pairs)), like)

    def _part_of(self, tf: TflBuilder, x: Value, part: Part) -> Value:
        if not part or x in self._narrowed:
            return self._narrowed.get(x, x)
        if (key := (x, tuple(sorted(part.items())))) not in self._taken:
            self._taken[key] = _take(tf, x, part)
        return self._taken[key]


def _reads(op: Op, part: Part) -> list[Part]:
    """What this part of the result needs of the first operands, if it can be computed alone."""
    if op.name in _CUTTERS:
        return [_read_by_slice(op, part) if op.name == "tfl.slice" else _read_by_conv(op, part)]
    reads: list[Part] = [{}, {}]
    for axis, span in part.items():
        for read, source in zip(reads, _source_axes(op, axis), strict=False):
            if source is not None:
                read[source] = span
    return reads[: len(op.operands)]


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
    if part != _pixels(op.result, _steps(part)):
        raise Unknown("no stride gives this part")
    if part and not (x.size_of(1) and x.size_of(2) and window_of(op).dilations == (1, 1)):
        raise Unknown("it is dilated")
    return _pixels(x, _strides(op, part)) if is_pointwise(op) else {}


def _source_axes(op: Op, axis: int) -> Sequence[int | None]:
    """For the first operands, the axis that this one of the result follows position by position."""
    x, rank = op.operands[0] if op.operands else op.result, op.result.rank
    if _is_float_map(op) or (op.name == "tfl.batch_matmul" and axis < rank - 2):
        return [_unless_broadcast(y, axis - rank, op.result) for y in op.operands]
    if op.name == "tfl.batch_matmul" and axis == rank - 2:
        return [x.rank - (1 if op.attrs["adj_x"] else 2)]
    if op.name == "tfl.transpose":
        return [op.operands[1].ints()[axis]]
    if op.name in ("tfl.fully_connected", "tfl.softmax"):
        if axis < rank - 1 and x.shape[:-1] == op.result.shape[:-1]:
            return [axis]
    elif op.name in _REDUCTIONS:
        reduced = {given % x.rank for given in op.operands[1].ints()}
        return [axis if rank == x.rank else sorted(set(range(x.rank)) - reduced)[axis]]
    elif op.name == "tfl.reshape" and sum(not isinstance(n, int) for n in op.result.shape) < 2:
        size, after = op.result.shape[axis], product(op.result.shape[axis + 1 :])
        for source in range(x.rank):
            if after and (x.shape[source], product(x.shape[source + 1 :])) == (size, after):
                return [source]
    raise Unknown("the op mixes the positions on this axis")


def _is_float_map(op: Op) -> bool:
    """XNNPACK slices only floats, so a part of anything else would split the delegated graph."""
    return is_element_wise(op) and all(x.dtype is op.result.dtype for x in op.operands)


def _unless_broadcast(x: Value, from_end: int, result: Value) -> int | None:
    if x.rank < -from_end or x.size_of(from_end) != result.shape[from_end]:
        return None
    return x.rank + from_end


def _steps(part: Part) -> list[int]:
    return [part[axis].step if axis in part else 1 for axis in (1, 2)]


def _strides(conv: Op, part: Part) -> list[int]:
    return [old * step for old, step in zip(window_of(conv).strides, _steps(part), strict=True)]


def _pixels(images: Value, steps: Sequence[int]) -> Part:
    return {
        axis: range(0, images.size_of(axis), step)
        for axis, step in enumerate(steps, 1)
        if step > 1 and images.size_of(axis) > 1
    }


def _type_of(x: Value, part: Part) -> TensorType:
    shape = [len(part[axis]) if axis in part else size for axis, size in enumerate(x.shape)]
    return x.tensor_type.with_shape(shape)


def _with_longer_strides(tf: TflBuilder, conv: Op, part: Part, like: TensorType) -> Value:
    """SAME padding would put the windows elsewhere at the new strides, so it becomes explicit."""
    x, (down, across) = conv.operands[0], _strides(conv, part)
    starts, outputs = first_window(conv), np.array((like.shape or ())[1:3])
    stops = starts + (outputs - 1) * (down, across) + window_of(conv).spans
    x = framed(tf, x, starts, np.maximum(stops, [x.size_of(1), x.size_of(2)]))
    return tf.revised(conv, {0: x}, like, stride_h=down, stride_w=across, padding="VALID")


def _take(tf: TflBuilder, x: Value, part: Part) -> Value:
    spans = [part.get(axis) for axis in range(x.rank)]
    starts = [span.start if span else 0 for span in spans]
    if all(span.step == 1 for span in part.values()):
        return tf.Slice(x, starts, [len(span) if span else -1 for span in spans])
    is_image = x.rank == 4 and x.constant is None and isinstance(x.shape[3], int)
    if is_image and part == _pixels(x, _steps(part)):
        # XNNPACK takes neither a slice with strides nor a strided pool of one pixel.
        ones = np.ones(x.size_of(3), np.float32)
        return channel_wise(tf, x, ones, 0 * ones, _type_of(x, part), _steps(part))
    whole = sum(1 << axis for axis in range(x.rank) if axis not in part)
    stops, steps = zip(*((span.stop, span.step) if span else (0, 1) for span in spans), strict=True)
    return tf.StridedSlice(x, starts, stops, steps, end_mask=whole)
