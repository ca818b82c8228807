"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math

from tflower.frontends.tflite.raising.rules import activated, raising, same_operands
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import TfBuilder

same_operands(add="AddV2", atan2="Atan2", mul="Mul", select="Select", sub="Sub")
same_operands(fake_quant="FakeQuantWithMinMaxArgs", zeros_like="ZerosLike")


@raising("cast", "densify", "dequantize", "quantize")
def change_of_type(tf: TfBuilder, x: Value) -> Value:
    """The driver converts operands and results, which is all that these do."""
    return x


@raising("bitcast")
def bitcast(tf: TfBuilder, x: Value, *, op: Op) -> Value:
    return tf.Bitcast(x, type=op.result.dtype)


@raising("div")
def divide(tf: TfBuilder, a: Value, b: Value) -> Value:
    return tf.Div(a, b) if a.dtype.is_integer else tf.RealDiv(a, b)


@raising("add_n")
def add_all(tf: TfBuilder, *terms: Value) -> Value:
    return tf.AddN(terms)


@raising("real", "imag", "complex_abs")
def real_function(tf: TfBuilder, z: Value, *, op: Op) -> list[Value]:
    name = {"tfl.real": "Real", "tfl.imag": "Imag", "tfl.complex_abs": "ComplexAbs"}[op.name]
    return tf.call(name, z, Tout=op.result.dtype)


@raising("relu_n1_to_1", "relu_0_to_1")
def clamp(tf: TfBuilder, x: Value, *, op: Op) -> Value:
    return activated(tf, x, op.name.removeprefix("tfl.").upper())


@raising("leaky_relu")
def leaky_relu(tf: TfBuilder, x: Value, *, alpha: float) -> Value:
    return tf.LeakyRelu(x, alpha=alpha)


@raising("prelu")
def prelu(tf: TfBuilder, x: Value, slopes: Value) -> Value:
    return tf.AddV2(tf.Relu(x), tf.Mul(tf.Minimum(x, 0), slopes))


@raising("hard_swish")
def hard_swish(tf: TfBuilder, x: Value) -> Value:
    return tf.Mul(tf.Mul(x, tf.Relu6(tf.AddV2(x, 3))), 1 / 6)


@raising("gelu")
def gelu(tf: TfBuilder, x: Value, *, approximate: bool = False) -> Value:
    if approximate:
        cubic = tf.AddV2(x, tf.Mul(tf.Mul(tf.Square(x), x), 0.044715))
        step = tf.Tanh(tf.Mul(cubic, math.sqrt(2 / math.pi)))
    else:
        step = tf.Erf(tf.Mul(x, math.sqrt(0.5)))
    return tf.Mul(tf.Mul(x, 0.5), tf.AddV2(step, 1))
