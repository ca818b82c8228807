"""Stores the weights of an op that computes in float as integers, or as float16."""

from __future__ import annotations

from tflower.backends.tflite.blockwise import Blockwise
from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.lstm import LSTM
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.quantize.modules import DENSE, LOOKUP, TABLES, is_float, retype
from tflower.quantize.statistics import channel_count
from tflower.quantize.tables import looked_up, table_of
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
    if bits <= 8 and op.name == LOOKUP and table_of(op):
        return [1]
    if bits > 8 or (op.name not in LAYERS and op.name not in _CHANNEL_AXES):
        return []
    return [i for i, size in sizes.items() if size >= FEWEST_WEIGHTS and op.operands[i].rank > 1]


class Narrower:
    def __init__(self, weights: Weights, is_portable: bool) -> None:
        """`is_portable` leaves out lookups and blocks, which only LiteRT's newer releases run."""
        self._weights, self._is_portable = weights, is_portable
        self._widened: dict[tuple[Block, Constant], Value] = {}

    def narrow(self, op: Op, bits: int) -> list[Value]:
        """Changes or replaces the op, and gives its results. Raises Unknown if it cannot."""
        tf = TflBuilder.preceding(op)
        if bits <= 8 and not self._is_portable and (table := table_of(op)):
            rows = looked_up(tf, op, _inserted(tf, self._weights.of_table(table, bits)))
            rows.origin = op.result.origin
            op.replace_with([rows])
            return [rows]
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
        return op.results

    def _narrow_layer(self, tf: TflBuilder, layer: Op, bits: int) -> None:
        takes_blocks = bits == 4 and layer.name == DENSE and not self._is_portable
        in_blocks = self._weights.in_blocks(layer) if takes_blocks else None
        stored, shift = in_blocks or self._weights.of_layer(layer, bits)
        position = LAYERS[layer.name].bias
        if has_bias(layer) and layer.operands[position].constant is not None and shift.any():
            layer.set_operand(position, tf.const(bias_of(layer) + shift, layer.result.dtype))
        if isinstance(stored, Constant) and not _has_hybrid_kernel(layer):
            layer.set_operand(WEIGHTS, self._as_float(tf, stored))
            return
        layer.set_operand(WEIGHTS, _inserted(tf, stored))
        if layer.name == "tfl.fully_connected":
            layer.attrs["asymmetric_quantize_inputs"] = True

    def _as_float(self, tf: TflBuilder, stored: Constant) -> Value:
        """LiteRT converts a constant once, not on every call."""
        if (tf.block, stored) not in self._widened:
            self._widened[tf.block, stored] = schemes.dequantized(tf, tf.const(stored))
        return self._widened[tf.block, stored]


def _inserted(tf: TflBuilder, stored: Constant | Blockwise) -> Value:
    return tf.const(stored) if isinstance(stored, Constant) else stored.inserted(tf)


def _has_hybrid_kernel(layer: Op) -> bool:
    """A fast one, that rounds each input to 8 bits by its own range and then sums integers."""
    x, weights = layer.operands[:2]
    is_ungrouped = layer.name == "tfl.conv_2d" and channel_count(x) == weights.size_of(-1)
    return is_ungrouped or layer.name == "tfl.fully_connected"
