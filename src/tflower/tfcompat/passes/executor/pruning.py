"""Removes the nodes of a graph that nothing fetched depends on."""

from __future__ import annotations

from collections.abc import Collection

from tflower.analysis.side_effects import must_execute
from tflower.dialects.tf_executor import GRAPH, needed_nodes
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions


@named_pass("tf-executor-graph-pruning")
def prune_graphs(module: Op, *, ops_to_preserve: tuple[str, ...] = ()) -> None:
    """Remove the nodes that lead neither to a fetch nor to an op that must be kept."""
    for function in functions(module):
        # Imported with no fetches, a graph does not say which of its nodes matter.
        if function.attrs["sym_name"] != "main" or "tf.entry_function" in function.attrs:
            for graph in [op for op in reversed(function.walk()) if op.name == GRAPH]:
                _prune(graph, ops_to_preserve)


def _prune(graph: Op, preserved: Collection[str]) -> None:
    roots = [
        node
        for node in graph.body
        if node.regions and any(op.name in preserved or must_execute(op) for op in node.walk())
    ]
    live = needed_nodes(graph, roots)
    for node in graph.body:
        if node not in live:
            node.erase()
