"""Chooses one alternative for each call, so that the costs of work and handovers add up least."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from tflower.devices.partition import marks
from tflower.devices.partition.costs import CostModel
from tflower.devices.partition.devices import tensorflows
from tflower.devices.partition.marks import Target
from tflower.devices.partition.subgraphs import retarget
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.symbols import FUNCTION, functions

Plan: TypeAlias = dict[Op, Target]
"""A target for each call."""


class Picker:
    def __init__(self, module: Op, model: CostModel) -> None:
        self._model = model
        self.calls = [op for op in module.walk() if op.info.callee and marks.INTERFACE in op.attrs]
        offered = _alternatives(module)
        refuse_ops(
            (call, "has an interface name that no function has")
            for call in self.calls
            if call.attrs[marks.INTERFACE] not in offered
        )
        self.choices = {call: offered[call.attrs[marks.INTERFACE]] for call in self.calls}
        self._takers: dict[Op, dict[Op, list[Value]]] = {call: {} for call in self.calls}
        for call in self.calls:
            for value in (x for x in dict.fromkeys(call.operands) if x.op in self.choices):
                assert value.op is not None
                self._takers[value.op].setdefault(call, []).append(value)

    def _handover(self, giver: Op, taker: Op, source: Target, destination: Target) -> float:
        return self._model.of_handover(self._takers[giver][taker], source, destination)

    def _with_host(self, call: Op, target: Target) -> float:
        """The CPU runs a loop or a conditional, so it holds what enters and leaves a region."""
        if call.parent is None or call.parent.name == FUNCTION:
            return 0
        host = target._replace(device=marks.CPU)
        given = [x for x in call.operands if x.op not in self.choices and not x.constant]
        taken = [x for x in call.results if any(user not in self.choices for user in x.users)]
        sides = ((given, host, target), (taken, target, host))
        return sum(self._model.of_handover(*side) for side in sides if side[0])

    def _burdens(self) -> dict[Op, dict[Target, float]]:
        """For each call and target, the least cost of it and all before it, less a constant."""
        burdens = {
            call: {x: f.attrs[marks.COST] + self._with_host(call, x) for x, f in choices.items()}
            for call, choices in self.choices.items()
        }
        for call in self.calls:
            # Without this, a call that many paths lead from would be counted over and over.
            least = min(burdens[call].values())
            own = burdens[call] = {target: x - least for target, x in burdens[call].items()}
            for taker in self._takers[call]:
                for target in burdens[taker]:
                    costs = (
                        x + self._handover(call, taker, source, target) for source, x in own.items()
                    )
                    burdens[taker][target] += min(costs)
        return burdens

    def best(self) -> tuple[Plan, bool]:
        """From the outputs back. Also whether the takers of each call all wanted the same of it.

        If so the plan is the cheapest for a tree of calls. If not, it is a compromise.
        """
        burdens, plan, is_agreed = self._burdens(), Plan(), True

        def cheapest(call: Op, takers: list[Op]) -> Target:
            def cost(target: Target) -> float:
                handovers = (self._handover(call, x, target, plan[x]) for x in takers)
                return burdens[call][target] + sum(handovers)

            return min(burdens[call], key=cost)

        for call in reversed(self.calls):
            takers = list(self._takers[call])
            plan[call] = cheapest(call, takers)
            is_agreed &= len({cheapest(call, [taker]) for taker in takers}) <= 1
        return plan, is_agreed

    def costs(self, plan: Plan) -> tuple[float, float]:
        """Of the work, and of the handovers."""
        work = sum(self.choices[call][plan[call]].attrs[marks.COST] for call in self.calls)
        edges = ((giver, taker) for giver, takers in self._takers.items() for taker in takers)
        between = sum(self._handover(a, b, plan[a], plan[b]) for a, b in edges)
        return work, between + sum(self._with_host(*choice) for choice in plan.items())

    def carry_out(self, plan: Plan) -> None:
        for call, target in plan.items():
            function = self.choices[call][target]
            if call.attrs["callee"].name != function.attrs["sym_name"]:
                retarget(call, function)


def _faults(function: Op) -> Iterator[tuple[Op, str]]:
    if marks.target_of(function) is None:
        yield function, "has an interface name, but no device or no inference type"
    if not isinstance(function.attrs.get(marks.COST), int | float):
        yield function, "has no cost; run -tfl-compute-cost first"


def _alternatives(module: Op) -> Mapping[str, dict[Target, Op]]:
    subgraphs = [function for function in functions(module) if marks.INTERFACE in function.attrs]
    refuse_ops(fault for function in subgraphs for fault in _faults(function))
    offered: dict[str, dict[Target, Op]] = {}
    for function in subgraphs:
        if target := marks.target_of(function):
            offered.setdefault(function.attrs[marks.INTERFACE], {}).setdefault(target, function)
    return offered


@named_pass("tfl-pick-subgraphs")
def pick_subgraphs(module: Op) -> list[Diagnostic]:
    """Point each call at the alternative that makes the whole cheapest."""
    picker = Picker(module, CostModel(tensorflows()))
    plan, is_agreed = picker.best()
    if is_agreed:
        picker.carry_out(plan)
        return []
    message = "we cannot find the best scenarios for your case, so the plan stays as it was"
    return [Diagnostic("no-best-plan", message, severity="warning", _location=module.location)]
