"""The gradient of a conditional is a conditional, and that of a loop is a loop."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tflower.autodiff.activity import is_differentiable
from tflower.autodiff.replay import replay
from tflower.autodiff.tapes import Tapes
from tflower.dialects.tf import WHILE, YIELD
from tflower.ir.attributes import UNIT
from tflower.ir.core import Block, Op, Region, Value, captured_values
from tflower.ops.control.control_flow import region
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.cotangents import zeros_like
from tflower.ops.core.size_sources import Sizes
from tflower.passes.signatures import add_result, add_yielded

if TYPE_CHECKING:
    from tflower.autodiff.reverse import Sweep

Pairs = list[tuple[Value, Value]]
"""Values, each with a part of its cotangent."""


def _active_captures(sweep: Sweep, op: Op) -> list[Value]:
    return [x for x in captured_values(op) if x in sweep.active and is_differentiable(x)]


def pull_branches(sweep: Sweep, op: Op, cotangents: Sequence[Value | None]) -> Pairs:
    captured, sizes, regions = _active_captures(sweep, op), Sizes.before(op), []
    for forward in (branch.blocks[0] for branch in op.regions):
        tf = TfBuilder(Block(), None, op.location)
        inner = sweep.nested(tf)
        for value, cotangent in zip(forward.terminator.operands, cotangents, strict=False):
            inner.add(value, cotangent)
        inner.run(list(forward))
        tf.create(YIELD, [sizes.tie(tf, inner.total(x) or zeros_like(tf, x), x) for x in captured])
        replay(forward, tf.block, sizes, partial(_export, op, sizes))
        regions.append(Region(tf.block))
    result_types = [x.type for x in captured]
    backward = sweep.tf.create(op.name, op.operands, result_types, {"is_stateless": False}, regions)
    return list(zip(captured, backward.results, strict=True))


def _export(op: Op, sizes: Sizes, tf: TfBuilder, value: Value) -> Value:
    """Adds a result for a value of one branch. The others give zeros, which nothing reads."""
    for block in (branch.blocks[0] for branch in op.regions):
        is_own = block is value.parent_block
        add_yielded(
            block, value if is_own else sizes.blank(TfBuilder.preceding(block.terminator), value)
        )
    return add_result(op, value.type if sizes.cover(value) else value.tensor_type.with_shape(None))


def pull_loop(sweep: Sweep, loop: Op, cotangents: Sequence[Value | None]) -> Pairs:
    """The new loop carries a counter, the state's cotangents, and sums for the captured values."""
    tf, forward, sizes = sweep.tf, blocks(loop)[1], Sizes.before(loop)
    carried = [
        x.index
        for x in forward.arguments
        if is_differentiable(x) and not sweep.active.isdisjoint((x, loop.results[x.index]))
    ]
    captured, is_steady = _active_captures(sweep, loop), all(map(sizes.cover, forward.arguments))
    starts = [*(forward.arguments[index] for index in carried), *captured]
    ends = [*(forward.terminator.operands[index] for index in carried), *captured]
    initial = [tf.const(0)]
    for index in carried:
        result = loop.results[index]
        initial.append(sizes.tie(tf, cotangents[index] or zeros_like(tf, result), result))
    initial += [zeros_like(tf, x) for x in captured]

    body = Block([initial[0].type, *(x.type.erased for x in starts)])
    inside, (done, *given) = TfBuilder(body, None, loop.location), body.arguments
    inner = sweep.nested(inside, sums=captured)
    for value, cotangent in zip(ends, given, strict=True):
        inner.add(value, cotangent)
    inner.run(list(forward))
    inside.location = loop.location
    totals = [sizes.tie(inside, inner.total(x) or zeros_like(inside, x), x) for x in starts]
    inside.create(YIELD, [inside.AddV2(done, 1), *totals])

    tapes = Tapes(loop, sizes)
    # XLA cannot use a shape that comes from a tape, but it refuses an unsteady loop anyway.
    replay(forward, body, sizes, partial(_recall, tapes, done), saves_shapes=not is_steady)
    carried_types = [x.type.erased for x in body.arguments]
    regions = [region(tf, carried_types, partial(_goes_on, tapes)), Region(body)]
    attrs = {"is_stateless": False, "shape_invariant": UNIT}
    _, *results = tf.create(WHILE, initial, carried_types, attrs, regions).results
    receivers = [*(loop.operands[index] for index in carried), *captured]
    return list(zip(receivers, results, strict=True))


def _recall(tapes: Tapes, done: Value, tf: TfBuilder, value: Value) -> Value:
    return tapes.recall(tf, value, tf.Sub(tf.Sub(tapes.count, done), 1))


def _goes_on(tapes: Tapes, tf: TfBuilder, done: Value, *rest: Value) -> list[Value]:
    """The capacity is no less than the count. It is there for a second derivative's tapes."""
    goes_on = tf.Less(done, tapes.count)
    return [tf.LogicalAnd(goes_on, tf.Less(done, tapes.capacity)) if tapes.capacity else goes_on]
