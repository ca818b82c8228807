"""`lax.scan`: a loop that reads a row of its inputs in each step, and writes a row of results."""

from __future__ import annotations

from tflower.analysis.loop_counters import bounds
from tflower.dialects.tf import WHILE
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim
from tflower.ir.rewrite import EARLY, Outcome, Skip
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.shapes import sizes_in
from tflower.ops.stablehlo.patterns import RAISINGS, match
from tflower.ops.stablehlo.sizes import dim_of


def _counter(loop: Op) -> tuple[Value, Dim] | None:
    """The body's argument that runs from 0 by ones, and the number of steps."""
    match bounds(loop):
        case [bound] if bound and bound.stride == 1:
            if loop.operands[bound.position].filled_with() == 0:
                return blocks(loop)[1].arguments[bound.position], bound.end
    return None


def _stacking(result: Value, steps: Dim) -> tuple[Op, Value] | None:
    """If each step only writes one whole row of this result of a loop: the write, and its place."""
    assert result.op is not None
    body = blocks(result.op)[1]
    write = body.terminator.operands[result.index].sole_producer("tf.XlaDynamicUpdateSlice")
    if write is None or (pack := write.operands[2].producer("tf.Pack")) is None:
        return None
    old, row, _ = write.operands
    is_unread = old is body.arguments[result.index] and len(old.uses) == 1
    is_unread &= not blocks(result.op)[0].arguments[result.index].uses
    is_whole = old.shape[0] == steps and row.shape == (1, *old.shape[1:])
    return (write, pack.operands[0]) if is_unread and is_whole else None


def turn_forwards(loop: Op) -> bool:
    """Makes a backward scan a forward one between reversals, as Keras's on TensorFlow are."""
    if (counter := _counter(loop)) is None:
        return False
    (time, steps), body, is_changed = counter, blocks(loop)[1], False

    def is_backwards(place: Value) -> bool:
        found = match(place, ("Sub", ("Sub", "steps", "time"), 1))
        return bool(found) and found["time"] is time and dim_of(found["steps"]) == steps

    for read in [op for op in body if op.name == "tf.GatherV2"]:
        x, place, axis = read.operands
        is_step = is_backwards(place) and axis.filled_with() == 0 and x.shape[0] == steps
        if is_step and x.parent_block is not body and not place.rank:
            read.set_operand(0, TfBuilder.preceding(loop).ReverseV2(x, [0]))
            read.set_operand(1, time)
            is_changed = True
    for result in loop.results:
        if (found := _stacking(result, steps)) and is_backwards(found[1]):
            write, uses = found[0], list(result.uses)
            places = [time, *[0] * (result.rank - 1)]
            write.set_operand(2, TfBuilder.preceding(write).Pack(places))
            assert loop.next is not None
            turned = TfBuilder.preceding(loop.next).ReverseV2(result, [0])
            for user, index in uses:
                user.set_operand(index, turned)
            is_changed = True
    return is_changed


@RAISINGS.on("tf.ReverseV2")
def reversed_twice(tf: TfBuilder, op: Op) -> Outcome:
    found = match(op.result, ("ReverseV2", ("ReverseV2", "x", "first"), "second"))
    return found["x"] if found and found["first"].ints() == found["second"].ints() else Skip("")


@RAISINGS.on("tf.Slice", "tf.GatherV2", priority=EARLY)
def last_row(tf: TfBuilder, op: Op) -> Outcome:
    """A recurrent layer's last output is its last state, and so no output need be kept."""
    rows, place, _ = op.operands
    if (loop := rows.producer(WHILE)) is None or (counter := _counter(loop)) is None:
        return Skip("")
    time, steps = counter
    if op.name == "tf.Slice":
        is_row = op.result.shape == (1, *rows.shape[1:])
    else:
        is_row = not place.rank and op.operands[2].item() == 0
    found = _stacking(rows, steps)
    if not (is_row and sizes_in(place)[0] == steps - 1 and found and found[1] is time):
        return Skip("")
    reshape = found[0].operands[1].producer(*RESHAPES)
    states = blocks(loop)[1].terminator.operands
    if not reshape or (row := reshape.operands[0]) not in states or row.shape != rows.shape[1:]:
        return Skip("")
    state = loop.results[states.index(row)]
    return tf.ExpandDims(state, 0) if op.name == "tf.Slice" else state
