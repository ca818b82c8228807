"""Gathers the ops of each `_replication_info` into a cluster, and replicates it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tflower.analysis.nesting import ops_named, outermost
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.op_defs import attribute
from tflower.dialects.tf import CONST
from tflower.dialects.tf_device import CLUSTER
from tflower.ir.core import Block, Op
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import functions
from tflower.ir.verifier import verify
from tflower.passes.device_regions import dependences, move_before
from tflower.passes.outline import wrap
from tflower.tfcompat.bridge.compile_attributes import forget_placement, require_valid_markers
from tflower.tfcompat.bridge.markers import (
    COMPILE_DEVICE_TYPE,
    METADATA,
    REPLICATED_INPUT,
    REPLICATED_OUTPUT,
    REPLICATION_INFO,
)
from tflower.tfcompat.bridge.replication import replicate_cluster


@named_pass("tf-tpu-cluster-formation")
def form_tpu_clusters(module: Op, *, strict_clusters: bool = False) -> list[Diagnostic]:
    """Gather the ops of each TPUReplicateMetadata into a cluster, and replicate it.

    With `strict_clusters`, an effect that cannot keep its place is an error and not a warning.
    """
    # Constants are merged freely, so their marks mean nothing. They are sunk back in later.
    for constant in ops_named(module, CONST):
        constant.attrs = constant.pick("value")
    warnings: list[Diagnostic] = []
    for function in functions(module):
        if len(function.regions[0].blocks) != 1:
            raise op_error(function, "Expecting a single block function")
        warnings += _form_in(function.body, strict_clusters)
        _remove_replication_ops(function)
    warnings = [replace(warning, severity="warning") for warning in warnings]
    if warnings:
        _require_values_in_order(module, warnings)
    return warnings


def _require_values_in_order(module: Op, warnings: list[Diagnostic]) -> None:
    """An op that stays before a cluster may need one of its results. The warnings say why."""
    try:
        verify(module)
    except Error as failure:
        raise Error(*warnings, *failure.diagnostics) from None


def _form_in(block: Block, is_strict: bool) -> Iterator[Diagnostic]:
    if not (metadata := _take_metadata(block)):
        for inner in [x for op in block for x in op.blocks]:
            yield from _form_in(inner, is_strict)
        return
    for name, ops in _members(block).items():
        if name not in metadata:
            assert block.parent is not None
            wanted = f"TPUReplicateMetadata for associated '{REPLICATION_INFO}' attribute '{name}'"
            yield problem("invalid-ir", f"{wanted} is missing", block.parent.location)
            continue
        followers, misplaced = _ops_between(block, ops)
        if misplaced and is_strict:
            raise Error(*misplaced)
        yield from misplaced
        attrs = metadata[name].attrs
        cluster = wrap(
            ops, CLUSTER, {k: attrs[k] for k in attrs if k not in ("name", "num_replicas")}
        )
        assert cluster.next is not None
        move_before(followers, cluster.next)
        for op in cluster.body.walk():
            forget_placement(op)
        if not isinstance(count := attrs.get("num_replicas"), int) or count < 1:
            raise op_error(cluster, "requires 'num_replicas' int attribute to be at least 1")
        replicate_cluster(cluster, count, attribute(metadata[name], "num_cores_per_replica"))


def _take_metadata(block: Block) -> dict[str, Op]:
    found: dict[str, Op] = {}
    for op in (op for op in block if op.name == METADATA):
        if not (isinstance(name := op.attrs.get(REPLICATION_INFO), str) and name):
            raise op_error(op, f"requires '{REPLICATION_INFO}' string attribute")
        if found.setdefault(name, op) is not op:
            same = f"the same '{REPLICATION_INFO}' attribute '{name}'"
            raise op_error(op, f"multiple TPUReplicateMetadata ops with {same} found")
        op.erase()
    return found


def _members(block: Block) -> dict[str, list[Op]]:
    require_valid_markers(list(block))
    kinds = sorted({kind for op in block if (kind := op.attrs.get(COMPILE_DEVICE_TYPE))})
    if len(kinds) > 1:
        values = f"'{COMPILE_DEVICE_TYPE}' attribute values ({','.join(kinds)})"
        assert block.parent is not None
        raise op_error(
            block.parent, f"found different {values} in same block which is not supported"
        )
    members = defaultdict(list)
    for op in block:
        if op.attrs.get(COMPILE_DEVICE_TYPE) == "TPU":
            members[op.attrs[REPLICATION_INFO]].append(op)
    return members


def _ops_between(block: Block, members: list[Op]) -> tuple[list[Op], list[Diagnostic]]:
    """Of the other ops among the members, those that must follow the cluster.

    One that must also precede it stays before, which is a problem with the order of effects.
    """
    earlier = dependences(block, SideEffects(outermost(members[0])))
    ops, inside = list(earlier), set(members)
    span = ops[ops.index(members[0]) : ops.index(members[-1]) + 1]
    awaited = set(members)
    for op in reversed(span):
        awaited.update(earlier[op] if op in awaited else ())
    waiting, followers, misplaced = set(members), [], []
    for op in (op for op in span if op not in inside):
        if (cause := next((other for other in earlier[op] if other in waiting), None)) is None:
            continue
        if op not in awaited:
            waiting.add(op)
            followers.append(op)
            continue
        order = f"{op.name} must follow {cause.name} in the cluster, and precede another op there"
        message = f"Op has cyclic dependency with a compilation cluster: {order}"
        misplaced.append(problem("invalid-ir", message, op.location, op=op.name))
    return followers, misplaced


def _remove_replication_ops(function: Op) -> None:
    for op in reversed(ops_named(function, REPLICATED_INPUT, REPLICATED_OUTPUT)):
        if len(op.operands) == len(op.results) == 1:
            op.result.replace_uses(op.operands[0])
        for user in (user for result in op.results for user in result.users):
            raise op_error(op, f"is used by {user.name}, which is in no replicated cluster")
        op.erase()
