"""From a graph that marks what to compile, in executor or functional form, to outlined clusters."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.named_passes import named_pass
from tflower.ir.pass_manager import Before, Pass, PassManager, check_order
from tflower.passes.resources.lifting import lift_resource_ops
from tflower.tfcompat.bridge.broadcast import broadcast_between_replicas
from tflower.tfcompat.bridge.checks import verify_clustering, verify_launches_unmarked
from tflower.tfcompat.bridge.compile_attributes import (
    canonicalize_compile_attributes,
    clean_cluster_attributes,
    drop_shape_invariants_in_clusters,
)
from tflower.tfcompat.bridge.decompose_resources import decompose_resource_ops_in_clusters
from tflower.tfcompat.bridge.embedding.pipelining import pipeline_embeddings
from tflower.tfcompat.bridge.embedding.sequencing import sequence_embeddings
from tflower.tfcompat.bridge.embedding_engine import set_enqueue_modes, use_xla_embedding_ops
from tflower.tfcompat.bridge.launches import unwrap_launches, wrap_placed_ops
from tflower.tfcompat.bridge.markers import COMPILATION_RESULT, METADATA, REPLICATED_OUTPUT
from tflower.tfcompat.bridge.merge_branches import merge_branches
from tflower.tfcompat.bridge.one_use import give_functions_one_use
from tflower.tfcompat.bridge.outside.extraction import extract_outside_compilation
from tflower.tfcompat.bridge.outside.head_tail import extract_head_and_tail
from tflower.tfcompat.bridge.outside.marking import expand_host_computation, mark_ops_for_host
from tflower.tfcompat.bridge.parameter_shardings import identify_shardings
from tflower.tfcompat.bridge.parameters import (
    mark_aliases,
    mark_bounded_parameters,
    mark_replicated_parameters,
    read_what_is_written,
)
from tflower.tfcompat.bridge.partitions import (
    partition_reads_and_writes,
    replicate_before_partitioning,
    upgrade_partitioned_ops,
)
from tflower.tfcompat.bridge.reduce_dataset import decompose_reduce_dataset
from tflower.tfcompat.bridge.resource_devices import infer_resource_devices
from tflower.tfcompat.bridge.shared_variables import hoist_broadcast_reads, hoist_invariant_writes
from tflower.tfcompat.bridge.sink_constants import sink_constants_into_clusters
from tflower.tfcompat.bridge.tpu_clusters import form_tpu_clusters
from tflower.tfcompat.bridge.tpu_inputs import validate_tpu_inputs
from tflower.tfcompat.bridge.xla_clusters import form_xla_clusters, validate_xla_inputs
from tflower.tfcompat.passes.canonicalize import canonicalize
from tflower.tfcompat.passes.control_flow_to_regions import functional_to_regions
from tflower.tfcompat.passes.cse import merge_duplicates
from tflower.tfcompat.passes.executor.pruning import prune_graphs
from tflower.tfcompat.passes.executor.to_functional import lift_islands
from tflower.tfcompat.passes.inliner import inline
from tflower.tfcompat.passes.outline_clusters import outline_clusters
from tflower.tfcompat.passes.shapes.inference import infer_shapes


def inline_only(module: Op) -> None:
    """Canonicalizing as well would hoist the callees' constants out of their clusters."""
    inline(module, default_pipeline="")


def prune_around_replication(module: Op) -> None:
    """Nothing fetches the ops that describe a replicated cluster."""
    prune_graphs(module, ops_to_preserve=(METADATA, COMPILATION_RESULT, REPLICATED_OUTPUT))


NON_REPLICATED: list[Pass] = [
    validate_xla_inputs,
    canonicalize_compile_attributes,
    prune_graphs,
    lift_islands,
    give_functions_one_use,
    infer_shapes,
    form_xla_clusters,
    canonicalize,
    decompose_resource_ops_in_clusters,
    infer_shapes,
    canonicalize,
    inline_only,
    lift_resource_ops,
    outline_clusters,
    verify_clustering,
]

REPLICATED: list[Pass] = [
    validate_tpu_inputs,
    canonicalize_compile_attributes,
    prune_around_replication,
    lift_islands,
    give_functions_one_use,
    infer_shapes,
    upgrade_partitioned_ops,
    replicate_before_partitioning,
    decompose_reduce_dataset,
    pipeline_embeddings,
    sequence_embeddings,
    form_tpu_clusters,
    give_functions_one_use,
    clean_cluster_attributes,
    wrap_placed_ops,
    canonicalize,
    decompose_resource_ops_in_clusters,
    expand_host_computation,
    set_enqueue_modes,
    unwrap_launches,
    functional_to_regions,
    inline,
    drop_shape_invariants_in_clusters,
    infer_shapes,
    canonicalize,
    clean_cluster_attributes,
    lift_resource_ops,
    canonicalize,
    merge_duplicates,
    merge_branches,
    mark_ops_for_host,
    extract_head_and_tail,
    extract_outside_compilation,
    verify_launches_unmarked,
    sink_constants_into_clusters,
    infer_resource_devices,
    hoist_broadcast_reads,
    broadcast_between_replicas,
    outline_clusters,
    read_what_is_written,
    mark_aliases,
    identify_shardings,
    partition_reads_and_writes,
    mark_replicated_parameters,
    use_xla_embedding_ops,
    mark_bounded_parameters,
    hoist_invariant_writes,
    verify_clustering,
]

