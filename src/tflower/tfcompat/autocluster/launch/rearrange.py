"""Puts the resources that If and While take after their other operands, where XLA needs them."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import defined_callees, passed_operands
from tflower.analysis.resource_aliases import is_resource
from tflower.dialects.tf_executor import source_of, wrapped
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.passes.outline import Outliner
from tflower.tfcompat.autocluster.editing import rebuild, results_of, set_signature
from tflower.tfcompat.autocluster.expand_calls import expand
from tflower.tfcompat.autocluster.graph import graph_in
from tflower.tfcompat.autocluster.launch.callees import copy_callees


@named_pass("tf-rearrange-function-arguments")
def rearrange_function_arguments(module: Op) -> None:
    """Moves the resource operands of If and While last, and bypasses their resource results."""
    calls, outliner = CallGraph(module), Outliner(module)
    calls.symbols = outliner.symbols
    # Callees first, so that a copy of one is already in order.
    for function in (function for function in calls.bottom_up() if function.regions[0].blocks):
        graph = graph_in(function)
        expand(graph, calls, lambda op: op.name == "tf.StatefulPartitionedCall")
        for node in graph.body:
            op = wrapped(node)
            if op.name in ("tf.If", "tf.While") and defined_callees(op, outliner.symbols):
                _rearrange(node, outliner)


def _resources_last(values: Sequence[Value]) -> list[int]:
    return sorted(range(len(values)), key=lambda index: is_resource(values[index]))


def _rearrange(node: Op, outliner: Outliner) -> None:
    op = wrapped(node)
    passed, is_loop = passed_operands(op), op.name == "tf.While"
    order, functions = _resources_last(passed), defined_callees(op, outliner.symbols) or []
    handles = [result for result in node.results[:-1] if is_resource(result)]
    if order == sorted(order) and (is_loop or not handles):
        return
    for result in handles:
        returning = functions[1:] if is_loop else functions
        result.replace_uses(passed[_returned_argument(op, returning, result.index)])
    # A loop must give back all that it takes, so it keeps its resources as unused results.
    kept = order if is_loop else [x.index for x in op.results if not is_resource(x)]
    for index, function in enumerate(copy_callees(op, outliner, "rearrange")):
        arguments, results = function.body.arguments, results_of(function)
        is_condition = is_loop and index == 0
        returned = results if is_condition else [results[i] for i in kept]
        set_signature(function, [arguments[i] for i in order], returned)
    rebuild(node, [*op.operands[: not is_loop], *(passed[i] for i in order)], kept)


def _returned_argument(op: Op, functions: Sequence[Op], index: int) -> int:
    """The one argument that all these functions give as this result."""
    found = {index} if op.name == "tf.While" else set()
    for function in functions:
        value = source_of(results_of(function)[index])
        while identity := value.producer("tf.Identity", "tf.IdentityN"):
            value = source_of(identity.operands[value.index])
        if value.op is not None:
            message = f"result {index} is a resource that is not one of its inputs"
            raise op_error(op, message, "unsupported-control-flow")
        found.add(value.index)
    if len(found) > 1:
        inputs = " or ".join(map(str, sorted(found)))
        message = f"result {index} is a resource that may be input {inputs}"
        raise op_error(op, message, "unsupported-control-flow")
    return found.pop()
