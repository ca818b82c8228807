"""Combining what two types say, the subtypes of resources and variants included."""

from __future__ import annotations

from tflower.ir.dims import better_known
from tflower.ir.types import HandleType, TensorType, Type, held_type
from tflower.ops.control.control_flow import common_type
from tflower.ops.core.semantics import HANDLES


def meet(known: Type, other: Type) -> Type:
    """Two descriptions of one tensor. Where they disagree `known` stands, as does its dtype."""
    if known is other or not (isinstance(known, TensorType) and isinstance(other, TensorType)):
        return known
    if known.shape is None or other.shape is None:
        shape = other.shape if known.shape is None else known.shape
    elif len(known.shape) == len(other.shape):
        pairs = zip(known.shape, other.shape, strict=True)
        shape = tuple(old if isinstance(old, int) else better_known(new, old) for old, new in pairs)
    else:
        return known
    return TensorType(shape, _met_element(known, other))


def _met_element(known: TensorType, other: TensorType) -> Type:
    if known.dtype is not other.dtype or (held := held_type(other)) is None:
        return known.element
    if not isinstance(known.element, HandleType):
        return other.element
    if (own := held_type(known)) is None:
        return known.element
    subtype = meet(own, held).erased
    assert isinstance(subtype, TensorType)
    return HandleType(known.dtype, (subtype,))


def join(a: TensorType, b: TensorType) -> TensorType:
    """What holds for a value that may be of either type."""
    shape = common_type(a.erased, b.erased).shape
    return TensorType(shape, a.element if a.element == b.element else a.dtype)


def is_complete(type: Type) -> bool:
    """Whether nothing is left to learn."""
    if not isinstance(type, TensorType):
        return True
    if isinstance(type.element, HandleType):
        return type.is_static and all(map(is_complete, type.element.subtypes))
    return type.is_static and type.dtype not in HANDLES
