"""Matrices that are stored as a few diagonals. A tridiagonal one is: above, main, below."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.control.repetition import repeat
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.cotangents import conjugate, part_of
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.math import matrices
from tflower.ops.math.linalg import solution_shape, solve_triangular
from tflower.ops.math.matmul import swap_last_axes
from tflower.ops.math.matrices import in_full_precision, magnitude

_LARGEST_UNROLLED = 4

shape_rule("tf.BandedTriangularSolve")(solution_shape)


@shape_rule("tf.TridiagonalMatMul", "tf.TridiagonalSolve")
def rhs_shape(*operands: Value) -> Shape:
    return operands[-1].shape


def _shifted(tf: TfBuilder, x: Value, by: int, axis: int = -2) -> Value:
    """Each line moves to the next place, or with -1 to the one before. Zeros fill the gap."""
    amounts = [[0, 0] for _ in range(x.rank)]
    amounts[axis][by < 0] = 1
    return part_of(tf, tf.Pad(x, amounts), axis, int(by < 0), tf.size(x, axis))


@evaluation("tf.TridiagonalMatMul")
def multiply(above: Array, main: Array, below: Array, rhs: Array) -> Computed:
    product = main.mT * rhs
    product[..., :-1, :] += above.mT[..., :-1, :] * rhs[..., 1:, :]
    product[..., 1:, :] += below.mT[..., 1:, :] * rhs[..., :-1, :]
    return product


@decomposition("tf.TridiagonalMatMul")
def multiply_by_shifting(tf: TfBuilder, op: Op) -> Outcome:
    """The diagonals are shifted there and back, which drops the corners that mean nothing."""
    (above, main, below), rhs = (swap_last_axes(tf, x) for x in op.operands[:3]), op.operands[3]
    total = tf.Mul(main, rhs)
    for diagonal, by in ((above, -1), (below, 1)):
        total = tf.AddV2(total, _shifted(tf, tf.Mul(_shifted(tf, diagonal, -by), rhs), by))
    return total


@evaluation("tf.TridiagonalSolve")
def solve(diagonals: Array, rhs: Array) -> Array:
    """By plane rotations, which need no pivots."""
    if diagonals.shape != (*rhs.shape[:-2], 3, rhs.shape[-2]):
        raise ValueError("there must be three diagonals, with an entry for each equation")
    above, main, below = np.moveaxis(matrices.in_double(diagonals), (-2, -1), (0, 1))[..., None]
    above[-1:] = 0
    sides, beyond = np.moveaxis(matrices.in_double(rhs), -2, 0), np.zeros_like(main)
    for i in range(len(main) - 1):
        length = np.hypot(np.abs(main[i]), np.abs(below[i + 1]))
        a, b = (np.where(length == 0, 0, x / length) for x in (main[i], below[i + 1]))
        main[i] = length
        for upper, lower in ((above, main), (beyond, above), (sides, sides)):
            x, y = upper[i], lower[i + 1]
            upper[i], lower[i + 1] = a.conj() * x + b.conj() * y, a * y - b * x
    if not main.all():
        raise ValueError("the matrix is singular")
    solved = np.zeros((len(main) + 2, *sides.shape[1:]), sides.dtype)
    for i in reversed(range(len(main))):
        solved[i] = (sides[i] - above[i] * solved[i + 1] - beyond[i] * solved[i + 2]) / main[i]
    return np.moveaxis(solved[:-2], 0, -2)


def _with_row(tf: TfBuilder, x: Value, number: Value, row: Value) -> Value:
    start = [*[0] * (x.rank - 2), number, 0]
    if not x.dtype.is_complex:
        return tf.XlaDynamicUpdateSlice(x, row, start)
    return tf.SelectV2(tf.Equal(matrices.row_numbers(tf, tf.size(x, -2)), number), row, x)


@decomposition("tf.TridiagonalSolve")
@in_full_precision
def solve_by_elimination(tf: TfBuilder, op: Op) -> Outcome:
    """Rows are always exchanged where that helps. Each is its three entries, then its sides."""
    if attribute(op, "perturb_singular"):
        return Skip("perturb_singular is not implemented")
    if empty := matrices.as_zeros(tf, op):
        return empty
    diagonals, rhs = op.operands
    *batch, order, width = tf.sizes(rhs)
    entries = tf.GatherV2(swap_last_axes(tf, diagonals), [2, 1, 0], -1)
    columns = tf.AddV2(matrices.row_numbers(tf, order), [-1, 0, 1])
    entries = tf.SelectV2(tf.LogicalOr(tf.Less(columns, 0), tf.Equal(columns, order)), 0, entries)
    # A row of zeros comes last, so that every step has a next row.
    rows = tf.Pad(tf.ConcatV2([entries, rhs], -1), [*[[0, 0]] * len(batch), [0, 1], [0, 0]])

    def entry(tf: TfBuilder, row: Value, place: int) -> Value:
        return part_of(tf, row, -1, place, 1)

    def advanced(tf: TfBuilder, row: Value) -> Value:
        moved = _shifted(tf, part_of(tf, row, -1, 0, 3), -1, -1)
        return tf.ConcatV2([moved, part_of(tf, row, -1, 3, width)], -1)

    def clear(tf: TfBuilder, step: Value, done: Value, current: Value) -> list[Value]:
        following = matrices.line(tf, rows, tf.AddV2(step, 1), -2)
        swaps = tf.Greater(*(magnitude(tf, entry(tf, row, 0)) for row in (following, current)))
        pivot = tf.SelectV2(swaps, following, current)
        other = tf.SelectV2(swaps, current, following)
        pivot = tf.RealDiv(pivot, entry(tf, pivot, 0))
        other = tf.Sub(other, tf.Mul(pivot, entry(tf, other, 0)))
        return [_with_row(tf, done, step, pivot), advanced(tf, other)]

    def substitute(
        tf: TfBuilder, step: Value, solved: Value, near: Value, far: Value
    ) -> list[Value]:
        step = tf.Sub(tf.Sub(order, 1), step)
        row = matrices.line(tf, upper, step, -2)
        known = tf.AddV2(tf.Mul(entry(tf, row, 1), near), tf.Mul(entry(tf, row, 2), far))
        found = tf.Sub(part_of(tf, row, -1, 3, width), known)
        return [_with_row(tf, solved, step, found), found, near]

    first = advanced(tf, part_of(tf, rows, -2, 0, 1))
    upper, _ = repeat(tf, order, [rows, first], clear, unrolled=_LARGEST_UNROLLED)
    blank = tf.Fill([*batch, 1, width], tf.const(0, rhs.dtype))
    state = [part_of(tf, rows, -1, 3, width), blank, blank]
    solved = repeat(tf, order, state, substitute, unrolled=_LARGEST_UNROLLED)[0]
    return part_of(tf, solved, -2, 0, order)


@gradient("tf.TridiagonalSolve")
def solve_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    above, main, below = (part_of(tf, op.operands[0], -2, row, 1) for row in range(3))
    flipped = tf.ConcatV2([_shifted(tf, below, -1, -1), main, _shifted(tf, above, 1, -1)], -2)
    [drhs] = tf.rebuild(op, conjugate(tf, flipped), dy)
    neighbours = (_shifted(tf, op.result, -1), op.result, _shifted(tf, op.result, 1))
    sums = [matrices.inner_products(tf, x, drhs, -1) for x in neighbours]
    return tf.Neg(swap_last_axes(tf, tf.ConcatV2(sums, -1))), drhs


@evaluation("tf.BandedTriangularSolve")
def solve_banded(bands: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    """The bands run from the highest down, and each entry is in the place of its own row."""
    count, order = bands.shape[-2:]
    matrix = np.zeros((*bands.shape[:-2], order, order), bands.dtype)
    for distance in range(min(count, order)):
        far = np.arange(distance, order)
        if lower:
            matrix[..., far, far - distance] = bands[..., distance, distance:]
        else:
            matrix[..., far - distance, far] = bands[..., -1 - distance, : order - distance]
    return solve_triangular(matrix, rhs, lower=lower, adjoint=adjoint)


@decomposition("tf.BandedTriangularSolve")
def solve_as_dense(tf: TfBuilder, op: Op) -> Outcome:
    bands, rhs = op.operands
    *batch, count, order = tf.sizes(bands)
    rows, columns = matrices.row_numbers(tf, order), matrices.column_numbers(tf, order)
    band = tf.AddV2(tf.Sub(rows, columns), 0 if attribute(op, "lower") else tf.Sub(count, 1))
    is_inside = tf.LogicalAnd(tf.GreaterEqual(band, 0), tf.Less(band, count))
    places = tf.SelectV2(is_inside, tf.AddV2(tf.Mul(band, order), rows), 0)
    entries = tf.GatherV2(tf.Reshape(bands, [*batch, tf.product([count, order])]), places, -1)
    matrix = tf.SelectV2(is_inside, entries, 0)
    return tf.MatrixTriangularSolve(matrix, rhs, **op.pick("lower", "adjoint"))
