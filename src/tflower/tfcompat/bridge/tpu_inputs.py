"""Checks a replicated graph before the bridge changes it, in TensorFlow's words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tflower.analysis.nesting import ops_named
from tflower.dialects.op_defs import attribute
from tflower.dialects.tf_executor import GRAPH, ISLAND, source_of
from tflower.ir import types
from tflower.ir.core import Op, reachable
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_problem
from tflower.ir.types import TensorType
from tflower.passes.casts import dialect_of
from tflower.tfcompat.bridge import markers, shardings
from tflower.tfcompat.bridge.markers import METADATA, REPLICATED_INPUT, REPLICATED_OUTPUT

_CHECK = "TF2XLA TPU bridge input check:"
_COUNTED_BY = {
    REPLICATED_INPUT: "num_replicas",
    REPLICATED_OUTPUT: "num_replicas",
    **{
        f"tf.TPUPartitioned{side}{version}": "num_cores_per_replica"
        for side in ("Input", "Output")
        for version in ("", "V2")
    },
}
"""The ops at the edge of a cluster, with the metadata that says how many values each has."""
# Later steps remove these, look into them, or let their strings pass.
_MAY_HOLD_STRINGS = (
    "tf.Const", "tf.While", "tf.Assert", "tf.XlaSetDynamicDimensionSize", "tf.PartitionedCall",
    "tf.StatefulPartitionedCall", "tf.TPUPartitionedCall",
)  # fmt: skip


@named_pass("tf-tpu-validate-inputs")
def validate_tpu_inputs(module: Op) -> list[Diagnostic]:
    """Refuse a replicated graph whose marks, counts of replicas and cores or shardings disagree."""
    metadata = {_cluster_of(op): op for op in ops_named(module, METADATA)}
    found = [x for graph in ops_named(module, GRAPH) for x in _of_graph(graph)]
    for op in (op for op in module.walk() if dialect_of(op) == "tf"):
        cluster = _cluster_of(op)
        found += _of_op(op, metadata.get(cluster) if cluster else None)
        for source in (source for x in op.operands if (source := source_of(x).op)):
            found += _of_edge(source, op, metadata) if dialect_of(source) == "tf" else ()
    found = list({(x.message, x._location): x for x in found}.values())
    if any(x.severity == "error" for x in found):
        raise Error(*found)
    return found


def _cluster_of(op: Op) -> str | None:
    name = op.attrs.get(markers.TPU_REPLICATE, op.attrs.get(markers.REPLICATION_INFO))
    return None if name is None else str(name)


def _fault(op: Op, message: str) -> Diagnostic:
    return op_problem(op, f"{_CHECK} {message}")


def _warning(op: Op, message: str) -> Diagnostic:
    return replace(problem("invalid-ir", message, op.location, op=op.name), severity="warning")


def _of_graph(graph: Op) -> Iterator[Diagnostic]:
    for node in [node for node in list(graph.body)[:-1] if node.name != ISLAND][:1]:
        why = "is v1 control flow op which is not supported in TF2XLA MLIR Bridge."
        yield _warning(node, f"{node.name} {why}")


def _of_op(op: Op, metadata: Op | None) -> Iterator[Diagnostic]:
    if (cluster := _cluster_of(op)) == "":
        yield _fault(op, f"empty {markers.TPU_REPLICATE} attr for op = {op.name}")
    if cluster is None and op.attrs.get(markers.COMPILE_DEVICE_TYPE) == "TPU":
        yield _fault(op, "found a single-core TPU graph")
    if op.name == "tf.InfeedDequeueTuple" and "TPU_REPLICATED_CORE:0" in markers.device_of(op):
        what = f"TPU_REPLICATED_CORE:0 device is not supported for op = {op.name}"
        yield _warning(op, f"{what} in TF2XLA MLIR Bridge")
    if op.name in _COUNTED_BY:
        return
    if metadata and _must_compile(op, metadata) and _has_strings(op):
        invalid = "TF/XLA TPU bridge input check: found invalid op."
        if op.name == "tf.Identity":
            yield _warning(op, f"{invalid} {op.name} can't be both xla and non-xla")
        else:
            yield op_problem(op, f"{invalid} Can't be both xla and non-xla: XLA has no strings")
    stated = op.attrs.get(shardings.SHARDING, op.attrs.get("sharding"))
    if isinstance(stated, str) and (sharding := shardings.decoded(stated)):
        yield from _of_sharding(op, sharding, metadata)


def _must_compile(op: Op, metadata: Op) -> bool:
    may_move = attribute(metadata, markers.SOFT_PLACEMENT) or markers.runs_on_host(op)
    return op.name not in _MAY_HOLD_STRINGS and (not may_move or "TPU" in markers.device_of(op))


def _has_strings(op: Op) -> bool:
    values = (*op.operands, *op.results)
    return any(isinstance(x.type, TensorType) and x.dtype is types.string for x in values)


def _of_sharding(op: Op, sharding: shardings.Sharding, metadata: Op | None) -> Iterator[Diagnostic]:
    if op.name == "tf.OutfeedEnqueueTuple":
        return  # Its sharding is that of its operands.
    if sharding.kind == shardings.TUPLE and (count := len(sharding.members)) != len(op.results):
        yield _fault(op, f"invalid no. of tuple shardings {count} for arity = {len(op.results)}")
    for each in reachable([sharding], lambda x: x.members):
        if metadata is None or each.kind != shardings.MAXIMAL:
            continue
        if len(each.cores) != 1:
            yield _fault(op, f"a MAXIMAL sharding needs 1 device, and has {len(each.cores)}")
        elif not 0 <= each.cores[0] < (cores := attribute(metadata, "num_cores_per_replica")):
            device = f"invalid sharding device {each.cores[0]}"
            yield _fault(op, f"{device} for num_cores_per_replica = {cores}")


def _of_edge(source: Op, user: Op, metadata: dict[str | None, Op]) -> Iterator[Diagnostic]:
    if source.name in _COUNTED_BY or user.name in _COUNTED_BY:
        for edge, op in ((source, user), (user, source)):
            if edge.name in _COUNTED_BY and op.name not in _COUNTED_BY:
                yield from _of_boundary(edge, op, edge is source, metadata)
    elif (cluster := _cluster_of(source)) and user.name != "tf.OutfeedEnqueueTuple":
        parent = f"{source.name} with cluster = {cluster} has successor"
        if (other := _cluster_of(user)) is None and not user.info.terminator:
            yield _warning(user, f"{_CHECK} cluster op = {parent} as non cluster op {user.name}")
        elif other and other != cluster:
            mismatch = f"mismatch clusters tpu_replicate attr. Parent op {parent}"
            yield _fault(user, f"{mismatch} cluster op {user.name} with cluster = {other}")


def _of_boundary(
    edge: Op, op: Op, feeds_op: bool, metadata: dict[str | None, Op]
) -> Iterator[Diagnostic]:
    """`edge` is a replicated or partitioned op, and `op` is an ordinary one beside it."""
    is_input = "Input" in edge.name
    if is_input != feeds_op:
        return
    if (cluster := _cluster_of(op)) is None:
        if edge.name in (REPLICATED_INPUT, REPLICATED_OUTPUT):
            side = "predecessor" if is_input else "successor"
            yield _fault(edge, f"non-cluster op = {op.name} has invalid {side} op = {edge.name}")
    elif cluster in metadata:
        wanted = attribute(metadata[cluster], name := _COUNTED_BY[edge.name])
        noun, count = ("inputs", len(edge.operands)) if is_input else ("outputs", len(edge.results))
        counts = f"{name}={wanted} no. of {noun}={count}"
        if edge.attrs.get("is_packed"):
            if count != 1:
                yield _fault(edge, f"packed with number of inputs not 1. {counts}")
        elif count != wanted:
            yield _fault(edge, f"number of {noun} inconsistent. {counts}")
