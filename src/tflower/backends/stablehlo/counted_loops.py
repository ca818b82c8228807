"""Fixes the shapes in loops that count their steps, since XLA's loops allow none to change."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

from tflower.analysis.loop_counters import CounterBound, bounds, build_limit
from tflower.backends.stablehlo.builder import is_numeric
from tflower.dialects.op_defs import attribute
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import ANY, Dim, Symbol
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.array.slicing import selectors
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.shapes import replaced, sizes_in
from tflower.ops.core.size_sources import SizeSources
from tflower.passes.lower_lists import as_list

COUNTED_LOOPS: RuleSet[TfBuilder] = RuleSet()
"""They go before the rules for lists: a lowered list no longer shows that it is appended to."""

_ARITHMETIC = {"tf.AddV2": operator.add, "tf.Sub": operator.sub, "tf.Mul": operator.mul}
_DEEPEST_FORMULA = 6


class _Count(NamedTuple):
    """An argument of a loop's body that rises by 1 from `start`, and stays below each limit."""

    step: Value
    start: int
    limits: list[CounterBound]
    is_exact: bool
    """Nothing else ends the loop."""


def _count(loop: Op) -> _Count:
    tests = bounds(loop)
    for step, initial in zip(blocks(loop)[1].arguments, loop.operands, strict=True):
        limits = [x for x in tests if x and x.position == step.index and x.stride == 1]
        if limits and step.dtype is types.i32 and initial.constant is not None:
            return _Count(step, initial.item(), limits, len(limits) == len(tests))
    raise Unknown("")


def _steps(tf: TfBuilder, loop: Op, count: _Count) -> Value:
    """How often the body runs, which is also where the counter ends."""
    if not count.is_exact or count.start:
        raise Unknown("")

    def end(bound: CounterBound) -> Value:
        """A caller may well feed the largest integer, to mean that there is no limit."""
        limit = build_limit(tf, loop, bound.limit)
        if bound.offset > 0:
            limit = tf.Minimum(limit, 2**31 - 1 - bound.offset)
        return tf.AddV2(limit, bound.offset) if bound.offset else limit

    return tf.Maximum(functools.reduce(tf.Minimum, map(end, count.limits)), 0)


def _renewed(tf: TfBuilder, loop: Op) -> list[Value]:
    """The results of a loop that takes this one's regions, and so is inferred again."""
    result_types = [result.type for result in loop.results]
    return list(
        tf.create(WHILE, loop.operands, result_types, loop.attrs, loop.take_regions()).results
    )


@COUNTED_LOOPS.on(WHILE)
def foresee_final_count(tf: TfBuilder, loop: Op) -> Outcome:
    """A loop's gradient runs for as many steps as its counter made."""
    count = _count(loop)
    if not loop.results[count.step.index].uses:
        return NO_MATCH
    steps = _steps(tf, loop, count)
    return replaced(_renewed(tf, loop), count.step.index, steps)


def _at_step(x: Value, step: Value, number: Dim, depth: int = _DEEPEST_FORMULA) -> Dim:
    """What is known of an integer scalar in the step of this number."""
    if x is step:
        return number
    if not x.has_rank:
        return ANY
    if depth and (op := x.producer(*_ARITHMETIC)):
        a, b = (_at_step(y, step, number, depth - 1) for y in op.operands)
        found: Dim = _ARITHMETIC[op.name](a, b)
        return found
    return sizes_in(x)[0]


def _is_natural(size: Dim) -> bool:
    return isinstance(size, int) and size >= 0


def _window_length(begin: Value, end: Value, size: Dim, count: _Count) -> int | None:
    """Only if it is the same in every step: the window moves forward, and is never cut short."""
    step, number = count.step, Symbol()
    first, place = _at_step(begin, step, count.start), _at_step(begin, step, number)
    hop = _at_step(begin, step, count.start + 1) - first
    length = _at_step(end, step, number) - place
    if not (isinstance(length, int) and all(map(_is_natural, (first, hop, length)))):
        return None
    is_steady = place == first + hop * (number - count.start)
    last_ends = (_at_step(end, step, limit.end - 1) for limit in count.limits)
    return length if is_steady and any(_is_natural(size - last) for last in last_ends) else None


def _scalars_in(vector: Value) -> list[Value]:
    """Empty unless it was put together from scalars."""
    if pack := vector.producer("tf.Pack"):
        return pack.operands
    lone = vector.producer(*RESHAPES)
    return lone.operands[:1] if lone and lone.operands[0].tensor_type.shape == () else []


@COUNTED_LOOPS.on(WHILE)
def fix_windows(tf: TfBuilder, loop: Op) -> Outcome:
    """x[:, i : i + 3] becomes a Slice, which states its length."""
    count = _count(loop)
    slices = (op for op in blocks(loop)[1].walk() if op.name == "tf.StridedSlice")
    fixed = [op for op in slices if _fix_window(op, count)]
    return _renewed(tf, loop) if fixed else NO_MATCH


def _fix_window(op: Op, count: _Count) -> bool:
    x, begin, end, strides = op.operands
    begins, ends = _scalars_in(begin), _scalars_in(end)
    if not (begins and ends and x.has_rank and is_numeric(x.type)) or strides.constant is None:
        return False
    parts = [part for part in selectors(op, x.rank, len(begins)) if part.kind != "new"]
    for axis, (kind, entry, from_start, to_end) in enumerate(parts):
        if kind != "range" or from_start or to_end or strides.ints()[entry] != 1:
            continue
        start = begins[entry]
        length = _window_length(start, ends[entry], x.shape[axis], count)
        if length is not None:
            op.set_operand(0, _window(TfBuilder.preceding(op), x, axis, start, length))
            for mask in ("begin_mask", "end_mask"):
                op.attrs[mask] = attribute(op, mask) | 1 << entry
            return True
    return False


