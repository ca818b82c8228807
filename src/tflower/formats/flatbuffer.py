"""Writes a .tflite flatbuffer, with the weights streamed in after it, one at a time."""

from __future__ import annotations

import functools
import itertools
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from tflower.formats.flatbuffer_builder import Builder
from tflower.formats.pieces import contiguous, pieces

_SCHEMA_VERSION = 3
_ALIGNMENT = 16
_LARGEST_FLATBUFFER = 2**31 - 2**27  # Leaves room for the graph.
_LARGEST_LEGACY_CODE = 127
_SAMPLED_BYTES = 4096


@dataclass
class Buffer:
    size: int
    elements: Callable[[], NDArray[Any]]
    """Computes an array of that many bytes, which need not be contiguous."""

    def read(self) -> NDArray[np.uint8]:
        return contiguous(self.elements()).reshape(-1).view(np.uint8)

    def pieces(self) -> Iterator[NDArray[np.uint8]]:
        return (piece.view(np.uint8) for piece in pieces(self.elements()))


@dataclass
class Quantization:
    scales: Sequence[float]
    zero_points: Sequence[int]
    axis: int = 0


@dataclass
class Tensor:
    name: str
    type: str
    shape: Sequence[int] | None
    """-1 for a size that is set at run time; None if the rank is."""
    buffer: Buffer | None = None
    quantization: Quantization | None = None
    is_variable: bool = False
    """An op may change it in place, and it outlasts the call."""
    first_shape: Sequence[int] | None = None
    """Its shape until it is resized. By default each size that is set at run time starts as 1."""
    rest: bytes = b""
    """The table's other fields, as `packed` gives them. Likewise in an operator and a model."""
    block_scales: int | None = None
    """The number of the tensor with its blockwise scales, in place of the one in `rest`."""


@dataclass
class Operator:
    code: str
    version: int
    inputs: Sequence[int]
    outputs: Sequence[int]
    options_table: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    """By the names of the fields in the schema's object API."""
    custom_code: str = ""
    custom_options: bytes = b""
    intermediates: Sequence[int] = ()
    rest: bytes = b""


@dataclass
class Subgraph:
    name: str
    tensors: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    debug_index: int = -1


@dataclass
class Signature:
    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass
class Model:
    description: str
    subgraphs: list[Subgraph] = field(default_factory=list)
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[tuple[str | None, Buffer | None]] = field(default_factory=list)
    """An entry of the schema's first, deprecated list has no name."""
    rest: bytes = b""
    files: dict[str, bytes] = field(default_factory=dict)
    """The zip archive that follows the flatbuffer, which holds labels and vocabularies."""
    newer_fields: dict[str, str] = field(default_factory=dict)
    """For each kind of table that has a field which was not read, the first place with one."""


@functools.cache
def enum_value(enum: str, name: str) -> int:
    return int(getattr(getattr(schema, enum), name))


@functools.cache
def enum_names(enum: str) -> dict[int, str]:
    members = vars(getattr(schema, enum)).items()
    return {number: name for name, number in members if not name.startswith("__")}


@functools.cache
def option_defaults(table: str) -> Mapping[str, Any]:
    """Raises KeyError if the schema has no such table of options."""
    return dict(vars(vars(schema)[f"{table}T"]()))


def packed(table: Any) -> bytes:
    """An object of the schema, as a flatbuffer of its own."""
    builder = flatbuffers.Builder(64)
    builder.Finish(table.Pack(builder))
    return bytes(builder.Output())


def check_options(table: str, options: Mapping[str, Any]) -> None:
    """Raises TypeError or ValueError if one cannot be stored."""
    try:
        packed(getattr(schema, f"{table}T")(**options))
    except struct.error as fault:
        raise ValueError(str(fault)) from None


def vector_of_tables(builder: flatbuffers.Builder, offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def unpacked(table: str, data: bytes) -> Any:
    return getattr(schema, f"{table}T").InitFromPackedBuf(data)


def blockwise_rest(block_size: int) -> bytes:
    """The `rest` of a tensor whose rows have symmetric scales, one for each block."""
    scheme = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(zeroPoints=-1, blockSize=block_size),
    )
    return packed(schema.TensorT(quantization=scheme))


def write(model: Model, file: BinaryIO, largest_inline: int = _LARGEST_FLATBUFFER) -> None:
    """Weights of more than `largest_inline` bytes in all go outside the flatbuffer proper."""
    encoder = _Encoder()
    header = encoder.encode(model, largest_inline)
    file.write(header)
    _reserve(file, sum(buffer.size + 2 * _ALIGNMENT for buffer in encoder.buffers))
    store = _BufferStore(file, encoder.is_inline)
    for buffer, from_end in zip(encoder.buffers, encoder.placeholders, strict=True):
        position, slot = store.place(buffer), len(header) - from_end
        if encoder.is_inline:
            struct.pack_into("<I", header, slot, position - 4 - slot)
        else:
            struct.pack_into("<Q", header, slot, position)
    # XNNPACK may read a little past the end of a tensor.
    file.write(bytes(_ALIGNMENT))
    file.truncate()
    if model.files:
        _append_archive(model.files, file)
    file.seek(0)
    file.write(header)


