"""Random numbers with hidden state. They follow TensorFlow's distributions, not its streams."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, no_gradient, shape_rule
from tflower.ops.core.shapes import requested_shape, same_shape, sizes_in, with_rank
from tflower.ops.random.philox import MANTISSA_BITS

_OF_GIVEN_SHAPE = (
    "tf.RandomUniform", "tf.RandomUniformInt", "tf.RandomStandardNormal", "tf.TruncatedNormal",
    "tf.ParameterizedTruncatedNormal",
)  # fmt: skip
_GAMMA_AND_POISSON = ("tf.RandomGamma", "tf.RandomPoisson", "tf.RandomPoissonV2")
RANDOM_OPS = (*_OF_GIVEN_SHAPE, "tf.Multinomial", "tf.RandomShuffle", *_GAMMA_AND_POISSON)
TRUNCATION = 2
_REDRAWS = 5
"""A normal number lies past the truncation five times running in one case of five million."""

shape_rule("tf.RandomShuffle")(same_shape)


shape_rule(*_OF_GIVEN_SHAPE)(requested_shape)


@evaluation("tf.RandomUniform")
def uniform(sizes: Array, *, op: Op) -> Computed:
    """Multiples of the type's epsilon, so that 1 plus any of them is still below 2."""
    steps = 2 ** MANTISSA_BITS[op.result.dtype]
    return np.random.default_rng().integers(0, steps, sizes.tolist()) / steps


@evaluation("tf.RandomUniformInt")
def uniform_integers(sizes: Array, low: Array, high: Array) -> Computed:
    return np.random.default_rng().integers(low, high, sizes.tolist())


@evaluation("tf.RandomStandardNormal", "tf.TruncatedNormal")
def normal(sizes: Array, *, op: Op) -> Computed:
    random = np.random.default_rng()
    result = np.asarray(random.standard_normal(sizes.tolist()))
    while op.name == "tf.TruncatedNormal" and (outside := np.abs(result) > TRUNCATION).any():
        result[outside] = random.standard_normal(np.count_nonzero(outside))
    return result


shape_rule(*_GAMMA_AND_POISSON)(lambda sizes, parameters: (*sizes_in(sizes), *parameters.shape))


@evaluation(*_GAMMA_AND_POISSON)
def gamma_or_poisson(sizes: Array, parameters: Array, *, op: Op) -> Computed:
    random = np.random.default_rng()
    draw = random.standard_gamma if op.name == "tf.RandomGamma" else random.poisson
    is_valid = np.isfinite(parameters) & (parameters >= 0)
    drawn = draw(np.where(is_valid, parameters, 0), (*sizes.tolist(), *parameters.shape))
    return np.where(is_valid, drawn, np.nan)


@decomposition(*_GAMMA_AND_POISSON)
def draw_a_seed(tf: TfBuilder, op: Op) -> Outcome:
    sizes, parameters = op.operands
    sizes = tf.ConcatV2([tf.cast(sizes, types.i32), tf.Shape(parameters)], 0)
    seed = tf.RandomUniformInt([2], 0, 2**23, **op.pick("seed", "seed2"))
    if op.name == "tf.RandomGamma":
        return tf.StatelessRandomGammaV2(sizes, seed, parameters)
    return tf.StatelessRandomPoisson(sizes, seed, parameters, dtype=op.result.dtype)


no_gradient("tf.RandomPoisson", "tf.RandomPoissonV2")


@shape_rule("tf.Multinomial")
def multinomial_shape(logits: Value, count: Value) -> Shape:
    return (with_rank(logits, 2)[0], *sizes_in(count))


@evaluation("tf.Multinomial")
def multinomial(logits: Array, count: Array) -> Computed:
    noise = np.random.default_rng().gumbel(size=(len(logits), int(count), logits.shape[1]))
    return (logits[:, None] + noise).argmax(-1)


@evaluation("tf.RandomShuffle")
def shuffle(x: Array) -> Computed:
    return np.random.default_rng().permutation(x) if x.ndim else x


@decomposition("tf.RandomUniformInt")
def integers_from_floats(tf: TfBuilder, op: Op) -> Outcome:
    """A seed is often drawn from the whole type, so the range's width is taken as unsigned."""
    sizes, low, high = op.operands
    period = 2.0 ** (8 * low.dtype.numpy.itemsize)
    count = tf.cast(tf.Sub(high, low), types.f32)
    count = tf.SelectV2(tf.Less(count, 0), tf.AddV2(count, period), count)
    # A fraction is at most 1 - 2^-23, so no rounding takes the product up to the count.
    offset = tf.Mul(tf.RandomUniform(sizes, dtype=types.f32, **op.pick("seed", "seed2")), count)
    offset = tf.SelectV2(tf.Less(offset, period / 2), offset, tf.Sub(offset, period))
    return tf.AddV2(tf.cast(offset, low.dtype), low)


@decomposition("tf.TruncatedNormal")
def redraw_outliers(tf: TfBuilder, op: Op) -> Outcome:
    sizes, seeds = op.operands[0], op.pick("seed", "seed2")
    draws = tf.RandomStandardNormal(
        tf.ConcatV2([[_REDRAWS], sizes], 0), dtype=op.result.dtype, **seeds
    )
    result = tf.const(0, op.result.dtype)
    for draw in tf.call("Unpack", draws, num=_REDRAWS):
        result = tf.SelectV2(tf.LessEqual(tf.Abs(draw), TRUNCATION), draw, result)
    return result


@decomposition("tf.RandomShuffle")
def sort_by_random_keys(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    count = tf.size(x, 0)
    keys = tf.RandomUniform([count], dtype=types.f32, **op.pick("seed", "seed2"))
    return tf.GatherV2(x, tf.call("TopKV2", keys, count)[1], 0)


# Its decomposition would draw another order than the forward op did.
no_gradient("tf.RandomShuffle")
