"""A graph that stays acyclic as edges are added and contracted.

It keeps a topological order by Pearce and Kelly's method, so a search for a path looks only
between the path's ends. Clustering is greedy, so that order, and the order of each vertex's
neighbours, decide its result: both evolve here as they do in XLA.
"""

from __future__ import annotations

from collections.abc import Sequence


class Neighbours:
    """A set whose last member fills the place of one that is removed."""

    __slots__ = ("members", "places")

    def __init__(self) -> None:
        self.members: list[int] = []
        self.places: dict[int, int] = {}

    def add(self, vertex: int) -> None:
        self.places[vertex] = len(self.members)
        self.members.append(vertex)

    def remove(self, vertex: int) -> None:
        place, last = self.places.pop(vertex), self.members.pop()
        if last != vertex:
            self.members[place], self.places[last] = last, place


class Dag:
    def __init__(self, size: int) -> None:
        self.successors = [Neighbours() for _ in range(size)]
        self.predecessors = [Neighbours() for _ in range(size)]
        self._rank = list(range(size))
        self._absorbed: set[int] = set()

    def last_first(self) -> list[int]:
        vertices = (vertex for vertex in range(len(self._rank)) if vertex not in self._absorbed)
        return sorted(vertices, key=self._rank.__getitem__, reverse=True)

    def has_edge(self, source: int, target: int) -> bool:
        return target in self.successors[source].places

    def add_edge(self, source: int, target: int) -> bool:
        """False, and no edge, if it would close a cycle."""
        if self.has_edge(source, target):
            return True
        low, high = self._rank[target], self._rank[source]
        if low <= high:
            after = self._search(target, self.successors, low, high)
            if source in after:
                return False
            before = self._search(source, self.predecessors, low, high)
            by_rank = self._rank.__getitem__
            moved = [*sorted(before, key=by_rank), *sorted(after, key=by_rank)]
            for vertex, rank in zip(moved, sorted(map(by_rank, moved)), strict=True):
                self._rank[vertex] = rank
        self.successors[source].add(target)
        self.predecessors[target].add(source)
        return True

    def contract(self, source: int, target: int) -> int | None:
        """The vertex that stands for both, or None if another path also joins them."""
        self._remove_edge(source, target)
        if self.detour(source, target):
            self.add_edge(source, target)
            return None
        kept, absorbed = source, target
        if self._degree(target) > self._degree(source):
            kept, absorbed = target, source
        after, before = self.successors[absorbed].members, self.predecessors[absorbed].members
        self.successors[absorbed], self.predecessors[absorbed] = Neighbours(), Neighbours()
        self._absorbed.add(absorbed)
        for vertex in after:
            self.predecessors[vertex].remove(absorbed)
        for vertex in before:
            self.successors[vertex].remove(absorbed)
        for vertex in after:
            self.add_edge(kept, vertex)
        for vertex in before:
            self.add_edge(vertex, kept)
        return kept

    def detour(self, source: int, target: int) -> list[int]:
        """The inner vertices of a shortest path that has any."""
        rank, limit, last_steps = self._rank, self._rank[target], self.predecessors[target].places
        came_from = {source: source}
        for vertex in (queue := [source]):
            for following in self.successors[vertex].members:
                if rank[following] < limit and following not in came_from:
                    came_from[following] = vertex
                    if following in last_steps:
                        return _path(came_from, following)
                    queue.append(following)
        return []

    def _search(self, start: int, edges: Sequence[Neighbours], low: int, high: int) -> set[int]:
        """What `start` leads to without leaving a range of ranks."""
        rank, seen, pending = self._rank, {start}, [start]
        while pending:
            for vertex in edges[pending.pop()].members:
                if low <= rank[vertex] <= high and vertex not in seen:
                    seen.add(vertex)
                    pending.append(vertex)
        return seen

    def _remove_edge(self, source: int, target: int) -> None:
        self.successors[source].remove(target)
        self.predecessors[target].remove(source)

    def _degree(self, vertex: int) -> int:
        return len(self.successors[vertex].members) + len(self.predecessors[vertex].members)


def _path(came_from: dict[int, int], end: int) -> list[int]:
    path = []
    while came_from[end] != end:
        path.append(end)
        end = came_from[end]
    return path[::-1]
