"""Random numbers with hidden state. They follow TensorFlow's distributions, not its streams."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.builder import Outcome, Skip, TfBuilder
from tflower.ops.registry import (
    Computed,
    decomposition,
    evaluation,
    no_gradient,
    shape_rule,
    simplification,
)
from tflower.ops.shapes import same_shape, sizes_in, with_rank

RANDOM_OPS = (
    "tf.RandomUniform", "tf.RandomUniformInt", "tf.RandomStandardNormal", "tf.TruncatedNormal",
    "tf.Multinomial", "tf.RandomShuffle",
)  # fmt: skip
_TRUNCATION = 2
_REDRAWS = 5
"""A normal number lies past the truncation five times running in one case of five million."""

shape_rule("tf.RandomShuffle")(same_shape)


@shape_rule(*RANDOM_OPS[:4])
def random_shape(sizes: Value, *bounds: Value) -> Shape:
    return sizes_in(sizes)


@evaluation("tf.RandomUniform")
def uniform(sizes: Array, *, op: Op) -> Computed:
    """Multiples of the type's epsilon, so that 1 plus any of them is still below 2."""
    steps = 2 ** {"bf16": 7, "f16": 10, "f32": 23}.get(op.result.dtype.name, 52)
    return np.random.default_rng().integers(0, steps, sizes.tolist()) / steps


@evaluation("tf.RandomUniformInt")
def uniform_integers(sizes: Array, low: Array, high: Array) -> Computed:
    return np.random.default_rng().integers(low, high, sizes.tolist())


@evaluation("tf.RandomStandardNormal", "tf.TruncatedNormal")
def normal(sizes: Array, *, op: Op) -> Computed:
    random = np.random.default_rng()
    result = np.asarray(random.standard_normal(sizes.tolist()))
    while op.name == "tf.TruncatedNormal" and (outside := np.abs(result) > _TRUNCATION).any():
        result[outside] = random.standard_normal(np.count_nonzero(outside))
    return result


shape_rule("tf.ParameterizedTruncatedNormal")(random_shape)
shape_rule("tf.RandomGamma", "tf.RandomPoisson", "tf.RandomPoissonV2")(
    lambda sizes, parameters: (*sizes_in(sizes), *parameters.shape)
)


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
    sizes, low, high = op.operands
    count, dtype = tf.Sub(high, low), low.dtype
    fraction = tf.RandomUniform(sizes, dtype=types.f32, **op.pick("seed", "seed2"))
    drawn = tf.cast(tf.Mul(fraction, tf.cast(count, types.f32)), dtype)
    return tf.AddV2(tf.Minimum(drawn, tf.Sub(count, 1)), low)


@decomposition("tf.TruncatedNormal")
def redraw_outliers(tf: TfBuilder, op: Op) -> Outcome:
    sizes, seeds = op.operands[0], op.pick("seed", "seed2")
    draws = tf.RandomStandardNormal(
        tf.ConcatV2([[_REDRAWS], sizes], 0), dtype=op.result.dtype, **seeds
    )
    result = tf.const(0, op.result.dtype)
    for draw in tf.call("Unpack", draws, num=_REDRAWS):
        result = tf.SelectV2(tf.LessEqual(tf.Abs(draw), _TRUNCATION), draw, result)
    return result


@decomposition("tf.RandomShuffle")
def sort_by_random_keys(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    count = tf.size(x, 0)
    keys = tf.RandomUniform([count], dtype=types.f32, **op.pick("seed", "seed2"))
    return tf.GatherV2(x, tf.call("TopKV2", keys, count)[1], 0)


def _filled(tf: TfBuilder, op: Op, noise: Value, value: object) -> Outcome:
    random = noise.producer("tf.RandomUniform")
    if random is None or noise.tensor_type.shape != op.result.tensor_type.shape:
        return Skip("")
    return tf.Fill(random.operands[0], tf.const(value, op.result.dtype))  # type: ignore[arg-type]


@simplification("tf.Floor")
def keep_everything(tf: TfBuilder, op: Op) -> Outcome:
    """Dropout's mask in TensorFlow 1, floor(keep_prob + uniform), at a keep_prob of 1."""
    add = op.operands[0].producer("tf.AddV2")
    return (
        _filled(tf, op, add.operands[0], 1)
        if add and add.operands[1].filled_with() == 1
        else Skip("")
    )


@simplification("tf.GreaterEqual")
def drop_nothing(tf: TfBuilder, op: Op) -> Outcome:
    """Its mask in TensorFlow 2, uniform >= rate, at a rate of 0."""
    noise, rate = op.operands
    return _filled(tf, op, noise, True) if rate.filled_with() == 0 else Skip("")


def _is_all_ones(mask: Value) -> bool:
    cast = mask.producer("tf.Cast")
    fill = (cast.operands[0] if cast else mask).producer("tf.Fill")
    return fill is not None and fill.operands[1].filled_with() == 1


@simplification("tf.Mul", "tf.SelectV2")
def drop_full_mask(tf: TfBuilder, op: Op) -> Outcome:
    """With unknown sizes, such a mask does not fold to a constant."""
    mask, x = op.operands[:2] if op.name == "tf.SelectV2" else op.operands[::-1]
    return x if _is_all_ones(mask) and x.shape == op.result.shape else Skip("")


# Its decomposition would draw another order than the forward op did.
no_gradient("tf.RandomShuffle")
