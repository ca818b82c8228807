"""Ops that make complex numbers, or take them apart."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType

_PARTS = {"tf.Real": "real", "tf.Imag": "imag", "tf.ComplexAbs": "abs"}


def _part(tf: HloBuilder, name: str, x: Value) -> Value:
    return tf.hlo(name, x, like=TensorType(x.shape, x.dtype.real))


@lowering(*_PARTS)
def lower_part(tf: HloBuilder, op: Op) -> Outcome:
    return _part(tf, _PARTS[op.name], *op.operands)


@lowering("tf.Complex")
def lower_complex(tf: HloBuilder, op: Op) -> Outcome:
    real, imag = tf.aligned(*op.operands)
    return tf.hlo("complex", real, imag, like=TensorType(real.shape, op.result.dtype))


@lowering("tf.Conj", "tf.Angle")
def lower_from_parts(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    real, imag = (_part(tf, name, x) for name in ("real", "imag"))
    if op.name == "tf.Angle":
        return tf.hlo("atan2", imag, real)
    return tf.hlo("complex", real, tf.hlo("negate", imag), like=x)
