"""Element-wise functions of one tensor, and conversions."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ops.core.rounding import float_format
from tflower.ops.stablehlo.rules import Imported, Importer, element_wise, rule

_FUNCTIONS = {
    "ceil": "Ceil",
    "cosine": "Cos",
    "exponential": "Exp",
    "exponential_minus_one": "Expm1",
    "floor": "Floor",
    "is_finite": "IsFinite",
    "log": "Log",
    "log_plus_one": "Log1p",
    "logistic": "Sigmoid",
    "round_nearest_even": "Round",
    "rsqrt": "Rsqrt",
    "sign": "Sign",
    "sine": "Sin",
    "sqrt": "Sqrt",
    "tan": "Tan",
    "tanh": "Tanh",
    "chlo.bessel_i1e": "BesselI1e",
    "chlo.erf_inv": "Erfinv",
    "chlo.is_inf": "IsInf",
    "mhlo.erf": "Erf",
    "mhlo.tan": "Tan",
    **{
        f"chlo.{name}": name.capitalize()
        for name in """acos acosh asin asinh atan atanh conj cosh digamma erf erfc lgamma sinh
        square tan""".split()
    },
}
_FORMATS = {(5, 10): types.f16, (8, 7): types.bf16, (8, 23): types.f32, (11, 52): types.f64}
"""By the bits of the exponent and of the mantissa."""


@element_wise(*_FUNCTIONS)
def function(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.call(_FUNCTIONS[op.name.removeprefix("stablehlo.")], x)[0]


@element_wise("negate")
def negate(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.Sub(0, x) if x.dtype.numpy.kind == "u" else tf.Neg(x)


@element_wise("abs")
def absolute(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.ComplexAbs(x, Tout=op.result.dtype) if x.dtype.is_complex else tf.Abs(x)


@element_wise("not")
def invert(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.LogicalNot(x) if x.dtype is types.i1 else tf.Invert(x)


@element_wise("real")
def real(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.Real(x, Tout=op.result.dtype) if x.dtype.is_complex else x


@element_wise("imag")
def imaginary(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.Imag(x, Tout=op.result.dtype) if x.dtype.is_complex else tf.ZerosLike(x)


@element_wise("cbrt")
def cube_root(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.Mul(tf.Sign(x), tf.Pow(tf.Abs(x), 1 / 3))


@element_wise("round_nearest_afz")
def round_away_from_zero(tf: Importer, op: Op, x: Value) -> Imported:
    even = tf.Round(x)
    is_tie = tf.Equal(tf.Abs(tf.Sub(x, even)), 0.5)
    return tf.SelectV2(is_tie, tf.AddV2(x, tf.Mul(tf.Sign(x), 0.5)), even)


@element_wise("popcnt")
def count_ones(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.cast(tf.PopulationCount(x), x.dtype)


@element_wise("count_leading_zeros")
def count_leading_zeros(tf: Importer, op: Op, x: Value) -> Imported:
    width = 8 * x.dtype.numpy.itemsize
    for step in range(width.bit_length() - 1):
        x = tf.BitwiseOr(x, tf.RightShift(x, 1 << step))
    return tf.Sub(width, tf.cast(tf.PopulationCount(x), x.dtype))


@element_wise("convert")
def convert(tf: Importer, op: Op, x: Value) -> Imported:
    """XLA holds a float to the range of an integer type, which pixels and codes often leave."""
    dtype = op.result.dtype
    if dtype is types.i1 and x.dtype is not dtype:
        return tf.NotEqual(x, 0)
    if x.dtype.is_float and dtype.numpy.kind in "iu" and dtype.numpy.itemsize < 4:
        limits, x = np.iinfo(dtype.numpy), x if x.dtype is types.f64 else tf.cast(x, types.f32)
        x = tf.Minimum(tf.Maximum(x, limits.min), limits.max)
    elif x.dtype.is_float and dtype.numpy.kind == "u":
        x = tf.Maximum(x, 0)
    return tf.cast(x, dtype)


@rule("bitcast_convert")
def bitcast(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.Bitcast(x, type=op.result.dtype)


@element_wise("reduce_precision")
def reduce_precision(tf: Importer, op: Op, x: Value) -> Imported:
    """Ties go to even. What a narrower exponent cannot hold becomes zero or infinite."""
    own = float_format(x.dtype)
    exponent = min(op.attrs["exponent_bits"], own.nexp)
    mantissa = min(op.attrs["mantissa_bits"], own.nmant)
    if exponent < 1 or mantissa < 0:
        raise ValueError("a float needs more bits")
    if (exponent, mantissa) in _FORMATS:
        y = tf.cast(tf.cast(x, _FORMATS[exponent, mantissa]), x.dtype)
    else:
        y = _rounded(tf, x, mantissa) if mantissa < own.nmant else x
    if exponent == own.nexp:
        return y
    top = 2 ** (exponent - 1)
    if (exponent, mantissa) not in _FORMATS:
        y = tf.SelectV2(tf.GreaterEqual(tf.Abs(y), 2.0**top), tf.Mul(tf.Sign(x), np.inf), y)
        return tf.SelectV2(tf.Less(tf.Abs(y), 2.0 ** (2 - top)), 0, y)
    # The type has subnormal numbers, to which it would round otherwise.
    return tf.SelectV2(tf.Less(tf.Abs(x), 2.0 ** (2 - top) * (1 - 2.0 ** (-2 - mantissa))), 0, y)


def _rounded(tf: Importer, x: Value, mantissa: int) -> Value:
    wide, integer = (x, types.i64) if x.dtype is types.f64 else (tf.cast(x, types.f32), types.i32)
    step = 1 << int(np.finfo(wide.dtype.numpy).nmant) - mantissa
    bits = tf.Bitcast(wide, type=integer)
    is_odd = tf.NotEqual(tf.BitwiseAnd(bits, step), 0)
    bits = tf.AddV2(tf.AddV2(bits, step // 2 - 1), tf.cast(is_odd, integer))
    y = tf.Bitcast(tf.BitwiseAnd(bits, -step), type=wide.dtype)
    return tf.SelectV2(tf.IsNan(x), x, tf.cast(y, x.dtype))
