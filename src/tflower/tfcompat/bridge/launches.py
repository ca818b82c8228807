"""Between an op's `device` attribute and a tf_device.launch around it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from tflower.analysis.callees import partitioned_call_attrs
from tflower.analysis.nesting import innermost_first, ops_named
from tflower.analysis.ordering import in_order
from tflower.analysis.side_effects import SideEffects
from tflower.dialects.tf_device import LAUNCH, LAUNCH_FUNC
from tflower.dialects.tf_executor import ISLAND
from tflower.ir.core import Block, Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import replace_op
from tflower.ir.symbols import FUNCTION
from tflower.passes.casts import dialect_of
from tflower.passes.device_regions import dependences, move_before, unwrap
from tflower.passes.outline import wrap
from tflower.tfcompat.bridge.markers import device_of
from tflower.tfcompat.bridge.wrappers import wrap_one
from tflower.tfcompat.passes.executor.one_op_islands import PARALLEL_IDS, split_without_edges

_Waits: TypeAlias = dict[str, int]
"""For each device, the number of the last of its launches that must finish first."""


@named_pass("tf-device-attribute-to-launch")
def wrap_placed_ops(module: Op) -> None:
    """Wrap each tf op that has a device in a launch on that device."""
    for op in module.walk():
        if dialect_of(op) == "tf" and device_of(op) and not op.info.terminator:
            wrap_one(op, LAUNCH, {"device": op.attrs.pop("device")})


@named_pass("tf-launch-to-device-attribute")
def unwrap_launches(module: Op, *, legacy_graph_export: bool = True) -> None:
    """Replace each launch with its ops, and give them its device.

    Without `legacy_graph_export`, each op of an island then gets an island of its own.
    """
    for launch in (op for op in innermost_first(module) if op.name == LAUNCH):
        device = launch.attrs["device"]
        for op in (op for op in launch.walk() if dialect_of(op) == "tf"):
            if not isinstance(own := op.attrs.get("device", ""), str):
                raise op_error(launch, f"inner op has bad 'device' attribute, got {own}")
            if own not in ("", device):
                found = f"got '{own}' but expected '{device}'"
                raise op_error(launch, f"inner op has conflicting 'device' attribute, {found}")
            op.attrs |= {"device": device} | launch.pick(PARALLEL_IDS)
        unwrap(launch)
    if not legacy_graph_export:
        split_without_edges(module)


@named_pass("tf-device-convert-launch-func-to-tf-call")
def launch_funcs_to_calls(module: Op) -> None:
    """Replace each launch_func with a tf.PartitionedCall on its device."""
    for op in ops_named(module, LAUNCH_FUNC):
        attrs = partitioned_call_attrs(op.attrs["func"].name) | op.pick("device")
        replace_op(op, "tf.PartitionedCall", op.operands, attrs)


@named_pass("tf-device-cluster-formation")
def form_launches(module: Op) -> None:
    """Gather the ops that have the same device into as few launches as their order allows."""
    effects = SideEffects(module)
    owners = ops_named(module, FUNCTION, ISLAND)
    blocks = [block for op in owners for block in op.regions[0].blocks]
    for block, earlier in [(block, dependences(block, effects)) for block in blocks]:
        for group in _arranged(block, _grouped(earlier), earlier):
            if device := device_of(group[0]):
                for op in group:
                    if op.name not in (LAUNCH, LAUNCH_FUNC):
                        del op.attrs["device"]
                wrap(group, LAUNCH, {"device": device})


@dataclass
class _Launch:
    ops: list[Op] = field(default_factory=list)
    waits: _Waits = field(default_factory=dict)


def _grouped(earlier: dict[Op, list[Op]]) -> list[list[Op]]:
    """An op joins its device's last launch, unless it waits for that launch by way of other ops."""
    launches: dict[str, list[_Launch]] = defaultdict(list)
    waits: dict[Op, _Waits] = {}
    groups = []
    for op, predecessors in earlier.items():
        if not (device := device_of(op)):
            waits[op] = _latest(waits[other] for other in predecessors)
            groups.append([op])
            continue
        own = launches[device]
        needs = _latest(waits[other] for other in predecessors if device_of(other) != device)
        if not own or _closure(needs, launches).get(device) == len(own) - 1:
            own.append(_Launch(waits=own[-1].waits if own else {}))
            groups.append(own[-1].ops)
        own[-1].ops.append(op)
        own[-1].waits = _latest([own[-1].waits, needs])
        waits[op] = {device: len(own) - 1}
    return groups


def _latest(many: Iterable[_Waits]) -> _Waits:
    latest: _Waits = {}
    for waits in many:
        for device, number in waits.items():
            latest[device] = max(number, latest.get(device, number))
    return latest


def _closure(waits: _Waits, launches: dict[str, list[_Launch]]) -> _Waits:
    """With all that those launches wait for, which grows as ops join them."""
    while True:
        grown = _latest([waits, *(launches[name][number].waits for name, number in waits.items())])
        if grown == waits:
            return waits
        waits = grown


def _arranged(block: Block, groups: list[list[Op]], earlier: dict[Op, list[Op]]) -> list[list[Op]]:
    """Moves each group to where its last op is, or else to just after what it waits for."""
    by_last = {group[-1]: group for group in groups}
    last_of = {op: last for last, group in by_last.items() for op in group}
    needs = {
        last: {last_of[other] for op in by_last[last] for other in earlier[op]} - {last}
        for last in earlier
        if last in by_last
    }
    ordered = [by_last[last] for last in in_order(needs)]
    move_before((op for group in ordered for op in group), block.terminator)
    return ordered
