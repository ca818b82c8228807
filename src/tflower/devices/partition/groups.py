"""Gathers the ops of a block into groups, each of which can run as one step on one target."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from tflower.analysis.ordering import in_order
from tflower.ir.core import Op


@dataclass(eq=False)
class Group:
    key: Hashable
    """None for an op that stays alone."""
    start: int
    end: int = 0
    ops: list[Op] = field(default_factory=list)
    follows: dict[Group, None] = field(default_factory=dict)
    latest: dict[Hashable, Group] = field(default_factory=dict)
    """For each key, the latest group that this one is known to depend on."""


def _merge(latest: dict[Hashable, Group], others: Sequence[Group]) -> bool:
    """Returns whether that changed anything."""
    changed = False
    for other in others:
        if other.key not in latest or latest[other.key].start < other.start:
            latest[other.key], changed = other, True
    return changed


def _reached(groups: Sequence[Group]) -> dict[Hashable, Group]:
    """For each key, the latest of these groups and all that they depend on.

    The latest speaks for the rest, because a group always depends on the one of its key before it.
    """
    latest: dict[Hashable, Group] = {}
    for group in groups:
        _merge(latest, [*group.latest.values(), *([] if group.key is None else [group])])
    while _merge(latest, [x for group in latest.values() for x in group.latest.values()]):
        pass
    return latest


def form_groups(
    dependences: Mapping[Op, Sequence[Op]], key_of: Callable[[Op], Hashable]
) -> list[Group]:
    """An op joins the last group with its key, unless a path leaves that group and comes back.

    The groups are in an order in which they can run: as far as possible, that of their last ops.
    """
    group_of: dict[Op, Group] = {}
    last: dict[Hashable, Group] = {}
    for position, (op, earlier) in enumerate(dependences.items()):
        own = last.get(key := key_of(op))
        others = [group_of[x] for x in earlier if group_of[x] is not own]
        reached = _reached(others)
        if own is None or reached.get(key) is own:
            others += [own] if own else []
            own, reached = Group(key, position), _reached(others)
            last |= {} if key is None else {key: own}
        own.ops.append(op)
        own.end, group_of[op] = position, own
        own.follows |= dict.fromkeys(others)
        _merge(own.latest, list(reached.values()))
    groups = sorted(set(group_of.values()), key=lambda group: group.end)
    ordered = in_order({group: group.follows for group in groups})
    assert len(ordered) == len(groups), "the groups depend on each other in a cycle"
    return ordered
