"""Verifiers of the tf_device dialect, with TensorFlow's messages: tools match on them."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.ir.attributes import DenseArray, SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.op_errors import required
from tflower.ir.symbols import FUNCTION, MODULE
from tflower.ir.types import TensorType, Type

LAUNCH, DEVICE_RETURN = "tf_device.launch", "tf_device.return"
SEGMENTS = "operandSegmentSizes"


def replica_inputs(replicate: Op) -> list[list[Value]]:
    """For each block argument, its operand in each replica, or the one that they all share."""
    count, split = replicate.attrs["n"], replicate.attrs[SEGMENTS].values[0]
    groups = [replicate.operands[start : start + count] for start in range(0, split, count)]
    return groups + [[value] for value in replicate.operands[split:]]


def _single_blocks(op: Op, name: str) -> Iterator[str]:
    for index, region in enumerate(op.regions):
        if len(region.blocks) != 1:
            yield f"region #{index} ('{name}') failed to verify constraint: region with 1 blocks"
        elif (last := region.blocks[0].last) is None:
            yield "expects a non-empty block"
        elif last.name != DEVICE_RETURN and not last.info.parent:  # Else it is that op's fault.
            yield f"expects regions to end with '{DEVICE_RETURN}', found '{last.name}'"


def _body(op: Op) -> Iterator[str]:
    if len(op.regions) != 1:
        yield "requires one region"
    yield from _single_blocks(op, "body")


def wrapper(op: Op) -> Iterator[str]:
    if op.operands:
        yield "requires zero operands"
    if op.name == LAUNCH:
        yield from required(op, device=str)
    yield from _body(op)


def _are_compatible(a: Type, b: Type) -> bool:
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        return a.element == b.element and a.admits(b.shape)
    return a == b


def replicate(op: Op) -> Iterator[str]:
    yield from required(op, n=int, operandSegmentSizes=DenseArray)
    if (count := op.attrs["n"]) < 2:
        kind = "32-bit signless integer attribute whose minimum value is 2"
        yield f"attribute 'n' failed to satisfy constraint: {kind}"
    yield from _body(op)
    yield from _replica_devices(op.attrs.get("devices", {}), count)
    yield from _replica_inputs(op, count)
    returned = op.body.terminator.operands
    if len(op.results) != count * len(returned):
        wanted = f"'n' * number of terminator operands ({count} * {len(returned)})"
        yield f"expects number of results ({len(op.results)}) to be equal to {wanted}"
    for result in op.results:
        if not _are_compatible(result.type, returned[index := result.index // count].type):
            yield f"incompatible types for result {result.index} and terminator operand {index}"


def _replica_devices(devices: object, count: int) -> Iterator[str]:
    for names in devices.values() if isinstance(devices, dict) else [None]:
        if not isinstance(names, tuple):
            yield "expects 'devices' to be a map alias and device name list."
        elif not all(isinstance(name, str) for name in names):
            yield "expects 'devices' to be a consists of string list as values."
        elif len(names) != count:
            yield f"expects number of devices ({len(names)}) to be equal to 'n' ({count})"


def _replica_inputs(op: Op, count: int) -> Iterator[str]:
    sizes, arguments = op.attrs[SEGMENTS].values, op.body.arguments
    if len(sizes) != 2 or min(sizes) < 0 or sum(sizes) != len(op.operands):
        yield f"expects '{SEGMENTS}' to split its {len(op.operands)} operands in two"
    inputs = f"number of replicated inputs ({sizes[0]})"
    if sizes[0] % count:
        yield f"expects {inputs} to be evenly divisible by 'n' ({count})"
    if len(arguments) != sizes[0] // count + sizes[1]:
        wanted = f"{inputs} / 'n' ({count}) + number of packed inputs ({sizes[1]})"
        yield f"expects number of block arguments ({len(arguments)}) to be equal to {wanted}"
    groups = zip(replica_inputs(op), arguments, strict=True)
    pairs = [(operand, argument) for group, argument in groups for operand in group]
    for index, (operand, argument) in enumerate(pairs):
        if not _are_compatible(operand.type, argument.type):
            both = f"('{operand.type}') and block argument {argument.index} ('{argument.type}')"
            yield f"expects operand {index} {both} to have compatible types"


def parallel_execute(op: Op) -> Iterator[str]:
    if not op.regions:
        yield "must have at least one region."
    yield from _single_blocks(op, "regions")
    returned = [value for block in op.blocks for value in block.terminator.operands]
    if any(a.type.erased != b.type.erased for a, b in zip(returned, op.results, strict=False)):
        yield "output types must be a concatenated list of output types for each regions."
    if len(returned) != len(op.results):
        total = f"the total number of outputs from all regions ({len(returned)})"
        yield f"number of output types ({len(op.results)}) must match {total}."


def cluster_func(op: Op) -> Iterator[str]:
    yield from required(op, func=SymbolRef)
    name, module = op.attrs["func"].name, op.parent
    while module is not None and module.name != MODULE:
        module = module.parent
    if module and not any(x.name == FUNCTION and x.attrs["sym_name"] == name for x in module.body):
        yield f"'func' attribute refers to an undefined function: {name}"
