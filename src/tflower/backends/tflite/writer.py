"""Stores a module of tfl ops as a .tflite file."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Mapping, Sequence
from typing import BinaryIO

from tflower.backends.tflite.blockwise import SCALES
from tflower.backends.tflite.buffers import to_buffer
from tflower.backends.tflite.builtins import STORED_TYPES, Builtin, builtin_named
from tflower.backends.tflite.flex import CUSTOM
from tflower.backends.tflite.lstm import LSTM, STATE_OPERANDS
from tflower.backends.tflite.newer_fields import require_writable
from tflower.backends.tflite.numbering import (
    OUTDATED_BY_CHANGE,
    interface_of,
    layout_checksum,
    renumber_subgraphs,
    renumber_tensors,
)
from tflower.backends.tflite.options import REGION_FIELDS, is_option, to_options
from tflower.backends.tflite.state import INITIALIZES
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.formats import flatbuffer
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.literals import to_bytes
from tflower.ir.locations import node_name
from tflower.ir.symbols import entry_functions, functions, is_public
from tflower.ir.types import QuantizedType, TensorType, Type

_ABSENT = -1
_MOST_REPEATED_BYTES = 1 << 30


def write(module: Op, file: BinaryIO) -> None:
    """Each signature is a subgraph, in the module's order. The subgraphs of regions come after."""
    flatbuffer.write(ModelWriter(module).model, file)


def operators(function: Op) -> list[Op]:
    """In the order in which LiteRT numbers them."""
    return [op for op in function.body if builtin_named(op.name)]


def version_checksum(op: Op) -> int:
    """Of all that an op's version may depend on: types, ranks, its weights' shape, and options."""
    tensors = [
        (x.dtype, isinstance(x.type.element, QuantizedType), x.has_rank and x.rank)
        for x in (*op.operands, *op.results)
        if isinstance(x.type, TensorType)
    ]
    weights = [x.constant.shape for x in op.operands[1:2] if x.constant]
    options = [
        x for name, x in sorted(op.attrs.items()) if is_option(name) and isinstance(x, int | str)
    ]
    return zlib.crc32(ascii((tensors, weights, options)).encode())


def version_of(op: Op, builtin: Builtin) -> int:
    """The one that the op was read with, unless the op has changed and we can tell another."""
    recorded = op.attrs.get(tfl.VERSION)
    if recorded and (not builtin.dtypes or recorded[1] == version_checksum(op)):
        return int(recorded[0])
    return builtin.version(op)


def _records(op: Op) -> Sequence[Attributes]:
    return op.attrs.get(tfl.SUBGRAPHS) or [{}] * len(op.regions)


