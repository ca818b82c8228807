"""Attributes. Most are plain Python values, so that rules read them without unwrapping.

| MLIR                    | Python                      |
|-------------------------|-----------------------------|
| `true`, `"text"`        | bool, str                   |
| `1 : i64`, `1.0 : f32`  | int, float                  |
| `1 : i32`, `1.0 : f64`  | TypedInt, TypedFloat        |
| `[a, b]`, `{k = v}`     | tuple, dict                 |
| `dense<...> : tensor<>` | Constant                    |
| a type                  | Type                        |
| `loc(...)`              | Location                    |
| the rest                | the classes in this file    |
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tflower.ir.constants import Constant
from tflower.ir.dims import Shape
from tflower.ir.types import ScalarType, Type

Attributes: TypeAlias = dict[str, Any]


class TypedInt(int):
    type: ScalarType

    def __new__(cls, value: int, type: ScalarType) -> TypedInt:
        self = super().__new__(cls, value)
        self.type = type
        return self


class TypedFloat(float):
    type: ScalarType

    def __new__(cls, value: float, type: ScalarType) -> TypedFloat:
        self = super().__new__(cls, value)
        self.type = type
        return self


@dataclass(frozen=True, slots=True)
class Unit:
    """An attribute that only is present or absent."""


UNIT = Unit()


@dataclass(frozen=True, slots=True)
class SymbolRef:
    name: str
    nested: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DenseArray:
    """`array<i32: 1, 2>`"""

    element: ScalarType
    values: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class ShapeAttr:
    """`#tf_type.shape<?x2>`; None is an unknown rank."""

    shape: Shape | None


@dataclass(frozen=True, slots=True)
class FuncAttr:
    """`#tf_type.func<@name, {attributes}>`"""

    symbol: SymbolRef
    attrs: Attributes = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class OpaqueAttr:
    """Any other dialect's attribute, kept as its text: `#tfl<const_bytes : "0x00">`."""

    text: str
    type: Type | None = None


def attribute_key(value: Any) -> Hashable:
    """Equal for equal attributes. Python's `==` will not do: 1 == 1.0 == True, and 0.0 == -0.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, Constant):
        return value.key
    if isinstance(value, tuple):
        return tuple(map(attribute_key, value))
    if isinstance(value, dict):
        return frozenset((name, attribute_key(item)) for name, item in value.items())
    if isinstance(value, FuncAttr):
        return value.symbol, attribute_key(value.attrs)
    if isinstance(value, int | float):
        return repr(value), getattr(value, "type", None)
    key: Hashable = value
    return key


_MAY_HOLD_SYMBOLS = (SymbolRef, FuncAttr, dict, tuple)


def symbols_in(value: Any) -> list[str]:
    """The names of the symbols that an attribute refers to."""
    if isinstance(value, SymbolRef):
        return [value.name]
    if isinstance(value, FuncAttr):
        return [value.symbol.name, *symbols_in(value.attrs)]
    if isinstance(value, (dict, tuple)):
        names = []
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, _MAY_HOLD_SYMBOLS):
                names += symbols_in(item)
        return names
    return []
