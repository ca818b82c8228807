"""Constants as the bytes of a file's buffers, and back."""

from __future__ import annotations

import itertools
import math

import numpy as np

from tflower.backends.tflite.builtins import PACKED_BITS
from tflower.formats.flatbuffer import Buffer
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.types import Array, TensorType


def to_buffer(constant: Constant) -> Buffer:
    if constant.type.dtype is types.string:
        table = _string_table(constant.array())
        return Buffer(table.size, lambda: table)
    if bits := PACKED_BITS.get(constant.type.dtype):
        return Buffer(-(-constant.size * bits // 8), lambda: _packed(constant.array(), bits))
    return Buffer(constant.nbytes, constant.array)


def to_constant(data: Array, type: TensorType) -> Constant:
    """A view of the bytes where it can be. Raises ValueError if they are too few for the type."""
    shape = [size for size in type.shape or () if isinstance(size, int)]
    count, dtype = math.prod(shape), type.dtype.numpy
    if type.dtype is types.string:
        return Constant.of(_strings(data, count).reshape(shape), type.element)
    bits = PACKED_BITS.get(type.dtype, 8 * dtype.itemsize)
    if dtype.hasobject or data.size * 8 < count * bits:
        raise ValueError(f"{data.size} bytes cannot hold a {type}")
    if bits < 8:
        return Constant(type, lambda: _unpacked(data, bits)[:count].view(dtype).reshape(shape))
    return Constant.of(data[: count * dtype.itemsize].view(dtype).reshape(shape), type.element)


def _string_table(strings: Array) -> Array:
    """The count, where each string starts and the last one ends, then the bytes."""
    offsets = itertools.accumulate(map(len, strings.flat), initial=4 * (strings.size + 2))
    header = np.array([strings.size, *offsets], "<i4").tobytes()
    return np.frombuffer(header + b"".join(strings.flat), np.uint8)


def _strings(data: Array, count: int) -> Array:
    if not count:
        return np.empty(0, object)
    stated, *offsets = np.frombuffer(data, "<i4", count + 2).tolist()
    if stated != count or offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > data.size:
        raise ValueError("its table of strings is damaged")
    return np.array([data[a:b].tobytes() for a, b in itertools.pairwise(offsets)], object)


def _packed(array: Array, bits: int) -> Array:
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    fields = np.pad(
        np.ravel(array).view(np.uint8) & (1 << bits) - 1, (0, -array.size % len(shifts))
    )
    packed: Array = np.bitwise_or.reduce(fields.reshape(-1, len(shifts)) << shifts, 1)
    return packed


def _unpacked(data: Array, bits: int) -> Array:
    fields: Array = data[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return fields.reshape(-1)
