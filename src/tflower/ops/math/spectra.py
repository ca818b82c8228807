"""Singular values, and the eigenvalues of symmetric matrices, by Jacobi's rotations.

A vector's sign is arbitrary, and may not be TensorFlow's. The evaluations and the decompositions
choose it alike, so that verification can compare them: the largest entry of an eigenvector or of a
right singular vector is positive. A basis is completed as QR would complete it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.control.repetition import any_of, repeat
from tflower.ops.core.builder import Outcome, Size, TfBuilder, simplest
from tflower.ops.core.cotangents import conjugate, part_of
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import lesser
from tflower.ops.math import matrices
from tflower.ops.math.matmul import adjoint_of, swap_last_axes
from tflower.ops.math.matrices import in_full_precision, inner_products, magnitude, real_part
from tflower.ops.math.orthogonal import householder

_TILT = 1 / 16
"""Later entries count for up to this much less, or rounding would choose among equal ones."""
_MOST_SWEEPS = 40
"""Jacobi's method needs about log2(order) sweeps to settle, and then converges quadratically."""
_SETTLED = 16
"""A sweep is the last if it finds nothing that is more than this many roundings off."""


def _phases(vectors: Array) -> Array:
    """A row of what to multiply each column by."""
    if not (count := vectors.shape[-2]):
        return np.ones(1)
    weights = 1 - _TILT * np.arange(count)[:, None] / count
    largest = (np.abs(vectors) * weights).argmax(-2, keepdims=True)
    entries = np.take_along_axis(vectors, largest, -2)
    return np.asarray(np.conj(entries) / np.abs(entries))


def _build_phases(tf: TfBuilder, vectors: Value) -> Value:
    real, count = vectors.dtype.real, tf.size(vectors, -2)
    rows = matrices.row_numbers(tf, count)
    shares = tf.RealDiv(tf.cast(rows, real), tf.cast(tf.Maximum(count, 1), real))
    sizes = tf.Mul(magnitude(tf, vectors), tf.Sub(1, tf.Mul(shares, _TILT)))
    sizes = tf.Pad(sizes, [*[[0, 0]] * (sizes.rank - 2), [0, 1], [0, 0]])  # ArgMax needs a row.
    is_largest = tf.Equal(rows, tf.ExpandDims(tf.ArgMax(sizes, -2, output_type=types.i32), -2))
    entries = tf.Sum(tf.SelectV2(is_largest, vectors, 0), -2, keep_dims=True)
    return conjugate(tf, tf.Sign(entries))


def _only_finite(x: Array) -> tuple[Array, Array]:
    """Zeros for each matrix that is not finite, and for each a number to add: NaN, or else 0."""
    is_finite = np.isfinite(x).all((-2, -1), keepdims=True)
    return np.where(is_finite, matrices.in_double(x), 0), np.where(is_finite, 0, np.nan)


def _completed(vectors: Array) -> Array:
    rest = np.linalg.qr(vectors, "complete")[0][..., vectors.shape[-1] :]
    return np.concatenate([vectors, rest], -1)


def _build_completed(tf: TfBuilder, vectors: Value) -> Value:
    height, width = tf.sizes(vectors)[-2:]
    if vectors.shape[-2] == vectors.shape[-1]:
        return vectors
    rest = part_of(tf, householder(tf, vectors, height)[0], -1, width, tf.Sub(height, width))
    return tf.Reshape(tf.ConcatV2([vectors, rest], -1), [*tf.sizes(vectors)[:-1], height])