_COMMON_ORDER = [
    Before(lift_islands, give_functions_one_use, "pruning must first drop the dead uses"),
    Before(
        give_functions_one_use, infer_shapes, "a shared function cannot take one caller's types"
    ),
    Before(decompose_resource_ops_in_clusters, lift_resource_ops, "it lifts only reads and writes"),
    Before(lift_resource_ops, outline_clusters, "a lifted read is one more argument"),
]
_NON_REPLICATED_ORDER = [
    Before(canonicalize_compile_attributes, form_xla_clusters, "it knows one spelling of the mark"),
    Before(prune_graphs, lift_islands, "only a graph says which effects are dead"),
    Before(form_xla_clusters, inline_only, "the call is what is marked"),
]
_REPLICATED_ORDER = [
    Before(canonicalize_compile_attributes, form_tpu_clusters, "it knows one spelling of the mark"),
    Before(prune_around_replication, lift_islands, "only a graph says which effects are dead"),
    Before(upgrade_partitioned_ops, replicate_before_partitioning, "it knows only the V2 ops"),
    Before(replicate_before_partitioning, form_tpu_clusters, "a replicate takes one core's inputs"),
    Before(decompose_reduce_dataset, form_tpu_clusters, "the loop that it makes is to be compiled"),
    Before(pipeline_embeddings, sequence_embeddings, "it takes the loops that are not pipelined"),
    Before(sequence_embeddings, form_tpu_clusters, "each stage becomes a cluster of its own"),
    Before(form_tpu_clusters, canonicalize, "folding would lose the marks of the ops"),
    Before(wrap_placed_ops, decompose_resource_ops_in_clusters, "new ops would have no device"),
    Before(functional_to_regions, mark_ops_for_host, "it does not look into functions"),
    Before(inline, mark_ops_for_host, "it does not look into functions"),
    Before(lift_resource_ops, mark_ops_for_host, "a lifted op needs no host"),
    Before(extract_head_and_tail, extract_outside_compilation, "those ops need no transfers"),
    Before(merge_duplicates, sink_constants_into_clusters, "merging would undo the copies"),
    Before(sink_constants_into_clusters, outline_clusters, "a constant would become an argument"),
    Before(infer_resource_devices, hoist_broadcast_reads, "it moves only the CPU's variables"),
    Before(read_what_is_written, mark_aliases, "a result can only reuse an argument's buffer"),
    Before(merge_duplicates, merge_branches, "equal predicates must be one value"),
    Before(hoist_broadcast_reads, broadcast_between_replicas, "a hoisted read is a shared value"),
    Before(sink_constants_into_clusters, broadcast_between_replicas, "a constant needs no sending"),
    Before(mark_aliases, identify_shardings, "a variable is written as it is read"),
    Before(identify_shardings, partition_reads_and_writes, "it may find that SPMD cannot be used"),
    Before(mark_aliases, hoist_invariant_writes, "it needs each write beside its cluster"),
]

check_order(NON_REPLICATED, _COMMON_ORDER + _NON_REPLICATED_ORDER)
check_order(REPLICATED, _COMMON_ORDER + _REPLICATED_ORDER)


@named_pass("tf-non-replicated-clustering-bridge-v2")
def non_replicated_bridge(module: Op) -> list[Diagnostic]:
    """Outline each call that is marked for XLA as a cluster, with its variables lifted out."""
    return _run(module, NON_REPLICATED)


@named_pass("tf-replicated-clustering-bridge-v2")
def replicated_bridge(
    module: Op, *, merge_control_flow: bool = False, xla_broadcast: bool = True
) -> list[Diagnostic]:
    """Outline each replicated computation as a cluster, beside a program for its host.

    Each option says whether the step of its name runs.
    """
    wanted: dict[Pass, bool] = {
        merge_branches: merge_control_flow,
        broadcast_between_replicas: xla_broadcast,
    }
    return _run(module, [step for step in REPLICATED if wanted.get(step, True)])


def _run(module: Op, passes: list[Pass]) -> list[Diagnostic]:
    manager = PassManager(verify_each=True)
    manager.run(module, passes)
    return manager.notes
