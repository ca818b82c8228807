"""Goes through a large array a piece at a time, so that little of it is in memory at once."""

from __future__ import annotations

import mmap
from collections.abc import Iterator

import numpy as np

from tflower.ir.types import Array

PIECE_BYTES = 1 << 20
_TRANSPOSED_COLUMNS = 128
MAPPED_AT_ONCE = 1 << 21
"""The system may map this much of a file when one byte of it is read."""


def pieces(array: Array) -> Iterator[Array]:
    """Its elements in order, flat and contiguous. All but the last have `PIECE_BYTES` bytes."""
    count = PIECE_BYTES // array.itemsize
    if array.size <= count:
        yield contiguous(array).reshape(-1)
        return
    array = array.squeeze()
    if array.flags.c_contiguous or array[0].size > count // 4:
        array = contiguous(array).reshape(-1)
    row = array[0].size
    for start in range(0, array.size, count):
        rows = array[start // row : -(-(start + count) // row)]
        yield contiguous(rows).reshape(-1)[start % row :][:count]
        if rows.flags.c_contiguous:
            release(rows)


def contiguous(array: Array) -> Array:
    if array.flags.c_contiguous:
        return array
    if array.ndim > 2 and (turned := np.moveaxis(array, 0, -1)).strides[-1] == array.itemsize:
        # A convolution's filter, with its last axis put first.
        return contiguous(turned.reshape(-1, len(array)).T).reshape(array.shape)
    if array.ndim != 2 or array.shape[1] <= _TRANSPOSED_COLUMNS:
        return np.ascontiguousarray(array)
    # A transposition in one go would miss the cache on every element.
    copy = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], _TRANSPOSED_COLUMNS):
        columns = slice(start, start + _TRANSPOSED_COLUMNS)
        copy[:, columns] = np.ascontiguousarray(array[:, columns].T).T
    return copy


def release(view: Array) -> None:
    """If a contiguous array is part of a mapped file, stops counting its pages as ours."""
    owner: object = view
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if (
        isinstance(owner, memoryview)
        and owner.readonly
        and isinstance(file := owner.obj, mmap.mmap)
    ):
        offset = _address(view) - _address(np.frombuffer(file, np.uint8))
        release_pages(file, offset, view.nbytes)


def release_pages(file: mmap.mmap, offset: int, size: int) -> None:
    """They fault back in if they are needed again."""
    if hasattr(mmap, "MADV_DONTNEED") and offset < len(file):
        start, end = offset - offset % MAPPED_AT_ONCE, offset + size
        file.madvise(mmap.MADV_DONTNEED, start, end + -end % MAPPED_AT_ONCE - start)


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
