"""Stores a module of tfl ops as a .tflite file."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.formats import flatbuffer
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import nodes
from tflower.ir.symbols import entry_functions
from tflower.ir.text.literals import to_bytes
from tflower.ir.types import QuantizedType, Type
from tflower.tflite.buffers import to_buffer
from tflower.tflite.builtins import BUILTINS, STORED_TYPES
from tflower.tflite.flex import CUSTOM
from tflower.tflite.lstm import LSTM, STATE_OPERANDS
from tflower.tflite.state import INITIALIZES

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
_REGION_FIELDS = {"If": ("then", "else"), "While": ("cond", "body")}
_ABSENT = -1


def write(module: Op, file: BinaryIO) -> None:
    """Each signature is a subgraph, in the module's order. The subgraphs of regions come after."""
    functions = entry_functions(module)
    shared = _ModelWriter(
        {function.attrs["sym_name"]: number for number, function in enumerate(functions)}
    )
    shared.model.subgraphs = [
        flatbuffer.Subgraph(signature_key(function)) for function in functions
    ]
    for number, (function, subgraph) in enumerate(
        zip(functions, shared.model.subgraphs[:], strict=True)
    ):
        inputs, outputs = named_inputs(function), named_outputs(function)
        names = {value: name for name, value in [*reversed(outputs.items()), *inputs.items()]}
        writer = _SubgraphWriter(subgraph, names, shared)
        writer.fill(function.body)
        if INITIALIZES not in function.attrs:
            tensors = (
                {name: writer.tensor(value) for name, value in side.items()}
                for side in (inputs, outputs)
            )
            shared.model.signatures.append(flatbuffer.Signature(subgraph.name, number, *tensors))
    flatbuffer.write(shared.model, file)


@dataclass
class _ModelWriter:
    function_numbers: dict[str, int]
    model: flatbuffer.Model = field(default_factory=lambda: flatbuffer.Model("tflower"))
    buffers: dict[Hashable, flatbuffer.Buffer] = field(default_factory=dict)

    def add_region(self, name: str, block: Block) -> int:
        number = len(self.model.subgraphs)
        self.model.subgraphs.append(subgraph := flatbuffer.Subgraph(name))
        names = {argument: f"{name}/input_{argument.index}" for argument in block.arguments}
        _SubgraphWriter(subgraph, names, self).fill(block)
        return number


def operators(function: Op) -> list[Op]:
    """In the order in which LiteRT numbers them."""
    return [op for op in function.body if op.name in BUILTINS]


class _SubgraphWriter:
    def __init__(
        self, subgraph: flatbuffer.Subgraph, names: dict[Value, str], shared: _ModelWriter
    ) -> None:
        self.subgraph, self.shared, self.buffers = subgraph, shared, shared.buffers
        self.names = names
        self._numbers: dict[Hashable, int] = {}
        self._taken = set(names.values())

    def fill(self, block: Block) -> None:
        self.subgraph.inputs = list(map(self.tensor, block.arguments))
        self.subgraph.operators = [self.operator(op) for op in block if op.name in BUILTINS]
        self.subgraph.outputs = list(map(self.tensor, block.terminator.operands))

    def tensor(self, value: Value) -> int:
        if value.type is types.none:
            return _ABSENT
        constant = value.constant
        identity = value if constant is None or value in self.names else constant.key
        if identity not in self._numbers:
            self._numbers[identity] = len(self.subgraph.tensors)
            # READ_VARIABLE resizes its result only if the file gives that no shape.
            is_resized = value.producer("tfl.read_variable") and not value.is_static
            shape = None if is_resized else value.tensor_type.shape
            self.subgraph.tensors.append(
                flatbuffer.Tensor(
                    self.names.get(value) or self._name(value),
                    STORED_TYPES[value.dtype],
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
            self.buffers[constant.key] = to_buffer(constant)
        return self.buffers[constant.key]

    def operator(self, op: Op) -> flatbuffer.Operator:
        builtin = BUILTINS[op.name]
        inputs, outputs = (list(map(self.tensor, values)) for values in (op.operands, op.results))
        for number in inputs[STATE_OPERANDS] if op.name == LSTM else ():
            self.subgraph.tensors[number].is_variable = True
        if op.name == CUSTOM:
            return flatbuffer.Operator(
                builtin.code, builtin.version(op), inputs, outputs,
                custom_code=op.attrs["custom_code"],
                custom_options=to_bytes(op.attrs["custom_option"]),
            )  # fmt: skip
        table = f"{builtin.options}Options" if builtin.options else ""
        if builtin.options == "CallOnce":
            options = {
                "initSubgraphIndex": self.shared.function_numbers[
                    op.attrs["session_init_function"].name
                ]
            }
        else:
            options = _options(op, builtin.options)
        for part, region in zip(_REGION_FIELDS.get(builtin.options, ()), op.regions, strict=True):
            name = f"{next((node.name for node in nodes(op.location)), op.name)}/{part}"
            options[f"{part}SubgraphIndex"] = self.shared.add_region(name, region.blocks[0])
        return flatbuffer.Operator(
            builtin.code, builtin.version(op), inputs, outputs, table, options
        )


def _quantization(element: Type) -> flatbuffer.Quantization | None:
    if not isinstance(element, QuantizedType):
        return None
    return flatbuffer.Quantization(element.scales, element.zero_points, element.axis or 0)


def _options(op: Op, table: str) -> dict[str, Any]:
    def stored(name: str, value: Any) -> Any:
        if isinstance(value, types.ScalarType):
            return flatbuffer.enum_value("TensorType", STORED_TYPES[value])
        return flatbuffer.enum_value(_ENUMS[name], value) if name in _ENUMS else value

    attrs = dict(op.attrs)
    if table in _RESULT_TYPE_FIELDS:
        attrs[_RESULT_TYPE_FIELDS[table]] = op.result.dtype
    if table == "Cast":
        attrs["inDataType"] = op.operands[0].dtype
    return {
        re.sub("_(.)", lambda letter: letter[1].upper(), name): stored(name, value)
        for name, value in attrs.items()
    }
