"""Finds the fields of a .tflite file that come from a newer schema than the reader's."""

from __future__ import annotations

import functools
import struct
from types import SimpleNamespace
from typing import Any

from ai_edge_litert import schema_py_generated as schema

_READ_BY_NAME = {
    "Buffer": 3, "Metadata": 2, "Model": 10, "Operator": 14, "OperatorCode": 4,
    "QuantizationParameters": 7, "SignatureDef": 5, "SubGraph": 6, "Tensor": 11, "TensorMap": 2,
}  # fmt: skip
"""How many fields the reader takes from these tables, even if the installed schema has more."""


@functools.cache
def _known_fields(kind: str) -> int:
    counts: list[int] = []
    getattr(schema, f"{kind}Start")(SimpleNamespace(StartObject=counts.append))
    return min(counts[0], _READ_BY_NAME.get(kind, counts[0]))


def has_newer_field(kind: str, table: Any) -> bool:
    """`table` is a flatbuffers Table. Its vtable has two sizes, then an offset for each field."""
    data, start = table.Bytes, table.Pos
    vtable = start - struct.unpack_from("<i", data, start)[0]
    [size] = struct.unpack_from("<H", data, vtable)
    first_unknown = 4 + 2 * _known_fields(kind)
    return size > first_unknown and bool(
        bytes(data[vtable + first_unknown : vtable + size]).strip(b"\0")
    )
