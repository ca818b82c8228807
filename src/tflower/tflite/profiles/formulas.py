"""Builtins that small runtimes lack, in terms of commoner ones. Only float32 is rewritten."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome
from tflower.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.tflite.raising.rules import activated
from tflower.tflite.rewrites import Rewrite, require_float

_MOST_COPIES = 64
_MOST_NEW_ELEMENTS = 1 << 24

FORMULAS: list[Rewrite] = []


def _formula(name: str) -> Callable[[Callable[..., Value]], None]:
    """A formula takes a builder, the op, and its operands."""

    def add(formula: Callable[..., Value]) -> None:
        def rule(tf: TflBuilder, op: Op) -> Outcome:
            require_float(op)
            return formula(tf, op, *op.operands)

        FORMULAS.append(Rewrite((f"tfl.{name}",), rule, False))

    return add


def _product(tf: TflBuilder, a: Value, b: Value, like: Value) -> Value:
    """A builtin at once, since a tf.Mul would be simplified back to the op in question."""
    return tf.tfl("mul", a, b, like=like, **NO_ACTIVATION)


def _require_modest(elements: int) -> None:
    if elements > _MOST_NEW_ELEMENTS:
        raise Unknown("it would need a huge constant")


def _negated(tf: TflBuilder, x: Value) -> Value:
    return _product(tf, x, tf.const(-1.0), x)


_formula("neg")(lambda tf, op, x: _negated(tf, x))
_formula("square")(lambda tf, op, x: _product(tf, x, x, x))
_formula("abs")(lambda tf, op, x: tf.AddV2(tf.Relu(x), tf.Relu(_negated(tf, x))))
_formula("ceil")(lambda tf, op, x: _negated(tf, tf.Floor(_negated(tf, x))))


@_formula("sign")
def _sign(tf: TflBuilder, op: Op, x: Value) -> Value:
    return tf.Sub(tf.cast(tf.Greater(x, 0), types.f32), tf.cast(tf.Less(x, 0), types.f32))


@_formula("div")
def _by_constant(tf: TflBuilder, op: Op, x: Value, divisor: Value) -> Value:
    if (np.abs(divisor.array()) < np.finfo(np.float32).tiny).any():
        raise Unknown("the divisor has no finite reciprocal")
    return activated(tf, _product(tf, x, tf.RealDiv(1, divisor), op.result), op.attrs[ACTIVATION])


@_formula("pow")
def _small_power(tf: TflBuilder, op: Op, x: Value, exponent: Value) -> Value:
    power = exponent.filled_with()
    if x.shape != op.result.shape or power not in (0.5, *range(2, 9)):
        raise Unknown("its exponent is not a small constant")
    result = tf.Sqrt(x) if power == 0.5 else x
    for _ in range(1, int(power)):
        result = _product(tf, result, x, x)
    return result


@_formula("leaky_relu")
def _leaky_relu(tf: TflBuilder, op: Op, x: Value) -> Value:
    return tf.AddV2(tf.Relu(x), tf.Mul(tf.Relu(_negated(tf, x)), -op.attrs["alpha"]))


@_formula("log_softmax")
def _log_softmax(tf: TflBuilder, op: Op, x: Value) -> Value:
    shifted = tf.Sub(x, tf.Max(x, -1, keep_dims=True))
    return tf.Sub(shifted, tf.Log(tf.Sum(tf.Exp(shifted), -1, keep_dims=True)))


@_formula("broadcast_to")
def _broadcast(tf: TflBuilder, op: Op, x: Value, sizes: Value) -> Value:
    """The ones have only the axes that grow."""
    wanted = op.result.static_shape
    x = tf.reshape(x, (*[1] * (len(wanted) - x.rank), *x.static_shape))
    grown = [1 if old == new else new for old, new in zip(x.shape, wanted, strict=True)]
    _require_modest(math.prod(grown))
    return _product(tf, x, tf.const(np.ones(grown, np.float32)), op.result)


@_formula("tile")
def _tile(tf: TflBuilder, op: Op, x: Value, multiples: Value) -> Value:
    for axis, count in enumerate(multiples.ints()):
        if not 0 < count <= _MOST_COPIES:
            raise Unknown("it makes too many copies, or none")
        x = tf.ConcatV2([x] * count, axis) if count > 1 else x
    return x


@_formula("one_hot")
def _one_hot(tf: TflBuilder, op: Op, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    axis, rank = op.attrs["axis"] % op.result.rank, op.result.rank
    _require_modest(depth.item())
    classes = np.arange(depth.item()).reshape(-1, *[1] * (rank - axis - 1))
    return tf.SelectV2(tf.Equal(tf.ExpandDims(indices, int(axis)), classes), on, off)


@_formula("dynamic_update_slice")
def _replace_rows(tf: TflBuilder, op: Op, x: Value, rows: Value, start: Value) -> Value:
    """The rows before, the new ones, and the rows after."""
    if x.shape[1:] != rows.shape[1:] or not x.rank:
        raise Unknown("it does not replace whole rows")
    count, total, rest = rows.size_of(0), x.size_of(0), x.static_shape[1:]
    first = min(max(start.ints()[0], 0), total - count)
    before, after = (
        [tf.Slice(x, [begin, *[0] * len(rest)], [end - begin, *rest])] if begin < end else []
        for begin, end in ((0, first), (first + count, total))
    )
    return tf.ConcatV2([*before, rows, *after], 0) if before or after else rows


@_formula("conv_2d")
def _group_by_group(tf: TflBuilder, op: Op, x: Value, weights: Value, bias: Value) -> Value:
    groups = x.size_of(3) // weights.size_of(3)
    if not 1 < groups <= _MOST_COPIES or bias.type is types.none:
        raise Unknown("it is not grouped")
    pairs = ((3, x), (0, weights), (0, bias))
    parts = (tf.call("Split", axis, whole, num_split=groups) for axis, whole in pairs)
    like = op.result.tensor_type.with_shape((*op.result.shape[:3], op.result.size_of(3) // groups))
    convs = [tf.revised(op, dict(enumerate(group)), like) for group in zip(*parts, strict=True)]
    return tf.ConcatV2(convs, 3)
