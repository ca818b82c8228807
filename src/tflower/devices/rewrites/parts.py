"""What several rewrites build."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tflower.backends.tflite import lower as _declarations  # noqa: F401
from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import BUILTINS, quantization_of
from tflower.backends.tflite.integers import schemes
from tflower.dialects import tfl
from tflower.dialects.tfl import ACTIVATION
from tflower.frontends.tflite.raising.rules import RAISINGS, activated
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.dims import Dim
from tflower.ir.types import Array, QuantizedType, ScalarType, TensorType
from tflower.ops.core.builder import TfBuilder, reshape_target
from tflower.ops.core.registry import bind
from tflower.ops.core.shapes import replaced

COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
ELEMENT_WISE = [name for name, builtin in BUILTINS.items() if builtin.element_wise]
IMAGE_AXES = 4
MOST_COPIES = 64
MOST_JOINED = 10
"""A microcontroller's CONCATENATION takes no more."""
_MOST_NEW_ELEMENTS = 1 << 24


def constant(
    tf: TflBuilder, value: ArrayLike, dtype: ScalarType = types.i32, name: str = tfl.CONST
) -> Value:
    made = Constant.of(value, dtype)
    return tf.create(name, (), [made.type], {"value": made}).result


def shaped(x: Value, shape: Sequence[Dim]) -> TensorType:
    if isinstance(scheme := x.tensor_type.element, QuantizedType) and scheme.axis is not None:
        raise Unknown("its scales lie along an axis")
    return x.tensor_type.with_shape(shape)


def reshaped(tf: TflBuilder, x: Value, shape: Sequence[Dim]) -> Value:
    return tf.tfl("reshape", x, constant(tf, reshape_target(shape)), like=shaped(x, shape))


def as_image(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) >= IMAGE_AXES:
        raise Unknown("it has four axes already")
    return (*[1] * (IMAGE_AXES - len(shape)), *shape)


def slices(tf: TflBuilder, x: Value, axis: int, shapes: Sequence[Sequence[Dim]]) -> list[Value]:
    pieces, start = [], 0
    for shape in shapes:
        if not isinstance(size := shape[axis], int):
            raise Unknown("the size of a piece is unknown")
        begin, sizes = replaced([0] * x.rank, axis, start), replaced([-1] * x.rank, axis, size)
        bounds = constant(tf, begin), constant(tf, sizes)
        pieces.append(tf.tfl("slice", x, *bounds, like=shaped(x, shape)))
        start += size
    return pieces


def product_of(tf: TflBuilder, a: Value, b: Value, like: Value) -> Value:
    """A builtin at once, since a tf.Mul would be simplified back to the op in question."""
    return tf.tfl("mul", a, b, like=like, **NO_ACTIVATION)


def require_modest(elements: int) -> None:
    if elements > _MOST_NEW_ELEMENTS:
        raise Unknown("it would need a huge constant")


def require_plain(op: Op) -> None:
    """For a rewrite that builds tf ops, which know nothing of scales."""
    if any(map(quantization_of, (*op.operands, *op.results))):
        raise Unknown("it is quantized")


def viewed(tf: TflBuilder, x: Value, shape: Sequence[Dim]) -> Value:
    """As `reshaped`, but it adds no op that does nothing, and a constant stays one."""
    if x.shape == tuple(shape):
        return x
    if (widening := x.producer("tfl.dequantize")) and widening.operands[0].constant:
        return schemes.dequantized(tf, viewed(tf, widening.operands[0], shape))
    if (stored := x.constant) is None:
        return reshaped(tf, x, shape)
    sizes = (type := shaped(x, shape)).shape
    return tf.const(Constant(type, lambda: stored.array().reshape(cast("list[int]", sizes))))


def filled(tf: TflBuilder, like: Value, shape: Sequence[int], number: float) -> Value:
    require_modest(math.prod(shape))
    if scheme := quantization_of(like):
        return schemes.constant(tf, np.full(shape, number), scheme)
    return tf.const(np.full(shape, number, like.dtype.numpy))


def cut(tf: TflBuilder, x: Value, axis: int, start: int, stop: int) -> Value:
    if (start, stop) == (0, x.size_of(axis)):
        return x
    sizes = replaced(x.static_shape, axis, stop - start)
    bounds = tf.const(replaced([0] * x.rank, axis, start)), tf.const(sizes)
    return tf.tfl("slice", x, *bounds, like=shaped(x, sizes))


def joined(tf: TflBuilder, parts: Sequence[Value], axis: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    if len(parts) > MOST_JOINED:
        starts = range(0, len(parts), MOST_JOINED)
        return joined(tf, [joined(tf, parts[i : i + MOST_JOINED], axis) for i in starts], axis)
    like = shaped(parts[0], replaced(parts[0].shape, axis, sum(x.size_of(axis) for x in parts)))
    return tf.tfl("concatenation", *parts, like=like, axis=int(axis), **NO_ACTIVATION)


def evaluated(op: Op, operands: Sequence[Array]) -> Array:
    """What a builtin of one result gives for these real numbers, whatever their shapes."""
    if op.name not in RAISINGS:
        raise Unknown("it has no meaning in tf ops")
    tf = TfBuilder(Block())
    with np.errstate(all="ignore"):
        outcome = bind(RAISINGS[op.name], op)(tf, *map(tf.const, operands))
        [result] = [outcome] if isinstance(outcome, Value) else outcome
        return activated(tf, result, op.attrs.get(ACTIVATION, "NONE")).array()
