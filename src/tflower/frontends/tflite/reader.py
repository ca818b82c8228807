"""Reads a .tflite file as a module of tfl ops, from which the writer gives the same file back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

from tflower.backends.tflite import pipeline as _declarations  # noqa: F401
from tflower.backends.tflite.blockwise import SCALES
from tflower.backends.tflite.buffers import to_constant
from tflower.backends.tflite.builtins import PACKED_BITS, builtin_named
from tflower.backends.tflite.flex import CUSTOM
from tflower.backends.tflite.newer_fields import NEWER_FIELDS
from tflower.backends.tflite.numbering import (
    APP_METADATA,
    OUTDATED_BY_MOVING,
    interface_of,
    layout_checksum,
)
from tflower.backends.tflite.options import (
    ELEMENT_TYPES,
    REGION_FIELDS,
    options_when_absent,
    to_attributes,
)
from tflower.backends.tflite.state import INITIALIZES
from tflower.backends.tflite.writer import version_checksum
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, INDEX_PATH
from tflower.formats import flatbuffer, flatbuffer_reader
from tflower.formats.flatbuffer_reader import Damaged
from tflower.ir import types
from tflower.ir.attributes import UNIT, Attributes
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Origin, Region, Unknown, Value
from tflower.ir.diagnostics import error
from tflower.ir.dims import from_sizes
from tflower.ir.literals import to_text
from tflower.ir.locations import NameLoc
from tflower.ir.symbols import DEEPEST_CALL, new_function, new_module
from tflower.ir.types import QuantizedType, TensorType, Type

_DEFAULT_KEY = "serving_default"
_BIAS_POSITIONS = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}
_MOST_COPIES = 16
"""Each op that runs a subgraph gets a copy of its own, and nesting multiplies those."""


def read(file: BinaryIO, name: str) -> Op:
    """Each signature is a public function; so is the first subgraph, if no signature has it."""
    try:
        return _ModelReader(flatbuffer_reader.read(file)).module()
    except Damaged as fault:
        raise error("bad-file", f"{name} is not a usable .tflite file: {fault}") from None


def _bytes(buffer: flatbuffer.Buffer | None) -> Constant | None:
    return Constant.of(buffer.read()) if buffer else None


def _present(**fields: object) -> Attributes:
    return {name: value for name, value in fields.items() if value not in (None, "", ())}


def _size(subgraph: flatbuffer.Subgraph) -> int:
    return 1 + len(subgraph.tensors) + len(subgraph.operators)


class _ModelReader:
    def __init__(self, model: flatbuffer.Model) -> None:
        self.model = model
        self.states_ranks = any(x.shape == [] for s in model.subgraphs for x in s.tensors)
        """Old files do not tell a scalar from a tensor of unknown rank."""
        self.constants: dict[tuple[int, TensorType], Constant] = {}
        self.initializers: set[int] = set()
        self._named: list[int] = []
        self._unread = set(range(len(model.subgraphs)))
        self._open: list[int] = []
        self._budget = 10_000 + _MOST_COPIES * sum(map(_size, model.subgraphs))
        self._keys = {signature.key for signature in model.signatures}

    def module(self) -> Op:
        if len(self._keys) < len(self.model.signatures):
            raise Damaged("two of its signatures have the same key")
        module, signatures = new_module({tfl.FILE: self._record()}), self.model.signatures
        if all(signature.subgraph for signature in signatures):
            module.body.insert(self._entry(None))
        for signature in sorted(signatures, key=lambda signature: signature.subgraph):
            module.body.insert(self._entry(signature))
        helpers = {number: self._helper(number) for number in self._other_subgraphs()}
        for number, function in sorted(helpers.items()):
            is_initializer = number in self.initializers
            function.attrs |= (
                {INITIALIZES: UNIT} if is_initializer else {"sym_visibility": "private"}
            )
            module.body.insert(function)
        for entry in module.attrs[tfl.FILE].get("metadata", ()):
            if entry.get("name") == APP_METADATA:
                entry["interface"] = interface_of(module)
            elif entry.get("name") in OUTDATED_BY_MOVING:
                entry["layout"] = layout_checksum(self.model)
        return module

    def _other_subgraphs(self) -> Iterator[int]:
        """Those that an option names, then those that nothing runs. Reading one may name more."""
        done: set[int] = set()
        for spare in range(len(self.model.subgraphs)):
            self._named += [spare] if spare in self._unread and not self._named else []
            while self._named:
                if (number := self._named.pop()) not in done:
                    done.add(number)
                    yield number

    def _record(self) -> Attributes:
        model = self.model
        newer = tuple({"table": kind, "place": place} for kind, place in model.newer_fields.items())
        return {"description": model.description} | _present(
            metadata=tuple(_present(name=name, data=_bytes(x)) for name, x in model.metadata),
            files=tuple({"name": name, "data": to_text(x)} for name, x in model.files.items()),
            rest=to_text(model.rest),
            **{NEWER_FIELDS: newer},
        )

    def _unused(self, name: str) -> str:
        while name in self._keys:
            name += "_"
        return name

    def function_name(self, number: int) -> str:
        self._named.append(self._checked(number))
        return self._unused(f"subgraph_{number}")

    def _checked(self, number: int) -> int:
        if not 0 <= number < len(self.model.subgraphs):
            raise Damaged(f"it refers to subgraph {number}, but has {len(self.model.subgraphs)}")
        return number

    def block(self, number: int) -> tuple[Block, list[Value], Attributes]:
        """A subgraph's ops, with no terminator yet; its outputs; and its record."""
        subgraph = self.model.subgraphs[self._checked(number)]
        self._budget -= _size(subgraph)
        if number in self._open or len(self._open) > DEEPEST_CALL or self._budget < 0:
            raise Damaged(f"subgraph {number} runs itself, or its subgraphs nest too deeply")
        self._unread.discard(number)
        self._open.append(number)
        reader = _SubgraphReader(subgraph, self, is_outermost=len(self._open) == 1)
        self._open.pop()
        record = {"name": subgraph.name, "index": number, "inputs": reader.input_records}
        record |= {"debug_index": subgraph.debug_index} if subgraph.debug_index >= 0 else {}
        return reader.block, reader.outputs, record

    def _helper(self, number: int) -> Op:
        body, outputs, record = self.block(number)
        name = self._unused(f"subgraph_{number}")
        return new_function(name, body, outputs, {tfl.SUBGRAPHS: (record,)})

    def _entry(self, signature: flatbuffer.Signature | None) -> Op:
        number = signature.subgraph if signature else 0
        subgraph, (body, outputs, record) = self.model.subgraphs[number], self.block(number)
        key = signature.key if signature else self._unused(_DEFAULT_KEY)
        for source in filter(_is_never_written, outputs):
            raise Damaged(f"nothing writes its output '{tfl.record_of(source)['name']}'")
        attrs: Attributes = {EXPORTED_NAMES: (key,), tfl.SUBGRAPHS: (record,)}
        sides = [
            ("arg_attrs", "input", subgraph.inputs, signature.inputs if signature else None),
            ("res_attrs", "output", subgraph.outputs, signature.outputs if signature else None),
        ]
        for attribute, side, tensors, stated in sides:
            own = [subgraph.tensors[index].name for index in tensors]
            names = _own_names(own, side) if stated is None else _stated_names(tensors, stated)
            if names is None:
                raise Damaged(f"the {side}s of signature '{key}' are not those of its subgraph")
            attrs[attribute] = tuple({INDEX_PATH: (name,)} for name in names)
        return new_function(key, body, outputs, attrs | ({} if signature else {tfl.UNSIGNED: UNIT}))


