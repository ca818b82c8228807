"""Puts a cluster under a tf_device.replicate, in place of its TPUReplicatedInput and Output ops."""

from __future__ import annotations

from tflower.dialects.tf_device import DEVICE_RETURN, new_replicate
from tflower.ir.core import Block, Op, Value, captured_values
from tflower.ir.op_errors import op_error
from tflower.passes.outline import substitute
from tflower.tfcompat.bridge.markers import (
    MIRRORED_INDICES,
    PARTITIONED_INPUT,
    PARTITIONED_OUTPUT,
    REPLICATED_INPUT,
    REPLICATED_OUTPUT,
)


def replicate_cluster(cluster: Op, count: int, cores: int) -> None:
    """Ops that join or split a value over a replica's cores move under the replicate too."""
    splits = [_splits_of(result, count) for result in cluster.results]
    if count == 1:
        return
    joins = [op for x in captured_values(cluster) if (op := x.producer(PARTITIONED_INPUT))]
    for join in joins:
        if len(join.operands) != (wanted := 1 if join.attrs.get("is_packed") else cores):
            raise op_error(join, f"requires {wanted} operands but found {len(join.operands)}")
    joins = [op for op in joins if any(x.producer(REPLICATED_INPUT) for x in op.operands)]
    inputs = _replicated_inputs(cluster, count)
    body = Block(op.operands[0].type.erased for op in inputs)
    mapping = {op.result: argument for op, argument in zip(inputs, body.arguments, strict=True)}
    for join in joins:
        body.insert(join.clone(mapping))
    substitute(cluster.body, mapping)
    block, place = cluster.block, cluster.next
    assert block is not None
    outer_uses = [list(result.uses) for result in cluster.results]
    body.insert(cluster.detach())
    returned: list[Value] = []
    starts = []
    for result, ops in zip(cluster.results, splits, strict=True):
        starts.append(len(returned) * count)
        returned += (
            body.insert(ops[0].clone({ops[0].operands[0]: result})).results if ops else [result]
        )
    body.insert(Op(DEVICE_RETURN, returned, location=cluster.location))
    groups = [op.operands for op in inputs if not op.attrs.get("is_packed")]
    packed = [op.operands[0] for op in inputs[len(groups) :]]
    replicate = block.insert(new_replicate(count, groups, packed, body, cluster.location), place)
    if mirrored := [i for i, op in enumerate(inputs) if op.attrs.get("is_mirrored_variable")]:
        replicate.attrs[MIRRORED_INDICES] = tuple(mirrored)
    for start, uses, ops in zip(starts, outer_uses, splits, strict=True):
        for replica, op in enumerate(ops):
            op.replace_with(replicate.results[start + replica :: count][: len(op.results)])
        _redirect(uses, replicate.results[start : start + count], is_split=bool(ops))
    for join in joins:
        if not join.result.uses:
            join.erase()


def _replicated_inputs(cluster: Op, count: int) -> list[Op]:
    """In order of first use, but with the packed ones last."""
    values = []
    for value in captured_values(cluster):
        values += join.operands if (join := value.producer(PARTITIONED_INPUT)) else [value]
    inputs = list(dict.fromkeys(op for x in values if (op := x.producer(REPLICATED_INPUT))))
    for op in inputs:
        if len(op.operands) != (wanted := 1 if op.attrs.get("is_packed") else count):
            raise op_error(op, f"requires {wanted} operands")
    return sorted(inputs, key=lambda op: bool(op.attrs.get("is_packed")))


def _redirect(uses: list[tuple[Op, int]], by_replica: list[Value], *, is_split: bool) -> None:
    for user, index in (use for use in uses if use[0].block is not None):
        if user.name != REPLICATED_OUTPUT:
            user.set_operand(index, by_replica[0])
        elif is_split:
            user.erase()
        elif len(user.results) == len(by_replica):
            user.replace_with(by_replica)
        else:
            raise op_error(user, f"requires {len(by_replica)} results")


def _splits_of(result: Value, count: int) -> list[Op]:
    """The op that splits this result over the cores, for each replica, if that is all its use."""
    output = _sole_user(result, REPLICATED_OUTPUT)
    found = [_sole_user(value, PARTITIONED_OUTPUT) for value in output.results] if output else []
    splits = [op for op in found if op is not None]
    if splits and len(splits) != count:
        wanted = f"zero or {count} 'TPUPartitionedOutput' op(s)"
        raise op_error(splits[0], f"expected {wanted}, instead got {len(splits)}")
    for op in [output, *splits] if output and splits else []:
        while identity := op.operands[0].sole_producer("tf.Identity"):
            identity.replace_with(identity.operands[:1])
    return splits


def _sole_user(value: Value, name: str) -> Op | None:
    """Looks through identities."""
    while len(value.uses) == 1 and value.users[0].name == "tf.Identity":
        value = value.users[0].result
    return value.users[0] if len(value.uses) == 1 and value.users[0].name == name else None
