"""QR, and least squares."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.control.repetition import repeat
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import conjugate, part_of
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import lesser
from tflower.ops.math import matrices
from tflower.ops.math.matmul import adjoint_of
from tflower.ops.math.matrices import in_full_precision, inner_products, line, magnitude

_LARGEST_UNROLLED = 4
_LOST_RANK = 1e-14
"""A singular value this much less than the first is rounding, even in double precision."""


@shape_rule("tf.Qr")
def qr_shape(x: Value, *, full_matrices: bool) -> list[Shape]:
    *batch, rows, columns = x.shape
    inner = rows if full_matrices else lesser(rows, columns)
    return [(*batch, rows, inner), (*batch, inner, columns)]


@evaluation("tf.Qr")
def qr(x: Array, *, full_matrices: bool) -> list[Array]:
    return list(np.linalg.qr(x, "complete" if full_matrices else "reduced"))


def _reflection(tf: TfBuilder, column: Value, rows: Value, step: Value) -> tuple[Value, Value]:
    """The normal and the weight of the reflection that clears a column below row `step`."""
    column = tf.SelectV2(tf.Less(rows, step), 0, column)
    is_below, sizes = tf.Greater(rows, step), magnitude(tf, column)
    is_clear = tf.Equal(tf.Sum(tf.SelectV2(is_below, sizes, 0), -2, keep_dims=True), 0)
    # Scaled, so that its squares neither overflow nor vanish.
    column = matrices.over(tf, column, matrices.largest_entry(tf, column))
    head, norm = line(tf, column, step, -2), tf.Sqrt(inner_products(tf, column, column, -2))
    if column.dtype.is_complex:
        is_clear = tf.LogicalAnd(is_clear, tf.Equal(head, tf.Conj(head)))
    target = tf.SelectV2(tf.Less(matrices.real_part(tf, head), 0), norm, tf.Neg(norm))
    gap = tf.SelectV2(is_clear, 1, tf.Sub(head, target))
    normal = tf.SelectV2(tf.Equal(rows, step), 1, tf.RealDiv(column, gap))
    return normal, tf.SelectV2(is_clear, 0, tf.RealDiv(tf.Neg(gap), target))


def householder(tf: TfBuilder, x: Value, inner: Size) -> tuple[Value, Value]:
    """Q with `inner` columns, and R with as many rows. The signs are LAPACK's and TensorFlow's."""
    *batch, height, width = tf.sizes(x)
    count = matrices.least(tf, height, width)
    rows, steps = matrices.row_numbers(tf, height), matrices.column_numbers(tf, count)

    def reflected(tf: TfBuilder, y: Value, normal: Value, weight: Value) -> Value:
        return tf.Sub(y, tf.Mul(normal, tf.Mul(inner_products(tf, normal, y, -2), weight)))

    def clear(tf: TfBuilder, step: Value, r: Value, normals: Value, weights: Value) -> list[Value]:
        normal, weight = _reflection(tf, line(tf, r, step, -1), rows, step)
        is_own = tf.Equal(steps, step)
        return [
            reflected(tf, r, normal, conjugate(tf, weight)),
            tf.SelectV2(is_own, normal, normals),
            tf.SelectV2(is_own, weight, weights),
        ]

    def undo(tf: TfBuilder, step: Value, q: Value) -> list[Value]:
        step = tf.Sub(tf.Sub(count, 1), step)
        return [reflected(tf, q, line(tf, normals, step, -1), line(tf, weights, step, -1))]

    blanks = (tf.Fill([*batch, size, count], tf.const(0, x.dtype)) for size in (height, 1))
    r, normals, weights = repeat(tf, count, [x, *blanks], clear, unrolled=_LARGEST_UNROLLED)
    # From the last reflection back, so that a tall matrix needs no square Q.
    start = matrices.identity(tf, x, height, inner)
    [q] = repeat(tf, count, [start], undo, unrolled=_LARGEST_UNROLLED)
    r = part_of(tf, r, -2, 0, inner)
    return q, tf.SelectV2(tf.Less(matrices.offsets(tf, r), 0), 0, r)


@decomposition("tf.Qr")
@in_full_precision
def qr_by_reflections(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    height, width = tf.sizes(x)[-2:]
    inner = height if attribute(op, "full_matrices") else matrices.least(tf, height, width)
    return matrices.as_zeros(tf, op) or householder(tf, x, inner)


@shape_rule("tf.MatrixSolveLs")
def fitted_shape(matrix: Value, rhs: Value, penalty: Value) -> Shape:
    return (*matrix.shape[:-2], matrix.shape[-1], rhs.shape[-1])


@evaluation("tf.MatrixSolveLs")
def fit(matrix: Array, rhs: Array, penalty: Array, *, fast: bool) -> Computed:
    """Only the fast kind has a penalty. The other gives the shortest of the best solutions."""
    if penalty < 0:
        raise ValueError("the regularizer is negative")
    left, values, right = np.linalg.svd(matrices.in_double(matrix), full_matrices=False)
    if fast:
        if (values**2 + penalty <= (values[..., :1] * _LOST_RANK) ** 2).any():
            raise ValueError("the matrix is rank deficient, which needs fast=False")
        inverses = values / (values**2 + penalty)
    else:
        noise = values[..., :1] * values.shape[-1] * np.finfo(matrix.dtype).eps
        inverses = np.where(values > noise, 1 / values, 0)
    return matrices.adjoint(right) @ (inverses[..., None] * (matrices.adjoint(left) @ rhs))


@decomposition("tf.MatrixSolveLs")
@in_full_precision
def fit_by_factorizing(tf: TfBuilder, op: Op) -> Outcome:
    """Not by the normal equations, which would square the matrix's condition number."""
    if empty := matrices.as_zeros(tf, op):
        return empty
    matrix, rhs, penalty = op.operands
    is_fast, (height, width) = attribute(op, "fast"), matrix.shape[-2:]
    if is_fast and isinstance(excess := height - width, int):
        return _fit_by_qr(tf, matrix, rhs, tf.cast(penalty, matrix.dtype.real), excess >= 0)
    values, left, right = tf.call("Svd", matrix)
    values = tf.ExpandDims(matrices.real_part(tf, values), -1)
    if is_fast:
        divisors = tf.AddV2(values, tf.RealDiv(tf.cast(penalty, values.dtype), values))
        noise = tf.const(0, values.dtype)
    else:
        count = tf.cast(tf.Maximum(tf.size(values, -2), 1), values.dtype)
        share = tf.Mul(count, matrices.limits(values.dtype)[0])
        divisors, noise = values, tf.Mul(tf.Max(values, -2, keep_dims=True), share)
    is_lost = tf.LessEqual(values, noise)
    turned = tf.BatchMatMulV2(left, rhs, adj_x=True)
    scaled = matrices.over(tf, turned, tf.SelectV2(is_lost, 1, divisors))
    return tf.BatchMatMulV2(right, tf.SelectV2(is_lost, 0, scaled))


def _fit_by_qr(tf: TfBuilder, matrix: Value, rhs: Value, penalty: Value, is_tall: bool) -> Value:
    """The penalty is one more equation for each unknown."""
    tall = matrix if is_tall else adjoint_of(tf, matrix)
    height, width = tf.sizes(tall)[-2:]
    if penalty.filled_with() != 0:
        extra = matrices.times(tf, matrices.identity(tf, tall, width, width), tf.Sqrt(penalty))
        tall = tf.ConcatV2([tall, extra], -2)
    q, r = tf.call("Qr", tall)
    q = part_of(tf, q, -2, 0, height)
    if is_tall:
        return tf.MatrixTriangularSolve(r, tf.BatchMatMulV2(q, rhs, adj_x=True), lower=False)
    return tf.BatchMatMulV2(q, tf.MatrixTriangularSolve(r, rhs, lower=False, adjoint=True))
