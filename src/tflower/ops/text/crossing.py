"""Feature crosses: in each row, every way to take one value from each column."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.arguments import inputs_by_name
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import (
    as_sparse,
    lengths_of,
    require_within,
    rows_and_columns,
    sparse_shapes,
    splits_of,
)
from tflower.ops.text.hashing import combined_hashes, farm_hashes, sip_hashes
from tflower.ops.text.strings import each

_SEPARATOR = b"_X_"


class _Column(NamedTuple):
    values: Array
    lengths: Array


def _sparse_columns(*parts: Sequence[Array]) -> list[_Column]:
    columns = []
    for indices, values, shape in zip(*parts, strict=True):
        rows = indices[:, 0]
        require_within(rows, shape[0], "a row")
        if len(rows) != len(values) or (np.diff(rows) < 0).any():
            raise ValueError("a sparse column needs one index for each value, in row order")
        columns.append(_Column(values, np.bincount(rows, minlength=shape[0])))
    return columns


def _dense_columns(matrices: Sequence[Array]) -> list[_Column]:
    return [_Column(x.ravel(), np.full(len(x), x.shape[1])) for x in matrices]


def _columns(op: Op, operands: Sequence[Array]) -> list[_Column]:
    given = inputs_by_name(op, operands)
    sparse = _sparse_columns(given["indices"], given["values"], given["shapes"])
    return sparse + _dense_columns(given["dense_inputs"])


def _choices(
    columns: Sequence[_Column], convert: Callable[[Array], Array]
) -> tuple[list[Array], Array]:
    """Each column's part in each cross, and the crosses per row. The last varies fastest."""
    if len({len(column.lengths) for column in columns}) != 1:
        raise ValueError("the columns differ in their number of rows")
    lengths = np.prod([column.lengths for column in columns], axis=0)
    rows, places = rows_and_columns(lengths)
    chosen = []
    for column in reversed(columns):
        places, offsets = np.divmod(places, column.lengths[rows])
        chosen.append(convert(column.values)[splits_of(column.lengths)[rows] + offsets])
    return chosen[::-1], lengths


def _joined(columns: Sequence[_Column], separator: bytes) -> _Column:
    def as_text(values: Array) -> Array:
        return values if values.dtype.hasobject else each(lambda number: b"%d" % number, values)

    chosen, lengths = _choices(columns, as_text)
    return _Column(each(lambda *parts: separator.join(parts), *chosen), lengths)


def _hashed(columns: Sequence[_Column], key: int, buckets: int) -> _Column:
    def as_hash(values: Array) -> Array:
        return farm_hashes(values) if values.dtype.hasobject else values.astype(np.uint64)

    chosen, lengths = _choices(columns, as_hash)
    start = np.full(len(chosen[0]), key % (1 << 64), np.uint64)
    return _Column(_in_buckets([start, *chosen], buckets), lengths)


def _in_buckets(hashes: Sequence[Array], buckets: int) -> Array:
    count = buckets if buckets > 0 else np.iinfo(np.int64).max
    return functools.reduce(combined_hashes, hashes) % np.uint64(count)


@shape_rule("tf.SparseCross", "tf.SparseCrossHashed", "tf.SparseCrossV2")
def sparse_cross_shapes(*operands: Value) -> list[Shape]:
    return sparse_shapes(2)


@evaluation("tf.SparseCross")
def sparse_cross(
    *operands: Array, op: Op, hashed_output: bool, num_buckets: int, hash_key: int
) -> list[Array]:
    columns = _columns(op, operands)
    if hashed_output:
        return as_sparse(*_hashed(columns, hash_key, num_buckets))
    return as_sparse(*_joined(columns, _SEPARATOR))


@evaluation("tf.SparseCrossV2")
def sparse_cross_with_separator(*operands: Array, op: Op) -> list[Array]:
    return as_sparse(*_joined(_columns(op, operands), operands[-1].item()))


@evaluation("tf.SparseCrossHashed")
def sparse_cross_hashed(*operands: Array, op: Op) -> list[Array]:
    buckets, is_strong, salt = operands[-3:]
    given = inputs_by_name(op, operands)

    def as_hash(values: Array) -> Array:
        return sip_hashes(values, salt.tolist()) if is_strong else farm_hashes(values)

    def hashed(column: _Column, is_dense: bool) -> _Column:
        if column.values.dtype.hasobject:
            return column._replace(values=as_hash(column.values))
        if not is_dense:
            # TensorFlow hashes only the low four bytes of a sparse integer.
            low_bytes = each(lambda n: (n % (1 << 32)).to_bytes(4, "little"), column.values)
            return column._replace(values=as_hash(low_bytes))
        if is_strong:
            raise ValueError("TensorFlow defines no strong hash for dense integers")
        return column

    sparse_count = len(given["values"])
    columns = [hashed(x, i >= sparse_count) for i, x in enumerate(_columns(op, operands))]
    chosen, lengths = _choices(columns, lambda values: values.astype(np.uint64))
    return as_sparse(_in_buckets(chosen, buckets.item()), lengths)


@shape_rule("tf.RaggedCross")
def ragged_cross_shapes(*operands: Value) -> list[Shape]:
    return [(ANY,), (ANY,)]


@evaluation("tf.RaggedCross")
def ragged_cross(
    *operands: Array, op: Op, input_order: str, hashed_output: bool, num_buckets: int, hash_key: int
) -> list[Array]:
    given = inputs_by_name(op, operands)
    ragged = zip(given["ragged_values"], given["ragged_row_splits"], strict=True)
    by_kind = {
        "R": [_Column(values, lengths_of(splits, len(values))) for values, splits in ragged],
        "S": _sparse_columns(
            given["sparse_indices"], given["sparse_values"], given["sparse_shape"]
        ),
        "D": _dense_columns(given["dense_inputs"]),
    }
    if sorted(input_order) != sorted("".join(kind * len(by_kind[kind]) for kind in by_kind)):
        raise ValueError(f"the order {input_order!r} does not describe the inputs")
    columns = [by_kind[kind].pop(0) for kind in input_order]
    crossed = (
        _hashed(columns, hash_key, num_buckets) if hashed_output else _joined(columns, _SEPARATOR)
    )
    return [crossed.values, splits_of(crossed.lengths)]
