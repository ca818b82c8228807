"""Element-wise arithmetic, comparison and selection, with broadcasting."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, NearMiss, Outcome, TfBuilder
from tflower.ops.core.cotangents import broadcasting, conjugate, where, zeros_like
from tflower.ops.core.registry import (
    COMMUTATIVE,
    Computed,
    Gradients,
    commutative,
    decomposition,
    element_wise,
    evaluation,
    gradient,
    no_gradient,
    partial_evaluation,
    shape_rule,
    simplification,
)
from tflower.ops.core.rounding import build_truncated
from tflower.ops.core.shapes import (
    broadcast,
    broadcast_shape,
    common_shape,
    lesser,
    merged_shapes,
    replaced,
    same_shape,
    sizes_in,
)
from tflower.ops.core.windows import channel_axis, is_channels_first


def _nonzero(divisor: Array) -> Array:
    if divisor.dtype.kind in "iu" and not divisor.all():
        raise ZeroDivisionError("integer division by zero")
    return divisor


def divide(a: Array, b: Array) -> Computed:
    """Integers round toward zero."""
    return (a - np.fmod(a, _nonzero(b))) // b if a.dtype.kind in "iu" else a / b


def _floor_divide(a: Array, b: Array) -> Computed:
    # NumPy's float version is exact, where TensorFlow floors a rounded quotient: 1 // 0.1 differs.
    return np.floor(a / b) if a.dtype.kind == "f" else a // _nonzero(b)


def _power(a: Array, b: Array) -> Computed:
    """NumPy is very slow on negative bases, which GELU cubes."""
    if a.dtype == np.float32 and not b.ndim and b == 3:
        return np.square(a, dtype=np.float64) * a
    return np.power(a, b)


_SYMBOLIC: dict[str, Callable[..., Any]] = {
    "tf.Add": np.add,
    "tf.AddV2": np.add,
    "tf.FloorDiv": _floor_divide,
    "tf.FloorMod": lambda a, b: a % _nonzero(b),
    "tf.Mul": np.multiply,
    "tf.Sub": np.subtract,
}
_NUMERIC: dict[str, Callable[..., Any]] = {
    "tf.Atan2": np.arctan2,
    "tf.ClipByValue": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "tf.Div": divide,
    "tf.DivNoNan": lambda a, b: np.where(b == 0, 0, a / b),
    "tf.Greater": np.greater,
    "tf.GreaterEqual": np.greater_equal,
    "tf.Less": np.less,
    "tf.LessEqual": np.less_equal,
    "tf.LogicalAnd": np.logical_and,
    "tf.LogicalOr": np.logical_or,
    "tf.Maximum": np.maximum,
    "tf.Minimum": np.minimum,
    "tf.Mod": lambda a, b: np.fmod(a, _nonzero(b)),
    "tf.MulNoNan": lambda a, b: np.where(b == 0, 0, a * b),
    "tf.Pow": _power,
    "tf.RealDiv": divide,
    "tf.SelectV2": np.where,
    "tf.SquaredDifference": lambda a, b: (
        (a - b) * np.conj(a - b) if a.dtype.kind == "c" else np.square(a - b)
    ),
    "tf.TruncateDiv": lambda a, b: np.trunc(a / b) if a.dtype.kind == "f" else divide(a, b),
    "tf.TruncateMod": lambda a, b: np.fmod(a, _nonzero(b)),
    "tf.Xdivy": lambda a, b: np.where(a == 0, 0, a / b),
    "tf.Xlog1py": lambda a, b: np.where(a == 0, 0, a * np.log1p(b)),
    "tf.Xlogy": lambda a, b: np.where(a == 0, 0, a * np.log(b)),
}
for _name, _function in (_SYMBOLIC | _NUMERIC).items():
    evaluation(_name, symbolic=_name in _SYMBOLIC)(_function)
shape_rule("tf.BiasAdd", "tf.BiasAddV1")(same_shape)


element_wise(*_SYMBOLIC, *_NUMERIC)(broadcast_shape)
commutative("tf.AddV2", "tf.Mul", "tf.Maximum", "tf.Minimum", "tf.SquaredDifference")
commutative("tf.LogicalAnd", "tf.LogicalOr", "tf.Equal", "tf.NotEqual", "tf.ApproximateEqual")


@element_wise("tf.Equal", "tf.NotEqual")
def equality_shape(a: Value, b: Value, *, incompatible_shape_error: bool) -> Shape | None:
    try:
        return broadcast(a.shape, b.shape)
    except ValueError:
        if incompatible_shape_error:
            raise
        return ()


@evaluation("tf.Equal", "tf.NotEqual")
def equality(a: Array, b: Array, *, op: Op, incompatible_shape_error: bool) -> Computed:
    try:
        return a == b if op.name == "tf.Equal" else a != b
    except ValueError:
        if incompatible_shape_error:
            raise
        return op.name == "tf.NotEqual"


@simplification("tf.Equal", "tf.NotEqual")
def misfits_are_unequal(tf: TfBuilder, op: Op) -> Outcome:
    is_misfit = not attribute(op, "incompatible_shape_error") and op.result.rank < max(
        x.rank for x in op.operands
    )
    return tf.const(op.name == "tf.NotEqual") if is_misfit else NO_MATCH


element_wise("tf.AddN", "tf.AccumulateNV2")(common_shape)


@evaluation("tf.AddN", "tf.AccumulateNV2")
def add_n(*operands: Array) -> Array:
    return functools.reduce(operator.add, operands)


@decomposition("tf.AddN", "tf.AccumulateNV2")
def add_n_as_adds(tf: TfBuilder, op: Op) -> Outcome:
    return functools.reduce(tf.AddV2, op.operands)


@simplification("tf.Minimum")
def clamped_to_one_number(tf: TfBuilder, op: Op) -> Outcome:
    """Keras's encoders count into min(max(largest + 1, depth), depth) bins."""
    raised, ceiling = op.operands[0].producer("tf.Maximum"), op.operands[1]
    if raised is None or not op.result.dtype.is_integer or op.result.rank:
        return NO_MATCH
    floors = (x.item() for x in raised.operands if x.constant is not None)
    return ceiling if any(floor >= ceiling.item() for floor in floors) else NO_MATCH


