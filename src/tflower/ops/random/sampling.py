"""Shuffles, and categorical, gamma and bounded normal draws, as TensorFlow's on a CPU."""

from __future__ import annotations

import math

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import refuse_gradient
from tflower.ops.core.registry import Computed, decomposition, evaluation, no_gradient, shape_rule
from tflower.ops.core.shapes import requested_shape, same_shape
from tflower.ops.math.erf import erfc
from tflower.ops.math.special import normal_quantile
from tflower.ops.random import philox
from tflower.ops.random.philox import Stream, StreamBuilder
from tflower.ops.random.stateful import multinomial_shape
from tflower.ops.random.stateless import build_count, build_first, builder_of, count_of, stream_of

_GAMMA = ("tf.StatelessRandomGammaV2", "tf.StatelessRandomGammaV3")
_BLOCKS_PER_GAMMA = 256
_ATTEMPTS = 10
"""Each fails under one time in twenty, so all of them do under once in 10^13 times."""
_SQUEEZE = 0.0331
_DOUBLINGS = 7
"""They follow a row through 128 swaps. The most that any of n rows sees is near e ln n."""
_BOUNDED_NORMAL = "tf.StatelessParameterizedTruncatedNormal"
_FARTHEST = 12
"""The chance of a normal number beyond so many deviations is still a float32."""

shape_rule("tf.StatelessShuffle")(same_shape)
shape_rule("tf.StatelessMultinomial")(lambda logits, count, seed: multinomial_shape(logits, count))
shape_rule(*_GAMMA, _BOUNDED_NORMAL)(requested_shape)


@evaluation("tf.StatelessShuffle")
def shuffle(x: Array, *source: Array) -> Computed:
    """Fisher and Yates's shuffle, in which each swap depends on those before it."""
    stream = stream_of(source)
    if x.ndim == 0:
        return x
    steps = np.arange(len(x))
    words = stream.enough_for(len(x), types.i32).reshape(-1)[: len(x)]
    order = steps.tolist()
    for step, target in enumerate((steps + words % (len(x) - steps)).tolist()):
        order[step], order[target] = order[target], order[step]
    return x[order]


@decomposition("tf.StatelessShuffle")
def trace_swaps(tf: TfBuilder, op: Op) -> Outcome:
    """Makes all the swaps at once.

    Step i takes the row at its target. That is the target's own row, unless an earlier step had the
    same target and left there the row from its own place, which in turn may have been so left.
    """
    x, *source = op.operands
    stream = builder_of(tf, source)
    if x.rank == 0 or x.shape[0] in (0, 1):
        return x
    # One more step, which stays in place, keeps the tensors from being empty.
    rows = tf.size(x, 0)
    count = tf.AddV2(rows, 1)
    steps = tf.Range(0, count, 1)
    words = philox.build_unsigned(tf, build_first(tf, stream.enough_for(count, types.i32), count))
    choices = tf.cast(tf.Maximum(tf.Sub(rows, steps), 1), types.i64)
    targets = tf.AddV2(steps, tf.cast(tf.FloorMod(words, choices), types.i32))

    last_visitor = tf.UnsortedSegmentMax(steps, targets, count)
    origins = tf.SelectV2(tf.Less(last_visitor, 0), steps, last_visitor)
    for _ in range(_DOUBLINGS):
        origins = tf.GatherV2(origins, origins, 0)

    by_target = tf.call("TopKV2", tf.Neg(targets), count)[1]
    neighbours = tf.GatherV2(by_target, tf.Maximum(tf.Sub(steps, 1), 0), 0)
    earlier = tf.UnsortedSegmentMax(neighbours, by_target, count)
    is_shared = tf.LogicalAnd(
        tf.Less(earlier, steps), tf.Equal(tf.GatherV2(targets, earlier, 0), targets)
    )
    order = tf.SelectV2(is_shared, tf.GatherV2(origins, earlier, 0), targets)
    return tf.GatherV2(x, build_first(tf, order, rows), 0)


