"""Hashes of strings. A trained model depends on every bit of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from tflower.ir.core import Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.shapes import same_shape

_MURMUR_FACTOR, _MURMUR_SHIFT, _MURMUR_SEED = 0xC6A4A7935BD1E995, 47, 0xDECAFCAFFE
_64_BITS = (1 << 64) - 1
Word = TypeVar("Word", int, Array)


def farm_hashes(strings: Iterable[bytes]) -> Array:
    import farmhash

    return np.fromiter(map(farmhash.Fingerprint64, strings), np.uint64)


def sip_hashes(strings: Iterable[bytes], key: Sequence[int]) -> Array:
    from siphash24 import siphash24

    if len(key) != 2:
        raise ValueError("the key must be two integers")
    secret = np.array(key, "<i8").tobytes()
    return np.frombuffer(b"".join(siphash24(text, key=secret).digest() for text in strings), "<u8")


def combined_hashes(first: Array, second: Array) -> Array:
    """One hash for each pair of hashes, by a round of MurmurHash64A."""
    return _finish(_absorb(first ^ _MURMUR_FACTOR, second))


def _murmur_hash(text: bytes) -> int:
    """MurmurHash64A, which the maintained libraries have dropped for MurmurHash3."""
    state = _MURMUR_SEED ^ _scale(len(text))
    whole = len(text) // 8 * 8
    for word in np.frombuffer(text[:whole], "<u8").tolist():
        state = _absorb(state, word)
    if tail := text[whole:]:
        state = _scale(state ^ int.from_bytes(tail, "little"))
    return _finish(state)


def _scale(word: Word) -> Word:
    scaled: Word = word * _MURMUR_FACTOR & _64_BITS
    return scaled


def _fold(word: Word) -> Word:
    folded: Word = word ^ word >> _MURMUR_SHIFT
    return folded


def _absorb(state: Word, word: Word) -> Word:
    return _scale(state ^ _scale(_fold(_scale(word))))


def _finish(state: Word) -> Word:
    return _fold(_scale(_fold(state)))


def _buckets(hashes: Array, count: int, like: Array) -> Array:
    if count < 1:
        raise ValueError("there must be at least one bucket")
    return (hashes % np.uint64(count)).reshape(like.shape)


shape_rule("tf.StringToHashBucket", "tf.StringToHashBucketFast", "tf.StringToHashBucketStrong")(
    same_shape
)


@evaluation("tf.StringToHashBucket")
def legacy_buckets(x: Array, *, num_buckets: int) -> Array:
    return _buckets(np.fromiter(map(_murmur_hash, x.flat), np.uint64), num_buckets, x)


@evaluation("tf.StringToHashBucketFast")
def fast_buckets(x: Array, *, num_buckets: int) -> Array:
    return _buckets(farm_hashes(x.flat), num_buckets, x)


@evaluation("tf.StringToHashBucketStrong")
def strong_buckets(x: Array, *, num_buckets: int, key: Sequence[int]) -> Array:
    return _buckets(sip_hashes(x.flat, key), num_buckets, x)


@shape_rule("tf.Fingerprint")
def fingerprint_shape(x: Value, method: Value) -> Shape:
    return (x.shape[0] if x.has_rank else ANY, 8)


@evaluation("tf.Fingerprint")
def fingerprint(x: Array, method: Array) -> Array:
    """One for each row. Several strings in a row count as the bytes of their own hashes."""
    if method.item() != b"farmhash64":
        raise ValueError("the only method is farmhash64")
    if x.dtype.hasobject:
        hashes = farm_hashes(x.flat)
        if x.size != len(x):
            hashes = farm_hashes(row.tobytes() for row in hashes.reshape(x.shape))
    else:
        hashes = farm_hashes(row.tobytes() for row in x)
    return hashes.view(np.uint8).reshape(-1, 8)
