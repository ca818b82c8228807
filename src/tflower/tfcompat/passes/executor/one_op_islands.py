"""Export in two steps: first an island for each op, and last the control edges."""

from __future__ import annotations

import re

from tflower.analysis.nesting import ops_named
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf_executor import (
    GRAPH,
    ISLAND,
    add_controls,
    data,
    sole_graph,
    wrap_in_island,
    wrapped,
    wrapped_op,
)
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, error
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import FUNCTION
from tflower.passes.executor.break_up_islands import split_islands

PARALLEL_IDS = "_parallel_execution_ids"


def split_without_edges(module: Op) -> None:
    """Give each op an island of its own. Only their places then say in which order effects come."""
    for island in ops_named(module, ISLAND):
        if island.body.first is island.body.last:
            split_islands(module, [island])
        elif not wrapped_op(island):
            _split(island)


def _split(island: Op) -> None:
    """An edge to or from the island becomes one for each of its ops."""
    graph, end = island.block, island.body.terminator
    assert graph is not None
    ops = list(island.body)[:-1]
    parts = [graph.insert(wrap_in_island(op, island.operands), island) for op in ops]
    *results, control = island.results
    for user in control.users:
        user.set_operands([x for x in user.operands if x is not control])
        add_controls(user, (part.results[-1] for part in parts))
    for result, value in zip(results, end.operands, strict=True):
        result.replace_uses(value)
    island.erase()


@named_pass("tf-executor-update-control-dependencies")
def update_control_edges(module: Op) -> None:
    """Replace all control edges with those that keep the effects of one-op islands in order."""
    effects = SideEffects(module)
    for function in ops_named(module, FUNCTION):
        graph = _exportable_graph(function)
        islands = {wrapped(node): node for node in list(graph.body)[:-1]}
        order = _order(list(islands), effects)
        for op, island in islands.items():
            island.set_operands(islands[earlier].results[-1] for earlier in order.get(op, ()))
        awaited, fetch = {op for many in order.values() for op in many}, graph.body.terminator
        last = [islands[op].results[-1] for op in order if op not in awaited]
        fetch.set_operands([*data(fetch.operands), *last])


def _exportable_graph(function: Op) -> Op:
    def refusal(op: Op, why: str) -> Error:
        rule = "functions must be of a single Graph with single op Islands"
        return error("invalid-ir", f"{rule}: {why}", op.location)

    if len(function.regions[0].blocks) != 1:
        raise refusal(function, "only single block functions are supported")
    if (graph := sole_graph(function)) is None:
        raise refusal(function, f"function does not only contain a single {GRAPH}")
    for node in list(graph.body)[:-1]:
        if node.name != ISLAND or not wrapped_op(node):
            raise refusal(node, f"{ISLAND} must perfectly wrap a single op")
    return graph


def _order(ops: list[Op], effects: SideEffects) -> dict[Op, list[Op]]:
    """Ops in different branches of one parallel group do not wait for each other."""
    branches = {op: _branches(op) for op in ops}
    order = effects.predecessors(ops)
    if not any(branches.values()):
        return order
    ancestors: dict[Op, set[Op]] = {}
    for op in order:
        own, nearest, implied = branches[op], [], set[Op]()
        for other in (other for other in reversed(ancestors) if other not in implied):
            is_apart = any(own.get(group, x) != x for group, x in branches[other].items())
            if not is_apart and effects.predecessors([other, op])[op]:
                nearest.append(other)
                implied |= ancestors[other] | {other}
        order[op], ancestors[op] = nearest[::-1], implied
    return order


def _branches(op: Op) -> dict[str, str]:
    """From text such as `r0:1,p2:0`, for replica 1 of one group and region 0 of another."""
    stated = str(op.attrs.get(PARALLEL_IDS, ""))
    if stated and not re.fullmatch(r"[rp]\w+:\w+(,[rp]\w+:\w+)*", stated):
        raise error("invalid-ir", f"Malformed {PARALLEL_IDS} attribute: '{stated}'", op.location)
    return dict(re.findall(r"(\w+):(\w+)", stated))
