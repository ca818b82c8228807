"""Which CPU runs the ops that a cluster leaves to its host."""

from __future__ import annotations

from tflower.analysis.nesting import enclosing
from tflower.dialects.device_names import DeviceName
from tflower.dialects.tf_device import REPLICATE
from tflower.formats import protos
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.op_errors import op_error

_DEVICES = "tf.devices"
_COORDINATES = 4
"""A TPU core's place in the mesh is x, y, z and its number on the chip."""


def devices_of(module: Op) -> list[DeviceName]:
    names = module.attrs.get(_DEVICES, ())
    if not isinstance(names, tuple | dict):
        raise op_error(module, f"needs a list or a dictionary for '{_DEVICES}'")
    devices = []
    for name in names:
        if not isinstance(name, str) or (device := DeviceName.parse(name)) is None:
            raise op_error(module, f"lists '{name}' in '{_DEVICES}', which is no device name")
        devices.append(device)
    return devices


def has_tpu(devices: list[DeviceName]) -> bool:
    return any(device.type == "TPU" for device in devices)


def cores_per_replica(cluster: Op) -> int:
    count = cluster.attrs.get("num_cores_per_replica", 1)
    if not isinstance(count, int) or count < 1:
        raise op_error(cluster, "requires 'num_cores_per_replica' to be at least 1")
    return count


def hosts_of(cluster: Op, devices: list[DeviceName]) -> list[str]:
    """One for each core of a replica. Under a replicate, they are aliases that it resolves."""
    if enclosing(cluster, REPLICATE):
        return [f"TPU_REPLICATED_HOST_{core}" for core in range(cores_per_replica(cluster))]
    if not has_tpu(devices):
        cpus = [device for device in devices if (device.type, device.id) == ("CPU", 0)]
        if not cpus:
            raise op_error(cluster, f"needs a host, but '{_DEVICES}' has no CPU:0")
        return [str(next((cpu for cpu in cpus if cpu.job == "chief"), cpus[0]))]
    return hosts_by_replica(cluster, devices, 1)[0]


def hosts_by_replica(cluster: Op, devices: list[DeviceName], replicas: int) -> list[list[str]]:
    """For each replica, the host of each of its TPU cores."""
    for name, kind in (("topology", str), ("device_assignment", tuple)):
        if not isinstance(cluster.attrs.get(name), kind):
            raise op_error(cluster, f"requires attribute '{name}'")
    try:
        hosts = [_host_of(x, devices) for x in _systems_of_cores(cluster, devices, replicas)]
    except ValueError as fault:
        message = f"the hosts of this cluster's cores are unknown: {fault}"
        raise error("bad-graph", message, cluster.location) from None
    cores = cores_per_replica(cluster)
    return [hosts[start : start + cores] for start in range(0, len(hosts), cores)]


def _host_of(system: DeviceName, devices: list[DeviceName]) -> str:
    if (host := system._replace(type="CPU")) not in devices:
        raise ValueError(f"'{_DEVICES}' lacks {host}")
    return str(host)


def _systems_of_cores(cluster: Op, devices: list[DeviceName], replicas: int) -> list[DeviceName]:
    """The TPU_SYSTEM device of the task that has each core, one replica after another."""
    systems = [device for device in devices if (device.type, device.id) == ("TPU_SYSTEM", 0)]
    if not systems:
        raise ValueError(f"'{_DEVICES}' has no TPU_SYSTEM:0")
    if len({(system.job, system.replica) for system in systems}) > 1:
        raise ValueError("the TPU_SYSTEM devices are not all of one job and replica")
    systems.sort(key=lambda system: system.task or 0)
    cores, assignment = cores_per_replica(cluster), cluster.attrs["device_assignment"]
    if not cluster.attrs["topology"]:
        if assignment or cores != 1:
            raise ValueError("a 'device_assignment', or several cores, needs a 'topology'")
        if replicas == 1:
            return systems[:1]
        tpus = [device for device in devices if device.type == "TPU"]
        if len(owners := [x for x in systems for tpu in tpus if tpu[:3] == x[:3]]) != replicas:
            raise ValueError(f"with no 'topology', there must be 1 or {len(owners)} replicas")
        return owners
    cores *= replicas
    tasks, places = _tasks_by_place(cluster.attrs["topology"], len(systems)), _places(assignment)
    if len(assignment) != cores * _COORDINATES or len(set(places)) != cores:
        raise ValueError(f"'device_assignment' must have the coordinates of {cores} distinct cores")
    if missing := [place for place in places if place not in tasks]:
        raise ValueError(f"'topology' has no core at {missing[0]}")
    return [systems[tasks[place]] for place in places]


def _places(numbers: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [numbers[start : start + _COORDINATES] for start in range(0, len(numbers), _COORDINATES)]


def _tasks_by_place(serialized: str, task_count: int) -> dict[tuple[int, ...], int]:
    data = serialized.encode(errors="surrogateescape")
    with protos.embedded():
        topology = protos.from_bytes("tpu.TopologyProto", data, "'topology'")
    places, each = _places(tuple(topology.device_coordinates)), topology.num_tpu_devices_per_task
    if topology.num_tasks != task_count or len(set(places)) != task_count * each or not each:
        raise ValueError(f"'topology' does not describe the cores of {task_count} tasks")
    return {place: index // each for index, place in enumerate(places[: task_count * each])}
