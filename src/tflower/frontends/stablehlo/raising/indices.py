"""Drops the wrapping and clamping of an index that a loop's counter keeps in range."""

from __future__ import annotations

from tflower.analysis.loop_counters import bounds
from tflower.dialects.tf import WHILE
from tflower.frontends.stablehlo.patterns import RAISINGS
from tflower.frontends.stablehlo.sizes import dim_of
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Dim
from tflower.ir.rewrite import LATE, Outcome, Skip
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import TfBuilder

_DEEPEST = 6


def _range_of(x: Value, depth: int = _DEEPEST) -> tuple[Dim, Dim]:
    """The least and the greatest that an integer scalar can be."""
    if x.constant is not None or x.partial is not None:
        return dim_of(x), dim_of(x)
    if depth and (op := x.producer("tf.AddV2", "tf.Sub")):
        (a, b), (c, d) = (_range_of(y, depth - 1) for y in op.operands)
        return (a + c, b + d) if op.name == "tf.AddV2" else (a - d, b - c)
    loop = x.block.parent if x.block else None
    if loop is not None and loop.name == WHILE and x.block is blocks(loop)[1]:
        for bound in bounds(loop):
            if bound and (bound.position, bound.stride) == (x.index, 1):
                return dim_of(loop.operands[x.index]), bound.end - 1
    raise Unknown("")


def _is_at_least(a: Value, b: Value) -> bool:
    gap = _range_of(a)[0] - _range_of(b)[1]
    return isinstance(gap, int) and gap >= 0


@RAISINGS.on("tf.Maximum", "tf.Minimum", "tf.Less", priority=LATE)
def settle_by_range(tf: TfBuilder, op: Op) -> Outcome:
    a, b = op.operands
    if op.result.rank or a.dtype not in (types.i32, types.i64):
        return Skip("")
    if op.name == "tf.Less":
        return tf.const(False) if _is_at_least(a, b) else Skip("")
    is_idle = _is_at_least(a, b) if op.name == "tf.Maximum" else _is_at_least(b, a)
    return a if is_idle else Skip("")
