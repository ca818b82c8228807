"""Auto-clustering from start to end."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from tflower.dialects.device_names import DeviceName
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.tfcompat.autocluster.clone_constants import clone_constants
from tflower.tfcompat.autocluster.decluster import decluster
from tflower.tfcompat.autocluster.graph import ExecutorGraph, graph_in, restore_order
from tflower.tfcompat.autocluster.increase_dynamism import increase_dynamism
from tflower.tfcompat.autocluster.mark import Marking, mark
from tflower.tfcompat.autocluster.nodes import rename
from tflower.tfcompat.autocluster.placement import place
from tflower.tfcompat.autocluster.settings import ClusterSettings


@dataclass
class Outcome:
    graph: ExecutorGraph
    marking: Marking
    """Its own graph is the index from before the later passes."""
    declustered: dict[str, str]


def auto_cluster(
    module: Op,
    settings: ClusterSettings,
    default_device: DeviceName,
    positions: Mapping[str, int] | None = None,
) -> Outcome:
    """On a module with one public function. `positions` is the order of the nodes in its file."""
    [function], symbols = entry_functions(module), symbol_table(module)
    op = graph_in(function)
    if positions is not None:
        restore_order(op, positions)
    graph = ExecutorGraph(op)
    _name_apart(graph)
    place(graph, default_device)
    if settings.auto_jit:
        clone_constants(module)
    marking = mark(ExecutorGraph(op), symbols, settings, itertools.count())
    increase_dynamism(module)
    declustered = decluster(op, symbols)
    return Outcome(ExecutorGraph(op), marking, declustered)


def _name_apart(graph: ExecutorGraph) -> None:
    """Explanations go by name, and nodes from MLIR text may have none."""
    taken, seen, numbers = {node.name for node in graph.nodes}, set(), itertools.count(1)
    for node in graph.nodes:
        if node.name in seen:
            names = (f"{node.name}_{number}" for number in numbers)
            rename(node.outer, next(name for name in names if name not in taken))
        seen.add(node.name)