def _is_never_written(value: Value) -> bool:
    if not value.producer(tfl.TENSOR) or value.tensor_type.dtype is types.resource:
        return False
    return tfl.record_of(value).keys().isdisjoint(["data", "is_variable", "rest"])


def _own_names(names: Sequence[str], side: str) -> Sequence[str]:
    are_distinct = len({name for name in names if name}) == len(names)
    return names if are_distinct else [f"{side}_{index}" for index in range(len(names))]


def _stated_names(tensors: Sequence[int], stated: Mapping[str, int]) -> Sequence[str] | None:
    if sorted(tensors) != sorted(stated.values()):
        return None
    names: dict[int, list[str]] = {}
    for name, tensor in reversed(list(stated.items())):
        names.setdefault(tensor, []).append(name)
    return [names[tensor].pop() for tensor in tensors]


def _scale_tensors(details: object) -> tuple[int, int]:
    """The numbers of the tensors that hold blockwise scales and zero points, or -1."""
    return getattr(details, "scales", -1), getattr(details, "zeroPoints", -1)


def _element(tensor: flatbuffer.Tensor) -> Type:
    dtype, scheme = ELEMENT_TYPES[tensor.type], tensor.quantization
    if scheme is None:
        return dtype
    shape, scales, axis = tensor.shape or (), tuple(scheme.scales), None
    if len(scales) > 1:
        # Old files give a depthwise layer's bias the axis of its filter.
        axis = 0 if len(shape) == 1 else scheme.axis
    fits = axis is None or (0 <= axis < len(shape) and shape[axis] == len(scales))
    if not fits or len(scheme.zero_points) != len(scales) or not all(map(math.isfinite, scales)):
        raise Damaged(f"the scales of the tensor '{tensor.name}' do not fit it")
    bits, signed = PACKED_BITS.get(dtype, 8 * dtype.numpy.itemsize), dtype.name[0] == "i"
    return QuantizedType(signed, bits, types.f32, scales, tuple(scheme.zero_points), axis)


