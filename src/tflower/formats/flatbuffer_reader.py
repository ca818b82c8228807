"""Reads a .tflite flatbuffer, trusting none of it. Weights stay views of the file."""

from __future__ import annotations

import io
import mmap
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from tflower.formats import BOUNDED_ZIP_METHODS
from tflower.formats.flatbuffer import (
    Buffer,
    Model,
    Operator,
    Quantization,
    Signature,
    Subgraph,
    Tensor,
    enum_names,
    packed,
)
from tflower.formats.flatbuffer_fields import has_newer_field

_MOST_AXES = 32
_TABLE_COST = 64
_WORK_PER_BYTE = 16
"""Many tables may point to one part, so a small file could take any time to read."""
_LEAST_WORK = 1 << 16
_MOST_INFLATION = 100
_INTEGERS = ("INT", "UINT")
# The flatbuffers library checks nothing, so a bad offset surfaces as any of these.
_STRAY_READS = (struct.error, TypeError, ValueError, IndexError, OverflowError, AttributeError)


class Damaged(Exception):
    """Says what is wrong with the file."""


def read(file: BinaryIO) -> Model:
    """A real file is mapped, so it may be closed afterwards. Raises Damaged."""
    if file.read(8)[4:] != b"TFL3":
        raise Damaged("it does not start as a .tflite file does")
    data = memoryview(
        file.getvalue()
        if isinstance(file, io.BytesIO)
        else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    )
    try:
        model = _Decoder(data).model()
        model.files = _appended_files(file, len(data))
        return model
    except _STRAY_READS:
        raise Damaged("it is cut short, or an offset in it leads nowhere") from None


def _name_in(enum: str, number: int) -> str:
    if number not in enum_names(enum):
        raise Damaged(f"{enum} {number} is not in the schema of the installed LiteRT")
    return enum_names(enum)[number]


def _checked(numbers: Sequence[int], count: int, what: str, least: int = 0) -> list[int]:
    for number in (number for number in numbers if not least <= number < count):
        raise Damaged(f"it refers to {what} {number}, but has {count}")
    return list(numbers)


