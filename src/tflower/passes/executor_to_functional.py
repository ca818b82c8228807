"""Turns tf_executor graphs into plain sequences of tf ops."""

from __future__ import annotations

from tflower.dialects.tf_executor import FETCH, GRAPH, ISLAND, data
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.symbols import functions
from tflower.ops.semantics import refusal


def executor_to_functional(module: Op) -> None:
    """The order of the islands already honours the control edges, so those are dropped."""
    graphs = [op for function in functions(module) for op in function.body if op.name == GRAPH]
    if rest := [op for graph in graphs for op in graph.body if op.name not in (ISLAND, FETCH)]:
        raise Error(*(refusal(op, op.location) for op in rest))
    for graph in graphs:
        for island in graph.body:
            if island.name == ISLAND:
                _lift(island, graph)
        for result, value in zip(graph.results, data(graph.body.terminator.operands), strict=True):
            result.replace_uses(value)
        graph.erase()


def _lift(island: Op, graph: Op) -> None:
    assert graph.block is not None
    end = island.body.terminator
    for result, value in zip(island.results, end.operands, strict=False):
        result.replace_uses(value)
    for op in island.body:
        if op is not end:
            graph.block.insert(op.detach(), graph)
