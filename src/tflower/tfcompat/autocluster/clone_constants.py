"""Gives each user of a small constant a copy, so that a shared one ties no clusters together."""

from __future__ import annotations

import itertools

from tflower.dialects.tf_executor import SINK, add_controls, controls_of
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node, entry_graphs, restore_order
from tflower.tfcompat.autocluster.nodes import CONSTANTS, constant_size, rename

_SMALL = 16
_IN_PLACE = ("InplaceAdd", "InplaceSub", "InplaceUpdate")


@named_pass("tf-clone-constants-for-clustering")
def clone_constants(module: Op) -> None:
    """Copies each constant of under 16 elements for every user but one."""
    for op in entry_graphs(module):
        graph = ExecutorGraph(op)
        # An op that overwrites its input may count on a constant's being shared.
        if not any(node.type in _IN_PLACE for node in graph.nodes):
            _clone_for_users(graph)
            restore_order(op)


def _is_small_constant(node: Node) -> bool:
    return node.type in CONSTANTS and constant_size(node.op) < _SMALL


def _clone_for_users(graph: ExecutorGraph) -> None:
    users = {node.outer: len(node.outputs) for node in graph.nodes if _is_small_constant(node)}
    taken, numbers = {node.name for node in graph.nodes}, itertools.count()
    for edge in (edge for node in (*graph.nodes, graph.fetch) for edge in node.inputs):
        constant, user = edge.source, edge.target
        if users.get(constant.outer, 1) == 1:
            continue
        names = (f"{constant.name}/clone_{number}" for number in numbers)
        name = next(name for name in names if name not in taken)
        output, control = graph.add(rename(constant.outer.clone({}), name)).results
        for awaited in controls_of(constant.outer):
            if awaited.op in users:
                users[awaited.op] += 1
        if edge.is_control:
            # TensorFlow keeps the old edge too, and its clusters depend on that.
            add_controls(user.outer, [control])
        else:
            user.op.set_operand(edge.slot + (user.op.name == SINK), output)
            users[constant.outer] -= 1