class _Decoder:
    def __init__(self, data: memoryview) -> None:
        self._bytes = np.frombuffer(data, np.uint8)
        self._root = schema.Model.GetRootAs(data)
        self._work = _LEAST_WORK + _WORK_PER_BYTE * len(data)
        self._newer: dict[str, str] = {}
        self._check(self._root, "the file")
        self._buffers = [self._buffer(table) for table in self._tables(self._root, "Buffers")]
        self._codes = [self._code(table) for table in self._tables(self._root, "OperatorCodes")]

    def model(self) -> Model:
        root = self._root
        model = Model(self._text(root.Description()), newer_fields=self._newer)
        model.subgraphs = [self._subgraph(table) for table in self._tables(root, "Subgraphs")]
        if not model.subgraphs:
            raise Damaged("it has no subgraph")
        model.signatures = [self._signature(x, model) for x in self._tables(root, "SignatureDefs")]
        for entry in self._tables(root, "Metadata"):
            model.metadata.append((self._text(entry.Name()), self._buffer_at(entry.Buffer())))
        for index in range(root.MetadataBufferLength()):
            model.metadata.append((None, self._buffer_at(root.MetadataBuffer(index))))
        groups = map(
            schema.ExternalBufferGroupT.InitFromObj, self._tables(root, "ExternalBufferGroups")
        )
        if places := list(self._tables(root, "ExternalBuffers")):
            places = [schema.ExternalBufferT.InitFromObj(place) for place in places]
            rest = schema.ModelT(externalBufferGroups=list(groups), externalBuffers=places)
            model.rest = self._packed(rest)
        return model

    def _spend(self, work: int) -> None:
        self._work -= work
        if self._work < 0:
            raise Damaged("its parts repeat far more often than any model's do")

    def _check(self, table: Any, place: str, kind: str = "") -> Any:
        """Notes a field of a newer schema. The table of a union needs its `kind` said."""
        raw, kind = (table, kind) if kind else (table._tab, type(table).__name__)
        if kind not in self._newer and has_newer_field(kind, raw):
            self._newer[kind] = place
        return table

    def _tables(self, parent: Any, field: str, place: str = "the file") -> Iterator[Any]:
        count = getattr(parent, f"{field}Length")()
        if 4 * count > self._bytes.size:
            raise IndexError(field)
        self._spend(_TABLE_COST * count)
        tables = map(getattr(parent, field), range(count))
        return (self._check(table, place) for table in tables) if place else tables

    def _numbers(self, vector: NDArray[Any] | None) -> list[Any]:
        self._spend(0 if vector is None else vector.size)
        return [] if vector is None else list(vector.tolist())

    def _text(self, text: bytes | None) -> str:
        self._spend(len(text or b"") // 8)
        return (text or b"").decode(errors="replace")

    def _packed(self, table: Any) -> bytes:
        self._spend(len(data := packed(table)))
        return data

    def _span(self, start: int, size: int) -> NDArray[np.uint8]:
        if start + size > self._bytes.size:
            raise Damaged("it is cut short: a buffer lies past its end")
        return self._bytes[start : start + size]

    def _buffer(self, table: Any) -> Buffer | None:
        if table.Offset() > 1:
            data = self._span(table.Offset(), table.Size())
        else:
            data = table.DataAsNumpy() if table.DataLength() else self._bytes[:0]
        return Buffer(data.size, lambda: data) if data.size else None

    def _buffer_at(self, number: int) -> Buffer | None:
        if not number and not self._buffers:
            return None
        return self._buffers[_checked([number], len(self._buffers), "buffer")[0]]

    def _code(self, table: Any) -> tuple[str, int, str]:
        number = max(table.BuiltinCode(), table.DeprecatedBuiltinCode())
        return _name_in("BuiltinOperator", number), table.Version(), self._text(table.CustomCode())

    def _subgraph(self, table: Any) -> Subgraph:
        tensors = [self._tensor(tensor) for tensor in self._tables(table, "Tensors", "")]

        def numbers(vector: NDArray[Any] | None, least: int = 0) -> list[int]:
            return _checked(self._numbers(vector), len(tensors), "tensor", least)

        return Subgraph(
            self._text(table.Name()),
            tensors,
            [self._operator(op, numbers, tensors) for op in self._tables(table, "Operators", "")],
            numbers(table.InputsAsNumpy() if table.InputsLength() else None),
            numbers(table.OutputsAsNumpy() if table.OutputsLength() else None),
            table.DebugMetadataIndex(),
        )

    def _tensor(self, table: Any) -> Tensor:
        self._check_tensor(table)
        stored = schema.TensorT.InitFromObj(table)
        first = self._numbers(stored.shape)
        shape = self._numbers(stored.shapeSignature) or first
        if len(shape) > _MOST_AXES or min(shape, default=0) < -1:
            raise Damaged(f"the tensor '{self._text(stored.name)}' has an impossible shape")
        tensor = Tensor(
            self._text(stored.name),
            _name_in("TensorType", stored.type),
            shape if shape or stored.hasRank else None,
            self._buffer_at(stored.buffer),
            is_variable=stored.isVariable,
            first_shape=None if first == [abs(size) for size in shape] else first,
        )
        other = self._lift_scales(stored.quantization, tensor)
        if other or stored.sparsity or stored.variantTensors or stored.externalBuffer:
            rest = schema.TensorT(quantization=other, sparsity=stored.sparsity)
            rest.variantTensors, rest.externalBuffer = stored.variantTensors, stored.externalBuffer
            tensor.rest = self._packed(rest)
        return tensor

    def _check_tensor(self, table: Any) -> None:
        place = f"the tensor '{self._text(table.Name())}'"
        self._check(table, place)
        list(self._tables(table, "VariantTensors", place))
        if scheme := table.Quantization():
            self._check(scheme, place)
            self._check_union("QuantizationDetails", scheme.DetailsType(), scheme.Details(), place)
        if sparsity := table.Sparsity():
            for axis in self._tables(self._check(sparsity, place), "DimMetadata", place):
                kind = "SparseIndexVector"
                self._check_union(kind, axis.ArraySegmentsType(), axis.ArraySegments(), place)
                self._check_union(kind, axis.ArrayIndicesType(), axis.ArrayIndices(), place)

    def _check_union(self, union: str, number: int, table: Any, place: str) -> None:
        if (kind := _name_in(union, number)) != "NONE" and table is not None:
            self._check(table, place, kind)

    def _lift_scales(self, stored: Any, tensor: Tensor) -> Any:
        """Moves plain scales to the tensor, and returns the table if it says anything else."""
        if stored is None:
            return None
        scales, zeros = self._numbers(stored.scale), self._numbers(stored.zeroPoint)
        if any(scales) and tensor.type.startswith(_INTEGERS) and not stored.details:
            zeros = zeros if len(zeros) > 1 else (zeros or [0]) * len(scales)
            tensor.quantization = Quantization(scales, zeros, stored.quantizedDimension)
            stored.scale = stored.zeroPoint = None
        vectors = (stored.min, stored.max, stored.scale, stored.zeroPoint)
        return stored if stored.details or any(self._numbers(x) for x in vectors) else None

    def _operator(
        self, table: Any, numbers: Callable[..., list[int]], tensors: Sequence[Tensor]
    ) -> Operator:
        stored = schema.OperatorT.InitFromObj(table)
        [index] = _checked([stored.opcodeIndex], len(self._codes), "operator code")
        code, version, custom_code = self._codes[index]
        operator = Operator(code, version, numbers(stored.inputs, -1), numbers(stored.outputs))
        operator.custom_code, operator.intermediates = custom_code, numbers(stored.intermediates)
        place = f"the {code} op" + "".join(f" '{tensors[x].name}'" for x in operator.outputs[:1])
        self._check(table, place)
        for union, number, options in (
            ("BuiltinOptions", stored.builtinOptionsType, stored.builtinOptions),
            ("BuiltinOptions2", stored.builtinOptions2Type, stored.builtinOptions2),
        ):
            self._check_union(union, number, getattr(table, union)() if number else None, place)
            if _name_in(union, number) != "NONE" and options is not None:
                operator.options_table = _name_in(union, number)
                operator.options = {key: self._option(x) for key, x in vars(options).items()}
        custom = stored.customOptions
        if stored.largeCustomOptionsOffset > 1:
            custom = self._span(stored.largeCustomOptionsOffset, stored.largeCustomOptionsSize)
        operator.custom_options = b"" if custom is None else custom.tobytes()
        self._spend(len(operator.custom_options))
        mutating = self._numbers(stored.mutatingVariableInputs)
        if mutating or stored.debugMetadataIndex >= 0 or stored.customOptionsFormat:
            rest = schema.OperatorT(mutatingVariableInputs=mutating or None)
            rest.debugMetadataIndex = stored.debugMetadataIndex
            rest.customOptionsFormat = stored.customOptionsFormat
            operator.rest = self._packed(rest)
        return operator

    def _option(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return tuple(self._numbers(value))
        return self._text(value) if isinstance(value, bytes) else value

    def _signature(self, table: Any, model: Model) -> Signature:
        [number] = _checked([table.SubgraphIndex()], len(model.subgraphs), "subgraph")
        inputs, outputs = (
            {self._text(entry.Name()): entry.TensorIndex() for entry in self._tables(table, side)}
            for side in ("Inputs", "Outputs")
        )
        return Signature(self._text(table.SignatureKey()), number, inputs, outputs)


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in BOUNDED_ZIP_METHODS:
        raise Damaged(f"the appended file '{entry.filename}' is neither stored nor deflated")
    with archive.open(entry) as stream:
        # Without a size, zipfile inflates up to a gigabyte before it cuts to the stated one.
        return stream.read(entry.file_size)


def _appended_files(file: BinaryIO, size: int) -> dict[str, bytes]:
    if not zipfile.is_zipfile(file):
        return {}
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_INFLATION * size:
                raise Damaged("the files appended to it would unpack to an absurd size")
            return {entry.filename: _member(archive, entry) for entry in archive.infolist()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError) as fault:
        raise Damaged(f"the files appended to it cannot be read: {fault}") from None
