"""Searches for the order of a block's ops in which the fewest bytes are needed at once."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tflower.devices.memory.costs import bytes_of, scratch_of, states_of
from tflower.devices.memory.lifetimes import kernels
from tflower.devices.memory.sharing import RESHAPES, overwritable
from tflower.ir.core import Block, Op

_WIDEST_BEAM, _MOST_STATES = 48, 12_000
_MOST_CHOICES = 12
"""Of the ops that are ready, only the earliest are tried."""


class _State(NamedTuple):
    peak: int
    live: int
    done: int
    """A bit for each op."""
    ready: tuple[int, ...]
    path: tuple[int, _State] | None


def arrange(block: Block, ops: Sequence[Op]) -> None:
    """The block's constants end up ahead of them all."""
    for op in ops:
        block.insert(op.detach(), block.terminator)


def leanest_order(block: Block) -> list[Op]:
    """A beam search over the sets of ops that have run. Ops with effects keep their order."""
    ops = kernels(block)
    numbers = {op: number for number, op in enumerate(ops)}
    needs = [{numbers[x.op] for x in op.operands if x.op in numbers} for op in ops]
    effects = [n for n, op in enumerate(ops) if op.regions or not op.info.pure or states_of(op)]
    for earlier, later in itertools.pairwise(effects):
        needs[later].add(earlier)
    followers: list[list[int]] = [[] for _ in ops]
    for number, needed in enumerate(needs):
        for other in needed:
            followers[other].append(number)
    waits = [sum(1 << other for other in needed) for needed in needs]
    held = [*block.arguments, *(x for op in ops for x in op.results)]
    # The terminator has a bit that is never set, so the outputs are never freed.
    readers = {x: sum(1 << numbers.get(user, len(ops)) for user in x.users) for x in held}
    made = [sum(map(bytes_of, op.results)) for op in ops]
    scratch = [sum(scratch_of(op)) for op in ops]
    inputs = [
        [(readers[x], bytes_of(x), x in reusable) for x in set(op.operands) if x in readers]
        for op in ops
        for reusable in [op.operands[:1] if op.name in RESHAPES else dict(overwritable(op))]
    ]

    def after(state: _State, number: int) -> _State:
        done = state.done | 1 << number
        dying = [(size, reuse) for users, size, reuse in inputs[number] if users & done == users]
        reused = min(max((size for size, reuse in dying if reuse), default=0), made[number])
        live = state.live + made[number]
        ready = [n for n in state.ready if n != number]
        ready += [n for n in followers[number] if waits[n] & done == waits[n]]
        peak = max(state.peak, live - reused + scratch[number])
        live -= sum(size for size, _ in dying)
        return _State(peak, live, done, tuple(sorted(ready)), (number, state))

    start = sum(map(bytes_of, block.arguments))
    beam = [_State(start, start, 0, tuple(n for n, needed in enumerate(needs) if not needed), None)]
    width = max(1, min(_WIDEST_BEAM, _MOST_STATES // max(len(ops), 1)))
    for _ in ops:
        found = (after(state, n) for state in beam for n in state.ready[:_MOST_CHOICES])
        best: dict[int, _State] = {}
        for state in sorted(found, key=lambda state: (state.peak, state.live)):
            best.setdefault(state.done, state)
        beam = list(best.values())[:width]
    order, state = [], beam[0]
    while state.path:
        number, state = state.path
        order.append(ops[number])
    return order[::-1]