class _SubgraphReader:
    def __init__(
        self, subgraph: flatbuffer.Subgraph, shared: _ModelReader, is_outermost: bool
    ) -> None:
        self._tensors, self._shared = subgraph.tensors, shared
        self._values: dict[int, Value] = {}
        self._block_scales: set[int] = set()
        is_scalar = is_outermost and not shared.states_ranks
        self.block = Block(self._type(number, is_scalar) for number in subgraph.inputs)
        self.input_records = tuple(map(self._record, subgraph.inputs))
        self._define(subgraph.inputs, self.block.arguments)
        for operator in subgraph.operators:
            self._add_operator(operator)
        self.outputs = list(map(self._value, subgraph.outputs))
        for number in range(len(self._tensors)):
            if number not in self._values and number not in self._block_scales:
                self._add_source(number, is_used=False)

    def _type(self, number: int, is_scalar_if_unranked: bool = False) -> TensorType:
        tensor = self._tensors[number]
        shape = () if tensor.shape is None and is_scalar_if_unranked else tensor.shape
        return TensorType(None if shape is None else from_sizes(shape), _element(tensor))

    def _record(self, number: int) -> Attributes:
        tensor = self._tensors[number]
        scheme = flatbuffer.unpacked("Tensor", tensor.rest).quantization if tensor.rest else None
        return {"name": tensor.name, "index": number} | _present(
            data=_bytes(tensor.buffer),
            first_shape=tuple(tensor.first_shape or ()),
            is_variable=UNIT if tensor.is_variable else None,
            scale_tensors=_scale_tensors(scheme.details) if scheme and scheme.details else None,
            rest=to_text(tensor.rest),
        )

    def _define(self, numbers: Sequence[int], values: Sequence[Value]) -> None:
        for number, value in zip(numbers, values, strict=True):
            if number in self._values:
                name = self._tensors[number].name
                raise Damaged(f"the tensor '{name}' is written twice, or read before it is written")
            self._values[number] = value
            value.origin = Origin(NameLoc(self._tensors[number].name), 0)

    def _value(self, number: int) -> Value:
        if number not in self._values and number < 0:
            absent = Op(tfl.NO_VALUE, (), [types.none], {"value": UNIT})
            self._values[number] = self.block.insert(absent).result
        elif number not in self._values:
            self._add_source(number, is_used=True)
        return self._values[number]

    def _add_source(self, number: int, is_used: bool) -> None:
        """A tensor that no op makes."""
        tensor, record = self._tensors[number], self._record(number)
        type = self._type(number, is_scalar_if_unranked=tensor.buffer is not None)
        name, attrs = tfl.TENSOR, {}
        if is_used and (scales := self._scales_of(record)):
            record[SCALES] = scales
            del record["scale_tensors"]
        elif is_used and (constant := self._constant(tensor, type, record)) is not None:
            name, attrs = tfl.CONST, {"value": constant}
            record.pop("data", None)
        op = Op(name, (), [type], attrs | {tfl.TENSORS: (record,)}, (), NameLoc(tensor.name))
        self._define([number], self.block.insert(op).results)

    def _scales_of(self, record: Attributes) -> Attributes | None:
        """For constant weights with symmetric blockwise scales, which is all that LiteRT runs."""
        number, zero_points = record.get("scale_tensors", (-1, -1))
        if "data" not in record or zero_points >= 0 or not 0 <= number < len(self._tensors):
            return None
        tensor = self._tensors[number]
        value = None if tensor.rest else self._constant(tensor, self._type(number), {})
        if value is None or not value.type.dtype.is_float:
            return None
        self._block_scales.add(number)
        return {"name": tensor.name, "index": number, "value": value}

    def _constant(
        self, tensor: flatbuffer.Tensor, type: TensorType, record: Attributes
    ) -> Constant | None:
        is_sparse = tensor.rest and flatbuffer.unpacked("Tensor", tensor.rest).sparsity
        if is_sparse or tensor.is_variable or "scale_tensors" in record or not type.is_static:
            return None
        if tensor.buffer is None:
            return Constant.splat(0, type) if 0 in (type.shape or ()) else None
        if (key := (id(tensor.buffer), type)) not in self._shared.constants:
            try:
                self._shared.constants[key] = to_constant(tensor.buffer.read(), type)
            except ValueError as fault:
                raise Damaged(f"the tensor '{tensor.name}' has the wrong data: {fault}") from None
        return self._shared.constants[key]

    def _add_operator(self, operator: flatbuffer.Operator) -> None:
        name = f"tfl.{operator.code.lower()}"
        omitted = [-1] if len(operator.inputs) == _BIAS_POSITIONS.get(operator.code) else []
        operands = list(map(self._value, [*operator.inputs, *omitted, *operator.intermediates]))
        location = NameLoc(next((self._tensors[x].name for x in operator.outputs), operator.code))
        regions, records = self._regions(name, operator)
        op = Op(name, operands, map(self._type, operator.outputs), None, regions, location)
        self._define(operator.outputs, self.block.insert(op).results)
        op.attrs = self._options(op, operator) | _present(
            **{
                tfl.INTERMEDIATES: len(operator.intermediates) or None,
                tfl.OMITTED: UNIT if omitted else None,
                tfl.REST: to_text(operator.rest),
                tfl.SUBGRAPHS: records,
                tfl.TENSORS: tuple(map(self._record, operator.outputs)),
            }
        )
        op.attrs[tfl.VERSION] = (operator.version, version_checksum(op))
        if name == "tfl.call_once" and operator.options_table == "CallOnceOptions":
            self._shared.initializers.add(operator.options["initSubgraphIndex"])

    def _options(self, op: Op, operator: flatbuffer.Operator) -> Attributes:
        if op.name == CUSTOM:
            custom = to_text(operator.custom_options)
            return {"custom_code": operator.custom_code, "custom_option": custom}
        builtin, table, options = builtin_named(op.name), operator.options_table, operator.options
        assert builtin is not None
        if builtin.table and table != builtin.table:
            table, options = builtin.table, options_when_absent(builtin.table)
        try:
            attrs = to_attributes(op, table, options, self._shared.function_name)
        except (KeyError, Unknown) as fault:
            raise Damaged(f"an option of {operator.code} makes no sense: {fault}") from None
        return attrs if table == builtin.table else attrs | {tfl.OPTIONS_TABLE: table}

    def _regions(
        self, name: str, operator: flatbuffer.Operator
    ) -> tuple[list[Region], tuple[Attributes, ...]]:
        regions, records = [], []
        for field in REGION_FIELDS.get(name, ()):
            block, outputs, record = self._shared.block(operator.options.get(field, -1))
            given = len(operator.inputs) - (name == "tfl.if")
            wanted = 1 if field.startswith("cond") else len(operator.outputs)
            is_uneven = name == "tfl.while" and given != len(operator.outputs)
            if (len(block.arguments), len(outputs)) != (given, wanted) or is_uneven:
                raise Damaged(f"the tensors of {operator.code} are not those of its subgraphs")
            block.insert(Op("tfl.yield", outputs))
            regions.append(Region(block))
            records.append(record)
        return regions, tuple(records)