@evaluation("tf.BiasAdd", "tf.BiasAddV1")
def bias_add(x: Array, bias: Array, *, op: Op) -> Array:
    axis = channel_axis(op, x.ndim)
    if bias.shape != x.shape[axis : axis + 1]:
        raise ValueError("the bias does not match the channels")
    return x + bias.reshape(-1, *[1] * (x.ndim - 1 - axis))


@simplification("tf.BiasAdd", "tf.BiasAddV1")
def bias_add_is_add(tf: TfBuilder, op: Op) -> Outcome:
    x, bias = op.operands
    return tf.AddV2(
        x, tf.Reshape(bias, [-1] + [1] * (x.rank - 2)) if is_channels_first(op) else bias
    )


@shape_rule("tf.Select")
def select_shape(condition: Value, a: Value, b: Value) -> Shape:
    return merged_shapes([a, b])


@evaluation("tf.Select")
def select(condition: Array, a: Array, b: Array) -> Array:
    """A vector of conditions chooses whole rows."""
    return np.where(condition.reshape(condition.shape + (1,) * (a.ndim - condition.ndim)), a, b)


@simplification("tf.Select")
def select_is_select_v2(tf: TfBuilder, op: Op) -> Outcome:
    condition, a, b = op.operands
    if condition.rank == 1 and op.result.rank > 1:
        condition = tf.Reshape(condition, [-1] + [1] * (op.result.rank - 1))
    return tf.SelectV2(condition, a, b)


