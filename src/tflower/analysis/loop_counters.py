"""The counters that end a loop, however its condition spells the test."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflower.ir import types
from tflower.ir.core import Block, Op, Value
from tflower.ir.dims import Dim
from tflower.ops.control.loops import blocks, stride, without_addends
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.shapes import sizes_in

# Each is `sign * (a - b) < slack`.
_COMPARISONS = {
    "tf.Less": (1, 0),
    "tf.LessEqual": (1, 1),
    "tf.Greater": (-1, 0),
    "tf.GreaterEqual": (-1, 1),
}
_LARGEST_OFFSET = 1 << 16
"""Callers add it to 32-bit numbers."""
_DEEPEST_LIMIT = 8


class CounterBound(NamedTuple):
    """The loop goes on only while a carried int32 or int64 is short of `limit + offset`."""

    position: int
    stride: int
    """What each step adds to it. If that is negative, it stays above the end."""
    limit: Value
    """The same in every step, though the condition may compute it."""
    offset: int

    @property
    def end(self) -> Dim:
        return sizes_in(self.limit)[0] + self.offset


def bounds(loop: Op) -> list[CounterBound | None]:
    """One for each test that must hold for the loop to go on: None if it is no counter's."""
    tests = list(_conjuncts(blocks(loop)[0].terminator.operands[0]))
    return [_bound(loop, *test, is_alone=len(tests) == 1) for test in tests]


def build_limit(tf: TfBuilder, loop: Op, limit: Value) -> Value:
    """A bound's limit, for use before the loop."""
    if limit.constant is not None:
        return tf.const(limit.constant)
    if limit.op is None or limit.parent_block is not blocks(loop)[0]:
        return limit
    operands = [build_limit(tf, loop, x) for x in limit.op.operands]
    return tf.rebuild(limit.op, *operands)[limit.index]


def _conjuncts(condition: Value) -> Iterator[tuple[Value, bool]]:
    """Each with whether it is negated."""
    pending = [(condition, False)]
    while pending:
        test, is_negated = pending.pop()
        if negation := test.producer("tf.LogicalNot"):
            pending.append((negation.operands[0], not is_negated))
        elif both := test.producer("tf.LogicalOr" if is_negated else "tf.LogicalAnd"):
            pending += [(x, is_negated) for x in both.operands]
        else:
            yield test, is_negated


def _bound(loop: Op, test: Value, is_negated: bool, *, is_alone: bool) -> CounterBound | None:
    op = test.producer(*_COMPARISONS, "tf.Equal" if is_negated else "tf.NotEqual")
    if op is None or any(x.tensor_type.shape != () for x in op.operands):
        return None
    if op.operands[0].dtype not in (types.i32, types.i64):
        return None
    condition = blocks(loop)[0]
    for side, limit, margin, order in _readings(*op.operands):
        counter, ahead = without_addends(side)
        step = stride(loop, counter.index) if counter in condition.arguments else 0
        if not step or not _is_invariant(limit, condition):
            continue
        direction, offset = 1 if step > 0 else -1, margin - ahead
        if op.name in _COMPARISONS:
            sign, slack = _COMPARISONS[op.name]
            sign, slack = (-sign, 1 - slack) if is_negated else (sign, slack)
            if sign * order != direction:
                continue
            offset += direction * slack
        elif not is_alone or step != direction:
            # `i != n` is `i < n` unless i can pass n, and then only another test ends the loop.
            continue
        base, addend = without_addends(limit)
        if offset + addend == 0:
            return CounterBound(counter.index, step, base, 0)
        if abs(offset) < _LARGEST_OFFSET:
            return CounterBound(counter.index, step, limit, offset)
    return None


def _readings(a: Value, b: Value) -> Iterator[tuple[Value, Value, int, int]]:
    """Each (x, y, margin, order) for which a - b is order * (x - y - margin)."""
    for x, y, order in ((a, b, 1), (b, a, -1)):
        yield x, y, 0, order
        if (gap := x.producer("tf.Sub")) and y.constant is not None:
            left, right = gap.operands
            yield left, right, y.item(), order
            yield right, left, -y.item(), -order


def _is_invariant(x: Value, condition: Block, depth: int = _DEEPEST_LIMIT) -> bool:
    if x.constant is not None or x.parent_block is not condition:
        return True
    if not depth or x.op is None or x.op.regions or not x.op.info.pure:
        return False
    return all(_is_invariant(y, condition, depth - 1) for y in x.op.operands)
