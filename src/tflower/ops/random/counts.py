"""Poisson and binomial numbers. Those that a seed decides are TensorFlow's on a CPU.

A small mean is reached by adding up waiting times. A larger one takes Hörmann's transformed
rejection: see "The transformed rejection method for generating Poisson random variables" and "The
generation of binomial random variates". Each sample has a run of blocks of its own.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.control.repetition import any_of, repeat
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, no_gradient, shape_rule
from tflower.ops.core.shapes import requested_shape
from tflower.ops.math.incomplete import log_gamma_term
from tflower.ops.random import philox
from tflower.ops.random.philox import Stream, StreamBuilder
from tflower.ops.random.stateless import build_count, count_of

_LARGE_MEAN = 10
_SPACING, _WAITING_BINOMIAL_SPACING = 256, 42
_MOST_BLOCKS = 64
"""A sample needs more under once in 10^30 times."""

shape_rule("tf.StatelessRandomBinomial", "tf.StatelessRandomPoisson")(requested_shape)
no_gradient("tf.StatelessRandomBinomial", "tf.StatelessRandomPoisson")


def _fractions(stream: Stream, first_block: int) -> Iterator[float]:
    """A block gives two, and the second goes first."""
    for start in itertools.count(first_block, 8):
        pairs = philox.fractions(stream.blocks(np.arange(start, start + 8)), types.f64)
        yield from pairs[:, ::-1].ravel().tolist()


def _poisson(stream: Stream, turn: int, rate: float) -> float:
    draws = _fractions(stream, turn * _SPACING)
    if not math.isfinite(rate):
        return max(rate, 0)
    if rate < _LARGE_MEAN:
        products = itertools.accumulate(draws, lambda a, b: a * b)
        return next(k for k, product in enumerate(products) if product <= math.exp(-max(rate, 0)))
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    while True:
        u, v = next(draws) - 0.5, next(draws)
        room = 0.5 - abs(u)
        k = math.floor((2 * a / room + b) * u + rate + 0.43)
        if room >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k >= 0 and (room >= 0.013 or v <= room):
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / room**2 + b)
            if math.log(height) <= k * math.log(rate) - rate - math.lgamma(k + 1):
                return k


def _binomial(stream: Stream, turn: int, count: float, chance: float) -> float:
    if count <= 0 or chance <= 0 or chance >= 1:
        return count if count > 0 and chance >= 1 else 0
    if not math.isfinite(count + chance):
        return math.nan
    if chance > 0.5:
        return count - _binomial(stream, turn, count, 1 - chance)
    if np.float32(count * chance) < _LARGE_MEAN:
        draws = _fractions(stream, turn * _WAITING_BINOMIAL_SPACING)
        trials = itertools.accumulate(math.ceil(math.log(u) / math.log1p(-chance)) for u in draws)
        return next(k for k, used in enumerate(trials) if used > count)

    def log_weight(k: int) -> float:
        ways = math.lgamma(k + 1) + math.lgamma(count - k + 1)
        return k * math.log(chance / (1 - chance)) - ways

    draws, deviation = _fractions(stream, turn * _SPACING), math.sqrt(count * chance * (1 - chance))
    b = 1.15 + 2.53 * deviation
    a, mode = 0.0248 * b + 0.01 * chance - 0.0873, math.floor((count + 1) * chance)
    while True:
        u, v = next(draws) - 0.5, next(draws)
        room = 0.5 - abs(u)
        k = math.floor((2 * a / room + b) * u + count * chance + 0.5)
        if room >= 0.07 and v <= 0.92 - 4.2 / b:
            return k
        height = v * (2.83 + 5.1 / b) * deviation / (a / room**2 + b)
        if 0 <= k <= count and math.log(height) <= log_weight(k) - log_weight(mode):
            return k


def _draw(
    sample: Callable[..., float], stream: Stream, sizes: Array, *parameters: Array
) -> Computed:
    """The stream serves all the samples of one set of parameters before those of the next."""
    count, shape, given = count_of(sizes), tuple(sizes.tolist()), np.broadcast_arrays(*parameters)
    if shape[len(shape) - given[0].ndim :] != given[0].shape:
        raise ValueError("the shape must end with that of the parameters")
    if count == 0:
        return np.empty(shape)
    columns = (np.repeat(x.astype(float), count // x.size).tolist() for x in given)
    drawn = [sample(stream, turn, *own) for turn, own in enumerate(zip(*columns, strict=True))]
    return np.reshape(drawn, (given[0].size, -1)).T.reshape(shape)


@evaluation("tf.StatelessRandomPoisson")
def draw_poisson(sizes: Array, seed: Array, rates: Array) -> Computed:
    return _draw(_poisson, Stream.seeded(seed), sizes, rates)


def binomial_from(stream: Stream, sizes: Array, counts: Array, chances: Array) -> Computed:
    return _draw(_binomial, stream, sizes, counts, chances)


@evaluation("tf.StatelessRandomBinomial")
def draw_binomial(sizes: Array, seed: Array, counts: Array, chances: Array) -> Computed:
    return binomial_from(Stream.seeded(seed), sizes, counts, chances)


def _spread(tf: TfBuilder, sizes: Value, *parameters: Value) -> list[Value]:
    """Each sample's turn at the stream, and its parameters, as vectors."""
    count, samples = build_count(tf, sizes), tf.Range(0, build_count(tf, sizes), 1)
    kinds = tf.Maximum(tf.Prod(tf.BroadcastArgs(*map(tf.Shape, (parameters * 2)[:2])), 0), 1)
    turns = tf.Mul(tf.FloorMod(samples, kinds), tf.FloorDiv(count, kinds))
    turns = tf.cast(tf.AddV2(turns, tf.FloorDiv(samples, kinds)), types.i64)
    wide = (tf.BroadcastTo(tf.cast(x, types.f32), tf.cast(sizes, types.i32)) for x in parameters)
    return [turns, *(tf.Reshape(x, tf.sizes(turns)) for x in wide)]


