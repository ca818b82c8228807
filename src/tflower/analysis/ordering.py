"""Orders of a graph's nodes."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def finishing_order(roots: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    """The post-order of a depth-first search that takes the last of each list first."""
    finished, seen = [], set()
    pending = [(root, False) for root in roots]
    while pending:
        item, is_finished = pending.pop()
        if is_finished:
            finished.append(item)
        elif item not in seen:
            seen.add(item)
            pending.append((item, True))
            pending += [(other, False) for other in following(item)]
    return finished


def in_order(needs: Mapping[T, Collection[T]]) -> list[T]:
    """Each time, the first key whose needs are met. Those on or after a cycle are left out."""
    items = list(needs)
    missing = [len(needs[item]) for item in items]
    followers: dict[T, list[int]] = {item: [] for item in items}
    for position, item in enumerate(items):
        for needed in needs[item]:
            followers[needed].append(position)
    ready, ordered = [position for position, count in enumerate(missing) if not count], []
    while ready:
        ordered.append(item := items[heapq.heappop(ready)])
        for position in followers[item]:
            missing[position] -= 1
            if not missing[position]:
                heapq.heappush(ready, position)
    return ordered
