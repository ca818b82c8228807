"""Linear algebra beyond products."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.lower.matmul import with_one_batch
from tflower.dialects.op_defs import attribute
from tflower.dialects.stablehlo_syntax import enum
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome


@lowering("tf.Cholesky")
def lower_cholesky(tf: HloBuilder, op: Op) -> Outcome:
    """StableHLO leaves the other triangle undefined."""
    return tf.MatrixBandPart(tf.hlo("cholesky", *op.operands, lower=True), -1, 0)


@lowering("tf.MatrixTriangularSolve")
def lower_triangular_solve(tf: HloBuilder, op: Op) -> Outcome:
    matrix, rhs = with_one_batch(tf, *op.operands)
    return tf.hlo(
        "triangular_solve",
        *(matrix, rhs),
        like=rhs,
        left_side=True,
        lower=attribute(op, "lower"),
        unit_diagonal=False,
        transpose_a=enum("transpose", "ADJOINT" if attribute(op, "adjoint") else "NO_TRANSPOSE"),
    )
