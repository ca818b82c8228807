"""How TensorFlow's protos name tensors and hold constants, for both reading and writing them."""

from __future__ import annotations

import re
from typing import NamedTuple

from tflower.formats import protos
from tflower.formats.protos import Message
from tflower.ir.attributes import OpaqueAttr

CHECKPOINT = "variables/variables"
INIT_SIGNATURE = "__saved_model_init_op"
CONTROL_PORT = -1
UNORDERED_OUTPUTS = "_unordered_outputs"
"""Our mark on an op of which nothing tells which output is the first."""
TENSOR_PREFIX = "tftensor$"
_OPAQUE_TENSOR = re.compile(r'#tf_type<\s*tensor_proto\s*:\s*"0x(\w*)"\s*>')
# Where a TensorProto lists its elements, and as what. Other integers are in `int_val`.
ELEMENT_FIELDS = {
    "f32": ("float_val", "float32"),
    "f64": ("double_val", "float64"),
    "f16": ("half_val", "uint16"),
    "bf16": ("half_val", "uint16"),
    "complex<f32>": ("scomplex_val", "float32"),
    "complex<f64>": ("dcomplex_val", "float64"),
    "i64": ("int64_val", "int64"),
    "ui32": ("uint32_val", "uint32"),
    "ui64": ("uint64_val", "uint64"),
    "i1": ("bool_val", "bool"),
}


class Edge(NamedTuple):
    """An output of a node, or an argument of a function."""

    node: str
    port: int

    @staticmethod
    def parse(text: str) -> Edge:
        """`node`, `node:port` or `^node`"""
        if text.startswith("^"):
            return Edge(text[1:], CONTROL_PORT)
        if ":" not in text:
            return Edge(text, 0)
        name, _, port = text.rpartition(":")
        return Edge(name, int(port)) if name and port.isdecimal() else Edge(text, 0)

    def __str__(self) -> str:
        return f"{self.node}:{self.port}" if self.port else self.node


def opaque_proto(attribute: OpaqueAttr) -> Message | None:
    """The TensorProto that such an attribute holds, or None for any other attribute."""
    if (encoded := _OPAQUE_TENSOR.fullmatch(attribute.text)) is None:
        return None
    text = bytes.fromhex(encoded[1]).decode().removeprefix(TENSOR_PREFIX)
    with protos.embedded():
        return protos.from_text("TensorProto", text, "its tensor_proto")
