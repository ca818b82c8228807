"""The ops that TensorFlow's gradients are made of, which saliency and force models export."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.array.slice_updates import update_slice
from tflower.ops.array.slicing import MASKS, selectors
from tflower.ops.core.arguments import definition_of
from tflower.ops.core.builder import NO_MATCH, Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import conjugate, placed_in, zeros_like
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    element_wise,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.shapes import common_shape, replaced, requested_shape
from tflower.ops.core.windows import channel_axis
from tflower.ops.nn.activations import SELU_ALPHA, SELU_SCALE

# Each op's evaluation, then its decomposition. `y` is the function's result and `x` its input.
# Where a root or a reciprocal has an infinite slope, a cotangent of zero still gives zero.
_DERIVATIVES: dict[str, tuple[Callable[..., Any], Callable[..., Value]]] = {
    "tf.EluGrad": (
        lambda dy, y: np.where(y < 0, dy * (y + 1), dy),
        lambda tf, dy, y: tf.Mul(dy, tf.AddV2(tf.Minimum(y, 0), 1)),
    ),
    "tf.ReciprocalGrad": (
        lambda y, dy: np.where(dy == 0, 0, -dy * np.conj(y) ** 2),
        lambda tf, y, dy: tf.MulNoNan(tf.Neg(tf.Square(y)), dy),
    ),
    "tf.Relu6Grad": (
        lambda dy, x: dy * ((x > 0) & (x < 6)),
        lambda tf, dy, x: tf.SelectV2(tf.LogicalAnd(tf.Greater(x, 0), tf.Less(x, 6)), dy, 0),
    ),
    "tf.ReluGrad": (
        lambda dy, x: dy * (x > 0),
        lambda tf, dy, x: tf.SelectV2(tf.Greater(x, 0), dy, 0),
    ),
    "tf.RsqrtGrad": (
        lambda y, dy: np.where(dy == 0, 0, -0.5 * dy * np.conj(y) * np.conj(y) ** 2),
        lambda tf, y, dy: tf.MulNoNan(tf.Mul(tf.Square(y), -0.5), tf.MulNoNan(y, dy)),
    ),
    "tf.SeluGrad": (
        lambda dy, y: dy * np.where(y < 0, y + SELU_SCALE * SELU_ALPHA, SELU_SCALE),
        lambda tf, dy, y: tf.Mul(
            dy, tf.SelectV2(tf.Less(y, 0), tf.AddV2(y, SELU_SCALE * SELU_ALPHA), SELU_SCALE)
        ),
    ),
    "tf.SigmoidGrad": (
        lambda y, dy: dy * np.conj(y * (1 - y)),
        lambda tf, y, dy: tf.Mul(dy, tf.Mul(y, tf.Sub(1, y))),
    ),
    "tf.SoftplusGrad": (
        lambda dy, x: dy / (1 + np.exp(-x)),
        lambda tf, dy, x: tf.Mul(dy, tf.Sigmoid(x)),
    ),
    "tf.SoftsignGrad": (
        lambda dy, x: dy / (1 + np.abs(x)) ** 2,
        lambda tf, dy, x: tf.RealDiv(dy, tf.Square(tf.AddV2(tf.Abs(x), 1))),
    ),
    "tf.SqrtGrad": (
        lambda y, dy: np.where(dy == 0, 0, 0.5 * dy / np.conj(y)),
        lambda tf, y, dy: tf.Xdivy(tf.Mul(dy, 0.5), y),
    ),
    "tf.TanhGrad": (
        lambda y, dy: dy * np.conj(1 - y * y),
        lambda tf, y, dy: tf.Mul(dy, tf.Sub(1, tf.Square(y))),
    ),
}
_DERIVATIVES["tf.InvGrad"] = _DERIVATIVES["tf.ReciprocalGrad"]
for _name, (_function, _) in _DERIVATIVES.items():
    evaluation(_name)(_function)


element_wise(*_DERIVATIVES, "tf.LeakyReluGrad")(common_shape)


@decomposition(*_DERIVATIVES)
def by_formula(tf: TfBuilder, op: Op) -> Outcome:
    """Those that take complex numbers have the function's result first."""
    first, second = op.operands
    return _DERIVATIVES[op.name][1](tf, conjugate(tf, first), second)


@evaluation("tf.LeakyReluGrad")
def leaky_relu_gradient(dy: Array, x: Array, *, alpha: float) -> Array:
    return np.where(x > 0, dy, dy * alpha)


@decomposition("tf.LeakyReluGrad")
def leaky_relu_gradient_as_select(tf: TfBuilder, op: Op) -> Outcome:
    dy, x = op.operands
    return tf.SelectV2(tf.Greater(x, 0), dy, tf.Mul(dy, attribute(op, "alpha")))


@shape_rule("tf.BiasAddGrad")
def bias_gradient_shape(dy: Value, *, op: Op) -> Shape:
    return (dy.shape[channel_axis(op, dy.rank)],)


@evaluation("tf.BiasAddGrad")
def bias_gradient(dy: Array, *, op: Op) -> Computed:
    return dy.sum(replaced(range(dy.ndim), channel_axis(op, dy.ndim)))


