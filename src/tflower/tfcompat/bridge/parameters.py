"""Tells XLA what it may assume about the arguments of an outlined cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tflower.analysis.nesting import enclosing, ops_named
from tflower.dialects.tf_device import CLUSTER_FUNC, LAUNCH, PARALLEL_EXECUTE, REPLICATE
from tflower.ir import types
from tflower.ir.attributes import OpaqueAttr, TypedInt
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import function_named, symbol_table, update_type
from tflower.passes.device_regions import unwrap
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.passes.signatures import add_argument, set_argument_attr
from tflower.tfcompat.bridge.markers import ALIASING_OUTPUT, MIRRORED_INDICES, REPLICATION_INFO

_ANNOTATION, _BOUNDS = "tf.TPUAnnotateTensorsWithDynamicShape", "mhlo.type_extensions"


def cluster_calls(module: Op) -> Iterator[tuple[Op, Op]]:
    """Each cluster_func, with its function."""
    symbols = symbol_table(module)
    for call in ops_named(module, CLUSTER_FUNC):
        yield call, function_named(call.attrs["func"].name, call, symbols, 0)


def _annotate(call: Op, function: Op, index: int, name: str, value: object) -> None:
    if len(call.operands) != len(function.body.arguments):
        raise op_error(call, "does not have the operands that its function takes")
    set_argument_attr(function, index, name, value)


def beyond_parallel_execute(result: Value) -> Value:
    """What stands for a result beyond the parallel_execute that only passes it on."""
    if len(result.uses) == 1:
        [(user, index)] = result.uses
        if user.info.terminator and user.parent and user.parent.name == PARALLEL_EXECUTE:
            ends = [block.terminator for block in user.parent.blocks]
            start = sum(len(end.operands) for end in ends[: ends.index(user)])
            return user.parent.results[start + index]
    return result


def _stores(results: list[Value]) -> dict[Value, list[int]]:
    """For each variable, the results whose one use is to be assigned to it."""
    stores = defaultdict(list)
    for index, result in enumerate(results):
        if len(result.uses) == 1 and result.users[0].name == ASSIGN:
            stores[result.users[0].operands[0]].append(index)
    return stores


def _loads(operands: list[Value]) -> dict[Value, list[int]]:
    """For each variable, the operands that are read from it."""
    loads = defaultdict(list)
    for index, operand in enumerate(operands):
        if read := operand.producer(READ):
            loads[read.operands[0]].append(index)
    return loads


@named_pass("tf-tpu-resource-read-for-write")
def read_what_is_written(module: Op) -> None:
    """Also pass a cluster each variable that it only writes, so that its buffer can be reused."""
    for call, function in cluster_calls(module):
        loads = _loads(call.operands)
        if replicate := enclosing(call, REPLICATE):
            loads |= _loads(replicate.operands)
        for handle, indices in _stores(call.results).items():
            is_later = handle.op is not None and handle.op in _ops_after(call)
            if len(indices) == 1 and handle not in loads and not is_later:
                type = call.results[indices[0]].type.erased
                read = Builder.preceding(call).create(READ, [handle], [type])
                call.set_operands([*call.operands, read.result])
                add_argument(function, type)


def _ops_after(op: Op) -> Iterator[Op]:
    while op.next is not None:
        yield (op := op.next)


@named_pass("tf-device-mark-input-output-aliases")
def mark_aliases(module: Op) -> None:
    """Pair each argument that is read from a variable with the result that is written to it."""
    for call, function in cluster_calls(module):
        stores, loads = (
            _stores(list(map(beyond_parallel_execute, call.results))),
            _loads(call.operands),
        )
        pairs = [(loads[handle], outputs) for handle, outputs in stores.items()]
        if all(len(inputs) <= len(outputs) == 1 for inputs, outputs in pairs):
            for inputs, outputs in pairs:
                if inputs and len(call.operands[inputs[0]].uses) == 1:
                    _annotate(call, function, inputs[0], ALIASING_OUTPUT, outputs[0])


@named_pass("tf-annotate-parameter-replication")
def mark_replicated_parameters(module: Op) -> None:
    """Mark the arguments of a replicated cluster that are the same in every replica."""
    for call, function in cluster_calls(module):
        replicate = enclosing(call, REPLICATE)
        for index, operand in enumerate(call.operands):
            if replicate and _is_same_everywhere(operand, replicate):
                _annotate(call, function, index, "mhlo.is_same_data_across_replicas", True)


def _is_same_everywhere(value: Value, replicate: Op) -> bool:
    while source := value.producer("tf.Identity", READ):
        value = source.operands[0]
    if value.block is replicate.body:
        return value.index in replicate.attrs.get(MIRRORED_INDICES, ())
    assert value.parent_block is not None
    return not value.parent_block.terminator.is_inside(replicate)


@named_pass("tf-tpu-annotate-dynamic-shape-inputs")
def mark_bounded_parameters(module: Op) -> None:
    """Make a vector's size a bound, if TPUAnnotateTensorsWithDynamicShape gives it to a cluster."""
    for call, function in cluster_calls(module):
        if REPLICATION_INFO not in call.attrs:
            continue
        indices = [index for index, x in enumerate(call.operands) if _is_annotated(x)]
        call.attrs["_dynamic_arg_index"] = tuple(TypedInt(index, types.i32) for index in indices)
        for index in indices:
            if (given := call.operands[index]).is_static and given.rank == 1:
                bounds = OpaqueAttr(f"#{_BOUNDS}<bounds = [{given.shape[0]}]>")
                _annotate(call, function, index, _BOUNDS, bounds)
                function.body.arguments[index].type = given.tensor_type.with_shape([ANY])
                update_type(function)
    for op in ops_named(module, _ANNOTATION):
        holder = op.parent
        op.replace_with(list(op.operands))
        if holder and holder.name == LAUNCH and holder.body.first is holder.body.last:
            unwrap(holder)


def _is_annotated(value: Value) -> bool:
    launch = value.producer(LAUNCH)
    returned = launch.body.terminator.operands[value.index :][:1] if launch else [value]
    return any(x.producer(_ANNOTATION) for x in returned)
