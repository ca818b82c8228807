"""Fewer branches in a cluster mean fewer predicates to send to its host."""

from __future__ import annotations

from tflower.analysis.nesting import ops_named
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf import IF
from tflower.dialects.tf_device import CLUSTER
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import Builder
from tflower.passes.device_regions import dependences, move_before
from tflower.passes.outline import substitute
from tflower.passes.signatures import forget_positions
from tflower.tfcompat.bridge.markers import is_marked_for_host


@named_pass("tf-merge-control-flow")
def merge_branches(module: Op) -> None:
    """Merge the IfRegion ops of a cluster that have one predicate, where their order allows."""
    for cluster in ops_named(module, CLUSTER):
        groups: dict[tuple[object, ...], list[Op]] = {}
        for op in ops_named(cluster, IF):
            groups.setdefault((op.block, op.operands[0], is_marked_for_host(op)), []).append(op)
        for first, *others in groups.values():
            for second in others:
                is_free = _clear_between(first, second, SideEffects(module))
                first = _merged(first, second) if is_free else second


def _clear_between(first: Op, second: Op, effects: SideEffects) -> bool:
    """Moves what waits for `first` to after `second`, unless `second` in turn waits for that."""
    assert first.block is not None
    if first.block is not second.block:
        return False
    followers: dict[Op, None] = {}
    for op, earlier in dependences(first.block, effects).items():
        if op is second:
            if any(other in followers for other in earlier):
                return False
            break
        if any(other is first or other in followers for other in earlier):
            followers[op] = None
    assert second.next is not None
    move_before(followers, second.next)
    return True


def _merged(first: Op, second: Op) -> Op:
    """It stands where `second` did, and has the results that are still used."""
    for early, late in zip(first.blocks, second.blocks, strict=True):
        substitute(late, dict(zip(first.results, early.terminator.operands, strict=True)))
    kept: list[Value] = [x for x in (*first.results, *second.results) if x.uses]
    for early, late in zip(first.blocks, second.blocks, strict=True):
        ends = {first: early.terminator, second: late.terminator}
        yielded = [ends[x.op].operands[x.index] for x in kept if x.op]
        move_before(list(late)[:-1], early.terminator)
        early.terminator.set_operands(yielded)
    attrs = first.attrs | {
        "is_stateless": all(x.attrs.get("is_stateless") for x in (first, second))
    }
    merged = Builder.preceding(second).create(
        IF, first.operands, [x.type for x in kept], attrs, first.take_regions()
    )
    forget_positions(merged)
    for old, new in zip(kept, merged.results, strict=True):
        old.replace_uses(new)
    second.erase()
    first.erase()
    return merged
