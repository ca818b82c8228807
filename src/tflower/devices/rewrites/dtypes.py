"""An op in another type than its own, for a kernel that lacks that one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import BUILTINS, quantization_of
from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.rules import READERS, RULES
from tflower.devices.rewrites.parts import COMPARISONS, require_plain
from tflower.devices.rewrites.table import LAST, RETYPING, rewrite
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, Skip
from tflower.ir.types import ScalarType, TensorType

MOVERS = [
    name
    for name, rule in RULES.items()
    if rule.build is None and not rule.blends and not BUILTINS[name].element_wise
    if not name.startswith("tfl.reduce") and name != "tfl.max_pool_2d"
] + ["tfl.select_v2"]
"""Each element of their results is one of their data's."""
_NARROW = (types.i1, types.i8, types.ui8, types.i16)
_ORDERING = (*COMPARISONS, "maximum", "minimum", "reduce_max", "reduce_min", "arg_max", "arg_min")
_LARGEST_EXACT = 1 << 24
_HALF = 1 << 16


def data_places(op: Op) -> range:
    """Of the operands that are not axes, sizes or conditions."""
    count = len(op.operands) if BUILTINS[op.name].element_wise else 1
    return range(len(op.operands))[RULES[op.name].data] if op.name in RULES else range(count)


def retyped(
    tf: TflBuilder, op: Op, convert: Callable[[Value], Value], dtype: ScalarType
) -> list[Value]:
    """The op on converted data. Results of the data's type get `dtype`."""
    places = data_places(op)
    operands = [convert(x) if i in places else x for i, x in enumerate(op.operands)]
    is_reader = op.name in READERS or op.name.removeprefix("tfl.") in COMPARISONS
    like = [
        x.tensor_type
        if is_reader or x.dtype is not op.operands[places[0]].dtype
        else TensorType(x.shape, dtype)
        for x in op.results
    ]
    attrs = {name: x for name, x in op.attrs.items() if name != "pot_scale_int16"}
    return tf.tfl_results(op.name, *operands, like=like, **attrs)


@rewrite("cast")
def cast_by_other_means(tf: TflBuilder, op: Op) -> Outcome:
    require_plain(op)
    [x], dtype = op.operands, op.result.dtype
    if dtype is types.i1:
        return tf.tfl("not_equal", x, tf.const(0, x.dtype), like=op.result)
    if x.dtype is types.i1:
        return tf.tfl("select_v2", x, tf.const(1, dtype), tf.const(0, dtype), like=op.result)
    return Skip("it is not to or from bool")


@rewrite("cast")
def uint8_as_quantized(tf: TflBuilder, op: Op) -> Outcome:
    """With steps of 1, the same bytes mean the same numbers. RESHAPE copies them as they are."""
    require_plain(op)
    [x], signed = op.operands, schemes.starting_at(1, 0)
    unsigned, sizes = schemes.with_sign(signed, False), tf.const(x.static_shape, types.i32)
    if x.dtype is types.ui8:
        steps = tf.tfl("reshape", x, sizes, like=schemes.typed(x, unsigned))
        return tf.cast(schemes.dequantized(tf, steps), op.result.dtype)
    if (x.dtype, op.result.dtype) != (types.f32, types.ui8):
        return Skip("it is not from uint8, or from float32 to uint8")
    steps = tf.tfl("quantize", tf.tfl("floor", x, like=x), like=schemes.typed(x, signed))
    steps = tf.tfl("quantize", steps, like=schemes.typed(x, unsigned))
    return tf.tfl("reshape", steps, sizes, like=op.result)


