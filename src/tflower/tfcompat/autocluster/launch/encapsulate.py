"""Moves marked nodes into functions, and runs each function with an XlaLaunch node."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflower.dialects.tf_executor import FETCH, node_holding, wrapped
from tflower.ir import types
from tflower.ir.attributes import DenseArray, SymbolRef
from tflower.ir.core import Op, Value, erased_types
from tflower.ir.diagnostics import Error, problem
from tflower.ir.named_passes import named_pass
from tflower.passes.outline import Outliner
from tflower.tfcompat.autocluster.constant_inputs import ConstantInputs, forwarded
from tflower.tfcompat.autocluster.editing import insert_before, new_node
from tflower.tfcompat.autocluster.graph import entry_graphs
from tflower.tfcompat.autocluster.launch.boundary import Boundary, marked_nodes, require_order
from tflower.tfcompat.autocluster.nodes import CLUSTER, node_name
from tflower.tfcompat.autocluster.placement import GPU, device_type

COMPILE_ID = "_xla_compile_id"
_OUTPUT = "tf.XlaClusterOutput"


@named_pass("tf-encapsulate-xla-computations")
def encapsulate_computations(
    module: Op, *, add_edges_to_output_of_downstream_nodes: bool = True
) -> None:
    """Launches the nodes that share an `_xla_compile_id` as one function.

    With the option, the XlaClusterOutput nodes go, and their users take the launch's results.
    """
    outliner = Outliner(module)
    for graph in entry_graphs(module):
        marked = marked_nodes(graph, COMPILE_ID)
        _require_declared_outputs(marked)
        launches = [
            _launch(name, Boundary(nodes), outliner, lambda boundary: set())
            for name, nodes in marked.items()
        ]
        for launch in launches if add_edges_to_output_of_downstream_nodes else ():
            _bypass_output_nodes(launch)
        require_order(graph, COMPILE_ID)


@named_pass("tf-encapsulate-clusters")
def encapsulate_clusters(module: Op) -> None:
    """Launches each cluster that auto-clustering marked as one function."""
    outliner = Outliner(module)
    analysis = ConstantInputs(outliner.symbols)

    def constants(boundary: Boundary) -> set[Value]:
        needed = analysis.needed([wrapped(node) for node in boundary.nodes])
        return {x for x in boundary.inputs if forwarded(x) in needed}

    for graph in entry_graphs(module):
        for name, nodes in marked_nodes(graph, CLUSTER).items():
            _keep_fetchable(graph, nodes)
            _launch(name, Boundary(nodes), outliner, constants)
        require_order(graph, CLUSTER)


def _keep_fetchable(graph: Op, nodes: Sequence[Op]) -> None:
    """In a graph with no stated outputs, a node that nothing uses is there to be asked for."""
    fetch = graph.body.terminator
    for node in () if graph.results else nodes:
        *results, control = node.results
        if not any(result.uses for result in node.results):
            kind = ("NoOp", "Identity", "IdentityN")[min(len(results), 2)]
            name, attrs = node_name(node), wrapped(node).pick("device")
            insert_before(
                fetch, new_node(kind, name, results, erased_types(results), attrs, [control])
            )


def _require_declared_outputs(marked: dict[str, list[Op]]) -> None:
    problems = [
        problem(
            "bad-graph",
            f"its result leaves the XLA computation '{name}' for "
            f"{'an output' if user.name == FETCH else repr(node_name(user))} undeclared",
            node.location,
            hint="pass it through an XlaClusterOutput, or move its user into the computation",
        )
        for name, nodes in marked.items()
        for node in nodes
        for result in node.results[:-1]
        for user in result.users
        if COMPILE_ID not in user.attrs and user.name != _OUTPUT
    ]
    if problems:
        raise Error(*problems)


def _by_name(value: Value) -> tuple[str, int]:
    return node_name(wrapped(value.op)) if value.op else "", value.index


def _launch(
    name: str, boundary: Boundary, outliner: Outliner, constants: Callable[[Boundary], set[Value]]
) -> Op:
    """Arguments and results go by name, so that equal computations get equal signatures."""
    inputs, fixed = sorted(boundary.inputs, key=_by_name), constants(boundary)
    resources = [x for x in inputs if x.dtype is types.resource]
    groups = (
        [x for x in inputs if x in fixed and x.dtype is not types.resource],
        [x for x in inputs if x not in fixed and x.dtype is not types.resource],
        resources,
    )
    operands = [x for group in groups for x in group]
    boundary.outputs.sort(key=_by_name)
    ops = [wrapped(node) for node in boundary.nodes]
    attrs = {
        "function": SymbolRef(outliner.unique_name(name)),
        "operandSegmentSizes": DenseArray(types.i32, tuple(map(len, groups))),
        "device": _device(ops),
    }
    gives = erased_types(boundary.outputs)
    launch = new_node("XlaLaunch", name, operands, gives, attrs, boundary.controls)
    boundary.replace_by(launch)
    outliner.add(boundary.as_function(wrapped(launch).attrs["function"].name, operands))
    for op in ops:
        for mark in (CLUSTER, COMPILE_ID):
            op.attrs.pop(mark, None)
    return launch


def _device(ops: Sequence[Op]) -> str:
    devices: list[str] = [op.attrs["device"] for op in ops if op.attrs.get("device")]
    return max(devices, key=lambda device: device_type(device) == GPU, default="")


def _bypass_output_nodes(launch: Op) -> None:
    assert launch.block is not None
    for result in launch.results[:-1]:
        for user in (user for user in result.users if user.name == _OUTPUT):
            node = node_holding(user, launch.block)
            # What also waits for another node has to stay.
            if all(control.op is launch for control in node.operands):
                node.replace_with([result, launch.results[-1]])
