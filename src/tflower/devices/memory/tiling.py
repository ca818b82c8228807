"""Chooses which runs of ops to compute in tiles, and in how many."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tflower.devices.memory import rows
from tflower.devices.memory.lifetimes import kernels
from tflower.devices.memory.ordering import arrange
from tflower.devices.memory.plan import Plan, plan_of
from tflower.devices.memory.tiles import Estimate, Layer, Run, Step
from tflower.dialects import tfl
from tflower.ir.core import Block, Op, Value, erase_dead

_BANDS = [
    [(band / count) ** growth for band in range(1, count + 1)]
    for count in (2, 3, 4, 6, 8, 10)  # The kernel of CONCATENATION joins at most 10.
    for growth in (1, 1.4)  # Bands may grow as the input is used up.
]
_LONGEST_RUN, _MOST_CROWDED_OPS = 12, 40
_LEVELS, _TRIALS = 48, 6


class _Budget(NamedTuple):
    work: float
    """How much may be added, as a share of the model's."""
    price: float
    """The share of the arena that adding as much work again would have to save."""
    least_saving: float


_USUAL, _URGENT = _Budget(0.1, 1, 0.03), _Budget(1, 0.01, 0)


class Tiled(NamedTuple):
    ops: int
    work: float
    """What was added, as a share of the model's."""


NOTHING = Tiled(0, 0.0)


class _Option(NamedTuple):
    start: int
    end: int
    run: Run
    steps: list[Step]
    estimate: Estimate
    """Its peak counts all that is in use."""


def tile(module: Op, accepts: Callable[[Op], bool], max_arena: int = 0) -> Tiled:
    """It adds more than a little work only to get below `max_arena`, if that is given."""
    plan = plan_of(module)
    ops = kernels(plan.function.body)
    in_use = [max(plan.in_use[a : b + 1]) for a, b in map(plan.lifetimes.steps.__getitem__, ops)]
    options = list(_options(plan, ops, in_use))
    total = max(sum(map(rows.work_of, plan.lifetimes.steps)), 1)

    def best(budget: _Budget) -> tuple[int, Sequence[_Option]]:
        """The most promising choices are built and planned."""
        price, bar = (
            budget.price * plan.safe_size / total,
            plan.safe_size * (1 - budget.least_saving),
        )
        found: tuple[int, Sequence[_Option]] = plan.safe_size, ()
        for hoped, choice in _choices(options, in_use, price, budget.work * total)[:_TRIALS]:
            if hoped + plan.tail >= bar:
                break
            change = _Change(plan.function.body, choice)
            size, work = plan_of(module).safe_size, sum(option.estimate.work for option in choice)
            if size + price * work < bar and all(map(accepts, change.new)):
                found, bar = (size, choice), size + price * work
            change.undo()
        return found

    if not options:
        return NOTHING
    size, choice = best(_USUAL)
    if 0 < max_arena < size:
        size, choice = min((size, choice), best(_URGENT), key=lambda found: found[0])
    _Change(plan.function.body, choice).keep()
    work = sum(option.estimate.work for option in choice)
    return Tiled(sum(option.end - option.start for option in choice), work / total)


def _options(plan: Plan, ops: Sequence[Op], in_use: Sequence[int]) -> Iterator[_Option]:
    layers = [Layer(op, reach) if (reach := rows.reach_of(op)) else None for op in ops]
    last_read = {x: position for position, op in enumerate(ops) for x in op.operands}
    last_read |= dict.fromkeys(plan.function.body.terminator.operands, len(ops))
    # No peak can be brought below these, so only ops above them are worth a search.
    fixed = [size for size, layer in zip(in_use, layers, strict=True) if not layer]
    crowded = sorted(in_use, reverse=True)[_MOST_CROWDED_OPS:]
    floor = max([plan.in_use[0], plan.loading, *fixed, *crowded])
    held = _held_before(plan, ops)
    for start in range(len(ops)):
        chain: list[Layer] = []
        for end, layer in enumerate(layers[start : start + _LONGEST_RUN], start + 1):
            if layer is None:
                break
            chain = [*chain, layer]
            if (peak := max(in_use[start:end])) <= floor or max(held[start], held[end]) >= peak:
                continue
            if not (run := Run(chain, last_read, end)).is_valid:
                break
            for shares in _BANDS:
                if steps := run.steps(shares):
                    estimate = run.estimate(steps)
                    estimate = estimate._replace(peak=held[start] + estimate.peak)
                    if estimate.peak < peak:
                        yield _Option(start, end, run, steps, estimate)
                    if estimate.peak <= floor:
                        break


