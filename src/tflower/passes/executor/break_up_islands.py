"""Gives each op an island of its own, with control edges that keep the order of effects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf_executor import (
    ISLAND,
    add_controls,
    feeders,
    node_holding,
    sole_graph,
    wrap_in_island,
    wrapped,
    wrapped_op,
)
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, problem
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions


@named_pass("tf-executor-break-up-islands")
def break_up_islands(module: Op) -> None:
    """Split islands into one for each op, as export to a GraphDef needs."""
    found = {function: sole_graph(function) for function in functions(module)}
    if others := [function for function, graph in found.items() if graph is None]:
        message = "the body of this function is not one tf_executor.graph"
        hint = "run -tf-functional-to-executor-conversion first"
        raise Error(*(problem("invalid-ir", message, f.location, hint=hint) for f in others))
    graphs = [graph for graph in found.values() if graph]
    split_islands(module, [node for graph in graphs for node in graph.body if node.name == ISLAND])
    for graph in graphs:
        _fetch_stateful_control_flow(graph)


def split_islands(module: Op, islands: Sequence[Op]) -> None:
    """`islands` are in program order."""
    crowded, effects = [x for x in islands if not wrapped_op(x)], SideEffects(module)
    # All before any change, since the effects of a call are those of another function's ops.
    orders = {island: effects.predecessors(island.body) for island in crowded}
    waits: dict[Op, list[Value]] = defaultdict(list)
    # Last first, so that an island's users are already the single ops that must wait for it.
    for island in reversed(crowded):
        if island.body.first is island.body.last:
            _fill(island)
        else:
            _break_up(island, orders[island], waits)
    for node, controls in waits.items():
        _add_controls(node, controls[::-1])


def _fill(island: Op) -> None:
    end = island.body.terminator
    name = ("tf.NoOp", "tf.Identity", "tf.IdentityN")[min(len(end.operands), 2)]
    op = Op(name, end.operands, [x.type for x in end.operands], location=island.location)
    end.set_operands(island.body.insert(op, end).results)


def _break_up(island: Op, order: Mapping[Op, list[Op]], waits: dict[Op, list[Value]]) -> None:
    graph, body, end = island.block, island.body, island.body.terminator
    assert graph is not None
    forwarded = [x.op.results[-1] for x in end.operands if x.op and x.op.block is graph]
    start = _joined([*island.operands, *forwarded], island)
    ops = list(body)[:-1]
    producers = {op: feeders(op) for op in ops}
    controls: dict[Op, Value] = {}
    awaited: set[Op] = set()
    for op in ops:
        earlier = order.get(op, [])
        awaited.update(earlier, (x for x in producers[op] if not _is_stateful_control_flow(x)))
        is_first = not earlier and (not producers[op] or _is_stateful_control_flow(op))
        controls[op] = _isolate(op, start if is_first else [controls[x] for x in earlier], island)
    [finish] = _joined([controls[op] for op in ops if op not in awaited], island)
    island.results[-1].replace_uses(finish)
    for result, value in zip(island.results, end.operands, strict=False):
        for user in result.users:
            waits[node_holding(user, graph)].append(finish)
        result.replace_uses(value)
    island.erase()


def _isolate(op: Op, controls: Sequence[Value], place: Op) -> Value:
    """Moves the op to a new island before `place`, and returns that island's control."""
    assert place.block is not None
    return place.block.insert(wrap_in_island(op, controls), place).results[-1]


def _joined(controls: list[Value], place: Op) -> list[Value]:
    """At most one control that follows all of these."""
    if len(controls := list(dict.fromkeys(controls))) < 2:
        return controls
    return [_isolate(Op("tf.NoOp", location=place.location), controls, place)]


def _add_controls(node: Op, controls: Sequence[Value]) -> None:
    """An edge from a node that already feeds this one would add nothing."""
    feeding = {value.op for value in node.operands}
    add_controls(node, (x for x in controls if x.op not in feeding))


def _is_stateful_control_flow(op: Op) -> bool:
    """TensorFlow may inline such an op, and then a data edge from it keeps none of its effects."""
    return op.name in ("tf.If", "tf.Case", "tf.While") and op.attrs.get("is_stateless") is False


def _fetch_stateful_control_flow(graph: Op) -> None:
    stateful = (node for node in graph.body if _is_stateful_control_flow(wrapped(node)))
    add_controls(graph.body.terminator, [node.results[-1] for node in stateful])
