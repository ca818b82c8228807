"""Gathers ops into tf_device.cluster and tf_device.launch ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tflower.analysis.nesting import holder_in, outermost
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf_device import CLUSTER, DEVICE_RETURN
from tflower.dialects.tf_executor import feeders
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region
from tflower.ir.diagnostics import Error
from tflower.ir.op_errors import op_problem
from tflower.passes.outline import escaping_results, sink_constants


def form_clusters(block: Block, accepts: Callable[[Op], bool]) -> list[Op]:
    """Wraps the block's accepted ops in as few tf_device.cluster ops as their order allows.

    Ops take turns in stages: the host's, a cluster's, the host's again. Each op goes in the first
    stage of its kind that follows all it depends on, so there are as many clusters as some one
    path has runs of accepted ops. An accepted constant is copied into each cluster that uses it.
    """
    stage_of: dict[Op, int] = {}
    constants = {op for op in block if op.info.constant and accepts(op)}
    for op, earlier in dependences(block, SideEffects(outermost(block.terminator))).items():
        stage = max((stage_of[other] for other in earlier), default=0)
        is_accepted = not op.info.constant and accepts(op)
        stage_of[op] = stage if stage % 2 == is_accepted else stage + 1
    stages: list[list[Op]] = [[] for _ in range(max(stage_of.values(), default=0) + 1)]
    for op, stage in stage_of.items():
        stages[stage].append(op)
    move_before((op for ops in stages for op in ops), block.terminator)
    clusters = [wrap(ops, CLUSTER) for ops in stages[1::2]]
    for cluster in clusters:
        sink_constants(cluster.body, constants.__contains__)
    return clusters


def dependences(block: Block, effects: SideEffects) -> dict[Op, list[Op]]:
    """For each op but the terminator, in order, ops of the block that must stay before it."""
    ops = list(block)[:-1]
    ordered = effects.predecessors(ops)
    return {op: feeders(op) + ordered.get(op, []) for op in ops}


def move_before(ops: Iterable[Op], anchor: Op) -> None:
    assert anchor.block is not None
    for op in list(ops):
        anchor.block.insert(op.detach(), anchor)


def wrap(
    ops: Sequence[Op], name: str, attrs: Attributes | None = None, before: Op | None = None
) -> Op:
    """Moves ops into a new cluster or launch, which returns whatever other ops use of them.

    It stands ahead of `before`, or else where the last of the ops was. The caller sees to it
    that the users come after that place.
    """
    body, anchor = Block(), before or ops[-1].next
    assert anchor is not None and anchor.block is not None
    escaping = escaping_results(ops)
    for op in ops:
        body.insert(op.detach())
    location = ops[-1].location if ops else anchor.location
    body.insert(Op(DEVICE_RETURN, escaping, location=location))
    wrapper = Op(name, (), [x.type for x in escaping], attrs, [Region(body)], location)
    for inner, outer in zip(escaping, wrapper.results, strict=True):
        outer.origin = inner.origin
        inner.replace_uses(outer, lambda user: holder_in(body, user) is None)
    return anchor.block.insert(wrapper, anchor)


def unwrap(wrapper: Op) -> None:
    """Replaces a cluster or launch with its ops."""
    if len(wrapper.results) != len(wrapper.body.terminator.operands):
        raise Error(op_problem(wrapper, "does not have the results that its body returns"))
    move_before(list(wrapper.body)[:-1], wrapper)
    wrapper.replace_with(list(wrapper.body.terminator.operands))
