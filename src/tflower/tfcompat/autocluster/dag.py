"""A graph that stays acyclic as edges are added and contracted.

It keeps a topological order by Pearce and Kelly's method, so a search for a path looks only
between the path's ends. Clustering is greedy, so that order decides its result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

_Neighbours: TypeAlias = dict[int, None]


class Dag:
    def __init__(self, size: int) -> None:
        self.successors: list[_Neighbours] = [{} for _ in range(size)]
        self.predecessors: list[_Neighbours] = [{} for _ in range(size)]
        self._rank = dict(zip(range(size), range(size), strict=True))

    def last_first(self) -> list[int]:
        return sorted(self._rank, key=self._rank.__getitem__, reverse=True)

    def has_edge(self, source: int, target: int) -> bool:
        return target in self.successors[source]

    def add_edge(self, source: int, target: int) -> bool:
        """False, and no edge, if it would close a cycle."""
        if self._rank[target] <= self._rank[source] and not self._put_ahead(source, target):
            return False
        self.successors[source][target] = self.predecessors[target][source] = None
        return True

    def contract(self, source: int, target: int) -> int | None:
        """The vertex that stands for both, or None if another path also joins them."""
        if self.detour(source, target):
            return None
        kept, absorbed = sorted((source, target), key=self._degree, reverse=True)
        for edge in self._remove(absorbed):
            if kept not in edge:
                self.add_edge(*(kept if end == absorbed else end for end in edge))
        return kept

    def detour(self, source: int, target: int) -> list[int]:
        """The inner vertices of a shortest path that has any."""
        rank, limit, last_steps = self._rank, self._rank[target], self.predecessors[target]
        came_from = {source: source}
        for vertex in (queue := [source]):
            for following in self.successors[vertex]:
                if rank[following] < limit and following not in came_from:
                    came_from[following] = vertex
                    if following in last_steps:
                        return _path(came_from, following)
                    queue.append(following)
        return []

    def _put_ahead(self, first: int, second: int) -> bool:
        """The vertices that must move trade ranks among themselves. False if no order will do."""
        span = range(self._rank[second], self._rank[first] + 1)
        if first in (behind := self._reached(second, self.successors, span)):
            return False
        moved = self._reached(first, self.predecessors, span) + behind
        self._rank.update(zip(moved, sorted(self._rank[x] for x in moved), strict=True))
        return True

    def _reached(self, start: int, edges: Sequence[_Neighbours], span: range) -> list[int]:
        """What `start` leads to without leaving a span of ranks, in order."""
        rank, seen, pending = self._rank, {start}, [start]
        while pending:
            for vertex in edges[pending.pop()]:
                if rank[vertex] in span and vertex not in seen:
                    seen.add(vertex)
                    pending.append(vertex)
        return sorted(seen, key=rank.__getitem__)

    def _remove(self, vertex: int) -> list[tuple[int, int]]:
        """Returns the edges that it had."""
        edges = [(vertex, x) for x in self.successors[vertex]]
        edges += [(x, vertex) for x in self.predecessors[vertex]]
        for source, target in edges:
            del self.successors[source][target], self.predecessors[target][source]
        del self._rank[vertex]
        return edges

    def _degree(self, vertex: int) -> int:
        return len(self.successors[vertex]) + len(self.predecessors[vertex])


def _path(came_from: dict[int, int], end: int) -> list[int]:
    path = []
    while came_from[end] != end:
        path.append(end)
        end = came_from[end]
    return path[::-1]
