"""Other forms of element-wise ops."""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import STEPS
from tflower.devices.rewrites.parts import (
    COMPARISONS,
    ELEMENT_WISE,
    constant,
    cut,
    joined,
    product_of,
    require_modest,
    shaped,
)
from tflower.devices.rewrites.table import LAST, RESHAPING, rewrite
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome, Skip

LANES = 4
POLES = {f"tfl.{name}": 1 for name in ("div", "floor_div", "floor_mod")}
POLES |= {f"tfl.{name}": 0 for name in ("log", "pow", "rsqrt", "sqrt")}
"""Ops that may give infinity or NaN where this operand is zero, or below it."""


@rewrite("sub", only_float=True)
def sub_to_add(tf: TflBuilder, op: Op) -> Outcome:
    a, b = op.operands
    if b.constant is None:
        minus_one = constant(tf, -1, types.f32, "arith.constant")
        negated = tf.tfl("mul", b, minus_one, like=b, **NO_ACTIVATION)
    else:
        negated = tf.Neg(b)
    return tf.tfl("add", a, negated, like=op.result, **op.pick(ACTIVATION))


@rewrite("squared_difference", only_float=True)
def squared_difference_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    if op.operands[0].tensor_type.erased != op.operands[1].tensor_type.erased:
        return Skip("it broadcasts")
    difference = tf.create("tf.Sub", op.operands, [op.result.type]).result
    return tf.create("tf.Mul", [difference, difference], [op.result.type]).result


def _negated(tf: TflBuilder, x: Value) -> Value:
    return product_of(tf, x, tf.const(-1.0), x)


@rewrite("neg", only_float=True)
def neg_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    return _negated(tf, op.operands[0])


@rewrite("square", only_float=True)
def square_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return product_of(tf, x, x, op.result)


