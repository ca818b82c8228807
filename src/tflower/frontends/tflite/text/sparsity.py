"""A sparse tensor's layout, as the text of `#tfl.sparsity_parameter`."""

from __future__ import annotations

import re
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from tflower.backends.tflite.buffers import to_constant
from tflower.backends.tflite.builtins import PACKED_BITS
from tflower.dialects import tfl
from tflower.formats.flatbuffer import enum_names, enum_value
from tflower.frontends.tflite.text.records import amend, rest_of, set_rest
from tflower.ir.attributes import Attributes, OpaqueAttr
from tflower.ir.constants import Constant
from tflower.ir.core import Value
from tflower.ir.types import TensorType

DATA = "compressed_data"
_LIST = r"\[((?:\d{1,9}(?:,\d{1,9})*+)?)\]"
_ORDER = re.compile(rf"<traversal_order={_LIST},block_map={_LIST},dim_metadata=")
_LEVEL = re.compile(
    rf"<format=(DENSE|SPARSE_CSR),dense_size=(\d{{1,9}}),segments={_LIST},indices={_LIST}>"
)


def spelled(x: Value) -> Attributes:
    """Empty unless the tensor is sparse, and its bytes are a whole number of elements."""
    layout, data, size = rest_of(x).sparsity, tfl.record_of(x).get("data"), x.dtype.numpy.itemsize
    if not (layout and data) or tfl.is_state(x) or x.dtype in PACKED_BITS or data.size % size:
        return {}
    elements = to_constant(data.array(), TensorType([data.size // size], x.dtype))
    return {DATA: elements, "s_param": OpaqueAttr(_text(layout))}


def _text(layout: Any) -> str:
    def numbers(vector: Any) -> list[int]:
        values = getattr(vector, "values", vector)
        return [] if values is None else list(map(int, values))

    levels = ", ".join(
        f"<format = {enum_names('DimensionType').get(x.format)}, dense_size = {x.denseSize}, "
        f"segments = {numbers(x.arraySegments)}, indices = {numbers(x.arrayIndices)}>"
        for x in layout.dimMetadata or ()
    )
    return (
        f"#tfl.sparsity_parameter<traversal_order = {numbers(layout.traversalOrder)}, "
        f"block_map = {numbers(layout.blockMap)}, dim_metadata = {levels}>"
    )


def read(x: Value, attrs: Attributes) -> None:
    """Raises ValueError if the attributes are not those of a sparse constant."""
    stated, data, rest = attrs.get("s_param"), attrs.get(DATA), rest_of(x)
    if not isinstance(stated, OpaqueAttr) or not isinstance(data, Constant):
        raise ValueError(f"requires the attributes 's_param' and '{DATA}'")
    amend(x, data=data)
    if rest.sparsity and _text(rest.sparsity) == stated.text:
        return
    text = "".join(stated.text.split())
    order, levels = _ORDER.search(text), _LEVEL.findall(text)
    if order is None or len(levels) != text.count("<format="):
        raise ValueError("has an 's_param' that is not a sparse layout")
    rest.sparsity = schema.SparsityParametersT(
        _numbers(order[1]), _numbers(order[2]), [_level(*fields) for fields in levels]
    )
    set_rest(x, rest)


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",") if number]


def _level(format: str, size: str, segments: str, indices: str) -> Any:
    level = schema.DimensionMetadataT(enum_value("DimensionType", format), int(size))
    if format != "DENSE":
        level.arraySegmentsType = level.arrayIndicesType = schema.SparseIndexVector.Int32Vector
        level.arraySegments = schema.Int32VectorT(_numbers(segments))
        level.arrayIndices = schema.Int32VectorT(_numbers(indices))
    return level
