"""Prepares the ops that spread one value over the cores of a replica."""

from __future__ import annotations

from tflower.analysis.nesting import ops_named
from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.symbols import functions
from tflower.ir.types import held_type
from tflower.tfcompat.bridge.markers import METADATA, PARTITIONED_INPUT, REPLICATED_INPUT

_SHARDINGS = ("_XlaSharding", "_XlaShardingV2")


@named_pass("tf-tpu-partitioned-op-conversion")
def upgrade_partitioned_ops(module: Op) -> None:
    """Replace TPUPartitionedInput and TPUPartitionedOutput with their V2 forms."""
    for function in functions(module):
        metadata = ops_named(function, METADATA)
        for op in ops_named(function, "tf.TPUPartitionedInput", "tf.TPUPartitionedOutput"):
            attrs = op.pick(*_SHARDINGS) | {"partition_dims": _parts_by_axis(op, metadata)}
            attrs |= {"is_packed": False} if op.name == "tf.TPUPartitionedInput" else {}
            replace_op(op, f"{op.name}V2", op.operands, attrs)


def _parts_by_axis(op: Op, metadata: list[Op]) -> tuple[int, ...]:
    """Empty if each core has the whole."""
    axis, first = attribute(op, "partition_dim"), op.operands[0]
    held = held_type(first.type) or first.tensor_type
    if (shape := held.shape) is None:
        raise op_error(op, f"cannot convert op with unranked or non-tensor input type '{held}'.")
    if axis == -1:
        return ()
    if not 0 <= axis < len(shape):
        tensor = f"'{held}' (rank = {len(shape)})"
        raise op_error(op, f"cannot partition {tensor} along dimension {axis}.")
    if len(metadata) != 1:
        raise op_error(op, f"needs one {METADATA} in its function, to give the number of cores")
    cores = attribute(metadata[0], "num_cores_per_replica")
    return tuple(cores if index == axis else 1 for index in range(len(shape)))


@named_pass("tf-tpu-reorder-replicate-partitioned-inputs")
def replicate_before_partitioning(module: Op) -> None:
    """Turn a replicated input of partitioned inputs into a partitioned input of replicated ones."""
    for op in ops_named(module, REPLICATED_INPUT):
        joins = [join for x in op.operands if (join := x.producer(PARTITIONED_INPUT))]
        if joins and len(joins) != len(op.operands):
            raise op_error(op, f"expects all inputs from '{PARTITIONED_INPUT}' ops")
        if joins:
            _swap(op, joins)
    for join in ops_named(module, PARTITIONED_INPUT):
        if not join.result.uses:
            join.erase()


def _swap(replicated: Op, joins: list[Op]) -> None:
    builder, is_packed = Builder.preceding(replicated), attribute(joins[0], "is_packed")
    by_core = []
    for core in range(_count_cores(replicated, joins)):
        operands = [join.operands[0 if is_packed else core] for join in joins]
        is_shared = is_packed and len(set(operands)) == 1
        attrs = replicated.attrs | {"is_packed": is_shared}
        operands = operands[:1] if is_shared else operands
        by_core.append(builder.create(REPLICATED_INPUT, operands, [operands[0].type], attrs).result)
    attrs = joins[0].attrs | {"is_packed": False}
    new = builder.create(PARTITIONED_INPUT, by_core, [replicated.result.type], attrs)
    replicated.replace_with(new.results)


def _count_cores(replicated: Op, joins: list[Op]) -> int:
    """Also checks that every replica is partitioned in the same way."""
    first, is_packed = joins[0], attribute(joins[0], "is_packed")
    metadata = next((op for op in replicated.block or () if op.name == METADATA), None)
    if metadata is None and is_packed:
        raise op_error(first, "num cores per replica unavailable, metadata missing?")
    cores: int = attribute(metadata, "num_cores_per_replica") if metadata else len(first.operands)
    for join in joins:
        if (found := join.attrs["partition_dims"]) != (wanted := first.attrs["partition_dims"]):
            raise op_error(join, f"expects partition_dims = {list(wanted)} but found {list(found)}")
        if attribute(join, "is_packed") != is_packed:
            raise op_error(join, "packing should match across ops")
        if len(join.operands) != (count := 1 if is_packed else cores):
            raise op_error(join, f"expects {count} operands but found {len(join.operands)}")
        if join.pick(*_SHARDINGS) != first.pick(*_SHARDINGS):
            inputs = f"all inputs from '{PARTITIONED_INPUT}' ops"
            raise op_error(replicated, f"expects {inputs} to have identical XLA sharding")
    return cores