class ModelWriter:
    def __init__(self, module: Op) -> None:
        require_writable(module)
        recorded = module.attrs.get(tfl.FILE, {})
        self.model = flatbuffer.Model(recorded.get("description", "tflower"))
        self.blocks: dict[int, Block] = {}
        """What each subgraph was made from, by the subgraph's `id`."""
        self.keeps_numbers = True
        self._buffers: dict[Hashable, flatbuffer.Buffer] = {}
        self._old_numbers: list[int] = []
        self._repeated_bytes = 0
        private = [f for f in functions(module) if not is_public(f) and tfl.SUBGRAPHS in f.attrs]
        stored = [*entry_functions(module), *private]
        self.function_numbers = {
            function.attrs["sym_name"]: self._reserve(signature_key(function), *_records(function))
            for function in stored
        }
        for number, function in enumerate(stored):
            self._add_function(number, function)
        self.keeps_numbers &= renumber_subgraphs(self.model, self._old_numbers)
        self._add_metadata(recorded, interface_of(module))

    def _reserve(self, name: str, record: Attributes) -> int:
        subgraph = flatbuffer.Subgraph(record.get("name", name))
        subgraph.debug_index = record.get("debug_index", -1)
        self.model.subgraphs.append(subgraph)
        self._old_numbers.append(record.get("index", -1))
        return len(self._old_numbers) - 1

    def _add_function(self, number: int, function: Op) -> None:
        inputs, outputs = named_inputs(function), named_outputs(function)
        names = {value: name for name, value in [*reversed(outputs.items()), *inputs.items()]}
        subgraph = self.model.subgraphs[number]
        _SubgraphWriter(subgraph, names, self).fill(function.body, *_records(function))
        if is_public(function) and function.attrs.keys().isdisjoint([INITIALIZES, tfl.UNSIGNED]):
            sides = zip((inputs, outputs), (subgraph.inputs, subgraph.outputs), strict=True)
            tensors = (dict(zip(side, numbers, strict=True)) for side, numbers in sides)
            signature = flatbuffer.Signature(signature_key(function), number, *tensors)
            self.model.signatures.append(signature)

    def add_region(self, name: str, block: Block, record: Attributes) -> int:
        number = self._reserve(name, record)
        names = {argument: f"{name}/input_{argument.index}" for argument in block.arguments}
        _SubgraphWriter(self.model.subgraphs[number], names, self).fill(block, record)
        return number

    def buffer(self, constant: Constant | None) -> flatbuffer.Buffer | None:
        if constant is None or not constant.size:
            return None
        if constant.key not in self._buffers:
            self._count_repeats(constant)
            self._buffers[constant.key] = to_buffer(constant)
        return self._buffers[constant.key]

    def _count_repeats(self, constant: Constant) -> None:
        """A few bytes of a model can claim any number of one value."""
        if constant.size > SMALL and constant.single_value() is not None:
            self._repeated_bytes += constant.nbytes
        if self._repeated_bytes > _MOST_REPEATED_BYTES:
            message = (
                f"constants of one repeated value, such as {constant.type}, would take over 1 GiB"
            )
            raise error("too-large", message)

    def _add_metadata(self, recorded: Attributes, interface: object) -> None:
        self.model.rest = to_bytes(recorded.get("rest", ""))
        self.model.files = {x["name"]: to_bytes(x["data"]) for x in recorded.get("files", ())}
        self.model.metadata = [
            (entry.get("name"), self.buffer(entry.get("data")))
            for entry in recorded.get("metadata", ())
            if self._still_holds(entry)
            if entry.get("interface", interface) == interface
        ]

    def _still_holds(self, entry: Attributes) -> bool:
        if "layout" in entry:
            return bool(entry["layout"] == layout_checksum(self.model))
        return self.keeps_numbers or entry.get("name") not in OUTDATED_BY_CHANGE


