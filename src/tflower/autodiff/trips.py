"""How many times a loop runs at most, as far as its counters tell before it starts."""

from __future__ import annotations

import functools

from tflower.analysis.loop_counters import CounterBound, bounds, build_limit
from tflower.ir import types
from tflower.ir.core import Op, Value, leading_to
from tflower.ops.core.builder import TfBuilder

_MODEST = 4096
"""A larger limit on a loop that may stop early is taken to mean that there is no limit."""
_HUGE = 2**30
"""No tape is longer, and sizes and constants below this have distances that fit an int32."""
_FARTHEST = 2**61
"""Numbers within this have distances that fit an int64."""


def most_trips(tf: TfBuilder, loop: Op) -> Value | None:
    """An int32, built before the loop. One that follows from sizes is best: XLA needs that."""
    tests = bounds(loop)
    counts = [count for test in tests if test and (count := _trips(tf, loop, test))]
    usable = [
        count
        for count in counts
        if (count.item() <= _MODEST if count.constant else _follows_from_sizes(count))
    ]
    if not usable and len(counts) == len(tests):
        usable = counts
    if not usable:
        return None
    least = functools.reduce(tf.Minimum, [_as_int32(tf, count) for count in usable])
    # A runtime checks that a row fits a tape even if the loop never runs.
    return tf.Maximum(least, 1)


def _as_int32(tf: TfBuilder, bound: Value) -> Value:
    if bound.dtype is types.i32:
        return bound
    return tf.cast(tf.Maximum(tf.Minimum(bound, _HUGE), 0), types.i32)


def _follows_from_sizes(value: Value) -> bool:
    steps = leading_to(
        [value], lambda op: () if op.name in ("tf.Shape", "tf.Size") else op.operands
    )
    return all(x.op and x.op.info.pure and not x.op.regions for x in steps)


def _trips(tf: TfBuilder, loop: Op, bound: CounterBound) -> Value | None:
    ends = [build_limit(tf, loop, bound.limit), loop.operands[bound.position]]
    if any(end.constant is not None and abs(end.item()) >= _HUGE for end in ends):
        return None
    if not all(map(_follows_from_sizes, ends)):
        ends = [_widened(tf, end) for end in ends]
    step, sign = abs(bound.stride), 1 if bound.stride > 0 else -1
    gap = tf.AddV2(tf.Sub(*ends[::sign]), sign * bound.offset + step - 1)
    return gap if step == 1 else tf.FloorDiv(gap, step)


def _widened(tf: TfBuilder, end: Value) -> Value:
    """A caller may well feed the largest integer, to mean that there is no limit."""
    if end.dtype is types.i32:
        return tf.cast(end, types.i64)
    return tf.Maximum(tf.Minimum(end, _FARTHEST), -_FARTHEST)
