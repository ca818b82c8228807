"""The op versions that quantized weights and unusual scales need."""

from __future__ import annotations

from tflower.backends.tflite.blockwise import reads_blocks
from tflower.backends.tflite.builtins import Feature, declare_version, quantization_of
from tflower.backends.tflite.fuse.layers import WEIGHTS
from tflower.ir import types
from tflower.ir.core import Op


def _has(operand: int, bits: int, *, per_channel: bool = False) -> Feature:
    def is_used(op: Op) -> bool:
        scheme = quantization_of(op.operands[operand])
        return bool(scheme and scheme.bits == bits and (scheme.axis is not None or not per_channel))

    return is_used


def _with_result(dtype: types.ScalarType, feature: Feature) -> Feature:
    return lambda op: op.results[0].dtype is dtype and feature(op)


def _is_asymmetric(op: Op) -> bool:
    return bool(op.attrs.get("asymmetric_quantize_inputs")) and _HYBRID(op)


def _enlarges(op: Op) -> bool:
    scales = [scheme.scales[0] for x in (*op.operands, op.result) if (scheme := quantization_of(x))]
    return len(scales) == 3 and scales[0] * scales[1] >= scales[2]


_HYBRID = _with_result(types.f32, _has(WEIGHTS, 8))
_HYBRID_PER_CHANNEL = _with_result(types.f32, _has(WEIGHTS, 8, per_channel=True))


def _has_4_bits(op: Op) -> bool:
    """With scales of any kind."""
    return op.operands[WEIGHTS].dtype is types.ScalarType("i4")


for _name, _version, _feature in [
    ("conv_2d", 2, _HYBRID),
    ("conv_2d", 5, _HYBRID_PER_CHANNEL),
    ("conv_2d", 7, _has_4_bits),
    ("depthwise_conv_2d", 4, _HYBRID),
    ("depthwise_conv_2d", 6, _HYBRID_PER_CHANNEL),
    ("depthwise_conv_2d", 7, _has_4_bits),
    ("dequantize", 5, _has(0, 8, per_channel=True)),
    ("dequantize", 6, _has(0, 4)),
    ("embedding_lookup", 4, _HYBRID_PER_CHANNEL),
    ("embedding_lookup", 4, _has_4_bits),
    ("embedding_lookup", 5, reads_blocks),
    ("fully_connected", 3, _HYBRID),
    ("fully_connected", 9, _is_asymmetric),
    ("fully_connected", 10, _has_4_bits),
    ("fully_connected", 12, _HYBRID_PER_CHANNEL),
    ("fully_connected", 13, _with_result(types.i16, _has_4_bits)),
    ("fully_connected", 14, reads_blocks),
    ("mul", 3, _enlarges),
    ("quantize", 2, lambda op: op.result.dtype is types.i16),
]:
    declare_version(_name, _version, _feature)
