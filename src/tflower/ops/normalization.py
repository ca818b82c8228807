"""Batch normalization, local response normalization and softmax."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.builder import Outcome, Skip, TfBuilder
from tflower.ops.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.shapes import same_shape
from tflower.ops.windows import is_channels_first, to_channels_last, to_layout

_FUSED_BATCH_NORMS = ("tf.FusedBatchNorm", "tf.FusedBatchNormV2", "tf.FusedBatchNormV3")

shape_rule("tf.Softmax", "tf.LogSoftmax", "tf.LRN", "tf.BatchNormWithGlobalNormalization")(
    same_shape
)


@shape_rule(*_FUSED_BATCH_NORMS)
def batch_norm_shape(x: Value, scale: Value, *others: Value) -> list[Shape | None]:
    return [x.tensor_type.shape, scale.tensor_type.shape, scale.tensor_type.shape]


@evaluation(*_FUSED_BATCH_NORMS)
def batch_norm(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array,
    *, op: Op, epsilon: float, is_training: bool, exponential_avg_factor: float,
) -> list[Array]:  # fmt: skip
    x, running = to_channels_last(x, op), [mean, variance]
    if is_training:
        axes, count = tuple(range(x.ndim - 1)), x.size // max(1, x.shape[-1])
        mean, variance = (
            x.mean(axes, dtype=np.float64).astype(x.dtype),
            x.var(axes, dtype=np.float64).astype(x.dtype),
        )
        latest, weight = [mean, variance * count / max(count - 1, 1)], exponential_avg_factor
        running = (
            latest
            if weight == 1
            else [old + (new - old) * weight for old, new in zip(running, latest, strict=True)]
        )
    y = (x - mean) * (scale / np.sqrt(variance + epsilon)) + offset
    return [to_layout(y, op), *running, mean, variance, np.zeros((), np.float32)][: len(op.results)]


@decomposition(*_FUSED_BATCH_NORMS)
def batch_norm_as_scale_and_shift(tf: TfBuilder, op: Op) -> Outcome:
    x, scale, offset, mean, variance = op.operands
    first, is_training = is_channels_first(op), attribute(op, "is_training")
    if any(result.uses for result in op.results[3:]):
        return Skip("the results that it keeps for its gradient are used")
    x, running = tf.cast(x, scale.dtype), [mean, variance]

    def per_channel(vector: Value) -> Value:
        return tf.reshape(vector, (*vector.shape, *[1] * (x.rank - 2))) if first else vector

    if is_training:
        axes = [0, *range(2, x.rank)] if first else list(range(x.rank - 1))
        mean = tf.Mean(x, axes)
        variance = tf.Mean(tf.SquaredDifference(x, per_channel(mean)), axes)
        count = tf.Cast(tf.product([tf.size(x, axis) for axis in axes]), DstT=x.dtype)
        latest = [mean, tf.Mul(variance, tf.RealDiv(count, tf.Maximum(tf.Sub(count, 1), 1)))]
        weight = attribute(op, "exponential_avg_factor")
        running = [
            new if weight == 1 else tf.AddV2(old, tf.Mul(tf.Sub(new, old), weight))
            for old, new in zip(running, latest, strict=True)
        ]
    factor = tf.Mul(scale, tf.Rsqrt(tf.AddV2(variance, attribute(op, "epsilon"))))
    y = tf.AddV2(tf.Mul(x, per_channel(factor)), per_channel(tf.Sub(offset, tf.Mul(mean, factor))))
    return [tf.cast(y, op.results[0].dtype), *running, mean, variance, mean][: len(op.results)]


@evaluation("tf.BatchNormWithGlobalNormalization")
def global_batch_norm(
    x: Array, mean: Array, variance: Array, beta: Array, gamma: Array,
    *, variance_epsilon: float, scale_after_normalization: bool,
) -> Computed:  # fmt: skip
    y = (x - mean) / np.sqrt(variance + variance_epsilon)
    return np.add(y * gamma if scale_after_normalization else y, beta)


@decomposition("tf.BatchNormWithGlobalNormalization")
def global_batch_norm_as_scale_and_shift(tf: TfBuilder, op: Op) -> Outcome:
    x, mean, variance, beta, gamma = op.operands
    factor = tf.Rsqrt(tf.AddV2(variance, op.attrs["variance_epsilon"]))
    factor = tf.Mul(factor, gamma) if op.attrs["scale_after_normalization"] else factor
    return tf.AddV2(tf.Mul(x, factor), tf.Sub(beta, tf.Mul(mean, factor)))


@evaluation("tf.LRN")
def local_response_norm(
    x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Computed:
    squares = np.pad(x * x, [(0, 0)] * (x.ndim - 1) + [(depth_radius, depth_radius)])
    sums = np.lib.stride_tricks.sliding_window_view(squares, 2 * depth_radius + 1, -1).sum(-1)
    return x / (bias + alpha * sums) ** beta


def _shifted(x: Array) -> Computed:
    return x - x.max(-1, keepdims=True, initial=-np.inf)


@evaluation("tf.Softmax")
def softmax(x: Array) -> Computed:
    result = _shifted(x)
    np.exp(result, out=result)
    result /= result.sum(-1, keepdims=True)
    return result


@evaluation("tf.LogSoftmax")
def log_softmax(x: Array) -> Computed:
    x = _shifted(x)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


@gradient("tf.Softmax")
def softmax_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.Mul(tf.Sub(dy, tf.Sum(tf.Mul(dy, op.result), -1, keep_dims=True)), op.result)


@gradient("tf.LogSoftmax")
def log_softmax_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return tf.Sub(dy, tf.Mul(tf.Sum(dy, -1, keep_dims=True), tf.Exp(op.result)))
