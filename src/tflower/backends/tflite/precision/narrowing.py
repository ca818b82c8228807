"""Moves a float64 op to integers or to float32, where that is harmless for every input.

It is if the narrower type holds the operands and the result exactly. It is also if the result only
ends as a float32, by way of ops that magnify a relative error little, and nothing leaves the range.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from tflower.backends.tflite.precision.bounds import DOUBLES, Bounder, Bounds, term_count
from tflower.backends.tflite.precision.kinds import CHOOSERS, MOVERS, ROUNDERS
from tflower.backends.tflite.precision.retyping import SINGLES, dtype_of
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome
from tflower.ir.types import ScalarType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.names import tf_ops

_MOST_GAIN = 1024
"""So a result is off by at most this many of float32's roundings, about 6e-5."""
_LARGEST_EXPONENT = 104
"""Beyond it, a float32 exponential is zero or infinite."""

_ORDERS = tf_ops("ArgMax ArgMin Equal Greater GreaterEqual Less LessEqual NotEqual")
_QUESTIONS = _ORDERS | tf_ops("Bucketize IsFinite IsInf IsNan LowerBound UpperBound Where")
_MONOTONE = MOVERS | (CHOOSERS - {"tf.TopKV2"}) | tf_ops("Abs Neg Relu6")
_EXACT = _MONOTONE | ROUNDERS | tf_ops("Complex Conj Imag OnesLike Real Sign TopKV2 Unique")
_ON_INTEGERS = (
    MOVERS | CHOOSERS | _ORDERS | tf_ops("Abs AddV2 Cumsum FloorMod Mul Neg Range Square Sub Sum")
)
_SATURATING = tf_ops("Atan Elu Erf Exp Expm1 Sigmoid Softplus Tanh")
_CONDITIONS = {
    **dict.fromkeys(_MONOTONE | tf_ops("Atan Atan2 DivNoNan Erf Mul RealDiv Reciprocal"), 1.0),
    **dict.fromkeys(tf_ops("Elu LeakyRelu Rsqrt Sqrt Tanh"), 1.0),
    "tf.Square": 2.0,
}
"""By how much an op can magnify the relative error of an operand."""
_ROUND_ONCE = _CONDITIONS.keys() | _SATURATING | tf_ops("AddV2 FloorMod Log Log1p Pow Softmax Sub")
"""On exact operands, their float32 forms are right to a few roundings."""
_DRAWS = tf_ops("RandomStandardNormal RandomUniform TruncatedNormal")


class Need(NamedTuple):
    """What the readers of a value ask of it."""

    gain: float
    """By how much they magnify its relative error. Infinite if they need every digit."""
    needs_range: bool
    """If not, it may overflow or vanish as a float32 does, since it is bound to anyway."""


_EVERYTHING = Need(math.inf, True)


def doubles(values: list[Value]) -> list[Value]:
    return [x for x in values if dtype_of(x) in DOUBLES]


