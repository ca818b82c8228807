"""The gradients of solves, determinants and factorizations."""

from __future__ import annotations

import functools

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import Skip, TfBuilder
from tflower.ops.core.cotangents import conjugate, part_of, sum_like, zeros_like
from tflower.ops.core.registry import Gradients, gradient
from tflower.ops.math.complex_numbers import parts_of
from tflower.ops.math.matmul import adjoint_of


def _chain(tf: TfBuilder, *matrices: Value) -> Value:
    return functools.reduce(tf.BatchMatMulV2, matrices)


def _lower_half(tf: TfBuilder, x: Value) -> Value:
    """The lower triangle, with half of the diagonal."""
    return tf.Sub(tf.MatrixBandPart(x, -1, 0), tf.Mul(tf.MatrixBandPart(x, 0, 0), 0.5))


def _plus_adjoint(tf: TfBuilder, x: Value) -> Value:
    return tf.AddV2(x, adjoint_of(tf, x))


def _over_triangle(tf: TfBuilder, x: Value, triangle: Value, lower: bool) -> Value:
    """`x` times the inverse of a lower triangle, or of an upper one's adjoint."""
    solved = tf.MatrixTriangularSolve(triangle, adjoint_of(tf, x), lower=lower, adjoint=lower)
    return adjoint_of(tf, solved)


def _inverse_gaps(tf: TfBuilder, values: Value) -> Value:
    """1 / (values[column] - values[row]), or zero where they are equal."""
    gaps = tf.Sub(tf.ExpandDims(values, -2), tf.ExpandDims(values, -1))
    return tf.DivNoNan(1, gaps)


@gradient("tf.MatrixInverse")
def inverse_gradient(tf: TfBuilder, op: Op, dy: Value, *, adjoint: bool) -> Gradients:
    flipped = adjoint_of(tf, op.result)
    dx = tf.Neg(_chain(tf, flipped, dy, flipped))
    return adjoint_of(tf, dx) if adjoint else dx


@gradient("tf.MatrixSolve", "tf.MatrixTriangularSolve")
def solve_gradient(tf: TfBuilder, op: Op, dy: Value, *, adjoint: bool) -> Gradients:
    matrix, rhs = op.operands
    [drhs] = tf.rebuild(op, matrix, dy, adjoint=not adjoint)
    factors = (op.result, drhs) if adjoint else (drhs, op.result)
    dmatrix = tf.Neg(tf.BatchMatMulV2(*factors, adj_y=True))
    if op.name == "tf.MatrixTriangularSolve":
        dmatrix = tf.MatrixBandPart(dmatrix, *((-1, 0) if attribute(op, "lower") else (0, -1)))
    return sum_like(tf, dmatrix, matrix), sum_like(tf, drhs, rhs)


def _times_inverse(tf: TfBuilder, op: Op, factors: Value) -> Value:
    inverse = tf.MatrixInverse(op.operands[0], adjoint=True)
    return tf.Mul(inverse, tf.ExpandDims(tf.ExpandDims(factors, -1), -1))


@gradient("tf.MatrixDeterminant")
def determinant_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return _times_inverse(tf, op, tf.Mul(dy, conjugate(tf, op.result)))


@gradient("tf.LogMatrixDeterminant")
def log_determinant_gradient(tf: TfBuilder, op: Op, dsign: Value, dlog: Value) -> Gradients:
    if dlog.dtype.is_complex:
        turn = tf.Mul(tf.Conj(op.results[0]), dsign)
        dlog = tf.Complex(parts_of(tf, dlog)[0], parts_of(tf, turn)[1], Tout=dlog.dtype)
    return _times_inverse(tf, op, dlog)


@gradient("tf.Cholesky")
def cholesky_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """It is made symmetric, as in TensorFlow, though the op reads only the lower triangle."""
    middle = _lower_half(tf, tf.BatchMatMulV2(op.result, dy, adj_x=True))
    left = tf.MatrixTriangularSolve(op.result, middle, adjoint=True)
    return tf.Mul(_plus_adjoint(tf, _over_triangle(tf, left, op.result, lower=True)), 0.5)


