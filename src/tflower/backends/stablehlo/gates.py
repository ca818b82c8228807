"""The gates of GELU and swish as ratios of polynomials, which are quicker than an exponential.

A ratio is right to about 3e-7, but has none of the digits of a tail that falls toward zero. So it
stands for erfc or a sigmoid only in an x * gate(x) between two layers, where the next layer adds
the tail to larger numbers.
"""

from __future__ import annotations

from typing import NamedTuple

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, Rewriter, RuleSet
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.names import tf_ops
from tflower.ops.core.polynomials import power_series
from tflower.passes.simplify import rewrite_signatures


class _Ratio(NamedTuple):
    """A minimax fit to an odd function that levels off: x * above(x^2) / below(x^2)."""

    above: tuple[float, ...]
    below: tuple[float, ...]
    level: float
    end: float
    """Here the fit is past the level by more than any rounding, so clipping it is exact."""

    def of(self, tf: TfBuilder, x: Value) -> Value:
        x = _clipped(tf, x, self.end)
        square = tf.Square(x)
        above, below = (power_series(tf, series, square) for series in (self.above, self.below))
        return _clipped(tf, tf.RealDiv(tf.Mul(x, above), below), self.level)


_ERF = _Ratio(
    above=(1.12837915, 0.189669895, 0.0526684095, 0.00373845904, 0.000285061336, 2.06640203e-06),
    below=(1, 0.501423349, 0.113820156, 0.0149145022, 0.00115739749, 3.82692458e-05),
    level=1,
    end=4.5,
)
_CENTRED_SIGMOID = _Ratio(
    above=(0.249999997, 0.00838327396, 5.52190086e-05, 8.30112045e-08, 1.39345378e-11),
    below=(1, 0.116866403, 0.00162641953, 5.23257453e-06, 3.18164865e-09),
    level=0.5,
    end=20,
)
_LAYERS = tf_ops("BatchMatMulV2 Conv2D MatMul")
_SYMMETRIC = tf_ops("AddV2 Mul")
_CARRIERS = (
    *_SYMMETRIC,
    *tf_ops("BiasAdd DepthwiseConv2dNative Mean Neg Pad Reshape StridedSlice Transpose"),
)
"""These are linear, and need not mix channels."""
_MOST_USERS = 16
_RULES: RuleSet[TfBuilder] = RuleSet()


def approximate_gates(module: Op) -> None:
    rewrite_signatures(module, Rewriter(_RULES, TfBuilder))


@_RULES.on("tf.Erf", "tf.Erfc", "tf.Sigmoid")
def _gate_as_ratio(tf: TfBuilder, op: Op) -> Outcome:
    [x], users = op.operands, op.result.users
    if x.dtype is not types.f32:
        return NO_MATCH
    if op.name == "tf.Erf":
        return _ERF.of(tf, x)
    if not all(y.name == "tf.Mul" and _unscaled(x) in map(_unscaled, y.operands) for y in users):
        return NearMiss("it does more than gate its own argument")
    if not _follows_layer(x) or not _ends_in_layers(op.result):
        return NearMiss("the digits of its tail may be seen")
    if op.name == "tf.Erfc":
        return tf.Sub(1, _ERF.of(tf, x))
    return tf.AddV2(_CENTRED_SIGMOID.of(tf, x), 0.5)


def _unscaled(x: Value) -> Value:
    while op := x.producer("tf.Neg", "tf.Mul", "tf.RealDiv"):
        factor = 1 if op.name == "tf.Neg" else op.operands[1].filled_with()
        if factor is None or not 1 / 4 <= abs(factor) <= 4:
            break
        x = op.operands[0]
    return x


def _follows_layer(x: Value) -> bool:
    while op := x.producer(*_CARRIERS):
        x = op.operands[op.operands[0].constant is not None and op.name in _SYMMETRIC]
    return x.producer(*_LAYERS) is not None


def _ends_in_layers(x: Value) -> bool:
    pending, seen = list(x.users), set(x.users)
    while pending and len(seen) <= _MOST_USERS:
        if (op := pending.pop()).name in _CARRIERS:
            pending += [user for user in op.result.users if user not in seen]
            seen.update(op.result.users)
        elif op.name not in _LAYERS or op.operands[1].constant is None:
            return False
    return not pending


def _clipped(tf: TfBuilder, x: Value, limit: float) -> Value:
    return tf.Minimum(tf.Maximum(x, -limit), limit)
