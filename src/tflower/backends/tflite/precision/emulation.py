"""Rules that compute float64 ops without losing precision, down to the arithmetic in `bits`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from tflower.backends.tflite.precision import bits
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ops.array.creation import range_by_counting
from tflower.ops.control.control_flow import build_while
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.names import tf_ops
from tflower.ops.core.polynomials import power_series
from tflower.ops.core.registry import DECOMPOSITIONS
from tflower.ops.math.matmul import BATCH_MATMULS, matmul_as_sums
from tflower.ops.math.orthogonal import fit_by_factorizing
from tflower.ops.math.reduction import reduced_axes

EMULATIONS: RuleSet[TfBuilder] = RuleSet()
"""For ops on float64 only, which the caller sees to."""
APPROXIMATIONS: RuleSet[TfBuilder] = RuleSet()
"""These take any float64 and keep its range, but their results have only float32's digits."""

_LARGEST_MATRIX = 1 << 14
_HIGHEST_POWER = 16
_TANGENTS = 256


def _choose(tf: TfBuilder, a: Value, b: Value, prefers: Callable[..., Value]) -> Value:
    keeps_first = tf.LogicalOr(bits.is_nan(tf, a), prefers(bits.rank(tf, a), bits.rank(tf, b)))
    return tf.SelectV2(bits.is_nan(tf, b), b, tf.SelectV2(keeps_first, a, b))


def _round(tf: TfBuilder, x: Value) -> Value:
    """Beside 2**52 a float64 has no room for a fraction."""
    magnitude, edge = bits.absolute(tf, x), tf.const(np.int64(bits.ONE + 52 * bits.UNIT))
    whole = bits.of(tf, tf.Sub(bits.add(tf, tf.Minimum(magnitude, edge), edge), edge))
    return tf.SelectV2(tf.Less(magnitude, edge), bits.signed(tf, tf.Less(x, 0), whole), x)


_ON_BITS: dict[str, Callable[..., Value]] = {
    "tf.Abs": bits.absolute,
    "tf.AddV2": bits.add,
    "tf.Ceil": lambda tf, x: bits.to_whole(tf, x, tf.Greater(x, 0)),
    "tf.Floor": lambda tf, x: bits.to_whole(tf, x, tf.Less(x, 0)),
    "tf.IsFinite": lambda tf, x: tf.Less(bits.absolute(tf, x), bits.INFINITY),
    "tf.IsInf": lambda tf, x: tf.Equal(bits.absolute(tf, x), bits.INFINITY),
    "tf.IsNan": bits.is_nan,
    "tf.Maximum": lambda tf, a, b: _choose(tf, a, b, tf.GreaterEqual),
    "tf.Minimum": lambda tf, a, b: _choose(tf, a, b, tf.LessEqual),
    "tf.Mod": bits.remainder,
    "tf.Mul": bits.multiply,
    "tf.Neg": bits.negate,
    "tf.RealDiv": bits.divide,
    "tf.Rint": _round,
    "tf.Round": _round,
    "tf.Sqrt": bits.square_root,
    "tf.TruncateMod": bits.remainder,
}


@EMULATIONS.on(*_ON_BITS)
def compute_on_bits(tf: TfBuilder, op: Op) -> Outcome:
    result = _ON_BITS[op.name](tf, *(bits.of(tf, x) for x in op.operands))
    return bits.to(tf, result) if op.result.dtype is types.f64 else result


@EMULATIONS.on("tf.Equal", "tf.Greater", "tf.GreaterEqual", "tf.Less", "tf.LessEqual")
def compare_ranks(tf: TfBuilder, op: Op) -> Outcome:
    a, b = (bits.of(tf, x) for x in op.operands)
    [holds] = tf.rebuild(op, bits.rank(tf, a), bits.rank(tf, b))
    largest = tf.Maximum(bits.absolute(tf, a), bits.absolute(tf, b))
    return tf.LogicalAnd(holds, tf.LessEqual(largest, bits.INFINITY))


@EMULATIONS.on("tf.MatrixSolveLs")
def fit_in_own_precision(tf: TfBuilder, op: Op) -> Outcome:
    """Its regularizer is a float64 whatever the matrix is."""
    return NO_MATCH if op.result.dtype is types.f64 else fit_by_factorizing(tf, op)


def _floor_mod(tf: TfBuilder, a: Value, b: Value) -> Value:
    rest = tf.Mod(a, b)
    is_opposed = tf.LogicalAnd(tf.NotEqual(rest, 0), tf.NotEqual(tf.Less(rest, 0), tf.Less(b, 0)))
    return tf.SelectV2(is_opposed, tf.AddV2(rest, b), rest)


def _sign(tf: TfBuilder, x: Value) -> Value:
    return tf.SelectV2(tf.Greater(x, 0), 1, tf.SelectV2(tf.Less(x, 0), -1, x))


