"""Uniform and normal numbers that a seed decides: the same ones as TensorFlow's on a CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.registry import (
    Computed,
    decomposition,
    evaluation,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import requested_shape, sizes_in
from tflower.ops.random import philox
from tflower.ops.random.philox import PHILOX, Stream, StreamBuilder
from tflower.ops.random.stateful import TRUNCATION

# In each pair the first op takes a seed, and the second a key, a counter and an algorithm.
_UNIFORM = ("tf.StatelessRandomUniform", "tf.StatelessRandomUniformV2")
_BOUNDED = ("tf.StatelessRandomUniformInt", "tf.StatelessRandomUniformIntV2")
_BITS = ("tf.StatelessRandomUniformFullInt", "tf.StatelessRandomUniformFullIntV2")
_NORMAL = ("tf.StatelessRandomNormal", "tf.StatelessRandomNormalV2")
_TRUNCATED = ("tf.StatelessTruncatedNormal", "tf.StatelessTruncatedNormalV2")
_SEEDING = ("tf.StatelessRandomGetKeyCounter", "tf.StatelessRandomGetKeyCounterAlg")

_BLOCKS_PER_TRUNCATED = 64
"""Each block's worth of truncated numbers starts afresh, with this many blocks kept for each."""
_CANDIDATES = 16
"""Fewer than four of so many normal numbers are within the truncation twice in 10^15 times."""


def stream_of(source: Sequence[Array]) -> Stream:
    return Stream.seeded(*source) if len(source) == 1 else Stream.of(*source)


def builder_of(tf: TfBuilder, source: Sequence[Value]) -> StreamBuilder:
    return StreamBuilder.seeded(tf, *source) if len(source) == 1 else StreamBuilder.of(tf, *source)


def count_of(sizes: Array) -> int:
    if sizes.ndim != 1 or (sizes < 0).any():
        raise ValueError("the shape must be a vector with no negative size")
    return math.prod(sizes.tolist())


def build_count(tf: TfBuilder, sizes: Value) -> Size:
    narrow = tf.cast(sizes, types.i32)
    known = enumerate(sizes_in(sizes))
    return tf.product([n if isinstance(n, int) else tf.GatherV2(narrow, i, 0) for i, n in known])


def _shaped(numbers: Array, sizes: Array) -> Array:
    return numbers.reshape(-1)[: count_of(sizes)].reshape(sizes.tolist())


def build_first(tf: TfBuilder, numbers: Value, count: Size) -> Value:
    return tf.Slice(tf.Reshape(numbers, [-1]), [0], [count])


def _build_result(tf: TfBuilder, op: Op, numbers: Value) -> Value:
    sizes = op.operands[0]
    shaped = tf.Reshape(build_first(tf, numbers, build_count(tf, sizes)), sizes)
    return tf.cast(shaped, op.result.dtype)


def _blocks(op: Op, sizes: Array, source: Sequence[Array]) -> Array:
    return stream_of(source).enough_for(count_of(sizes), op.result.dtype)


def _build_blocks(tf: TfBuilder, op: Op, source: Sequence[Value]) -> Value:
    return builder_of(tf, source).enough_for(build_count(tf, op.operands[0]), op.result.dtype)


@shape_rule(*_SEEDING, "tf.StatelessRandomGetAlg")
def seeding_shapes(*seed: Value) -> list[Shape]:
    return [(1,), (2,), ()] if seed else [()]


@evaluation(*_SEEDING)
def key_and_counter(seed: Array, *, op: Op) -> Computed:
    stream = Stream.seeded(seed)
    return [stream.key, stream.counter, PHILOX][: len(op.results)]


@decomposition(*_SEEDING)
def scramble_seed(tf: TfBuilder, op: Op) -> Outcome:
    stream = StreamBuilder.seeded(tf, *op.operands)
    return [stream.key, stream.counter, tf.const(PHILOX)][: len(op.results)]


@simplification("tf.StatelessRandomGetKeyCounterAlg")
def separate_algorithm(tf: TfBuilder, op: Op) -> Outcome:
    return [*tf.call("StatelessRandomGetKeyCounter", *op.operands), tf.const(PHILOX)]


@evaluation("tf.StatelessRandomGetAlg")
def algorithm() -> Computed:
    return PHILOX


@simplification("tf.StatelessRandomGetAlg")
def known_algorithm(tf: TfBuilder, op: Op) -> Outcome:
    """The op does not fold: it is marked as stateful, because it depends on the device."""
    return tf.const(PHILOX)


shape_rule(*_UNIFORM, *_BOUNDED, *_BITS, *_NORMAL, *_TRUNCATED)(requested_shape)


@evaluation(*_UNIFORM, *_NORMAL)
def draw_floats(sizes: Array, *source: Array, op: Op) -> Computed:
    convert = philox.fractions if "Uniform" in op.name else philox.normals
    return _shaped(convert(_blocks(op, sizes, source), op.result.dtype), sizes)


