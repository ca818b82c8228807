"""TensorFlow's data types, by their numbers in its protos."""

from __future__ import annotations

from tflower.ir.dims import Shape
from tflower.ir.types import ScalarType, TensorType, Type

# number: (the type, the stem of its reference type's name)
_TYPES = {
    1: ("f32", "f32"),
    2: ("f64", "f64"),
    3: ("i32", "int32"),
    4: ("ui8", "uint8"),
    5: ("i16", "int16"),
    6: ("i8", "int8"),
    7: ("!tf_type.string", "string"),
    8: ("complex<f32>", "complex64"),
    9: ("i64", "int64"),
    10: ("i1", "bool"),
    11: ("!tf_type.qint8", "qint8"),
    12: ("!tf_type.quint8", "quint8"),
    13: ("!tf_type.qint32", "qint32"),
    14: ("bf16", "bfloat16"),
    15: ("!tf_type.qint16", "qint16"),
    16: ("!tf_type.quint16", "quint16"),
    17: ("ui16", "uint16"),
    18: ("complex<f64>", "complex128"),
    19: ("f16", "half"),
    20: ("!tf_type.resource", "resource"),
    21: ("!tf_type.variant", "variant"),
    22: ("ui32", "uint32"),
    23: ("ui64", "uint64"),
    24: ("f8E5M2", "float8e5m2"),
    25: ("f8E4M3FN", "float8e4m3fn"),
    26: ("f8E4M3FNUZ", "float8e4m3fnuz"),
    27: ("f8E4M3B11FNUZ", "float8e4m3b11fnuz"),
    28: ("f8E5M2FNUZ", "float8e5m2fnuz"),
    29: ("i4", "int4"),
    30: ("ui4", "uint4"),
    31: ("i2", "int2"),
    32: ("ui2", "uint2"),
    33: ("f4E2M1FN", "float4e2m1fn"),
}
_REFERENCE_OFFSET = 100

REFERENCE_TO = {
    ScalarType(name): ScalarType(f"!tf_type.{stem}ref") for name, stem in _TYPES.values()
}
_REFERENT = {reference: plain for plain, reference in REFERENCE_TO.items()}
DATA_TYPES = {number: ScalarType(name) for number, (name, _) in _TYPES.items()}
DATA_TYPES |= {
    number + _REFERENCE_OFFSET: REFERENCE_TO[type] for number, type in DATA_TYPES.items()
}


def without_reference(dtype: ScalarType) -> ScalarType:
    return _REFERENT.get(dtype, dtype)


def is_reference(type: Type) -> bool:
    return isinstance(type, TensorType) and type.dtype in _REFERENT


def dereferenced(type: TensorType) -> TensorType:
    """The type of the value behind a reference. Any other stays as it is."""
    return TensorType(type.shape, _REFERENT[type.dtype]) if is_reference(type) else type


def _broadcast(a: Shape, b: Shape) -> bool:
    sizes = zip(reversed(a), reversed(b), strict=False)
    return all(
        x == y or 1 in (x, y) or not (isinstance(x, int) and isinstance(y, int)) for x, y in sizes
    )


def are_broadcastable(a: Type, b: Type) -> bool:
    """References and the subtypes of handles aside."""
    if not (isinstance(a, TensorType) and isinstance(b, TensorType)):
        return a == b
    same_elements = without_reference(a.dtype) is without_reference(b.dtype)
    return same_elements and (a.shape is None or b.shape is None or _broadcast(a.shape, b.shape))
