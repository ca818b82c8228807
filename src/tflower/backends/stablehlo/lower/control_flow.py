"""Conditionals and loops. In StableHLO, neither may change a tensor's shape."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import PREPARATIONS, HloBuilder, is_numeric, lowering
from tflower.backends.stablehlo.size_operands import deciding_values
from tflower.dialects.stablehlo import RETURN
from tflower.dialects.tf import IF, WHILE
from tflower.ir.core import Block, Op, Unknown
from tflower.ir.dims import Dim
from tflower.ir.rewrite import NO_MATCH, Outcome, Skip
from tflower.ops.control.control_flow import as_boolean, yielded
from tflower.ops.control.loops import blocks

_MOST_UNROLLED_OPS = 20_000


def varying_sizes(op: Op) -> list[tuple[Dim, Dim]]:
    """Each size that may differ between the branches, or before and after the loop."""
    sides = yielded(op) if op.name == IF else [op.operands, op.body.arguments]
    found: list[tuple[Dim, Dim]] = []
    for a, b in zip(*sides, strict=True):
        if not is_numeric(a.type):
            raise Unknown(f"XLA has no {a.dtype.user_name} tensors")
        if a.rank != b.rank:
            raise Unknown("its branches give tensors of different ranks")
        found += ((x, y) for x, y in zip(a.shape, b.shape, strict=True) if x != y)
    return found


def _end_with(block: Block, is_condition: bool = False) -> None:
    end = block.terminator
    inner = HloBuilder.preceding(end)
    inner.create(RETURN, [as_boolean(inner, end.operands[0])] if is_condition else end.operands)
    end.erase()


@lowering(IF)
def lower_if(tf: HloBuilder, op: Op) -> Outcome:
    if varying_sizes(op):
        return Skip("its branches may give tensors of different shapes")
    condition, results = as_boolean(tf, op.operands[0]), yielded(op)[0]
    for branch in op.regions:
        _end_with(branch.blocks[0])
    return tf.hlo_results("if", condition, like=results, regions=op.take_regions())


@lowering(WHILE)
def lower_while(tf: HloBuilder, op: Op) -> Outcome:
    if varying_sizes(op):
        return Skip("a tensor that it carries may change shape")
    condition, body = blocks(op)
    _end_with(condition, is_condition=True)
    _end_with(body)
    return tf.hlo_results("while", *op.operands, like=op.operands, regions=op.take_regions())


@PREPARATIONS.on(WHILE)
def unroll_uneven_loop(tf: HloBuilder, loop: Op) -> Outcome:
    """If its number of steps is fixed, each step can have shapes of its own."""
    pairs = zip(loop.operands, loop.results, strict=True)
    is_growing = any(a.tensor_type.shape != b.tensor_type.shape for a, b in pairs)
    return unrolled(tf, loop) if is_growing or _sizes_follow_the_step(loop) else NO_MATCH


def _sizes_follow_the_step(loop: Op) -> bool:
    body = blocks(loop)[1]
    return not deciding_values(loop, filter(_has_new_size, body.walk())).isdisjoint(body.arguments)


def _has_new_size(op: Op) -> bool:
    old, new = (
        {size for x in values if x.has_rank for size in x.shape if not isinstance(size, int)}
        for values in (op.operands, op.results)
    )
    return not new <= old


def unrolled(tf: HloBuilder, loop: Op) -> Outcome:
    (condition, body), state = blocks(loop), list(loop.operands)
    while len(tf.created) < _MOST_UNROLLED_OPS:
        if not as_boolean(tf, tf.inline(condition, state)[0]).item():
            return state
        state = tf.inline(body, state)
    return NO_MATCH
