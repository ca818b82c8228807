"""Wraps each function's body in a tf_executor graph."""

from __future__ import annotations

from tflower.dialects.tf_executor import CONTROL, FETCH, GRAPH, ISLAND, YIELD, sole_graph
from tflower.ir.core import Block, Op, Region
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import RETURN, functions


@named_pass("tf-functional-to-executor-conversion")
def functional_to_executor(module: Op) -> None:
    """Put the body of each function in one island of a tf_executor graph."""
    for function in functions(module):
        is_plain = len(function.regions[0].blocks) == 1 and function.body.terminator.name == RETURN
        if is_plain and sole_graph(function) is None:
            _wrap(function)


def _wrap(function: Op) -> None:
    end, location = function.body.terminator, function.location
    types = [value.type.erased for value in end.operands]
    ops, nodes = Block(), Block()
    for op in function.body:
        if op is not end:
            ops.insert(op.detach())
    ops.insert(Op(YIELD, end.operands, location=location))
    island = nodes.insert(Op(ISLAND, (), [*types, CONTROL], None, [Region(ops)], location))
    nodes.insert(Op(FETCH, island.results[:-1] or island.results, location=location))
    graph = function.body.insert(Op(GRAPH, (), types, None, [Region(nodes)], location), end)
    end.set_operands(graph.results)
