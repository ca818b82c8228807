"""QR, singular values and eigenvalues, as loops of tf ops. StableHLO has no op for them."""

from __future__ import annotations

import numpy as np

from tflower.backends.stablehlo.builder import PREPARATIONS, HloBuilder
from tflower.backends.stablehlo.lower.control_flow import repeat
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome
from tflower.ops.core.cotangents import conjugate
from tflower.ops.math.linalg import LARGEST_UNROLLED
from tflower.ops.math.matmul import adjoint_of

_EXTRA_SWEEPS = 10
"""Jacobi's method needs about log2(order) sweeps to settle, and then converges quadratically."""


def _real(tf: HloBuilder, x: Value) -> Value:
    return tf.cast(x, x.dtype.real)


def _magnitude(tf: HloBuilder, x: Value) -> Value:
    return tf.ComplexAbs(x, Tout=x.dtype.real) if x.dtype.is_complex else tf.Abs(x)


def _phase(tf: HloBuilder, x: Value) -> Value:
    return tf.SelectV2(tf.Equal(x, 0), 1, tf.Sign(x))


def _products(tf: HloBuilder, a: Value, b: Value) -> Value:
    """Of each column of one with the same column of the other, as a row."""
    return tf.Sum(tf.Mul(conjugate(tf, a), b), -2, keep_dims=True)


def _identity(tf: HloBuilder, order: int, like: Value) -> Value:
    return tf.BroadcastTo(tf.const(np.eye(order), like.dtype), [*tf.sizes(like)[:-2], order, order])


def _corner(tf: HloBuilder, x: Value, rows: int, columns: int) -> Value:
    return tf.Slice(x, [0] * x.rank, [*[-1] * (x.rank - 2), rows, columns])


def _householder(tf: HloBuilder, x: Value) -> list[Value]:
    """A square Q, then R, then the determinant of Q. The signs are LAPACK's."""
    height, width = x.size_of(-2), x.size_of(-1)
    rows = np.arange(height)[:, None]

    def reflect(tf: HloBuilder, step: Value, q: Value, r: Value, sign: Value) -> list[Value]:
        column = tf.ExpandDims(tf.GatherV2(r, step, -1), -1)
        head = tf.ExpandDims(tf.GatherV2(column, step, -2), -1)
        tail = tf.SelectV2(tf.Greater(rows, step), column, 0)
        rest = _products(tf, tail, tail)
        norm = tf.Sqrt(tf.AddV2(rest, _products(tf, head, head)))
        target = tf.SelectV2(tf.Less(_real(tf, head), 0), norm, tf.Neg(norm))
        is_done = tf.LogicalAnd(tf.Equal(rest, 0), tf.Equal(head, conjugate(tf, head)))
        weight = tf.SelectV2(is_done, 0, tf.RealDiv(tf.Sub(target, head), target))
        normal = tf.SelectV2(tf.Equal(rows, step), 1, tf.DivNoNan(tail, tf.Sub(head, target)))
        scaled = tf.Mul(normal, weight)
        return [
            tf.Sub(q, tf.BatchMatMulV2(tf.BatchMatMulV2(q, scaled), normal, adj_y=True)),
            tf.Sub(r, tf.BatchMatMulV2(normal, tf.BatchMatMulV2(scaled, r, adj_x=True))),
            tf.Mul(sign, tf.Sub(1, tf.Sum(_products(tf, normal, scaled), [-2, -1]))),
        ]

    ones = tf.Fill(tf.sizes(x)[:-2], tf.const(1, x.dtype))
    q, r, sign = repeat(tf, min(height, width), [_identity(tf, height, x), x, ones], reflect)
    return [q, tf.MatrixBandPart(r, 0, -1), tf.Sign(sign)]


@PREPARATIONS.on("tf.Qr")
def qr_by_reflections(tf: HloBuilder, op: Op) -> Outcome:
    q, r, _ = _householder(tf, op.operands[0])
    pairs = zip((q, r), op.results, strict=True)
    return [_corner(tf, x, result.size_of(-2), result.size_of(-1)) for x, result in pairs]


@PREPARATIONS.on(
    "tf.MatrixInverse", "tf.MatrixSolve", "tf.MatrixDeterminant", "tf.LogMatrixDeterminant"
)
def solve_by_qr(tf: HloBuilder, op: Op) -> Outcome:
    matrix, *rhs = op.operands
    if matrix.dtype.is_float and 0 < matrix.size_of(-1) <= LARGEST_UNROLLED:
        return NO_MATCH
    q, r, sign = _householder(tf, adjoint_of(tf, matrix) if op.attrs.get("adjoint") else matrix)
    if "Determinant" not in op.name:
        turned = tf.BatchMatMulV2(q, *rhs, adj_x=True) if rhs else adjoint_of(tf, q)
        return tf.MatrixTriangularSolve(r, turned, lower=False)
    diagonal = tf.MatrixDiagPart(r)
    if op.name == "tf.MatrixDeterminant":
        return tf.Mul(sign, tf.Prod(diagonal, -1))
    logarithm = tf.Sum(tf.Log(_magnitude(tf, diagonal)), -1)
    return [tf.Mul(sign, tf.Prod(tf.Sign(diagonal), -1)), tf.cast(logarithm, matrix.dtype)]


