"""A topological order that changes a given order no more than it must."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Hashable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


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
