"""How the tf_device ops run. Clusters, launches and their calls need nothing: they run in place."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tflower.dialects.tf_device import CLUSTER, LAUNCH, PARALLEL_EXECUTE, REPLICATE, replica_inputs
from tflower.ir import types
from tflower.ir.core import Op, Value, captured_values
from tflower.ir.types import TensorType
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.registry import Scope, nested_kernel, simplification
from tflower.ops.xla.collectives import run_replicas
from tflower.ops.xla.launches import run_together


@nested_kernel(REPLICATE)
def replicate(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    body, groups = scope.runner(op.body, captured_values(op)), replica_inputs(op)

    def run(*arguments: Any) -> list[Any]:
        given = dict(zip(op.operands, arguments, strict=False))
        captured = arguments[len(op.operands) :]
        replicas = run_replicas(
            op.attrs["n"],
            lambda i: body([*(given[group[i % len(group)]] for group in groups), *captured]),
        )
        return [value for values in zip(*replicas, strict=True) for value in values]

    return run


@nested_kernel(PARALLEL_EXECUTE)
def parallel_execute(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    regions = [scope.runner(region.blocks[0], captured_values(op)) for region in op.regions]

    def run(*captured: Any) -> list[Any]:
        results = run_together([partial(region, captured) for region in regions])
        return [value for values in results for value in values]

    return run


@simplification(LAUNCH)
def drop_empty_launch(tf: TfBuilder, op: Op) -> Outcome:
    return op.body.terminator.operands if op.body.first is op.body.last else NO_MATCH


@simplification(CLUSTER)
def pass_strings_around(tf: TfBuilder, op: Op) -> Outcome:
    """XLA has no strings, so one that a cluster only hands back must bypass it."""

    def bypasses(value: Value, result: Value) -> bool:
        is_string = isinstance(value.type, TensorType) and value.dtype is types.string
        is_stored = any(user.name == "tf.AssignVariableOp" for user in result.users)
        return is_string and value.parent_block is not op.body and not is_stored

    returned = list(op.body.terminator.operands)
    kept = [x.index for x in op.results if not bypasses(returned[x.index], x)]
    if len(kept) == len(returned):
        return NO_MATCH
    op.body.terminator.set_operands(returned[index] for index in kept)
    new = tf.create(CLUSTER, (), [op.results[i].type for i in kept], op.attrs, op.take_regions())
    computed = dict(zip(kept, new.results, strict=True))
    return [computed.get(index, value) for index, value in enumerate(returned)]