def _log_poisson(tf: TfBuilder, k: Value, mean: Value) -> Value:
    """The logarithm of the chance of k, plus that of the mean."""
    return log_gamma_term(tf, tf.AddV2(tf.Maximum(k, 0), 1), mean)


def _build_samples(
    tf: TfBuilder,
    stream: StreamBuilder,
    starts: Value,
    is_large: Value,
    allowance: Value,
    wait: Callable[[TfBuilder, Value], Value],
    attempt: Callable[[TfBuilder, Value, Value, Value], tuple[Value, Value]],
) -> Value:
    """Takes a block for each sample in each step.

    For a small mean it counts the waits that fit in the allowance. For a large one, `attempt` takes
    Hörmann's u, the room between that and its bound, and v, and gives a number and its verdict.
    """

    def draw(tf: TfBuilder, step: Value, is_open: Value, found: Value, left: Value) -> list[Value]:
        blocks = replace(stream, tf=tf).blocks(tf.AddV2(starts, tf.cast(step, types.i64)))
        pairs = tf.Reshape(philox.build_fractions(tf, blocks, types.f64), [*tf.sizes(starts), 2])
        second, first = tf.call("Unpack", pairs, num=2, axis=1)
        counted, room = found, tf.Minimum(first, tf.Sub(1, first))
        for fraction in (first, second):
            left = tf.Sub(left, wait(tf, fraction))
            counted = tf.AddV2(counted, tf.cast(tf.GreaterEqual(left, 0), types.f32))
        tried, is_accepted = attempt(tf, tf.Sub(first, 0.5), room, second)
        fails = tf.LogicalAnd(is_large, tf.LogicalNot(is_accepted))
        waits = tf.LogicalAnd(tf.LogicalNot(is_large), tf.GreaterEqual(left, 0))
        found = tf.SelectV2(is_open, tf.SelectV2(is_large, tried, counted), found)
        return [tf.LogicalAnd(is_open, tf.LogicalOr(fails, waits)), found, left]

    state = [tf.Fill(tf.sizes(starts), True), tf.Fill(tf.sizes(starts), 0.0), allowance]
    return repeat(tf, _MOST_BLOCKS, state, draw, goes_on=lambda tf, x, *_: any_of(tf, x))[1]


def _hat(
    tf: TfBuilder, a: Value, b: Value, centre: Value, u: Value, room: Value, v: Value
) -> tuple[Value, Value]:
    """The number that u stands for, and the logarithm of v over the transformation's slope."""
    k = tf.Floor(tf.AddV2(tf.Mul(tf.AddV2(tf.RealDiv(tf.Mul(a, 2), room), b), u), centre))
    return k, tf.Log(tf.RealDiv(v, tf.AddV2(tf.RealDiv(a, tf.Square(room)), b)))