@rewrite("cast")
def cast_in_two_steps(tf: TflBuilder, op: Op) -> Outcome:
    require_plain(op)
    [x] = op.operands
    between = types.i32 if types.f32 in (x.dtype, op.result.dtype) else types.f32
    if between in (x.dtype, op.result.dtype) or x.dtype not in _NARROW:
        return Skip("a type between would not hold it")
    if between is types.f32 and not np.can_cast(x.dtype.numpy, op.result.dtype.numpy):
        return Skip("it wraps")
    wide = tf.tfl("cast", x, like=TensorType(x.shape, between))
    return tf.tfl("cast", wide, like=op.result)


def _widened(tf: TflBuilder, op: Op, dtype: ScalarType) -> Outcome:
    require_plain(op)
    if op.operands[data_places(op)[0]].dtype not in _NARROW:
        return Skip("its data is wide already")
    return tf.cast_like(retyped(tf, op, lambda x: tf.cast(x, dtype), dtype), op)


@rewrite(*MOVERS, *_ORDERING, priority=RETYPING)
def small_integers_as_int32(tf: TflBuilder, op: Op) -> Outcome:
    return _widened(tf, op, types.i32)


@rewrite(*MOVERS, *_ORDERING, priority=RETYPING)
def small_integers_as_floats(tf: TflBuilder, op: Op) -> Outcome:
    return _widened(tf, op, types.f32)


@rewrite(*MOVERS, priority=LAST)
def int32_as_two_floats(tf: TflBuilder, op: Op) -> Outcome:
    """A float32 holds 24 bits, so the high and the low half move apart."""
    data = [op.operands[index] for index in data_places(op)]
    if data[0].dtype is not types.i32:
        return Skip("it is not on int32")
    if all(x.constant and np.abs(x.array().astype(float)).max() <= _LARGEST_EXACT for x in data):
        return tf.cast_like(retyped(tf, op, lambda x: tf.cast(x, types.f32), types.f32), op)
    shares = {x: tf.Mul(tf.cast(x, types.f32), 1 / _HALF) for x in data}
    highs = {x: tf.int32(tf.Minimum(share, _HALF // 2 - 1)) for x, share in shares.items()}
    lows = {x: tf.Sub(x, tf.Mul(high, _HALF)) for x, high in highs.items()}

    def moved(halves: dict[Value, Value]) -> list[Value]:
        return tf.cast_like(retyped(tf, op, lambda x: tf.cast(halves[x], types.f32), types.f32), op)

    pairs = zip(moved(highs), moved(lows), strict=True)
    return [tf.AddV2(tf.Mul(high, _HALF), low) for high, low in pairs]


@rewrite(
    *(RULES.keys() - LAYERS.keys()), "arg_max", "arg_min", rounds_otherwise=True, priority=LAST
)
def quantized_in_float(tf: TflBuilder, op: Op) -> Outcome:
    def real(x: Value) -> Value:
        if x.constant is None:
            return schemes.dequantized(tf, x)
        return tf.const(schemes.as_real(x.array(), x).astype(np.float32))

    if not all(quantization_of(op.operands[index]) for index in data_places(op)):
        return Skip("it is not quantized")
    pairs = zip(retyped(tf, op, real, types.f32), op.results, strict=True)
    return [schemes.quantized(tf, x, s) if (s := quantization_of(old)) else x for x, old in pairs]


@rewrite("quantize", rounds_otherwise=True)
def rescale_in_float(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if not quantization_of(x):
        return Skip("it is from floats already")
    return tf.tfl("quantize", schemes.dequantized(tf, x), like=op.result)


@rewrite("relu", "relu6", "relu_n1_to_1")
def clamp_to_extremes(tf: TflBuilder, op: Op) -> Outcome:
    [x], scheme = op.operands, quantization_of(op.result)
    if scheme is None or quantization_of(x) != scheme:
        return Skip("it is not within one quantized type")
    low, high = {"tfl.relu": (0, np.inf), "tfl.relu6": (0, 6)}.get(op.name, (-1, 1))
    for name, end in (("maximum", low), ("minimum", high)):
        x = tf.tfl(name, x, schemes.constant(tf, np.array(end), scheme), like=x)
    return x
