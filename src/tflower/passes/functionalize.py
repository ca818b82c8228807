"""Turns TensorFlow 1's Switch and Merge into conditionals, and Enter and Exit into loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from tflower.analysis.dataflow_scopes import (
    Branch,
    Loop,
    Scopes,
    is_loop_merge,
    is_loop_switch,
    through_islands,
    unstructured,
)
from tflower.analysis.ordering import in_order
from tflower.dialects import tf_executor as executor
from tflower.dialects.tf_executor import data, inputs_of
from tflower.ir.attributes import UNIT
from tflower.ir.core import Op, Value
from tflower.ir.locations import Location, fuse
from tflower.ops.control.control_flow import build_case, build_if, build_while
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.semantics import has_effect

FROM_DATAFLOW = "tflower.from_dataflow"
"""Marks an op that stands for many nodes, so that its results are no one node's."""

Mapping = dict[Value, Value]


def functionalize(graph: Op) -> None:
    """Replaces the graph with plain ops and regions."""
    assert graph.block is not None
    mapping: Mapping = {}
    nodes = [op for op in graph.body if op.name not in (executor.FETCH, executor.SOURCE)]
    _Emitter(Scopes(graph)).emit(TfBuilder(graph.block, graph), nodes, 0, mapping)
    graph.replace_with(
        [mapping.get(value, value) for value in data(graph.body.terminator.operands)]
    )


class _Emitter:
    def __init__(self, scopes: Scopes) -> None:
        self.paths, self.scopes = scopes.of_op, scopes

    def emit(self, tf: TfBuilder, nodes: Sequence[Op], depth: int, mapping: Mapping) -> None:
        """Copies nodes whose first `depth` scopes are those that `tf` builds in."""
        for unit in _in_order(self._units(nodes, depth)):
            scope = self.paths[unit[0]][depth:]
            tf.location = unit[0].location
            if not scope:
                _emit_node(tf, unit[0], mapping)
            elif isinstance(scope[0], Loop):
                self._emit_loop(tf, unit, depth + 1, mapping)
            else:
                self._emit_branches(tf, unit, scope[0].selector, depth, mapping)

    def _units(self, nodes: Sequence[Op], depth: int) -> list[list[Op]]:
        """Each node of this scope alone, each loop whole, and each connected conditional whole."""
        leaders: dict[object, object] = {}

        def leader(key: object) -> object:
            while (parent := leaders.setdefault(key, key)) != key:
                leaders[key] = leaders.setdefault(parent, parent)
                key = parent
            return key

        inner = {op: self.paths[op][depth] for op in nodes if len(self.paths[op]) > depth}
        for op, scope in inner.items():
            if isinstance(scope, Loop):
                leaders[op] = scope
            else:
                for value in inputs_of(op):
                    # What follows a Merge is a new conditional, even on the same condition.
                    if value.op in inner and len(self.scopes.of_value(value)) > depth:
                        leaders[leader(value.op)] = leader(op)
        units: dict[object, list[Op]] = {}
        for op in nodes:
            units.setdefault(leader(op), []).append(op)
        return list(units.values())

    def _emit_branches(
        self, tf: TfBuilder, nodes: list[Op], selector: Value, depth: int, mapping: Mapping
    ) -> None:
        merges = [op for op in nodes if self.paths[op][depth] == Branch(selector, None)]

        def branch(port: int, inner: TfBuilder) -> list[Value]:
            scope = Branch(selector, port)
            own = [op for op in nodes if self.paths[op][depth] == scope]
            self.emit(inner, own, depth + 1, mapping)
            results = []
            for merge in merges:
                inputs = data(merge.operands)
                index = next(
                    (i for i, x in enumerate(inputs) if self.scopes.of_value(x)[-1] == scope), None
                )
                if index is None:
                    raise unstructured(merge, "it does not merge every branch")
                results += [mapping.get(inputs[index], inputs[index]), inner.const(index)]
            return results

        switches = [op for op in selector.users if op.name in (executor.SWITCH, executor.SWITCH_N)]
        tf.location = fuse(op.location for op in ((merges or nodes)[0], *switches[:1]))
        condition = mapping.get(selector, selector)
        if selector.dtype.is_integer:
            ports = range(self.scopes.branch_counts[selector])
            op = build_case(tf, condition, [partial(branch, port) for port in ports])
        else:
            op = build_if(tf, condition, partial(branch, 1), partial(branch, 0))
        outputs = [(value, merge.location) for merge in merges for value in merge.results[:2]]
        _publish(tf, op, outputs, op.results, mapping)

    def _emit_loop(self, tf: TfBuilder, nodes: list[Op], depth: int, mapping: Mapping) -> None:
        own = [op for op in nodes if len(self.paths[op]) == depth]
        merges = [op for op in own if is_loop_merge(op)]
        conditions = [op for op in own if op.name == executor.LOOP_COND]
        if len(conditions) != 1:
            raise unstructured(nodes[0], f"its loop has {len(conditions)} conditions")
        if not merges:
            raise unstructured(conditions[0], "its loop has no variables")
        for enter in (op for op in own if op.name == executor.ENTER):
            mapping[enter.results[0]] = mapping.get(enter.operands[0], enter.operands[0])
        initial, sinks = zip(*(_edges_into(merge, mapping) for merge in merges), strict=True)
        structure = {op for op in own if op.name in (executor.ENTER, executor.EXIT)} | set(merges)
        inside = set(nodes) - structure

        def part(
            ends: Sequence[Op], extra: Iterable[Op], inner: TfBuilder, *arguments: Value
        ) -> list[Value]:
            """The body copies again what it shares with the condition, and so maps it anew."""
            mapping.update(zip((merge.results[0] for merge in merges), arguments, strict=True))
            wanted = _ancestors([*ends, *extra], inside)
            self.emit(inner, [op for op in nodes if op in wanted], depth, mapping)
            return [mapping.get(x, x) for x in (data(end.operands)[-1] for end in ends)]

        tested = _ancestors(conditions, inside)
        effects = [op for op in nodes if op.regions and op not in tested and has_effect(op)]
        tf.location = conditions[0].location
        loop = build_while(
            tf, initial, partial(part, conditions, ()), partial(part, sinks, effects)
        )
        exits = [op for op in own if op.name == executor.EXIT]
        results = [loop.results[_position(op, merges)] for op in exits]
        _publish(tf, loop, [(op.results[0], op.location) for op in exits], results, mapping)


