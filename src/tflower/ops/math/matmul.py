"""Matrix products."""

from __future__ import annotations

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import conjugate, sum_like
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import broadcast, merged, with_rank
from tflower.ops.core.threads import shared_matmul

BATCH_MATMULS = ("tf.BatchMatMul", "tf.BatchMatMulV2", "tf.BatchMatMulV3")


def flips(op: Op) -> tuple[bool, bool]:
    """Whether each operand of any matrix product is transposed."""
    left, right = ("adj_x", "adj_y") if op.name in BATCH_MATMULS else ("transpose_a", "transpose_b")
    return attribute(op, left), attribute(op, right)


@shape_rule("tf.MatMul", "tf.SparseMatMul", *BATCH_MATMULS)
def matmul_shape(a: Value, b: Value, *, op: Op) -> Shape:
    left, right = (x.shape if op.name in BATCH_MATMULS else with_rank(x, 2) for x in (a, b))
    flip_a, flip_b = flips(op)
    rows, inner_a = left[-2:][:: -1 if flip_a else 1]
    inner_b, columns = right[-2:][:: -1 if flip_b else 1]
    merged(inner_a, inner_b, "inner sizes")
    return (*broadcast(left[:-2], right[:-2]), rows, columns)


@evaluation("tf.MatMul", "tf.SparseMatMul", *BATCH_MATMULS)
def matmul(a: Array, b: Array, *, op: Op) -> Computed:
    conjugates = op.name in BATCH_MATMULS and a.dtype.kind == "c"
    dtype = op.result.dtype.numpy if op.result.dtype.is_integer else a.dtype
    a, b = (
        ((x.conj() if conjugates else x).mT if flip else x).astype(dtype, copy=False)
        for x, flip in zip((a, b), flips(op), strict=True)
    )
    if b.ndim == 2 and a.ndim > 2 and a.size:
        return shared_matmul(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], -1)
    return shared_matmul(a, b)


@simplification("tf.SparseMatMul")
def sparse_matmul_is_dense(tf: TfBuilder, op: Op) -> Outcome:
    """The sparsity attributes are only hints."""
    a, b = (tf.cast(x, types.f32) for x in op.operands)
    return tf.MatMul(a, b, **op.pick("transpose_a", "transpose_b"))


@simplification("tf.BatchMatMul", "tf.BatchMatMulV3")
def one_batch_matmul(tf: TfBuilder, op: Op) -> Outcome:
    a, b = (tf.cast(x, op.result.dtype) for x in op.operands)
    return tf.BatchMatMulV2(a, b, **op.pick("adj_x", "adj_y"))


@decomposition("tf.MatMul", "tf.BatchMatMulV2")
def integer_matmul_as_sums(tf: TfBuilder, op: Op) -> Outcome:
    """A product of floats would lose the low digits."""
    return matmul_as_sums(tf, op) if op.result.dtype.is_integer else NO_MATCH


def matmul_as_sums(tf: TfBuilder, op: Op) -> Value:
    a, b = (
        swap_last_axes(tf, x) if flip else x for x, flip in zip(op.operands, flips(op), strict=True)
    )
    return tf.Sum(tf.Mul(tf.ExpandDims(a, -1), tf.ExpandDims(b, -3)), -2)


def swap_last_axes(tf: TfBuilder, x: Value) -> Value:
    return tf.Transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def adjoint_of(tf: TfBuilder, x: Value) -> Value:
    return conjugate(tf, swap_last_axes(tf, x))


@gradient("tf.MatMul", *BATCH_MATMULS)
def matmul_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    (a, b), (flip_a, flip_b) = op.operands, flips(op)
    is_plain = op.name == "tf.MatMul"

    def product(x: Value, flip_x: bool, y: Value, flip_y: bool) -> Value:
        if is_plain:
            return tf.MatMul(x, y, transpose_a=flip_x, transpose_b=flip_y)
        return tf.BatchMatMulV2(x, y, adj_x=flip_x, adj_y=flip_y)

    def factor(x: Value) -> Value:
        """MatMul's flips do not conjugate."""
        return conjugate(tf, x) if is_plain else x

    def by_a() -> Value:
        if flip_a:
            return sum_like(tf, product(factor(b), flip_b, dy, True), a)
        return sum_like(tf, product(dy, False, factor(b), not flip_b), a)

    def by_b() -> Value:
        left, right = factor(a), dy
        if not (is_plain or flip_a) and b.has_rank and b.rank == 2:
            # One product over the whole batch, where each item would make a matrix of its own.
            rows = tf.product(tf.sizes(a)[:-1])
            left, right = (tf.Reshape(x, [rows, tf.size(x, -1)]) for x in (left, right))
        if flip_b:
            return sum_like(tf, product(right, True, left, flip_a), b)
        return sum_like(tf, product(left, not flip_a, right, False), b)

    return by_a, by_b
