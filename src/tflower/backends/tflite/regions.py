"""Turns conditionals and loops into TFLite's, whose regions are subgraphs that capture nothing."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import BUILTINS, declare
from tflower.backends.tflite.state import HANDLES
from tflower.dialects.tf import IF, WHILE
from tflower.ir import types
from tflower.ir.core import Block, Op, Value, captured_values
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.control.control_flow import as_boolean

declare("if", options="If")
declare("while", options="While")

_BOOLEAN = TensorType((), types.i1)


def make_conditions_boolean(module: Op) -> None:
    """TensorFlow takes any tensor as a condition."""
    for op in module.walk():
        if op.name in (IF, WHILE):
            user = op if op.name == IF else op.body.terminator
            if user.operands[0].has_rank and user.operands[0].type is not _BOOLEAN:
                user.set_operand(0, as_boolean(TflBuilder.preceding(user), user.operands[0]))


def isolate_regions(module: Op) -> None:
    for function in entry_functions(module):
        # Inner ones first: what they capture becomes an operand, which the outer ones capture.
        for op in reversed(function.body.walk()):
            if op.name in (IF, WHILE):
                _isolate(op)


def _isolate(op: Op) -> None:
    tf, blocks = TflBuilder.preceding(op), [region.blocks[0] for region in op.regions]
    passed = [value for value in captured_values(op) if not _is_repeatable(value)]
    is_growing = op.name == WHILE and any(
        x.type != y.type for x, y in zip(op.operands, op.results, strict=True)
    )
    zero = [tf.const(0)] if is_growing else []
    if op.name == IF:
        _settle_as_dynamic(*blocks)
    for block in blocks:
        _pass_in(op, block, passed)
        extra = [block.add_argument(value.type) for value in zero]
        end = block.terminator
        outputs = list(end.operands)
        if is_loop_body := op.name == WHILE and block is blocks[1]:
            outputs = _resized_at_run_time(op, block, extra[0]) if zero else outputs
            outputs += block.arguments[len(outputs) :]
        inner = TflBuilder.preceding(end)
        if op.name == IF:
            early = _known_before_running(block)
            outputs = [_computed_late(inner, x) if x in early else x for x in outputs]
        inner.create("tfl.yield", _own_tensors(inner, block, outputs, is_loop_body))
        end.erase()
    carried = [value.type for value in (*op.results, *(passed + zero if op.name == WHILE else ()))]
    name = "tfl.while" if op.name == WHILE else "tfl.if"
    new = tf.create(name, [*op.operands, *passed, *zero], carried, None, op.take_regions())
    op.replace_with(new.results[: len(op.results)])


def _is_repeatable(value: Value) -> bool:
    """A subgraph can have a constant, or a handle, of its own."""
    return value.op is not None and (
        value.op.info.constant or value.op.name in (*HANDLES, "tfl.no_value")
    )


def _pass_in(op: Op, block: Block, passed: Sequence[Value]) -> None:
    inside = {value: block.add_argument(value.type) for value in passed}
    for user in list(block):
        for index, value in enumerate(user.operands):
            if (
                value.op
                and value.op.block is not block
                and _is_repeatable(value)
                and value not in inside
            ):
                inside[value] = block.insert(value.op.clone({}), block.first).result
            user.set_operand(index, inside.get(value, value))


def copy_of(tf: TflBuilder, value: Value, offset: Value | None = None) -> Value:
    if value.is_static and offset is None:
        return tf.tfl("reshape", value, tf.const(value.static_shape, types.i32), like=value)
    sizes = TensorType(None if not value.has_rank else [value.rank], types.i32)
    shape = tf.create("tfl.shape", [value], [sizes]).result
    if offset is not None:
        shape = tf.create("tfl.add", [shape, offset], [sizes], dict(NO_ACTIVATION)).result
    return tf.create("tfl.reshape", [value, shape], [value.type]).result


def _resized_at_run_time(loop: Op, body: Block, zero: Value) -> list[Value]:
    """WHILE overlooks a first size that goes from 0 to 1, unless the tensor's shape is data."""
    tf = TflBuilder.preceding(body.terminator)
    pairs = zip(loop.operands, loop.results, body.terminator.operands, strict=True)
    return [
        x if initial.type == result.type else copy_of(tf, x, zero) for initial, result, x in pairs
    ]


def _settle_as_dynamic(first: Block, second: Block) -> None:
    """IF corrupts memory if its branches give equal shapes on one call, and unequal ones later.

    A result whose shape is data makes it take them for unequal from the start.
    """
    pairs = zip(first.terminator.operands, second.terminator.operands, strict=True)
    for index, (x, y) in enumerate(pairs):
        if x.has_rank and y.has_rank and x.shape != y.shape and not (x.is_static and y.is_static):
            tf = TflBuilder.preceding(first.terminator)
            first.terminator.set_operand(index, copy_of(tf, x, tf.const(0)))
            return


def _known_before_running(block: Block) -> set[Value]:
    """What LiteRT may compute while it prepares a subgraph: whatever follows from sizes alone."""
    known: set[Value] = set()
    for op in block:
        if op.name in ("tfl.rank", "tfl.shape") or (not op.regions and known >= set(op.operands)):
            known.update(x for x in op.results if op.info.pure)
    return known


def _computed_late(tf: TflBuilder, value: Value) -> Value:
    """IF gives a branch's outputs their memory only after that, and so loses what they held.

    No reshape will do, since it is computed as early as its operand.
    """
    if BUILTINS["tfl.select_v2"].objection([value] * 3, [value.tensor_type]):
        return value
    return tf.tfl("select_v2", tf.const(True), value, value, like=value)


def _own_tensors(
    tf: TflBuilder, block: Block, outputs: Sequence[Value], is_loop_body: bool
) -> list[Value]:
    """LiteRT moves a subgraph's outputs in place, so each must be a tensor that is nothing else."""
    found: list[Value] = []
    for index, value in enumerate(outputs):
        is_unchanged = is_loop_body and value is block.arguments[index]
        is_own = value.op is not None and not value.op.info.constant and value not in found
        found.append(value if is_unchanged or is_own else copy_of(tf, value))
    return found
