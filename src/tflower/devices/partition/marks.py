"""The attributes through which the partitioning passes speak to each other."""

from __future__ import annotations

from typing import NamedTuple

from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op
from tflower.ir.types import TensorType

DEVICE, INFERENCE_TYPE, COST = "tac.device", "tac.inference_type", "tac.cost"
INTERFACE = "tac.interface_name"
"""Functions that share it are alternatives: each computes the same thing, on its own device."""
SKIP = "tac.skip_target_annotation"
FINGERPRINT = "tac.custom_options_fingerprint"
"""Ops that differ in it are never in one subgraph."""

CPU = "CPU"
FLOAT, HYBRID, UNKNOWN = "FLOAT", "HYBRID", "UNKNOWN"
QUANTIZED = ("QUANTIZED_INT8", "QUANTIZED_UINT8", "QUANTIZED_INT16")
CONVERSIONS = ("tfl.quantize", "tfl.dequantize")


class Target(NamedTuple):
    device: str
    inference_type: str

    @property
    def attrs(self) -> Attributes:
        return {DEVICE: self.device, INFERENCE_TYPE: self.inference_type}

    def function_name(self, interface: str) -> str:
        return f"{interface}_{self.device}_{self.inference_type}"


def device_of(op: Op) -> str:
    """Empty if it has none."""
    return str(op.attrs.get(DEVICE, "")).upper()


def target_of(op: Op) -> Target | None:
    is_marked = device_of(op) and INFERENCE_TYPE in op.attrs
    return Target(device_of(op), op.attrs[INFERENCE_TYPE]) if is_marked else None


def is_placed(op: Op) -> bool:
    """Whether it is work that some device must do."""
    is_data = op.info.constant or op.name in (tfl.NO_VALUE, tfl.TENSOR)
    return not (is_data or op.info.terminator or op.info.callee)


def placed_ops(function: Op) -> list[Op]:
    return [op for op in function.walk()[1:] if is_placed(op)]


def inference_type(op: Op) -> str:
    """From its operands. A 32-bit or 64-bit bias says nothing."""
    schemes = [scheme for scheme in map(quantization_of, op.operands) if scheme]
    signs = {scheme.signed for scheme in schemes if scheme.bits <= 8}
    has_floats = any(isinstance(x.type, TensorType) and x.dtype is types.f32 for x in op.operands)
    if any(scheme.bits == 16 for scheme in schemes):
        return QUANTIZED[2]
    if len(signs) != 1:
        return UNKNOWN if signs else FLOAT
    return HYBRID if has_floats else QUANTIZED[0 if True in signs else 1]
