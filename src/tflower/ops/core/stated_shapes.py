"""Shape rules for ops that only TensorFlow's runtime can run: inputs, handles and collectives."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import TensorType, handle_type, held_type
from tflower.ops.core.registry import shape_rule
from tflower.ops.core.shapes import merged_shapes, same_shape

# The attribute that has the shape of each result.
_STATED_BY = {
    **dict.fromkeys(
        (
            "tf.CollectiveBcastRecv", "tf.FakeParam", "tf.InfeedDequeue", "tf.Placeholder",
            "tf.TPUDummyInput", "tf.VariableV2", "tf.XlaRecv", "tf.XlaRecvFromHost",
        ),
        "shape",
    ),
    **dict.fromkeys(
        (
            "tf.IteratorGetNext", "tf.IteratorGetNextSync", "tf.OptionalGetValue",
            "tf.MultiDeviceIteratorGetNextFromShard", "tf.UncompressElement",
        ),
        "output_shapes",
    ),
    "tf.InfeedDequeueTuple": "shapes",
    "tf.XlaCallModule": "Sout",
    "tf.XlaCustomCallV2": "result_shapes",
    "tf.XlaHostCompute": "shapes",
    "tf.XlaSpmdShardToFullShape": "full_shape",
}  # fmt: skip

shape_rule(
    "tf.CollectiveAllToAllV2", "tf.CollectiveBcastSend", "tf.CollectivePermute",
    "tf.CollectiveReduce", "tf.CollectiveReduceV2", "tf.CrossReplicaSum", "tf.DebugIdentity",
    "tf.DebugIdentityV2", "tf.NcclAllReduce", "tf._EagerConst",
)(same_shape)  # fmt: skip


@shape_rule(*_STATED_BY)
def stated_shapes(*operands: Value, op: Op) -> list[Shape | None]:
    stated = op.attrs.get(_STATED_BY[op.name], ())
    if op.name == "tf.Placeholder" and stated == ShapeAttr(()):
        return []  # In old graphs that is how an unknown shape was written.
    return [attr.shape for attr in (stated if isinstance(stated, tuple) else [stated])]


@shape_rule(
    "tf.AnonymousIterator", "tf.AnonymousIteratorV2", "tf.AnonymousIteratorV3", "tf.DeviceIndex",
    "tf.HashTableV2", "tf.Iterator", "tf.IteratorFromStringHandle", "tf.IteratorFromStringHandleV2",
    "tf.IteratorGetNextAsOptional", "tf.IteratorToStringHandle", "tf.IteratorV2", "tf.MergeSummary",
    "tf.MutableDenseHashTableV2", "tf.MutableHashTableOfTensorsV2", "tf.MutableHashTableV2",
    "tf.OneShotIterator", "tf.OptionalFromValue", "tf.OptionalHasValue", "tf.OptionalNone",
    "tf.ReadFile", "tf.ShardedFilename", "tf.SummaryWriter", "tf.Timestamp",
    "tf.TPUCompilationResult", "tf.XlaReplicaId",
)  # fmt: skip
def scalars(*operands: Value, op: Op) -> list[Shape]:
    return [()] * len(op.results)


@shape_rule("tf.TPUReplicatedInput")
def replicated_type(*replicas: Value) -> TensorType:
    elements = {x.tensor_type.element for x in replicas}
    element = elements.pop() if len(elements) == 1 else replicas[0].dtype
    shape = merged_shapes(replicas) if any(x.has_rank for x in replicas) else None
    return TensorType(shape, element).erased


@shape_rule("tf.TPUReplicatedOutput")
def replica_shapes(x: Value, *, op: Op) -> list[Shape | None]:
    return [x.tensor_type.erased.shape] * len(op.results)


def _partitions(op: Op, count: int, rank: int) -> Sequence[int]:
    """How many parts each axis is in."""
    if op.name.endswith("V2"):
        return op.attrs["partition_dims"] or [1] * rank
    axis = op.attrs.get("partition_dim", 0)
    return [count if i == axis else 1 for i in range(rank)]


@shape_rule("tf.TPUPartitionedInput", "tf.TPUPartitionedInputV2")
def joined_type(*parts: Value, op: Op) -> TensorType:
    """For variables, it is what they hold that is joined."""
    held = held_type(parts[0].type)
    part = held or parts[0].tensor_type
    if part.shape is not None:
        counts = _partitions(op, len(parts), len(part.shape))
        part = part.with_shape(size * n for size, n in zip(part.shape, counts, strict=True))
    return handle_type(parts[0].dtype, part) if held else part


@shape_rule("tf.TPUPartitionedOutput", "tf.TPUPartitionedOutputV2")
def partition_shapes(x: Value, *, op: Op) -> list[Shape]:
    counts = _partitions(op, len(op.results), x.rank)
    return [tuple(size // n for size, n in zip(x.shape, counts, strict=True))] * len(op.results)


@shape_rule("tf.AllToAll")
def exchanged_shape(
    x: Value, groups: Value, *, concat_dimension: int, split_dimension: int, split_count: int
) -> Shape:
    sizes = list(x.shape)
    sizes[concat_dimension] *= split_count
    sizes[split_dimension] //= split_count
    return tuple(sizes)


@shape_rule("tf.CollectiveGatherV2", "tf.CollectiveReduceScatterV2")
def regrouped_shape(x: Value, *settings: Value) -> Shape:
    return (ANY, *x.shape[1:])