@evaluation("tf.StatelessMultinomial")
def draw_classes(logits: Array, count: Array, seed: Array) -> Computed:
    """As TensorFlow does on one thread. Its draws change where it divides a batch among several."""
    total = count_of(np.array([len(logits), count]))
    drawn = philox.fractions(Stream.seeded(seed).enough_for(total, types.f64), types.f64)
    drawn = drawn.reshape(-1)[:total].reshape(len(logits), int(count))
    logits = np.where(np.isfinite(logits), logits.astype(float), -np.inf)
    bounds = np.nan_to_num(np.exp(logits - logits.max(1, keepdims=True))).cumsum(1)
    rows = zip(bounds, drawn * bounds[:, -1:], strict=True)
    return np.reshape([row.searchsorted(points, "right") for row, points in rows], drawn.shape)


@decomposition("tf.StatelessMultinomial")
def search_cumulative_weights(tf: TfBuilder, op: Op) -> Outcome:
    logits, count, seed = op.operands
    logits, rows = tf.cast(logits, types.f32), tf.size(logits, 0)
    total = tf.product([rows, count])
    blocks = StreamBuilder.seeded(tf, seed).enough_for(total, types.f64)
    drawn = build_first(tf, philox.build_fractions(tf, blocks, types.f64), total)
    is_finite = tf.IsFinite(logits)
    logits = tf.SelectV2(is_finite, logits, np.finfo(np.float32).min)
    weights = tf.Exp(tf.Sub(logits, tf.Max(logits, 1, keep_dims=True)))
    bounds = tf.Cumsum(tf.SelectV2(is_finite, weights, 0), 1)
    points = tf.Mul(tf.Reshape(drawn, [rows, count]), tf.Max(bounds, 1, keep_dims=True))
    return tf.UpperBound(bounds, points, out_type=op.result.dtype)


class _Draws:
    """Each sample's supply of one kind of number. A block gives two, and the second goes first."""

    def __init__(self, stream: Stream, unused_blocks: Array, *, normal: bool) -> None:
        self._stream, self._unused_blocks = stream, unused_blocks
        self._convert = philox.normals if normal else philox.fractions
        self._spares = np.full(len(unused_blocks), np.nan)

    def take(self, samples: Array) -> Array:
        taken: Array = self._spares[samples]
        is_out = np.isnan(taken)
        refilled = samples[is_out]
        pairs = self._convert(self._stream.blocks(self._unused_blocks[refilled]), types.f64)
        self._unused_blocks[refilled] += 1
        self._spares[samples] = np.nan
        self._spares[refilled], taken[is_out] = pairs.T
        return taken


