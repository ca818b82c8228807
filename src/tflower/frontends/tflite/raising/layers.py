"""Convolutions, pooling, matrix products, normalization and resizing."""

from __future__ import annotations

from tflower.frontends.tflite.raising.quantized import to_real, to_stored
from tflower.frontends.tflite.raising.rules import biased, raising, same_operands
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import TfBuilder

_LEAST_NORM = 1e-6

same_operands(batch_matmul="BatchMatMulV2")
same_operands(resize_bilinear="ResizeBilinear", resize_nearest_neighbor="ResizeNearestNeighbor")


def _per_axis(op: Op, pattern: str, axes: str) -> list[int]:
    return [1, *(int(op.attrs.get(pattern.format(axis), 1)) for axis in axes), 1]


def _window(op: Op, axes: str = "hw") -> Attributes:
    return {
        "strides": _per_axis(op, "stride_{}", axes),
        "dilations": _per_axis(op, "dilation_{}_factor", axes),
        "padding": op.attrs["padding"],
    }


@raising("conv_2d")
def conv(tf: TfBuilder, x: Value, weights: Value, bias: Value | None = None, *, op: Op) -> Value:
    return biased(tf, tf.Conv2D(x, tf.Transpose(weights, [1, 2, 3, 0]), **_window(op)), bias)


@raising("depthwise_conv_2d")
def depthwise_conv(
    tf: TfBuilder, x: Value, weights: Value, bias: Value | None = None, *, op: Op
) -> Value:
    """The kernel ignores `depth_multiplier`, and takes it from the shapes."""
    filters = tf.Reshape(weights, [tf.size(weights, 1), tf.size(weights, 2), tf.size(x, 3), -1])
    return biased(tf, tf.DepthwiseConv2dNative(x, filters, **_window(op)), bias)


@raising("conv_3d")
def conv_3d(tf: TfBuilder, x: Value, weights: Value, bias: Value | None = None, *, op: Op) -> Value:
    return biased(tf, tf.Conv3D(x, weights, **_window(op, "dhw")), bias)


@raising("transpose_conv")
def transposed_conv(
    tf: TfBuilder, sizes: Value, weights: Value, x: Value, bias: Value | None = None, *, op: Op
) -> Value:
    filters = tf.Transpose(weights, [1, 2, 0, 3])
    return biased(tf, tf.Conv2DBackpropInput(sizes, filters, x, **_window(op)), bias)


@raising("conv_3d_transpose")
def transposed_conv_3d(
    tf: TfBuilder, sizes: Value, weights: Value, x: Value, bias: Value | None = None, *, op: Op
) -> Value:
    return biased(tf, tf.Conv3DBackpropInputV2(sizes, weights, x, **_window(op, "dhw")), bias)


@raising("average_pool_2d", "max_pool_2d", "l2_pool_2d")
def pool(tf: TfBuilder, x: Value, *, filter_height: int, filter_width: int, op: Op) -> Value:
    window = {
        "ksize": [1, int(filter_height), int(filter_width), 1],
        "strides": _per_axis(op, "stride_{}", "hw"),
        "padding": op.attrs["padding"],
    }
    if op.name == "tfl.l2_pool_2d":
        return tf.Sqrt(tf.AvgPool(tf.Square(x), **window))
    return (tf.MaxPool if op.name == "tfl.max_pool_2d" else tf.AvgPool)(x, **window)


@raising("fully_connected")
def dense(
    tf: TfBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    keep_num_dims: bool = False,
    weights_format: str = "DEFAULT",
    op: Op,
) -> Value | list[Value]:
    if weights_format != "DEFAULT":
        weights = _unshuffled(tf, weights, op.operands[1])
    if keep_num_dims and x.rank > 1:
        return biased(tf, tf.BatchMatMulV2(x, weights, adj_y=True), bias)
    y = tf.MatMul(tf.Reshape(x, [-1, tf.size(weights, 1)]), weights, transpose_b=True)
    y = biased(tf, tf.Reshape(y, [-1]) if keep_num_dims else y, bias)
    # Shuffled weights have a second result, which is the kernel's scratch space.
    return y if weights_format == "DEFAULT" else [y, x]


def _unshuffled(tf: TfBuilder, weights: Value, stated: Value) -> Value:
    """They are stored in blocks of 4 by 16, with the highest bit of each flipped."""
    rows, columns = weights.static_shape
    blocks = tf.Reshape(to_stored(tf, weights, stated.tensor_type), [rows // 4, -1, 4, 16])
    stored = tf.Reshape(tf.Transpose(blocks, [0, 2, 1, 3]), [rows, columns])
    return to_real(tf, tf.BitwiseXor(stored, 0x80), stated.tensor_type)


@raising("rfft2d")
def fourier(tf: TfBuilder, x: Value, lengths: Value) -> Value:
    """The kernel pads an input that is too short."""
    sizes = tf.sizes(x)[-2:]
    lacking = tf.call("Unpack", tf.Maximum(tf.Sub(lengths, sizes), 0), num=2)
    paddings = [[0, 0]] * (x.rank - 2) + [[0, count] for count in lacking]
    return tf.RFFT2D(tf.Pad(x, paddings), lengths)


@raising("softmax")
def softmax(tf: TfBuilder, x: Value, *, beta: float) -> Value:
    return tf.Softmax(x if beta == 1 else tf.Mul(x, beta))


@raising("l2_normalization")
def normalize(tf: TfBuilder, x: Value) -> Value:
    norm = tf.Sqrt(tf.Sum(tf.Square(x), -1, keep_dims=True))
    return tf.RealDiv(x, tf.Maximum(norm, _LEAST_NORM))


@raising("local_response_normalization")
def local_response_norm(tf: TfBuilder, x: Value, *, radius: int, op: Op) -> Value:
    return tf.LRN(x, depth_radius=int(radius), **op.pick("bias", "alpha", "beta"))