def _by_size(tf: TfBuilder, x: Value, y: Value) -> tuple[Value, Value]:
    """The greater magnitude, and the lesser over it, which is 1 for infinities and 0 for zeros."""
    sizes = tf.Abs(x), tf.Abs(y)
    low, high = tf.Minimum(*sizes), tf.Maximum(*sizes)
    return high, tf.SelectV2(tf.IsInf(low), 1, tf.DivNoNan(low, high))


def _atan2(tf: TfBuilder, y: Value, x: Value) -> Value:
    """The nearest angle in a table, and a short series for the rest."""
    _, ratio = _by_size(tf, x, y)
    steps = tf.Mul(tf.cast(tf.SelectV2(tf.IsNan(ratio), 0, ratio), types.f32), _TANGENTS)
    place, tangents = tf.cast(tf.Round(steps), types.i32), np.linspace(0, 1, _TANGENTS + 1)
    near, angle = (tf.GatherV2(table, place, 0) for table in (tangents, np.arctan(tangents)))
    rest = tf.RealDiv(tf.Sub(ratio, near), tf.AddV2(tf.Mul(ratio, near), 1))
    angle = tf.AddV2(angle, tf.Mul(rest, power_series(tf, (1, -1 / 3, 1 / 5), tf.Square(rest))))
    angle = tf.SelectV2(tf.Greater(tf.Abs(y), tf.Abs(x)), tf.Sub(math.pi / 2, angle), angle)
    angle = tf.SelectV2(tf.Less(bits.of(tf, x), 0), tf.Sub(math.pi, angle), angle)
    return tf.SelectV2(tf.Less(bits.of(tf, y), 0), tf.Neg(angle), angle)


_FORMULAS: dict[str, Callable[..., Value]] = {
    "tf.Atan": lambda tf, x: _atan2(tf, x, tf.const(1, x.dtype)),
    "tf.Atan2": _atan2,
    "tf.FloorDiv": lambda tf, a, b: tf.Floor(tf.RealDiv(a, b)),
    "tf.FloorMod": _floor_mod,
    "tf.NotEqual": lambda tf, a, b: tf.LogicalNot(tf.Equal(a, b)),
    "tf.OnesLike": lambda tf, x: tf.Fill(tf.Shape(x), np.float64(1)),
    "tf.Range": range_by_counting,
    "tf.Relu6": lambda tf, x: tf.ClipByValue(x, 0, 6),
    "tf.Rsqrt": lambda tf, x: tf.RealDiv(1, tf.Sqrt(x)),
    "tf.Sign": _sign,
    "tf.Square": lambda tf, x: tf.Mul(x, x),
    "tf.SquaredDifference": lambda tf, a, b: tf.Square(tf.Sub(a, b)),
    "tf.Sub": lambda tf, a, b: tf.AddV2(a, tf.Neg(b)),
}


@EMULATIONS.on(*_FORMULAS)
def by_formula(tf: TfBuilder, op: Op) -> Outcome:
    return _FORMULAS[op.name](tf, *op.operands)


def _hypot(tf: TfBuilder, x: Value, y: Value) -> Value:
    high, ratio = _by_size(tf, x, y)
    return tf.Mul(high, tf.Sqrt(tf.AddV2(tf.Square(ratio), 1)))


OF_PARTS: dict[str, Callable[[TfBuilder, Value, Value], Value]] = {
    "tf.Angle": lambda tf, real, imag: _atan2(tf, imag, real),
    "tf.ComplexAbs": _hypot,
    "tf.Imag": lambda tf, real, imag: imag,
    "tf.Real": lambda tf, real, imag: real,
}
"""The only ops that are emulated on complex128."""


@EMULATIONS.on(*OF_PARTS)
def from_stored_parts(tf: TfBuilder, op: Op) -> Outcome:
    if op.operands[0].dtype is not types.complex128:
        return NO_MATCH
    parts = tf.call("Unpack", tf.Bitcast(op.operands[0], type=types.i64), num=2, axis=-1)
    return OF_PARTS[op.name](tf, *(bits.to(tf, part) for part in parts))


# Their decompositions lose no precision.
for _name in tf_ops("AddN ClipByValue DivNoNan Inv MulNoNan Reciprocal Relu"):
    EMULATIONS.on(_name)(*DECOMPOSITIONS.rules_for(_name))


