"""Conditionals and loops. In StableHLO, neither may change a tensor's shape."""

from __future__ import annotations

from tflower.dialects.stablehlo import RETURN
from tflower.dialects.tf import IF, WHILE
from tflower.ir.core import Block, Op, Unknown
from tflower.ir.dims import Dim
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.control_flow import as_boolean, yielded
from tflower.ops.loops import blocks
from tflower.stablehlo.builder import PREPARATIONS, HloBuilder, is_numeric, lowering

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
    for region in op.regions:
        _end_with(region.blocks[0])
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
def unroll_growing_loop(tf: HloBuilder, loop: Op) -> Outcome:
    """If its number of steps is fixed, each step can have shapes of its own."""
    if not all(x.is_static for x in loop.operands) or all(x.is_static for x in loop.results):
        return Skip("")
    return unrolled(tf, loop)


def unrolled(tf: HloBuilder, loop: Op) -> Outcome:
    (condition, body), state = blocks(loop), list(loop.operands)
    while len(tf.created) < _MOST_UNROLLED_OPS:
        if not as_boolean(tf, tf.inline(condition, state)[0]).item():
            return state
        state = tf.inline(body, state)
    return Skip("")
