"""How many times a loop runs at most, as far as its counters tell before it starts."""

from __future__ import annotations

import functools

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ops.builder import TfBuilder
from tflower.ops.loops import blocks, conjuncts, stride

_MODEST = 4096
"""A larger limit on a loop that may stop early is taken to mean that there is no limit."""
_HUGE = 2**30
"""No tape is longer, and sizes and constants below this have distances that fit an int32."""
_FARTHEST = 2**61
"""Numbers within this have distances that fit an int64."""
# Whether the lesser operand comes second, and whether the two may be equal.
_COMPARISONS = {
    "tf.Less": (False, False),
    "tf.LessEqual": (False, True),
    "tf.Greater": (True, False),
    "tf.GreaterEqual": (True, True),
}


def most_trips(tf: TfBuilder, loop: Op) -> Value | None:
    """An int32, built before the loop. One that follows from sizes is best: XLA needs that."""
    tests = list(conjuncts(blocks(loop)[0].terminator.operands[0]))
    bounds = [bound for test in tests if (bound := _bound(tf, loop, test))]
    usable = [
        bound
        for bound in bounds
        if (bound.item() <= _MODEST if bound.constant else _follows_from_sizes(bound))
    ]
    if not usable and len(bounds) == len(tests):
        usable = bounds
    if not usable:
        return None
    least = functools.reduce(tf.Minimum, [_as_int32(tf, bound) for bound in usable])
    # A runtime checks that a row fits a tape even if the loop never runs.
    return tf.Maximum(least, 1)


def _as_int32(tf: TfBuilder, bound: Value) -> Value:
    if bound.dtype is types.i32:
        return bound
    return tf.cast(tf.Maximum(tf.Minimum(bound, _HUGE), 0), types.i32)


def _follows_from_sizes(value: Value) -> bool:
    pending, seen = [value], {value}
    while pending:
        if (op := pending.pop().op) is None or op.regions or not op.info.pure:
            return False
        if op.name not in ("tf.Shape", "tf.Size"):
            pending += [x for x in op.operands if x not in seen]
            seen.update(op.operands)
    return True


def _bound(tf: TfBuilder, loop: Op, test: Value) -> Value | None:
    if (op := test.producer(*_COMPARISONS)) is None or not test.has_rank or test.rank:
        return None
    (is_flipped, is_inclusive), condition = _COMPARISONS[op.name], blocks(loop)[0]
    low, high = op.operands[:: -1 if is_flipped else 1]
    for counter, limit, sign in ((low, high, 1), (high, low, -1)):
        step = sign * stride(loop, counter.index) if counter in condition.arguments else 0
        if step > 0 and (limit.constant or limit.parent_block is not condition):
            limit = tf.const(limit.constant) if limit.constant else limit
            ends = [limit, loop.operands[counter.index]]
            if any(map(_may_overflow, ends)):
                return None
            if not all(map(_follows_from_sizes, ends)):
                ends = [_widened(tf, end) for end in ends]
            gap = tf.AddV2(tf.Sub(*ends[::sign]), is_inclusive + step - 1)
            return gap if step == 1 else tf.FloorDiv(gap, step)
    return None


def _may_overflow(end: Value) -> bool:
    is_huge = end.constant is not None and abs(end.item()) >= _HUGE
    return is_huge or end.dtype not in (types.i32, types.i64)


def _widened(tf: TfBuilder, end: Value) -> Value:
    """A caller may well feed the largest integer, to mean that there is no limit."""
    if end.dtype is types.i32:
        return tf.cast(end, types.i64)
    return tf.Maximum(tf.Minimum(end, _FARTHEST), -_FARTHEST)
