"""Where nodes run, and which devices one cluster may span."""

from __future__ import annotations

import functools
from typing import NamedTuple

from tflower.dialects.device_names import DeviceName
from tflower.dialects.kernel_facts import facts
from tflower.tfcompat.autocluster.graph import ExecutorGraph
from tflower.tfcompat.autocluster.kernels import has_kernel

CPU, GPU = "CPU", "GPU"
_LOCAL_CPU = DeviceName("localhost", 0, 0, CPU, 0)


@functools.cache
def device_named(text: str) -> DeviceName:
    """With open parts filled in. Text that is no device name becomes a type of its own."""
    return (DeviceName.parse(text) or DeviceName(type=text)).completed_by(_LOCAL_CPU)


def device_type(text: str) -> str:
    return device_named(text).type or CPU


def host_of(text: str) -> str:
    return str(device_named(text)._replace(type=CPU, id=0))


def place(graph: ExecutorGraph, default: DeviceName) -> None:
    """Puts each node that names no type of device on `default`, or, with no kernel, on its host."""
    default = default.completed_by(_LOCAL_CPU)
    for node in graph.nodes:
        asked = DeviceName.parse(node.device)
        if asked is not None and asked.type is None:
            device = str(asked.completed_by(default))
            fits = has_kernel(node.op, device_type(device)) or not facts(node.type).kernels
            node.op.attrs["device"] = device if fits else host_of(device)


class Placement(NamedTuple):
    """The devices of a group's nodes, and of those among them that touch resources."""

    devices: frozenset[DeviceName]
    resource_devices: frozenset[DeviceName]

    @staticmethod
    @functools.cache
    def of(device: str, touches_resource: bool) -> Placement:
        devices = frozenset([device_named(device)])
        return Placement(devices, devices if touches_resource else frozenset())


@functools.cache
def joined(a: Placement, b: Placement) -> Placement | None:
    """None unless there is at most one GPU and one CPU, with resources where the cluster runs."""
    both = Placement(a.devices | b.devices, a.resource_devices | b.resource_devices)
    by_type = {device.type: device for device in both.devices}
    runs_on = by_type.get(GPU) or by_type[CPU]
    return (
        both if len(by_type) == len(both.devices) and both.resource_devices <= {runs_on} else None
    )