class _SubgraphWriter:
    def __init__(
        self, subgraph: flatbuffer.Subgraph, names: dict[Value, str], shared: ModelWriter
    ) -> None:
        self.subgraph, self.shared, self.names = subgraph, shared, names
        self._numbers: dict[Hashable, int] = {}
        self._taken = set(names.values())
        self._input_records: Mapping[Value, Attributes] = {}
        self._old_numbers: list[int] = []
        self._scale_tensors: list[int] = []
        """Those that other tensors refer to by their old numbers."""

    def fill(self, block: Block, record: Attributes) -> None:
        self.shared.blocks[id(self.subgraph)] = block
        if len(inputs := record.get("inputs", ())) == len(block.arguments):
            self._input_records = dict(zip(block.arguments, inputs, strict=True))
        self.subgraph.inputs = list(map(self.tensor, block.arguments))
        for op in block:
            if builtin := builtin_named(op.name):
                self.subgraph.operators.append(self.operator(op, builtin))
            elif op.name == tfl.TENSOR:
                self.tensor(op.result)
        self.subgraph.outputs = list(map(self.tensor, block.terminator.operands))
        keeps_numbers = renumber_tensors(self.subgraph, self._old_numbers)
        self.shared.keeps_numbers &= keeps_numbers
        if any(x >= len(self._old_numbers) or not keeps_numbers for x in self._scale_tensors):
            message = "its blockwise scales are found by number, so its ops cannot be changed"
            raise error("unsupported-op", f"subgraph '{self.subgraph.name}': {message}")

    def tensor(self, value: Value) -> int:
        if (number := self._numbers.get(value)) is not None:
            return number
        if value.type is types.none:
            return _ABSENT
        constant = value.constant
        record = tfl.record_of(value) if value.op else self._input_records.get(value, {})
        is_shared = constant is not None and not record and value not in self.names
        identity = (constant.key, value.type) if constant and is_shared else value
        if identity not in self._numbers:
            self._numbers[identity] = len(self.subgraph.tensors)
            self.subgraph.tensors.append(self._described(value, record))
            self._old_numbers.append(record.get("index", -1))
            if SCALES in record:
                weights = self.subgraph.tensors[-1]
                weights.block_scales = self._block_scales(record[SCALES], weights.name)
        return self._numbers[identity]

    def _block_scales(self, record: Attributes, owner: str) -> int:
        scales: Constant = record["value"]
        if (identity := (SCALES, record.get("index"), scales.key)) not in self._numbers:
            self._numbers[identity] = len(self.subgraph.tensors)
            name, type = record.get("name", f"{owner}/scales"), STORED_TYPES[scales.type.dtype]
            buffer = self.shared.buffer(scales)
            self.subgraph.tensors.append(flatbuffer.Tensor(name, type, scales.shape, buffer))
            self._old_numbers.append(record.get("index", -1))
        return self._numbers[identity]

    def _described(self, value: Value, record: Attributes) -> flatbuffer.Tensor:
        # READ_VARIABLE resizes its result only if the file gives that no shape.
        type = value.tensor_type
        is_resized = not type.is_static and not record and value.producer("tfl.read_variable")
        shape = None if is_resized else type.shape
        name = record["name"] if "name" in record else self.names.get(value) or self._name(value)
        sizes = [size if isinstance(size, int) else -1 for size in shape or ()]
        if sizes and max(sizes) >= 2**31:
            raise error(
                "too-large", f"'{name}' has the shape {sizes}, but TFLite's sizes are int32"
            )
        tensor = flatbuffer.Tensor(
            name,
            STORED_TYPES[type.dtype],
            None if shape is None else sizes,
            self.shared.buffer(value.constant or record.get("data")),
            _quantization(type.element),
        )
        if record:
            tensor.is_variable = "is_variable" in record
            tensor.rest = to_bytes(record.get("rest", ""))
            if type.admits(first := record.get("first_shape")):
                tensor.first_shape = first
            self._scale_tensors += record.get("scale_tensors", ())
        return tensor

    def _name(self, value: Value) -> str:
        """That of the user's node, with a number after `;` for the other tensors that it became."""
        assert value.op is not None
        location, port = value.origin or (value.op.location, 0)
        name = node_name(location) or value.op.name
        name += f":{port}" if port else ""
        if value.origin is None or name in self._taken:
            return f"{name};{len(self.subgraph.tensors)}"
        self._taken.add(name)
        return name

    def operator(self, op: Op, builtin: Builtin) -> flatbuffer.Operator:
        inputs, outputs = [*map(self.tensor, op.operands)], [*map(self.tensor, op.results)]
        for number in inputs[STATE_OPERANDS] if op.name == LSTM else ():
            self.subgraph.tensors[number].is_variable = True
        count = len(tfl.true_operands(op))
        operator = flatbuffer.Operator(
            builtin.code, version_of(op, builtin), inputs[:count], outputs
        )
        operator.intermediates = inputs[count:]
        if tfl.OMITTED in op.attrs and operator.inputs[-1:] == [_ABSENT]:
            operator.inputs = operator.inputs[:-1]
        if tfl.REST in op.attrs:
            operator.rest = to_bytes(op.attrs[tfl.REST])
        if op.name == CUSTOM:
            operator.custom_code = op.attrs["custom_code"]
            operator.custom_options = to_bytes(op.attrs["custom_option"])
        elif table := op.attrs.get(tfl.OPTIONS_TABLE, builtin.table):
            options = to_options(op, table, self.shared.function_numbers.__getitem__)
            operator.options_table, operator.options = table, options | self._regions(op)
        return operator

    def _regions(self, op: Op) -> dict[str, int]:
        if not op.regions:
            return {}
        name = node_name(op.location) or op.name
        return {
            field: self.shared.add_region(f"{name}/{field[:4]}", region.blocks[0], record)
            for field, region, record in zip(
                REGION_FIELDS[op.name], op.regions, _records(op), strict=True
            )
        }


def _quantization(element: Type) -> flatbuffer.Quantization | None:
    if not isinstance(element, QuantizedType):
        return None
    return flatbuffer.Quantization(element.scales, element.zero_points, element.axis or 0)