@decomposition("tf.BiasAddGrad")
def bias_gradient_as_sum(tf: TfBuilder, op: Op) -> Outcome:
    [dy] = op.operands
    return tf.Sum(dy, replaced(range(dy.rank), channel_axis(op, dy.rank)))


shape_rule("tf.StridedSliceGrad")(requested_shape)


@evaluation("tf.StridedSliceGrad")
def slice_gradient(shape: Array, *rest: Array, op: Op) -> Array:
    return update_slice(np.zeros(shape.tolist(), rest[-1].dtype), *rest, op=op)


def _start_within(tf: TfBuilder, start: Value, whole: Value, length: Size) -> Value:
    """A start beyond the end counts as the end, so it needs no clipping if the slice has items."""
    if start.constant is not None and start.item() >= 0:
        has_items = isinstance(length, int) and length > 0
        return start if has_items or not start.item() else tf.Minimum(start, whole)
    start = tf.SelectV2(tf.Less(start, 0), tf.AddV2(start, whole), start)
    return tf.Maximum(tf.Minimum(start, whole), 0)


@decomposition("tf.StridedSliceGrad")
def slice_gradient_as_padding(tf: TfBuilder, op: Op) -> Outcome:
    shape, begin, _, strides, dy = op.operands
    shape, begin, steps = tf.cast(shape, types.i32), tf.cast(begin, types.i32), strides.ints()
    chosen = selectors(op, shape.size_of(0), len(steps))
    if not shape.size_of(0) or any(s.entry >= 0 and steps[s.entry] != 1 for s in chosen):
        return NO_MATCH
    lengths, starts, sizes = iter(tf.sizes(dy)), list[Size](), list[Size]()
    for selector in chosen:
        length = 1 if selector.kind == "index" else next(lengths)
        if selector.kind == "new":
            continue
        start: Size = 0
        if selector.kind == "index" or not selector.from_start:
            whole, start = tf.GatherV2(shape, len(starts), 0), tf.GatherV2(begin, selector.entry, 0)
            start = _start_within(tf, start, whole, length)
        starts.append(start)
        sizes.append(length)
    return placed_in(tf, tf.Reshape(dy, sizes), shape, starts)


@decomposition("tf.StridedSliceGrad")
def slice_gradient_as_update(tf: TfBuilder, op: Op) -> Outcome:
    shape, *rest = op.operands
    zeros = tf.Fill(tf.cast(shape, types.i32), tf.const(0, op.result.dtype))
    return tf.TensorStridedSliceUpdate(zeros, *rest, **op.pick(*MASKS))


# The slope's own derivative, from the operand that is not the cotangent. The rest are flat.
_CURVATURES: dict[str, Callable[[TfBuilder, Value], Value]] = {
    "tf.EluGrad": lambda tf, y: tf.cast(tf.Less(y, 0), y.dtype),
    "tf.InvGrad": lambda tf, y: tf.Mul(y, -2),
    "tf.ReciprocalGrad": lambda tf, y: tf.Mul(y, -2),
    "tf.RsqrtGrad": lambda tf, y: tf.Mul(tf.Square(y), -1.5),
    "tf.SeluGrad": lambda tf, y: tf.cast(tf.Less(y, 0), y.dtype),
    "tf.SigmoidGrad": lambda tf, y: tf.Sub(1, tf.Mul(y, 2)),
    "tf.SoftplusGrad": lambda tf, x: tf.Mul(tf.Sigmoid(x), tf.Sigmoid(tf.Neg(x))),
    "tf.SoftsignGrad": lambda tf, x: tf.RealDiv(
        tf.Mul(tf.Sign(x), -2), tf.Pow(tf.AddV2(tf.Abs(x), 1), 3)
    ),
    "tf.SqrtGrad": lambda tf, y: tf.RealDiv(-0.5, tf.Square(y)),
    "tf.TanhGrad": lambda tf, y: tf.Mul(y, -2),
}


@gradient(*_DERIVATIVES, "tf.LeakyReluGrad")
def second_derivative(tf: TfBuilder, op: Op, ddx: Value) -> Gradients:
    """Each is its cotangent times a slope, and has these two operands in one order or the other."""
    order = 1 if definition_of(op).inputs[0].name == "gradients" else -1
    dy, at = op.operands[::order]

    def by_cotangent() -> Value:
        return tf.rebuild(op, *[ddx, conjugate(tf, at)][::order])[0]

    def by_point() -> Value:
        if op.name not in _CURVATURES:
            return zeros_like(tf, at)
        curvature = conjugate(tf, _CURVATURES[op.name](tf, at))
        return tf.Mul(tf.Mul(conjugate(tf, ddx), dy), curvature)

    return [by_cotangent, by_point][::order]


@gradient("tf.StridedSliceGrad")
def slice_gradient_gradient(tf: TfBuilder, op: Op, ddx: Value) -> Gradients:
    return *[None] * 4, tf.StridedSlice(ddx, *op.operands[1:4], **op.pick(*MASKS))
