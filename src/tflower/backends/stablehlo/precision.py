"""Half-precision ops that accumulate or follow a long formula compute in float32."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import PREPARATIONS, HloBuilder
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import LATE, NO_MATCH, Outcome
from tflower.ops.core.names import tf_ops

_WIDER = {types.f16: types.f32, types.bf16: types.f32}
_WIDENED = tf_ops("""Acos Acosh Asin Asinh Atanh AvgPool AvgPool3D BesselI0 BesselI0e BesselI1
    BesselI1e Cosh Cumprod Cumsum CumulativeLogsumexp Digamma Erf Erfc Erfinv EuclideanNorm L2Loss
    Lgamma LogSoftmax LRN Mean Ndtri NonMaxSuppressionV4 NonMaxSuppressionV5 Prod Sinh Softmax
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Sum Tan""")


@PREPARATIONS.on(*_WIDENED, priority=LATE)
def compute_in_float32(tf: HloBuilder, op: Op) -> Outcome:
    if op.operands[0].dtype not in _WIDER:
        return NO_MATCH
    operands = [tf.cast(x, _WIDER.get(x.dtype, x.dtype)) for x in op.operands]
    return tf.cast_like(tf.retyped(op, operands, _WIDER), op)
