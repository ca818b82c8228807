"""Finds the training step that has embedding ops, and the loop that repeats it."""

from __future__ import annotations

from dataclasses import dataclass

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.nesting import enclosing
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Op
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import FUNCTION
from tflower.tfcompat.bridge.markers import COMPILATION_RESULT, METADATA, REPLICATION_INFO

TAG = "_embedding_pipelining"
COMPILATION_STATUS = "_tpu_compilation_status"
_FORWARD, _BACKWARD = ("forward", "forward_sequential"), ("backward", "backward_sequential")


@dataclass
class Step:
    function: Op
    forward: list[Op]
    backward: list[Op]
    """The tagged ops only."""
    metadata: Op
    compilation: Op | None


def tagged_ops(module: Op) -> list[Op]:
    ops = [op for op in module.walk() if TAG in op.attrs]
    for op in (op for op in ops if op.attrs[TAG] not in (*_FORWARD, *_BACKWARD)):
        raise op_error(op, f"embedding op has unknown {TAG} attribute value {op.attrs[TAG]}.")
    return ops


def find_step(tagged: list[Op]) -> Step:
    """Takes the tags off."""
    forward = [op for op in tagged if op.attrs[TAG] in _FORWARD]
    backward = [op for op in tagged if op.attrs[TAG] in _BACKWARD]
    if not forward:
        raise op_error(backward[0], "embedding backwards pass op with no forwards pass ops.")
    function, group = enclosing(forward[0], FUNCTION), forward[0].attrs.get(REPLICATION_INFO)
    for op in tagged:
        if op.block is not forward[0].block:
            raise op_error(op, "is not in the block of the other embedding ops")
        if op.attrs.get(REPLICATION_INFO) != group:
            own = op.attrs.get(REPLICATION_INFO)
            raise op_error(op, f"is in the cluster '{own}', but other embedding ops in '{group}'")
    if function is None or forward[0].parent is not function or function.regions[0].blocks[1:]:
        raise op_error(forward[0], "must be directly in a function of one block to be pipelined")
    metadata = _sole(function, METADATA, REPLICATION_INFO, group)
    if metadata is None:
        raise op_error(function, f"number of {METADATA} in loop body is not 1")
    compilation = _sole(function, COMPILATION_RESULT, COMPILATION_STATUS, group)
    if compilation and any(result.uses for result in compilation.results):
        raise op_error(compilation, "is used, but the step will be compiled in several parts")
    for op in tagged:
        del op.attrs[TAG]
    return Step(function, forward, backward, metadata, compilation)


def _sole(function: Op, name: str, attribute: str, group: object) -> Op | None:
    found = [op for op in function.body if op.name == name]
    if len(found) > 1:
        raise op_error(function, f"number of {name} in loop body is not 1")
    for op in (op for op in found if op.attrs.get(attribute) != group):
        own = op.attrs.get(attribute)
        raise op_error(op, f'is not part of the replication region "{group}" vs "{own}"')
    return found[0] if found else None


def find_loop(module: Op, step: Step) -> Op | None:
    """The While whose body the step is. Nothing else may use the step."""
    users, name = CallGraph(module).users(step.function), step.function.attrs["sym_name"]
    for user in users:
        if user.name != "tf.While" or user.attrs["body"] != SymbolRef(name):
            raise op_error(user, "non while use of function.")
    if len(users) > 1:
        raise op_error(users[1], "multiple users of function.")
    return users[0] if users else None
