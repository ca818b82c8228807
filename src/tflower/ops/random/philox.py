"""TensorFlow's random stream, Philox 4x32-10, in NumPy and in tf ops.

Each block of four 32-bit words is a function of a key, a counter and the block's number alone. See
Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3".
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tflower.ir import types
from tflower.ir.core import Unknown, Value
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.builder import Size, TfBuilder

PHILOX, THREEFRY, _AUTOMATIC = 1, 2, 3
"""Values of an op's `alg` input."""
_ONLY_PHILOX = "TensorFlow's CPU kernels, and tflower, have only the Philox algorithm"
_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = np.outer(range(_ROUNDS), (0x9E3779B9, 0xBB67AE85)).astype(np.uint32)
_SEEDING_KEY = np.array([0x02461E29_3EC8F720], np.uint64)
MANTISSA_BITS = {types.bf16: 7, types.f16: 10, types.f32: 23, types.f64: 52}
_LEAST_FRACTION = 1e-7
"""Keeps the Box-Muller transform from the logarithm of zero."""


def per_block(dtype: ScalarType) -> int:
    """How many numbers a block gives. One of under 32 bits still takes a whole word."""
    return 2 if dtype.numpy.itemsize == 8 else 4


@dataclass(frozen=True)
class Stream:
    key: Array
    counter: Array

    @classmethod
    def of(cls, key: Array, counter: Array, algorithm: Array) -> Stream:
        if algorithm.item() not in (PHILOX, _AUTOMATIC):
            raise ValueError(_ONLY_PHILOX)
        if key.shape != (1,) or counter.ndim != 1 or len(counter) < 2:
            raise ValueError("the key must have one element, and the counter at least two")
        return cls(key, counter[:2])

    @classmethod
    def seeded(cls, seed: Array) -> Stream:
        if seed.shape != (2,):
            raise ValueError("the seed must have shape [2]")
        scrambled = cls(_SEEDING_KEY, seed.astype(np.uint64)).blocks(np.arange(1))
        key, high = scrambled.view(np.uint64)[0]
        return cls(np.array([key]), np.array([0, high], np.uint64))

    def counters(self, numbers: Array) -> tuple[Array, Array]:
        """The low and high halves of each block's counter."""
        low = self.counter[0] + numbers.astype(np.uint64)
        return low, self.counter[1] + (low < self.counter[0]).astype(np.uint64)

    def blocks(self, numbers: Array) -> Array:
        """With a new last axis of four uint32 words."""
        halves = self.counters(numbers)
        a, b, c, d = (part.astype(np.uint32) for x in halves for part in (x, x >> 32))
        for first_key, second_key in self.key.copy().view(np.uint32) + _KEY_STEPS:
            first, second = a * np.uint64(_MULTIPLIERS[0]), c * np.uint64(_MULTIPLIERS[1])
            a = (second >> 32).astype(np.uint32) ^ b ^ first_key
            c = (first >> 32).astype(np.uint32) ^ d ^ second_key
            b, d = second.astype(np.uint32), first.astype(np.uint32)
        return np.stack([a, b, c, d], -1)

    def enough_for(self, count: int, dtype: ScalarType) -> Array:
        return self.blocks(np.arange(-(-count // per_block(dtype))))


def fractions(blocks: Array, dtype: ScalarType) -> Array:
    """Uniform in [0, 1): the low bits of a word, or of a pair whose first word is the higher."""
    steps = 1 << MANTISSA_BITS[dtype]
    if dtype is types.f64:
        blocks = blocks[..., ::2].astype(np.uint64) << 32 | blocks[..., 1::2]
    exact: Array = (blocks % steps) / steps
    return exact if dtype is types.f64 else exact.astype(np.float32)


def normals(blocks: Array, dtype: ScalarType) -> Array:
    """Two from each two fractions, by the Box-Muller transform."""
    drawn = fractions(blocks, dtype if dtype is types.f64 else types.f32)
    radius = np.sqrt(-2 * np.log(np.maximum(drawn[..., ::2], _LEAST_FRACTION)))
    angle = (math.tau * drawn[..., 1::2].astype(float)).astype(drawn.dtype)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1).reshape(drawn.shape)


@dataclass(frozen=True)
class StreamBuilder:
    """The same numbers as `Stream`, from tf ops. Words are int32, and every float is float32."""

    tf: TfBuilder
    key: Value
    counter: Value

    @classmethod
    def of(cls, tf: TfBuilder, key: Value, counter: Value, algorithm: Value) -> StreamBuilder:
        if algorithm.item() not in (PHILOX, _AUTOMATIC):
            raise Unknown(_ONLY_PHILOX)
        return cls(tf, key, counter)

    @classmethod
    def seeded(cls, tf: TfBuilder, seed: Value) -> StreamBuilder:
        start = tf.Reshape(tf.cast(seed, types.i64), [1, 2])
        scrambled = tf.Bitcast(_build_rounds(tf, tf.const(_SEEDING_KEY), start), type=types.i64)
        halves = tf.Reshape(scrambled, [2])
        key, counter = tf.Slice(halves, [0], [1]), tf.Mul(halves, [0, 1])
        return cls(tf, tf.Bitcast(key, type=types.ui64), tf.Bitcast(counter, type=types.ui64))

    def counters(self, numbers: Value) -> tuple[Value, Value]:
        tf, counter = self.tf, self.tf.Bitcast(self.counter, type=types.i64)
        start, high = (tf.Slice(counter, [index], [1]) for index in range(2))
        low = tf.AddV2(start, tf.cast(numbers, types.i64))
        carries = tf.LogicalAnd(tf.Less(start, 0), tf.GreaterEqual(low, 0))
        return low, tf.AddV2(high, tf.cast(carries, types.i64))

    def blocks(self, numbers: Value) -> Value:
        """From a vector of block numbers, to words of shape [blocks, 2, 2]."""
        return _build_rounds(self.tf, self.key, self.tf.Pack(self.counters(numbers), axis=1))

    def enough_for(self, count: Size, dtype: ScalarType) -> Value:
        return self.blocks(self.tf.Range(0, build_block_count(self.tf, count, dtype), 1))

    def runs(self, count: Size, length: int, spacing: int) -> Value:
        """`count` runs of consecutive blocks, whose starts are `spacing` blocks apart."""
        tf = self.tf
        starts = tf.Mul(tf.cast(tf.Range(0, count, 1), types.i64), spacing)
        return self.blocks(tf.Reshape(tf.AddV2(tf.ExpandDims(starts, 1), range(length)), [-1]))


def build_block_count(tf: TfBuilder, count: Size, dtype: ScalarType) -> Value:
    return tf.FloorDiv(tf.AddV2(count, per_block(dtype) - 1), per_block(dtype))


def build_unsigned(tf: TfBuilder, words: Value) -> Value:
    return tf.cast(tf.Bitcast(words, type=types.ui32), types.i64)


def _build_rounds(tf: TfBuilder, key: Value, counters: Value) -> Value:
    """Works on a block's two halves at once. A product of words fills an int64, sign bit too."""
    keys = tf.AddV2(tf.Bitcast(key, type=types.i32), _KEY_STEPS.view(np.int32))
    even, odd = tf.call("Unpack", tf.Bitcast(counters, type=types.i32), num=2, axis=2)
    for round_key in tf.call("Unpack", keys, num=_ROUNDS):
        products = tf.ReverseV2(tf.Mul(build_unsigned(tf, even), _MULTIPLIERS), [1])
        low, high = tf.call("Unpack", tf.Bitcast(products, type=types.i32), num=2, axis=2)
        even, odd = tf.BitwiseXor(tf.BitwiseXor(high, odd), round_key), low
    return tf.Pack([even, odd], axis=2)


def build_fractions(
    tf: TfBuilder, blocks: Value, dtype: ScalarType, *, from_one: bool = False
) -> Value:
    """A vector. `from_one` gives 1 less each, which is precise only if taken before rounding."""
    steps = 1 << MANTISSA_BITS[dtype]
    if dtype is types.f64:
        blocks = tf.Bitcast(tf.ReverseV2(blocks, [2]), type=types.i64)
    mantissas = tf.FloorMod(tf.Reshape(blocks, [-1]), steps)
    mantissas = tf.Sub(steps, mantissas) if from_one else mantissas
    drawn = tf.Mul(tf.cast(mantissas, types.f32), 1 / steps)
    # Rounding a float64 fraction must not make it 1.
    return tf.Minimum(drawn, 1 - 2**-24) if dtype is types.f64 else drawn


def build_normals(tf: TfBuilder, blocks: Value, dtype: ScalarType) -> Value:
    """A vector."""
    drawn = build_fractions(tf, blocks, dtype if dtype is types.f64 else types.f32)
    first, second = tf.call("Split", 1, tf.Reshape(drawn, [-1, 2]), num_split=2)
    square = tf.Mul(tf.Log(tf.Maximum(first, _LEAST_FRACTION)), -2)
    # Near 1, XNNPACK's logarithm is short by a step of float32, and this lower bound is closer.
    radius = tf.Sqrt(tf.Maximum(square, tf.Mul(tf.Sub(1, first), tf.Sub(3, first))))
    angle = tf.Mul(second, math.tau)
    return tf.Reshape(tf.Mul(tf.ConcatV2([tf.Sin(angle), tf.Cos(angle)], 1), radius), [-1])
