"""Other forms of convolutions, matrix products and pools."""

from __future__ import annotations

import functools
import math

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.devices.rewrites.parts import (
    IMAGE_AXES,
    MOST_COPIES,
    constant,
    cut,
    require_modest,
    reshaped,
    shaped,
    viewed,
)
from tflower.devices.rewrites.table import LAST, reads_special_tensor, rewrite
from tflower.dialects import tfl
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import product
from tflower.ir.rewrite import Outcome, Skip
from tflower.ir.types import QuantizedType, TensorType


@rewrite("conv_2d", only_float=True)
def conv_with_bias(tf: TflBuilder, op: Op) -> Outcome:
    x, weights, *bias = op.operands
    if bias and bias[0].type is not types.none:
        return Skip("it has a bias")
    zeros = constant(tf, np.zeros(op.result.size_of(-1)), types.f32)
    return tf.tfl("conv_2d", x, weights, zeros, like=op.result, **op.attrs)


def _dense_parts(op: Op) -> tuple[Value, Value, Value | None]:
    x, weights, *bias = op.operands
    if op.attrs.get("weights_format", "DEFAULT") != "DEFAULT" or reads_special_tensor(op):
        raise Unknown("its weights are not stored plainly")
    return x, weights, bias[0] if bias else None


@rewrite("fully_connected", rounds_otherwise=True)
def dense_to_conv(tf: TflBuilder, op: Op) -> Outcome:
    x, weights, bias = _dense_parts(op)
    units, depth = weights.static_shape
    if x.dtype is not weights.dtype or not depth:
        return Skip("it is hybrid, or empty")
    if x.dtype is not types.f32 and (bias is None or bias.type is types.none):
        return Skip("a quantized convolution needs a bias")
    rows, shape = product(x.shape) // depth, op.result.shape
    image, filters = reshaped(tf, x, (1, 1, rows, depth)), (units, 1, 1, depth)
    attrs = dict.fromkeys(["stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"], 1)
    y = tf.tfl(
        "conv_2d",
        image,
        _reshaped_weights(tf, weights, filters),
        bias if bias and bias.type is not types.none else constant(tf, [0] * units, types.f32),
        like=shaped(op.result, (1, 1, rows, units)),
        **attrs | op.pick(ACTIVATION) | {"padding": "VALID"},
    )
    return reshaped(tf, y, shape)


def _reshaped_weights(tf: TflBuilder, weights: Value, shape: tuple[int, ...]) -> Value:
    """Delegates want constant filters. The first axis, and so any scales along it, must stay."""
    widening = weights.producer("tfl.dequantize")
    if (stored := (widening.operands[0] if widening else weights).constant) is None:
        return reshaped(tf, weights, shape)
    new = Constant(stored.type.with_shape(shape), lambda: stored.array().reshape(shape))
    type = (widening.operands[0] if widening else weights).tensor_type.with_shape(shape)
    value = tf.create(tfl.CONST, (), [type], {"value": new}).result
    like = weights.tensor_type.with_shape(shape)
    return tf.create("tfl.dequantize", [value], [like]).result if widening else value


@rewrite("fully_connected")
def dense_to_rows(tf: TflBuilder, op: Op) -> Outcome:
    if not op.attrs.get("keep_num_dims"):
        return Skip("it gives rows already")
    x, weights, _ = _dense_parts(op)
    like = shaped(op.result, (product(x.shape[:-1]), weights.size_of(0)))
    return reshaped(tf, tf.revised(op, {}, like, keep_num_dims=False), op.result.shape)


