"""Batch normalization and local response normalization."""

from __future__ import annotations

import math

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.shapes import same_shape
from tflower.ops.core.windows import (
    build_channels_last,
    build_layout,
    is_channels_first,
    to_channels_last,
    to_layout,
)

_FUSED_BATCH_NORMS = ("tf.FusedBatchNorm", "tf.FusedBatchNormV2", "tf.FusedBatchNormV3")

shape_rule("tf.LRN", "tf.BatchNormWithGlobalNormalization")(same_shape)


@shape_rule(*_FUSED_BATCH_NORMS)
def batch_norm_shape(x: Value, scale: Value, *others: Value) -> list[Shape | None]:
    return [x.tensor_type.shape, *[scale.tensor_type.shape] * 4]


@evaluation(*_FUSED_BATCH_NORMS)
def batch_norm(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array,
    *, op: Op, epsilon: float, is_training: bool, exponential_avg_factor: float,
) -> list[Array]:  # fmt: skip
    x, running = to_channels_last(x, op), [mean, variance]
    if not scale.shape == offset.shape == x.shape[-1:]:
        raise ValueError("the scale and the offset must have one number for each channel")
    if is_training:
        axes, count = tuple(range(x.ndim - 1)), x.size // max(1, x.shape[-1])
        # NumPy's own mean would print a warning for an empty batch.
        exact = x.sum(axes, np.float64) / count
        mean = exact.astype(x.dtype)
        variance = (np.square(x - exact).sum(axes) / count).astype(x.dtype)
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
    spare = tf.const(0, mean.dtype)
    return [tf.cast(y, op.results[0].dtype), *running, mean, variance, spare][: len(op.results)]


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
    return x / (bias + alpha * _neighbourhood_sums(x * x, depth_radius)) ** beta


def _neighbourhood_sums(x: Array, radius: int) -> Computed:
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(radius, radius)])
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, -1).sum(-1)


_BATCH_NORM_GRADIENTS = tuple(f"tf.FusedBatchNormGrad{version}" for version in ("", "V2", "V3"))


@shape_rule(*_BATCH_NORM_GRADIENTS)
def batch_norm_gradient_shapes(dy: Value, x: Value, scale: Value, *saved: Value) -> list[Shape]:
    return [x.shape, scale.shape, scale.shape]


@evaluation(*_BATCH_NORM_GRADIENTS)
def batch_norm_gradient(
    dy: Array, x: Array, scale: Array, mean: Array, variance: Array, *unused: Array,
    op: Op, epsilon: float, is_training: bool,
) -> list[Array]:  # fmt: skip
    """The mean and the variance are those that the forward op used, as it keeps them on a CPU."""
    dy, x = to_channels_last(dy, op), to_channels_last(x, op)
    deviation, axes = np.sqrt(variance + epsilon), tuple(range(x.ndim - 1))
    normal, count = (x - mean) / deviation, max(math.prod(x.shape[:-1]), 1)
    dscale, doffset = (dy * normal).sum(axes, np.float64), dy.sum(axes, np.float64)
    if is_training:
        dy = dy - ((doffset + normal * dscale) / count)
    return [to_layout(dy * (scale / deviation), op), dscale, doffset, np.zeros(0), np.zeros(0)]


@decomposition(*_BATCH_NORM_GRADIENTS)
def batch_norm_gradient_formula(tf: TfBuilder, op: Op) -> Outcome:
    scale, mean, variance = op.operands[2:5]
    dy, x = (build_channels_last(tf, tf.cast(y, scale.dtype), op) for y in op.operands[:2])
    inverse, axes = tf.Rsqrt(tf.AddV2(variance, attribute(op, "epsilon"))), list(range(x.rank - 1))
    normal = tf.Mul(tf.Sub(x, mean), inverse)
    dscale, doffset = tf.Sum(tf.Mul(dy, normal), axes), tf.Sum(dy, axes)
    if attribute(op, "is_training"):
        count = tf.Cast(tf.product(tf.sizes(x)[:-1]), DstT=x.dtype)
        along, shift = tf.RealDiv(dscale, count), tf.RealDiv(doffset, count)
        dy = tf.Sub(dy, tf.AddV2(tf.Mul(normal, along), shift))
    dx = build_layout(tf, tf.Mul(dy, tf.Mul(scale, inverse)), op)
    nothing = tf.const([], scale.dtype)
    return [tf.cast(dx, op.results[0].dtype), dscale, doffset, nothing, nothing]


@gradient("tf.LRN")
def local_response_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    attrs = op.pick("depth_radius", "bias", "alpha", "beta")
    return tf.LRNGrad(dy, op.operands[0], op.result, **attrs)


shape_rule("tf.LRNGrad")(lambda dy, x, y: x.shape)


@evaluation("tf.LRNGrad")
def local_response_slopes(
    dy: Array, x: Array, y: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Computed:
    norm = bias + alpha * _neighbourhood_sums(x * x, depth_radius)
    return dy / norm**beta - 2 * alpha * beta * x * _neighbourhood_sums(dy * y / norm, depth_radius)


@decomposition("tf.LRNGrad")
def local_response_slopes_formula(tf: TfBuilder, op: Op) -> Outcome:
    dy, x, y = op.operands
    radius, bias, alpha, beta = (
        attribute(op, n) for n in ("depth_radius", "bias", "alpha", "beta")
    )
    channels = tf.Range(0, tf.size(x, 3), 1)
    is_near = tf.LessEqual(tf.Abs(tf.Sub(tf.ExpandDims(channels, 1), channels)), radius)
    band = tf.cast(is_near, x.dtype)
    norm = tf.AddV2(tf.Mul(tf.BatchMatMulV2(tf.Square(x), band), alpha), bias)
    pull = tf.BatchMatMulV2(tf.RealDiv(tf.Mul(dy, y), norm), band)
    return tf.Sub(tf.Mul(dy, tf.Pow(norm, -beta)), tf.Mul(tf.Mul(x, pull), 2 * alpha * beta))
