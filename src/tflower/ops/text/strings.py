"""Joining, measuring and trimming strings. A tensor of strings is an object array of bytes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import axis_in, broadcast_shape, same_shape, sizes_in
from tflower.ops.math.reduction import reduction_shape

LOST_ZEROS = "note that NumPy's bytes arrays, as in an .npz, drop a string's trailing zero bytes"
"""The likely reason why binary data in a string ends early."""
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)


def object_array(items: Iterable[Any], shape: Sequence[int] = (-1,)) -> Array:
    """Never by way of NumPy's own strings, which drop trailing zero bytes."""
    return np.fromiter(items, object).reshape(shape)


def each(function: Callable[..., Any], *operands: Array) -> Array:
    """Calls `function` on Python's form of each element, broadcasting the operands."""
    arrays = np.broadcast_arrays(*operands)
    return object_array(map(function, *(x.ravel().tolist() for x in arrays)), arrays[0].shape)


def quoted(text: bytes) -> str:
    """A user's string, short enough for an error message."""
    return repr(text[:40])[1:] + "..." * (len(text) > 40)


shape_rule("tf.StringLength", "tf.StringLower", "tf.StringStrip", "tf.StringUpper")(same_shape)


@evaluation("tf.StringLength")
def string_length(x: Array, *, unit: str) -> Array:
    if unit == "BYTE":
        return each(len, x)
    return each(lambda text: len(text.translate(None, _CONTINUATION_BYTES)), x)


@evaluation("tf.StringLower", "tf.StringUpper")
def change_case(x: Array, *, op: Op, encoding: str) -> Array:
    is_lower = op.name == "tf.StringLower"
    if not encoding:
        return each(bytes.lower if is_lower else bytes.upper, x)
    change = str.lower if is_lower else str.upper
    # TensorFlow reads Unicode text only as far as the first zero byte.
    return each(lambda text: change(text.partition(b"\0")[0].decode(errors="replace")).encode(), x)


@evaluation("tf.StringStrip")
def strip(x: Array) -> Array:
    return each(bytes.strip, x)


shape_rule("tf.StringJoin", "tf.Substr")(broadcast_shape)


@evaluation("tf.Substr")
def substring(x: Array, starts: Array, lengths: Array, *, unit: str) -> Array:
    def of_bytes(text: bytes, start: int, length: int) -> bytes:
        start = _position(start, len(text), text)
        return text[start:] if length < 0 else text[start : start + length]

    def of_characters(text: bytes, start: int, length: int) -> bytes:
        if start < 0 and length < 0:
            raise ValueError("characters counted from the end need a length")
        characters = _CHARACTER.findall(text)
        start = _position(start, len(characters), text)
        return b"".join(characters[start : start + max(length, 0)])

    return each(of_bytes if unit == "BYTE" else of_characters, x, starts, lengths)


def _position(position: int, length: int, text: bytes) -> int:
    if abs(position) > length:
        raise IndexError(f"position {position} is outside {quoted(text)}")
    return position + length if position < 0 else position


@evaluation("tf.StringJoin")
def join(*operands: Array, separator: str) -> Array:
    glue = to_bytes(separator)
    return each(lambda *parts: glue.join(parts), *operands)


shape_rule("tf.ReduceJoin")(reduction_shape)


@evaluation("tf.ReduceJoin")
def reduce_join(x: Array, axes: Array, *, keep_dims: bool, separator: str) -> Array:
    """The axis that is listed first is joined first, so it varies fastest."""
    joined = [axis_in(int(axis), x.ndim) for axis in axes.flat]
    kept = [axis for axis in range(x.ndim) if axis not in joined]
    rows = x.transpose(*kept, *joined[::-1]).reshape(
        math.prod(x.shape[axis] for axis in kept), math.prod(x.shape[axis] for axis in joined)
    )
    result = object_array(map(to_bytes(separator).join, rows), [x.shape[axis] for axis in kept])
    return np.expand_dims(result, joined) if keep_dims else result


@shape_rule("tf.UnsortedSegmentJoin")
def segment_join_shape(x: Value, segments: Value, count: Value) -> Shape:
    return (*(sizes_in(count) if count.is_static else [ANY]), *x.shape[segments.rank :])


@evaluation("tf.UnsortedSegmentJoin")
def segment_join(x: Array, segments: Array, count: Array, *, separator: str) -> Array:
    require_within(segments, count, "a segment id")
    inner = x.shape[segments.ndim :]
    width = math.prod(inner)
    cells: list[list[bytes]] = [[] for _ in range(count.item() * width)]
    for segment, row in zip(segments.flat, x.reshape(segments.size, width), strict=True):
        for column, text in enumerate(row):
            cells[segment * width + column].append(text)
    return object_array(map(to_bytes(separator).join, cells), (count.item(), *inner))