@gradient("tf.SelfAdjointEigV2", zeros=False)
def eigen_gradient(
    tf: TfBuilder, op: Op, dvalues: Value | None, dvectors: Value | None, *, compute_v: bool
) -> Gradients:
    values, vectors = op.results if compute_v else tf.rebuild(op, *op.operands, compute_v=True)
    middle = tf.MatrixDiag(dvalues or zeros_like(tf, values))
    if dvectors is not None and compute_v:
        turns = tf.BatchMatMulV2(vectors, dvectors, adj_x=True)
        middle = tf.AddV2(middle, tf.Mul(_inverse_gaps(tf, values), turns))
    return _lower_half(tf, _plus_adjoint(tf, _chain(tf, vectors, middle, adjoint_of(tf, vectors))))


def _tall_qr_gradient(tf: TfBuilder, q: Value, r: Value, dq: Value, dr: Value) -> Value:
    mixed = tf.Sub(tf.BatchMatMulV2(r, dr, adj_y=True), tf.BatchMatMulV2(dq, q, adj_x=True))
    symmetric = _plus_adjoint(tf, _lower_half(tf, mixed))
    return _over_triangle(tf, tf.AddV2(dq, _chain(tf, q, symmetric)), r, lower=False)


@gradient("tf.Qr")
def qr_gradient(tf: TfBuilder, op: Op, dq: Value, dr: Value, *, full_matrices: bool) -> Gradients:
    [x], (q, r) = op.operands, op.results
    rows, columns = x.size_of(-2), x.size_of(-1)
    if full_matrices and rows > columns:
        return Skip("the columns that complete its first factor are arbitrary")
    if rows >= columns:
        return _tall_qr_gradient(tf, q, r, dq, dr)
    # The square on the left is factorized, and the rest is only turned.
    square, dsquare = (part_of(tf, y, -1, 0, rows) for y in (r, dr))
    rest, drest = (part_of(tf, y, -1, rows, -1) for y in (x, dr))
    dq = tf.AddV2(dq, tf.BatchMatMulV2(rest, drest, adj_y=True))
    return tf.ConcatV2([_tall_qr_gradient(tf, q, square, dq, dsquare), _chain(tf, q, drest)], -1)


def _through_vectors(tf: TfBuilder, values: Value, vectors: Value, cotangent: Value) -> Value:
    """What one side's singular vectors send back, less the factor of the other side's."""
    turns, row = tf.BatchMatMulV2(vectors, cotangent, adj_x=True), tf.ExpandDims(values, -2)
    within = tf.Mul(tf.Sub(turns, adjoint_of(tf, turns)), _inverse_gaps(tf, tf.Square(values)))
    outside = tf.DivNoNan(tf.Sub(cotangent, _chain(tf, vectors, turns)), row)
    return tf.AddV2(_chain(tf, vectors, tf.Mul(within, row)), outside)


@gradient("tf.Svd", zeros=False)
def svd_gradient(
    tf: TfBuilder, op: Op, dvalues: Value | None, dleft: Value | None, dright: Value | None,
    *, compute_uv: bool, full_matrices: bool,
) -> Gradients:  # fmt: skip
    [x], has_vectors = op.operands, compute_uv and (dleft or dright)
    is_thin = compute_uv and (not full_matrices or x.shape[-1] == x.shape[-2])
    if has_vectors and (x.dtype.is_complex or not is_thin):
        return Skip("complex singular vectors, and those that complete a basis, are arbitrary")
    values, left, right = (
        op.results if is_thin else tf.rebuild(op, x, compute_uv=True, full_matrices=False)
    )
    scaled = tf.Mul(left, tf.ExpandDims(dvalues or zeros_like(tf, values), -2))
    if has_vectors and dleft:
        scaled = tf.AddV2(scaled, _through_vectors(tf, values, left, dleft))
    dx = tf.BatchMatMulV2(scaled, right, adj_y=True)
    if has_vectors and dright:
        turned = _through_vectors(tf, values, right, dright)
        dx = tf.AddV2(dx, tf.BatchMatMulV2(left, turned, adj_y=True))
    return dx
