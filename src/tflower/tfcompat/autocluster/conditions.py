"""When a node runs, as the set of facts that must all hold. Equal sets mean the same runs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from tflower.ir.core import reachable

_DEEPEST_SHOWN, _MOST_SHOWN = 3, 4


@dataclass(frozen=True)
class Choice:
    """A Switch on this selector takes this one of its outputs."""

    selector: Hashable
    port: int
    ports: int
    text: str = field(compare=False)


@dataclass(frozen=True)
class Opaque:
    """Something is live, for reasons that the graph does not show."""

    key: Hashable
    text: str = field(compare=False)


@dataclass(frozen=True)
class Iteration:
    """A loop was entered under `start`, and `step` has held in each iteration so far."""

    frame: tuple[str, ...]
    start: Condition
    step: Condition


@dataclass(frozen=True)
class Ended:
    """A loop that was entered under `start` has ended.

    That says no more than `start` does. But TensorFlow sees so only where nothing else need hold,
    after a Merge, or where an earlier input of the node is live under `start`. Elsewhere it keeps
    nodes apart, and so must we.
    """

    start: Condition


@dataclass(frozen=True)
class Either:
    cases: frozenset[Condition]


Fact: TypeAlias = Choice | Opaque | Iteration | Ended | Either
Condition: TypeAlias = frozenset[Fact]

ALWAYS: Condition = frozenset()
NEVER: Condition = frozenset([Either(frozenset())])


def all_of(conditions: Iterable[Condition]) -> Condition:
    first, *others = dict.fromkeys(conditions) or [ALWAYS]
    if not others:
        return first
    facts, implied = first, {Ended(first)}
    for condition in others:
        facts |= condition - implied
        implied.add(Ended(condition))
    choices = {(x.selector, x.ports): x for x in facts if isinstance(x, Choice)}
    if facts >= NEVER or len(choices) < sum(isinstance(x, Choice) for x in facts):
        return NEVER
    loops = [x for x in facts if isinstance(x, Iteration) and _ending(x) in facts]
    starts = [x.start if len(x.start) == 1 else {Ended(x.start)} for x in loops]
    match list(facts := facts.difference(loops, map(_ending, loops)).union(*starts)):
        case [Ended(start)]:
            return start
    return facts


def _ending(loop: Iteration) -> Choice | None:
    """What ends a loop that goes on by one test and nothing else."""
    match list(loop.step):
        case [Choice(selector, port, 2)]:
            return Choice(selector, 1 - port, 2, "")
    return None


def any_of(conditions: Iterable[Condition]) -> Condition:
    cases = {case for condition in conditions for case in _cases(condition)}
    if len(cases) < 2:
        return cases.pop() if cases else NEVER
    shared = frozenset.intersection(*cases)
    cases = _rejoined({case - shared for case in cases})
    shared = ALWAYS.union(*(x.start if isinstance(x, Ended) else [x] for x in shared))
    if ALWAYS in cases:
        return shared
    return shared | (cases.pop() if len(cases) == 1 else {Either(frozenset(cases))})


def _cases(condition: Condition) -> Iterable[Condition]:
    match list(condition):
        case [Either(cases)]:
            return cases
    return [condition]


def _rejoined(cases: set[Condition]) -> set[Condition]:
    """Cases that differ only in the output of one Switch, and have them all, are one case."""
    while True:
        siblings: dict[tuple[Condition, Hashable, int], set[Condition]] = {}
        for case in cases:
            for x in (x for x in case if isinstance(x, Choice)):
                siblings.setdefault((case - {x}, x.selector, x.ports), set()).add(case)
        whole = {key: found for key, found in siblings.items() if len(found) == key[2]}
        if not whole:
            return cases
        cases = cases.difference(*whole.values()) | {rest for rest, _, _ in whole}


def facts_within(condition: Condition) -> Iterator[Fact]:
    """Its own, and those that they are made of."""
    for inner in reachable([condition], lambda whole: (x for fact in whole for x in _parts(fact))):
        yield from inner


def _parts(fact: Fact) -> Iterable[Condition]:
    match fact:
        case Iteration(_, start, step):
            return start, step
        case Ended(start):
            return [start]
        case Either(cases):
            return cases
    return ()


def describe(condition: Condition, depth: int = 0) -> str:
    if depth > _DEEPEST_SHOWN:
        return "..."
    return _listing((_fact_text(fact, depth) for fact in condition), "and") or "always"


def _fact_text(fact: Fact, depth: int) -> str:
    if isinstance(fact, Iteration):
        return f"in the loop '{''.join(fact.frame[-1:])}'"
    if isinstance(fact, Ended):
        return "after a loop"
    if isinstance(fact, Either):
        cases = _listing((describe(case, depth + 1) for case in fact.cases), "or")
        return f"({cases})" if cases else "never"
    return fact.text


def _listing(texts: Iterable[str], word: str) -> str:
    ordered = sorted(set(texts))
    return f" {word} ".join(ordered[:_MOST_SHOWN] + ["..."] * (len(ordered) > _MOST_SHOWN))
