"""Wraps each function's body in a tf_executor graph."""

from __future__ import annotations

from tflower.dialects.tf_executor import CONTROL, ISLAND, YIELD, new_graph, sole_graph
from tflower.ir.core import Block, Op, Region, erased_types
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
    ops, nodes = Block(), Block()
    for op in list(function.body)[:-1]:
        ops.insert(op.detach())
    ops.insert(Op(YIELD, end.operands, location=location))
    types = [*erased_types(end.operands), CONTROL]
    island = nodes.insert(Op(ISLAND, (), types, None, [Region(ops)], location))
    graph = new_graph(nodes, island.results[:-1] or island.results, location)
    end.set_operands(function.body.insert(graph, end).results)
