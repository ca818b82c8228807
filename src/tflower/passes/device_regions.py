"""Gathers ops into tf_device.cluster and tf_device.launch ops."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from tflower.analysis.nesting import outermost
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf_device import CLUSTER
from tflower.dialects.tf_executor import feeders
from tflower.ir.core import Block, Op
from tflower.ir.op_errors import op_error
from tflower.passes.outline import sink_constants, wrap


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


def dependences(
    block: Block, effects: SideEffects, unordered: Collection[str] = ()
) -> dict[Op, list[Op]]:
    """For each op but the terminator, in order, ops of the block that must stay before it.

    The effects of the ops named in `unordered` do not count.
    """
    ops = list(block)[:-1]
    ordered = effects.predecessors(op for op in ops if op.name not in unordered)
    return {op: feeders(op) + ordered.get(op, []) for op in ops}


def move_before(ops: Iterable[Op], anchor: Op) -> None:
    assert anchor.block is not None
    for op in list(ops):
        anchor.block.insert(op.detach(), anchor)


def unwrap(wrapper: Op) -> None:
    """Replaces a cluster or launch with its ops."""
    if len(wrapper.results) != len(wrapper.body.terminator.operands):
        raise op_error(wrapper, "does not have the results that its body returns")
    move_before(list(wrapper.body)[:-1], wrapper)
    wrapper.replace_with(list(wrapper.body.terminator.operands))