@simplification("tf.SelectV2")
def select_on_constant(tf: TfBuilder, op: Op) -> Outcome:
    condition, a, b = op.operands
    if (choice := condition.filled_with()) is None:
        return NO_MATCH
    return _if_whole(a if choice else b, op)


def _if_whole(x: Value, op: Op) -> Outcome:
    """`x` may stand for the result only if the other operands did not broadcast it."""
    is_whole = all(other is x or (other.has_rank and not other.rank) for other in op.operands)
    return x if is_whole or x.shape == op.result.shape else NearMiss("it may also broadcast")


@simplification("tf.Add")
def add_is_add_v2(tf: TfBuilder, op: Op) -> Outcome:
    return NO_MATCH if op.result.dtype.numpy.hasobject else tf.AddV2(*op.operands)


@simplification("tf.Div")
def float_div_is_real_div(tf: TfBuilder, op: Op) -> Outcome:
    return NO_MATCH if op.result.dtype.is_integer else tf.RealDiv(*op.operands)


_NEUTRAL = {
    "tf.AddV2": 0, "tf.Sub": 0, "tf.Mul": 1, "tf.RealDiv": 1, "tf.Pow": 1,
    "tf.LogicalAnd": True, "tf.LogicalOr": False,
}  # fmt: skip


@simplification(*COMMUTATIVE.intersection(_NEUTRAL), "tf.Maximum", "tf.Minimum")
def constant_goes_right(tf: TfBuilder, op: Op) -> Outcome:
    """Where other rules then look for it: as a neutral operand, a scale, a shift or a bound."""
    a, b = op.operands
    return tf.rebuild(op, b, a) if a.constant is not None and b.constant is None else NO_MATCH


@simplification(*_NEUTRAL)
def drop_neutral_operand(tf: TfBuilder, op: Op) -> Outcome:
    x, other = op.operands
    return _if_whole(x, op) if other.filled_with() == _NEUTRAL[op.name] else NO_MATCH


@simplification("tf.Pow")
def small_powers(tf: TfBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    if exponent.filled_with() != 2 or x.shape != op.result.shape:
        return NO_MATCH
    return tf.Square(x)


def _zero_where_zero(tf: TfBuilder, guard: Value, value: Value) -> Value:
    return tf.SelectV2(tf.Equal(guard, 0), 0, value)


def _truncate_divide(tf: TfBuilder, a: Value, b: Value) -> Value:
    return tf.Div(a, b) if a.dtype.is_integer else build_truncated(tf, tf.RealDiv(a, b))


def _truncate_mod(tf: TfBuilder, a: Value, b: Value) -> Value:
    if a.dtype.is_integer:
        return tf.Sub(a, tf.Mul(tf.Div(a, b), b))
    return tf.Mul(tf.Sign(a), tf.FloorMod(tf.Abs(a), tf.Abs(b)))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "tf.ClipByValue": lambda tf, x, low, high: tf.Maximum(tf.Minimum(x, high), low),
    "tf.DivNoNan": lambda tf, a, b: _zero_where_zero(tf, b, tf.RealDiv(a, b)),
    "tf.Mod": _truncate_mod,
    "tf.MulNoNan": lambda tf, a, b: _zero_where_zero(tf, b, tf.Mul(a, b)),
    "tf.TruncateDiv": _truncate_divide,
    "tf.TruncateMod": _truncate_mod,
    "tf.Xdivy": lambda tf, a, b: _zero_where_zero(tf, a, tf.RealDiv(a, b)),
    "tf.Xlog1py": lambda tf, a, b: _zero_where_zero(tf, a, tf.Mul(a, tf.Log1p(b))),
    "tf.Xlogy": lambda tf, a, b: _zero_where_zero(tf, a, tf.Mul(a, tf.Log(b))),
}


@decomposition(*_FORMULAS)
def by_formula(tf: TfBuilder, op: Op) -> Outcome:
    return _FORMULAS[op.name](tf, *op.operands)


element_wise("tf.ApproximateEqual")(common_shape)


