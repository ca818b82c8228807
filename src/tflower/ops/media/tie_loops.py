"""The orders of `tie_orders.py`, as loops of tf ops whose shapes do not depend on the data."""

from __future__ import annotations

from collections.abc import Callable

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ops.control.control_flow import build_if, build_while
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.media.tie_orders import SORTED_BY_INSERTION


def _at(tf: TfBuilder, vector: Value, index: Size) -> Value:
    return tf.GatherV2(vector, index, 0)


def _put(tf: TfBuilder, vector: Value, index: Value, item: Value) -> Value:
    return tf.XlaDynamicUpdateSlice(vector, tf.Reshape(item, [1]), [index])


def _loop(
    tf: TfBuilder,
    initial: list[Value],
    goes_on: Callable[..., Value],
    step: Callable[..., list[Value]],
) -> list[Value]:
    return build_while(tf, initial, lambda *state: [goes_on(*state)], step).results


def _rise(
    tf: TfBuilder, heap: Value, hole: Value, item: Value, keys: Value, top: Size = 1
) -> Value:
    """The root of a heap is at 1, so that a parent is at half its child's place."""
    key = _at(tf, keys, item)

    def goes_on(tf: TfBuilder, heap: Value, hole: Value) -> Value:
        above = _at(tf, keys, _at(tf, heap, tf.FloorDiv(hole, 2)))
        return tf.LogicalAnd(tf.Greater(hole, top), tf.Less(above, key))

    def step(tf: TfBuilder, heap: Value, hole: Value) -> list[Value]:
        parent = tf.FloorDiv(hole, 2)
        return [_put(tf, heap, hole, _at(tf, heap, parent)), parent]

    heap, hole = _loop(tf, [heap, hole], goes_on, step)
    return _put(tf, heap, hole, item)


def _refill(tf: TfBuilder, heap: Value, size: Value, top: Value, item: Value, keys: Value) -> Value:
    def sink(tf: TfBuilder, heap: Value, hole: Value) -> list[Value]:
        left = tf.AddV2(hole, hole)
        right = tf.Minimum(tf.AddV2(left, 1), size)
        is_left = tf.Greater(*(_at(tf, keys, _at(tf, heap, x)) for x in (left, right)))
        child = tf.SelectV2(is_left, left, right)
        return [_put(tf, heap, hole, _at(tf, heap, child)), child]

    heap, hole = _loop(tf, [heap, top], lambda tf, _, x: tf.LessEqual(tf.AddV2(x, x), size), sink)
    return _rise(tf, heap, hole, item, keys, top)


def _drained(tf: TfBuilder, heap: Value, count: Value, keys: Value) -> Value:
    """Each root moves to the place that the heap gives up, which leaves the lowest key first."""

    def pop(tf: TfBuilder, heap: Value, size: Value) -> list[Value]:
        root, last, smaller = _at(tf, heap, 1), _at(tf, heap, size), tf.Sub(size, 1)
        return [_put(tf, _refill(tf, heap, smaller, tf.const(1), last, keys), size, root), smaller]

    heap, _ = _loop(tf, [heap, count], lambda tf, _, size: tf.Greater(size, 1), pop)
    return tf.Slice(heap, [1], [-1])


def queue_order(tf: TfBuilder, scores: Value, count: Value) -> Value:
    """All the indices. The first `count` come last, as they would leave a priority queue."""

    def push(tf: TfBuilder, heap: Value, size: Value) -> list[Value]:
        return [_rise(tf, heap, grown := tf.AddV2(size, 1), size, scores), grown]

    heap = tf.Maximum(tf.Range(-1, tf.size(scores, 0), 1), 0)
    heap, _ = _loop(tf, [heap, tf.const(0)], lambda tf, _, size: tf.Less(size, count), push)
    return tf.ReverseV2(_drained(tf, heap, count, scores), [0])


def _heap_sorted(tf: TfBuilder, order: Value, count: Value, scores: Value) -> Value:
    """`order`, with its first `count` sorted."""
    keys = tf.Neg(scores)

    def settle(tf: TfBuilder, heap: Value, top: Value) -> list[Value]:
        return [_refill(tf, heap, count, top, _at(tf, heap, top), keys), tf.Sub(top, 1)]

    initial = [tf.Pad(order, [[1, 0]]), tf.FloorDiv(count, 2)]
    heap, _ = _loop(tf, initial, lambda tf, _, top: tf.Greater(top, 0), settle)
    return _drained(tf, heap, count, keys)


