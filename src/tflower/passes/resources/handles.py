"""Makes each use of a resource name its handle directly, not a copy that some op passed on."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial

from tflower.analysis.callees import PARTITIONED_CALLS, passed_operands
from tflower.analysis.resource_aliases import BRANCHING, is_resource, resource_name
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_device import CLUSTER
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import FUNCTION, update_type
from tflower.passes.resources.accesses import ASSIGN
from tflower.passes.resources.callees import Callees
from tflower.passes.signatures import drop_arguments, drop_operands, drop_results, replace_loosely


def forward_handles(callees: Callees, block: Block) -> None:
    """In the block, its regions and its callees. Also removes every Identity."""
    visit = partial(forward_handles, callees)
    for op in block:
        for inner in op.blocks:
            visit(inner)
        if op.name in ("tf.Identity", "tf.IdentityN", "tf.Cast"):
            _bypass(op)
        elif op.name in (*BRANCHING, CLUSTER):
            forward_captures(op)
        elif op.name == WHILE:
            _capture_carried(op)
        elif callees.of(op):
            _merge_equal_arguments(callees, op)
            _forward_operands(callees, op, callees.enter(op, forward_handles, visit))
    if block.parent is not None and block.parent.name == FUNCTION and block.parent.body is block:
        update_type(block.parent)


def forward_captures(op: Op) -> None:
    """Of a conditional or a cluster: the results that are handles from outside."""
    ends, forwarded = [block.terminator for block in op.blocks], []
    for result in filter(is_resource, op.results):
        handle, *others = dict.fromkeys(end.operands[result.index] for end in ends)
        if others:
            why = "not tied to the same capture across all regions"
            raise _refusal(op, f"Result #{result.index} {why}")
        if handle.parent_block is not op.body:
            result.replace_uses(handle)
            forwarded.append(result.index)
    for end in ends:
        drop_operands(end, forwarded)
    drop_results(op, forwarded)


def _refusal(op: Op, message: str) -> Error:
    return op_error(op, message, "unliftable-resource")


def _bypass(op: Op) -> None:
    if all(map(is_resource, op.results)):
        op.replace_with(op.operands)
    elif op.name != "tf.Cast":
        for result in filter(is_resource, op.results):
            result.replace_uses(op.operands[result.index])
        replace_loosely(op, list(op.operands))


def _require_reading_condition(loop: Op, condition: Block) -> None:
    if any(op.name == ASSIGN for op in condition.walk()):
        raise _refusal(loop, "found resource write in loop condition.")


def _capture_carried(loop: Op) -> None:
    condition, body = loop.blocks
    _require_reading_condition(loop, condition)
    indices = [result.index for result in loop.results if is_resource(result)]
    for index in indices:
        handle = loop.operands[index]
        if body.terminator.operands[index] not in (body.arguments[index], handle):
            raise _refusal(loop, f"Result #{index} is not tied to arg #{index} of the body")
        for values in (condition.arguments, body.arguments, loop.results):
            values[index].replace_uses(handle)
    if len(condition.terminator.operands) > 1:
        drop_operands(condition.terminator, [index + 1 for index in indices])
    drop_operands(body.terminator, indices)
    drop_operands(loop, indices)
    drop_results(loop, indices)
    for block in (condition, body):
        drop_arguments(block, indices)


def _merge_equal_arguments(callees: Callees, op: Op) -> None:
    """Lifting takes a function's arguments to be distinct, so a copy uses one of each equal set."""
    firsts: dict[Hashable, int] = {}
    repeats = {
        index: first
        for index, handle in enumerate(passed_operands(op))
        if is_resource(handle)
        and (first := firsts.setdefault(resource_name(handle), index)) < index
    }
    if not repeats:
        return
    copies = [callees.copy(function, "_merged", visited=False) for function in callees.of(op)]
    callees.retarget(op, copies)
    for body in (copy.body for copy in copies):
        for index, first in repeats.items():
            body.arguments[index].replace_uses(body.arguments[first])


def _forward_operands(callees: Callees, op: Op, functions: Sequence[Op]) -> None:
    if op.name == "tf.While":
        _require_reading_condition(op, functions[0].body)
        functions = functions[1:]
    if any(len(f.body.terminator.operands) != len(op.results) for f in functions):
        raise _refusal(op, "does not have the results that its functions return")
    handles = [result for result in op.results if is_resource(result)]
    for result in handles:
        if (index := _tied_argument(op, result, functions)) is not None:
            result.replace_uses(passed_operands(op)[index])
    if handles and op.name in ("tf.If", "tf.Case"):
        indices = [result.index for result in handles]
        for function in callees.own(op):
            drop_operands(function.body.terminator, indices)
        drop_results(op, indices)
    elif op.name == "tf.While":
        body = functions[0].body
        for result in handles:
            body.terminator.set_operand(result.index, body.arguments[result.index])
        update_type(functions[0])


def _tied_argument(op: Op, result: Value, functions: Sequence[Op]) -> int | None:
    """The position of the argument that every function returns as this result."""
    indices = set()
    for function in functions:
        returned = function.body.terminator.operands[result.index]
        if returned.block is function.body:
            indices.add(returned.index)
        elif op.name in PARTITIONED_CALLS:
            why = "resource return value does not alias an input."
            raise _refusal(function, f"unsupported function call: {why}")
        elif op.info.callee:
            return None
        else:
            branch = f"for branch @{function.attrs['sym_name']}"
            raise _refusal(op, f"result #{result.index} not tied to function argument {branch}")
    index, *others = indices
    if others:
        why = "is not tied to the same argument across all branches"
        raise _refusal(op, f"result #{result.index} {why}")
    if (
        op.name == "tf.While"
        and len({resource_name(op.operands[i]) for i in (index, result.index)}) > 1
    ):
        raise _refusal(op, f"Result #{result.index} is tied to argument #{index}")
    return index