@evaluation("tf.ApproximateEqual")
def approximately_equal(a: Array, b: Array, *, tolerance: float) -> Computed:
    return np.abs(a - b) <= tolerance


@decomposition("tf.ApproximateEqual")
def approximate_as_distance(tf: TfBuilder, op: Op) -> Outcome:
    return tf.LessEqual(tf.Abs(tf.Sub(*op.operands)), attribute(op, "tolerance"))


@partial_evaluation("tf.Maximum", "tf.Minimum")
def extreme_of_sizes(a: Array | None, b: Array | None, *, op: Op) -> Computed:
    if a is None or b is None:
        return None
    least = np.frompyfunc(lesser, 2, 1)(a.astype(object), b.astype(object))
    return least if op.name == "tf.Minimum" else a.astype(object) + b.astype(object) - least


@partial_evaluation("tf.SelectV2")
def select_sizes(condition: None, a: Array | None, b: Array | None, *, op: Op) -> Computed:
    return np.where(op.operands[0].array(), np.asarray(a, object), np.asarray(b, object))


@simplification(
    "tf.Equal", "tf.NotEqual", "tf.Greater", "tf.GreaterEqual", "tf.Less", "tf.LessEqual"
)
def compare_sizes(tf: TfBuilder, op: Op) -> Outcome:
    """Unknown sizes compare the same way on every run if they differ by a constant."""
    is_known = all(x.partial is not None or x.constant is not None for x in op.operands)
    if not is_known or all(x.partial is None for x in op.operands):
        return NO_MATCH
    a, b = (np.array(sizes_in(x), object).reshape(x.static_shape) for x in op.operands)
    gaps = np.asarray(a - b, object)
    if not all(isinstance(gap, int) for gap in gaps.flat):
        return NO_MATCH
    return tf.rebuild(op, tf.const(gaps.astype(np.int64)), tf.const(0, types.i64))


# TensorFlow's ClipByValue broadcasts only its bounds, and only scalars.
@simplification(*_SYMBOLIC, *(_NUMERIC.keys() - {"tf.ClipByValue"}), "tf.Equal", "tf.NotEqual")
def leave_broadcasting_to_the_op(tf: TfBuilder, op: Op) -> Outcome:
    """An operand need not be filled out to a shape that the others give the result anyway."""
    for index, x in enumerate(op.operands):
        if (spread := x.producer("tf.Fill", "tf.BroadcastTo")) is not None:
            operands = replaced(op.operands, index, spread.operands[spread.name == "tf.Fill"])
            with contextlib.suppress(ValueError):  # In a branch, shapes that clash are no error.
                if broadcast_shape(*operands) == op.result.shape:
                    return tf.rebuild(op, *operands)
    return NO_MATCH


no_gradient("tf.FloorDiv", "tf.TruncateDiv")


@gradient("tf.Add", "tf.AddV2", "tf.Sub")
def sum_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return broadcasting(tf, op, lambda: dy, lambda: tf.Neg(dy) if op.name == "tf.Sub" else dy)


@gradient("tf.AddN", "tf.AccumulateNV2")
def add_n_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return [dy] * len(op.operands)


@gradient("tf.BiasAdd", "tf.BiasAddV1")
def bias_add_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return dy, lambda: tf.BiasAddGrad(dy, **op.pick("data_format"))


@gradient("tf.Mul", "tf.MulNoNan")
def product_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    (a, b), times = op.operands, getattr(tf, op.name[3:])
    return broadcasting(
        tf, op, lambda: times(dy, conjugate(tf, b)), lambda: times(conjugate(tf, a), dy)
    )


@gradient("tf.Div", "tf.RealDiv", "tf.DivNoNan")
def quotient_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    b, over = op.operands[1], tf.DivNoNan if op.name == "tf.DivNoNan" else tf.RealDiv
    return broadcasting(
        tf,
        op,
        lambda: over(dy, conjugate(tf, b)),
        lambda: tf.Neg(tf.Mul(dy, conjugate(tf, over(op.result, b)))),
    )