def _reserve(file: BinaryIO, size: int) -> None:
    """A file system writes faster into room that it has found all at once."""
    if hasattr(os, "posix_fallocate"):
        with suppress(OSError):  # Equal buffers are stored once, so less room may do.
            os.posix_fallocate(file.fileno(), file.tell(), size)


def _append_archive(files: Mapping[str, bytes], file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)


class _BufferStore:
    """Appends buffers to a file."""

    def __init__(self, file: BinaryIO, is_inline: bool) -> None:
        self._file, self._is_inline = file, is_inline
        self._end = file.tell()
        self._placed: dict[tuple[int, int], list[tuple[Buffer, int]]] = {}

    def place(self, buffer: Buffer) -> int:
        """Writes the bytes unless the file has them already, and returns where they are."""
        first = next(rest := buffer.pieces())
        sample = first[:: max(1, first.size // _SAMPLED_BYTES) | 1].tobytes()
        alike = self._placed.setdefault((buffer.size, zlib.crc32(sample)), [])
        for other, position in alike:
            if all(map(np.array_equal, other.pieces(), buffer.pieces())):
                return position
        prefix = struct.pack("<I", buffer.size) if self._is_inline else b""
        self._append(bytes(-(self._end + len(prefix)) % _ALIGNMENT) + prefix)
        alike.append((buffer, self._end))
        for piece in itertools.chain([first], rest):
            self._append(piece.data)
        return alike[-1][1]

    def _append(self, data: bytes | memoryview) -> None:
        self._end += self._file.write(data)


class _Encoder:
    def __init__(self) -> None:
        self.builder = Builder()
        self._table, self._tables = self.builder.table, self.builder.offsets
        self.buffers: list[Buffer] = []
        self.placeholders: list[int] = []
        """For each buffer, how far from the end lies the field that must point to its bytes."""
        self.is_inline = True
        self._buffer_numbers: dict[int, int] = {}
        self._codes: dict[tuple[str, int, str], int] = {}
        self._shared: dict[object, int] = {}
        self._options: dict[tuple[str, str], dict[str, int]] = {}

    def encode(self, model: Model, largest_inline: int) -> bytearray:
        subgraphs = [self._subgraph(subgraph) for subgraph in model.subgraphs]
        rare = self._metadata(model) | self._external_buffers(model)
        self.is_inline = sum(buffer.size + _ALIGNMENT for buffer in self.buffers) <= largest_inline
        # Buffer 0 is by convention the empty one.
        buffers = [self._table("Buffer"), *map(self._buffer, self.buffers)]
        root = self._table(
            "Model",
            Version=_SCHEMA_VERSION,
            OperatorCodes=self._tables([self._code(*code) for code in self._codes]),
            Subgraphs=self._tables(subgraphs),
            Description=self._string(model.description),
            Buffers=self._tables(buffers),
            SignatureDefs=self._tables([self._signature(s) for s in model.signatures]),
            **rare,
        )
        self.builder.Finish(root, file_identifier=b"TFL3")
        return bytearray(self.builder.Output())

    def _metadata(self, model: Model) -> dict[str, int]:
        entries = [(name, self._buffer_number(buffer)) for name, buffer in model.metadata]
        named = [
            self._table("Metadata", Name=self._string(name), Buffer=number)
            for name, number in entries
            if name is not None
        ]
        fields = {"Metadata": self._tables(named)} if named else {}
        if unnamed := [number for name, number in entries if name is None]:
            fields["MetadataBuffer"] = self._numbers(unnamed)
        return fields

    def _external_buffers(self, model: Model) -> dict[str, int]:
        if not model.rest:
            return {}
        rest = unpacked("Model", model.rest)
        lists = {
            "ExternalBufferGroups": rest.externalBufferGroups,
            "ExternalBuffers": rest.externalBuffers,
        }
        return {
            name: self._tables([table.Pack(self.builder) for table in tables or ()])
            for name, tables in lists.items()
        }

    def _numbers(self, numbers: Sequence[float], dtype: str = "<i4") -> int:
        """Equal vectors, such as most shapes, are stored once."""
        if (offset := self._shared.get(key := (dtype, *numbers))) is None:
            offset = self._shared[key] = (
                self.builder.integers(numbers)
                if dtype == "<i4"
                else self.builder.CreateNumpyVector(np.array(numbers, dtype))
            )
        return offset

    def _string(self, text: str) -> int:
        if (offset := self._shared.get(text)) is None:
            offset = self._shared[text] = self.builder.string(text.encode(errors="replace"))
        return offset

    def _buffer_number(self, buffer: Buffer | None) -> int:
        if buffer is None:
            return 0
        if id(buffer) not in self._buffer_numbers:
            self.buffers.append(buffer)
            self._buffer_numbers[id(buffer)] = len(self.buffers)
        return self._buffer_numbers[id(buffer)]

    def _buffer(self, buffer: Buffer) -> int:
        if self.is_inline:
            table = self._table("Buffer", Data=1)
            self.placeholders.append(table - 4)
            return table
        schema.BufferStart(self.builder)
        schema.BufferAddSize(self.builder, buffer.size)
        schema.BufferAddOffset(self.builder, 1)
        self.placeholders.append(self.builder.Offset())
        return int(self.builder.EndObject())

    def _code(self, name: str, version: int, custom_code: str) -> int:
        code = enum_value("BuiltinOperator", name)
        fields = {
            "BuiltinCode": code,
            "Version": version,
            "DeprecatedBuiltinCode": min(code, _LARGEST_LEGACY_CODE),
        }
        if custom_code:
            fields["CustomCode"] = self._string(custom_code)
        return self._table("OperatorCode", **fields)

    def _subgraph(self, subgraph: Subgraph) -> int:
        return self._table(
            "SubGraph",
            Tensors=self._tables([self._tensor(tensor) for tensor in subgraph.tensors]),
            Inputs=self._numbers(subgraph.inputs),
            Outputs=self._numbers(subgraph.outputs),
            Operators=self._tables([self._operator(operator) for operator in subgraph.operators]),
            Name=self._string(subgraph.name),
            DebugMetadataIndex=subgraph.debug_index,
        )

    def _tensor(self, tensor: Tensor) -> int:
        shape = tensor.shape or ()
        fields = {
            "Shape": self._numbers(tensor.first_shape or [*map(abs, shape)]),
            "Buffer": self._buffer_number(tensor.buffer),
            "Name": self._string(tensor.name),
        }
        if tensor.is_variable:
            fields["IsVariable"] = True
        if -1 in shape:
            fields["ShapeSignature"] = self._numbers(shape)
        if tensor.rest:
            fields |= self._rest_of_tensor(tensor)
        elif scheme := tensor.quantization:
            fields["Quantization"] = self._table(
                "QuantizationParameters",
                Scale=self._numbers(scheme.scales, "<f4"),
                ZeroPoint=self._numbers(scheme.zero_points, "<i8"),
                QuantizedDimension=scheme.axis,
            )
        type = enum_value("TensorType", tensor.type)
        fields["Type"], fields["HasRank"] = type, tensor.shape is not None
        return self._table("Tensor", **fields)

    def _rest_of_tensor(self, tensor: Tensor) -> dict[str, int]:
        rest = unpacked("Tensor", tensor.rest)
        if scheme := tensor.quantization:
            stored = rest.quantization = rest.quantization or schema.QuantizationParametersT()
            stored.scale, stored.zeroPoint = scheme.scales, scheme.zero_points
            stored.quantizedDimension = scheme.axis
        if tensor.block_scales is not None:
            rest.quantization.details.scales = tensor.block_scales
        tables = {"Quantization": rest.quantization, "Sparsity": rest.sparsity}
        fields = {name: table.Pack(self.builder) for name, table in tables.items() if table}
        if held := rest.variantTensors:
            fields["VariantTensors"] = self._tables([type.Pack(self.builder) for type in held])
        return fields | {"ExternalBuffer": rest.externalBuffer}

    def _operator(self, operator: Operator) -> int:
        fields = {
            "OpcodeIndex": self._codes.setdefault(
                (operator.code, operator.version, operator.custom_code), len(self._codes)
            ),
            "Inputs": self._numbers(operator.inputs),
            "Outputs": self._numbers(operator.outputs),
        }
        if table := operator.options_table:
            if (key := (table, repr(operator.options))) not in self._options:
                self._options[key] = self._option_fields(table, operator.options)
            fields |= self._options[key]
        if operator.intermediates:
            fields["Intermediates"] = self._numbers(operator.intermediates)
        if operator.rest:
            rest = unpacked("Operator", operator.rest)
            fields["DebugMetadataIndex"] = rest.debugMetadataIndex
            fields["CustomOptionsFormat"] = rest.customOptionsFormat
            if rest.mutatingVariableInputs is not None:
                fields["MutatingVariableInputs"] = self._numbers(rest.mutatingVariableInputs, "?")
        if operator.custom_options:
            fields["CustomOptions"] = self.builder.CreateByteVector(operator.custom_options)
        return self._table("Operator", **fields)

    def _option_fields(self, table: str, options: Mapping[str, Any]) -> dict[str, int]:
        union = "BuiltinOptions" if hasattr(schema.BuiltinOptions, table) else "BuiltinOptions2"
        offset = getattr(schema, f"{table}T")(**options).Pack(self.builder)
        return {union: offset, f"{union}Type": enum_value(union, table)}

    def _signature(self, signature: Signature) -> int:
        def tensor_map(tensors: Mapping[str, int]) -> int:
            pairs = tensors.items()
            return self._tables(
                [self._table("TensorMap", Name=self._string(n), TensorIndex=i) for n, i in pairs]
            )

        return self._table(
            "SignatureDef",
            Inputs=tensor_map(signature.inputs),
            Outputs=tensor_map(signature.outputs),
            SignatureKey=self._string(signature.key),
            SubgraphIndex=signature.subgraph,
        )
