"""Convolutions and dense layers on 8-bit integers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, QuantizedType, TensorType
from tflower.tflite.builder import TflBuilder
from tflower.tflite.builtins import declare_quantized
from tflower.tflite.fuse.layers import LAYERS, WEIGHTS
from tflower.tflite.quantize import schemes
from tflower.tflite.quantize.weights import channel_steps, step_of, unsigned_grid

declare_quantized("conv_2d:3 depthwise_conv_2d:3 fully_connected:4 transpose_conv:2")

INTEGER_LAYERS = (
    "tfl.conv_2d",
    "tfl.depthwise_conv_2d",
    "tfl.fully_connected",
    "tfl.transpose_conv",
)

_MOST_STEPS = 127
_HALF_OF_INT32 = 2**30
"""The room for a bias, and for the sum of products that it is added to."""


class Weights(NamedTuple):
    values: Array
    steps: Array
    """One for the whole tensor, or one for each output channel."""
    zero_point: int | None = None
    """Only uint8 weights have one."""


def integer_layer(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    """Only if integers can hold the weights exactly: they are never rounded a second time."""
    [x], positions = inputs, LAYERS[op.name]
    values, axis = op.operands[WEIGHTS].array(), positions.output_axis
    given = op.operands[positions.bias]
    bias = np.zeros(values.shape[axis]) if given.type is types.none else given.array()
    if not values.size or not np.isfinite(bias).all():
        raise Unknown("the layer is empty, or its bias is not finite")
    # A finer step would overflow the bias, or underflow the kernel's multiplier.
    finest = np.maximum(np.abs(bias), output.scales[0]) / (schemes.scale_of(x) * _HALF_OF_INT32)
    # Keeping the input's signedness saves converting it.
    first, second = (_signed_weights, _unsigned_weights)[:: 1 if x.dtype is types.i8 else -1]
    weights = first(values, axis, finest) or second(values, axis, finest)
    if weights is None:
        x, weights = _in_two_halves(tf, op, x, values, finest)
    x = schemes.quantized(
        tf, x, schemes.with_sign(schemes.scheme_of(x), weights.zero_point is None)
    )
    stored_weights, stored_bias = _parameters(tf, weights, axis, bias, schemes.scale_of(x), output)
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
    tf: TflBuilder,
    weights: Weights,
    axis: int,
    bias: Array,
    input_scale: float,
    output: QuantizedType,
) -> tuple[Value, Value]:
    steps = weights.steps.astype(np.float32)
    products = steps * np.float32(input_scale)
    if products.max() >= output.scales[0] or min(steps.min(), products.min()) < 1e-37:
        raise Unknown("the scales of the input, the weights and the output are too far apart")
    sums = np.abs(np.moveaxis(weights.values, axis, 0)).reshape(len(bias), -1).sum(1)
    if (schemes.STEPS * sums / steps).max() >= _HALF_OF_INT32:
        raise Unknown("the layer's sums could overflow 32 bits")

    def scheme(bits: int, scales: Array, zero_point: int | None, axis: int) -> QuantizedType:
        zero_points, is_single = (zero_point or 0,) * len(scales), len(scales) == 1
        return QuantizedType(
            zero_point is None,
            bits,
            types.f32,
            tuple(scales.tolist()),
            zero_points,
            None if is_single else axis,
        )

    return (
        schemes.constant(tf, weights.values, scheme(8, steps, weights.zero_point, axis)),
        schemes.constant(tf, bias, scheme(32, products, None, 0)),
    )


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
        *_parameters(tf, weights, 3, np.zeros(x.size_of(3)), schemes.scale_of(x), output),
        like=schemes.typed(op.result, schemes.with_sign(output, True)),
        depth_multiplier=1,
        dilation_h_factor=1,
        dilation_w_factor=1,
        **op.pick("padding", "stride_h", "stride_w", ACTIVATION),
    )