@evaluation(*_GAMMA)
def draw_gamma(sizes: Array, *others: Array) -> Computed:
    """See Marsaglia and Tsang, "A Simple Method for Generating Gamma Variables"."""
    *source, alphas = others
    stream, count, shape = stream_of(source), count_of(sizes), tuple(sizes.tolist())
    if count == 0:
        return np.empty(shape)
    if shape[len(shape) - alphas.ndim :] != alphas.shape:
        raise ValueError("the shape must end with that of alpha")
    # The stream serves all the samples of one alpha before those of the next.
    alpha = np.repeat(alphas.astype(float), count // alphas.size)
    unused_blocks = np.arange(count) * _BLOCKS_PER_GAMMA
    normals, fractions = (_Draws(stream, unused_blocks, normal=kind) for kind in (True, False))
    d = alpha + (alpha < 1) - 1 / 3
    result = np.full(count, np.nan)
    result[alpha == 1] = -np.log1p(-fractions.take(np.flatnonzero(alpha == 1)))
    is_pending = (alpha != 1) & (d > 0)
    while (samples := np.flatnonzero(is_pending)).size:
        x = normals.take(samples)
        v = (1 + x / np.sqrt(9 * d[samples])) ** 3
        samples, x, v = samples[v > 0], x[v > 0], v[v > 0]
        u, bound = fractions.take(samples), x**2 / 2 + d[samples] * (1 - v + np.log(v))
        is_accepted = (u < 1 - _SQUEEZE * x**4) | (np.log(u) < bound)
        result[samples], is_pending[samples] = d[samples] * v, ~is_accepted
    small = np.flatnonzero(alpha < 1)
    result[small] *= fractions.take(small) ** (1 / alpha[small])
    return result.reshape(alphas.size, -1).T.reshape(shape)


def _build_attempts(
    tf: TfBuilder, normals: Value, starts: Value, scale: Value
) -> tuple[Value, Value, Value]:
    """Each attempt's normal number, and the places of the two fractions that would follow it.

    Both kinds take blocks from one run, as they need them. An attempt whose normal number is too
    low takes no fraction, which moves every later place.
    """
    unused, spare = starts, tf.const(-1)
    attempts = []
    for _ in range(_ATTEMPTS // 2):
        pair, unused = (tf.AddV2(unused, 1), unused), tf.AddV2(unused, 2)
        for place in pair:
            x, is_out, fresh = (
                tf.GatherV2(normals, place, 0),
                tf.Less(spare, 0),
                tf.AddV2(unused, 1),
            )
            attempts.append(
                (x, tf.SelectV2(is_out, fresh, spare), tf.SelectV2(is_out, unused, fresh))
            )
            takes_fraction = tf.Greater(tf.Mul(x, scale), -1)
            spare = tf.SelectV2(takes_fraction, tf.SelectV2(is_out, unused, -1), spare)
            unused = tf.SelectV2(tf.LogicalAnd(takes_fraction, is_out), tf.AddV2(unused, 2), unused)
    x, first, second = (tf.Pack(column, axis=1) for column in zip(*attempts, strict=True))
    return x, first, second


def _build_log_tail(tf: TfBuilder, t: Value) -> Value:
    """log(1 + t), less the first three terms of its series, which cancel it where t is small."""

    def terms(powers: range) -> Value:
        total = tf.const(0.0)
        for power in reversed(range(1, powers.stop)):
            total = tf.Mul(
                tf.AddV2(total, -((-1) ** power) / power) if power in powers else total, t
            )
        return total

    direct = tf.Sub(tf.Log(tf.AddV2(t, 1)), terms(range(1, 4)))
    return tf.SelectV2(tf.Less(tf.Abs(t), 0.1), terms(range(4, 9)), direct)


@decomposition(*_GAMMA)
def first_accepted_attempt(tf: TfBuilder, op: Op) -> Outcome:
    sizes, *source, alphas = op.operands
    count, run = build_count(tf, sizes), _ATTEMPTS + 1
    alphas = tf.cast(alphas, types.f32)
    alpha = tf.Reshape(tf.BroadcastTo(alphas, tf.cast(sizes, types.i32)), [-1])
    # The stream serves all the samples of one alpha before those of the next.
    samples, kinds = tf.Range(0, count, 1), tf.Maximum(tf.Size(alphas), 1)
    turns = tf.Mul(tf.FloorMod(samples, kinds), tf.FloorDiv(count, kinds))
    starts = tf.Mul(tf.AddV2(turns, tf.FloorDiv(samples, kinds)), 2 * run)
    blocks = builder_of(tf, source).runs(count, run, _BLOCKS_PER_GAMMA)
    fractions = philox.build_fractions(tf, blocks, types.f64)

    is_small = tf.Less(alpha, 1)
    d = tf.AddV2(alpha, tf.SelectV2(is_small, 2 / 3, -1 / 3))
    scale = tf.Rsqrt(tf.Mul(d, 9))
    x, first, second = _build_attempts(
        tf, philox.build_normals(tf, blocks, types.f64), starts, scale
    )
    t, u = tf.Mul(x, tf.ExpandDims(scale, 1)), tf.GatherV2(fractions, first, 0)
    # The squeeze only saves time: what it accepts is within this bound too.
    bound = tf.Mul(_build_log_tail(tf, t), tf.ExpandDims(tf.Mul(d, 3), 1))
    is_accepted = tf.LogicalAnd(tf.Greater(t, -1), tf.Less(tf.Log(u), bound))
    chosen = tf.ArgMax(tf.cast(is_accepted, types.i32), 1, output_type=types.i32)
    chosen = tf.AddV2(tf.Mul(samples, _ATTEMPTS), chosen)
    t, second = (tf.GatherV2(tf.Reshape(table, [-1]), chosen, 0) for table in (t, second))

    root = tf.AddV2(t, 1)
    shrinkage = tf.Pow(tf.GatherV2(fractions, second, 0), tf.RealDiv(1, alpha))
    result = tf.Mul(tf.Mul(tf.Mul(tf.Square(root), root), d), tf.SelectV2(is_small, shrinkage, 1))
    rests = philox.build_fractions(tf, blocks, types.f64, from_one=True)
    exponential = tf.Neg(tf.Log(tf.GatherV2(rests, tf.AddV2(starts, 1), 0)))
    result = tf.SelectV2(tf.Equal(alpha, 1), exponential, result)
    return tf.cast(tf.Reshape(result, sizes), op.result.dtype)


refuse_gradient(*_GAMMA)


def _quantiles(fractions: Array, *parameters: Array) -> Array:
    """Of a normal distribution between two bounds. Only its lower tail has precise chances."""
    mean, deviation, low, high = (np.broadcast_to(x, fractions.shape) for x in parameters)
    if not ((deviation > 0) & (low < high)).all():
        raise ValueError("a deviation is not positive, or a lower bound is not below the upper")
    a, b = (np.clip((x - mean) / deviation, -_FARTHEST, _FARTHEST) for x in (low, high))
    side, u = np.where(a + b > 0, -1.0, 1.0), np.maximum(fractions, 2**-24)
    a, b = np.asarray(erfc(np.stack([a, b]) * -side / math.sqrt(2))) / 2
    drawn = side * normal_quantile(a * (1 - u) + b * u)
    return np.asarray(np.clip(mean + deviation * drawn, low, high))


def _build_quantiles(tf: TfBuilder, fractions: Value, *parameters: Value) -> Value:
    dtype = parameters[0].dtype
    wide = dtype if dtype is types.f64 else types.f32
    mean, deviation, low, high = (tf.cast(x, wide) for x in parameters)
    # Clipping before the division keeps an infinite bound out of the deviation's gradient.
    reach = tf.Mul(deviation, _FARTHEST)
    gaps = (tf.Maximum(tf.Minimum(tf.Sub(x, mean), reach), tf.Neg(reach)) for x in (low, high))
    a, b = (tf.RealDiv(gap, deviation) for gap in gaps)
    side = tf.SelectV2(tf.Greater(tf.AddV2(a, b), 0), tf.const(-1, wide), 1)
    u = tf.cast(tf.Maximum(fractions, 2**-24), wide)
    a, b = (tf.Erfc(tf.Mul(x, tf.Mul(side, -math.sqrt(0.5)))) for x in (a, b))
    chances = tf.Mul(tf.AddV2(tf.Mul(a, tf.Sub(1, u)), tf.Mul(b, u)), 0.5)
    drawn = tf.AddV2(mean, tf.Mul(deviation, tf.Mul(tf.Ndtri(chances), side)))
    return tf.cast(tf.Minimum(tf.Maximum(drawn, low), high), dtype)


@evaluation(_BOUNDED_NORMAL)
def draw_bounded_normal(sizes: Array, seed: Array, *parameters: Array) -> Computed:
    """XLA's numbers. Those of TensorFlow's CPU kernel change with the number of its threads."""
    count, stream = count_of(sizes), Stream.seeded(seed.astype(f"u{seed.itemsize}"))
    words = stream.enough_for(count, types.f32).reshape(-1)[:count]
    return _quantiles(((words >> 9) / 2**23).reshape(sizes.tolist()), *parameters)


@decomposition(_BOUNDED_NORMAL)
def quantiles_of_words(tf: TfBuilder, op: Op) -> Outcome:
    sizes, seed, *parameters = op.operands
    seed = philox.build_unsigned(tf, seed) if seed.dtype is types.i32 else seed
    count = build_count(tf, sizes)
    words = build_first(tf, StreamBuilder.seeded(tf, seed).enough_for(count, types.f32), count)
    steps = tf.cast(tf.FloorMod(tf.FloorDiv(words, 2**9), 2**23), types.f32)
    return _build_quantiles(tf, tf.Reshape(tf.Mul(steps, 2**-23), sizes), *parameters)


@evaluation("tf.ParameterizedTruncatedNormal")
def draw_bounded_rows(sizes: Array, *parameters: Array) -> Computed:
    """A parameter has one value, or one for each index of the first axis."""
    rows = (x.reshape(-1, *[1] * (len(sizes) - 1)) for x in parameters)
    return _quantiles(np.random.default_rng().random(sizes.tolist()), *rows)


@decomposition("tf.ParameterizedTruncatedNormal")
def quantiles_of_fractions(tf: TfBuilder, op: Op) -> Outcome:
    sizes, *parameters = op.operands
    rows = (tf.Reshape(x, [-1, *[1] * (sizes.size_of(0) - 1)]) for x in parameters)
    fractions = tf.RandomUniform(sizes, dtype=types.f32, **op.pick("seed", "seed2"))
    return _build_quantiles(tf, fractions, *rows)


no_gradient("tf.ParameterizedTruncatedNormal")