@gradient("tf.FloorMod", "tf.Mod", "tf.TruncateMod")
def remainder_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    over = tf.FloorDiv if op.name == "tf.FloorMod" else tf.TruncateDiv
    return broadcasting(tf, op, lambda: dy, lambda: tf.Neg(tf.Mul(dy, over(*op.operands))))


@gradient("tf.SquaredDifference")
def squared_difference_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    # The result is real even if its type is not.
    twice = tf.AddV2(dy, tf.Conj(dy)) if dy.dtype.is_complex else tf.Mul(dy, 2)
    da = tf.Mul(twice, tf.Sub(*op.operands))
    return broadcasting(tf, op, lambda: da, lambda: tf.Neg(da))


@gradient("tf.Pow")
def pow_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """The exponent gets nothing where the base has no logarithm."""
    x, exponent = op.operands

    def scaled(a: Value, b: Value) -> Value:
        return tf.Mul(dy, conjugate(tf, tf.Mul(a, b)))

    def logarithm() -> Value:
        has_one = tf.NotEqual(x, 0) if x.dtype.is_complex else tf.Greater(x, 0)
        return tf.Log(tf.SelectV2(has_one, x, 1))

    return broadcasting(
        tf,
        op,
        lambda: scaled(tf.Pow(x, tf.Sub(exponent, 1)), exponent),
        lambda: scaled(op.result, logarithm()),
    )


@gradient("tf.Atan2")
def atan2_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    rise, run = op.operands
    scaled = tf.RealDiv(dy, tf.AddV2(tf.Square(rise), tf.Square(run)))
    return broadcasting(tf, op, lambda: tf.Mul(scaled, run), lambda: tf.Neg(tf.Mul(scaled, rise)))


@gradient("tf.Xdivy", "tf.Xlogy", "tf.Xlog1py")
def guarded_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Where the first operand is zero, the second gets zero; for Xdivy, both do."""
    a, b = op.operands

    def by_first() -> Value:
        if op.name == "tf.Xdivy":
            return tf.Xdivy(tf.cast(tf.NotEqual(a, 0), a.dtype), b)
        return tf.Log(b) if op.name == "tf.Xlogy" else tf.Log1p(b)

    def by_second() -> Value:
        if op.name == "tf.Xdivy":
            return tf.Neg(tf.Xdivy(a, tf.Square(b)))
        return tf.Xdivy(a, b if op.name == "tf.Xlogy" else tf.AddV2(b, 1))

    return broadcasting(
        tf,
        op,
        lambda: tf.Mul(dy, conjugate(tf, by_first())),
        lambda: tf.Mul(dy, conjugate(tf, by_second())),
    )


@gradient("tf.Maximum", "tf.Minimum")
def extreme_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """The first operand wins a tie."""
    wins = (tf.GreaterEqual if op.name == "tf.Maximum" else tf.LessEqual)(*op.operands)
    return broadcasting(tf, op, lambda: where(tf, wins, dy), lambda: tf.SelectV2(wins, 0, dy))


@gradient("tf.ClipByValue")
def clip_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """A value that lies on a bound is not clipped."""
    x, low, high = op.operands
    is_low, is_high = tf.Less(x, low), tf.Greater(x, high)
    return broadcasting(
        tf,
        op,
        lambda: tf.SelectV2(tf.LogicalOr(is_low, is_high), 0, dy),
        lambda: where(tf, is_low, dy),
        lambda: where(tf, is_high, dy),
    )


@gradient("tf.Select", "tf.SelectV2")
def select_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    condition = op.operands[0]
    zero = zeros_like(tf, dy) if op.name == "tf.Select" else tf.const(0, dy.dtype)
    return broadcasting(
        tf,
        op,
        None,
        lambda: tf.rebuild(op, condition, dy, zero)[0],
        lambda: tf.rebuild(op, condition, zero, dy)[0],
    )
