"""Sizes and indices as the compiled program computes them.

XLA refines a dynamic module by folding its integer arithmetic, but it folds only a few ops. So
every size is computed one scalar at a time, with those ops alone.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np

from tflower.ir import types
from tflower.ir.core import Unknown, Value
from tflower.ir.dims import ANY, Dim, Shape, Symbol
from tflower.ir.types import ScalarType
from tflower.ops.core.shapes import lesser

_NOT_FOLDED = "a size is computed from the data or in floats, and XLA needs it before it runs"


class ScalarBuilder(Protocol):
    """What arithmetic on sizes needs of the builder."""

    def const(self, value: Any, dtype: ScalarType, /) -> Value: ...
    def scalar(self, extent: Extent) -> Value: ...
    def hlo(self, name: str, /, *operands: Value, like: Value | None = None) -> Value: ...
    def compare(self, direction: str, a: Value, b: Value) -> Value: ...


class Scalar:
    """An int64 that is found at run time. Arithmetic on it adds ops.

    One that follows from the inputs' sizes has its symbol as its value's `partial`.
    """

    def __init__(self, tf: ScalarBuilder, value: Value, dim: Dim | None = None) -> None:
        self.tf, self.value = tf, value
        if dim is not None:
            value.partial = np.array(Symbol() if dim is ANY else dim, object)

    def __add__(self, other: Extent) -> Extent:
        return self if other == 0 else _apply("add", self, other, operator.add)

    def __mul__(self, other: Extent) -> Extent:
        return self if other == 1 else _apply("multiply", self, other, operator.mul)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Extent) -> Extent:
        return self if other == 0 else _apply("subtract", self, other, operator.sub)

    def __rsub__(self, other: Extent) -> Extent:
        return _apply("subtract", other, self, operator.sub)

    def __neg__(self) -> Extent:
        return 0 - self

    def __mod__(self, other: Extent) -> Extent:
        return _floor_mod(self, other)

    def __rmod__(self, other: Extent) -> Extent:
        return _floor_mod(other, self)

    def __floordiv__(self, other: Extent) -> Extent:
        return self if other == 1 else _floor_divide(self, other)

    def __rfloordiv__(self, other: Extent) -> Extent:
        return _floor_divide(other, self)


Extent: TypeAlias = int | Scalar


def is_data(extent: Extent) -> bool:
    return isinstance(extent, Scalar) and extent.value.partial is None


def dim_of(extent: Extent) -> Dim:
    if not isinstance(extent, Scalar):
        return extent
    if extent.value.partial is None:
        raise Unknown(_NOT_FOLDED)
    dim: Dim = extent.value.partial.item()
    return dim


def shape_of(extents: Iterable[Extent]) -> Shape:
    return tuple(map(dim_of, extents))


def are_fixed(extents: Iterable[Extent]) -> bool:
    return not any(isinstance(extent, Scalar) for extent in extents)


def _unknown(a: Dim, b: Dim) -> Dim:
    return ANY


def _apply(name: str, a: Extent, b: Extent, predict: Callable[[Any, Any], Dim]) -> Extent:
    """At least one of the two is a Scalar. `predict` does the same to symbols."""
    tf = next(x.tf for x in (a, b) if isinstance(x, Scalar))
    dim = None if is_data(a) or is_data(b) else predict(dim_of(a), dim_of(b))
    if isinstance(dim, int):
        return dim
    left, right = tf.scalar(a), tf.scalar(b)
    if name != "less":
        return Scalar(tf, tf.hlo(name, left, right), dim)
    one, zero = (tf.const(number, types.i64) for number in (1, 0))
    return Scalar(tf, tf.hlo("select", tf.compare("LT", left, right), one, zero, like=one), dim)


def _floor_mod(a: Extent, b: Extent) -> Extent:
    return _apply("remainder", _apply("remainder", a, b, _unknown) + b, b, _unknown)


def _floor_divide(a: Extent, b: Extent) -> Extent:
    exact = a - _floor_mod(a, b)
    return _apply("divide", exact, b, lambda *_: dim_of(a) // dim_of(b))


def least(a: Extent, b: Extent) -> Extent:
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        return _apply("minimum", a, b, lesser)
    return min(a, b)


def most(a: Extent, b: Extent) -> Extent:
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        return _apply("maximum", a, b, lambda x, y: x + y - lesser(x, y))
    return max(a, b)


def below(a: Extent, b: Extent) -> Extent:
    """1 if a < b, and else 0."""
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        return _apply("less", a, b, _unknown)
    return int(a < b)


def differ(a: Extent, b: Extent) -> Extent:
    return below(a, b) + below(b, a)


def choose(flag: Extent, a: Extent, b: Extent) -> Extent:
    if isinstance(flag, Scalar):
        return b + flag * (a - b)
    return a if flag else b


def broadcast_extent(a: Extent, b: Extent) -> Extent:
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        is_same = not (is_data(a) or is_data(b)) and dim_of(a) == dim_of(b)
        return a if is_same else choose(differ(a, 1), a, b)
    fixed, other = (b, a) if isinstance(a, Scalar) else (a, b)
    return other if fixed == 1 else fixed
