"""Replaces Switch and Merge with If, Case and While, in graphs that stay graphs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from tflower.dialects import tf_executor as executor
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_executor import CONTROL, inputs_of, wrap_in_island
from tflower.ir.attributes import UNIT
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import Location, NameLoc, node_name
from tflower.ir.symbols import functions, update_type
from tflower.passes.control_flow.to_functional import regions_to_functional
from tflower.passes.executor.break_up_islands import break_up_islands
from tflower.passes.executor.from_functional import functional_to_executor
from tflower.passes.functionalize import FROM_DATAFLOW, functionalize


def upgrade_control_flow(module: Op) -> None:
    imported = functions(module)
    legacy = [
        _Upgrade(f) for f in imported if executor.has_dataflow_control(executor.body_graph(f))
    ]
    if not legacy:
        return
    regions_to_functional(module)
    for upgrade in legacy:
        upgrade.make_graph_again()
    # These two passes are for the new functions. They must not make the others fetch more.
    fetches = [executor.body_graph(function).body.terminator for function in imported]
    fetched = [list(fetch.operands) for fetch in fetches]
    functional_to_executor(module)
    break_up_islands(module)
    for fetch, operands in zip(fetches, fetched, strict=True):
        fetch.set_operands(operands)


class _Upgrade:
    """Functionalizing drops control edges. This restores them, knowing nodes by their locations."""

    def __init__(self, function: Op) -> None:
        self._function, graph = function, executor.body_graph(function)
        *ops, fetch = graph.body
        self._sources = {
            op.location: [(x.op.location, x.type is CONTROL) for x in inputs_of(op) if x.op]
            for op in ops
            if op.name != executor.SOURCE
        }
        self._targets = [x.op.location for x in fetch.operands if x.op and x.type is CONTROL]
        functionalize(graph)
        self._holders: dict[Location, list[Location]] = defaultdict(list)
        # A new op has a node's location. The last op there has its result, so keeps its name.
        heirs = {op.location: op for op in function.body if FROM_DATAFLOW not in op.attrs}
        for holder in function.body:
            held = [op.location for op in holder.walk()]
            if heirs.get(holder.location) is not holder:
                holder.location = _helper_location(holder)
            for location in dict.fromkeys(held):
                self._holders[location].append(holder.location)
        for op in function.walk():
            op.attrs.pop(FROM_DATAFLOW, None)
            if op.name == WHILE:
                # A Merge lets a value change its shape from one turn to the next.
                op.attrs["shape_invariant"] = UNIT

    def make_graph_again(self) -> None:
        body, islands = self._function.body, Block()
        *ops, end = body
        waits, ran = self._waits({op.location for op in ops})
        controls: dict[Location, list[Value]] = defaultdict(list)

        def controls_of(places: Iterable[Location]) -> list[Value]:
            return list(dict.fromkeys(x for place in places for x in controls[place]))

        for op in ops:
            feeding = {operand.op for operand in op.operands}
            awaited = [x for x in controls_of(waits[op.location]) if x.op not in feeding]
            island = islands.insert(wrap_in_island(op, awaited))
            controls[op.location].append(island.results[-1])
        targets = controls_of(place for target in self._targets for place in ran[target])
        graph = body.insert(executor.new_graph(islands, [*end.operands, *targets]), end)
        end.set_operands(graph.results)
        update_type(self._function)

    def _waits(
        self, present: set[Location]
    ) -> tuple[dict[Location, list[Location]], dict[Location, list[Location]]]:
        """What each remaining op must wait for, and whose end shows that each old node has run."""
        waits: dict[Location, list[Location]] = defaultdict(list)
        ran: dict[Location, list[Location]] = {}
        gone: set[Location] = set()
        for node, sources in self._sources.items():
            holders = [place for place in dict.fromkeys(self._holders[node]) if place in present]
            awaited = [
                place
                for source, is_control in sources
                if is_control or source in gone or not holders
                for place in ran.get(source, ())
            ]
            ran[node] = holders or list(dict.fromkeys(awaited))
            gone.update([] if holders else [node])
            for holder in holders:
                waits[holder] += awaited
        return waits, ran


def _helper_location(op: Op) -> Location:
    name = node_name(op.location)
    return NameLoc(f"{name}/{op.name.removeprefix('tf.').removesuffix('Region')}")
