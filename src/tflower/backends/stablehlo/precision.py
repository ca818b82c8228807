"""Half-precision ops that accumulate or follow a long formula compute in float32."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import PREPARATIONS, HloBuilder
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import LATE, NO_MATCH, Outcome
from tflower.ir.types import ScalarType, TensorType

_WIDENED = """Acos Acosh Asin Asinh Atanh AvgPool AvgPool3D BesselI0 BesselI0e BesselI1 BesselI1e
    Cosh Cumprod Cumsum CumulativeLogsumexp Digamma Erf Erfc Erfinv EuclideanNorm L2Loss Lgamma
    LogSoftmax LRN Mean Ndtri NonMaxSuppressionV4 NonMaxSuppressionV5 Prod Sinh Softmax
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Sum Tan""".split()


def _wide(x: Value) -> ScalarType:
    return types.f32 if x.dtype in (types.f16, types.bf16) else x.dtype


@PREPARATIONS.on(*(f"tf.{name}" for name in _WIDENED), priority=LATE)
def compute_in_float32(tf: HloBuilder, op: Op) -> Outcome:
    if _wide(op.operands[0]) is op.operands[0].dtype:
        return NO_MATCH
    operands = [tf.cast(x, _wide(x)) for x in op.operands]
    result_types = [TensorType(x.tensor_type.shape, _wide(x)) for x in op.results]
    results = tf.create(op.name, operands, result_types, op.attrs).results
    return [tf.cast(new, old.dtype) for new, old in zip(results, op.results, strict=True)]
