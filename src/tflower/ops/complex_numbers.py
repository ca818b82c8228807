"""Ops that make complex numbers, or take them apart."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.builder import Outcome, Skip, TfBuilder
from tflower.ops.registry import evaluation, shape_rule, simplification
from tflower.ops.reshaping import transpose_shape
from tflower.ops.shapes import broadcast, same_shape

shape_rule("tf.Real", "tf.Imag", "tf.Conj", "tf.Angle", "tf.ComplexAbs")(same_shape)
shape_rule("tf.ConjugateTranspose")(transpose_shape)
evaluation("tf.Real")(np.real)
evaluation("tf.Imag")(np.imag)
evaluation("tf.Conj")(np.conj)
evaluation("tf.Angle")(np.angle)
evaluation("tf.ComplexAbs")(np.abs)


@shape_rule("tf.Complex")
def complex_shape(real: Value, imag: Value) -> Shape:
    return broadcast(real.shape, imag.shape)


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


@simplification("tf.Conj")
def cancel_conjugates(tf: TfBuilder, op: Op) -> Outcome:
    inner = op.operands[0].producer("tf.Conj")
    return inner.operands[0] if inner else Skip("")
