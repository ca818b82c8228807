"""Gives each subgraph a twin for every other device that could run it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tflower.devices.partition import marks
from tflower.devices.partition.devices import Device, chosen, tensorflows
from tflower.devices.partition.transform import compute_in_float, transform
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.symbols import functions
from tflower.passes.outline import Outliner


@named_pass("tfl-get-alternative-subgraph")
def get_alternatives(module: Op, *, device_specs: tuple[str, ...] = ()) -> None:
    """Copy each function that has a device for the other devices, and in float if quantized."""
    if not device_specs:
        raise error("bad-option", "no device specs specified", module.location)
    known = tensorflows()
    add_alternatives(module, chosen(device_specs, known), known, is_exact=False, lowers=False)


def add_alternatives(
    module: Op, devices: Sequence[Device], known: Mapping[str, Device], **options: bool
) -> None:
    """`options` are those of `transform`. With `is_exact`, nothing quantized becomes float."""
    outliner = Outliner(module)
    subgraphs = [function for function in functions(module) if marks.DEVICE in function.attrs]
    refuse_ops(
        (function, "has a device, but no inference type or no interface name")
        for function in subgraphs
        if not (marks.target_of(function) and marks.INTERFACE in function.attrs)
    )
    for function in subgraphs:
        for device, target in _other_targets(function, devices, options["is_exact"]):
            twin = outliner.copy(function, target.function_name(function.attrs[marks.INTERFACE]))
            if target.inference_type != function.attrs[marks.INFERENCE_TYPE]:
                compute_in_float(twin)
            transform(twin, device, **options)
            if any(map(device.objection, marks.placed_ops(twin))):
                twin.erase()
            else:
                _mark(twin, target)
        # Only now, so that one device's forms are not passed on to the others.
        if own := known.get(marks.device_of(function)):
            transform(function, own, **options)


def _other_targets(
    function: Op, devices: Sequence[Device], is_exact: bool
) -> Iterator[tuple[Device, marks.Target]]:
    own = marks.target_of(function)
    assert own is not None
    kinds = dict.fromkeys([own.inference_type, *([] if is_exact else [marks.FLOAT])])
    is_filtered = any(marks.SKIP in op.attrs for op in marks.placed_ops(function))
    for device in () if is_filtered else devices:
        for target in (marks.Target(device.name, kind) for kind in kinds):
            if target != own:
                yield device, target


def _mark(function: Op, target: marks.Target) -> None:
    for op in (function, *marks.placed_ops(function)):
        op.attrs |= target.attrs
