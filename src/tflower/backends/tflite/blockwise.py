"""Weights with a scale for each block of a row.

A file keeps such scales in a tensor of their own. In a module they are in the record of the
weights, a `tfl.pseudo_tensor`, so that no pass can part the two.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.buffers import to_buffer, to_constant
from tflower.backends.tflite.builder import TflBuilder
from tflower.dialects import tfl
from tflower.formats import flatbuffer
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.literals import to_text
from tflower.ir.types import Array, ScalarType, TensorType

BLOCK = 32
"""The shortest that XNNPACK takes."""
SCALES = "block_scales"
"""In a tensor's record: the record of its scales, which has their `value`."""


class Blockwise(NamedTuple):
    type: TensorType
    data: Constant
    """The bytes."""
    scales: Constant

    @staticmethod
    def of(whole: Array, scales: Array) -> Blockwise:
        """From a matrix of 4-bit values in int8, and a row of scales for each of its rows."""
        type = TensorType(whole.shape, ScalarType("i4"))
        data = to_buffer(Constant(type, lambda: whole)).read()
        return Blockwise(type, Constant.of(data), Constant.of(scales, types.f16))

    def inserted(self, tf: TflBuilder) -> Value:
        record = {
            "data": self.data,
            "rest": to_text(flatbuffer.blockwise_rest(BLOCK)),
            SCALES: {"value": self.scales},
        }
        return tf.create(tfl.TENSOR, (), [self.type], {tfl.TENSORS: (record,)}).result


def is_blockwise(x: Value) -> bool:
    return SCALES in tfl.record_of(x)


def reads_blocks(op: Op) -> bool:
    """No op version stands for this, yet runtimes before 2.21 crash on blocks or misread them.

    So such an op states the first version that those runtimes refuse.
    """
    return any(map(is_blockwise, op.operands))


def real_weights(x: Value) -> Constant:
    """Raises ValueError if the scales do not fit the weights."""
    record, shape = tfl.record_of(x), x.static_shape
    whole, scales = to_constant(record["data"].array(), x.tensor_type), record[SCALES]["value"]
    if not scales.size or whole.size % scales.size:
        raise ValueError("its blockwise scales do not fit it")

    def compute() -> Array:
        blocks = whole.array().astype(np.float32).reshape(scales.size, -1)
        real: Array = blocks * scales.array().astype(np.float32).reshape(-1, 1)
        return real.reshape(shape)

    return Constant(TensorType(shape, types.f32), compute)
