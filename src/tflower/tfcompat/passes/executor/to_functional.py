"""Takes the ops out of graphs of islands. `convert` also turns Switch and Merge into regions."""

from __future__ import annotations

from tflower.dialects.tf_executor import FETCH, GRAPH, ISLAND
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.passes.executor_to_functional import dissolve


@named_pass("tf-executor-to-functional-conversion")
def lift_islands(module: Op) -> None:
    """Replace each tf_executor graph with the ops of its islands, in order."""
    graphs = [op for op in module.walk() if op.name == GRAPH]
    others = (next(op for op in graph.body if op.name != ISLAND) for graph in graphs)
    message = f"is not supported for lifting out of {GRAPH}, expected {ISLAND}"
    refuse_ops([(op, message) for op in others if op.name != FETCH], "unsupported-control-flow")
    for graph in graphs:
        dissolve(graph)
