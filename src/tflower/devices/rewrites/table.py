"""The table of rewrites."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tflower.backends.tflite.builder import Rule, TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, RuleSet, Skip

RESHAPING, RETYPING, LAST = -1, -2, -3
"""Priorities of the rewrites that suit many ops, and cost more than an op's own."""
KEEPS_EXTREMES = "tflower.keeps_extremes"
"""Marks an op whose infinity or NaN would show. Another form of it may lose them."""


class Rewrite(NamedTuple):
    roots: tuple[str, ...]
    rule: Rule
    only_float: bool
    rounds_otherwise: bool
    """On quantized tensors, it may change a result by a step."""
    priority: int

    def guarded(self, is_exact: bool) -> Rule:
        def rule(tf: TflBuilder, op: Op) -> Outcome:
            if KEEPS_EXTREMES in op.attrs:
                return Skip("it must keep infinity and NaN")
            if self.only_float and any(x.dtype is not types.f32 for x in op.results):
                return Skip("it is not on float32")
            if is_exact and self.rounds_otherwise and any(map(quantization_of, op.operands)):
                return Skip("it would round differently")
            return self.rule(tf, op)

        return rule


REWRITES: dict[str, Rewrite] = {}
"""By the names that a device's description uses."""


def rewrite(
    *roots: str, only_float: bool = False, rounds_otherwise: bool = False, priority: int = 0
) -> Callable[[Rule], Rule]:
    def add(rule: Rule) -> Rule:
        names = tuple(f"tfl.{root.removeprefix('tfl.')}" for root in roots)
        entry = Rewrite(names, rule, only_float, rounds_otherwise, priority)
        REWRITES[rule.__name__.replace("_", "-")] = entry
        return rule

    return add


def picked(names: Iterable[str], *, is_exact: bool = True) -> RuleSet[TflBuilder]:
    """`is_exact` leaves alone the quantized ops that would round differently."""
    rules: RuleSet[TflBuilder] = RuleSet()
    for entry in map(REWRITES.__getitem__, names):
        rules.on(*entry.roots, priority=entry.priority)(entry.guarded(is_exact))
    return rules


def reads_special_tensor(op: Op) -> bool:
    """Only the op's own kernel knows how to read a sparse or blockwise tensor, or change state."""
    return any(x.producer(tfl.TENSOR) for x in op.operands)