@decomposition(*_UNIFORM, *_NORMAL)
def floats_from_words(tf: TfBuilder, op: Op) -> Outcome:
    convert = philox.build_fractions if op.name in _UNIFORM else philox.build_normals
    blocks = _build_blocks(tf, op, op.operands[1:])
    return _build_result(tf, op, convert(tf, blocks, op.result.dtype))


@evaluation(*_BITS)
def draw_bits(sizes: Array, *source: Array, op: Op) -> Computed:
    return _shaped(_blocks(op, sizes, source).view(op.result.dtype.numpy), sizes)


@decomposition(*_BITS)
def bits_from_words(tf: TfBuilder, op: Op) -> Outcome:
    (sizes, *source), dtype = op.operands, op.result.dtype
    signed = types.i64 if dtype.numpy.itemsize == 8 else types.i32
    bits = tf.Bitcast(_build_blocks(tf, op, source), type=signed)
    return tf.Bitcast(tf.Reshape(build_first(tf, bits, build_count(tf, sizes)), sizes), type=dtype)


@evaluation(*_BOUNDED)
def draw_between(sizes: Array, *others: Array, op: Op) -> Computed:
    *source, low, high = others
    bits = _shaped(_blocks(op, sizes, source).view(f"u{low.itemsize}"), sizes)
    if not bits.size:
        return bits
    if low >= high:
        raise ValueError(f"the lower bound {low} is not below the upper bound {high}")
    return (bits % (high.item() - low.item())).astype(low.dtype) + low


def _build_unsigned_remainder(tf: TfBuilder, x: Value, divisor: Value) -> Value:
    """Of int64s that stand for uint64s."""
    top_bit, small = tf.const(-(2**63), types.i64), tf.Maximum(divisor, 1)
    has_top_bit = tf.Less(x, 0)
    by_parts = tf.Sub(tf.FloorMod(tf.Sub(x, top_bit), small), tf.FloorMod(top_bit, small))
    by_small = tf.FloorMod(tf.SelectV2(has_top_bit, by_parts, x), small)
    # A divisor of 2^63 or more goes in once at most.
    goes_in = tf.LogicalAnd(has_top_bit, tf.GreaterEqual(x, divisor))
    return tf.SelectV2(tf.Less(divisor, 0), tf.SelectV2(goes_in, tf.Sub(x, divisor), x), by_small)


@decomposition(*_BOUNDED)
def remainders_of_words(tf: TfBuilder, op: Op) -> Outcome:
    blocks = _build_blocks(tf, op, op.operands[1:-2])
    low, high = (tf.cast(bound, types.i64) for bound in op.operands[-2:])
    span = tf.Sub(high, low)
    if op.result.dtype is types.i64:
        offsets = _build_unsigned_remainder(tf, tf.Bitcast(blocks, type=types.i64), span)
    else:
        offsets = tf.FloorMod(philox.build_unsigned(tf, blocks), span)
    return _build_result(tf, op, tf.AddV2(offsets, low))


@evaluation(*_TRUNCATED)
def draw_truncated(sizes: Array, *source: Array, op: Op) -> Computed:
    stream, dtype = stream_of(source), op.result.dtype
    wanted = philox.per_block(dtype)
    groups = np.arange(-(-count_of(sizes) // wanted))
    result = np.empty((len(groups), wanted))
    found = np.empty((len(groups), 0))
    while groups.size:
        blocks = stream.blocks(groups * wanted * _BLOCKS_PER_TRUNCATED + found.shape[1] // wanted)
        found = np.hstack([found, philox.normals(blocks, dtype)])
        is_kept = np.abs(found) < TRUNCATION
        is_kept &= is_kept.cumsum(1) <= wanted
        is_full = is_kept.sum(1) == wanted
        result[groups[is_full]] = found[is_kept & is_full[:, None]].reshape(-1, wanted)
        groups, found = groups[~is_full], found[~is_full]
    return _shaped(result, sizes)


@decomposition(*_TRUNCATED)
def first_within_truncation(tf: TfBuilder, op: Op) -> Outcome:
    (sizes, *source), dtype = op.operands, op.result.dtype
    wanted = philox.per_block(dtype)
    groups = philox.build_block_count(tf, build_count(tf, sizes), dtype)
    spacing = wanted * _BLOCKS_PER_TRUNCATED
    blocks = builder_of(tf, source).runs(groups, _CANDIDATES // wanted, spacing)
    found = tf.Reshape(philox.build_normals(tf, blocks, dtype), [-1, 1, _CANDIDATES])
    is_kept = tf.cast(tf.Less(tf.Abs(found), TRUNCATION), types.i32)
    ranks = tf.Mul(tf.Cumsum(is_kept, 2), is_kept)
    is_chosen = tf.Equal(ranks, [[rank + 1] for rank in range(wanted)])
    return _build_result(tf, op, tf.Sum(tf.Mul(found, tf.cast(is_chosen, types.f32)), 2))
