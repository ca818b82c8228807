"""Spreads the device of each resource to the arguments and identities that carry its handle."""

from __future__ import annotations

from collections.abc import Hashable

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import defined_callees, passed_operands
from tflower.analysis.resource_aliases import ANY_RESOURCE, ResourceAliases, is_resource
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import argument_attrs
from tflower.passes.signatures import set_argument_attr
from tflower.tfcompat.bridge.markers import device_of

_DEVICE = "tf.device"
_CONFLICT = "Conflicting device assignment for resource"


@named_pass("tf-resource-device-inference")
def infer_resource_devices(module: Op) -> None:
    """Give each resource's device to the identities and the callees' arguments that carry it."""
    graph, aliases = CallGraph(module), ResourceAliases(module)
    for function in (f for f in reversed(graph.bottom_up()) if f.regions[0].blocks):
        devices = _Devices(aliases)
        for argument, attrs in zip(function.body.arguments, argument_attrs(function), strict=True):
            if is_resource(argument):
                devices.learn(argument, attrs.get(_DEVICE, ""), function)
        for op in function.walk():
            if op.name == "tf.VarHandleOp":
                devices.learn(op.result, device_of(op), op)
            elif op.name == "tf.Identity" and not device_of(op) and devices.of(op.result):
                op.attrs["device"] = devices.of(op.result)
            for callee in defined_callees(op, graph.symbols) or ():
                _pass_on(op, callee, devices)


class _Devices:
    def __init__(self, aliases: ResourceAliases) -> None:
        self._aliases = aliases
        self._known: dict[Hashable, str] = {}

    def learn(self, handle: Value, device: str, source: Op) -> None:
        for resource in self._aliases.resources(handle) - {ANY_RESOURCE} if device else ():
            if self._known.setdefault(resource, device) != device:
                raise op_error(source, _CONFLICT)

    def of(self, value: Value) -> str:
        """Empty unless all the resources that it may be are on one device."""
        resources = self._aliases.resources(value) if is_resource(value) else ()
        found = {self._known.get(resource, "") for resource in resources}
        return found.pop() if len(found) == 1 else ""


def _pass_on(call: Op, callee: Op, devices: _Devices) -> None:
    for index, operand in enumerate(passed_operands(call)):
        if device := devices.of(operand):
            if argument_attrs(callee)[index].get(_DEVICE, "") not in ("", device):
                raise op_error(call, _CONFLICT)
            set_argument_attr(callee, index, _DEVICE, device)
