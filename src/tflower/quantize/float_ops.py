"""Stores the weights of an op that computes in float as integers, or as float16."""

from __future__ import annotations

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.lstm import LSTM
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.quantize.modules import TABLES, is_float, retype
from tflower.quantize.statistics import channel_count
from tflower.quantize.weights import FEWEST_WEIGHTS, Weights

_FEWEST_FLOAT16 = 128
"""The DEQUANTIZE takes more bytes than a smaller constant would save."""
_CHANNEL_AXES = {"tfl.batch_matmul": None, LSTM: 0} | dict.fromkeys(TABLES)


def narrowable(op: Op, bits: int) -> list[int]:
    """The indices of the operands that are worth storing in so many bits."""
    constants = enumerate(x.constant if is_float(x) else None for x in op.operands)
    sizes = {index: constant.size for index, constant in constants if constant is not None}
    if bits == 16 and not op.info.terminator and not op.regions:
        own = WEIGHTS if op.name in LAYERS else None
        return [i for i, size in sizes.items() if size >= (1 if i == own else _FEWEST_FLOAT16)]
    if bits > 8 or (op.name not in LAYERS and op.name not in _CHANNEL_AXES):
        return []
    return [i for i, size in sizes.items() if size >= FEWEST_WEIGHTS and op.operands[i].rank > 1]


class Narrower:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._widened: dict[tuple[Block, Constant], Value] = {}

    def narrow(self, op: Op, bits: int) -> None:
        """Changes the op in place. Raises Unknown if some weights do not fit."""
        tf = TflBuilder.preceding(op)
        for index in narrowable(op, bits):
            x = op.operands[index]
            if bits == 16:
                op.set_operand(index, self._as_float(tf, self._weights.in_float16(x)))
            elif op.name in LAYERS and index == WEIGHTS:
                self._narrow_layer(tf, op, bits)
            elif op.name in TABLES:
                op.set_operand(index, tf.const(self._weights.in_8_bits(x, None)))
                retype(op.result, schemes.scheme_of(op.operands[index]))
            elif op.name in _CHANNEL_AXES:
                stored = self._weights.in_8_bits(x, _CHANNEL_AXES[op.name])
                op.set_operand(index, self._as_float(tf, stored))

    def _narrow_layer(self, tf: TflBuilder, layer: Op, bits: int) -> None:
        stored, shift = self._weights.of_layer(layer, bits)
        position = LAYERS[layer.name].bias
        if has_bias(layer) and layer.operands[position].constant is not None and shift.any():
            layer.set_operand(position, tf.const(bias_of(layer) + shift, layer.result.dtype))
        if not _has_hybrid_kernel(layer):
            layer.set_operand(WEIGHTS, self._as_float(tf, stored))
            return
        layer.set_operand(WEIGHTS, tf.const(stored))
        if layer.name == "tfl.fully_connected":
            layer.attrs["asymmetric_quantize_inputs"] = True

    def _as_float(self, tf: TflBuilder, stored: Constant) -> Value:
        """LiteRT converts a constant once, not on every call."""
        if (tf.block, stored) not in self._widened:
            self._widened[tf.block, stored] = schemes.dequantized(tf, tf.const(stored))
        return self._widened[tf.block, stored]


def _has_hybrid_kernel(layer: Op) -> bool:
    """A fast one, that rounds each input to 8 bits by its own range and then sums integers."""
    x, weights = layer.operands[:2]
    is_ungrouped = layer.name == "tfl.conv_2d" and channel_count(x) == weights.size_of(-1)
    return is_ungrouped or layer.name == "tfl.fully_connected"
