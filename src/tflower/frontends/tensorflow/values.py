"""Turns the types, shapes, tensors and attributes in protos into the IR's."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from tflower.dialects.tf_types import DATA_TYPES
from tflower.formats import protos
from tflower.formats.graph_conventions import ELEMENT_FIELDS, TENSOR_PREFIX, opaque_proto
from tflower.formats.protos import Message
from tflower.formats.sstable import read_varints
from tflower.ir import types
from tflower.ir.attributes import UNIT, FuncAttr, OpaqueAttr, ShapeAttr, SymbolRef
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.dims import Shape, from_sizes
from tflower.ir.literals import quote, to_text
from tflower.ir.locations import Location
from tflower.ir.types import Array, ScalarType, TensorType

_LARGEST_SPLAT = 512
_MOST_PADDED_BYTES = 1 << 30
# The fields of an AttrValue that are not named as the kinds that they hold.
_ATTRIBUTE_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}


def data_type(number: int) -> ScalarType:
    if number not in DATA_TYPES:
        raise ValueError(f"{number} is not a data type")
    return DATA_TYPES[number]


def shape(proto: Message) -> Shape | None:
    return None if proto.unknown_rank else from_sizes([dim.size for dim in proto.dim[:]])


def attribute(proto: Message, location: Location, function: Callable[[str], SymbolRef]) -> Any:
    """`function` imports a function of the library. Raises ValueError for a malformed value."""
    kind = proto.WhichOneof("value")
    if kind == "list":
        fields = proto.list.ListFields()
        return tuple(
            _item(field.name, item, location, function) for field, items in fields for item in items
        )
    return UNIT if kind is None else _item(kind, getattr(proto, kind), location, function)


def declared_attribute(
    name: str, kind: str, proto: Message, location: Location, function: Callable[[str], SymbolRef]
) -> Any:
    """As `attribute`, for one to which the op registry gives a `kind`, such as `list(int)`."""
    field, is_list = proto.WhichOneof("value"), kind.startswith("list(")
    if field == kind:
        return _item(kind, getattr(proto, kind), location, function)
    wanted = _ATTRIBUTE_FIELDS.get(item := kind[5:-1] if is_list else kind, item)
    if is_list and field is None:
        return ()
    if is_list and field == "list":
        is_sound = all(held.name == wanted for held, _ in proto.list.ListFields())
    else:
        is_sound = field == "placeholder" or (field == wanted and not is_list)
    if not is_sound:
        raise ValueError(f"its attribute '{name}' is not of the kind {kind}")
    return attribute(proto, location, function)


def _item(kind: str, value: Any, location: Location, function: Callable[[str], SymbolRef]) -> Any:
    match kind:
        case "s":
            return to_text(value)
        case "type":
            return data_type(value)
        case "shape":
            return ShapeAttr(shape(value))
        case "tensor":
            return tensor(value, location)
        case "placeholder":
            return OpaqueAttr(f"#tf_type.placeholder<{quote(value)}>")
        case "func":
            attrs = {
                name: attribute(value.attr[name], location, function) for name in sorted(value.attr)
            }
            return FuncAttr(function(value.name), attrs) if attrs else function(value.name)
    return value


def opaque_tensor(proto: Message) -> OpaqueAttr:
    """For elements that MLIR has no literals for: the proto's text, in hexadecimal."""
    text = TENSOR_PREFIX + protos.to_text(proto, one_line=True)
    type = TensorType(shape(proto.tensor_shape), data_type(proto.dtype))
    return OpaqueAttr(f'#tf_type<tensor_proto : "0x{text.encode().hex().upper()}">', type)


def decode_opaque_tensors(module: Op) -> None:
    """Lets the quantized constants in TensorFlow's MLIR be computed with."""
    for op in module.walk():
        if op.info.constant and isinstance(value := op.attrs.get("value"), OpaqueAttr):
            try:
                if (proto := opaque_proto(value)) is not None:
                    op.attrs["value"] = tensor(proto, op.location)
            except ValueError as fault:
                raise error("invalid-ir", str(fault), op.location) from None


def tensor(proto: Message, location: Location) -> Constant | OpaqueAttr:
    type = TensorType(shape(proto.tensor_shape), data_type(proto.dtype))
    if type.dtype in (types.variant, types.resource):
        return opaque_tensor(proto)
    if not type.is_static:
        raise ValueError("a constant has an unknown size")
    sizes = cast(tuple[int, ...], type.shape)
    if (count := math.prod(sizes)) <= SMALL:
        return Constant.of(_elements(proto, type.dtype, sizes), type.element)
    stored = proto.ByteSize()
    is_splat = stored <= _LARGEST_SPLAT and len(_listed(proto, type.dtype)) <= 1
    is_expanded = count > stored and (type.dtype is types.string or not is_splat)
    if is_expanded and count * type.dtype.numpy.itemsize > _MOST_PADDED_BYTES:
        message = f"a constant of shape {list(sizes)} repeats its last element for over 1 GiB"
        raise error("too-large", message, location)
    if is_splat:
        return Constant.of(_elements(proto, type.dtype, sizes), type.element)

    def read() -> Array:
        try:
            return _elements(proto, type.dtype, sizes)
        except ValueError as fault:
            raise error("bad-graph", str(fault), location) from None

    return Constant(type, read)


def _elements(proto: Message, dtype: ScalarType, sizes: tuple[int, ...]) -> Array:
    count, content = math.prod(sizes), proto.tensor_content
    if dtype is types.string and content:
        return _packed_strings(content, count).reshape(sizes)
    if content:
        if len(content) != count * dtype.numpy.itemsize:
            raise ValueError(
                f"a {dtype.user_name} constant of shape {list(sizes)} has {len(content)} bytes"
            )
        return np.frombuffer(content, dtype.numpy).reshape(sizes)
    listed = _listed(proto, dtype)
    # The last element listed stands for all that follow; none listed means zeros.
    if len(listed) <= 1:
        return np.broadcast_to(
            listed.reshape(()) if len(listed) else np.zeros((), dtype.numpy), sizes
        )
    return np.pad(listed[:count], (0, max(count - len(listed), 0)), mode="edge").reshape(sizes)


def _listed(proto: Message, dtype: ScalarType) -> Array:
    if dtype is types.string:
        return np.array(list(proto.string_val) or [b""], object)
    if dtype.name.startswith(("f8", "f4")):
        return np.frombuffer(proto.float8_val, dtype.numpy)
    if dtype.name in ELEMENT_FIELDS:
        field, stored = ELEMENT_FIELDS[dtype.name]
        return np.array(getattr(proto, field)).astype(stored).view(dtype.numpy)
    return np.array(proto.int_val).astype(dtype.numpy)


def _packed_strings(content: bytes, count: int) -> Array:
    """All the lengths come first, as varints."""
    lengths, start = read_varints(content, 0, count)
    bounds = list(itertools.accumulate(lengths, initial=start))
    if bounds[-1] != len(content):
        raise ValueError(f"a string constant has {len(content)} bytes, but states {bounds[-1]}")
    return np.array([content[begin:end] for begin, end in itertools.pairwise(bounds)], object)
