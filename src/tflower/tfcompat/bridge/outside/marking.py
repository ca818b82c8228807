"""Decides which ops of a cluster run on the host."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from tflower.analysis.nesting import innermost_first, ops_named
from tflower.dialects.kernel_facts import XLA, facts
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.dialects.tf_device import CLUSTER
from tflower.dialects.tf_executor import feeders, inputs_of
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.types import HandleType, TensorType
from tflower.passes.casts import dialect_of
from tflower.tfcompat.bridge.markers import (
    OUTSIDE_COMPILATION,
    SOFT_PLACEMENT,
    is_marked_for_host,
    runs_on_host,
)

# XLA has no kernel for these on a CPU, but the bridge rewrites them, or a TPU has one.
_ALSO_COMPILED = {
    IF, WHILE, YIELD, "tf.CaseRegion", "tf.XlaHostCompute", "tf._XlaHostComputeMlir",
    "tf.XlaSendToHost", "tf.XlaRecvFromHost", "tf.RecvTPUEmbeddingActivations",
    "tf.SendTPUEmbeddingGradients", "tf.InfeedDequeue", "tf.InfeedDequeueTuple",
    "tf.OutfeedEnqueue", "tf.OutfeedEnqueueTuple", "tf.CrossReplicaSum", "tf.AllToAll",
    "tf.CollectivePermute", "tf.InplaceAdd", "tf.InplaceUpdate", "tf.ToBool", "tf.LegacyCall",
    "tf.TensorListScatterIntoExistingList", "tf.VarHandleOp",
}  # fmt: skip
_COMPILED_FAMILIES = ("tf.XlaSparse", "tf.XlaRecvTPUEmbedding", "tf.XlaSendTPUEmbedding")


@named_pass("tf-mark-ops-for-outside-compilation")
def mark_ops_for_host(module: Op) -> None:
    """Mark the ops of each cluster that XLA cannot compile, or refuse without soft placement."""
    faults = []
    for cluster in ops_named(module, CLUSTER):
        unsupported = [op for op in innermost_first(cluster) if not _is_compilable(op)]
        if cluster.attrs.get(SOFT_PLACEMENT) is True:
            for number, op in enumerate(unsupported):
                op.attrs[OUTSIDE_COMPILATION] = f"auto{number}"
        why = "isn't compilable for TPU device. enable soft_device_placement option to run on CPU"
        faults += [(op, why) for op in unsupported if not runs_on_host(op)]
        _spread_along_variants(cluster)
    refuse_ops(faults)
    for op in module.walk():
        if is_marked_for_host(op) and runs_on_host(op.parent):
            del op.attrs[OUTSIDE_COMPILATION]


def _is_compilable(op: Op) -> bool:
    # XLA drops an Assert, so its messages do not count.
    if dialect_of(op) != "tf" or op.name == "tf.Assert" or op.info.terminator:
        return True
    if any(map(_holds_strings, op.operands + op.results)):
        return False
    is_special = op.name in _ALSO_COMPILED or op.name.startswith(_COMPILED_FAMILIES)
    return is_special or XLA in facts(op.name.removeprefix("tf.")).kernels


def _holds_strings(value: Value) -> bool:
    if not isinstance(type := value.type, TensorType):
        return False
    held = type.element.subtypes if isinstance(type.element, HandleType) else [type]
    return any(each.dtype is types.string for each in held)


def _spread_along_variants(cluster: Op) -> None:
    """A variant cannot be sent, so what makes or uses one of the host's goes there too."""
    marked = [op for op in cluster.walk() if is_marked_for_host(op)]
    for host_op in marked:
        for op in _variant_neighbours(host_op):
            if op.is_inside(cluster) and not (op.info.terminator or runs_on_host(op)):
                op.attrs[OUTSIDE_COMPILATION] = "auto"
                marked.append(op)


def _variant_neighbours(op: Op) -> Iterator[Op]:
    for value in itertools.chain(inputs_of(op), op.results):
        if isinstance(value.type, TensorType) and value.dtype is types.variant:
            yield from value.users if value.op is op else filter(None, [value.op])


@named_pass("tf-tpu-host-computation-expansion")
def expand_host_computation(module: Op) -> None:
    """Mark the casts and identities that only carry a cluster's inputs to marked ops."""
    for cluster in ops_named(module, CLUSTER):
        head: dict[Op, None] = {}
        for op in cluster.body:
            may_move = op.name in ("tf.Cast", "tf.Identity") or is_marked_for_host(op)
            if may_move and all(producer in head for producer in feeders(op)):
                head[op] = None
        for op in reversed(head):
            users = [user for result in op.results for user in result.users]
            if users and all(map(is_marked_for_host, users)):
                op.attrs.setdefault(OUTSIDE_COMPILATION, "")
