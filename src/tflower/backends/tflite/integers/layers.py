"""Convolutions and dense layers on integers."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.weights import channel_steps, step_of, unsigned_grid
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, QuantizedType, TensorType

_MOST_STEPS = 127
_HALF_OF_INT32 = 2**30
"""The room for a bias, and for the sum of products that it is added to."""
_HALF_OF_INT48 = 2**46
"""The same for 16-bit activations, whose kernels rescale 48 of their sum's 64 bits."""


class Weights(NamedTuple):
    values: Array
    steps: Array
    """One for the whole tensor, or one for each output channel."""
    zero_point: int | None = None
    """Only uint8 weights have one."""


def finest_steps(bias: Array, x: QuantizedType, output: QuantizedType) -> Array:
    """For weights. A finer step would overflow the bias, or underflow the kernel's multiplier."""
    finest: Array = np.maximum(np.abs(bias) / _room(x), output.scales[0] / _HALF_OF_INT32)
    return finest / x.scales[0]


def _room(x: QuantizedType) -> int:
    return _HALF_OF_INT32 if x.bits == 8 else _HALF_OF_INT48


def stored_bias(
    tf: TflBuilder, bias: Array, x: QuantizedType, weights: Value, axis: int, largest_step: float
) -> Value:
    """Raises Unknown unless the kernel can sum these weights, in steps below `largest_step`."""
    scheme = schemes.scheme_of(weights)
    steps = np.array(scheme.scales, np.float32)
    products = steps * np.float32(x.scales[0])
    if products.max() >= largest_step or min(steps.min(), products.min()) < 1e-37:
        raise Unknown("the scales of the input, the weights and the output are too far apart")
    magnitudes = np.abs(weights.array().astype(np.int16) - scheme.zero_points[0])
    sums = np.moveaxis(magnitudes, axis, 0).reshape(len(bias), -1).sum(1, np.int64)
    if (2**x.bits - 1) * int(sums.max()) >= _room(x):
        raise Unknown("the layer's sums could overflow")
    return schemes.constant(tf, bias, schemes.symmetric(4 * x.bits, products, 0))


def integer_layer(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    """Only if integers can hold the weights exactly: they are never rounded a second time."""
    [x], positions = inputs, LAYERS[op.name]
    values, axis = op.operands[WEIGHTS].array(), positions.output_axis
    bias = bias_of(op)
    if not values.size or not np.isfinite(bias).all():
        raise Unknown("the layer is empty, or its bias is not finite")
    finest = finest_steps(bias, schemes.scheme_of(x), output)
    # Keeping the input's signedness saves converting it.
    first, second = (_signed_weights, _unsigned_weights)[:: 1 if x.dtype is types.i8 else -1]
    weights = first(values, axis, finest) or second(values, axis, finest)
    if weights is None:
        x, weights = _in_two_halves(tf, op, x, values, finest)
    x = schemes.quantized(
        tf, x, schemes.with_sign(schemes.scheme_of(x), weights.zero_point is None)
    )
    stored_weights, stored_bias = _parameters(tf, weights, axis, bias, x, output)
    like = schemes.typed(op.result, schemes.with_sign(output, schemes.scheme_of(x).signed))
    changes = {positions.x: x, WEIGHTS: stored_weights, positions.bias: stored_bias}
    return tf.revised(op, changes, like)


def _signed_weights(values: Array, axis: int, finest: Array) -> Weights | None:
    if (step := step_of(values, _MOST_STEPS)) and step >= finest.max():
        return Weights(values, np.array([step]))
    steps = channel_steps(values, axis, _MOST_STEPS)
    # A channel that `finest` coarsens has weights too small to move its output.
    return None if steps is None else Weights(values, np.maximum(steps, finest))


def _unsigned_weights(values: Array, axis: int, finest: Array) -> Weights | None:
    if (grid := unsigned_grid(values)) is None or grid[0] < finest.max():
        return None
    return Weights(values, np.array([grid[0]]), zero_point=grid[1])


def _in_two_halves(
    tf: TflBuilder, op: Op, x: Value, values: Array, finest: Array
) -> tuple[Value, Weights]:
    """No kernel takes a zero point for each channel, but such a weight is the sum of two int8s.

    So the layer reads its input twice over.
    """
    steps = channel_steps(values, LAYERS[op.name].output_axis, 2 * _MOST_STEPS)
    if steps is None:
        raise Unknown("the weights are not quantized to 8 bits")
    if op.name == "tfl.depthwise_conv_2d" or x.shape[-1] != values.shape[-1]:
        raise Unknown("the layer's channels have both their own scales and their own zero points")
    steps = np.maximum(steps, finest)
    step = steps.reshape(-1, *[1] * (values.ndim - 1))
    first = np.clip(np.rint(values / step), -_MOST_STEPS, _MOST_STEPS) * step
    doubled = TensorType((*x.shape[:-1], 2 * values.shape[-1]), schemes.scheme_of(x))
    x = tf.tfl("concatenation", x, x, like=doubled, axis=x.rank - 1, **{ACTIVATION: "NONE"})
    return x, Weights(np.concatenate([first, values - first], -1), steps)


def _parameters(
    tf: TflBuilder, weights: Weights, axis: int, bias: Array, x: Value, output: QuantizedType
) -> tuple[Value, Value]:
    scheme = schemes.symmetric(8, weights.steps, axis)
    if weights.zero_point is not None:
        scheme = replace(scheme, signed=False, zero_points=(weights.zero_point,))
    stored = schemes.constant(tf, weights.values, scheme)
    return stored, stored_bias(tf, bias, schemes.scheme_of(x), stored, axis, output.scales[0])


def integer_average_pool(
    tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType
) -> Value:
    """AVERAGE_POOL_2D keeps its input's scale; a depthwise convolution can round to another."""
    [x] = inputs
    if schemes.same_values(schemes.scheme_of(x), output) or op.attrs["padding"] != "VALID":
        return tf.revised(op, {0: x}, schemes.typed(op.result, schemes.scheme_of(x)))
    height, width = int(op.attrs["filter_height"]), int(op.attrs["filter_width"])
    shares = np.full((1, height, width, x.size_of(3)), 1 / (height * width))
    weights = Weights(shares, np.array([shares.max() / _MOST_STEPS]))
    x = schemes.quantized(tf, x, schemes.with_sign(schemes.scheme_of(x), True))
    return tf.tfl(
        "depthwise_conv_2d",
        x,
        *_parameters(tf, weights, 3, np.zeros(x.size_of(3)), x, output),
        like=schemes.typed(op.result, schemes.with_sign(output, True)),
        depth_multiplier=1,
        dilation_h_factor=1,
        dilation_w_factor=1,
        **op.pick("padding", "stride_h", "stride_w", ACTIVATION),
    )
