"""Keeps a loop from copying, on every step, all the rows that it has written.

LiteRT's WHILE copies each tensor that its body changes, and so does DYNAMIC_UPDATE_SLICE.
"""

from __future__ import annotations

import math

from tflower.backends.tflite.builder import TflBuilder
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, RuleSet
from tflower.ops.control.control_flow import region
from tflower.ops.control.loops import blocks, stride
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.shapes import replaced

RECORDS: RuleSet[TflBuilder] = RuleSet()

_ROWS_PER_BLOCK = 32
_FEWEST_ELEMENTS = 1 << 14
"""Copying a smaller record costs less than starting the inner loop again for each block."""
_ASSUMED_LENGTH = 512


def _counter_of(write: Op) -> Value | None:
    """The carried value that numbers the row, if it is an int32 that rises by one."""
    record, row, corner = write.operands
    if not (pack := corner.producer("tfl.pack")) or row.shape[0] != 1:
        return None
    place, loop = pack.operands[0], write.parent
    is_carried = place.block is record.block and place.dtype is types.i32
    return place if loop and is_carried and stride(loop, place.index) == 1 else None


def _writes(loop: Op) -> list[Op]:
    """Each writes a row of a record that the loop carries and never reads."""
    condition, body = blocks(loop)
    return [
        write
        for record, following in zip(body.arguments, body.terminator.operands, strict=True)
        if (write := following.sole_producer("tfl.dynamic_update_slice"))
        and write.operands[0] is record
        and len(record.uses) == len(following.uses) == 1
        and not condition.arguments[record.index].uses
        and _counter_of(write)
    ]


def _is_long(record: Value) -> bool:
    length, *row = record.shape
    length = length if isinstance(length, int) else _ASSUMED_LENGTH
    elements = length * math.prod(size for size in row if isinstance(size, int))
    return length >= 2 * _ROWS_PER_BLOCK and elements >= _FEWEST_ELEMENTS


@RECORDS.on(WHILE)
def write_in_blocks(tf: TflBuilder, loop: Op) -> Outcome:
    """Before: while { %record[%time] = %row }
    After:  while { %block = some rows of %record; while { %block[...] = %row }; put %block back }
    """
    if not (writes := _writes(loop)):
        return NO_MATCH
    condition, counter = blocks(loop)[0], _counter_of(writes[0])
    writes = [op for op in writes if _counter_of(op) is counter and _is_long(op.operands[0])]
    if not writes or not counter:
        return NearMiss("its records are short")
    if not all(op.info.pure or op is condition.terminator for op in condition):
        return NearMiss("its condition cannot be tested twice")
    if any(x.type != y.type for x, y in zip(loop.operands, loop.results, strict=True)):
        return NearMiss("what it carries changes shape")
    carried = [x.type for x in loop.operands]
    regions = [
        loop.regions[0].clone({}),
        region(tf, carried, lambda tf, *state: _one_block(tf, loop, writes, counter, list(state))),
    ]
    return tf.create(WHILE, loop.operands, carried, loop.attrs, regions).results


def _one_block(
    tf: TfBuilder, loop: Op, writes: list[Op], counter: Value, state: list[Value]
) -> list[Value]:
    """Takes the loop's regions. A row beyond either end is still written at that end."""
    condition, start, windows = blocks(loop)[0], state[counter.index], {}
    for write in writes:
        index = write.operands[0].index
        record, length = state[index], tf.size(loop.operands[index], 0)
        first = tf.Maximum(tf.Minimum(start, tf.Sub(length, _ROWS_PER_BLOCK)), 0)
        last = tf.Sub(length, 1)
        # A block has a fixed length, even if the record is shorter, so that it is never empty.
        rows = tf.Minimum(tf.AddV2(first, tf.Range(0, _ROWS_PER_BLOCK, 1)), last)
        state[index], windows[index] = tf.GatherV2(record, rows, 0), (record, first, length)
        inner, pack = type(tf).preceding(write), write.operands[2].op
        assert pack is not None
        place = inner.Sub(inner.Minimum(counter, last), first)
        write.set_operand(2, inner.Pack([place, *pack.operands[1:]]))
        for x in (write.result, *(block.arguments[index] for block in blocks(loop))):
            x.type, x.origin = state[index].type, None
    inner = type(tf).preceding(end := condition.terminator)
    has_room = inner.Less(inner.Sub(condition.arguments[counter.index], start), _ROWS_PER_BLOCK)
    end.set_operand(0, inner.LogicalAnd(end.operands[0], has_room))
    carried = [x.type for x in state]
    state = list(tf.create(WHILE, state, carried, loop.attrs, loop.take_regions()).results)
    for index, (record, first, length) in windows.items():
        corner, sizes = [0] * record.rank, [-1] * record.rank
        count = tf.Minimum(length, _ROWS_PER_BLOCK)
        block = tf.Slice(state[index], corner, replaced(sizes, 0, count))
        state[index] = tf.XlaDynamicUpdateSlice(record, block, replaced(corner, 0, first))
    return state