class Narrower:
    def __init__(self, function: Op) -> None:
        self._bounds = Bounder(function)
        self._needs: dict[Value, Need] = {}
        self._plans: dict[Op, Callable[[TfBuilder], Outcome]] = {}
        self.may_approximate: set[Op] = set()
        """The ops of whose results only float32's digits matter."""
        for op in reversed(function.walk()):
            if not op.info.constant and doubles([*op.operands, *op.results]):
                self._study(op)

    def narrow(self, tf: TfBuilder, op: Op) -> Outcome:
        return plan(tf) if (plan := self._plans.pop(op, None)) else NO_MATCH

    def _study(self, op: Op) -> None:
        asked = [self._needs[x] for x in op.results if x in self._needs]
        need = _joined(asked) if asked and doubles(op.results) == op.results else _EVERYTHING
        if need.gain < math.inf:
            self.may_approximate.add(op)
        for x in doubles(op.operands):
            passed = self._passed_on(op, x, need)
            self._needs[x] = _joined([passed, self._needs.get(x, passed)])
        if quotient := self._as_quotient(op):
            self._plans[op] = quotient
        elif op.name == "tf.Cast":
            own = self._bounds(op.operands[0])
            if doubles(op.operands) and (own.is_integer or own.is_single or _ends_as_float32(op)):
                self._plans[op] = functools.partial(_skip_widening, op)
        elif op.name in _ON_INTEGERS and (dtype := self._integer_type(op)):
            self._plans[op] = functools.partial(_compute_in, op, dtype)
        elif op.name in _DRAWS or self._is_exact(op) or self._is_near_enough(op, need):
            self._plans[op] = functools.partial(_compute_in, op, None)

    def _condition(self, op: Op, x: Value, need: Need) -> float:
        own, operands = self._bounds(x), [self._bounds(y) for y in doubles(op.operands)]
        exponent = 745 if need.needs_range else _LARGEST_EXPONENT
        match op.name:
            case _ if x.dtype.is_complex and op.name not in MOVERS:
                return math.inf
            case "tf.AddV2" | "tf.Log1p" if all(y.low >= 0 for y in operands):
                return 1
            case "tf.Sum" | "tf.Mean" if own.low >= 0:
                return 1
            case "tf.Log" if own.is_whole or own.low >= 2:
                return 2
            case "tf.Exp" | "tf.Expm1" | "tf.Sigmoid" | "tf.Softplus":
                return min(own.most + 1, exponent)
            case "tf.Pow" if operands[0].low >= 0 or operands[1].is_single:
                return max(operands[1].most, 1) if x is op.operands[0] else exponent
        return _CONDITIONS.get(op.name, math.inf)

    def _passed_on(self, op: Op, x: Value, need: Need) -> Need:
        if op.name == "tf.Cast":
            return Need(1, False) if _ends_as_float32(op) else _EVERYTHING
        if op.name in ("tf.Shape", "tf.Size"):
            return Need(1, False)
        gain = need.gain * self._condition(op, x, need) + (op.name not in _MONOTONE)
        if gain > _MOST_GAIN:
            return _EVERYTHING
        return Need(gain, need.needs_range or op.name not in _MONOTONE | _SATURATING)

    def _integer_type(self, op: Op) -> ScalarType | None:
        found = [self._bounds(x) for x in doubles([*op.operands, *op.results])]
        return _integer_type(*found)

    def _is_exact(self, op: Op) -> bool:
        is_single = all(self._bounds(x).is_single for x in doubles(op.operands))
        return is_single and (op.name in _EXACT or op.name in _QUESTIONS)

    def _is_near_enough(self, op: Op, need: Need) -> bool:
        roundings = term_count(op) if op.name in ("tf.Sum", "tf.Mean") else 1
        if need.gain * roundings > _MOST_GAIN:
            return False
        if op.name in ("tf.Sum", "tf.Mean"):
            x = self._bounds(op.operands[0])
            if x.low < 0 or x.most * roundings > 2**127:
                return False
        elif op.name not in _ROUND_ONCE or (op.name not in MOVERS and op.result.dtype.is_complex):
            return False
        for value in doubles(op.operands):
            x, passed = self._bounds(value), self._passed_on(op, value, need)
            fits = x.is_in_range or not passed.needs_range
            if not (x.is_single or (passed.gain < math.inf and fits)):
                return False
        return not need.needs_range or all(self._bounds(x).is_in_range for x in op.results)

    def _as_quotient(self, op: Op) -> Callable[[TfBuilder], Outcome] | None:
        """Rounding a quotient of integers below 2**53 never takes it across a whole number."""
        if op.name == "tf.FloorDiv":
            ratio = op
        elif op.name in ROUNDERS and self._bounds(op.operands[0]).is_integer:
            return lambda tf: op.operands[0]
        elif op.name in ("tf.Floor", "tf.Ceil") or (
            op.name == "tf.Cast" and op.result.dtype in (types.i32, types.i64)
        ):
            found = op.operands[0].producer("tf.RealDiv", "tf.Mul")
            if found is None or self._bounds(found.result).is_integer:
                return None
            ratio = found
        else:
            return None
        (a, b), factor = map(self._bounds, ratio.operands), None
        if ratio.name == "tf.Mul":
            if (number := ratio.operands[1].filled_with()) is None or not b.is_finite:
                return None
            factor = Fraction(number)
            if factor.denominator > 2**52 or ratio.operands[0].type != ratio.result.type:
                return None
            most = a.most * abs(number) * factor.denominator
            a = Bounds(-most, max(most, a.most), 1, a.is_finite, a.is_whole)
            b = Bounds(1, max(factor.denominator, abs(factor.numerator)), 1, True, True)
        dtype = _integer_type(a, b) if b.is_never_zero else None
        return functools.partial(_divide, op, ratio, factor, dtype) if dtype else None


def _ends_as_float32(cast: Op) -> bool:
    dtype = cast.result.dtype
    return dtype not in DOUBLES and (dtype.is_float or dtype.is_complex)


def _joined(needs: list[Need]) -> Need:
    return Need(max(x.gain for x in needs), any(x.needs_range for x in needs))


def _integer_type(*bounds: Bounds) -> ScalarType | None:
    if not all(x.is_integer for x in bounds):
        return None
    return types.i32 if all(x.most < 2**31 for x in bounds) else types.i64


def _as_type(tf: TfBuilder, x: Value, dtype: ScalarType) -> Value:
    """Without the way through float64, if that is where it came from."""
    cast = x.producer("tf.Cast")
    return tf.cast(cast.operands[0] if cast and not doubles(cast.operands) else x, dtype)


def _skip_widening(op: Op, tf: TfBuilder) -> Outcome:
    cast = op.operands[0].producer("tf.Cast")
    if cast is None or doubles(cast.operands):
        return NO_MATCH
    if cast.operands[0].dtype.is_complex and not cast.result.dtype.is_complex:
        return NO_MATCH
    return tf.cast(cast.operands[0], op.result.dtype)


def _compute_in(op: Op, integers: ScalarType | None, tf: TfBuilder) -> Outcome:
    narrow = {dtype: integers or SINGLES[dtype] for dtype in DOUBLES}
    operands = [_as_type(tf, x, narrow[x.dtype]) if doubles([x]) else x for x in op.operands]
    return tf.cast_like(tf.retyped(op, operands, narrow), op)


def _divide(op: Op, ratio: Op, factor: Fraction | None, dtype: ScalarType, tf: TfBuilder) -> Value:
    a = _as_type(tf, ratio.operands[0], dtype)
    if factor is None:
        b = _as_type(tf, ratio.operands[1], dtype)
    else:
        a, b = tf.Mul(a, factor.numerator), tf.const(factor.denominator, dtype)
    if op.name == "tf.Ceil":
        quotient = tf.Neg(tf.FloorDiv(tf.Neg(a), b))
    else:
        quotient = tf.Div(a, b) if op.name == "tf.Cast" else tf.FloorDiv(a, b)
    return tf.cast(quotient, op.result.dtype)
