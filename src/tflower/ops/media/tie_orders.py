"""The orders in which GNU's C++ library leaves equal scores.

Some kernels rank by score alone, with a heap or an unstable sort. Which of two equal boxes survives
then follows from the steps that the library takes, so these functions take the same steps.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from tflower.ir.types import Array

SORTED_BY_INSERTION = 16
"""`std::sort` splits no run of this length, and what it does in place of that is stable."""


def _rise(heap: list[int], hole: int, item: int, keys: Sequence[float], top: int = 0) -> None:
    while hole > top and keys[heap[parent := (hole - 1) // 2]] < keys[item]:
        heap[hole], hole = heap[parent], parent
    heap[hole] = item


def _refill(heap: list[int], top: int, item: int, keys: Sequence[float]) -> None:
    """The hole at `top` sinks to a leaf, by the right of equal children. The item rises from it."""
    hole = top
    while (child := 2 * hole + 1) < len(heap):
        child += child + 1 < len(heap) and keys[heap[child + 1]] >= keys[heap[child]]
        heap[hole], hole = heap[child], child
    _rise(heap, hole, item, keys, top)


def _drained(heap: list[int], keys: Sequence[float]) -> list[int]:
    order = []
    while heap:
        order.append(heap[0])
        last = heap.pop()
        if heap:
            _refill(heap, 0, last, keys)
    return order


def queue_order(scores: Array) -> list[int]:
    """The indices as they leave a `std::priority_queue` that they all entered in turn."""
    keys, heap = scores.tolist(), list(range(len(scores)))
    for index in range(len(keys)):
        _rise(heap, index, index, keys)
    return _drained(heap, keys)


def partial_sort_order(scores: Array, count: int) -> list[int]:
    """The indices of the best `count`, as `std::partial_sort` gives them."""
    keys, heap = (-scores).tolist(), list(range(count))
    for top in reversed(range(count // 2)):
        _refill(heap, top, heap[top], keys)
    for index in range(count, len(keys)):
        if keys[index] < keys[heap[0]]:
            _refill(heap, 0, index, keys)
    return _drained(heap, keys)[::-1]


def order_before_insertion(scores: Array) -> Array:
    """Indices such that a stable sort of them, best first, is what `std::sort` gives."""
    order = np.arange(len(scores))
    runs = [(order[:], 2 * (len(scores).bit_length() - 1))]
    while runs:
        run, splits_left = runs.pop()
        if len(run) > SORTED_BY_INSERTION and splits_left:
            runs += ((part, splits_left - 1) for part in _split(run, scores))
        elif len(run) > SORTED_BY_INSERTION:
            run[:] = run[partial_sort_order(scores[run], len(run))]
    return order


def _split(run: Array, scores: Array) -> Iterable[Array]:
    """Partitions a view in place, around the median of its second, middle and last scores."""
    trio = [1, len(run) // 2, len(run) - 1]
    a, b, c = scores[run[trio]]
    median = trio[(1 if b > c else 2 if a > c else 0) if a > b else 0 if a > c else 1 + (b > c)]
    run[[0, median]] = run[[median, 0]]
    own = scores[run]
    # Two scans run towards each other, and swap the pairs at which they stop until they cross.
    rising, falling = np.flatnonzero(own <= own[0])[1:], np.flatnonzero(own >= own[0])[::-1]
    pairs = min(len(rising), len(falling))
    swaps = np.count_nonzero(rising[:pairs] < falling[:pairs])
    left, right = rising[:swaps], falling[:swaps]
    run[left], run[right] = run[right], run[left]
    return np.split(run, [min([*rising[swaps : swaps + 1], *right[-1:]])])
