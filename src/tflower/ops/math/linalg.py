"""Linear algebra beyond products. TFLite has no builtin for any of it.

Small systems of a fixed size are unrolled, a step for each row.
"""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import broadcast, lesser, same_shape
from tflower.ops.math.matmul import swap_last_axes

LARGEST_UNROLLED = 16

shape_rule("tf.Cholesky", "tf.Cross", "tf.MatrixInverse")(same_shape)


def _adjoint(x: Array) -> Array:
    return np.conj(x).mT


evaluation("tf.Cross")(np.cross)


@decomposition("tf.Cross")
def cross_by_rotating(tf: TfBuilder, op: Op) -> Outcome:
    def rotated(x: Value) -> Value:
        return tf.GatherV2(x, [1, 2, 0], -1)

    a, b = op.operands
    return rotated(tf.Sub(tf.Mul(a, rotated(b)), tf.Mul(rotated(a), b)))


@evaluation("tf.MatrixInverse")
def inverse(x: Array, *, adjoint: bool) -> Array:
    return np.linalg.inv(_adjoint(x) if adjoint else x)


@shape_rule("tf.MatrixSolve", "tf.MatrixTriangularSolve")
def solution_shape(matrix: Value, rhs: Value) -> Shape:
    return (*broadcast(matrix.shape[:-2], rhs.shape[:-2]), *rhs.shape[-2:])


@evaluation("tf.MatrixSolve")
def solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    return np.linalg.solve(_adjoint(matrix) if adjoint else matrix, rhs)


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


@shape_rule("tf.Qr")
def qr_shape(x: Value, *, full_matrices: bool) -> list[Shape]:
    *batch, rows, columns = x.shape
    inner = rows if full_matrices else lesser(rows, columns)
    return [(*batch, rows, inner), (*batch, inner, columns)]


@evaluation("tf.Qr")
def qr(x: Array, *, full_matrices: bool) -> list[Array]:
    return list(np.linalg.qr(x, "complete" if full_matrices else "reduced"))


@shape_rule("tf.Svd")
def svd_shape(x: Value, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    batch, count = x.shape[:-2], lesser(*x.shape[-2:])
    vectors = [(*batch, size, size if full_matrices else count) for size in x.shape[-2:]]
    return [(*batch, count), *(vectors if compute_uv else ())]


@evaluation("tf.Svd")
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> list[Array]:
    """Each vector's sign is arbitrary, and may not be TensorFlow's."""
    left, values, right = np.linalg.svd(x, full_matrices)
    return [values, left, _adjoint(right)] if compute_uv else [values, np.zeros(0), np.zeros(0)]


@shape_rule("tf.SelfAdjointEigV2")
def eigen_shape(x: Value, *, compute_v: bool) -> list[Shape]:
    return [x.shape[:-1], x.shape][: 1 + compute_v]


@evaluation("tf.SelfAdjointEigV2")
def eigen(x: Array, *, compute_v: bool) -> list[Array]:
    """Each vector's sign is arbitrary, and may not be TensorFlow's."""
    values, vectors = np.linalg.eigh(x)
    return [values, vectors if compute_v else np.zeros(0)]


def _order(matrix: Value) -> int:
    order = matrix.shape[-1]
    if not (matrix.dtype.is_float and isinstance(order, int) and 0 < order <= LARGEST_UNROLLED):
        raise Unknown(
            f"it converts only for real matrices of a fixed size up to {LARGEST_UNROLLED}"
        )
    return order


def _oriented(tf: TfBuilder, matrix: Value, op: Op) -> Value:
    return swap_last_axes(tf, matrix) if attribute(op, "adjoint") else matrix


def _eliminate(tf: TfBuilder, system: Value, order: int) -> tuple[Value, Value]:
    """Gauss-Jordan elimination with row exchanges, on a square matrix and any columns after it.

    Returns the reduced system, and the pivots, whose product is the determinant.
    """
    rows, pivots = np.arange(order)[:, None], []
    for step in range(order):
        sizes = tf.SelectV2(rows >= step, tf.Abs(tf.GatherV2(system, [step], -1)), -1)
        best = tf.ArgMax(sizes, -2, output_type=types.i32)
        is_best = tf.Equal(tf.ExpandDims(best, -1), rows)
        chosen = tf.Sum(tf.SelectV2(is_best, system, 0), -2, keep_dims=True)
        # The row that gives up its place is negated, which keeps the determinant's sign.
        system = tf.SelectV2(is_best, tf.Neg(tf.GatherV2(system, [step], -2)), system)
        pivots.append(tf.GatherV2(chosen, [step], -1))
        scaled = tf.DivNoNan(chosen, pivots[-1])
        cleared = tf.Sub(system, tf.Mul(tf.GatherV2(system, [step], -1), scaled))
        system = tf.SelectV2(rows == step, scaled, cleared)
    return system, tf.ConcatV2(pivots, -1)


@decomposition("tf.MatrixInverse", "tf.MatrixSolve")
def solve_by_elimination(tf: TfBuilder, op: Op) -> Outcome:
    order, matrix = _order(op.operands[0]), _oriented(tf, op.operands[0], op)
    if op.name == "tf.MatrixSolve":
        rhs = op.operands[1]
    else:
        rhs = tf.BroadcastTo(tf.const(np.eye(order), matrix.dtype), tf.Shape(matrix))
    system, _ = _eliminate(tf, tf.ConcatV2([matrix, rhs], -1), order)
    return tf.Slice(system, [0] * (system.rank - 1) + [order], [-1] * system.rank)


@decomposition("tf.MatrixDeterminant", "tf.LogMatrixDeterminant")
def determinant_by_elimination(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    _, pivots = _eliminate(tf, x, _order(x))
    if op.name == "tf.MatrixDeterminant":
        return tf.Prod(pivots, [-2, -1])
    return [tf.Prod(tf.Sign(pivots), [-2, -1]), tf.Sum(tf.Log(tf.Abs(pivots)), [-2, -1])]


@decomposition("tf.MatrixTriangularSolve")
def solve_by_substitution(tf: TfBuilder, op: Op) -> Outcome:
    order, (matrix, rest) = _order(op.operands[0]), op.operands
    is_forward = attribute(op, "lower") != attribute(op, "adjoint")
    matrix, rows, solved = _oriented(tf, matrix, op), np.arange(order)[:, None], {}
    for step in range(order) if is_forward else reversed(range(order)):
        column = tf.GatherV2(matrix, [step], -1)
        solved[step] = tf.RealDiv(tf.GatherV2(rest, [step], -2), tf.GatherV2(column, [step], -2))
        column = tf.SelectV2(rows > step if is_forward else rows < step, column, 0)
        rest = tf.Sub(rest, tf.Mul(column, solved[step]))
    return tf.ConcatV2([solved[step] for step in range(order)], -2)


@decomposition("tf.Cholesky")
def cholesky_by_columns(tf: TfBuilder, op: Op) -> Outcome:
    [rest] = op.operands
    order, columns = _order(rest), []
    for step in range(order):
        column = tf.GatherV2(rest, step, -1)
        column = tf.Mul(column, tf.Rsqrt(tf.GatherV2(column, [step], -1)))
        columns.append(tf.SelectV2(np.arange(order) >= step, column, 0))
        rest = tf.Sub(rest, tf.Mul(tf.ExpandDims(columns[-1], -1), tf.ExpandDims(columns[-1], -2)))
    return tf.Pack(columns, axis=-1)
