"""Stores a module of tfl ops as a .tflite file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable
from typing import Any, BinaryIO

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.formats import flatbuffer
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.locations import nodes
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array, QuantizedType, Type
from tflower.tflite.builtins import BUILTINS, TENSOR_TYPES

_ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}
# The options that repeat the type of an op's result.
_RESULT_TYPE_FIELDS = {
    "ArgMax": "outputType",
    "ArgMin": "outputType",
    "Cast": "outDataType",
    "Shape": "outType",
}
_ABSENT = -1
_TRANSPOSED_COLUMNS = 32


def write(module: Op, file: BinaryIO) -> None:
    """Each entry function becomes a subgraph and a signature, in the module's order."""
    model, buffers = flatbuffer.Model("tflower"), dict[Hashable, flatbuffer.Buffer]()
    for function in entry_functions(module):
        inputs, outputs = named_inputs(function), named_outputs(function)
        names = {value: name for name, value in [*reversed(outputs.items()), *inputs.items()]}
        writer = _SubgraphWriter(signature_key(function), names, buffers)
        writer.subgraph.inputs = [writer.tensor(value) for value in inputs.values()]
        writer.subgraph.operators = [writer.operator(op) for op in operators(function)]
        writer.subgraph.outputs = [writer.tensor(value) for value in outputs.values()]
        tensors = (
            {name: writer.tensor(value) for name, value in side.items()}
            for side in (inputs, outputs)
        )
        model.signatures.append(
            flatbuffer.Signature(signature_key(function), len(model.subgraphs), *tensors)
        )
        model.subgraphs.append(writer.subgraph)
    flatbuffer.write(model, file)


def operators(function: Op) -> list[Op]:
    """In the order in which LiteRT numbers them."""
    return [op for op in function.body if op.name in BUILTINS]


class _SubgraphWriter:
    def __init__(
        self, name: str, names: dict[Value, str], buffers: dict[Hashable, flatbuffer.Buffer]
    ) -> None:
        self.subgraph, self.buffers = flatbuffer.Subgraph(name), buffers
        self.names = names
        self._numbers: dict[Hashable, int] = {}
        self._taken = set(names.values())

    def tensor(self, value: Value) -> int:
        if value.type is types.none:
            return _ABSENT
        constant = value.constant
        identity = value if constant is None or value in self.names else constant.key
        if identity not in self._numbers:
            self._numbers[identity] = len(self.subgraph.tensors)
            shape = value.tensor_type.shape
            self.subgraph.tensors.append(
                flatbuffer.Tensor(
                    self.names.get(value) or self._name(value),
                    TENSOR_TYPES[value.dtype],
                    None
                    if shape is None
                    else [size if isinstance(size, int) else -1 for size in shape],
                    None if constant is None or not constant.size else self._buffer(constant),
                    _quantization(value.tensor_type.element),
                )
            )
        return self._numbers[identity]

    def _name(self, value: Value) -> str:
        """That of the user's node, with a number after `;` for the other tensors that it became."""
        assert value.op is not None
        location, port = value.origin or (value.op.location, 0)
        name = next((node.name for node in nodes(location) if node.name), value.op.name)
        name += f":{port}" if port else ""
        if value.origin is None or name in self._taken:
            return f"{name};{len(self.subgraph.tensors)}"
        self._taken.add(name)
        return name

    def _buffer(self, constant: Constant) -> flatbuffer.Buffer:
        if constant.key not in self.buffers:
            if constant.type.dtype is types.string:
                constant_bytes = Constant.of(_string_table(constant.array()))
            else:
                constant_bytes = constant
            self.buffers[constant.key] = flatbuffer.Buffer(
                constant_bytes.nbytes, lambda: _bytes(constant_bytes.array())
            )
        return self.buffers[constant.key]

    def operator(self, op: Op) -> flatbuffer.Operator:
        builtin = BUILTINS[op.name]
        inputs, outputs = (list(map(self.tensor, values)) for values in (op.operands, op.results))
        table = f"{builtin.options}Options" if builtin.options else ""
        return flatbuffer.Operator(
            builtin.code, builtin.version(op), inputs, outputs, table, _options(op, builtin.options)
        )


def _quantization(element: Type) -> flatbuffer.Quantization | None:
    if not isinstance(element, QuantizedType):
        return None
    return flatbuffer.Quantization(element.scales, element.zero_points, element.axis or 0)


def _options(op: Op, table: str) -> dict[str, Any]:
    def type_of(value: Value) -> int:
        return flatbuffer.enum_value("TensorType", TENSOR_TYPES[value.dtype])

    options = {
        re.sub("_(.)", lambda letter: letter[1].upper(), name): (
            flatbuffer.enum_value(_ENUMS[name], value) if name in _ENUMS else value
        )
        for name, value in op.attrs.items()
    }
    if table in _RESULT_TYPE_FIELDS:
        options[_RESULT_TYPE_FIELDS[table]] = type_of(op.result)
    if table == "Cast":
        options["inDataType"] = type_of(op.operands[0])
    return options


def _string_table(strings: Array) -> Array:
    """The count, where each string starts and the last one ends, then the bytes."""
    offsets = itertools.accumulate(map(len, strings.flat), initial=4 * (strings.size + 2))
    header = np.array([strings.size, *offsets], "<i4").tobytes()
    return np.frombuffer(header + b"".join(strings.flat), np.uint8)


def _bytes(array: Array) -> Array:
    if array.ndim == 2 and not array.flags.c_contiguous:
        # A transposition in one go would miss the cache on every element.
        source, array = array, np.empty(array.shape, array.dtype)
        for start in range(0, array.shape[1], _TRANSPOSED_COLUMNS):
            columns = slice(start, start + _TRANSPOSED_COLUMNS)
            array[:, columns] = source[:, columns]
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
