"""Matrix products."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import FULL_PRECISION, HloBuilder, lowering
from tflower.dialects.stablehlo_syntax import numbers
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ops.core.cotangents import conjugate
from tflower.ops.math.matmul import flips


@lowering("tf.MatMul", "tf.BatchMatMulV2")
def lower_matmul(tf: HloBuilder, op: Op) -> Outcome:
    flip_a, flip_b = flips(op)
    a, b = (
        conjugate(tf, x) if flip and op.name != "tf.MatMul" else x
        for x, flip in zip(op.operands, flips(op), strict=True)
    )
    if b.rank > 2:
        a, b = with_one_batch(tf, a, b)
    batch = range(b.rank - 2)
    dimensions = numbers(
        "dot",
        lhs_batching_dimensions=batch,
        rhs_batching_dimensions=batch,
        lhs_contracting_dimensions=[a.rank - 1 - flip_a],
        rhs_contracting_dimensions=[b.rank - 2 + flip_b],
    )
    return tf.hlo(
        "dot_general",
        *(a, b),
        like=op.result,
        dot_dimension_numbers=dimensions,
        precision_config=FULL_PRECISION,
    )


def with_one_batch(tf: HloBuilder, *matrices: Value) -> list[Value]:
    shapes = list(map(tf.extents, matrices))
    batch = tf.common_extents(*(shape[:-2] for shape in shapes))
    return [tf.spread(x, batch + shape[-2:]) for x, shape in zip(matrices, shapes, strict=True)]