def order_before_insertion(tf: TfBuilder, scores: Value, wanted: Value) -> Value:
    """Indices such that a stable sort of them begins with the same `wanted` as `std::sort` does."""
    count = tf.size(scores, 0)
    places = tf.Range(0, count, 1)
    doublings = tf.cast(tf.GreaterEqual(count, [2**power for power in range(1, 31)]), types.i32)
    most_splits = tf.Mul(tf.Sum(doublings, 0), 2)

    def long_runs(tf: TfBuilder, ends: Value) -> Value:
        """`ends` has, for each place, where its run ends."""
        is_long = tf.Greater(tf.Sub(ends, places), SORTED_BY_INSERTION)
        return tf.LogicalAnd(is_long, tf.Less(places, wanted))

    def step(tf: TfBuilder, order: Value, ends: Value, depths: Value) -> list[Value]:
        start = tf.Min(tf.SelectV2(long_runs(tf, ends), places, count), 0)
        end = _at(tf, ends, start)
        is_inside = tf.Equal(ends, end)

        def split(tf: TfBuilder) -> list[Value]:
            parted, cut = _split(tf, order, scores, start, end, is_inside)
            return [parted, tf.SelectV2(tf.Less(places, cut), cut, end)]

        def finish(tf: TfBuilder) -> list[Value]:
            there, back = (tf.FloorMod(move(places, start), count) for move in (tf.AddV2, tf.Sub))
            done = _heap_sorted(tf, _at(tf, order, there), tf.Sub(end, start), scores)
            return [_at(tf, done, back), tf.AddV2(places, 1)]

        may_split = tf.Less(_at(tf, depths, start), most_splits)
        order, new_ends = build_if(tf, may_split, split, finish).results
        deeper = tf.AddV2(depths, tf.cast(is_inside, types.i32))
        return [order, tf.SelectV2(is_inside, new_ends, ends), deeper]

    initial = [places, tf.Fill([count], count), tf.Fill([count], 0)]
    return _loop(tf, initial, lambda tf, _, ends, __: tf.Any(long_runs(tf, ends), 0), step)[0]


def _split(
    tf: TfBuilder, order: Value, scores: Value, start: Value, end: Value, is_inside: Value
) -> tuple[Value, Value]:
    """The order with one run partitioned, and where the second part of that begins."""
    places = tf.Range(0, count := tf.size(scores, 0), 1)
    median = _median(tf, _at(tf, scores, order), start, end)
    first, pivot = _at(tf, order, start), _at(tf, order, median)
    order = _put(tf, _put(tf, order, median, first), start, pivot)
    own, key = _at(tf, scores, order), _at(tf, scores, pivot)
    is_past_pivot = tf.LogicalAnd(is_inside, tf.Greater(places, start))
    rising = tf.LogicalAnd(is_past_pivot, tf.LessEqual(own, key))
    falling = tf.LogicalAnd(is_inside, tf.GreaterEqual(own, key))
    # The nth stop of one scan is paired with the nth of the other.
    from_left = tf.Neg(tf.call("TopKV2", tf.Neg(tf.SelectV2(rising, places, count)), count)[0])
    from_right = tf.call("TopKV2", tf.SelectV2(falling, places, -1), count)[0]
    right = _at(tf, from_right, tf.Cumsum(tf.cast(rising, types.i32), 0, exclusive=True))
    before = tf.Cumsum(tf.cast(falling, types.i32), 0, exclusive=True, reverse=True)
    left = _at(tf, from_left, before)
    goes_right = tf.LogicalAnd(rising, tf.Less(places, right))
    goes_left = tf.LogicalAnd(falling, tf.Less(left, places))
    sources = tf.SelectV2(goes_right, right, tf.SelectV2(goes_left, left, places))
    is_upper = tf.LogicalOr(goes_left, tf.LogicalAnd(rising, tf.LogicalNot(goes_right)))
    return _at(tf, order, sources), tf.Min(tf.SelectV2(is_upper, places, end), 0)


def _median(tf: TfBuilder, scores: Value, start: Value, end: Value) -> Value:
    second, middle, last = tf.AddV2(start, 1), tf.FloorDiv(tf.AddV2(start, end), 2), tf.Sub(end, 1)
    a, b, c = (_at(tf, scores, place) for place in (second, middle, last))
    if_falling = tf.SelectV2(tf.Greater(b, c), middle, tf.SelectV2(tf.Greater(a, c), last, second))
    otherwise = tf.SelectV2(tf.Greater(a, c), second, tf.SelectV2(tf.Greater(b, c), last, middle))
    return tf.SelectV2(tf.Greater(a, b), if_falling, otherwise)