@shape_rule("tf.Svd")
def svd_shape(x: Value, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    batch, count = x.shape[:-2], lesser(*x.shape[-2:])
    vectors = [(*batch, size, size if full_matrices else count) for size in x.shape[-2:]]
    return [(*batch, count), *(vectors if compute_uv else ())]


@evaluation("tf.Svd")
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> list[Array]:
    x, spoilt = _only_finite(x)
    if not compute_uv:
        return [np.linalg.svd(x, compute_uv=False) + spoilt[..., 0], np.zeros(0), np.zeros(0)]
    left, values, flipped = np.linalg.svd(x, full_matrices=False)
    right = matrices.adjoint(flipped)
    sides = (side * _phases(right) for side in (left, right))
    finish = _completed if full_matrices else np.asarray
    return [values + spoilt[..., 0], *(finish(side) + spoilt for side in sides)]


@shape_rule("tf.SelfAdjointEigV2")
def eigen_shape(x: Value, *, compute_v: bool) -> list[Shape]:
    return [x.shape[:-1], x.shape][: 1 + compute_v]


@evaluation("tf.SelfAdjointEigV2")
def eigen(x: Array, *, compute_v: bool) -> list[Array]:
    x, spoilt = _only_finite(np.tril(x))
    values, vectors = np.linalg.eigh(x)
    vectors = vectors * _phases(vectors) + spoilt if compute_v else np.zeros(0)
    return [values + spoilt[..., 0], vectors]


def _normalized(tf: TfBuilder, x: Value) -> tuple[Value, Value, Value]:
    """As `_only_finite`, with each matrix divided by its largest entry, which comes second."""
    is_finite = tf.All(tf.IsFinite(magnitude(tf, x)), [-2, -1], keep_dims=True)
    x = tf.SelectV2(is_finite, x, 0)
    scale = matrices.largest_entry(tf, x)
    return matrices.over(tf, x, scale), scale, tf.SelectV2(is_finite, tf.const(0, x.dtype), np.nan)


class _Pairs(NamedTuple):
    """Row i meets row `half + i`. Then all but the first move one seat round the table."""

    half: Size
    next_seats: Value

    @staticmethod
    def of(tf: TfBuilder, count: Size) -> _Pairs:
        half = simplest(tf.Maximum(tf.FloorDiv(tf.AddV2(count, 1), 2), 1))
        seats = tf.Range(0, tf.Mul(half, 2), 1)
        last = tf.Sub(tf.Mul(half, 2), 1)
        sources = tf.SelectV2(tf.Less(seats, half), tf.Sub(seats, 1), tf.AddV2(seats, 1))
        sources = tf.SelectV2(tf.Equal(seats, last), tf.Sub(half, 1), sources)
        sources = tf.SelectV2(tf.Equal(seats, 1), half, sources)
        return _Pairs(half, tf.Maximum(sources, 0))

    def padded(self, tf: TfBuilder, x: Value, axis: int = -2) -> Value:
        """With zeros for the seats that are spare. No rotation touches those."""
        amounts: list[list[Size]] = [[0, 0] for _ in range(x.rank)]
        amounts[axis][1] = tf.Sub(tf.Mul(self.half, 2), tf.size(x, axis))
        return tf.Pad(x, amounts)

    def sides(self, tf: TfBuilder, x: Value) -> list[Value]:
        return [part_of(tf, x, -2, start, self.half) for start in (0, self.half)]

    def rotated(self, tf: TfBuilder, x: Value, cosine: Value, sine: Value) -> Value:
        p, q = self.sides(tf, x)
        turned = [
            tf.Sub(tf.Mul(p, cosine), tf.Mul(q, conjugate(tf, sine))),
            tf.AddV2(tf.Mul(p, sine), tf.Mul(q, cosine)),
        ]
        return tf.GatherV2(tf.ConcatV2(turned, -2), self.next_seats, -2)


def _rotation(tf: TfBuilder, gap: Value, overlap: Value, is_needed: Value) -> tuple[Value, Value]:
    """The cosine and the sine of the lesser angle that makes a 2x2 matrix diagonal."""
    gap, overlap = tf.SelectV2(is_needed, gap, 1), tf.SelectV2(is_needed, tf.Mul(overlap, 2), 0)
    scale = tf.Maximum(tf.Abs(gap), magnitude(tf, overlap))
    gap, overlap = tf.RealDiv(gap, scale), matrices.over(tf, overlap, scale)
    root = tf.Sqrt(tf.AddV2(tf.Square(gap), tf.Square(magnitude(tf, overlap))))
    divisor = tf.AddV2(gap, tf.SelectV2(tf.Less(gap, 0), tf.Neg(root), root))
    tangent = matrices.over(tf, overlap, divisor)
    secant = tf.Sqrt(tf.AddV2(tf.Square(magnitude(tf, tangent)), 1))
    return tf.cast(tf.RealDiv(1, secant), overlap.dtype), matrices.over(tf, tangent, secant)


def _diagonalize(
    tf: TfBuilder,
    pairs: _Pairs,
    state: Sequence[Value],
    meet: Callable[[TfBuilder, Value], tuple[Value, Value, Value]],
    *,
    on_both_sides: bool,
) -> list[Value]:
    """Rotates the rows of a matrix and of a basis, until no two rows of the matrix overlap.

    `meet` gives each pair's own weights and their overlap. After a whole sweep, each row has met
    every other and is back in its seat.
    """
    step_size = matrices.limits(state[0].dtype)[0]

    def turn(tf: TfBuilder, _: Value, x: Value, basis: Value, has_moved: Value) -> list[Value]:
        first, second, overlap = meet(tf, x)
        sizes = [tf.Sqrt(tf.Abs(weight)) for weight in (first, second)]
        rounding, size = tf.Mul(tf.Mul(*sizes), step_size), magnitude(tf, overlap)
        # What stands for a lost rank would otherwise be refined until it underflows.
        counts = tf.Greater(size if on_both_sides else tf.Minimum(*sizes), step_size**2)
        is_needed = tf.LogicalAnd(counts, tf.Greater(size, tf.Mul(rounding, 0.5)))
        is_large = tf.LogicalAnd(counts, tf.Greater(size, tf.Mul(rounding, _SETTLED)))
        angle = _rotation(tf, tf.Sub(second, first), overlap, is_needed)
        x, basis = (pairs.rotated(tf, y, *angle) for y in (x, basis))
        if on_both_sides:
            x = pairs.rotated(tf, adjoint_of(tf, x), *angle)
            x = tf.Mul(tf.AddV2(x, adjoint_of(tf, x)), 0.5)
        return [x, basis, tf.LogicalOr(has_moved, any_of(tf, is_large))]

    def sweep(tf: TfBuilder, _: Value, x: Value, basis: Value, __: Value) -> list[Value]:
        return repeat(tf, rounds, [x, basis, tf.const(False)], turn, unrolled=1)

    rounds, start = tf.Sub(tf.Mul(pairs.half, 2), 1), [*state, tf.const(True)]
    return repeat(tf, _MOST_SWEEPS, start, sweep, goes_on=lambda tf, *state: state[2])[:2]


def _lengths(tf: TfBuilder, rows: Value) -> Value:
    return tf.Sqrt(real_part(tf, inner_products(tf, rows, rows, -1)))


def _as_columns(tf: TfBuilder, rows: Value, order: Value) -> Value:
    return swap_last_axes(tf, matrices.rows_in_order(tf, rows, order))


def _is_wide(x: Value) -> bool:
    """Where only a run can tell, a fixed size is taken to be the lesser. That is only for speed."""
    height, width = x.shape[-2:]
    return excess < 0 if isinstance(excess := height - width, int) else isinstance(height, int)


@decomposition("tf.Svd")
@in_full_precision
def svd_by_rotations(tf: TfBuilder, op: Op) -> Outcome:
    x, scale, spoilt = _normalized(tf, op.operands[0])
    is_wide = _is_wide(x)
    rows = conjugate(tf, x) if is_wide else swap_last_axes(tf, x)
    width, height = tf.sizes(rows)[-2:]
    pairs, count = _Pairs.of(tf, width), matrices.least(tf, height, width)

    def meet(tf: TfBuilder, rows: Value) -> tuple[Value, Value, Value]:
        p, q = pairs.sides(tf, rows)
        first, second = (real_part(tf, inner_products(tf, y, y, -1)) for y in (p, q))
        return first, second, inner_products(tf, p, q, -1)

    state = [pairs.padded(tf, y) for y in (rows, matrices.identity(tf, x, width, width))]
    state = _diagonalize(tf, pairs, state, meet, on_both_sides=False)
    rows, basis = (part_of(tf, y, -2, 0, width) for y in state)
    # Rounding has stretched each row of both by the same factor.
    stretch = _lengths(tf, basis)
    lengths = tf.Squeeze(tf.RealDiv(_lengths(tf, rows), stretch), squeeze_dims=[-1])
    values, order = tf.call("TopKV2", lengths, count)
    values = _restored(tf, values, scale, spoilt)
    if not attribute(op, "compute_uv"):
        return [values, *[tf.const([], x.dtype)] * 2]
    # Dividing each column by its length would not do for those of length zero.
    q, r = householder(tf, _as_columns(tf, rows, order), count)
    left = tf.Mul(q, tf.ExpandDims(matrices.phase(tf, tf.MatrixDiagPart(r)), -2))
    right = _as_columns(tf, matrices.over(tf, basis, stretch), order)
    sides = [right, left] if is_wide else [left, right]
    phases = _build_phases(tf, sides[1])
    sides = [tf.Mul(side, phases) for side in sides]
    if attribute(op, "full_matrices"):
        sides = [_build_completed(tf, side) for side in sides]
    return [values, *(tf.AddV2(side, spoilt) for side in sides)]


def _restored(tf: TfBuilder, values: Value, scale: Value, spoilt: Value) -> Value:
    scale, spoilt = (tf.Squeeze(y, squeeze_dims=[-1]) for y in (scale, spoilt))
    return tf.AddV2(tf.cast(tf.Mul(values, scale), spoilt.dtype), spoilt)


@decomposition("tf.SelfAdjointEigV2")
@in_full_precision
def eigenvectors_by_rotations(tf: TfBuilder, op: Op) -> Outcome:
    x = matrices.square(tf, op.operands[0])
    is_upper, count = tf.Greater(matrices.offsets(tf, x), 0), tf.size(x, -1)
    x, scale, spoilt = _normalized(tf, tf.SelectV2(is_upper, adjoint_of(tf, x), x))
    pairs = _Pairs.of(tf, count)
    firsts = matrices.row_numbers(tf, pairs.half)
    seconds, seats = tf.AddV2(firsts, pairs.half), tf.Mul(pairs.half, 2)
    places = [
        tf.AddV2(tf.Mul(row, seats), column)
        for row, column in ((firsts, firsts), (seconds, seconds), (seconds, firsts))
    ]

    def meet(tf: TfBuilder, rows: Value) -> tuple[Value, Value, Value]:
        *batch, height, width = tf.sizes(rows)
        flat = tf.Reshape(rows, [*batch, tf.product([height, width])])
        first, second, overlap = (tf.GatherV2(flat, place, -1) for place in places)
        return real_part(tf, first), real_part(tf, second), overlap

    state = [pairs.padded(tf, conjugate(tf, x), -1), matrices.identity(tf, x, count, count)]
    state = _diagonalize(tf, pairs, [pairs.padded(tf, y) for y in state], meet, on_both_sides=True)
    rows, basis = (part_of(tf, y, -2, 0, count) for y in state)
    stretch = _lengths(tf, basis)
    diagonal = tf.MatrixDiagPart(real_part(tf, part_of(tf, rows, -1, 0, count)))
    values = tf.RealDiv(diagonal, tf.Squeeze(tf.Square(stretch), squeeze_dims=[-1]))
    negated, order = tf.call("TopKV2", tf.Neg(values), count)
    values = _restored(tf, tf.Neg(negated), scale, spoilt)
    if not attribute(op, "compute_v"):
        return [values, tf.const([], x.dtype)]
    vectors = _as_columns(tf, matrices.over(tf, basis, stretch), order)
    return [values, tf.AddV2(tf.Mul(vectors, _build_phases(tf, vectors)), spoilt)]
