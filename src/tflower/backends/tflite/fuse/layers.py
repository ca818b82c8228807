"""The ops that have weights and a bias, and can take an activation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.ops.core.windows import Window


class Layer(NamedTuple):
    """The positions of its operands, and the axes of its weights."""

    x: int
    bias: int
    output_axis: int
    input_axis: int | None


WEIGHTS = 1
LAYERS = {
    "tfl.conv_2d": Layer(x=0, bias=2, output_axis=0, input_axis=3),
    "tfl.conv_3d": Layer(x=0, bias=2, output_axis=4, input_axis=3),
    "tfl.conv_3d_transpose": Layer(x=2, bias=3, output_axis=3, input_axis=4),
    "tfl.depthwise_conv_2d": Layer(x=0, bias=2, output_axis=3, input_axis=None),
    "tfl.fully_connected": Layer(x=0, bias=2, output_axis=0, input_axis=1),
    "tfl.transpose_conv": Layer(x=2, bias=3, output_axis=0, input_axis=3),
}


def require_open(host: Op) -> None:
    """An op can take on its user's work if it has no other user, and no activation yet."""
    if host.result.sole_producer(host.name) is None:
        raise Unknown(f"the result of {host.name} has another use")
    if host.attrs[ACTIVATION] != "NONE":
        raise Unknown(f"{host.name} already has an activation")


def has_bias(layer: Op) -> bool:
    return any(x.type is not types.none for x in layer.operands[LAYERS[layer.name].bias :])


def bias_of(layer: Op) -> Array:
    positions = LAYERS[layer.name]
    if has_bias(layer):
        return layer.operands[positions.bias].array()
    return np.zeros(layer.operands[WEIGHTS].size_of(positions.output_axis), np.float32)


def window_of(conv: Op) -> Window:
    """For a 2-D convolution, plain or depthwise."""
    strides = tuple(int(conv.attrs[f"stride_{axis}"]) for axis in "hw")
    dilations = tuple(int(conv.attrs[f"dilation_{axis}_factor"]) for axis in "hw")
    sizes = conv.operands[WEIGHTS].static_shape[1:3]
    return Window(sizes, strides, dilations, conv.attrs["padding"])


def per_channel(constant: Value, x: Value) -> Array | None:
    """`constant` as one float for each of x's channels, if that is how it broadcasts against x."""
    if constant.constant is None or constant.dtype is not types.f32 or constant.rank > x.rank:
        return None
    *leading, last = constant.shape or (1,)
    if (
        not isinstance(channels := x.shape[-1], int)
        or set(leading) - {1}
        or last not in (1, channels)
    ):
        return None
    return np.broadcast_to(constant.array().reshape(-1), [channels])
