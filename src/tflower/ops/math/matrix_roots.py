"""The principal square root of a matrix. A real one with a negative eigenvalue gives NaN."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.control.control_flow import build_if
from tflower.ops.control.repetition import any_of, repeat, shaped_like
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import part_of, zeros_like
from tflower.ops.core.registry import Gradients, decomposition, evaluation, gradient, shape_rule
from tflower.ops.core.shapes import same_shape
from tflower.ops.math import matrices
from tflower.ops.math.matmul import adjoint_of
from tflower.ops.math.matrices import in_full_precision, largest_entry, magnitude

_ROUNDINGS = 16
"""An eigenvalue that is so few roundings below zero is taken to be zero."""
_MOST_STEPS = 60

shape_rule("tf.MatrixSquareRoot")(same_shape)


def _schur(x: Array) -> tuple[Array, Array]:
    """An upper triangle T and a unitary Q, such that x is Q T Q'."""
    triangle, basis, done = x.astype(complex), np.eye(len(x), dtype=complex), 0
    while done < len(x):
        turn = np.linalg.qr(np.linalg.eig(triangle[done:, done:])[1])[0]
        triangle[done:] = matrices.adjoint(turn) @ triangle[done:]
        triangle[:, done:], basis[:, done:] = triangle[:, done:] @ turn, basis[:, done:] @ turn
        # Where eigenvectors nearly coincide, only the columns before them have come out right.
        is_off = np.abs(np.tril(triangle, -1)).max(0) > 1e-13 * np.abs(x).max()
        done += 1 + int(np.append(is_off[done + 1 :], True).argmax())
    return np.triu(triangle), basis


def _root(x: Array, step_size: float) -> Array:
    if not np.isfinite(x).all():
        return np.full_like(x, np.nan)
    if is_symmetric := np.array_equal(x, matrices.adjoint(x)):
        values, basis = np.linalg.eigh(x)
    else:
        triangle, basis = _schur(x)
        values = triangle.diagonal()
    noise = _ROUNDINGS * step_size * np.abs(values).max(initial=0)
    is_negative = (values.real < 0) & (np.abs(values.imag) <= noise)
    if x.dtype.kind != "c" and (values.real[is_negative] < -noise).any():
        return np.full_like(x, np.nan)
    root = np.diag(np.sqrt(np.where(is_negative & (values.real >= -noise), 0, values + 0j)))
    for offset in range(1, 0 if is_symmetric else len(x)):
        rows = np.arange(len(x) - offset)
        columns = rows + offset
        rest = triangle[rows, columns] - np.einsum("ik,ki->i", root[rows], root[:, columns])
        sums = root[rows, rows] + root[columns, columns]
        root[rows, columns] = np.where((sums == 0) & (np.abs(rest) <= noise), 0, rest / sums)
    result: Array = basis @ root @ matrices.adjoint(basis)
    return result if x.dtype.kind == "c" else result.real


@evaluation("tf.MatrixSquareRoot")
def square_root(x: Array) -> Array:
    matrices.require_square(x)
    roots = matrices.in_double(x)
    for place in np.ndindex(x.shape[:-2]):
        roots[place] = _root(roots[place], float(np.finfo(x.dtype).eps))
    return roots


def _root_by_eigenvalues(tf: TfBuilder, x: Value) -> Value:
    values, vectors = tf.call("SelfAdjointEigV2", x)
    values = tf.ExpandDims(matrices.real_part(tf, values), -2)
    noise = tf.Mul(largest_entry(tf, values), _ROUNDINGS * matrices.limits(x.dtype)[0])
    is_negative = tf.Less(values, tf.Neg(noise))
    sizes = tf.Sqrt(tf.SelectV2(is_negative, tf.Neg(values), tf.Relu(values)))
    turns = tf.SelectV2(is_negative, tf.const(1j if x.dtype.is_complex else np.nan, x.dtype), 1)
    return tf.BatchMatMulV2(tf.Mul(vectors, matrices.times(tf, turns, sizes)), vectors, adj_y=True)


def _root_by_iterating(tf: TfBuilder, x: Value) -> Value:
    """Newton's method in a form that is stable, and that never inverts the matrix itself.

    See Iannazzo, "A note on computing the matrix square root".
    """
    order, scale = tf.size(x, -1), largest_entry(tf, x)
    unit, one = matrices.over(tf, x, scale), matrices.identity(tf, x, order, order)
    # Near a zero eigenvalue, rounding leaves only half of the digits.
    settled = matrices.limits(x.dtype)[0] ** 0.5 / 8

    def improve(tf: TfBuilder, _: Value, root: Value, change: Value, is_open: Value) -> list[Value]:
        divisor = tf.SelectV2(is_open, root, one)
        following = tf.Mul(tf.BatchMatMulV2(change, tf.MatrixSolve(divisor, change)), -0.5)
        before, after = largest_entry(tf, change), largest_entry(tf, following)
        is_stuck = tf.LogicalAnd(tf.Less(before, 8 * _ROUNDINGS * settled), tf.Less(before, after))
        moves = tf.LogicalAnd(is_open, tf.LogicalNot(is_stuck))
        following = tf.SelectV2(moves, following, 0)
        is_open = tf.LogicalAnd(moves, tf.LogicalNot(tf.Less(after, settled)))
        return [tf.AddV2(root, following), following, is_open]

    state = [tf.Mul(combine(one, unit), 0.5) for combine in (tf.AddV2, tf.Sub)]
    state.append(tf.Fill(tf.sizes(scale), True))
    root, _, is_open = repeat(
        tf, _MOST_STEPS, state, improve, goes_on=lambda tf, *state: any_of(tf, state[2])
    )
    return matrices.times(tf, root, tf.SelectV2(is_open, np.nan, tf.Sqrt(scale)))


@decomposition("tf.MatrixSquareRoot")
@in_full_precision
def square_root_by_either_method(tf: TfBuilder, op: Op) -> Outcome:
    """Rotations keep the small eigenvalues of a covariance, whose root is the usual one to want."""
    if empty := matrices.as_zeros(tf, op):
        return empty
    x = matrices.square(tf, op.operands[0])
    rounding = tf.Mul(magnitude(tf, x), 4 * matrices.limits(x.dtype)[0])
    is_skew = tf.Greater(magnitude(tf, tf.Sub(x, adjoint_of(tf, x))), rounding)
    return build_if(
        tf,
        any_of(tf, is_skew),
        lambda tf: [shaped_like(tf, _root_by_iterating(tf, x), x)],
        lambda tf: [shaped_like(tf, _root_by_eigenvalues(tf, x), x)],
    ).results


@gradient("tf.MatrixSquareRoot")
def square_root_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """The root of [[A, E], [0, A]] has, in its corner, the derivative at A towards E."""
    x = adjoint_of(tf, op.operands[0])
    order, sizes = tf.size(x, -1), [largest_entry(tf, y) for y in (x, dy)]
    # A cotangent that is as large as the matrix keeps its digits.
    is_zero = tf.LessEqual(sizes[1], matrices.limits(x.dtype)[1])
    scale = tf.StopGradient(tf.SelectV2(is_zero, 1, tf.RealDiv(sizes[1], sizes[0])))
    blocks = [[x, matrices.over(tf, dy, scale)], [zeros_like(tf, x), x]]
    root = tf.MatrixSquareRoot(tf.ConcatV2([tf.ConcatV2(row, -1) for row in blocks], -2))
    return matrices.times(tf, part_of(tf, part_of(tf, root, -2, 0, order), -1, order, order), scale)