@EMULATIONS.on("tf.Pow")
def power_as_products(tf: TfBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    if (count := exponent.filled_with()) not in range(1, _HIGHEST_POWER + 1):
        return NO_MATCH
    return functools.reduce(tf.Mul, [x] * int(count)) if x.shape == op.result.shape else NO_MATCH


@EMULATIONS.on("tf.Cast")
def cast_uint64_by_halves(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if op.result.dtype is types.ui64:
        wrapped = tf.SelectV2(tf.Less(x, 2.0**63), x, tf.Sub(x, 2.0**64))
        return tf.Bitcast(tf.cast(wrapped, types.i64), type=types.ui64)
    if x.dtype is not types.ui64:
        return NO_MATCH
    x = tf.Bitcast(x, type=types.i64)
    low = tf.FloorMod(x, 1 << 32)
    high = tf.cast(tf.Sub(x, low), types.f64)
    high = tf.SelectV2(tf.Less(x, 0), tf.AddV2(high, 2.0**64), high)
    return tf.AddV2(high, tf.cast(low, types.f64))


def _without_kept_axes(tf: TfBuilder, op: Op, x: Value) -> Value:
    axes = reduced_axes(op.operands[1].array(), x.rank)
    return x if attribute(op, "keep_dims") or not axes else tf.Squeeze(x, squeeze_dims=axes)


@EMULATIONS.on("tf.Sum", "tf.Mean")
def sum_in_fixed_point(tf: TfBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    total = _without_kept_axes(tf, op, bits.to(tf, bits.total(tf, bits.of(tf, x), axes)))
    if op.name == "tf.Sum":
        return total
    count = tf.product([tf.size(x, axis) for axis in reduced_axes(axes.array(), x.rank)])
    return tf.RealDiv(total, tf.cast(count, types.f64) if isinstance(count, Value) else count)


@EMULATIONS.on("tf.MatMul", *BATCH_MATMULS)
def product_as_sum(tf: TfBuilder, op: Op) -> Outcome:
    """Every term is held at once, so this is only for small matrices."""
    if any(x.dtype is not types.f64 for x in op.operands):
        return NO_MATCH
    if op.operands[1].size_of(-1) * op.operands[1].size_of(-2) > _LARGEST_MATRIX:
        return NO_MATCH
    return matmul_as_sums(tf, op)


@EMULATIONS.on("tf.Cumsum")
def running_total_by_doubling(tf: TfBuilder, op: Op) -> Outcome:
    """Each turn adds to every element the one that lies twice as far back as the last did."""
    x = op.operands[0]
    axis = op.operands[1].item() % x.rank
    length = tf.GatherV2(tf.Shape(x), axis, 0)

    def turned(y: Value) -> Value:
        return tf.ReverseV2(y, [axis]) if attribute(op, "reverse") else y

    def delayed(inner: TfBuilder, y: Value, steps: Value) -> Value:
        margins = inner.Mul(np.outer(np.arange(x.rank) == axis, [1, 0]).astype(np.int32), steps)
        result = inner.Slice(inner.Pad(y, margins), [0] * x.rank, inner.Shape(x))
        result.type = x.type
        return result

    def turn(inner: TfBuilder, total: Value, steps: Value) -> list[Value]:
        total.type, steps.type = x.type, length.type
        return [inner.AddV2(total, delayed(inner, total, steps)), inner.Mul(steps, 2)]

    start = delayed(tf, turned(x), tf.const(1)) if attribute(op, "exclusive") else turned(x)
    loop = build_while(tf, [start, tf.const(1)], lambda inner, _, n: [inner.Less(n, length)], turn)
    loop.results[0].type = x.type
    return turned(loop.results[0])


def _ranks(tf: TfBuilder, x: Value, nan: int = bits.NAN) -> Value:
    x = bits.of(tf, x)
    return tf.SelectV2(bits.is_nan(tf, x), nan, bits.rank(tf, x))


@EMULATIONS.on("tf.TopKV2")
def largest_ranks(tf: TfBuilder, op: Op) -> Outcome:
    ranks, places = tf.call("TopKV2", _ranks(tf, op.operands[0]), op.operands[1])
    return [bits.to(tf, bits.of_rank(tf, ranks)), tf.cast(places, op.results[1].dtype)]


@EMULATIONS.on("tf.LowerBound", "tf.UpperBound")
def search_ranks(tf: TfBuilder, op: Op) -> Outcome:
    return tf.rebuild(op, *(_ranks(tf, x) for x in op.operands))


@EMULATIONS.on("tf.Bucketize")
def count_boundaries(tf: TfBuilder, op: Op) -> Outcome:
    boundaries = np.array(op.attrs["boundaries"], np.float32).astype(np.float64)
    is_below = tf.Less(tf.ExpandDims(op.operands[0], -1), boundaries)
    return tf.Sum(tf.cast(tf.LogicalNot(is_below), types.i32), -1)


@EMULATIONS.on("tf.LeakyRelu")
def leak_by_selection(tf: TfBuilder, op: Op) -> Outcome:
    [x], slope = op.operands, float(np.float32(attribute(op, "alpha")))
    return tf.SelectV2(tf.Greater(x, 0), x, tf.Mul(x, slope))


@EMULATIONS.on("tf.Max", "tf.Min", "tf.ArgMax", "tf.ArgMin")
def extreme_of_ranks(tf: TfBuilder, op: Op) -> Outcome:
    """NaN wins a reduction, and loses the search for a place."""
    gives_place = op.result.dtype.is_integer
    nan = bits.NAN if op.name.endswith("Max") != gives_place else -bits.NAN
    ranks = _ranks(tf, op.operands[0], nan)
    attrs = {"output_type": op.result.dtype} if gives_place else op.pick("keep_dims")
    [found] = tf.call(op.name[3:], ranks, op.operands[1], **attrs)
    return found if gives_place else bits.to(tf, bits.of_rank(tf, found))


def _in_float32(tf: TfBuilder, function: Callable[[Value], Value], x: Value) -> Value:
    return tf.cast(function(tf.cast(x, types.f32)), types.f64)


def _log(tf: TfBuilder, x: Value) -> Value:
    x = bits.of(tf, x)
    magnitude = bits.absolute(tf, x)
    is_normal = tf.LogicalAnd(
        tf.GreaterEqual(magnitude, bits.UNIT), tf.Less(magnitude, bits.INFINITY)
    )
    # Rounded, so that what is left lies on either side of 1, and nothing cancels.
    field = bits.unpack(tf, tf.AddV2(tf.Minimum(magnitude, bits.INFINITY), bits.UNIT // 2)).field
    exponent = tf.SelectV2(is_normal, tf.Sub(field, 1023), 0)
    excess = tf.Sub(bits.to(tf, tf.Sub(x, tf.Mul(exponent, bits.UNIT))), 1)
    edge = bits.to(tf, tf.SelectV2(tf.Less(x, 0), bits.NAN, x))
    octaves = tf.Mul(tf.cast(exponent, types.f32), math.log(2))
    found = _in_float32(tf, lambda y: tf.AddV2(tf.Log1p(y), octaves), excess)
    return tf.SelectV2(is_normal, found, tf.SelectV2(tf.Less(magnitude, bits.UNIT), -np.inf, edge))


def _exp(tf: TfBuilder, x: Value) -> Value:
    octaves = tf.Mul(tf.ClipByValue(tf.SelectV2(tf.IsNan(x), 0, x), -800, 800), 1 / math.log(2))
    whole = tf.Floor(octaves)
    rest = _in_float32(tf, lambda y: tf.Exp(tf.Mul(y, math.log(2))), tf.Sub(octaves, whole))
    parts = bits.unpack(tf, bits.of(tf, rest))
    exponent = tf.AddV2(tf.Sub(parts.field, 1075), tf.cast(whole, types.i64))
    return tf.SelectV2(tf.IsNan(x), x, bits.to(tf, bits.pack(tf, parts.mantissa, exponent)))


def _log1p(tf: TfBuilder, x: Value) -> Value:
    return tf.SelectV2(tf.Less(tf.Abs(x), 2**-26), x, _log(tf, tf.AddV2(x, 1)))


def _softmax(tf: TfBuilder, x: Value) -> Value:
    powers = _exp(tf, tf.Sub(x, tf.Max(x, -1, keep_dims=True)))
    return tf.RealDiv(powers, tf.Sum(powers, -1, keep_dims=True))


_FUNCTIONS = {"tf.Exp": _exp, "tf.Log": _log, "tf.Log1p": _log1p, "tf.Softmax": _softmax}


@APPROXIMATIONS.on(*_FUNCTIONS)
def with_exact_exponent(tf: TfBuilder, op: Op) -> Outcome:
    return _FUNCTIONS[op.name](tf, op.operands[0])


@APPROXIMATIONS.on("tf.Sin", "tf.Cos")
def sine_of_small_angle(tf: TfBuilder, op: Op) -> Outcome:
    """Taking out the turns moves the angle by less than its own last digit."""
    [x] = op.operands
    angle, pi = tf.Mod(tf.Abs(x), 2 * math.pi), np.float64(math.pi)
    if op.name == "tf.Cos":
        is_falling = tf.Less(angle, pi)
        zero = tf.SelectV2(is_falling, pi / 2, pi * 1.5)
    else:
        is_early, is_late = tf.Less(angle, pi / 2), tf.Greater(angle, pi * 1.5)
        zero = tf.SelectV2(is_early, 0, tf.SelectV2(is_late, pi * 2, pi))
        is_falling = tf.Equal(tf.LogicalOr(is_early, is_late), tf.Less(x, 0))
    sine = _in_float32(tf, tf.Sin, tf.Sub(angle, zero))
    return tf.SelectV2(is_falling, tf.Neg(sine), sine)
