"""Which branches and thresholds are worth a search, and what is said of those that were missed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from tflower.analysis.decisions import Decision, Decisions, Place, places_of
from tflower.analysis.dependence import Sources
from tflower.analysis.input_ranges import CLIPS
from tflower.ir.core import Op
from tflower.verify.inputs.runs import Runs
from tflower.verify.inputs.script import Coverage
from tflower.verify.inputs.search import Search
from tflower.verify.inputs.watching import Goal, is_loop, is_threshold

_PROBES_FOR_A_BRANCH, _PROBES_FOR_A_THRESHOLD = 120, 24
_MOST_SEARCHES = 24


class Choices:
    """The source is watched as it was imported, and the simplified graph says what can vary."""

    def __init__(self, control: Decisions) -> None:
        self._decisions: dict[Op, Decision | None] = {}
        self._by_place: dict[tuple[str, Place], Decision] = {
            (decision.kind, place): decision
            for decision in control.decisions
            for place in decision.places
        }

    def of(self, op: Op) -> Decision | None:
        if op not in self._decisions:
            kind = "threshold" if is_threshold(op) else "loop" if is_loop(op) else "branch"
            found = (self._by_place.get((kind, place)) for place in places_of(op.location))
            self._decisions[op] = next(filter(None, found), None)
        return self._decisions[op]

    def coverage(self, distances: Mapping[Goal, float], values: Iterable[str]) -> Coverage:
        ways: dict[Decision, dict[tuple[str, int], bool]] = {}
        for goal, distance in distances.items():
            if (decision := self.of(goal.op)) and not _is_knife_edge(goal.op):
                taken, way = ways.setdefault(decision, {}), (goal.op.name, goal.way)
                taken[way] = taken.get(way, False) or not distance
        coverage, minor = Coverage(values=list(values)), []
        for decision in dict.fromkeys(self._by_place.values()):
            name, taken = f"'{decision.places[0][0]}'", ways.get(decision, {})
            if decision.kind == "threshold":
                # Most clips only guard against rounding, as one on a variance does.
                is_missed = any(
                    not is_taken and x not in CLIPS for (x, _), is_taken in taken.items()
                )
                minor += [f"one side of {name}"] * is_missed
                continue
            coverage.branches += len(taken) or 2
            coverage.branches_taken += sum(taken.values())
            missed = [
                _phrase(*way, name) for way, is_taken in sorted(taken.items()) if not is_taken
            ]
            coverage.not_reached += missed if taken else [f"the {decision.kind} {name}"]
        coverage.not_reached += minor
        return coverage


class Goals:
    def __init__(self, runs: Runs) -> None:
        self._runs, self._choices = runs, Choices(runs.reading.control)

    def pursue(self) -> None:
        """Branches come first. One that is reached may show more."""
        runs, tried = self._runs, set[Goal]()
        for _ in range(_MOST_SEARCHES * runs.times):
            waiting = [pair for pair in self._missed() if pair[0] not in tried]
            if not waiting:
                return
            goal, sources = min(waiting, key=lambda pair: is_threshold(pair[0].op))
            is_minor = is_threshold(goal.op)
            if runs.left < (runs.allowance / 2 + 4 * runs.costs[0][1] if is_minor else 0):
                return
            tried.add(goal)
            probes = _PROBES_FOR_A_THRESHOLD if is_minor else _PROBES_FOR_A_BRANCH
            Search(runs, goal, sources, probes * runs.times).run()

    def _missed(self) -> Iterator[tuple[Goal, Sources]]:
        for goal, nearest in self._runs.nearest.items():
            if not nearest.distance:
                continue
            if decision := self._choices.of(goal.op):
                if not _is_knife_edge(goal.op):
                    yield goal, decision.sources
            elif nearest.varies and (goal.op.name in CLIPS or not is_threshold(goal.op)):
                # Simplification took it out, and may have been wrong to.
                yield goal, Sources(tuple(self._runs.inputs), True, False)

    def coverage(self) -> Coverage:
        distances = {goal: nearest.distance for goal, nearest in self._runs.nearest.items()}
        return self._choices.coverage(distances, self._runs.kinds)


def _is_knife_edge(op: Op) -> bool:
    """Floats that a search had made equal would be so only by the luck of rounding."""
    return op.name in ("tf.Equal", "tf.NotEqual") and not op.operands[0].dtype.is_integer


def _phrase(op_name: str, way: int, name: str) -> str:
    if "While" in op_name or "Loop" in op_name:
        return f"{('no step', 'several steps')[way]} of the loop {name}"
    if "Case" in op_name or "SwitchN" in op_name:
        return f"branch {way} of {name}"
    return f"the {('then', 'else')[way]} branch of {name}"
