"""Rows of different lengths, as the string, sparse and ragged ops store them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tflower.ir.dims import Dim, Shape, Symbol
from tflower.ir.types import Array


def splits_of(lengths: ArrayLike) -> Array:
    """Where each row starts, then where the last ends: [2, 0, 1] gives [0, 2, 2, 3]."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def lengths_of(splits: Array, count: int) -> Array:
    """The lengths of the rows that `splits` cuts `count` values into."""
    if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count:
        raise ValueError(f"the row splits must be a vector that runs from 0 to {count}")
    lengths = np.diff(splits).astype(np.int64)
    if (lengths < 0).any():
        raise ValueError("the row splits decrease")
    return lengths


def rows_and_columns(lengths: Array) -> tuple[Array, Array]:
    """The place of each value: [2, 0, 1] gives the rows [0, 0, 2] and the columns [0, 1, 0]."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - splits_of(lengths)[rows]


def cut(values: Array, splits: Array) -> list[Array]:
    lengths_of(splits, len(values))
    return [values[start:end] for start, end in itertools.pairwise(splits.tolist())]


def flattened(rows: Sequence[Sequence[Any]], dtype: DTypeLike) -> tuple[Array, Array]:
    """All the values, and the length of each row."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return np.fromiter(itertools.chain.from_iterable(rows), dtype, lengths.sum()), lengths


def as_sparse(values: Array, lengths: Array) -> list[Array]:
    """The indices, values and shape of the matrix that has these rows."""
    shape = np.array([len(lengths), lengths.max(initial=0)])
    return [np.stack(rows_and_columns(lengths), 1), values, shape]


def sparse_shapes(rank: Dim, count: Dim | None = None) -> list[Shape]:
    """Those of a sparse tensor's indices, values and shape."""
    count = Symbol() if count is None else count
    return [(count, rank), (count,), (rank,)]


def require_within(indices: Array, limits: ArrayLike, what: str = "an index") -> None:
    """NumPy would count a negative index from the end, where TensorFlow refuses it."""
    if (outside := (indices < 0) | (indices >= limits)).any():
        index, limit = (x[outside][0] for x in np.broadcast_arrays(indices, np.asarray(limits)))
        raise IndexError(f"{what} is {index}, which is out of range: it must be in [0, {limit})")


def filled(shape: Iterable[int], value: Array) -> Array:
    return np.broadcast_to(value, tuple(shape)).copy()
