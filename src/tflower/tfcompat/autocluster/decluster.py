"""Takes nodes out of clusters where they would cause copies from the device, or recompilation."""

from __future__ import annotations

from collections.abc import Mapping

from tflower.dialects.tf_executor import ISLAND, data
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import symbol_table
from tflower.tfcompat.autocluster.constant_inputs import ConstantInputs, needing
from tflower.tfcompat.autocluster.graph import (
    Edge,
    ExecutorGraph,
    Node,
    entry_graphs,
    restore_order,
)
from tflower.tfcompat.autocluster.kernels import has_kernel, host_memory
from tflower.tfcompat.autocluster.nodes import (
    CLUSTER,
    CONSTANTS,
    SHAPE_READERS,
    node_name,
    rename,
    touches,
)
from tflower.tfcompat.autocluster.placement import device_named, device_type

COPY = "/declustered"
"""What a node's copy outside the cluster gains in its name."""


@named_pass("tf-partially-decluster")
def partially_decluster(module: Op) -> None:
    """Moves out of clusters the work on shapes that is better done on the host."""
    for graph in entry_graphs(module):
        decluster(graph, symbol_table(module))


def decluster(op: Op, symbols: Mapping[str, Op]) -> dict[str, str]:
    """Returns the reason for each node that left a cluster, by name."""
    if reasons := _copy_out_host_values(ExecutorGraph(op)):
        restore_order(op)
    graph = ExecutorGraph(op)
    reasons |= _release_compile_time_constants(graph, symbols)
    for node in graph.nodes:
        if node.type in SHAPE_READERS and _starts_cluster(node):
            del node.op.attrs[CLUSTER]
            reasons[node.name] = "it only reads the shape of a tensor from outside its cluster"
    return reasons


def _copy_out_host_values(graph: ExecutorGraph) -> dict[str, str]:
    """A cluster's results are on the device, so one that the host wants is computed there again."""
    copied: dict[Node, Node] = {}
    for node in reversed(graph.nodes):
        if node.cluster and node.type not in SHAPE_READERS and not touches(node.op, types.resource):
            leaving = (
                x for x in node.outputs if x.target in copied or x.target.cluster != node.cluster
            )
            if edge := next(filter(_joins_host_memory, leaving), None):
                copied[node] = edge.target
    reasons = {}
    for node, user in copied.items():
        reader = "the graph's caller" if user.is_fetch else f"'{user.name}'"
        reason = f"{reader} takes its result in host memory, and XLA would leave it on the device"
        reasons[node.name] = reasons[node.name + COPY] = reason
        _copy_out(graph, node)
    return reasons


def _joins_host_memory(edge: Edge) -> bool:
    device = device_type(edge.source.device)
    return (
        not edge.is_control
        and edge.value.index in host_memory(edge.source.op, device)[1]
        and edge.slot in host_memory(edge.target.op, device)[0]
    )


def _copy_out(graph: ExecutorGraph, node: Node) -> None:
    copy = graph.add(rename(node.outer.clone({}), node.name + COPY))
    assert copy.name == ISLAND and copy.body.first is not None
    del copy.body.first.attrs[CLUSTER]
    for old, new in zip(data(node.outer.results), copy.results, strict=False):
        old.replace_uses(new, lambda user: user.attrs.get(CLUSTER) != node.cluster)
    if not any(result.uses for result in node.outer.results):
        node.outer.erase()


def _release_compile_time_constants(
    graph: ExecutorGraph, symbols: Mapping[str, Op]
) -> dict[str, str]:
    """Outside, such a node causes a new compilation only when its result changes."""
    needed = ConstantInputs(symbols).needed([node.op for node in graph.nodes], _is_within_cluster)
    reasons = {}
    for node in graph.nodes:
        if (user := needing(node.op, needed)) and _starts_cluster(node) and _gains_by_leaving(node):
            del node.op.attrs[CLUSTER]
            reasons[node.name] = (
                f"XLA needs its value to compile '{node_name(user)}', and would "
                "compile again whenever one of its inputs changed"
            )
    return reasons


def _is_within_cluster(source: Op | None, user: Op) -> bool:
    cluster = user.attrs.get(CLUSTER)
    return cluster is not None and source is not None and source.attrs.get(CLUSTER) == cluster


def _starts_cluster(node: Node) -> bool:
    cluster = node.cluster
    return cluster is not None and all(edge.source.cluster != cluster for edge in node.inputs)


def _gains_by_leaving(node: Node) -> bool:
    if not has_kernel(node.op, device_type(node.device)):
        return False
    # A constant never changes: it leaves only to spare the cluster a wait for another device.
    own = device_named(node.device)
    return node.type not in CONSTANTS or any(
        edge.source.device and device_named(edge.source.device) != own for edge in node.inputs
    )
