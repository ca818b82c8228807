"""The form that a function must have to be exported."""

from __future__ import annotations

from tflower.dialects.tf_executor import CONTROL, GRAPH, ISLAND, TOKEN, wrapped_op
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, error
from tflower.ir.types import TensorType

_RULE = "functions must be of a single Graph with single op Islands"
_HINT = "run `tflower opt -tf-functional-to-executor-conversion -tf-executor-break-up-islands`"


def graph_of(function: Op) -> Op:
    """The function's one graph, whose islands each wrap one op."""
    if not function.regions[0].blocks:
        message = f"'{function.attrs['sym_name']}' has no body, which a GraphDef needs"
        raise error("not-exportable", message, function.location)
    if len(function.regions[0].blocks) > 1:
        raise _unfit(function, "only single block functions are supported")
    graph, end = function.body.first, function.body.terminator
    if graph is None or graph.name != GRAPH:
        raise _unfit(graph or function, "first op in function is not a tf_executor.graph")
    if graph.next is not end or end.operands != graph.results:
        raise _unfit(function, "function does not only contain a single tf_executor.graph")
    for node in graph.body:
        if node.name == ISLAND and wrapped_op(node) is None:
            raise _unfit(node, "tf_executor.island must perfectly wrap a single op")
    for value in (*function.body.arguments, *(x for node in graph.body for x in node.results)):
        if not isinstance(value.type, TensorType) and (
            value.op is None or value.type not in (CONTROL, TOKEN)
        ):
            message = f"a GraphDef carries only tensors, not {value.type}"
            raise error("not-exportable", message, (value.op or function).location)
    return graph


def _unfit(op: Op, why: str) -> Error:
    return error("not-exportable", f"{_RULE}: {why}", op.location, hint=_HINT)
