"""Gives each op the first device that can run it."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.devices.partition import marks
from tflower.devices.partition.devices import Device, chosen, tensorflows
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions


def annotate(op: Op, devices: Sequence[Device]) -> None:
    device = next(device for device in devices if device.objection(op) is None)
    op.attrs |= marks.Target(device.name, marks.inference_type(op)).attrs


@named_pass("tfl-target-annotation")
def annotate_targets(module: Op, *, device_specs: tuple[str, ...] = ()) -> None:
    """Mark each tfl op with the first of the devices that can run it, or else with the CPU."""
    devices = chosen(device_specs, tensorflows())
    for op in (op for function in functions(module) for op in marks.placed_ops(function)):
        if marks.SKIP not in op.attrs:
            annotate(op, devices)
