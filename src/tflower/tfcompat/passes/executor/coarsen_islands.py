"""Merges islands that are joined by an edge and have no other node in their way."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from tflower.analysis.nesting import ops_named
from tflower.dialects.tf_executor import CONTROL, GRAPH, ISLAND, YIELD, data, feeders
from tflower.ir.core import Block, Op, Region, Value, erased_types
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import Builder
from tflower.passes.executor_to_functional import move_ops_out


@named_pass("tf-executor-island-coarsening")
def coarsen_islands(module: Op) -> None:
    """Merge the islands of each graph into as few as the order of its nodes allows."""
    for graph in reversed(ops_named(module, GRAPH)):
        _gather_fetches(graph.body)
        for place, islands in _Grouping(graph.body).groups():
            if len(islands) > 1:
                _merge(islands, place)


def _gather_fetches(body: Block) -> None:
    """Through one island, which then joins those that have only the fetch in common."""
    fetch = body.terminator
    values = data(fetch.operands)
    island = _new_island(fetch.operands[len(values) :], values, fetch)
    fetch.set_operands(island.results[: len(fetch.operands)])


class _Grouping:
    """Decides every merge before any op moves. A group stands where one of its islands does."""

    def __init__(self, body: Block) -> None:
        self._nodes = list(body)
        positions = {node: position for position, node in enumerate(self._nodes)}
        self._producers = [[positions[op] for op in feeders(node)] for node in self._nodes]
        self._consumers: list[list[int]] = [[] for _ in self._nodes]
        for consumer, producers in enumerate(self._producers):
            for producer in producers:
                self._consumers[producer].append(consumer)
        self._places = list(range(len(self._nodes)))
        self._members = {i: deque([i]) for i, node in enumerate(self._nodes) if node.name == ISLAND}

    def groups(self) -> list[tuple[Op, list[Op]]]:
        """For each: the island whose place it takes, and its islands in order."""
        count = None
        while count != len(self._members):
            count = len(self._members)
            for place in reversed(list(self._members)):
                if (consumer := self._nearest(place, self._consumers, min)) is not None:
                    self._members[consumer].extendleft(reversed(self._move(place, consumer)))
            for place in list(self._members):
                if (producer := self._nearest(place, self._producers, max)) is not None:
                    self._members[producer].extend(self._move(place, producer))
        return [
            (self._nodes[place], [self._nodes[member] for member in members])
            for place, members in self._members.items()
        ]

    def _nearest(
        self, place: int, edges: Sequence[list[int]], pick: Callable[[Iterable[int]], int]
    ) -> int | None:
        """The group's nearest neighbour on one side, if that is a group too."""
        others = {self._places[x] for member in self._members[place] for x in edges[member]}
        others.discard(place)
        return nearest if others and (nearest := pick(others)) in self._members else None

    def _move(self, place: int, target: int) -> deque[int]:
        members = self._members.pop(place)
        for member in members:
            self._places[member] = target
        return members


def _merge(islands: Sequence[Op], place: Op) -> None:
    members = set(islands)
    inside = {op for island in islands for op in island.walk()}
    controls = dict.fromkeys(
        x for island in islands for x in island.operands if x.op not in members
    )
    outputs = [x for island in islands for x in island.results[:-1]]
    needed = [x for x in outputs if any(user not in inside for user, _ in x.uses)]
    merged = _new_island(controls, needed, place)
    inside.add(end := merged.body.terminator)
    for old, new in zip(needed, merged.results, strict=False):
        old.replace_uses(new, lambda user: user not in inside)
    for island in islands:
        move_ops_out(island, end)
        island.results[-1].replace_uses(merged.results[-1])
    for island in islands:
        island.erase()


def _new_island(controls: Iterable[Value], yielded: Sequence[Value], before: Op) -> Op:
    body, types = Block(), [*erased_types(yielded), CONTROL]
    body.insert(Op(YIELD, yielded, location=before.location))
    return Builder.preceding(before).create(ISLAND, controls, types, None, [Region(body)])
