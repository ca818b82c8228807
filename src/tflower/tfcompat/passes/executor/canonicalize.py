"""Removes the graphs, islands and triggers that order nothing."""

from __future__ import annotations

from tflower.dialects.tf_executor import GRAPH, ISLAND, TRIGGER
from tflower.ir.core import Op
from tflower.passes.executor_to_functional import dissolve


def canonicalize_executor(root: Op) -> bool:
    """In a module or a function. Returns whether anything changed."""
    changed = False
    for graph in [op for op in reversed(root.walk()) if op.name == GRAPH]:
        for node in graph.body:
            changed |= _bypass(node)
        nodes = list(graph.body)[:-1]
        if [node.name for node in nodes] in ([], [ISLAND]):
            dissolve(graph)
            changed = True
    return changed


def _bypass(node: Op) -> bool:
    is_empty_island = node.name == ISLAND and node.body.first is node.body.last
    if not (is_empty_island or node.name == TRIGGER):
        return False
    *outputs, control = node.results
    if not node.operands and not outputs:
        for user in control.users:
            user.set_operands(value for value in user.operands if value is not control)
    elif is_empty_island and len(node.operands) == 1 and not outputs:
        control.replace_uses(node.operands[0])
    elif not node.operands and len(outputs) == 1 and not control.uses:
        outputs[0].replace_uses(node.body.terminator.operands[0])
    else:
        return False
    node.erase()
    return True
