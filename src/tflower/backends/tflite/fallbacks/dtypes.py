"""Computes an op in another type, where its builtin does not take the one that it has."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, can_be_zero
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ir.types import ScalarType
from tflower.ops.core.names import tf_ops, tfl_ops

OTHER_TYPES: RuleSet[TflBuilder] = RuleSet()


_REARRANGE = tf_ops("""BroadcastTo DepthToSpace GatherNd GatherV2 MirrorPad ReverseSequence
    ReverseV2 SpaceToDepth Split SplitV Transpose Unpack""")
_MOVE_DATA = _REARRANGE | tf_ops("""BatchToSpaceND ConcatV2 Fill OneHot Pack Pad PadV2 SelectV2
    Slice SpaceToBatchND StridedSlice Tile XlaDynamicUpdateSlice""")
# These give the same result on widened integers, once that is narrowed again.
_EXACT_WHEN_WIDENED = tf_ops("""Abs AddV2 ArgMax ArgMin Cumsum Div Equal FloorDiv FloorMod Greater
GreaterEqual Less LessEqual Max Maximum Mean Min Minimum Mul Neg NotEqual Pow Prod RealDiv ScatterNd
Sign Square SquaredDifference Sub Sum TopKV2 Unique UnsortedSegmentProd UnsortedSegmentSum Where""")
_KEEP_ELEMENTS = tfl_ops("expand_dims gather reshape slice squeeze strided_slice transpose")
_NEED_BOOLEANS = tf_ops("Equal NotEqual SelectV2")
_WIDER = {
    **dict.fromkeys((types.i1, types.i8, types.ui8, types.i16, types.ui16), types.i32),
    types.ui32: types.i64,
}


def _data_type(op: Op) -> ScalarType:
    dtype: ScalarType = attribute(op, "Tparams" if op.name.startswith("tf.Gather") else "T")
    return dtype


@OTHER_TYPES.on(*_MOVE_DATA, *_EXACT_WHEN_WIDENED)
def compute_in_wider_integers(tf: TflBuilder, op: Op) -> Outcome:
    narrow = _data_type(op)
    if narrow not in _WIDER or (narrow is types.i1 and op.name in _NEED_BOOLEANS):
        return NO_MATCH
    operands = [tf.cast(x, _WIDER[narrow]) if x.dtype is narrow else x for x in op.operands]
    results = tf.retyped(op, operands, {narrow: _WIDER[narrow]})
    if op.name in ("tf.Max", "tf.Min") and any(map(can_be_zero, op.operands[0].shape)):
        # Of no elements it is the wider type's limit, which narrowing would wrap.
        limits, [wide] = np.iinfo(narrow.numpy), results
        results = [
            tf.Maximum(wide, limits.min) if op.name == "tf.Max" else tf.Minimum(wide, limits.max)
        ]
    return tf.cast_like(results, op)


@OTHER_TYPES.on(*_MOVE_DATA, *tf_ops("AddV2 Equal Mul NotEqual Sub"))
def compute_uint64_as_signed(tf: TflBuilder, op: Op) -> Outcome:
    """These ops give the same bits either way."""
    if _data_type(op) is not types.ui64:
        return NO_MATCH
    operands = [tf.Bitcast(x, type=types.i64) if x.dtype is types.ui64 else x for x in op.operands]
    results = tf.retyped(op, operands, {types.ui64: types.i64})
    return [tf.Bitcast(x, type=types.ui64) if x.dtype is types.i64 else x for x in results]


@OTHER_TYPES.on(*_REARRANGE)
def rearrange_strings_by_position(tf: TflBuilder, op: Op) -> Outcome:
    """The op moves each string's position, and GATHER then fetches the strings."""
    if _data_type(op) is not types.string:
        return NO_MATCH
    [x] = (value for value in op.operands if value.dtype is types.string)
    if op.name == "tf.GatherV2" and x.rank == 1:
        return NO_MATCH
    positions = tf.Reshape(tf.Range(0, tf.Size(x), 1), tf.Shape(x))
    moved = tf.retyped(op, [positions if y is x else y for y in op.operands], {x.dtype: types.i32})
    return [tf.GatherV2(tf.Reshape(x, [-1]), indices, 0) for indices in moved]


def fits_int32(x: Value) -> bool:
    """Sizes and places do, as TFLite stores them so. The ops before `x` are already lowered."""
    while mover := x.producer(*_KEEP_ELEMENTS):
        x = mover.operands[0]
    if x.producer("tfl.arg_max", "tfl.arg_min", "tfl.shape", "tfl.where"):
        return True
    if widening := x.producer("tfl.cast"):
        return bool(np.can_cast(widening.operands[0].dtype.numpy, np.int32))
    if x.constant is not None:
        return all(abs(number) < 2**31 for number in x.ints())
    return x.partial is not None and all(
        size is not ANY and not (isinstance(size, int) and abs(size) >= 2**31)
        for size in x.partial.flat
    )


