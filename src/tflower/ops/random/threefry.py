"""The ThreeFry generator, and the order in which XLA lays out its words."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflower.ir import types
from tflower.ir.core import Unknown, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.random.stateless import count_of

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_ROUNDS, _PARITY = 20, 0x1BD11BDA
_THREEFRY_STATE = "ThreeFry's state must have two elements"


def _threefry(key: Array, counters: Array) -> Array:
    """Threefry 2x32-20, from the same paper as Philox. Each counter gives a row of two words."""
    keys = key.copy().view(np.uint32)
    keys = np.append(keys, keys[0] ^ keys[1] ^ _PARITY)
    a, b = counters.view(np.uint32).reshape(-1, 2).T + keys[:2, None]
    for turn, rotations in enumerate(np.resize(_ROTATIONS, (_ROUNDS // 4, 4)).tolist(), 1):
        for bits in rotations:
            a = a + b
            b = (b << bits | b >> 32 - bits) ^ a
        a, b = a + keys[turn % 3], b + keys[(turn + 1) % 3] + turn
    return np.stack([a, b], -1)


def build_threefry(tf: TfBuilder, key: Value, counters: Value) -> Value:
    """Each int64 counter gives two words."""
    keys, (a, b) = (
        tf.call("Unpack", tf.Bitcast(x, type=types.ui32), num=2, axis=-1) for x in (key, counters)
    )
    keys = [*keys, tf.BitwiseXor(tf.BitwiseXor(*keys), _PARITY)]
    a, b = tf.AddV2(a, keys[0]), tf.AddV2(b, keys[1])
    for number in range(_ROUNDS):
        a, bits = tf.AddV2(a, b), _ROTATIONS[number % len(_ROTATIONS)]
        b = tf.BitwiseXor(tf.BitwiseOr(tf.LeftShift(b, bits), tf.RightShift(b, 32 - bits)), a)
        if number % 4 == 3:
            turn = number // 4 + 1
            a, b = tf.AddV2(a, keys[turn % 3]), tf.AddV2(b, tf.AddV2(keys[(turn + 1) % 3], turn))
    return tf.Pack([a, b], axis=-1)


def _halving(shape: Sequence[int]) -> tuple[int, int, int]:
    """The sizes before, along and after the axis whose neighbours share a ThreeFry counter.

    That is the first axis of even size, or else the longest.
    """
    sizes = list(shape) or [1]
    axis = next((i for i, n in enumerate(sizes) if n % 2 == 0), sizes.index(max(sizes)))
    return math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])


def threefry_words(state: Array, sizes: Array, is_wide: bool) -> tuple[Array, Array]:
    if state.shape != (2,):
        raise ValueError(_THREEFRY_STATE)
    before, length, after = _halving(sizes.tolist())
    pairs = -(-length // 2)
    used = count_of(sizes) if is_wide else before * pairs * after
    words = _threefry(state[:1], state[1] + np.arange(used, dtype=np.uint64))
    if not is_wide:
        words = words.reshape(before, pairs, after, 2).swapaxes(2, 3)
        words = words.reshape(before, 2 * pairs, after)[:, :length]
    return state + np.array([0, used], np.uint64), words


def build_threefry_words(
    tf: TfBuilder, state: Value, sizes: Value, is_wide: bool
) -> tuple[Value, Value]:
    if state.size_of(0) != 2:
        raise Unknown(_THREEFRY_STATE)
    before, length, after = _halving(sizes.array().tolist())
    pairs = -(-length // 2)
    used = before * (length if is_wide else pairs) * after
    key, counter = tf.call("Unpack", state, num=2)
    words = build_threefry(tf, key, tf.AddV2(counter, tf.cast(tf.Range(0, used, 1), types.i64)))
    words = tf.Bitcast(words, type=types.i32)
    if not is_wide:
        words = tf.Transpose(tf.Reshape(words, [before, pairs, after, 2]), [0, 1, 3, 2])
        words = tf.Reshape(words, [before, 2 * pairs, after])
        words = tf.Slice(words, [0, 0, 0], [before, length, after])
    return tf.AddV2(state, [0, used]), words
