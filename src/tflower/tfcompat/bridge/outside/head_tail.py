"""Moves host ops that can run wholly before or after a cluster out of it, which saves transfers."""

from __future__ import annotations

from collections import defaultdict

from tflower.analysis.nesting import holder_in, ops_named
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf_device import CLUSTER, LAUNCH
from tflower.dialects.tf_executor import inputs_of
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.passes.device_regions import dependences, move_before
from tflower.passes.outline import wrap
from tflower.tfcompat.bridge.embedding_engine import ENQUEUES, RECEIVE, SEND
from tflower.tfcompat.bridge.hosts import devices_of, hosts_of
from tflower.tfcompat.bridge.markers import (
    MAP_OUTSIDE_COMPILATION,
    OUTSIDE_COMPILATION,
    is_marked_for_host,
)
from tflower.tfcompat.bridge.wrappers import set_results

_EMBEDDING_OPS = {*ENQUEUES, RECEIVE, SEND}


@named_pass("tf-extract-head-tail-outside-compilation")
def extract_head_and_tail(module: Op) -> None:
    """Move the marked ops at each end of a cluster into a launch before or after it."""
    devices, effects = devices_of(module), SideEffects(module)
    ends = [(op, *_ends(op, effects)) for op in ops_named(module, CLUSTER)]
    for cluster, head, tail in (found for found in ends if found[1] or found[2]):
        host = hosts_of(cluster, devices)[0]
        for op in head + tail:
            del op.attrs[OUTSIDE_COMPILATION]
        if head:
            wrap(head, LAUNCH, {"device": host}, before=cluster)
        _extract_tail(cluster, tail, host)


def _ends(cluster: Op, effects: SideEffects) -> tuple[list[Op], list[Op]]:
    """The marked ops that wait for no other kind, and those that no other kind waits for."""
    # The embedding engine keeps its own order.
    earlier = dependences(cluster.body, effects, unordered=_EMBEDDING_OPS)
    later: dict[Op, list[Op]] = defaultdict(list)
    for op, others in earlier.items():
        for other in others:
            later[other].append(op)
    movable = [
        op for op in earlier if is_marked_for_host(op) and MAP_OUTSIDE_COMPILATION not in op.attrs
    ]
    head = _closed(movable, earlier)
    rest = [op for op in reversed(movable) if op not in head]
    return list(head), list(reversed(_closed(rest, later)))


def _closed(candidates: list[Op], neighbours: dict[Op, list[Op]]) -> dict[Op, None]:
    taken: dict[Op, None] = {}
    for op in candidates:
        if all(other in taken for other in neighbours[op]):
            taken[op] = None
    return taken


def _extract_tail(cluster: Op, tail: list[Op], host: str) -> None:
    """Afterwards the cluster returns only what it computes, including what the tail needs."""
    body, following = cluster.body, cluster.next
    assert following is not None
    returned = list(body.terminator.operands)
    for result, value in zip(cluster.results, returned, strict=True):
        result.replace_uses(value)
    needed = returned + [value for op in reversed(tail) for value in inputs_of(op)]
    move_before(tail, following)
    set_results(cluster, [value for value in dict.fromkeys(needed) if value.parent_block is body])
    for value, result in zip(body.terminator.operands, cluster.results, strict=True):
        value.replace_uses(result, lambda user: holder_in(body, user) is None)
    if tail:
        wrap(tail, LAUNCH, {"device": host})
