"""What the decompositions of linear algebra share. Any size may be unknown, and may be zero."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.builder import Outcome, Size, TfBuilder, simplest
from tflower.ops.core.cotangents import conjugate

Rule = Callable[[TfBuilder, Op], Outcome]


def adjoint(x: Array) -> Array:
    return np.conj(x).mT


def in_double(x: Array) -> Array:
    return x.astype(np.result_type(x.dtype, np.float64))


def require_square(x: Array) -> None:
    if x.ndim < 2 or x.shape[-2] != x.shape[-1]:
        raise ValueError("the matrix must be square")


def limits(dtype: ScalarType) -> tuple[float, float]:
    """The gap after 1, and the least normal number."""
    facts = np.finfo(np.float64 if dtype.real is types.f64 else np.float32)
    return float(facts.eps), float(facts.tiny)


def in_full_precision(rule: Rule) -> Rule:
    """Gives the rule float32 in the place of half precision."""

    @functools.wraps(rule)
    def widened(tf: TfBuilder, op: Op) -> Outcome:
        if (dtype := op.operands[0].dtype) not in (types.f16, types.bf16):
            return rule(tf, op)
        operands = [tf.cast(x, types.f32) if x.dtype is dtype else x for x in op.operands]
        return tf.cast_like(tf.retyped(op, operands, {dtype: types.f32}), op)

    return widened


def real_part(tf: TfBuilder, x: Value) -> Value:
    return tf.cast(x, x.dtype.real)


def magnitude(tf: TfBuilder, x: Value) -> Value:
    return tf.ComplexAbs(x, Tout=x.dtype.real) if x.dtype.is_complex else tf.Abs(x)


def phase(tf: TfBuilder, x: Value) -> Value:
    """As the sign, but 1 for zero."""
    return tf.SelectV2(tf.Equal(x, 0), 1, tf.Sign(x))


def times(tf: TfBuilder, x: Value, real: Value) -> Value:
    return tf.Mul(x, tf.cast(real, x.dtype))


def over(tf: TfBuilder, x: Value, real: Value) -> Value:
    """Part by part, since a complex division would square the divisor."""
    if not x.dtype.is_complex:
        return tf.RealDiv(x, real)
    parts = (tf.RealDiv(part(x, Tout=real.dtype), real) for part in (tf.Real, tf.Imag))
    return tf.Complex(*parts, Tout=x.dtype)


def inner_products(tf: TfBuilder, a: Value, b: Value, axis: int) -> Value:
    return tf.Sum(tf.Mul(conjugate(tf, a), b), axis, keep_dims=True)


def largest_entry(tf: TfBuilder, x: Value) -> Value:
    """Of each matrix, in magnitude. It is never zero, so that it can divide."""
    return tf.Maximum(tf.Max(magnitude(tf, x), [-2, -1], keep_dims=True), limits(x.dtype)[1])


def least(tf: TfBuilder, a: Size, b: Size) -> Size:
    return a if a is b else simplest(tf.Minimum(a, b))


def column_numbers(tf: TfBuilder, count: Size) -> Value:
    return tf.Range(0, count, 1)


def row_numbers(tf: TfBuilder, count: Size) -> Value:
    return tf.ExpandDims(tf.Range(0, count, 1), 1)


def offsets(tf: TfBuilder, x: Value) -> Value:
    """How far each entry lies to the right of the diagonal."""
    return tf.Sub(column_numbers(tf, tf.size(x, -1)), row_numbers(tf, tf.size(x, -2)))


def identity(tf: TfBuilder, like: Value, rows: Size, columns: Size) -> Value:
    """With the type and the batch of `like`."""
    ones = tf.cast(tf.Equal(row_numbers(tf, rows), column_numbers(tf, columns)), like.dtype.real)
    return tf.BroadcastTo(tf.cast(ones, like.dtype), [*tf.sizes(like)[:-2], rows, columns])


def line(tf: TfBuilder, x: Value, number: Value, axis: int) -> Value:
    """One row or column, as a matrix."""
    return tf.GatherV2(x, tf.Reshape(number, [1]), axis)


def rows_in_order(tf: TfBuilder, x: Value, order: Value) -> Value:
    """Each matrix of the batch has an order of its own."""
    return tf.GatherV2(x, order, x.rank - 2, batch_dims=x.rank - 2)


def square(tf: TfBuilder, x: Value) -> Value:
    """With one size for the rows and the columns, where the type has two unknowns."""
    if x.shape[-2] == x.shape[-1]:
        return x
    order = tf.size(x, -2 if isinstance(x.shape[-2], int) else -1)
    return tf.Reshape(x, [*tf.sizes(x)[:-2], order, order])


def as_zeros(tf: TfBuilder, op: Op) -> list[Value] | None:
    """The results, if their types say that they have no elements."""
    if not all(y.is_static and 0 in y.shape for y in op.results):
        return None
    return [tf.const(np.zeros(y.static_shape), y.dtype) for y in op.results]
