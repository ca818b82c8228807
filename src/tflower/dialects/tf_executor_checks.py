"""Verifiers of the tf_executor dialect. Tools match on these messages, so they are TensorFlow's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from tflower.dialects.tf_types import are_broadcastable, is_reference
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.op_errors import required
from tflower.ir.types import ScalarType, TensorType

CONTROL, TOKEN = ScalarType("!tf_executor.control"), ScalarType("!tf_executor.token")
GRAPH, FETCH = "tf_executor.graph", "tf_executor.fetch"
ISLAND, YIELD = "tf_executor.island", "tf_executor.yield"
SOURCE, SINK = "tf_executor.NextIteration.Source", "tf_executor.NextIteration.Sink"

Faults: TypeAlias = Iterator[str | tuple[Op, str]]


def _body(op: Op, terminator: str) -> Faults:
    if len(op.regions) != 1 or len(op.regions[0].blocks) != 1:
        yield "region #0 ('body') failed to verify constraint: region with 1 blocks"
    if op.body.last is None:
        yield "expects a non-empty block"
    if op.body.arguments:
        yield "expects body without any arguments"
    if (last := op.body.terminator).name != terminator:
        yield last, f"invalid {op.name} terminator, {terminator.partition('.')[2]} expected"


def _counts(op: Op, operands: int, results: int) -> Faults:
    if len(op.operands) < operands:
        yield f"expected {operands} or more operands, but found {len(op.operands)}"
    if len(op.results) < results:
        yield f"expected {results} or more results, but found {len(op.results)}"


def _controls_last(op: Op) -> Faults:
    for index in range(1, len(op.operands)):
        if op.operands[index - 1].type is CONTROL and op.operands[index].type is not CONTROL:
            rule = "all control inputs must appear after any non-control input"
            found = f"found non-control operand #{index} after control operand"
            yield op, f"{found}\nfailed to verify that {rule}"


def _controls_from(op: Op, start: int) -> Faults:
    yield from _controls_last(op)
    for index, value in enumerate(op.operands[start:], start):
        if value.type is not CONTROL:
            yield f"operand #{index} must be variadic of control, but got '{value.type}'"
    if op.results and (last := op.results[-1]).type is not CONTROL:
        yield f"result #{last.index} must be control, but got '{last.type}'"


def _tensor_of(value: Value, dtype: ScalarType, subject: str) -> Faults:
    if not isinstance(value.type, TensorType) or value.dtype is not dtype:
        wanted = f"tensor of {dtype.name[1:]}-bit signless integer values"
        yield f"{subject} must be {wanted}, but got '{value.type}'"


def graph(op: Op) -> Faults:
    if op.operands:
        yield "requires zero operands"
    yield from _body(op, FETCH)
    for inner in op.body:
        if not inner.name.startswith("tf_executor."):
            yield inner, "unallowed inside a tf_executor.graph region"
        if inner.name == GRAPH:
            yield inner, "unallowed directly inside another tf_executor.graph"
    fetch = op.body.terminator
    yield from _controls_last(fetch)
    if len(fetch.operands) < len(op.results):
        yield fetch, "does not have enough operands to cover the graph returned values"
    for index, value in enumerate(fetch.operands):
        if value.type is CONTROL:
            if index < len(op.results):
                yield fetch, f"operand #{index} is a control type, can't be bound to a graph result"
        elif index >= len(op.results):
            yield fetch, f"operand #{index} does not have a graph results to bind"
        elif value.type.erased != op.results[index].type.erased:
            yield fetch, f"operand #{index} type mismatch graph results"


def island(op: Op) -> Faults:
    yield from _counts(op, 0, 1)
    yield from _controls_from(op, 0)
    yield from _body(op, YIELD)
    end, count = op.body.terminator, len(op.results) - 1
    if len(end.operands) != count:
        yield end, f"has {len(end.operands)} operand, but island returns {count}"
    for index, (value, result) in enumerate(zip(end.operands, op.results, strict=False)):
        if value.type.erased != result.type.erased:
            yield end, f"operand #{index} type mismatch island results"
        if value.type is CONTROL:
            yield end, f"unexpected control type for operand #{index}"


def switch(op: Op) -> Faults:
    yield from _counts(op, 2, 3)
    value, predicate = op.operands[:2]
    yield from _tensor_of(predicate, types.i1, "operand #1")
    for side, result in zip(("true", "false"), op.results, strict=False):
        if not are_broadcastable(value.type, result.type):
            yield f"failed to verify that data operand must be broadcastable to {side} result"
    yield from _controls_from(op, 2)


def _flows(value: Value, result: Value, mismatch: str) -> Faults:
    pair = f"'{value.type}' vs '{result.type}'"
    if is_reference(result.type) and value.dtype is not result.dtype:
        yield f"expects same operand and output element type but got {pair}"
    if not are_broadcastable(value.type, result.type):
        yield f"expects {mismatch} but got {pair}"


def switch_n(op: Op) -> Faults:
    yield from _counts(op, 2, 1)
    value, outputs = op.operands[0], op.results[:-1]
    yield from _tensor_of(op.operands[1], types.i32, "operand #1")
    yield from _controls_from(op, 2)
    if op.attrs.get("num_outs") != len(outputs):
        yield f"expect `num_outs` ({op.attrs.get('num_outs')}) results but got {len(outputs)}"
    if not isinstance(value.type, TensorType):
        yield f"expects data operand to have tensor type but got '{value.type}'"
    for output in outputs:
        if not isinstance(output.type, TensorType):
            yield f"expects outputs to have tensor type but got '{output.type}'"
        yield from _flows(value, output, "data operand to be broadcastable with all output types")


def merge(op: Op) -> Faults:
    yield from _counts(op, 0, 3)
    output = op.results[0]
    if not isinstance(output.type, TensorType):
        yield f"result #0 must be tensor of any type values, but got '{output.type}'"
    yield from _tensor_of(op.results[1], types.i32, "result #1")
    yield from _controls_from(op, len(op.operands))
    if not op.operands:
        yield "expects at least one operand"
    if op.operands[0].type is CONTROL:
        yield "expects a non-control input"
    for value in (value for value in op.operands if value.type is not CONTROL):
        if not isinstance(value.type, TensorType):
            yield f"expects data operands to have tensor type but got '{value.type}'"
        yield from _flows(value, output, "all operands to be broadcastable with output type")


def forwards(op: Op) -> Faults:
    yield from _counts(op, 1, 2)
    if not are_broadcastable(op.operands[0].type, op.results[0].type):
        yield "failed to verify that data operand must be broadcastable to result"
    yield from _controls_from(op, 1)


def loop_cond(op: Op) -> Faults:
    yield from _counts(op, 1, 2)
    yield from _tensor_of(op.operands[0], types.i1, "operand #0")
    yield from _tensor_of(op.results[0], types.i1, "result #0")
    yield from _controls_from(op, 1)


def trigger(op: Op) -> Faults:
    yield from _counts(op, 0, 1)
    yield from _controls_from(op, 0)


def enter(op: Op) -> Faults:
    yield from required(op, frame_name=str)
    yield from forwards(op)


def source(op: Op) -> Faults:
    yield from _counts(op, 0, 3)
    yield from _controls_from(op, 0)
    token = op.results[1]
    if len(token.uses) != 1:
        yield "expects a single user for produced token"
    if token.users[0].name != SINK:
        yield "token should be consumed by a sink op"


def sink(op: Op) -> Faults:
    yield from _counts(op, 2, 0)
    token, value = op.operands[:2]
    if token.op is None:
        yield f"expects a token directly produced by a {SOURCE} op"
    elif token.op.name != SOURCE:
        yield f"expects a token produced by a {SOURCE} op"
    elif not are_broadcastable(value.type, output := token.op.results[0].type):
        yield f"input type '{value.type}' mismatch the {SOURCE} output type: '{output}'"
    yield from _controls_from(op, 2)
