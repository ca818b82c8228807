"""Takes work out of loops."""

from __future__ import annotations

from tflower.backends.tflite.builder import TflBuilder
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, RuleSet
from tflower.ops.control.loops import stride

HOISTING: RuleSet[TflBuilder] = RuleSet()


def _loop_counted_by(index: Value) -> Op | None:
    """The loop that carries `index`, and adds one to it on each turn."""
    body = index.block
    loop = body.parent if body else None
    if not body or not loop or loop.name != WHILE or body.region is not loop.regions[1]:
        return None
    return loop if stride(loop, index.index) == 1 else None


@HOISTING.on("tfl.fully_connected")
def project_all_steps(tf: TflBuilder, dense: Op) -> Outcome:
    """An RNN's inputs do not depend on its state, so one product can serve every step.

    Before: while { fully_connected(%sequence[%time]) }
    After:  %all = fully_connected(%sequence); while { %all[%time] }
    """
    row, *parameters = dense.operands
    gather = row.producer("tfl.gather")
    if gather is None or gather.attrs["axis"] != 0 or gather.operands[1].rank:
        return NO_MATCH
    sequence, time = gather.operands
    if (loop := _loop_counted_by(time)) is None or dense.block is not time.block:
        return NearMiss("the step is not the counter of the loop around it")
    if sequence.parent_block is time.block or sequence.constant is not None:
        return NearMiss("the sequence changes in the loop, or is a table")
    if row.shape[:-1] != dense.result.shape[:-1]:
        return NearMiss("it does not keep the axes of a step")
    if any(x.constant is None and x.type is not types.none for x in parameters):
        return NearMiss("its weights are computed")
    assert loop.block is not None
    outside = TflBuilder(loop.block, loop, dense.location)
    # The constants may lie in the body.
    copies = [outside.insert(x.op.clone({})).result for x in parameters if x.op]
    like = sequence.tensor_type.with_shape((sequence.shape[0], *dense.result.shape))
    every = outside.revised(dense, dict(enumerate([sequence, *copies])), like, keep_num_dims=True)
    return tf.revised(gather, {0: every}, dense.result)
