"""Products of matrices, and what else works on whole matrices or signals."""

from __future__ import annotations

import contextlib
import functools
import string

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ops.math.exact_products import exact_product, is_product_of_bytes
from tflower.ops.math.matmul import swap_last_axes
from tflower.ops.stablehlo.rules import (
    Imported,
    Importer,
    dimension_numbers,
    ints,
    rule,
    word,
)

_Pairs = list[tuple[int, int]]


@rule("dot", "dot_general")
def dot(tf: Importer, op: Op, a: Value, b: Value) -> Imported:
    batches, inner = [], [(a.rank - 1, 0)]
    if op.name == "stablehlo.dot_general":
        numbers = dimension_numbers(op, "dot_dimension_numbers")
        batches, inner = (
            list(zip(numbers[f"lhs_{kind}"], numbers[f"rhs_{kind}"], strict=True))
            for kind in ("batching_dimensions", "contracting_dimensions")
        )
    dtype, product = op.result.dtype, functools.partial(_contracted, tf, batches, inner)
    if is_product_of_bytes(a, b, dtype):
        with contextlib.suppress(Unknown):
            return tf.cast(exact_product(tf, product, a, b, [j for _, j in inner]), dtype)
    # TensorFlow multiplies neither booleans nor narrow integers.
    wide = types.i32 if dtype.numpy.kind in "biu" and dtype.numpy.itemsize < 4 else dtype
    return tf.cast(product(tf.cast(a, wide), tf.cast(b, wide)), dtype)


def _contracted(tf: Importer, batches: _Pairs, inner: _Pairs, a: Value, b: Value) -> Value:
    if a.rank == b.rank == 2 and len(inner) == 1 and not batches:
        [(i, j)] = inner
        return tf.MatMul(a, b, transpose_a=i == 0, transpose_b=j == 1)
    left, right = string.ascii_letters[: a.rank], list(string.ascii_letters[a.rank :][: b.rank])
    for i, j in batches + inner:
        right[j] = left[i]
    result = [left[i] for i, _ in batches]
    result += (label for label in (*left, *right) if (label in left) != (label in right))
    equation = f"{left},{''.join(right)}->{''.join(result)}"
    return tf.Einsum([a, b], equation=equation)


@rule("batch_norm_inference")
def batch_norm(tf: Importer, op: Op, x: Value, *parameters: Value) -> Imported:
    sizes = [-1] + [1] * (x.rank - 1 - op.attrs["feature_index"])
    scale, offset, mean, variance = (tf.Reshape(y, sizes) for y in parameters)
    scale = tf.Mul(scale, tf.Rsqrt(tf.AddV2(variance, float(op.attrs["epsilon"]))))
    return tf.AddV2(tf.Mul(x, scale), tf.Sub(offset, tf.Mul(mean, scale)))


@rule("cholesky")
def cholesky(tf: Importer, op: Op, x: Value) -> Imported:
    if op.attrs.get("lower"):
        return tf.Cholesky(x)
    return swap_last_axes(tf, tf.Cholesky(swap_last_axes(tf, x)))


@rule("triangular_solve")
def triangular_solve(tf: Importer, op: Op, a: Value, b: Value) -> Imported:
    """x a = b is the transpose of a' x' = b'."""
    is_left, is_lower, form = op.attrs["left_side"], op.attrs["lower"], word(op, "transpose_a")
    if op.attrs["unit_diagonal"]:
        a = tf.MatrixSetDiag(a, tf.Fill(tf.sizes(a)[:-1], tf.const(1, a.dtype)))
    if form == "ADJOINT" and a.dtype.is_complex:
        a = tf.Conj(a)
    if (form != "NO_TRANSPOSE") == is_left:
        a, is_lower = swap_last_axes(tf, a), not is_lower
    x = tf.MatrixTriangularSolve(a, b if is_left else swap_last_axes(tf, b), lower=is_lower)
    return x if is_left else swap_last_axes(tf, x)


@rule("fft")
def fourier_transform(tf: Importer, op: Op, x: Value) -> Imported:
    kind, lengths = word(op, "fft_type"), ints(op, "fft_length")
    name = kind + ("", "2D", "3D")[len(lengths) - 1]
    if "R" not in kind:
        return tf.call(name, x)
    return tf.call(name, x, lengths, **{"Tcomplex" if kind == "RFFT" else "Treal": op.result.dtype})