def _window(tf: TfBuilder, x: Value, axis: int, start: Value, length: int) -> Value:
    """XLA checks that the window fits even if the loop never runs, so a shorter x is padded."""
    zeros: list[Size] = [0] * x.rank
    lacking = tf.Maximum(tf.Sub(length, tf.size(x, axis)), 0)
    x = tf.Pad(x, [[0, amount] for amount in replaced(zeros, axis, lacking)])
    return tf.Slice(x, replaced(zeros, axis, start), replaced([-1] * x.rank, axis, length))


def _list_changes(loop: Op, *names: str) -> Iterator[Op]:
    """Each op that takes a carried list, and whose result only goes on to the next step."""
    condition, body = blocks(loop)
    for listed, following in zip(body.arguments, body.terminator.operands, strict=True):
        change = following.sole_producer(*names)
        if change and change.operands[0] is listed and not condition.arguments[listed.index].uses:
            yield change


@COUNTED_LOOPS.on(WHILE)
def read_in_place(tf: TfBuilder, loop: Op) -> Outcome:
    """A list that loses an element in each step stays whole."""
    count = _count(loop)
    pops = [
        pop
        for pop in _list_changes(loop, "tf.TensorListPopBack")
        if pop.operands[0].users == [pop] and not loop.results[pop.operands[0].index].uses
    ]
    for pop in pops:
        (listed, sizes), inner = pop.operands, TfBuilder.preceding(pop)
        whole = loop.operands[listed.index]
        place = inner.Sub(inner.AddV2(inner.TensorListLength(whole), count.start - 1), count.step)
        item = inner.TensorListGetItem(whole, place, sizes, element_dtype=pop.results[1].dtype)
        pop.replace_with([listed, item])
    return _renewed(tf, loop) if pops else NO_MATCH


@COUNTED_LOOPS.on(WHILE)
def write_in_place(tf: TfBuilder, loop: Op) -> Outcome:
    """A list that gains an element in each step has its full length from the start."""
    count, writes = (
        _count(loop),
        _list_changes(loop, "tf.TensorListPushBack", "tf.TensorListSetItem"),
    )
    if not (appends := [op for op in writes if _appends_to_empty_list(loop, op, count.step)]):
        return NO_MATCH
    steps, outside, uniform = _steps(tf, loop, count), SizeSources.before(loop), {}
    for write in appends:
        listed, item = write.operands[0], write.operands[-1]
        if same := _as_fixed_sizes(tf, item, loop, outside):
            uniform[listed.index] = as_list(tf, tf.BroadcastTo(same, [steps, *same.shape]))
        blank = loop.operands[listed.index].op
        assert blank is not None
        reserved = tf.TensorListReserve(blank.operands[0], steps, element_dtype=item.dtype)
        loop.set_operand(listed.index, reserved)
        for length in _lengths(listed):
            length.replace_with([count.step])
        write.replace_with([TfBuilder.preceding(write).TensorListSetItem(listed, count.step, item)])
    return [uniform.get(index, x) for index, x in enumerate(_renewed(tf, loop))]


def _lengths(listed: Value) -> list[Op]:
    return [op for op in listed.users if op.name == "tf.TensorListLength"]


def _appends_to_empty_list(loop: Op, write: Op, step: Value) -> bool:
    listed, *index, _ = write.operands
    blank = loop.operands[listed.index].producer("tf.EmptyTensorList", "tf.TensorListReserve")
    if not blank or len(listed.users) > len(_lengths(listed)) + 1:
        return False
    is_empty = blank.name == "tf.EmptyTensorList" or blank.operands[1].filled_with() == 0
    is_at_end = not index or index[0] is step or index[0].op in _lengths(listed)
    grows = not index or attribute(write, "resize_if_index_out_of_bounds")
    return is_empty and is_at_end and grows


def _as_fixed_sizes(tf: TfBuilder, item: Value, loop: Op, outside: SizeSources) -> Value | None:
    """The item, if it holds sizes that no step changes. A loop's gradient records such sizes."""
    if item.dtype is not types.i32 or not item.is_static or item.rank > 1:
        return None
    if item.parent_block is not blocks(loop)[1]:
        return item
    if not all(map(outside.has, dims := sizes_in(item))):
        return None
    sizes = [outside.read(tf, dim) for dim in dims]
    return tf.Identity(sizes if item.rank else sizes[0])


@COUNTED_LOOPS.on("tf.GatherV2")
def read_repeated_row(tf: TfBuilder, op: Op) -> Outcome:
    """Such sizes are then known again where they are read back."""
    x, index, axis = op.operands
    takes_one_row = not (index.rank or axis.item() or attribute(op, "batch_dims"))
    if x.dtype is not types.i32 or x.rank > 2 or not takes_one_row:
        return NO_MATCH
    if spread := x.producer("tf.BroadcastTo"):
        return spread.operands[0] if spread.operands[0].shape == op.result.shape else NO_MATCH
    rows = x.array()
    return tf.const(rows[0]) if len(rows) and (rows == rows[0]).all() else NO_MATCH
