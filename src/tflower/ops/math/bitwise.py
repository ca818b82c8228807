"""Ops on the bits of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.builder import NO_MATCH, Outcome, Skip, TfBuilder
from tflower.ops.core.cotangents import broadcasting, zeros_like
from tflower.ops.core.registry import (
    commutative,
    decomposition,
    element_wise,
    evaluation,
    gradient,
    no_gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import broadcast_shape, merged, same_shape


def _clamped(amounts: Array) -> Array:
    clamped: Array = np.clip(amounts, 0, 8 * amounts.itemsize - 1)
    return clamped


_BINARY: dict[str, Any] = {
    "tf.BitwiseAnd": np.bitwise_and,
    "tf.BitwiseOr": np.bitwise_or,
    "tf.BitwiseXor": np.bitwise_xor,
    "tf.LeftShift": lambda x, amounts: x << _clamped(amounts),
    "tf.NextAfter": np.nextafter,
    "tf.RightShift": lambda x, amounts: x >> _clamped(amounts),
}
for _name, _function in _BINARY.items():
    evaluation(_name)(_function)
element_wise(*_BINARY)(broadcast_shape)
commutative("tf.BitwiseAnd", "tf.BitwiseOr", "tf.BitwiseXor")
element_wise("tf.Invert", "tf.PopulationCount")(same_shape)
evaluation("tf.Invert")(np.invert)


@evaluation("tf.PopulationCount")
def count_ones(x: Array) -> Any:
    return np.bitwise_count(x.view(f"u{x.itemsize}"))


@shape_rule("tf.Bitcast")
def bitcast_shape(x: Value, *, type: ScalarType) -> Shape:
    old, new = x.dtype.numpy.itemsize, type.numpy.itemsize
    if new > old:
        merged(x.shape[-1], new // old)
        return x.shape[:-1]
    return x.shape if new == old else (*x.shape, old // new)


@evaluation("tf.Bitcast")
def bitcast(x: Array, *, type: ScalarType) -> Array:
    old, new = x.itemsize, type.numpy.itemsize
    shape = x.shape[:-1] if new > old else x.shape if new == old else (*x.shape, old // new)
    return np.ascontiguousarray(x).reshape(-1).view(type.numpy).reshape(shape)


@simplification("tf.Bitcast")
def drop_idle_bitcast(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if (inner := x.producer("tf.Bitcast")) and inner.operands[0].dtype is op.result.dtype:
        x = inner.operands[0]
    return x if x.dtype is op.result.dtype else NO_MATCH


def _width(x: Value) -> int:
    return 8 * x.dtype.numpy.itemsize


def _wrapped(tf: TfBuilder, number: Any, dtype: ScalarType) -> Value:
    """A constant with the low bits of a number that may not fit."""
    return tf.const(np.array(number, np.uint64).astype(dtype.numpy))


def _shift_amounts(tf: TfBuilder, amounts: Value) -> Value:
    return tf.cast(tf.Maximum(tf.Minimum(amounts, _width(amounts) - 1), 0), types.i32)


@decomposition("tf.Invert")
def invert_as_subtraction(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.Sub(_wrapped(tf, 2**64 - 1, x.dtype), x)


@decomposition("tf.LeftShift")
def shift_as_product(tf: TfBuilder, op: Op) -> Outcome:
    x, amounts = op.operands
    powers = _wrapped(tf, [1 << bit for bit in range(_width(x))], x.dtype)
    return tf.Mul(x, tf.GatherV2(powers, _shift_amounts(tf, amounts), 0))


@decomposition("tf.RightShift")
def shift_as_division(tf: TfBuilder, op: Op) -> Outcome:
    x, amounts = op.operands
    if x.dtype is not types.i64:
        return NO_MATCH
    amounts = _shift_amounts(tf, amounts)
    powers = tf.const([1 << min(bit, 62) for bit in range(64)], types.i64)
    quotient = tf.FloorDiv(x, tf.GatherV2(powers, amounts, 0))
    # 2^63 does not fit, and shifting so far leaves only the sign.
    return tf.SelectV2(tf.Equal(amounts, 63), tf.Minimum(tf.Maximum(x, -1), 0), quotient)


@decomposition("tf.BitwiseAnd", "tf.BitwiseOr", "tf.BitwiseXor")
def bitwise_by_halves(tf: TfBuilder, op: Op) -> Outcome:
    """A 64-bit integer is two 32-bit ones."""
    if _width(op.result) != 64:
        return NO_MATCH
    halves = (tf.Bitcast(x, type=types.i32) for x in op.operands)
    return tf.Bitcast(tf.call(op.name[3:], *halves)[0], type=op.result.dtype)


@decomposition("tf.BitwiseAnd", "tf.BitwiseOr")
def bitwise_from_xor(tf: TfBuilder, op: Op) -> Outcome:
    """a + b = (a ^ b) + 2 (a & b). On their halves, that gives all of a & b but its lowest bit."""
    if _width(op.result) == 64:
        return NO_MATCH
    a, b = op.operands
    if _width(a) < 32:
        [wide] = tf.call(op.name[3:], tf.cast(a, types.i32), tf.cast(b, types.i32))
        return tf.cast(wide, a.dtype)
    half_a, half_b = tf.RightShift(a, 1), tf.RightShift(b, 1)
    doubled = tf.Sub(tf.AddV2(half_a, half_b), tf.BitwiseXor(half_a, half_b))
    both = tf.AddV2(doubled, tf.Mul(tf.FloorMod(a, 2), tf.FloorMod(b, 2)))
    return both if op.name == "tf.BitwiseAnd" else tf.BitwiseXor(tf.BitwiseXor(a, b), both)


@decomposition("tf.PopulationCount")
def count_ones_by_table(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    octets = tf.cast(tf.Bitcast(x, type=types.ui8), types.i32)
    counts = tf.GatherV2([octet.bit_count() for octet in range(256)], octets, 0)
    return tf.cast(counts if _width(x) == 8 else tf.Sum(counts, -1), types.ui8)


@decomposition("tf.NextAfter")
def next_after_by_counting(tf: TfBuilder, op: Op) -> Outcome:
    """Floats of one sign are in the order of their bits."""
    x, toward = op.operands
    if x.dtype is not types.f32:
        return Skip(f"its input is {x.dtype.user_name}")
    bits, goal = (tf.Bitcast(y, type=types.i32) for y in (x, toward))
    is_outward = tf.Equal(tf.Less(x, toward), tf.GreaterEqual(bits, 0))
    stepped = tf.AddV2(bits, tf.SelectV2(is_outward, 1, -1))
    least = tf.SelectV2(tf.Less(goal, 0), 1 - 2**31, 1)
    stepped = tf.Bitcast(tf.SelectV2(tf.Equal(x, 0), least, stepped), type=types.f32)
    unmoved = tf.SelectV2(tf.Equal(x, toward), toward, np.nan)
    return tf.SelectV2(tf.LogicalOr(tf.Less(x, toward), tf.Greater(x, toward)), stepped, unmoved)


no_gradient("tf.Bitcast")
gradient("tf.NextAfter")(
    lambda tf, op, dy: broadcasting(tf, op, lambda: dy, lambda: zeros_like(tf, dy))
)
