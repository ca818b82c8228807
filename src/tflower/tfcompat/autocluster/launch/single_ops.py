"""Compiles a node on its own, as TensorFlow does with each op that it runs eagerly on XLA."""

from __future__ import annotations

from tflower.analysis.callees import partitioned_call_attrs
from tflower.dialects.tf_executor import ISLAND, controls_of, wrap_in_island, wrapped
from tflower.ir.core import Block, Op, erased_types
from tflower.ir.named_passes import named_pass
from tflower.passes.outline import Outliner
from tflower.tfcompat.autocluster.editing import graph_function, insert_before, new_node
from tflower.tfcompat.autocluster.graph import entry_graphs
from tflower.tfcompat.autocluster.nodes import node_name, node_type

_MUST_COMPILE = "_XlaMustCompile"


@named_pass("tf-compile-single-ops")
def compile_single_ops(module: Op, *, ops: tuple[str, ...] = ()) -> None:
    """Gives each op that has `_XlaMustCompile`, or is one of `ops`, a compiled graph of its own."""
    outliner = Outliner(module)
    for node in (node for graph in entry_graphs(module) for node in list(graph.body)):
        op = wrapped(node)
        is_wanted = node_type(op) in ops or op.attrs.get(_MUST_COMPILE)
        if node.name != ISLAND or op.info.callee or not is_wanted:
            continue
        callee = outliner.add(single_op_function(op)).attrs["sym_name"]
        # Unlike an XlaLaunch, a call takes its resources wherever the op did.
        attrs = partitioned_call_attrs(callee) | op.pick("device") | {_MUST_COMPILE: True}
        name, gives, controls = node_name(op), erased_types(op.results), controls_of(node)
        call = new_node("StatefulPartitionedCall", name, op.operands, gives, attrs, controls)
        node.replace_with(insert_before(node, call).results)


def single_op_function(op: Op) -> Op:
    """A copy of the op between `_arg<i>` and `_retval<i>`. A resource stays a handle."""
    body, nodes, copy = Block(erased_types(op.operands)), Block(), op.clone({})
    copy.set_operands(body.arguments)
    copy.attrs.pop(_MUST_COMPILE, None)
    island = nodes.insert(wrap_in_island(copy))
    function = graph_function(f"{node_type(op)}_alone", body, nodes, island.results)
    function.attrs["tf.entry_function"] = {
        "control_outputs": "",
        "inputs": ",".join(f"_arg{index}" for index in range(len(op.operands))),
        "outputs": ",".join(f"_retval{index}" for index in range(len(op.results))),
    }
    return function