def saturated_int32(tf: TflBuilder, x: Value) -> Value:
    """For a bound or an index that may validly be far out of range, and must not wrap."""
    if x.dtype is types.i64 and not fits_int32(x):
        x = tf.Maximum(tf.Minimum(x, 2**31 - 1), 1 - 2**31)
    return tf.int32(x)


@OTHER_TYPES.on("tf.Cast")
def cast_uint64_as_signed(tf: TflBuilder, op: Op) -> Outcome:
    x, dtype = op.operands[0], op.result.dtype
    if dtype is types.ui64:
        if x.dtype.is_float:
            x = tf.SelectV2(tf.Less(x, 2.0**63), x, tf.Sub(x, 2.0**64))
        return tf.Bitcast(tf.cast(x, types.i64), type=dtype)
    if x.dtype is not types.ui64:
        return NO_MATCH
    signed = tf.cast(tf.Bitcast(x, type=types.i64), dtype)
    if dtype.is_float:
        return tf.SelectV2(tf.Less(signed, 0), tf.AddV2(signed, 2.0**64), signed)
    return signed


@OTHER_TYPES.on("tf.FloorDiv", "tf.Div", "tf.RealDiv")
def divide_int64(tf: TflBuilder, op: Op) -> Outcome:
    """LiteRT has a 64-bit remainder, but no division.

    Less the remainder, the dividend is an exact multiple. A float32 estimate of its quotient is
    right in 22 bits, so three rounds find all 64.
    """
    a, b = op.operands
    if a.dtype is not types.i64:
        return NO_MATCH
    if fits_int32(a) and fits_int32(b):
        return tf.cast(getattr(tf, op.name[3:])(tf.int32(a), tf.int32(b)), types.i64)
    if op.name != "tf.FloorDiv":
        return tf.Mul(tf.FloorDiv(tf.Abs(a), tf.Abs(b)), tf.Mul(tf.Sign(a), tf.Sign(b)))

    def estimate(x: Value) -> Value:
        return tf.cast(tf.Round(tf.RealDiv(tf.cast(x, types.f32), divisor)), types.i64)

    multiple, divisor = tf.Sub(a, tf.FloorMod(a, b)), tf.cast(b, types.f32)
    quotient = estimate(multiple)
    for _ in range(2):
        quotient = tf.AddV2(quotient, estimate(tf.Sub(multiple, tf.Mul(quotient, b))))
    return quotient


@OTHER_TYPES.on("tf.SquaredDifference")
def square_of_int64_difference(tf: TflBuilder, op: Op) -> Outcome:
    return tf.Square(tf.Sub(*op.operands)) if op.result.dtype is types.i64 else NO_MATCH


@OTHER_TYPES.on("tf.Pow")
def int64_power_by_squaring(tf: TflBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    if x.dtype is not types.i64:
        return NO_MATCH
    # Only the powers of -1, 0 and 1 fit past 63, and they depend on the exponent's parity alone.
    exponent = tf.int32(tf.Minimum(exponent, tf.AddV2(tf.FloorMod(exponent, 2), 62)))
    result = tf.OnesLike(x)
    for bit in range(6):
        is_set = tf.Equal(tf.FloorMod(tf.FloorDiv(exponent, 1 << bit), 2), 1)
        result, x = tf.SelectV2(is_set, tf.Mul(result, x), result), tf.Square(x)
    return result


@OTHER_TYPES.on("tf.ArgMax", "tf.ArgMin")
def place_of_int64_extreme(tf: TflBuilder, op: Op) -> Outcome:
    x, axis = op.operands
    if x.dtype is not types.i64:
        return NO_MATCH
    extreme = (tf.Max if op.name == "tf.ArgMax" else tf.Min)(x, axis, keep_dims=True)
    return tf.ArgMax(tf.int32(tf.Equal(x, extreme)), axis, output_type=op.result.dtype)


@OTHER_TYPES.on("tf.UnsortedSegmentSum")
def sum_int64_by_scattering(tf: TflBuilder, op: Op) -> Outcome:
    """The rows of no segment go to a spare one."""
    x, ids, count = op.operands
    if x.dtype is not types.i64:
        return NO_MATCH
    ids, count, inner = saturated_int32(tf, ids), tf.int32(count), tf.sizes(x)[ids.rank :]
    places = tf.ExpandDims(tf.SelectV2(tf.Less(ids, 0), count, ids), -1)
    sums = tf.ScatterNd(places, x, [tf.AddV2(count, 1), *inner])
    return tf.Slice(sums, [0] * sums.rank, [count, *inner])
