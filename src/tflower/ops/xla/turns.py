"""Threads that exchange values. They take turns in a fixed order, so every run does the same."""

from __future__ import annotations

import contextvars
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

_Party: TypeAlias = tuple[int, ...]
"""A thread's index among those that began together, after those of the threads that wait for it."""


class _Turns:
    def __init__(self) -> None:
        self.waiting: dict[_Party, tuple[Callable[[], object], Callable[[], None]]] = {}
        """For each: whether it can go on, and how to wake it."""

    def pass_on(self) -> None:
        """To the first that can go on. If none can, the first is woken to fail."""
        order = sorted(self.waiting)
        party = next((party for party in order if self.waiting[party][0]()), order[0])
        self.waiting.pop(party)[1]()

    def wait(self, party: _Party, is_ready: Callable[[], object]) -> None:
        woken = threading.Event()
        self.waiting[party] = is_ready, woken.set
        self.pass_on()
        woken.wait()


_PLACE: contextvars.ContextVar[tuple[_Turns, _Party]] = contextvars.ContextVar("place")


def in_turns(works: Sequence[Callable[[], Any]]) -> list[Any]:
    """Their results. Each runs until it ends or waits for mail, and may itself call this."""
    turns, parent = _PLACE.get((_Turns(), ()))
    results: dict[int, Any] = {}
    faults: list[BaseException] = []

    def take_part(index: int) -> None:
        _PLACE.set((turns, (*parent, index)))
        try:
            results[index] = works[index]()
        except BaseException as fault:
            faults.append(fault)
        turns.pass_on()

    for index in range(len(works)):
        run = contextvars.copy_context().run
        thread = threading.Thread(target=run, args=(take_part, index), daemon=True)
        turns.waiting[*parent, index] = lambda: True, thread.start
    turns.wait((*parent, len(works)), lambda: len(results) + len(faults) == len(works))
    if faults:
        raise faults[0]
    return [results[index] for index in range(len(works))]


class Mail:
    """Queues between threads that run in turns."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[list[Any]]] = defaultdict(deque)

    def send(self, address: Hashable, values: Sequence[Any]) -> None:
        self._queues[address].append(list(values))

    def receive(self, address: Hashable, complaint: str) -> list[Any]:
        """`complaint` is the error if nothing will ever come."""
        (turns, party), queue = _PLACE.get(), self._queues[address]
        if not queue:
            turns.wait(party, lambda: queue)
        if not queue:
            raise ValueError(complaint)
        return queue.popleft()
