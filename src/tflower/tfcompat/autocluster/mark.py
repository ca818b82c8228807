"""Chooses the clusters, and marks their nodes with `_XlaCluster`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from tflower.dialects.tf_executor import source_of
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import symbol_table
from tflower.tfcompat.autocluster.candidates import asks_to_compile, find_refusals
from tflower.tfcompat.autocluster.dependencies import Dependencies
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node, entry_graphs
from tflower.tfcompat.autocluster.groups import Group, Groups
from tflower.tfcompat.autocluster.nodes import (
    CLUSTER,
    CONSTANTS,
    IDENTITIES,
    SHAPE_READERS,
    constant_size,
)
from tflower.tfcompat.autocluster.settings import ClusterSettings

_MARKED = "_XlaAlreadyClustered"
_LARGE_CONSTANT = 16384


@dataclass
class Marking:
    graph: ExecutorGraph
    reasons: dict[Node, str]
    """Why each node that is in no cluster is not."""
    groups: Groups | None = None
    too_small: set[Group] = field(default_factory=set)


@named_pass("tf-mark-for-compilation")
def mark_for_compilation(
    module: Op,
    *,
    auto_jit: bool = True,
    cpu_jit: bool = False,
    min_size: int = ClusterSettings.min_size,
    max_size: int = 0,
) -> None:
    """Groups the nodes that XLA can compile into clusters."""
    settings, numbers = ClusterSettings(auto_jit, cpu_jit, min_size, max_size), itertools.count()
    for graph in entry_graphs(module):
        mark(ExecutorGraph(graph), symbol_table(module), settings, numbers)


def mark(
    graph: ExecutorGraph,
    symbols: Mapping[str, Op],
    settings: ClusterSettings,
    numbers: Iterator[int],
) -> Marking:
    dependencies = Dependencies(graph)
    if reason := _reason_to_skip(graph, dependencies):
        return Marking(graph, dict.fromkeys(graph.nodes, reason))
    reasons = find_refusals(graph, symbols, settings)
    candidates = [node for node in graph.nodes if node not in reasons]
    groups = Groups(graph, dependencies, candidates, settings)
    for is_wanted in (_feeds_shape_reader, _is_no_bookkeeping, lambda producer, consumer: True):
        _sweep(groups, is_wanted)
    marking, names = Marking(graph, reasons, groups), dict[Group, str]()
    for node in candidates:
        group = groups.of(node)
        assert group is not None
        if group in marking.too_small or not (group in names or _pays(group, symbols, settings)):
            marking.too_small.add(group)
            reasons[node] = _too_small(group, settings)
        elif reason := _wastes_memory(node, groups):
            reasons[node] = reason
        else:
            names[group] = names.get(group) or f"cluster_{next(numbers)}"
            node.op.attrs |= {CLUSTER: names[group], _MARKED: True}
    return marking


def _reason_to_skip(graph: ExecutorGraph, dependencies: Dependencies) -> str | None:
    if any(_MARKED in node.op.attrs for node in graph.nodes):
        return "the graph has been clustered before"
    if any(node.type in ("TPUExecute", "TPUExecuteAndUpdateVariables") for node in graph.nodes):
        return "the graph has been compiled for a TPU"
    if not dependencies.is_acyclic:
        return "the graph has a loop whose result leads back into it"
    return None


def _sweep(groups: Groups, is_wanted: Callable[[Group, Group], bool]) -> None:
    """Merges greedily, from the graph's outputs back."""
    for vertex in groups.dag.last_first():
        if producer := groups.at(vertex):
            for following in list(groups.dag.successors[producer.vertex]):
                if (consumer := groups.at(following)) and is_wanted(producer, consumer):
                    producer = groups.merge(producer, consumer) or producer


def _lone(group: Group, *op_types: str) -> Node | None:
    return group.nodes[0] if len(group.nodes) == 1 and group.nodes[0].type in op_types else None


def _feeds_shape_reader(producer: Group, consumer: Group) -> bool:
    """These go first, so that a shape leaves a cluster rather than the tensor that has it."""
    return _lone(consumer, *SHAPE_READERS) is not None


def _is_no_bookkeeping(producer: Group, consumer: Group) -> bool:
    """A step counter and a final NoOp go last: in a cluster, they keep weight updates out of it."""
    if (end := _lone(consumer, "NoOp")) and not end.outputs:
        return False
    if update := _lone(producer, "AssignAddVariableOp", "AssignSubVariableOp"):
        amount = source_of(update.op.operands[1]).constant
        return amount is None or amount.shape != () or not amount.type.dtype.is_integer
    return True


def _weight(group: Group) -> int:
    return sum(node.type not in (*CONSTANTS, *IDENTITIES) for node in group.nodes)


def _pays(group: Group, symbols: Mapping[str, Op], settings: ClusterSettings) -> bool:
    return _weight(group) >= settings.min_size or any(
        node.op.name in ("tf.If", "tf.While") or asks_to_compile(node.op, symbols, settings)
        for node in group.nodes
    )


def _too_small(group: Group, settings: ClusterSettings) -> str:
    return (
        f"its group is too small: {_weight(group)} of the {settings.min_size} nodes needed, "
        "not counting Const and Identity"
    )


def _wastes_memory(node: Node, groups: Groups) -> str | None:
    if node.type not in ("Const", "Fill"):
        return None
    inside = [groups.of(edge.target) is groups.of(node) for edge in node.outputs] or [False]
    if node.type == "Fill":
        return None if any(inside) else "only nodes outside its cluster use what it fills"
    if constant_size(node.op) > _LARGE_CONSTANT and not all(inside):
        return f"it has over {_LARGE_CONSTANT} elements, and is used outside its cluster"
    return None
