"""Finds the parts of a model that are built as a transformer is.

Norms, attention and the residual stream hold a few huge channels and tokens beside the many small
ones that matter. One 8-bit scale cannot serve both, and those ops are a small part of the work.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, per_channel
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.quantize.groups import components
from tflower.quantize.modules import DENSE, is_computed_float

_STEPS_TO_A_MEAN = 4
"""From the root of a norm's variance, back past its epsilon and any correction."""
_SQUARES = ("tfl.square", "tfl.squared_difference")
NORM_FORMS: RuleSet[TflBuilder] = RuleSet()


class Transformer(NamedTuple):
    layers: list[Op]
    """The dense layers that read or write a norm, a residual stream or attention."""
    between: set[Op]
    """Those ops themselves, and all others between two such layers."""


def find_transformer(ops: Iterable[Op]) -> Transformer:
    """`ops` are those that work on floats. Layers cut them into stretches."""
    ops = list(ops)
    light = dict.fromkeys(op for op in ops if op.name not in LAYERS)
    pairs = [(x.op, op) for op in light for x in _inputs(op) if x.op and x.op in light]
    stretches = [(part, *_dense_layers_around(part)) for part in components(light, pairs)]
    cores = [
        (part, writers | readers)
        for part, writers, readers in stretches
        if readers and (any(map(_is_root_of_variance, part)) or _is_attention(part))
    ]
    layers = {layer for _, around in cores for layer in around}
    between = {op for part, _ in cores for op in part}
    for part, writers, readers in stretches:
        between.update(part if writers & layers and readers & layers else ())
    return Transformer([op for op in ops if op in layers], between)


def _inputs(op: Op) -> list[Value]:
    return list(filter(is_computed_float, op.operands))


def _dense_layers_around(part: list[Op]) -> tuple[set[Op], set[Op]]:
    writers = {layer for op in part for x in op.operands if (layer := x.producer(DENSE))}
    return writers, {
        user for op in part for x in op.results for user in x.users if user.name == DENSE
    }


def _is_root_of_variance(op: Op) -> bool:
    earlier = [op] if op.name in ("tfl.rsqrt", "tfl.sqrt") else []
    for _ in range(_STEPS_TO_A_MEAN):
        earlier = [x.op for later in earlier for x in _inputs(later) if x.op]
        if any(found.name == "tfl.mean" for found in earlier):
            return True
    return False


def _is_attention(part: list[Op]) -> bool:
    return {"tfl.softmax", "tfl.batch_matmul"} <= {op.name for op in part}


def plain_producer(x: Value, name: str) -> Op | None:
    """Of that kind, with no activation, and with no other use."""
    op = x.sole_producer(name)
    return op if op and op.attrs[ACTIVATION] == "NONE" else None


@NORM_FORMS.on("tfl.add", commutative=True)
def normalize_then_scale(tf: TflBuilder, add: Op, scaled: Value, offset: Value) -> Outcome:
    """Keras spreads a layer norm's gain over two products. At the end, it can take in more.

    Before: %m = %r * gain; %x * %m + (bias - %mean * %m)
    After:  (%x - %mean) * %r * gain + bias
    """
    product, difference = plain_producer(scaled, "tfl.mul"), plain_producer(offset, "tfl.sub")
    shift = difference and plain_producer(difference.operands[1], "tfl.mul")
    if not product or not difference or not shift or product.operands[1] is not shift.operands[1]:
        return NO_MATCH
    (x, factor), mean, bias = product.operands, shift.operands[0], difference.operands[0]
    gained = factor.producer("tfl.mul")
    if not gained or gained.attrs[ACTIVATION] != "NONE" or not _is_mean_of(mean, x):
        return NO_MATCH
    root, gain = gained.operands
    if per_channel(gain, x) is None or per_channel(bias, x) is None:
        return NO_MATCH
    y = _centred(tf, x, mean)
    for each in (root, gain):
        y = tf.tfl("mul", y, each, like=add.result, **NO_ACTIVATION)
    return tf.revised(add, {0: y, 1: bias}, add.result)


def _is_mean_of(mean: Value, x: Value) -> bool:
    op = mean.producer("tfl.mean")
    return bool(op and op.operands[0] is x and op.attrs["keep_dims"])


def _centred(tf: TflBuilder, x: Value, mean: Value) -> Value:
    """The variance has most often computed it already."""
    earlier = tf.before.previous if tf.before else None
    while earlier and earlier is not mean.op:
        is_alike = earlier.name == "tfl.sub" and earlier.operands == [x, mean]
        if is_alike and earlier.attrs[ACTIVATION] == "NONE":
            return earlier.result
        earlier = earlier.previous
    return tf.tfl("sub", x, mean, like=x, **NO_ACTIVATION)


@NORM_FORMS.on("tfl.sub")
def drop_correction(tf: TflBuilder, sub: Op) -> Outcome:
    """It mends the last bits of a variance, which a quantized model has lost anyway.

    Before: %c = %x - mean(%x); mean(square(%c)) - square(mean(%c))
    After:  mean(square(%c))
    """
    variance, square = sub.operands[0].producer("tfl.mean"), sub.operands[1].producer("tfl.square")
    residue = square and square.operands[0].producer("tfl.mean")
    centring = residue and residue.operands[0].producer("tfl.sub")
    if not variance or not residue or not centring or centring.attrs[ACTIVATION] != "NONE":
        return NO_MATCH
    x, mean = centring.operands
    if not mean.op or not _is_mean_of(mean, x) or not variance.operands[0].producer(*_SQUARES):
        return NO_MATCH
    axes = [op.operands[1].ints() for op in (mean.op, residue, variance)]
    is_alike = axes[0] == axes[1] == axes[2] and variance.result.rank == sub.result.rank
    return variance.result if is_alike and sub.attrs[ACTIVATION] in ("NONE", "RELU") else NO_MATCH
