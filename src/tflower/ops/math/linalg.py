"""Inverses, solves, determinants, and the triangular factors that they are made from.

Each decomposition takes a step for each row: unrolled for a small fixed size, or else in a loop.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.control.repetition import repeat
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import part_of
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import broadcast, same_shape
from tflower.ops.math import matrices
from tflower.ops.math.matmul import adjoint_of
from tflower.ops.math.matrices import in_full_precision, line, magnitude, offsets, square

_LARGEST_UNROLLED = 16

shape_rule("tf.Cholesky", "tf.Cross", "tf.MatrixInverse")(same_shape)


@evaluation("tf.Cross")
def cross(a: Array, b: Array) -> Array:
    if a.shape != b.shape or a.shape[-1:] != (3,):
        raise ValueError("the operands must have one shape, which ends in 3")
    return np.cross(a, b)


@decomposition("tf.Cross")
def cross_by_rotating(tf: TfBuilder, op: Op) -> Outcome:
    def rotated(x: Value) -> Value:
        return tf.GatherV2(x, [1, 2, 0], -1)

    a, b = op.operands
    return rotated(tf.Sub(tf.Mul(a, rotated(b)), tf.Mul(rotated(a), b)))


@evaluation("tf.MatrixInverse")
def inverse(x: Array, *, adjoint: bool) -> Array:
    return np.linalg.inv(matrices.adjoint(x) if adjoint else x)


@shape_rule("tf.MatrixSolve", "tf.MatrixTriangularSolve")
def solution_shape(matrix: Value, rhs: Value) -> Shape:
    return (*broadcast(matrix.shape[:-2], rhs.shape[:-2]), *rhs.shape[-2:])


@evaluation("tf.MatrixSolve")
def solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    return np.linalg.solve(matrices.adjoint(matrix) if adjoint else matrix, rhs)


@evaluation("tf.MatrixTriangularSolve")
def solve_triangular(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    return solve(np.tril(matrix) if lower else np.triu(matrix), rhs, adjoint=adjoint)


@evaluation("tf.Cholesky")
def cholesky(x: Array) -> Array:
    """A matrix that is not positive definite gives NaN, and leaves the others alone."""
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        return np.stack(list(map(cholesky, x))) if x.ndim > 2 else np.tril(np.full_like(x, np.nan))


@shape_rule("tf.MatrixDeterminant", "tf.LogMatrixDeterminant")
def determinant_shape(x: Value) -> list[Shape]:
    return [x.shape[:-2]] * 2


evaluation("tf.MatrixDeterminant")(np.linalg.det)


@evaluation("tf.LogMatrixDeterminant")
def log_determinant(x: Array) -> list[Array]:
    return list(np.linalg.slogdet(x))


@shape_rule("tf.Lu")
def lu_shape(x: Value) -> list[Shape]:
    return [x.shape, x.shape[:-1]]


@evaluation("tf.Lu")
def lu(x: Array) -> list[Array]:
    """Both triangles in one matrix, and the row of `x` that each of its rows stands for."""
    matrices.require_square(x)
    factors, orders = matrices.in_double(x), np.indices(x.shape[:-1])[-1]
    for place in np.ndindex(x.shape[:-2]):
        rest, order = factors[place], orders[place]
        for step in range(len(rest)):
            pair = [step, step + int(np.abs(rest[step:, step]).argmax())]
            rest[pair], order[pair] = rest[pair[::-1]], order[pair[::-1]]
            if not rest[step, step]:
                raise ValueError("the matrix is singular")
            after = slice(step + 1, None)
            rest[after, step] /= rest[step, step]
            rest[after, after] -= np.outer(rest[after, step], rest[step, after])
    return [factors, orders]


def _oriented(tf: TfBuilder, op: Op) -> Value:
    matrix = square(tf, op.operands[0])
    return adjoint_of(tf, matrix) if attribute(op, "adjoint") else matrix


def _diagonal_row(tf: TfBuilder, x: Value) -> Value:
    is_diagonal = tf.Equal(offsets(tf, x), 0)
    return tf.Sum(tf.SelectV2(is_diagonal, x, 0), -2, keep_dims=True)


class _Eliminated(NamedTuple):
    system: Value
    """Below the diagonal, each column is as it was when its pivot was chosen."""
    order: Value
    sign: Value
    """Of that order, as a permutation."""


def _eliminate(tf: TfBuilder, system: Value) -> _Eliminated:
    """Gaussian elimination with row exchanges, on a square matrix and any columns after it."""
    *batch, count, width = tf.sizes(system)
    rows, columns = tf.Range(0, count, 1), tf.Range(0, width, 1)

    def clear(tf: TfBuilder, step: Value, system: Value, order: Value, sign: Value) -> list[Value]:
        sizes = tf.SelectV2(tf.Less(rows, step), -1, magnitude(tf, tf.GatherV2(system, step, -1)))
        if isinstance(count, Value):  # XLA compiles a step even for no rows. ArgMax needs one.
            sizes = tf.Pad(sizes, [*[[0, 0]] * len(batch), [0, 1]])
        best = tf.ArgMax(sizes, -1, output_type=types.i32)
        chosen = tf.ExpandDims(best, -1)
        moved = tf.SelectV2(tf.Equal(rows, chosen), step, rows)
        sources = tf.SelectV2(tf.Equal(rows, step), chosen, moved)
        system = matrices.rows_in_order(tf, system, sources)
        row, column = line(tf, system, step, -2), line(tf, system, step, -1)
        below = tf.SelectV2(tf.Greater(tf.ExpandDims(rows, 1), step), column, 0)
        factors = tf.DivNoNan(below, line(tf, row, step, -1))
        return [
            tf.Sub(system, tf.Mul(factors, tf.SelectV2(tf.Greater(columns, step), row, 0))),
            tf.GatherV2(order, sources, len(batch), batch_dims=len(batch)),
            tf.SelectV2(tf.Equal(best, step), sign, tf.Neg(sign)),
        ]

    sign = tf.Fill(batch, tf.const(1, system.dtype.real))
    state = [system, tf.BroadcastTo(rows, [*batch, count]), sign]
    return _Eliminated(*repeat(tf, count, state, clear, unrolled=_LARGEST_UNROLLED))


@decomposition("tf.Lu")
@in_full_precision
def lu_by_elimination(tf: TfBuilder, op: Op) -> Outcome:
    system, order, _ = _eliminate(tf, square(tf, op.operands[0]))
    lower = tf.RealDiv(system, _diagonal_row(tf, system))
    return tf.cast_like([tf.SelectV2(tf.Less(offsets(tf, system), 0), lower, system), order], op)


@decomposition("tf.MatrixInverse", "tf.MatrixSolve")
@in_full_precision
def solve_by_elimination(tf: TfBuilder, op: Op) -> Outcome:
    if empty := matrices.as_zeros(tf, op):
        return empty
    matrix = _oriented(tf, op)
    order = tf.size(matrix, -1)
    if op.name == "tf.MatrixSolve":
        matrix, rhs = _with_one_batch(tf, matrix, op.operands[1])
    else:
        rhs = matrices.identity(tf, matrix, order, order)
    system = _eliminate(tf, tf.ConcatV2([matrix, rhs], -1)).system
    rhs = part_of(tf, system, -1, order, tf.size(rhs, -1))
    return tf.MatrixTriangularSolve(part_of(tf, system, -1, 0, order), rhs, lower=False)


def _with_one_batch(tf: TfBuilder, *operands: Value) -> list[Value]:
    if len({x.shape[:-2] for x in operands}) == 1:
        return list(operands)
    batch = tf.BroadcastArgs(*(tf.sizes(x)[:-2] for x in operands))
    return [tf.BroadcastTo(x, tf.ConcatV2([batch, tf.sizes(x)[-2:]], 0)) for x in operands]


@decomposition("tf.MatrixDeterminant", "tf.LogMatrixDeterminant")
@in_full_precision
def determinant_by_elimination(tf: TfBuilder, op: Op) -> Outcome:
    x = square(tf, op.operands[0])
    system, _, sign = _eliminate(tf, x)
    pivots, order, axes = _diagonal_row(tf, system), x.shape[-1], [-2, -1]
    is_short = isinstance(order, int) and order <= 4 and not x.dtype.is_complex
    if op.name == "tf.MatrixDeterminant" and is_short:
        return tf.Mul(tf.Prod(pivots, axes), sign)
    # A longer product could overflow on its way to an ordinary number.
    logarithm = tf.Sum(tf.Log(magnitude(tf, pivots)), axes)
    if x.dtype.is_complex:
        angle = tf.Sum(tf.Angle(pivots, Tout=sign.dtype), axes)
        sign = tf.SelectV2(tf.Any(tf.Equal(pivots, 0), axes), 0, sign)
        sign = matrices.times(tf, tf.Complex(tf.Cos(angle), tf.Sin(angle), Tout=x.dtype), sign)
    else:
        sign = tf.Mul(tf.Prod(tf.Sign(pivots), axes), sign)
    if op.name == "tf.MatrixDeterminant":
        return matrices.times(tf, sign, tf.Exp(logarithm))
    return [sign, tf.cast(logarithm, x.dtype)]


@decomposition("tf.MatrixTriangularSolve")
@in_full_precision
def solve_by_substitution(tf: TfBuilder, op: Op) -> Outcome:
    if empty := matrices.as_zeros(tf, op):
        return empty
    matrix, is_forward = _oriented(tf, op), attribute(op, "lower") != attribute(op, "adjoint")
    order, diagonal = tf.size(matrix, -1), _diagonal_row(tf, matrix)
    is_read = (tf.Less if is_forward else tf.Greater)(offsets(tf, matrix), 0)
    factors = tf.SelectV2(is_read, tf.RealDiv(matrix, diagonal), 0)

    def substitute(tf: TfBuilder, step: Value, rest: Value) -> list[Value]:
        step = step if is_forward else tf.Sub(last, step)
        return [tf.Sub(rest, tf.Mul(line(tf, factors, step, -1), line(tf, rest, step, -2)))]

    last, rhs = tf.Sub(order, 1), _with_one_batch(tf, matrix, op.operands[1])[1]
    [rest] = repeat(tf, last, [rhs], substitute, unrolled=_LARGEST_UNROLLED)
    return tf.RealDiv(rest, tf.Reshape(diagonal, [*tf.sizes(matrix)[:-1], 1]))


@decomposition("tf.Cholesky")
@in_full_precision
def cholesky_by_columns(tf: TfBuilder, op: Op) -> Outcome:
    x = square(tf, op.operands[0])
    order = tf.size(x, -1)
    rows = matrices.row_numbers(tf, order)

    def clear(tf: TfBuilder, step: Value, rest: Value) -> list[Value]:
        column = line(tf, rest, step, -1)
        pivot = matrices.real_part(tf, line(tf, column, step, -2))
        below = tf.SelectV2(tf.Greater(rows, step), column, 0)
        return [tf.Sub(rest, tf.Mul(matrices.over(tf, below, pivot), adjoint_of(tf, below)))]

    [rest] = repeat(tf, tf.Sub(order, 1), [x], clear, unrolled=_LARGEST_UNROLLED)
    pivots = matrices.real_part(tf, _diagonal_row(tf, rest))
    is_definite = tf.All(tf.Greater(pivots, 0), -1, keep_dims=True)
    lower = matrices.over(tf, rest, tf.SelectV2(is_definite, tf.Sqrt(pivots), np.nan))
    return tf.SelectV2(tf.Greater(offsets(tf, x), 0), 0, lower)
