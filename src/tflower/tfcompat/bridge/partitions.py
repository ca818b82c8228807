"""The ops that spread one value, or one variable, over the cores of a replica."""

from __future__ import annotations

from tflower.analysis.nesting import ops_named
from tflower.dialects.op_defs import attribute
from tflower.dialects.tf_device import CLUSTER_FUNC
from tflower.ir.core import Op, Value, erase_dead
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.symbols import FUNCTION, argument_attrs, functions
from tflower.ir.types import TensorType, held_type
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.tfcompat.bridge.hosts import cores_per_replica
from tflower.tfcompat.bridge.markers import (
    METADATA,
    PARTITIONED_INPUT,
    PARTITIONED_OUTPUT,
    REPLICATED_INPUT,
    USE_SPMD,
    device_of,
)
from tflower.tfcompat.bridge.parameters import beyond_parallel_execute
from tflower.tfcompat.bridge.shardings import (
    REPLICATED,
    SHARDING,
    SHARDING_V2,
    Sharding,
    decoded,
    stated_sharding,
)

_SHARDINGS = (SHARDING, SHARDING_V2)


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


@named_pass("tf-tpu-resource-partition")
def partition_reads_and_writes(module: Op) -> None:
    """Read and write each core's own variable, where an SPMD cluster uses a partitioned one."""
    for call in ops_named(module, CLUSTER_FUNC):
        if call.attrs.get(USE_SPMD) is not True:
            continue
        for result in map(beyond_parallel_execute, call.results):
            for write in result.users:
                if write.name == ASSIGN and (join := _joined_variables(write)):
                    _write_parts(write, join, _variable_of_each_core(join, call))
        for read in dict.fromkeys(x.producer(READ) for x in call.operands):
            if read and (join := _joined_variables(read)):
                _read_parts(read, join)


def _joined_variables(access: Op) -> Op | None:
    """Only if their types say what the parts are."""
    join = access.operands[0].producer(PARTITIONED_INPUT)
    return join if join and all(held_type(x.type) for x in join.operands) else None


def _part_type(variable: Value) -> TensorType:
    held = held_type(variable.type)
    assert held is not None
    return held


def _variable_of_each_core(join: Op, call: Op) -> list[Value]:
    cores, is_packed = call.attrs.get("num_cores_per_replica"), attribute(join, "is_packed")
    if not isinstance(cores, int):
        if is_packed:
            raise op_error(join, "num cores per replica unavailable")
    elif len(join.operands) != (count := 1 if is_packed else cores):
        raise op_error(join, f"expects {count} operands but found {len(join.operands)}")
    return join.operands * (cores_per_replica(call) if is_packed else 1)


def _write_parts(write: Op, join: Op, variables: list[Value]) -> None:
    builder, attrs = Builder.preceding(write), join.pick("partition_dims", *_SHARDINGS)
    split = builder.create(
        PARTITIONED_OUTPUT, write.operands[1:], map(_part_type, variables), attrs
    )
    for variable, part in zip(variables, split.results, strict=True):
        builder.create(ASSIGN, [variable, part], [])
    write.erase()
    erase_dead([join])


def _read_parts(read: Op, join: Op) -> None:
    builder = Builder.preceding(read)
    parts = {
        x: builder.create(READ, [x], [_part_type(x)]).result for x in dict.fromkeys(join.operands)
    }
    operands = [parts[variable] for variable in join.operands]
    attrs = join.pick("partition_dims", "is_packed", *_SHARDINGS)
    whole = builder.create(PARTITIONED_INPUT, operands, [read.result.type], attrs).result
    read.result.replace_uses(whole, lambda user: user.name == CLUSTER_FUNC)
    if read.result.uses:
        _require_whole_copies(join)
    read.replace_with(operands[:1])
    erase_dead([join])


def _require_whole_copies(join: Op) -> None:
    """The host gets the first core's part, so that must be all there is."""
    rule = "variable used in outside compiled code is only supported with"
    if any(count != 1 for count in join.attrs["partition_dims"]) or decoded(
        stated_sharding(join) or ""
    ) != Sharding(REPLICATED):
        raise op_error(join, f"{rule} REPLICATED sharding")
    if attribute(join, "is_packed") or any("COMPOSITE" in _device_of(x) for x in join.operands):
        raise op_error(join, f"{rule} UNPACKED ops: pass it through tf.identity, or do not pack it")


def _device_of(variable: Value) -> str:
    if variable.op:
        return device_of(variable.op)
    owner = variable.block and variable.block.parent
    stated = argument_attrs(owner)[variable.index] if owner and owner.name == FUNCTION else {}
    return str(stated.get("tf.device", ""))
