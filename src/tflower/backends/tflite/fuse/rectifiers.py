"""Recognizes PReLU and leaky ReLU, in any spelling.

Each is made of operations that are linear on either side of zero. So it is enough to work out an
expression's slope for positive inputs and its slope for negative ones.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tflower.backends.tflite.builder import PREPARATIONS, RECTIFIERS, TflBuilder
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, Outcome
from tflower.ir.types import Array
from tflower.ops.core.registry import EVALUATIONS

_DEEPEST = 5
_COMPARISONS = {
    "tf.Greater": True,
    "tf.GreaterEqual": True,
    "tf.Less": False,
    "tf.LessEqual": False,
}
_BENDS = ("tf.Relu", "tf.Abs", "tf.Maximum", "tf.Minimum", "tf.SelectV2")
_LINEAR = ("tf.AddV2", "tf.Sub", "tf.Neg", "tf.Mul")


def _at(value: Value, x: Value, sign: float, depth: int = _DEEPEST) -> Array:
    """The expression's value where every element of x is `sign`; it scales with x from there."""
    if value is x or value.filled_with() == 0:
        return np.array(sign if value is x else 0, np.float32)
    if not depth or (op := value.producer(*_BENDS, *_LINEAR)) is None:
        raise Unknown("")
    if op.name == "tf.SelectV2":
        test = op.operands[0].producer(*_COMPARISONS)
        if test is None or test.operands[0] is not x or test.operands[1].filled_with() != 0:
            raise Unknown("")
        return _at(
            op.operands[1 if _COMPARISONS[test.name] == (sign > 0) else 2], x, sign, depth - 1
        )
    if op.name == "tf.Mul":
        factor = op.operands[1].array()
        return np.asarray(_at(op.operands[0], x, sign, depth - 1) * factor)
    return np.asarray(
        EVALUATIONS[op.name](*(_at(operand, x, sign, depth - 1) for operand in op.operands))
    )


def _candidates(value: Value, depth: int = _DEEPEST) -> Iterator[Value]:
    """The inputs of the bends in an expression."""
    if depth and (op := value.producer(*_BENDS, *_LINEAR)):
        if op.name in _BENDS:
            yield from op.operands
        else:
            for operand in op.operands[: 1 if op.name == "tf.Mul" else 2]:
                yield from _candidates(operand, depth - 1)


@PREPARATIONS.on(
    "tf.AddV2", "tf.Sub", "tf.Maximum", "tf.Minimum", "tf.SelectV2", priority=RECTIFIERS
)
def rectifier(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.dtype is not types.f32 or any(
        operand.constant is not None for operand in op.operands
    ):
        return NO_MATCH
    for x in dict.fromkeys(_candidates(op.result)):
        if x.type == op.result.type and x.constant is None:
            try:
                with np.errstate(all="ignore"):
                    rise, slope = _at(op.result, x, 1), -_at(op.result, x, -1)
            except Unknown:
                continue
            if (rise == 1).all() and np.isfinite(slope).all() and slope.size:
                if (slope == slope.flat[0]).all():
                    return tf.LeakyRelu(x, alpha=float(slope.flat[0]))
                # Delegates expect a slope with no batch axis.
                slope = slope[0] if slope.ndim == x.rank and len(slope) == 1 else slope
                return tf.tfl("prelu", x, tf.const(slope), like=x)
    return NO_MATCH
