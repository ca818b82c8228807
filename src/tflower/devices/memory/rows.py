"""Which rows of its operands an op needs for some rows of its result, and the op for just those.

A tensor's rows lie along its first axis that is longer than 1, so a range of them is one piece of
memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.devices.memory.sharing import ELEMENT_WISE
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import TensorType

_TYPES, _MOST_AXES = (types.f32, types.i8, types.i16), 5
_CONVOLUTIONS = ("tfl.conv_2d", "tfl.depthwise_conv_2d")
_POOLS = ("tfl.average_pool_2d", "tfl.max_pool_2d")
_ON_IMAGES = (*_CONVOLUTIONS, *_POOLS, "tfl.resize_nearest_neighbor", "tfl.transpose_conv")
_REDUCTIONS = ("tfl.mean", "tfl.sum", "tfl.reduce_max", "tfl.reduce_min")


def row_axis(x: Value) -> int:
    """Raises Unknown if the tensor cannot be cut into rows."""
    scheme = quantization_of(x)
    if x.dtype in _TYPES and x.rank <= _MOST_AXES and not (scheme and scheme.axis is not None):
        for axis, size in enumerate(x.static_shape):
            if size > 1 and 0 not in x.static_shape:
                return axis
    raise Unknown("it has no rows")


def row_count(x: Value) -> int:
    return x.size_of(row_axis(x))


def with_rows(x: Value, count: int) -> TensorType:
    shape = list(x.static_shape)
    shape[row_axis(x)] = count
    return x.tensor_type.with_shape(shape)


@dataclass(frozen=True)
class Reach:
    """Row `r` of the result is made from `size` rows, from `r // factor * stride - before` on."""

    operands: tuple[int, ...]
    """Those that have rows. Every tile reads the others whole."""
    rows: int
    """How many each of them has."""
    size: int = 1
    stride: int = 1
    before: int = 0
    factor: int = 1
    padding: tuple[tuple[int, int], ...] = ()
    """For a convolution whose tiles are padded by an op of their own: that of the whole."""
    crops: bool = False
    """Its tiles pad themselves as the whole did, and the rows which that spoils are dropped."""

    def window(self, low: int, high: int) -> tuple[int, int]:
        """It may reach into the padding."""
        first, last = low // self.factor, (high - 1) // self.factor
        return first * self.stride - self.before, last * self.stride - self.before + self.size

    def needed(self, low: int, high: int) -> tuple[int, int]:
        low, high = self.window(low, high)
        if self.crops:  # In step with the whole at both ends, so that the padding is the same.
            low, high = low - low % self.stride, high + (self.rows - high) % self.stride
        return max(low, 0), min(high, self.rows)

    def computed(self, low: int, high: int) -> tuple[int, int]:
        if not self.crops:
            return low, high
        low, high = self.needed(low, high)
        return low // self.stride, -(-high // self.stride)


def reach_of(op: Op) -> Reach | None:
    """None if the op cannot be computed a few rows at a time."""
    try:
        reach = _reach(op, row_axis(op.result)) if len(op.results) == 1 else None
        cut = [op.operands[index] for index in reach.operands] if reach else []
        fits = all(reach and row_count(x) == reach.rows and not x.constant for x in cut)
    except Unknown:
        return None
    return reach if cut and fits and not any(map(tfl.is_state, op.operands)) else None


def _reach(op: Op, axis: int) -> Reach | None:
    result, rows = op.result, row_count(op.result)
    if op.name in ELEMENT_WISE:
        back = axis - result.rank
        cut = (i for i, x in enumerate(op.operands) if x.rank >= -back and x.size_of(back) > 1)
        return Reach(tuple(cut), rows)
    if not op.operands:
        return None
    index = 2 if op.name == "tfl.transpose_conv" else 0
    x = op.operands[index]
    given = row_count(x)
    if op.name == "tfl.reshape" and len(op.operands) == 2:
        if rows % given == 0:
            return Reach((0,), given, factor=rows // given)
        return Reach((0,), given, given // rows, given // rows) if given % rows == 0 else None
    if row_axis(x) != axis:
        return None
    match op.name:
        case "tfl.concatenation" if op.attrs.get("axis", 0) % result.rank > axis:
            return Reach(tuple(range(len(op.operands))), rows)
        case "tfl.fully_connected" | "tfl.softmax" if axis < x.rank - 1:
            return Reach((0,), rows) if x.shape[:-1] == result.shape[:-1] else None
        case name if name in _REDUCTIONS:
            return (
                Reach((0,), rows) if all(a % x.rank > axis for a in op.operands[1].ints()) else None
            )
        case "tfl.pad" | "tfl.padv2":
            return Reach((0,), given, before=op.operands[1].ints()[2 * axis])
        case name if name in _ON_IMAGES and axis == 0:
            return Reach((index,), rows)
        case name if name in (*_CONVOLUTIONS, *_POOLS) and axis in (1, 2):
            return _window(op, axis)
        case "tfl.resize_nearest_neighbor" if axis in (1, 2) and not op.attrs.get("align_corners"):
            # The kernel finds a row with floats, which are exact only for a power of two.
            is_exact = rows % given == 0 and (rows // given).bit_count() == 1
            return Reach((0,), given, factor=rows // given) if is_exact else None
        case "tfl.transpose_conv" if axis in (1, 2):
            stride = op.attrs[f"stride_{'hw'[axis - 1]}"]
            is_apart = op.operands[1].shape[axis] == stride and rows == given * stride
            return Reach((index,), given, factor=stride) if is_apart else None
    return None


def _window(op: Op, axis: int) -> Reach:
    x, windows, padding = op.operands[0], {}, [(0, 0)] * 4
    for along, letter, word in ((1, "h", "height"), (2, "w", "width")):
        size = op.attrs[f"filter_{word}"] if op.name in _POOLS else op.operands[1].size_of(along)
        size = (size - 1) * op.attrs.get(f"dilation_{letter}_factor", 1) + 1
        windows[along] = size, (stride := op.attrs[f"stride_{letter}"])
        total = max((op.result.size_of(along) - 1) * stride + size - x.size_of(along), 0)
        padding[along] = total // 2, total - total // 2
    (size, stride), rows = windows[axis], x.size_of(axis)
    if padding[axis] == (0, 0):
        return Reach((0,), rows, size, stride, crops=op.attrs["padding"] == "SAME")
    # Pooling ignores its padding. With a stride, a padded copy would be far larger than the result.
    if op.name in _POOLS or stride > 1:
        return Reach((0,), rows, size, stride, padding[axis][0], crops=True)
    return Reach((0,), rows, size, stride, padding[axis][0], padding=tuple(padding))


def work_of(op: Op) -> int:
    """Its multiplications, or else the elements that it visits."""
    count = sum(math.prod(x.static_shape) for x in op.results if x.is_static)
    if op.name in (*_CONVOLUTIONS, "tfl.fully_connected", "tfl.transpose_conv"):
        weights, result = op.operands[1], op.results[0]
        if weights.is_static and result.is_static and count:
            return count * math.prod(weights.static_shape) // result.size_of(-1)
    if op.name in _POOLS:
        return count * int(op.attrs["filter_height"] * op.attrs["filter_width"])
    return count


def integers(tf: TflBuilder, values: Any) -> Value:
    constant = Constant.of(np.array(values, np.int32))
    return tf.create(tfl.CONST, (), [constant.type], {"value": constant}).result


def sliced(tf: TflBuilder, x: Value, axis: int, low: int, high: int) -> Value:
    if (low, high) == (0, x.shape[axis]):
        return x
    begin, shape = [0] * x.rank, list(x.static_shape)
    begin[axis], shape[axis] = low, high - low
    operands = x, integers(tf, begin), integers(tf, shape)
    return tf.create("tfl.slice", operands, [x.tensor_type.with_shape(shape)]).result


def joined(tf: TflBuilder, parts: Sequence[Value], axis: int, like: TensorType) -> Value:
    if len(parts) == 1:
        return parts[0]
    return tf.tfl("concatenation", *parts, like=like, axis=axis, **NO_ACTIVATION)


def tile(
    tf: TflBuilder,
    op: Op,
    reach: Reach,
    low: int,
    high: int,
    rows: Callable[[Value, int, int], Value],
) -> Value:
    """These rows of the op's result. `rows` gives a range of an operand's."""
    axis, needed, (first, end) = (
        row_axis(op.result),
        reach.needed(low, high),
        reach.computed(low, high),
    )
    operands, attrs = list(op.operands), tfl.without_records(op.attrs)
    cut = {x: rows(x, *needed) for x in dict.fromkeys(operands[i] for i in reach.operands)}
    for index in reach.operands:
        operands[index] = cut[operands[index]]
    type, window = with_rows(op.result, end - first), reach.window(low, high)
    margins = needed[0] - window[0], window[1] - needed[1]
    if reach.padding:
        padding = [margins if along == axis else pair for along, pair in enumerate(reach.padding)]
        operands[0], attrs["padding"] = _padded(tf, operands[0], padding), "VALID"
    elif op.name in ("tfl.pad", "tfl.padv2"):
        widths = op.operands[1].array().copy()
        widths[axis] = margins
        if not widths.any():
            return operands[0]
        operands[1] = integers(tf, widths)
    elif op.name in ("tfl.reshape", "tfl.transpose_conv"):
        operands[op.name == "tfl.reshape"] = integers(tf, type.shape)
        attrs.pop("new_shape", None)
    elif op.name == "tfl.resize_nearest_neighbor":
        operands[1] = integers(tf, (type.shape or ())[1:3])
    result = tf.create(op.name, operands, [type], attrs).result
    return sliced(tf, result, axis, low - first, high - first)


def _padded(tf: TflBuilder, x: Value, padding: Sequence[tuple[int, int]]) -> Value:
    """With zeros, or the zero point, which add nothing to a convolution's sums."""
    if not any(map(any, padding)):
        return x
    shape = [size + sum(pair) for size, pair in zip(x.static_shape, padding, strict=True)]
    return tf.create(
        "tfl.pad", (x, integers(tf, padding)), [x.tensor_type.with_shape(shape)]
    ).result
