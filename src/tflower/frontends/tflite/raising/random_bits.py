"""STABLEHLO_RNG_BIT_GENERATOR. StableHLO leaves its stream open, so this is LiteRT's."""

from __future__ import annotations

import math

from tflower.formats.flatbuffer import enum_names
from tflower.frontends.tflite.raising.rules import raising
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import TfBuilder
from tflower.ops.random.philox import StreamBuilder
from tflower.ops.random.threefry import build_threefry


@raising("stablehlo_rng_bit_generator")
def random_bits(tf: TfBuilder, state: Value, *, algorithm: int, op: Op) -> list[Value]:
    """The state is a key, a counter, and Philox's upper counter, which by default is the key."""
    shape, dtype = op.results[1].static_shape, op.results[1].dtype
    per_number = {4: 1, 8: 2}[dtype.numpy.itemsize]
    key, counter, *upper = tf.call(
        "Unpack", tf.Bitcast(state, type=types.i64), num=state.size_of(0)
    )
    is_threefry, count = enum_names("RngAlgorithm")[algorithm] == "THREEFRY", math.prod(shape)
    blocks = -(-count * per_number // (2 if is_threefry else 4))
    numbers = tf.cast(tf.Range(0, blocks, 1), types.i64)
    if is_threefry:
        words = build_threefry(tf, key, tf.AddV2(counter, numbers))
    else:
        words = StreamBuilder(tf, tf.Pack([key]), tf.Pack([counter, [*upper, key][0]])).blocks(
            numbers
        )
    words = tf.Slice(tf.Reshape(words, [-1]), [0], [count * per_number])
    bits = tf.Bitcast(tf.Reshape(words, [*shape, *[2] * (per_number - 1)]), type=dtype)
    following = tf.Pack([key, tf.AddV2(counter, blocks), *upper])
    return [tf.Bitcast(following, type=state.dtype), bits]