@rewrite("conv_2d", only_float=True)
def conv_by_groups(tf: TflBuilder, op: Op) -> Outcome:
    x, weights, bias = op.operands
    groups = x.size_of(3) // weights.size_of(3)
    if not 1 < groups <= MOST_COPIES or bias.type is types.none:
        raise Unknown("it is not grouped")
    pairs = ((3, x), (0, weights), (0, bias))
    parts = (tf.call("Split", axis, whole, num_split=groups) for axis, whole in pairs)
    like = op.result.tensor_type.with_shape((*op.result.shape[:3], op.result.size_of(3) // groups))
    convs = [tf.revised(op, dict(enumerate(group)), like) for group in zip(*parts, strict=True)]
    return tf.ConcatV2(convs, 3)


@rewrite("mean", rounds_otherwise=True)
def mean_to_pool(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    if x.rank != IMAGE_AXES or sorted(axis % x.rank for axis in axes.ints()) != [1, 2]:
        return Skip("it is not over the height and width of images")
    if x.tensor_type.element != op.result.tensor_type.element:
        return Skip("pooling cannot change the scale")
    pooled = tf.tfl(
        "average_pool_2d",
        x,
        like=shaped(x, (x.shape[0], 1, 1, x.shape[3])),
        filter_height=x.size_of(1),
        filter_width=x.size_of(2),
        stride_h=1,
        stride_w=1,
        padding="VALID",
        **NO_ACTIVATION,
    )
    return pooled if op.attrs["keep_dims"] else reshaped(tf, pooled, x.shape[::3])


@rewrite("mean", rounds_otherwise=True)
def mean_then_rescale(tf: TflBuilder, op: Op) -> Outcome:
    scheme, wanted = op.operands[0].tensor_type.element, op.result.tensor_type
    if not isinstance(scheme, QuantizedType) or scheme == wanted.element:
        return Skip("it keeps its scale")
    mean = tf.revised(op, {}, TensorType(wanted.shape, scheme))
    return tf.tfl("quantize", mean, like=wanted, qtype=wanted.erased)


@rewrite("average_pool_2d", only_float=True)
def pool_to_mean(tf: TflBuilder, op: Op) -> Outcome:
    [x], window = op.operands, (op.attrs["filter_height"], op.attrs["filter_width"])
    is_whole = x.shape[1:3] == window and op.result.shape[1:3] == (1, 1)
    if not is_whole or op.attrs[ACTIVATION] != "NONE":
        return Skip("it is not a plain average of whole images")
    return tf.tfl("mean", x, tf.const([1, 2]), like=op.result, keep_dims=True)


_ACTIVATIONS = {"RELU": "relu", "RELU6": "relu6", "RELU_N1_TO_1": "relu_n1_to_1"}


@rewrite(
    *"""add sub mul div conv_2d depthwise_conv_2d transpose_conv fully_connected average_pool_2d
    max_pool_2d concatenation""".split()
)
def activation_apart(tf: TflBuilder, op: Op) -> Outcome:
    if (name := _ACTIVATIONS.get(op.attrs.get(ACTIVATION, ""))) is None:
        return Skip("it has no activation")
    return tf.tfl(name, tf.revised(op, {}, op.result, **NO_ACTIVATION), like=op.result)


@rewrite("fully_connected", "transpose_conv")
def layer_with_bias(tf: TflBuilder, op: Op) -> Outcome:
    if has_bias(op):
        return Skip("it has a bias")
    places, weights = LAYERS[op.name], op.operands[WEIGHTS]
    zeros = np.zeros(weights.size_of(0), np.float32)
    if scheme := quantization_of(op.operands[places.x]):
        steps = np.float32(scheme.scales[0]) * np.array(
            schemes.scheme_of(weights).scales, np.float32
        )
        bias = schemes.constant(tf, zeros, schemes.symmetric(4 * scheme.bits, steps, 0))
    else:
        bias = tf.const(zeros)
    return tf.tfl(op.name, *op.operands[: places.bias], bias, like=op.result, **op.attrs)


@rewrite("transpose_conv", only_float=True)
def bias_apart(tf: TflBuilder, op: Op) -> Outcome:
    if not has_bias(op):
        return Skip("it has no bias")
    *operands, bias = op.operands
    y = tf.tfl(op.name, *operands, None, like=op.result, **op.attrs | NO_ACTIVATION)
    return tf.tfl("add", y, bias, like=op.result, **op.pick(ACTIVATION))


@rewrite("transpose_conv")
def cropping_apart(tf: TflBuilder, op: Op) -> Outcome:
    """SAME gives the middle of what VALID gives."""
    if op.attrs["padding"] != "SAME":
        return Skip("it crops nothing")
    (_, weights, x, *_), wanted = op.operands, op.result.static_shape
    whole, begin = list(wanted), [0] * IMAGE_AXES
    for axis, name in ((1, "stride_h"), (2, "stride_w")):
        reach = (x.size_of(axis) - 1) * int(op.attrs[name]) + weights.size_of(axis)
        whole[axis] = max(reach, wanted[axis])
        begin[axis] = (whole[axis] - wanted[axis]) // 2
    y = tf.revised(op, {0: tf.const(whole)}, shaped(op.result, whole), padding="VALID")
    return tf.tfl("slice", y, tf.const(begin), tf.const(wanted), like=op.result)


def _swapped(tf: TflBuilder, x: Value) -> Value:
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    if (stored := x.constant) is not None:
        return tf.const(Constant.of(stored.array().transpose(order), x.tensor_type.element))
    like = shaped(x, [x.shape[axis] for axis in order])
    return tf.tfl("transpose", x, tf.const(order), like=like)


@rewrite("batch_matmul")
def transposes_apart(tf: TflBuilder, op: Op) -> Outcome:
    flips = [op.attrs.get(name) for name in ("adj_x", "adj_y")]
    if not any(flips):
        return Skip("it transposes nothing")
    operands = {i: _swapped(tf, x) for i, x in enumerate(op.operands) if flips[i]}
    return tf.revised(op, operands, op.result, adj_x=False, adj_y=False)


@rewrite("batch_matmul", only_float=True)
def product_transposed(tf: TflBuilder, op: Op) -> Outcome:
    """A constant matrix on the left becomes the weights of a dense layer."""
    weights, x = op.operands
    if (
        weights.constant is None
        or x.constant is not None
        or math.prod(weights.static_shape[:-2]) > 1
    ):
        return Skip("its first operand is not one constant matrix")
    rows = x if op.attrs.get("adj_y") else _swapped(tf, x)
    matrix = viewed(tf, weights, weights.shape[-2:])
    y = tf.BatchMatMulV2(rows, matrix, adj_y=not op.attrs.get("adj_x"))
    return viewed(tf, _swapped(tf, y), op.result.shape)


@rewrite("batch_matmul", only_float=True)
def batches_alike(tf: TflBuilder, op: Op) -> Outcome:
    batch = op.result.static_shape[:-2]
    if all(x.shape[:-2] == batch for x in op.operands):
        return Skip("it broadcasts nothing")
    spread = (tf.BroadcastTo(x, [*batch, *x.static_shape[-2:]]) for x in op.operands)
    return tf.revised(op, dict(enumerate(spread)), op.result)


@rewrite("batch_matmul", only_float=True, priority=LAST)
def product_to_sum(tf: TflBuilder, op: Op) -> Outcome:
    a, b = op.operands
    a, b = (
        _swapped(tf, a) if op.attrs.get("adj_x") else a,
        b if op.attrs.get("adj_y") else _swapped(tf, b),
    )
    require_modest(math.prod(op.result.static_shape) * a.size_of(-1))
    return tf.Sum(tf.Mul(tf.ExpandDims(a, -2), tf.ExpandDims(b, -3)), -1)


@rewrite("conv_3d", only_float=True)
def conv_3d_by_frames(tf: TflBuilder, op: Op) -> Outcome:
    """The frames under each window lie side by side, as the channels of one image."""
    x, weights, *bias = op.operands
    (batch, frames, *_), (taps, height, width, depth, outputs) = (
        x.static_shape,
        weights.static_shape,
    )
    stride, rate = (int(op.attrs[name]) for name in ("stride_d", "dilation_d_factor"))
    count = op.result.size_of(1)
    lacking = max((count - 1) * stride + (taps - 1) * rate + 1 - frames, 0)
    clips = tf.Reshape(x, [batch, frames, -1, depth])
    clips = tf.Pad(clips, [[0, 0], [lacking // 2, lacking - lacking // 2], [0, 0], [0, 0]])
    ends = [(tap * rate, tap * rate + (count - 1) * stride + 1) for tap in range(taps)]
    shifted = [tf.StridedSlice(clips, [0, a], [batch, b], [1, stride]) for a, b in ends]
    images = tf.Reshape(tf.ConcatV2(shifted, 3), [batch * count, *x.static_shape[2:4], -1])
    filters = tf.Reshape(tf.Transpose(weights, [4, 1, 2, 0, 3]), [outputs, height, width, -1])
    y = tf.tfl(
        "conv_2d",
        images,
        filters,
        bias[0] if has_bias(op) else tf.const(np.zeros(outputs, np.float32)),
        like=shaped(op.result, (batch * count, *op.result.shape[2:])),
        **op.pick("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor", "padding"),
        **op.pick(ACTIVATION),
    )
    return reshaped(tf, y, op.result.shape)


@rewrite("local_response_normalization", only_float=True)
def response_norm_to_sums(tf: TflBuilder, op: Op) -> Outcome:
    [x], radius = op.operands, int(op.attrs["radius"])
    depth, last = x.size_of(-1), x.rank - 1
    if (radius := min(radius, depth - 1)) * 2 >= MOST_COPIES:
        return Skip("its window is too wide")
    squares = tf.Pad(tf.Square(x), [[0, 0]] * last + [[radius, radius]])
    total = functools.reduce(
        tf.AddV2, (cut(tf, squares, last, i, i + depth) for i in range(2 * radius + 1))
    )
    base = tf.AddV2(tf.Mul(total, op.attrs["alpha"]), op.attrs["bias"])
    return tf.Mul(x, tf.Pow(base, -op.attrs["beta"]))