def _jacobi(tf: HloBuilder, x: Value) -> Value:
    """The unitary V that makes the columns of x V orthogonal.

    Columns are paired as in a round-robin tournament, and each pair is rotated apart.
    """
    height, width = x.size_of(-2), x.size_of(-1)
    half = (width + 1) // 2
    # The first column stays, and the others move one seat round the table.
    ring = [*range(1, half), *reversed(range(half, 2 * half))]
    seats = dict(zip(ring, np.roll(ring, 1).tolist(), strict=True))
    next_round = [seats.get(seat, 0) for seat in range(2 * half)]

    def rotate(tf: HloBuilder, step: Value, both: Value) -> list[Value]:
        left, right = tf.call("Split", -1, both, num_split=2)
        p, q = (_corner(tf, side, height, half) for side in (left, right))
        overlap, gap = (
            _products(tf, p, q),
            _real(tf, tf.Sub(_products(tf, q, q), _products(tf, p, p))),
        )
        angle = tf.Atan2(tf.Mul(_magnitude(tf, overlap), 2), tf.Abs(gap))
        angle = tf.Mul(angle, tf.Mul(_phase(tf, gap), 0.5))
        cosine, sine = (tf.cast(y, x.dtype) for y in (tf.Cos(angle), tf.Sin(angle)))
        right = tf.Mul(right, conjugate(tf, _phase(tf, overlap)))
        turned = [
            tf.Sub(tf.Mul(left, cosine), tf.Mul(right, sine)),
            tf.AddV2(tf.Mul(left, sine), tf.Mul(right, cosine)),
        ]
        return [tf.GatherV2(tf.ConcatV2(turned, -1), next_round, -1)]

    both = tf.ConcatV2([x, _identity(tf, width, x)], -2)
    both = tf.Pad(both, [*[[0, 0]] * (x.rank - 1), [0, width % 2]])
    [both] = repeat(tf, len(ring) * (width.bit_length() + _EXTRA_SWEEPS), [both], rotate)
    return tf.Slice(both, [*[0] * (x.rank - 2), height, 0], [*[-1] * (x.rank - 1), width])


def _largest_first(tf: HloBuilder, row: Value, vectors: Value) -> tuple[Value, Value]:
    """Sorts a row of real numbers, and the columns that belong to them."""
    values, order = tf.call("TopKV2", tf.Sum(_real(tf, row), -2), row.size_of(-1))
    return values, tf.GatherV2(vectors, order, -1, batch_dims=row.rank - 2)


@PREPARATIONS.on("tf.Svd")
def svd_by_rotations(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    is_wide = x.size_of(-2) < x.size_of(-1)
    x = adjoint_of(tf, x) if is_wide else x
    right = _jacobi(tf, x)
    columns = tf.BatchMatMulV2(x, right)
    squares, right = _largest_first(tf, _products(tf, columns, columns), right)
    values = tf.cast(tf.Sqrt(squares), x.dtype)
    if not attribute(op, "compute_uv"):
        return [values, *[tf.const([], x.dtype)] * 2]
    # Dividing each column by its length would not do for those of length zero.
    q, r, _ = _householder(tf, tf.BatchMatMulV2(x, right))
    height, width = x.size_of(-2), x.size_of(-1)
    count = height if attribute(op, "full_matrices") else width
    diagonal = tf.Pad(tf.MatrixDiagPart(r), [*[[0, 0]] * (x.rank - 2), [0, count - width]])
    left = tf.Mul(_corner(tf, q, height, count), tf.ExpandDims(_phase(tf, diagonal), -2))
    return [values, right, left] if is_wide else [values, left, right]


@PREPARATIONS.on("tf.SelfAdjointEigV2")
def eigenvectors_by_rotations(tf: HloBuilder, op: Op) -> Outcome:
    """Shifted until no eigenvalue is negative, the matrix has them as its singular vectors."""
    [x] = op.operands
    order = x.size_of(-1)
    x = tf.SelectV2(np.tri(order, dtype=bool), x, adjoint_of(tf, x))
    norm = tf.Sqrt(tf.Sum(_products(tf, x, x), -1, keep_dims=True))
    vectors = _jacobi(tf, tf.AddV2(x, tf.Mul(norm, np.eye(order))))
    negated = tf.Neg(_products(tf, vectors, tf.BatchMatMulV2(x, vectors)))
    negated, vectors = _largest_first(tf, negated, vectors)
    values = tf.cast(tf.Neg(negated), x.dtype)
    return [values, vectors if attribute(op, "compute_v") else tf.const([], x.dtype)]
