"""Matches expressions of tf ops.

A pattern is a name, which stands for any one value; a number; or an op's name followed by the
patterns of its operands: `("AddV2", ("Exp", "x"), 1)`. A commutative op matches in either order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from tflower.ir.core import Value
from tflower.ir.rewrite import RuleSet
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import COMMUTATIVE

Pattern: TypeAlias = str | float | tuple[Any, ...]
Bindings: TypeAlias = dict[str, Value]

RAISINGS: RuleSet[TfBuilder] = RuleSet()


def match(value: Value, pattern: Pattern) -> Bindings:
    """Empty if it does not match."""
    return match_all([value], [pattern])


def match_all(values: Sequence[Value], patterns: Sequence[Pattern]) -> Bindings:
    return next(_each(values, patterns, {}), {})


def _each(
    values: Sequence[Value], patterns: Sequence[Pattern], so_far: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield so_far
        return
    for bindings in _one(values[0], patterns[0], so_far):
        yield from _each(values[1:], patterns[1:], bindings)


def _one(value: Value, pattern: Pattern, so_far: Bindings) -> Iterator[Bindings]:
    if isinstance(pattern, str):
        if (bound := so_far.get(pattern)) is None:
            yield so_far | {pattern: value}
        elif bound is value or (
            bound.constant and value.constant and bound.constant.key == value.constant.key
        ):
            yield so_far
    elif not isinstance(pattern, tuple):
        if value.filled_with() == pattern:
            yield so_far
    elif op := value.producer(f"tf.{pattern[0]}"):
        yield from _each(op.operands, pattern[1:], so_far)
        if op.name in COMMUTATIVE:
            yield from _each(op.operands[::-1], pattern[1:], so_far)