def _emit_node(tf: TfBuilder, node: Op, mapping: Mapping) -> None:
    if node.name == executor.ISLAND:
        for op in list(node.body)[:-1]:
            tf.insert(op.clone(mapping))
        sources = node.body.terminator.operands
    elif node.name in (executor.SWITCH, executor.SWITCH_N, executor.LOOP_COND, executor.MERGE):
        sources = [node.operands[0]] * (len(node.results) - 1)
        if node.name == executor.MERGE:
            sources[1] = tf.const(0)
    else:
        return
    mapping.update(
        {result: mapping.get(x, x) for result, x in zip(node.results, sources, strict=False)}
    )


def _publish(
    tf: TfBuilder,
    op: Op,
    outputs: Sequence[tuple[Value, Location]],
    results: Sequence[Value],
    mapping: Mapping,
) -> None:
    """An Identity for each Exit or Merge keeps the user's name for its result."""
    op.attrs[FROM_DATAFLOW] = UNIT
    for (output, location), result in zip(outputs, results, strict=True):
        tf.location = op.location if output.index else location
        marks = {FROM_DATAFLOW: UNIT} if output.index else {}
        mapping[output] = tf.create("tf.Identity", [result], [result.type], marks).result


def _edges_into(merge: Op, mapping: Mapping) -> tuple[Value, Op]:
    """A carried value's initial value, and the sink that gives its next one."""
    entries = [x for x in data(merge.operands) if x.producer(executor.ENTER)]
    sources = [x.op for x in data(merge.operands) if x.op and x.op.name == executor.SOURCE]
    if len(entries) != 1 or len(sources) != 1:
        raise unstructured(merge, "it does not merge one Enter with one NextIteration")
    return mapping[entries[0]], sources[0].results[1].users[0]


def _position(exit: Op, merges: Sequence[Op]) -> int:
    switch = through_islands(exit.operands[0]).op
    merge = through_islands(switch.operands[0]).op if switch and is_loop_switch(switch) else None
    if merge is None or merge not in merges:
        raise unstructured(exit, "it does not take a loop variable")
    return merges.index(merge)


def _ancestors(roots: Iterable[Op], within: set[Op]) -> set[Op]:
    """A loop's Switch does not lead to its condition: the body need not test that again."""
    found: set[Op] = set()
    pending = list(roots)
    while pending:
        if (op := pending.pop()) in found:
            continue
        if op.name == executor.SOURCE:
            pending += op.results[1].users
        elif op in within:
            found.add(op)
            inputs = op.operands[1:] if op.name == executor.SINK else inputs_of(op)
            is_own_switch = is_loop_switch(op) and op.operands[0].op not in within
            pending += [value.op for value in (() if is_own_switch else inputs) if value.op]
    return found


def _in_order(units: list[list[Op]]) -> list[list[Op]]:
    """Each after those that it needs, and otherwise as they were."""
    numbers = {op: number for number, unit in enumerate(units) for op in unit}
    needs = {
        number: {numbers[x.op] for op in unit for x in inputs_of(op) if x.op in numbers} - {number}
        for number, unit in enumerate(units)
    }
    if len(ordered := in_order(needs)) < len(units):
        raise unstructured(units[min(needs.keys() - ordered)][0], "it depends on its own result")
    return [units[number] for number in ordered]