@rewrite("abs", only_float=True)
def abs_to_relus(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.AddV2(tf.Relu(x), tf.Relu(_negated(tf, x)))


@rewrite("ceil", only_float=True)
def ceil_to_floor(tf: TflBuilder, op: Op) -> Outcome:
    return _negated(tf, tf.Floor(_negated(tf, op.operands[0])))


@rewrite("sign", only_float=True)
def sign_to_comparisons(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.Sub(tf.cast(tf.Greater(x, 0), types.f32), tf.cast(tf.Less(x, 0), types.f32))


@rewrite("div", only_float=True)
def div_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    x, divisor = op.operands
    if any(user.name in STEPS for user in op.result.users):
        return Skip("the last bit of the quotient counts")
    sizes, tiny = np.abs(divisor.array()), np.finfo(np.float32).tiny
    if not ((tiny <= sizes) & (sizes <= 1 / tiny)).all():
        return Skip("the divisor's reciprocal is outside the normal range")
    return tf.tfl("mul", x, tf.const(1 / divisor.array()), like=op.result, **op.pick(ACTIVATION))


@rewrite("pow", only_float=True)
def pow_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    power = exponent.filled_with()
    if x.shape != op.result.shape or power not in (0.5, *range(2, 9)):
        raise Unknown("its exponent is not a small constant")
    result = tf.Sqrt(x) if power == 0.5 else x
    for _ in range(1, int(power)):
        result = product_of(tf, result, x, x)
    return result


@rewrite("leaky_relu", only_float=True)
def leaky_relu_to_relus(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.AddV2(tf.Relu(x), tf.Mul(tf.Relu(_negated(tf, x)), -op.attrs["alpha"]))


@rewrite("log_softmax", only_float=True)
def log_softmax_to_sum(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    shifted = tf.Sub(x, tf.Max(x, -1, keep_dims=True))
    return tf.Sub(shifted, tf.Log(tf.Sum(tf.Exp(shifted), -1, keep_dims=True)))


@rewrite("pow", only_float=True)
def pow_by_logarithm(tf: TflBuilder, op: Op) -> Outcome:
    """A negative number has no power that is not whole, and zero's logarithm is minus infinity."""
    x, exponent = op.operands
    if x.constant is not None and (x.array() > 0).all() and (x.array() != 1).all():
        return tf.Exp(tf.Mul(exponent, tf.Log(x)))
    if (power := exponent.filled_with()) is None or not power or not math.isfinite(power):
        return Skip("its exponent is not one constant")
    if x.shape != op.result.shape:
        return Skip("it broadcasts")
    if power % 1:
        return tf.Exp(tf.Mul(tf.Log(x), power))
    count, result = int(abs(power)), None
    while count:
        result = result if not count % 2 else product_of(tf, result, x, x) if result else x
        count, x = count // 2, product_of(tf, x, x, x)
    return cast(Value, result) if power > 0 else tf.RealDiv(1, result)


@rewrite("div", only_float=True, priority=LAST)
def div_by_reciprocal(tf: TflBuilder, op: Op) -> Outcome:
    """On integers, the reciprocal can be looked up."""
    x, divisor = op.operands
    if x.filled_with() is not None or divisor.constant is not None:
        return Skip("it is a function of one tensor already")
    reciprocal = tf.tfl("div", tf.const(1.0), divisor, like=divisor, **NO_ACTIVATION)
    return tf.tfl("mul", x, reciprocal, like=op.result, **op.pick(ACTIVATION))


@rewrite(*COMPARISONS, priority=LAST)
def compare_difference(tf: TflBuilder, op: Op) -> Outcome:
    """On integers, how a difference compares with zero can be looked up."""
    a, b = op.operands
    if a.dtype is not types.f32 or any(x.filled_with() is not None for x in op.operands):
        return Skip("it is not on two tensors of floats")
    difference = tf.tfl("sub", a, b, like=shaped(a, op.result.shape), **NO_ACTIVATION)
    return tf.revised(op, {0: difference, 1: tf.const(0.0)}, op.result)


@rewrite("squared_difference", only_float=True, priority=LAST)
def square_of_difference(tf: TflBuilder, op: Op) -> Outcome:
    difference = tf.tfl("sub", *op.operands, like=op.result, **NO_ACTIVATION)
    return product_of(tf, difference, difference, op.result)


@rewrite("round", only_float=True)
def round_to_floors(tf: TflBuilder, op: Op) -> Outcome:
    """Up if over a half is left, or if just a half is and the floor is odd."""
    [x] = op.operands
    low = tf.Floor(x)
    rest, halved = tf.Sub(x, low), tf.Mul(low, 0.5)
    tests = tf.Greater(rest, 0.5), tf.Equal(rest, 0.5), tf.Greater(halved, tf.Floor(halved))
    is_over, is_half, is_odd = (tf.cast(test, types.f32) for test in tests)
    return tf.AddV2(low, tf.AddV2(is_over, tf.Mul(is_half, is_odd)))


@rewrite("arg_min")
def arg_min_to_arg_max(tf: TflBuilder, op: Op) -> Outcome:
    x, axis = op.operands
    if x.dtype not in (types.f32, types.i32):
        return Skip("it is not on float32 or int32")
    flipped = _negated(tf, x) if x.dtype is types.f32 else tf.Sub(-1, x)
    return tf.tfl("arg_max", flipped, axis, like=op.result)


def _require_int32(op: Op) -> None:
    if op.result.dtype is not types.i32:
        raise Unknown("it is not on int32")


@rewrite("neg", "abs", "sign")
def integer_sign_by_arithmetic(tf: TflBuilder, op: Op) -> Outcome:
    _require_int32(op)
    [x] = op.operands
    if op.name == "tfl.sign":
        return tf.Maximum(tf.Minimum(x, 1), -1)
    negated = product_of(tf, x, tf.const(-1), x)
    return negated if op.name == "tfl.neg" else tf.tfl("maximum", x, negated, like=x)


@rewrite("floor_div", "floor_mod")
def floor_from_truncation(tf: TflBuilder, op: Op) -> Outcome:
    """The quotient is one too high where a remainder has not the divisor's sign."""
    _require_int32(op)
    a, b = op.operands
    quotient = tf.tfl("div", a, b, like=op.result, **NO_ACTIVATION)
    rest = tf.Sub(a, tf.Mul(quotient, b))
    signs = tf.Mul(*(tf.Maximum(tf.Minimum(x, 1), -1) for x in (rest, b)))
    excess = tf.Minimum(signs, 0)
    return (
        tf.AddV2(quotient, excess)
        if op.name == "tfl.floor_div"
        else tf.Sub(rest, tf.Mul(excess, b))
    )


@rewrite("select_v2")
def select_by_arithmetic(tf: TflBuilder, op: Op) -> Outcome:
    """Not for floats, where zero times infinity would spoil it."""
    _require_int32(op)
    condition, a, b = op.operands
    chosen = tf.cast(condition, types.i32)
    return tf.AddV2(tf.Mul(a, chosen), tf.Mul(b, tf.Sub(1, chosen)))


@rewrite("logical_and", "logical_or", "logical_not")
def logic_by_arithmetic(tf: TflBuilder, op: Op) -> Outcome:
    numbers = [tf.cast(x, types.f32) for x in op.operands]
    if op.name == "tfl.logical_not":
        return tf.Less(numbers[0], 0.5)
    return tf.Greater(tf.AddV2(*numbers), 1.5 if op.name == "tfl.logical_and" else 0.5)


@rewrite(*ELEMENT_WISE, "batch_matmul", "concatenation", "pack", priority=LAST)
def operands_apart(tf: TflBuilder, op: Op) -> Outcome:
    """For a runtime that cannot give an op one tensor twice. A reshape would be optimized away."""
    again = {i: x for i, x in enumerate(op.operands) if x in op.operands[:i] and not x.constant}
    if not again or any(x.dtype not in (types.f32, types.i32) for x in again.values()):
        return Skip("it has no float32 or int32 twice")
    copies = {i: product_of(tf, x, tf.const(1, x.dtype), x) for i, x in again.items()}
    return tf.revised(op, copies, op.result)


@rewrite(*POLES, only_float=True, priority=RESHAPING)
def channels_in_fours(tf: TflBuilder, op: Op) -> Outcome:
    """With ones in the added channels, where the op has a finite result."""
    channels, last = op.result.size_of(-1), op.result.rank - 1
    if not (added := -channels % LANES):
        return Skip("its channels are in fours already")

    def padded(x: Value) -> Value:
        if not x.rank or x.size_of(-1) != channels:
            return x
        ones = np.ones((*x.static_shape[:-1], added), np.float32)
        if x.constant is not None:
            return tf.const(np.concatenate([x.array(), ones], -1))
        return joined(tf, [x, tf.const(ones)], x.rank - 1)

    require_modest(math.prod(op.result.static_shape) // channels)
    like = shaped(op.result, (*op.result.shape[:-1], channels + added))
    return cut(
        tf, tf.revised(op, dict(enumerate(map(padded, op.operands))), like), last, 0, channels
    )
