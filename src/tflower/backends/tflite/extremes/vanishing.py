"""Tells a normalization, such as `x / norm(x)` or a masked mean, from other divisions.

Where its divisor is zero, so is its dividend. That gives NaN, which every kernel gets right.
"""

from __future__ import annotations

from tflower.ir.core import Value
from tflower.ops.core.names import tfl_ops

_DEEPEST = 6
_KEEP_ZEROS = tfl_ops("abs broadcast_to cast expand_dims neg reshape sqrt square squeeze")
_TOTALS = tfl_ops("mean reduce_max sum")
_NEVER_NEGATIVE = tfl_ops("abs cast exp relu square")


def vanishes_with(dividend: Value, divisor: Value, depth: int = _DEEPEST) -> bool:
    if _has_factor(dividend, divisor, _DEEPEST):
        return True
    if not depth or (op := divisor.op) is None:
        return False
    if op.name == "tfl.mul":
        factors = (x for x in op.operands if not x.filled_with())
        return all(vanishes_with(dividend, x, depth - 1) for x in factors)
    if op.name in ("tfl.add", "tfl.maximum") and all(map(_is_never_negative, op.operands)):
        return any(vanishes_with(dividend, x, depth - 1) for x in op.operands)
    if op.name == "tfl.select_v2" and (test := op.operands[0].producer("tfl.equal")):
        # `tf.norm` is `where(total == 0, 0, sqrt(total))`.
        is_norm = test.operands[1].filled_with() == 0 and op.operands[2].producer("tfl.sqrt")
        return bool(is_norm) and vanishes_with(dividend, test.operands[0], depth - 1)
    if op.name in _TOTALS:
        # Terms of both signs could cancel, but the weights of a weighted mean do not.
        is_sound = _is_never_negative(op.operands[0]) or dividend.producer("tfl.sum") is not None
        return is_sound and vanishes_with(dividend, op.operands[0], depth - 1)
    return op.name in _KEEP_ZEROS and vanishes_with(dividend, op.operands[0], depth - 1)


def _is_never_negative(x: Value) -> bool:
    if product := x.producer("tfl.mul"):
        return product.operands[0] is product.operands[1]
    return x.producer(*_NEVER_NEGATIVE) is not None


def _has_factor(x: Value, factor: Value, depth: int) -> bool:
    if x is factor:
        return True
    if not depth or (op := x.op) is None:
        return False
    if op.name == "tfl.mul":
        return any(_has_factor(operand, factor, depth - 1) for operand in op.operands)
    return op.name in _KEEP_ZEROS | _TOTALS and _has_factor(op.operands[0], factor, depth - 1)
