"""The attributes and ops by which a graph tells the bridge what to compile, and where."""

from __future__ import annotations

from tflower.dialects.device_names import DeviceName
from tflower.ir.core import Op

COMPILE_DEVICE_TYPE = "_xla_compile_device_type"
REPLICATION_INFO = "_replication_info"
"""Names the replicated cluster that an op belongs to."""
TPU_REPLICATE = "_tpu_replicate"
"""Its older spelling."""
OUTSIDE_COMPILATION = "_xla_outside_compilation"
"""On an op in a cluster that must run on the host."""
MAP_OUTSIDE_COMPILATION = "_xla_map_outside_compilation"
"""On one that runs on the host of each core, for that core's shard."""
SOFT_PLACEMENT = "allow_soft_placement"
MIRRORED_INDICES = "_mirrored_variable_indices"
ALIASING_OUTPUT = "tf.aliasing_output"
USE_SPMD = "use_spmd_for_xla_partitioning"
DEVICE_TYPES = ("CPU", "GPU", "TPU", "")

METADATA, COMPILATION_RESULT = "tf.TPUReplicateMetadata", "tf.TPUCompilationResult"
REPLICATED_INPUT, REPLICATED_OUTPUT = "tf.TPUReplicatedInput", "tf.TPUReplicatedOutput"
PARTITIONED_INPUT, PARTITIONED_OUTPUT = "tf.TPUPartitionedInputV2", "tf.TPUPartitionedOutputV2"


def is_marked_for_host(op: Op) -> bool:
    return OUTSIDE_COMPILATION in op.attrs


def runs_on_host(op: Op | None) -> bool:
    """Whether the op, or one around it, is marked for outside compilation."""
    while op is not None and not is_marked_for_host(op):
        op = op.parent
    return op is not None


def device_of(op: Op) -> str:
    device = op.attrs.get("device")
    return device if isinstance(device, str) else ""


def device_type(device: str) -> str:
    """Empty if the name has none, or is no device name."""
    return (DeviceName.parse(device) or DeviceName()).type or ""
