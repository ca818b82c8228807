"""Builtins by what they do with infinity and NaN. The names lack their `tfl.`."""

from __future__ import annotations

import math

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import TensorType


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WEIGHTED = _names(
    "conv_2d conv_3d conv_3d_transpose depthwise_conv_2d fully_connected transpose_conv"
)
LAYERS = _WEIGHTED | _names("batch_matmul dequantize rfft2d unidirectional_sequence_lstm")
"""They mix many elements, or have a range of their own. One infinity would spoil them all."""
POOLS = _names("average_pool_2d max_pool_2d")
SATURATED = _WEIGHTED | POOLS | _names("add sub mul div")
"""Without XNNPACK, these give the largest finite number in the place of infinity."""
CANCELLING = _names("add sub mul div sum mean cumsum reduce_prod squared_difference sin cos")
"""They can make NaN of infinity, where the largest finite number would give a number."""
ADD_ZEROS = _names("matrix_diag pad space_to_batch_nd")
MOVES = ADD_ZEROS | _names(
    """batch_to_space_nd broadcast_to concatenation depth_to_space dynamic_update_slice expand_dims
    fill gather gather_nd matrix_set_diag max_pool_2d mirror_pad one_hot pack padv2 reduce_max
    reduce_min reshape resize_nearest_neighbor reverse_sequence reverse_v2 slice space_to_depth
    split split_v squeeze strided_slice tile transpose unpack"""
)
"""Each element of the result is one of their operands'."""
COMPARISONS = {
    "equal": "not_equal", "not_equal": "equal", "less": "greater_equal", "greater_equal": "less",
    "greater": "less_equal", "less_equal": "greater",
}  # fmt: skip
"""Each with its opposite."""
CLAMPS = {"relu": (0, math.inf), "relu6": (0, 6), "relu_n1_to_1": (-1, 1)}


def name_of(op: Op) -> str:
    return op.name.removeprefix("tfl.")


def is_float(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.type.element is types.f32
