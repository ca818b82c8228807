"""The bridge's own steps for `tf.function(jit_compile=True)`, where a call is what is compiled."""

from __future__ import annotations

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import PARTITIONED_CALLS
from tflower.analysis.nesting import ops_named
from tflower.analysis.resource_aliases import is_resource
from tflower.dialects.tf_device import CLUSTER, CLUSTER_FUNC
from tflower.ir import types
from tflower.ir.attributes import DenseArray, SymbolRef
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, problem
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import replace_op
from tflower.ir.symbols import function_named, functions
from tflower.passes.control_flow.forms import placement_attrs
from tflower.passes.device_regions import unwrap
from tflower.passes.outline import Outliner
from tflower.passes.signatures import set_arguments
from tflower.tfcompat.bridge.markers import COMPILE_DEVICE_TYPE, SOFT_PLACEMENT
from tflower.tfcompat.bridge.wrappers import wrap_one
from tflower.tfcompat.passes.outline_clusters import OUTLINED_NAME

_ENTRY_MARKS = {
    "tf.entry_function",
    "tf_saved_model.initializer_type",
    "tf_saved_model.exported_names",
}


def _entries(module: Op) -> list[Op]:
    return [f for f in functions(module) if not _ENTRY_MARKS.isdisjoint(f.attrs)]


@named_pass("tf-xla-validate-inputs")
def validate_xla_inputs(module: Op) -> None:
    """Refuse an entry function that calls another, or that is itself marked for compilation."""
    graph, entries, faults = CallGraph(module), _entries(module), []
    for entry in entries:
        if not set(entries).isdisjoint(graph.reachable(graph.callees(entry))):
            why = "as they prevent graph traversal in some passes from working correctly"
            faults.append((entry, f"expects no nested calls of entry functions {why}"))
        if COMPILE_DEVICE_TYPE in entry.attrs:
            faults.append((entry, "does not support top-level compilation marker"))
    if faults:
        raise Error(*(problem("bad-graph", f"the bridge {x}", op.location) for op, x in faults))


@named_pass("tf-xla-cluster-formation")
def form_xla_clusters(module: Op) -> None:
    """Wrap each outermost call that has _xla_compile_device_type in a cluster."""
    graph = CallGraph(module)
    on_host = _entries(module)
    seen = set(on_host)
    for function in on_host:
        for op in function.walk()[1:]:
            callees = graph.used_by(op)
            if op.name in PARTITIONED_CALLS and callees and COMPILE_DEVICE_TYPE in op.attrs:
                own = {OUTLINED_NAME: callees[0].attrs["sym_name"], SOFT_PLACEMENT: True}
                wrap_one(op, CLUSTER, placement_attrs(op) | own)
                continue
            if op.name in PARTITIONED_CALLS and callees:
                # TensorFlow's runtime treats a partitioned call differently from its ops.
                callees[0].attrs["tf._noinline"] = True
            on_host += [callee for callee in dict.fromkeys(callees) if callee not in seen]
            seen.update(callees)


@named_pass("tf-xla-inline-device-ops")
def unwrap_clusters(module: Op) -> None:
    """Replace each cluster with its ops."""
    for cluster in ops_named(module, CLUSTER):
        unwrap(cluster)


@named_pass("tf-xla-rewrite")
def launch_with_xla(module: Op) -> None:
    """Replace each cluster_func with a tf.XlaLaunch, which takes resources last."""
    graph, outliner = CallGraph(module), Outliner(module)
    reordered: dict[Op, Op] = {}
    for call in ops_named(module, CLUSTER_FUNC):
        function = function_named(call.attrs["func"].name, call, graph.symbols, 0)
        operands = sorted(call.operands, key=is_resource)
        if operands != call.operands and function not in reordered:
            is_shared = any(user.name != CLUSTER_FUNC for user in graph.users(function))
            name = function.attrs["sym_name"]
            own = reordered[function] = outliner.copy(function, name) if is_shared else function
            set_arguments(own, sorted(own.body.arguments, key=is_resource))
        resources = sum(map(is_resource, operands))
        attrs = placement_attrs(call) | {
            "function": SymbolRef(reordered.get(function, function).attrs["sym_name"]),
            "operandSegmentSizes": DenseArray(types.i32, (0, len(operands) - resources, resources)),
        }
        replace_op(call, "tf.XlaLaunch", operands, attrs)
