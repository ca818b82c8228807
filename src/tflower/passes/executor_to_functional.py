"""Turns tf_executor graphs into plain sequences of tf ops."""

from __future__ import annotations

from tflower.analysis.nesting import ops_named
from tflower.dialects.tf_executor import GRAPH, ISLAND, data, has_dataflow_control
from tflower.ir.core import Op
from tflower.passes.device_regions import move_before
from tflower.passes.functionalize import functionalize


def executor_to_functional(module: Op) -> None:
    """The order of the islands already honours the control edges, so those are dropped."""
    for graph in reversed(ops_named(module, GRAPH)):
        if has_dataflow_control(graph):
            functionalize(graph)
        else:
            dissolve(graph)


def dissolve(graph: Op) -> None:
    """Replaces a graph of islands with their ops."""
    for island in graph.body:
        if island.name == ISLAND:
            move_ops_out(island, graph)
    graph.replace_with(data(graph.body.terminator.operands))


def move_ops_out(island: Op, before: Op) -> None:
    """Whatever used the island's data now uses those ops' results."""
    *ops, end = island.body
    for result, value in zip(island.results, end.operands, strict=False):
        result.replace_uses(value)
    move_before(ops, before)
