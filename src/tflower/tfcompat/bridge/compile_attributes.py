"""Brings the attributes that ask for compilation into one form, and clears them once used."""

from __future__ import annotations

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.nesting import ops_named
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_device import CLUSTER, LAUNCH
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.tfcompat.bridge.markers import (
    COMPILE_DEVICE_TYPE,
    DEVICE_TYPES,
    REPLICATION_INFO,
    TPU_REPLICATE,
    device_of,
    device_type,
)

_MUST_COMPILE = "_XlaMustCompile"


@named_pass("tf-canonicalize-compile-and-replicate-attributes")
def canonicalize_compile_attributes(module: Op) -> None:
    """Turn _tpu_replicate and _XlaMustCompile into _replication_info and a device type."""
    refuse_ops((op, fault) for op in module.walk() if (fault := _canonicalize(op)))


def _canonicalize(op: Op) -> str:
    """Returns what is wrong, if anything."""
    if TPU_REPLICATE in op.attrs:
        op.attrs |= {REPLICATION_INFO: op.attrs.pop(TPU_REPLICATE), COMPILE_DEVICE_TYPE: "TPU"}
    must_compile = op.attrs.pop(_MUST_COMPILE, None)
    if must_compile is False and COMPILE_DEVICE_TYPE in op.attrs:
        both = f"'{_MUST_COMPILE} = false' and '{COMPILE_DEVICE_TYPE}'"
        return f"has both {both} attribute which contradicts each other"
    if must_compile and COMPILE_DEVICE_TYPE not in op.attrs:
        device = device_of(op)
        kind = device_type(device if device.startswith("/") else f"/device:{device}")
        if kind not in DEVICE_TYPES:
            return "'device' has invalid value"
        op.attrs[COMPILE_DEVICE_TYPE] = kind
    return ""


@named_pass("tf-convert-to-legacy-compile-and-replicate-attributes")
def restore_legacy_attributes(module: Op) -> None:
    """Spell _replication_info and _xla_compile_device_type as _tpu_replicate again."""
    require_valid_markers(module.walk())
    for op in module.walk():
        if REPLICATION_INFO in op.attrs:
            op.attrs[TPU_REPLICATE] = op.attrs.pop(REPLICATION_INFO)
            del op.attrs[COMPILE_DEVICE_TYPE]


def require_valid_markers(ops: list[Op]) -> None:
    """For a replicated graph, where an op has both attributes or neither."""
    refuse_ops((op, fault) for op in ops if (fault := _marker_fault(op)))


def _marker_fault(op: Op) -> str:
    cluster, kind = op.attrs.get(REPLICATION_INFO), op.attrs.get(COMPILE_DEVICE_TYPE)
    if (cluster is None) != (kind is None):
        names = f"'{REPLICATION_INFO}' and '{COMPILE_DEVICE_TYPE}'"
        return f"is expected to have either both or none of {names} attributes."
    if cluster is not None and not (isinstance(cluster, str) and cluster):
        return f"has an empty '{REPLICATION_INFO}' attribute."
    if kind is not None and kind not in DEVICE_TYPES:
        return f"has invalid '{COMPILE_DEVICE_TYPE}' value '{kind}'"
    return ""


def forget_placement(op: Op) -> None:
    """The cluster says where its ops run. Only the choice of one of a replica's cores remains."""
    op.attrs.pop(REPLICATION_INFO, None)
    op.attrs.pop(COMPILE_DEVICE_TYPE, None)
    if op.name != LAUNCH and device_type(device_of(op)) != "TPU_REPLICATED_CORE":
        op.attrs.pop("device", None)


def reachable_from(clusters: list[Op], module: Op) -> list[Op]:
    """The functions that the clusters' ops use, directly or not."""
    graph = CallGraph(module)
    return graph.reachable(
        f for cluster in clusters for op in cluster.walk() for f in graph.used_by(op)
    )


@named_pass("tf-tpu-cleanup-cluster-attributes")
def clean_cluster_attributes(module: Op) -> None:
    """Remove placement from the ops in clusters, and in the functions that they call."""
    clusters = ops_named(module, CLUSTER)
    for root in clusters + reachable_from(clusters, module):
        for op in (op for op in root.walk()[1:] if op.name != CLUSTER):
            forget_placement(op)
            op.attrs.pop("_class", None)


@named_pass("tf-drop-while-shape-invariant")
def drop_shape_invariants(root: Op) -> None:
    """Let shape inference refine the types that every While carries."""
    for loop in ops_named(root, "tf.While", WHILE):
        loop.attrs.pop("shape_invariant", None)


@named_pass("tf-drop-while-shape-invariant-in-device-cluster")
def drop_shape_invariants_in_clusters(module: Op) -> None:
    """Let shape inference refine the types that each While in a cluster carries."""
    for cluster in ops_named(module, CLUSTER):
        drop_shape_invariants(cluster)