def _held_before(plan: Plan, ops: Sequence[Op]) -> list[int]:
    """The bytes that wait for each op or a later one, and then those of the outputs."""
    changes = [0] * (plan.lifetimes.end + 2)
    outputs = set(plan.function.body.terminator.operands)
    for x in plan.lifetimes.spans:
        _, size, first, last = plan.lifetimes.whole(x)
        changes[first + 1] += size
        changes[last + 1] -= 0 if x in outputs else size
    totals = list(itertools.accumulate(changes))
    return [*(totals[plan.lifetimes.steps[op][0]] for op in ops), totals[-1]]


def _choices(
    options: Sequence[_Option], in_use: Sequence[int], price: float, most_work: float
) -> list[tuple[float, tuple[_Option, ...]]]:
    """For each of many ceilings, the cheapest runs that keep every op below it. Best first."""
    lowest, highest = max(min(option.estimate.peak for option in options), 1), max(in_use)
    starting: list[list[_Option]] = [[] for _ in in_use]
    for option in options:
        starting[option.start].append(option)
    found = {}
    for level in range(_LEVELS):
        ceiling = lowest * (highest / lowest) ** (level / _LEVELS)
        # For each position: the cost, the added work, the peak and the runs that lead there.
        paths: dict[int, tuple[float, int, int, tuple[_Option, ...]]] = {0: (0, 0, 0, ())}
        for position, size in enumerate(in_use):
            if position not in paths:
                continue
            cost, work, peak, chosen = paths[position]
            moves = [(position + 1, (cost, work, max(peak, size), chosen))] * (size <= ceiling)
            for option in starting[position]:
                top, kept, more = option.estimate
                if top <= ceiling and work + more <= most_work:
                    path = (
                        cost + kept + price * more,
                        work + more,
                        max(peak, top),
                        (*chosen, option),
                    )
                    moves.append((option.end, path))
            for end, path in moves:
                if end not in paths or path[0] < paths[end][0]:
                    paths[end] = path
        if whole := paths.get(len(in_use)):
            found[tuple(map(id, whole[3]))] = whole[0] + whole[2], whole[3]
    return sorted(found.values(), key=lambda item: item[0])


class _Change:
    """Puts tiles in the place of some runs, in a way that can be undone."""

    def __init__(self, block: Block, options: Sequence[_Option]) -> None:
        self._block, self._before = block, list(block)[:-1]
        self._old = [layer.op for option in options for layer in option.run.layers]
        self._outputs: dict[Value, Value] = {}
        self.new: list[Op] = []
        for option in options:
            created, outputs = option.run.build(option.steps)
            self.new += created
            self._outputs |= outputs
        old = set(self._old)
        self._uses = [
            (user, index, x) for x in self._outputs for user, index in x.uses if user not in old
        ]
        for user, index, x in self._uses:
            user.set_operand(index, self._final(x))
        for op in self._old:
            op.detach()

    def _final(self, x: Value) -> Value:
        while x in self._outputs:
            x = self._outputs[x]
        return x

    def undo(self) -> None:
        for user, index, x in self._uses:
            user.set_operand(index, x)
        for op in reversed(self.new):
            op.erase()
        arrange(self._block, self._before)

    def keep(self) -> None:
        for old, new in self._outputs.items():
            new.origin = new.origin or old.origin
        for op in reversed(self._old):
            op.erase()
        erase_dead(op for op in self._block if op.info.constant or op.name == tfl.NO_VALUE)
