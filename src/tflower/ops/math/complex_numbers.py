"""Ops that make complex numbers, or take them apart."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.array.reshaping import transpose_shape
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import broadcasting, conjugate, zeros_like
from tflower.ops.core.registry import (
    Gradients,
    element_wise,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import broadcast_shape, same_shape

element_wise("tf.Real", "tf.Imag", "tf.Conj", "tf.Angle", "tf.ComplexAbs")(same_shape)
shape_rule("tf.ConjugateTranspose")(transpose_shape)
evaluation("tf.Real")(np.real)
evaluation("tf.Imag")(np.imag)
evaluation("tf.Conj")(np.conj)
evaluation("tf.Angle")(np.angle)
evaluation("tf.ComplexAbs")(np.abs)


element_wise("tf.Complex")(broadcast_shape)


@evaluation("tf.Complex")
def make_complex(real: Array, imag: Array, *, op: Op) -> Array:
    """`real + 1j * imag` would turn an infinite part into NaN."""
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), op.result.dtype.numpy)
    result.real, result.imag = real, imag
    return result


@evaluation("tf.ConjugateTranspose")
def conjugate_transpose(x: Array, permutation: Array) -> Array:
    return (x.conj() if x.dtype.kind == "c" else x).transpose(permutation.tolist())


@simplification("tf.ConjugateTranspose")
def conjugate_then_transpose(tf: TfBuilder, op: Op) -> Outcome:
    x, permutation = op.operands
    return tf.Transpose(tf.Conj(x) if x.dtype.is_complex else x, permutation)


def parts_of(tf: TfBuilder, z: Value) -> tuple[Value, Value]:
    return tf.Real(z, Tout=z.dtype.real), tf.Imag(z, Tout=z.dtype.real)


def scaled_by_real(tf: TfBuilder, z: Value, factor: Value) -> Value:
    parts = (tf.Mul(part, tf.cast(factor, part.dtype)) for part in parts_of(tf, z))
    return tf.Complex(*parts, Tout=z.dtype)


gradient("tf.Conj")(lambda tf, op, dy: conjugate(tf, dy))


@gradient("tf.Complex")
def complex_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    real, imag = parts_of(tf, dy)
    return broadcasting(tf, op, lambda: real, lambda: imag)


@gradient("tf.Real", "tf.Imag")
def part_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    parts = (dy, zeros_like(tf, dy)) if op.name == "tf.Real" else (zeros_like(tf, dy), dy)
    return tf.Complex(*parts, Tout=op.operands[0].dtype)


@gradient("tf.ComplexAbs")
def magnitude_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return scaled_by_real(tf, op.operands[0], tf.DivNoNan(dy, op.result))


@gradient("tf.Angle")
def angle_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    real, imag = parts_of(tf, z := op.operands[0])
    scaled = tf.RealDiv(dy, tf.AddV2(tf.Square(real), tf.Square(imag)))
    return tf.Complex(tf.Neg(tf.Mul(imag, scaled)), tf.Mul(real, scaled), Tout=z.dtype)
