"""Ops that build, read or replace the diagonals of matrices.

A band of diagonals `low` to `high` is stored as rows, the highest first, padded to one length.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import lesser, same_shape, sizes_in


def _versions(name: str) -> list[str]:
    return [f"tf.{name}{version}" for version in ("", "V2", "V3")]


BUILDERS, READERS, SETTERS = map(_versions, ("MatrixDiag", "MatrixDiagPart", "MatrixSetDiag"))


class Band(NamedTuple):
    low: int
    high: int
    align: str
    """For the diagonals above, then below, the main one: at which end of its row a short one is."""

    @staticmethod
    def of(op: Op, k: Array | Value | None) -> Band:
        ends = [0] if k is None else k.ints() if isinstance(k, Value) else k.ravel().tolist()
        return Band(ends[0], ends[-1], attribute(op, "align") if "V3" in op.name else "LEFT_LEFT")

    @property
    def count_axis(self) -> tuple[int, ...]:
        """A single diagonal has no axis that counts them."""
        return () if self.low == self.high else (self.high - self.low + 1,)

    def is_at_right(self, k: int) -> bool:
        return self.align.split("_")[k < 0] == "RIGHT"

    def longest(self, rows: Dim, columns: Dim) -> Dim:
        return lesser(rows + min(self.high, 0), columns - max(self.low, 0))

    def matrix_size(self, longest: Dim, rows: Dim, columns: Dim) -> Shape:
        """A size of -1 is the least that holds the band; two of them make a square."""
        least_rows, least_columns = longest - min(self.high, 0), longest + max(self.low, 0)
        if rows == columns == -1:
            return (longest + max(-self.high, self.low, 0),) * 2
        return least_rows if rows == -1 else rows, least_columns if columns == -1 else columns

    def places(self, rows: int, columns: int) -> list[tuple[int, slice, Array, Array]]:
        """For each diagonal: its row in the band, its part of that row, and its matrix indices."""
        found, longest = [], self.longest(rows, columns)
        assert isinstance(longest, int)
        for k in range(self.low, self.high + 1):
            steps = np.arange(min(rows + min(k, 0), columns - max(k, 0)))
            start = longest - len(steps) if self.is_at_right(k) else 0
            part = slice(start, start + len(steps))
            found.append((self.high - k, part, steps - min(k, 0), steps + max(k, 0)))
        return found


def _written(x: Array, diagonals: Array, band: Band) -> Array:
    result, diagonals = x.copy(), diagonals if band.count_axis else diagonals[..., None, :]
    if diagonals.shape != (*x.shape[:-2], band.high - band.low + 1, band.longest(*x.shape[-2:])):
        raise ValueError("the diagonals do not fit the matrices")
    for row, part, rows, columns in band.places(*x.shape[-2:]):
        result[..., rows, columns] = diagonals[..., row, part]
    return result


@shape_rule(*BUILDERS)
def built_shape(diagonals: Value, *rest: Value, op: Op) -> Shape:
    band = Band.of(op, rest[0] if rest else None)
    sizes = [sizes_in(size)[0] for size in rest[1:3]] or [-1, -1]
    batch = diagonals.shape[: -1 - len(band.count_axis)]
    return (*batch, *band.matrix_size(diagonals.shape[-1], *sizes))


@evaluation(*BUILDERS)
def build(diagonals: Array, *rest: Array, op: Op) -> Array:
    band = Band.of(op, rest[0] if rest else None)
    sizes = band.matrix_size(diagonals.shape[-1], *([int(x) for x in rest[1:3]] or [-1, -1]))
    shape: Any = (*diagonals.shape[: -1 - len(band.count_axis)], *sizes)
    return _written(np.full(shape, rest[3] if rest else 0, diagonals.dtype), diagonals, band)


shape_rule(*SETTERS)(same_shape)


@evaluation(*SETTERS)
def replace(x: Array, diagonals: Array, k: Array | None = None, *, op: Op) -> Array:
    return _written(x, diagonals, Band.of(op, k))


@shape_rule(*READERS)
def read_shape(x: Value, k: Value | None = None, *padding: Value, op: Op) -> Shape:
    band = Band.of(op, k)
    return (*x.shape[:-2], *band.count_axis, band.longest(*x.shape[-2:]))


@evaluation(*READERS)
def read(x: Array, k: Array | None = None, padding: Array | int = 0, *, op: Op) -> Array:
    band = Band.of(op, k)
    shape: Any = (*x.shape[:-2], band.high - band.low + 1, band.longest(*x.shape[-2:]))
    result = np.full(shape, padding, x.dtype)
    for row, part, rows, columns in band.places(*x.shape[-2:]):
        result[..., row, part] = x[..., rows, columns]
    return result if band.count_axis else result[..., 0, :]


def _gaps(tf: TfBuilder, band: Band, k: Value, rows: Size, columns: Size, longest: Size) -> Value:
    """How much padding comes before each of the diagonals `k` in its row."""
    if not band.count_axis:
        return tf.const(0)
    length = tf.Minimum(tf.AddV2(tf.Minimum(k, 0), rows), tf.Sub(columns, tf.Maximum(k, 0)))
    sides = tf.SelectV2(tf.Less(k, 0), int(band.is_at_right(-1)), int(band.is_at_right(0)))
    return tf.Mul(tf.Sub(longest, length), sides)


def _flatten_last(tf: TfBuilder, x: Value, count: int) -> Value:
    sizes = tf.sizes(x)
    return tf.Reshape(x, [*sizes[:-count], tf.product(sizes[-count:])])


@decomposition(*BUILDERS, *SETTERS)
def write_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    if op.name in SETTERS:
        background, diagonals, *rest = op.operands
    else:
        diagonals, *rest = op.operands
        background = rest[3] if rest else tf.const(0, diagonals.dtype)
    band, longest = Band.of(op, rest[0] if rest else None), tf.size(diagonals, -1)
    if op.name in SETTERS:
        rows, columns = tf.sizes(background)[-2:]
    else:
        rows, columns = _built_sizes(tf, band, longest, rest[1:3])
    row, column = tf.ExpandDims(tf.Range(0, rows, 1), 1), tf.Range(0, columns, 1)
    k = tf.Sub(column, row)
    is_inside = tf.LogicalAnd(tf.GreaterEqual(k, band.low), tf.LessEqual(k, band.high))
    place = tf.AddV2(tf.Minimum(row, column), _gaps(tf, band, k, rows, columns, longest))
    place = tf.SelectV2(is_inside, tf.AddV2(tf.Mul(tf.Sub(band.high, k), longest), place), 0)
    stored = _flatten_last(tf, diagonals, 1 + len(band.count_axis))
    return tf.SelectV2(is_inside, tf.GatherV2(stored, place, -1), background)


def _built_sizes(tf: TfBuilder, band: Band, longest: Size, given: list[Value]) -> list[Size]:
    rows, columns = given or [tf.const(-1)] * 2
    no_rows, no_columns = tf.Equal(rows, -1), tf.Equal(columns, -1)
    spare = tf.SelectV2(
        tf.LogicalAnd(no_rows, no_columns),
        max(-band.high, band.low, 0),
        [max(-band.high, 0), max(band.low, 0)],
    )
    least = tf.call("Unpack", tf.AddV2(spare, longest), num=2)
    return [tf.SelectV2(no_rows, least[0], rows), tf.SelectV2(no_columns, least[1], columns)]


@decomposition(*READERS)
def read_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    x, *rest = op.operands
    band, (rows, columns) = Band.of(op, rest[0] if rest else None), tf.sizes(x)[-2:]
    longest = tf.Minimum(tf.AddV2(rows, min(band.high, 0)), tf.Sub(columns, max(band.low, 0)))
    k = tf.const([[k] for k in range(band.high, band.low - 1, -1)] if band.count_axis else band.low)
    step = tf.Sub(tf.Range(0, longest, 1), _gaps(tf, band, k, rows, columns, longest))
    row, column = tf.Sub(step, tf.Minimum(k, 0)), tf.AddV2(step, tf.Maximum(k, 0))
    place, flat = tf.AddV2(tf.Mul(row, columns), column), _flatten_last(tf, x, 2)
    if not band.count_axis:
        return tf.GatherV2(flat, place, -1)
    is_inside = tf.LogicalAnd(tf.Less(row, rows), tf.Less(column, columns))
    is_inside = tf.LogicalAnd(is_inside, tf.GreaterEqual(step, 0))
    return tf.SelectV2(is_inside, tf.GatherV2(flat, tf.SelectV2(is_inside, place, 0), -1), rest[1])


@shape_rule("tf.Diag", "tf.DiagPart")
def tensor_diagonal_shape(x: Value, *, op: Op) -> Shape:
    return x.shape * 2 if op.name == "tf.Diag" else x.shape[: x.rank // 2]


@evaluation("tf.Diag")
def tensor_with_diagonal(x: Array) -> Array:
    return np.diagflat(x).reshape(x.shape * 2)


@evaluation("tf.DiagPart")
def diagonal_of_tensor(x: Array) -> Array:
    shape = x.shape[: x.ndim // 2]
    return x.reshape((math.prod(shape),) * 2).diagonal().reshape(shape)


@decomposition("tf.Diag", "tf.DiagPart")
def tensor_as_matrix(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if op.name == "tf.Diag":
        return tf.Reshape(tf.MatrixDiag(tf.Reshape(x, [-1])), tf.sizes(x) * 2)
    sizes = tf.sizes(x)[: x.rank // 2]
    return tf.Reshape(tf.MatrixDiagPart(tf.Reshape(x, [tf.product(sizes)] * 2)), sizes)