@decomposition("tf.StatelessRandomPoisson")
def poisson_in_a_loop(tf: TfBuilder, op: Op) -> Outcome:
    sizes, seed, rates = op.operands
    turns, rate = _spread(tf, sizes, rates)
    is_finite = tf.IsFinite(rate)
    allowance = tf.SelectV2(is_finite, rate, -1)
    mean = tf.Maximum(allowance, _LARGE_MEAN)
    b = tf.AddV2(tf.Mul(tf.Sqrt(mean), 2.53), 0.931)
    a, sure = tf.Sub(tf.Mul(b, 0.02483), 0.059), tf.Sub(0.9277, tf.RealDiv(3.6224, tf.Sub(b, 2)))
    scale = tf.Log(tf.Mul(tf.AddV2(tf.RealDiv(1.1328, tf.Sub(b, 3.4)), 1.1239), mean))

    def attempt(tf: TfBuilder, u: Value, room: Value, v: Value) -> tuple[Value, Value]:
        k, height = _hat(tf, a, b, tf.AddV2(mean, 0.43), u, room, v)
        is_sure = tf.LogicalAnd(tf.GreaterEqual(room, 0.07), tf.LessEqual(v, sure))
        is_inside = tf.LogicalOr(tf.GreaterEqual(room, 0.013), tf.LessEqual(v, room))
        is_under = tf.LessEqual(tf.AddV2(height, scale), _log_poisson(tf, k, mean))
        is_under = tf.LogicalAnd(tf.LogicalAnd(tf.GreaterEqual(k, 0), is_inside), is_under)
        return k, tf.LogicalOr(is_sure, is_under)

    found = _build_samples(
        *(tf, StreamBuilder.seeded(tf, seed), tf.Mul(turns, _SPACING)),
        *(tf.GreaterEqual(allowance, _LARGE_MEAN), allowance),
        *(lambda tf, u: tf.Neg(tf.Log(u)), attempt),
    )
    found = tf.SelectV2(tf.LogicalOr(is_finite, tf.Less(rate, 0)), found, rate)
    return tf.cast(tf.Reshape(found, sizes), op.result.dtype)


def build_binomial(
    tf: TfBuilder, stream: StreamBuilder, sizes: Value, counts: Value, chances: Value
) -> Value:
    turns, count, given = _spread(tf, sizes, counts, chances)
    lesser = tf.Minimum(given, tf.Sub(1, given))
    is_sure = tf.LogicalOr(tf.LessEqual(count, 0), tf.LessEqual(lesser, 0))
    is_drawn = tf.LogicalAnd(tf.LogicalNot(is_sure), tf.IsFinite(tf.AddV2(count, given)))
    trials, chance = tf.SelectV2(is_drawn, count, 0.5), tf.SelectV2(is_drawn, lesser, 0.5)
    mean, misses = tf.Mul(trials, chance), tf.Mul(trials, tf.Sub(1, chance))
    is_large, deviation = tf.GreaterEqual(mean, _LARGE_MEAN), tf.Sqrt(tf.Mul(misses, chance))
    b = tf.AddV2(tf.Mul(deviation, 2.53), 1.15)
    a = tf.Sub(tf.AddV2(tf.Mul(b, 0.0248), tf.Mul(chance, 0.01)), 0.0873)
    sure, log_miss = tf.Sub(0.92, tf.RealDiv(4.2, b)), tf.Log1p(tf.Neg(chance))

    def log_weight(tf: TfBuilder, k: Value) -> Value:
        sides = tf.Pack([k, tf.Sub(trials, k)]), tf.Pack([mean, misses])
        return tf.Sum(_log_poisson(tf, *sides), 0)

    scale = tf.Log(tf.Mul(tf.AddV2(tf.RealDiv(5.1, b), 2.83), deviation))
    scale = tf.AddV2(scale, log_weight(tf, tf.Floor(tf.AddV2(mean, chance))))

    def attempt(tf: TfBuilder, u: Value, room: Value, v: Value) -> tuple[Value, Value]:
        k, height = _hat(tf, a, b, tf.AddV2(mean, 0.5), u, room, v)
        is_sure = tf.LogicalAnd(tf.GreaterEqual(room, 0.07), tf.LessEqual(v, sure))
        is_inside = tf.LogicalAnd(tf.GreaterEqual(k, 0), tf.LessEqual(k, trials))
        is_under = tf.LessEqual(tf.AddV2(height, scale), log_weight(tf, k))
        return k, tf.LogicalOr(is_sure, tf.LogicalAnd(is_inside, is_under))

    spacing = tf.cast(tf.SelectV2(is_large, _SPACING, _WAITING_BINOMIAL_SPACING), types.i64)
    found = _build_samples(
        *(tf, stream, tf.Mul(turns, spacing), is_large, trials),
        *(lambda tf, u: tf.Ceil(tf.RealDiv(tf.Log(u), log_miss)), attempt),
    )
    found = tf.SelectV2(is_drawn, found, tf.SelectV2(is_sure, 0.0, np.nan))
    is_flipped = tf.LogicalAnd(tf.Greater(given, 0.5), tf.Greater(count, 0))
    return tf.Reshape(tf.SelectV2(is_flipped, tf.Sub(count, found), found), sizes)


@decomposition("tf.StatelessRandomBinomial")
def binomial_in_a_loop(tf: TfBuilder, op: Op) -> Outcome:
    sizes, seed, *parameters = op.operands
    found = build_binomial(tf, StreamBuilder.seeded(tf, seed), sizes, *parameters)
    return tf.cast(found, op.result.dtype)
