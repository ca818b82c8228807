"""Gives subgraphs and tensors the numbers that they had in the file that they were read from.

Apps and metadata may refer to them by number. Once a pass has added or removed some, the old
numbers mean nothing, and are not restored.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import TypeVar

from tflower.backends.tflite.options import each, names_subgraphs
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.formats.flatbuffer import Model, Subgraph, Tensor
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions

T = TypeVar("T")
_LONGEST_INDEX = 64

MEMORY_PLAN = "OfflineMemoryAllocation"
# The metadata that may be wrong once ops have been moved, and once some have been replaced.
OUTDATED_BY_MOVING = (MEMORY_PLAN, "model_control_dependencies")
OUTDATED_BY_CHANGE = (*OUTDATED_BY_MOVING, "min_runtime_version")
APP_METADATA = "TFLITE_METADATA"
"""It describes the first subgraph's inputs and outputs by position."""


def interface_of(module: Op) -> tuple[tuple[str, ...], ...]:
    """What `APP_METADATA` holds good for."""
    function = entry_functions(module)[0]
    return tuple(named_inputs(function)), tuple(named_outputs(function))


def layout_checksum(model: Model) -> int:
    """Of all that `OUTDATED_BY_MOVING` relies on: the ops in order, and their tensors' sizes."""
    layout = [
        (
            list(map(_layout_of, subgraph.tensors)),
            [
                (op.code, *map(int, op.inputs), None, *map(int, op.outputs))
                for op in subgraph.operators
            ],
            (*map(int, subgraph.inputs), None, *map(int, subgraph.outputs)),
        )
        for subgraph in model.subgraphs
    ]
    return zlib.crc32(ascii(layout).encode())


def _layout_of(tensor: Tensor) -> tuple[object, ...]:
    """A few integers may say where a slice starts."""
    data, sizes = tensor.buffer, [abs(int(n)) for n in tensor.first_shape or tensor.shape or ()]
    is_index = data and tensor.type in ("INT32", "INT64") and data.size <= _LONGEST_INDEX
    content = data.read().tobytes() if data and is_index else bool(data)
    return tensor.type, sizes, bool(tensor.is_variable), content


def _is_complete(numbers: Sequence[int]) -> bool:
    return sorted(numbers) == list(range(len(numbers)))


def _placed(items: Sequence[T], numbers: Sequence[int]) -> list[T]:
    return [items[index] for index in sorted(range(len(items)), key=numbers.__getitem__)]


def renumber_tensors(subgraph: Subgraph, numbers: Sequence[int]) -> bool:
    """Returns whether it could."""
    if not _is_complete(numbers):
        return False

    def new(old: Sequence[int]) -> list[int]:
        return [number if number < 0 else numbers[number] for number in old]

    subgraph.tensors = _placed(subgraph.tensors, numbers)
    subgraph.inputs, subgraph.outputs = new(subgraph.inputs), new(subgraph.outputs)
    for tensor in subgraph.tensors:
        if tensor.block_scales is not None:
            tensor.block_scales = numbers[tensor.block_scales]
    for operator in subgraph.operators:
        operator.inputs, operator.outputs = new(operator.inputs), new(operator.outputs)
        operator.intermediates = new(operator.intermediates)
    return True


def renumber_subgraphs(model: Model, numbers: Sequence[int]) -> bool:
    """Returns whether it could. The first subgraph stays first, since apps run that one."""
    if not _is_complete(numbers) or numbers[0]:
        return False
    model.subgraphs = _placed(model.subgraphs, numbers)
    for signature in model.signatures:
        signature.subgraph = numbers[signature.subgraph]
    for operator in (operator for subgraph in model.subgraphs for operator in subgraph.operators):
        operator.options = {
            field: each(numbers.__getitem__, value) if names_subgraphs(field) else value
            for field, value in operator.options.items()
        }
    return True
