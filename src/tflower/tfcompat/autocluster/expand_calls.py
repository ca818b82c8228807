"""What TensorFlow does before it clusters: calls are inlined, and If and While become dataflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import callee_names, defined_callees
from tflower.dialects import tf_executor as executor
from tflower.dialects.tf_executor import CONTROL, TOKEN, add_controls, controls_of, data, wrapped
from tflower.ir import types
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.core import Op, Value, erased_types
from tflower.ir.named_passes import named_pass
from tflower.ir.types import TensorType, Type
from tflower.passes.inline import limit_growth
from tflower.tfcompat.autocluster.editing import insert_before, new_node
from tflower.tfcompat.autocluster.graph import entry_graphs, graph_in, restore_order
from tflower.tfcompat.autocluster.nodes import data_operands, flag, node_name, rename

_INDEX, _CONDITION = TensorType((), types.i32), TensorType(None, types.i1)
_KEEP_WHOLE = ("_XlaMustCompile", "_XlaCompile", "_noinline")


@named_pass("tf-lower-functional-ops")
def expand_calls(module: Op) -> None:
    """Inlines the calls in each public graph, and lowers the If, Case and While that ask for it."""
    calls = CallGraph(module)

    def is_wanted(op: Op) -> bool:
        is_lowered = op.attrs.get("_lower_using_switch_merge") and op.name in _LOWERINGS
        if is_lowered and op.name == "tf.If" and op.operands[0].dtype is not types.i1:
            return False
        is_kept = any(flag(op, name, calls.symbols) for name in _KEEP_WHOLE)
        return bool(op.info.callee or (is_lowered and op.operands)) and not is_kept

    for graph in entry_graphs(module):
        expand(graph, calls, is_wanted)


def expand(graph: Op, calls: CallGraph, is_wanted: Callable[[Op], bool]) -> None:
    """Also expands the wanted nodes that this brings into the graph. Recursive calls stay."""
    pending, recursive, copied = list(graph.body), calls.recursive(), 0
    while pending:
        op = wrapped(node := pending.pop())
        callees = defined_callees(op, calls.symbols) if is_wanted(op) else None
        if callees and recursive.isdisjoint(callees) and _gives_results_of(op, callees[-1]):
            expansion = _Expansion(node)
            if op.info.callee:
                expansion.inline(callees[0], graph)
            else:
                _LOWERINGS[op.name](expansion)
            pending += expansion.added
            limit_growth(copied := copied + len(expansion.added), op)
    if copied:
        restore_order(graph)


def _gives_results_of(op: Op, function: Op) -> bool:
    return len(op.results) == len(function.body.terminator.operands)


class _Expansion:
    """Replaces one node with others, which are named under it and run on its device."""

    def __init__(self, node: Op) -> None:
        self.node, self.op, self.controls = node, wrapped(node), controls_of(node)
        self.name = node_name(self.op)
        self.added: list[Op] = []

    def add(self, node: Op, name: str) -> list[Value]:
        attrs = wrapped(node).attrs
        if self.op.attrs.get("device") and not attrs.get("device"):
            attrs["device"] = self.op.attrs["device"]
        self.added.append(insert_before(self.node, rename(node, f"{self.name}/{name}")))
        return node.results

    def dataflow(
        self,
        kind: str,
        name: str,
        operands: Sequence[Value],
        result_types: Sequence[Type],
        attrs: Attributes | None = None,
    ) -> list[Value]:
        return self.add(Op(kind, operands, [*result_types, CONTROL], attrs), name)

    def identity(self, name: str, x: Value, controls: Sequence[Value] = ()) -> list[Value]:
        return self.add(new_node("Identity", name, [x], erased_types([x]), None, controls), name)

    def call(
        self, name: str, callee: str, operands: Sequence[Value], gives: Sequence[Type], after: Value
    ) -> list[Value]:
        attrs = {"f": SymbolRef(callee)}
        return self.add(new_node("LegacyCall", name, operands, gives, attrs, [after]), name)

    def joined(self, name: str, controls: Sequence[Value]) -> Value:
        if len(controls) == 1:
            return controls[0]
        return self.add(new_node("NoOp", name, controls=controls), name)[0]

    def finish(self, results: Sequence[Value], done: Callable[[], Value]) -> None:
        *old, control = self.node.results
        for result, value in zip(old, results, strict=True):
            if value.type.erased != result.type.erased and _is_fetched(result):
                name, stated = f"result_{result.index}", erased_types([result])
                value = self.add(new_node("Identity", name, [value], stated), name)[0]
            result.replace_uses(value)
        if control.uses:
            control.replace_uses(done())
        self.node.erase()

    def inline(self, function: Op, graph: Op) -> None:
        body = graph_in(function)
        start = [self.joined("input_control_node", self.controls)] if self.controls else []
        mapping = dict(zip(function.body.arguments, self.op.operands, strict=True))
        for handle in list(function.body)[:-2]:
            insert_before(graph, handle.clone(mapping))
        for node in list(body.body)[:-1]:
            copy, op = node.clone(mapping), wrapped(node)
            inputs = [*data_operands(op), *controls_of(node)]
            is_first = all(x.parent_block is not body.body for x in inputs)
            if (is_first and node.name != executor.SOURCE) or callee_names(op):
                add_controls(copy, start)
            if copy.name == executor.ENTER:
                copy.attrs["frame_name"] = f"{self.name}/{copy.attrs['frame_name']}"
            self.add(copy, node_name(op))
        fetched = [mapping[value] for value in body.body.terminator.operands]
        results, effects = data(fetched), [x for x in fetched if x.type is CONTROL]
        # A result may be taken as the sign that the call has run, or as that it was reached.
        waits = [] if self.node.results[-1].uses else effects
        passed = set(self.op.operands)
        results = [
            self.identity(f"output_{index}", x, [*waits, *start])[0]
            if waits or (start and x in passed)
            else x
            for index, x in enumerate(results)
        ]
        ends = [*effects, *(x.op.results[-1] for x in results if _is_node(x.op) and x.op), *start]
        self.finish(results, lambda: self.joined("output_control_node", ends))


def _is_fetched(value: Value) -> bool:
    """Then it must keep the type that the graph states."""
    return any(user.name == executor.FETCH for user in value.users)


def _is_node(op: Op | None) -> bool:
    return op is not None and op.parent is not None and op.parent.name == executor.GRAPH


def _lower_conditional(new: _Expansion) -> None:
    (selector, *operands), callees = new.op.operands, callee_names(new.op)
    is_if = new.op.name == "tf.If"
    # A Switch's first output is the false one.
    labels = ["else", "then"] if is_if else [f"branch_{i}" for i in range(len(callees))]
    callees = callees[::-1] if is_if else callees

    def switch(name: str, x: Value) -> list[Value]:
        kind = executor.SWITCH if is_if else executor.SWITCH_N
        attrs = None if is_if else {"num_outs": len(callees)}
        inputs = [x, selector, *new.controls]
        return new.dataflow(kind, name, inputs, erased_types([x]) * len(callees), attrs)

    taken, gives = switch("switch_pred", selector), erased_types(new.op.results)
    switched = [switch(f"input_{index}", x) for index, x in enumerate(operands)]
    outcomes, ends = [], []
    for port, (label, callee) in enumerate(zip(labels, callees, strict=True)):
        pivot, reached = new.identity(f"pivot_{label}", taken[port])
        *results, done = new.call(label, callee, [x[port] for x in switched], gives, reached)
        outcomes.append(results)
        ends.append(new.identity(f"{label}_done", pivot, [done])[0])
    executed = new.dataflow(executor.MERGE, "branch_executed", ends, [ends[0].type, _INDEX])[-1]
    merged = [
        new.dataflow(executor.MERGE, f"output_{index}", values, [gives[index], _INDEX])[0]
        for index, values in enumerate(zip(*outcomes, strict=True))
    ]
    new.finish(merged, lambda: executed)


def _lower_loop(new: _Expansion) -> None:
    condition, body = callee_names(new.op)
    carried = [value.tensor_type.with_shape(None) for value in new.op.operands]
    frame = {"frame_name": new.name, "is_constant": False, "parallel_iterations": 10}
    frame |= new.op.pick("parallel_iterations")
    sources, heads = [], []
    for i, (x, type) in enumerate(zip(new.op.operands, carried, strict=True)):
        entered = new.dataflow(
            executor.ENTER, f"enter_{i}", [x, *new.controls], [type], dict(frame)
        )
        sources.append(new.dataflow(executor.SOURCE, f"next_iteration_{i}", [], [type, TOKEN]))
        inputs = [entered[0], sources[-1][0]]
        heads.append(new.dataflow(executor.MERGE, f"merge_{i}", inputs, [type, _INDEX]))
    state = [head[0] for head in heads]
    holds, tested = new.call("cond", condition, state, [_CONDITION], heads[0][-1])
    goes_on = new.dataflow(executor.LOOP_COND, "LoopCond", [holds, tested], [_CONDITION])[0]
    exits, inside = [], []
    for i, (x, type) in enumerate(zip(state, carried, strict=True)):
        leaving, staying, _ = new.dataflow(executor.SWITCH, f"switch_{i}", [x, goes_on], [type] * 2)
        exits.append(new.dataflow(executor.EXIT, f"exit_{i}", [leaving], [type]))
        inside.append(new.identity(f"input_{i}", staying))
    *results, done = new.call("body", body, [x[0] for x in inside], carried, inside[0][-1])
    for i, (source, result) in enumerate(zip(sources, results, strict=True)):
        new.add(Op(executor.SINK, [source[1], result, done]), f"next_iteration_{i}")
    new.finish([x[0] for x in exits], lambda: new.joined("loop_executed", [x[-1] for x in exits]))


_LOWERINGS = {"tf.If": _lower_conditional, "tf.Case": _lower_conditional, "tf.While": _lower_loop}
