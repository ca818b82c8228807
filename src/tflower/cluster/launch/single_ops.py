"""Compiles a node on its own, as TensorFlow does with each op that it runs eagerly on XLA."""

from __future__ import annotations

from tflower.cluster.constant_inputs import ConstantInputs
from tflower.cluster.editing import graph_function, insert_before, new_node, types_of
from tflower.cluster.graph import controls_of, entry_graphs
from tflower.cluster.nodes import flag, node_name, node_type, wrapped
from tflower.dialects.tf_executor import ISLAND, wrap_in_island
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Block, Op
from tflower.ir.named_passes import named_pass
from tflower.passes.outline import Outliner


@named_pass("tf-launch-single-ops")
def launch_single_ops(module: Op, *, ops: tuple[str, ...] = ()) -> None:
    """Launches each node that has `_XlaMustCompile`, or is one of `ops`, as a graph of its own."""
    outliner = Outliner(module)
    constants = ConstantInputs(outliner.symbols)
    for node in (node for graph in entry_graphs(module) for node in list(graph.body)):
        op = wrapped(node)
        is_wanted = node_type(op) in ops or flag(op, "_XlaMustCompile", outliner.symbols)
        if node.name != ISLAND or not is_wanted:
            continue
        function = outliner.add(single_op_function(op))
        attrs = op.pick("device") | {
            "function": SymbolRef(function.attrs["sym_name"]),
            "constants": tuple(sorted(constants.of(op))),
            "resources": tuple(i for i, x in enumerate(op.operands) if x.dtype is types.resource),
        }
        gives, controls = types_of(op.results), controls_of(node)
        launch = new_node("XlaLaunchV2", node_name(op), op.operands, gives, attrs, controls)
        node.replace_with(insert_before(node, launch).results)


def single_op_function(op: Op) -> Op:
    """A copy of the op between `_arg<i>` and `_retval<i>`. A resource stays a handle."""
    body, nodes, copy = Block(types_of(op.operands)), Block(), op.clone({})
    copy.set_operands(body.arguments)
    island = nodes.insert(wrap_in_island(copy))
    function = graph_function(f"{node_type(op)}_alone", body, nodes, island.results)
    function.attrs["tf.entry_function"] = {
        "control_outputs": "",
        "inputs": ",".join(f"_arg{index}" for index in range(len(op.operands))),
        "outputs": ",".join(f"_retval{index}" for index in range(len(op.results))),
    }
    return function
