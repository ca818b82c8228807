"""A value that all replicas share goes to the first alone, and from there over the TPUs' links."""

from __future__ import annotations

import numpy as np

from tflower.analysis.nesting import enclosing, ops_named
from tflower.dialects.tf_device import CLUSTER, LAUNCH, PARALLEL_EXECUTE, REPLICATE
from tflower.dialects.tf_device_checks import SEGMENTS
from tflower.ir import types
from tflower.ir.attributes import DenseArray, ShapeAttr
from tflower.ir.core import Op, Value, captured_values
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import Builder
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.passes.outline import substitute
from tflower.passes.resources.accesses import READ
from tflower.tfcompat.bridge.hosts import devices_of, has_tpu, hosts_by_replica
from tflower.tfcompat.bridge.markers import MIRRORED_INDICES, PARTITIONED_INPUT
from tflower.tfcompat.bridge.wrappers import wrap_one

_MARK = {"_ici_weight_distribution_mlir_bridge_marker": True}
_SUM = {"reduce_op": "Add", "mode": "CrossReplica"}


@named_pass("tf-xla-broadcast")
def broadcast_between_replicas(module: Op) -> None:
    """Give a shared float to replica 0 and zeros to the others, and sum them in the cluster."""
    if not has_tpu(devices := devices_of(module)):
        return
    for cluster in ops_named(module, CLUSTER):
        replicate = enclosing(cluster, REPLICATE)
        if replicate is None or enclosing(cluster, PARALLEL_EXECUTE):
            continue
        outer = set(captured_values(replicate))
        if not (shared := [x for x in captured_values(cluster) if x in outer and _is_summable(x)]):
            continue
        hosts = [first for first, *_ in hosts_by_replica(cluster, devices, replicate.attrs["n"])]
        tf, sums = TfBuilder(cluster.body, cluster.body.first, cluster.location), {}
        for value in shared:
            argument = _add_replicated_input(
                replicate, [value, *_zeros(replicate, value, hosts[1:])]
            )
            copy = Builder.preceding(cluster).create(
                "tf.Identity", [argument], [value.type], dict(_MARK)
            )
            launch = wrap_one(copy, LAUNCH, {"device": "TPU_REPLICATED_HOST_0"} | _MARK)
            everyone = tf.const(np.arange(len(hosts), dtype=np.int32)[None])
            total = tf.create(
                "tf.XlaAllReduce", [launch.result, everyone], [value.type], dict(_SUM)
            )
            sums[value] = total.result
        substitute(cluster.body, sums)


def _is_summable(value: Value) -> bool:
    """XLA's all-reduce on a TPU works in 32 bits. A value that is in parts has no one host."""
    read = value.producer(READ)
    if (read.operands[0] if read else value).producer(PARTITIONED_INPUT):
        return False
    is_fixed = isinstance(value.type, TensorType) and value.is_static
    return is_fixed and value.dtype in (types.f32, types.f16, types.bf16)


def _zeros(replicate: Op, like: Value, hosts: list[str]) -> list[Value]:
    """The replicas of one host share theirs."""
    builder, attrs = Builder.preceding(replicate), {"shape": ShapeAttr(like.shape)} | _MARK
    by_host = {
        host: builder.create("tf.TPUDummyInput", (), [like.type], dict(attrs)).result
        for host in dict.fromkeys(hosts)
    }
    return [by_host[host] for host in hosts]


def _add_replicated_input(replicate: Op, values: list[Value]) -> Value:
    """It goes before the packed inputs, whose indices therefore grow."""
    (end, packed), body = replicate.attrs[SEGMENTS].values, replicate.body
    replicate.set_operands([*replicate.operands[:end], *values, *replicate.operands[end:]])
    replicate.attrs[SEGMENTS] = DenseArray(types.i32, (end + len(values), packed))
    position, added = end // len(values), body.add_argument(values[0].type.erased)
    body.arguments.insert(position, body.arguments.pop())
    for index, argument in enumerate(body.arguments):
        argument.index = index
    if mirrored := replicate.attrs.get(MIRRORED_INDICES):
        replicate.attrs[MIRRORED_INDICES] = tuple(i + (i >= position) for i in mirrored)
    return added
