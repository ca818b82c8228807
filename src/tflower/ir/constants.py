"""Constant tensors. Large ones are recipes, computed when needed and not kept."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tflower.ir.types import Array, ScalarType, TensorType, Type

SMALL = 4096
"""Up to this many elements, a constant is kept in memory and compared by content."""


class Constant:
    """The value of a dense elements attribute.

    `steps` counts the computations behind a lazy constant, so that folding can bound the work that
    each use repeats. `seed_bytes` is the size of the largest weight that it was folded from.
    """

    __slots__ = ("_array", "_compute", "_key", "seed_bytes", "shape", "size", "steps", "type")

    def __init__(
        self, type: TensorType, compute: Callable[[], Array], key: Hashable = None, steps: int = 0
    ) -> None:
        """Constants with equal `key`s are equal."""
        self.type, self.steps = type, steps
        self.shape = cast(tuple[int, ...], type.shape)
        self.size = 1
        for dim in self.shape:
            self.size *= dim
        self._compute, self._key = compute, key
        self._array: Array | None = None
        self.seed_bytes: int | None = None

    @staticmethod
    def of(value: ArrayLike, element: Type | None = None) -> Constant:
        """Wraps an array without copying it, so a broadcast one stays a splat."""
        dtype = TensorType((), element).dtype.numpy if element else None
        array = np.asarray(value, dtype)
        constant = Constant(TensorType(array.shape, element or ScalarType.of(array.dtype)), _never)
        constant._array = array
        return constant

    @staticmethod
    def splat(value: ArrayLike, type: TensorType) -> Constant:
        shape = cast(tuple[int, ...], type.shape)
        return Constant.of(
            np.broadcast_to(np.asarray(value, type.dtype.numpy), shape), type.element
        )

    def array(self) -> Array:
        """The elements, which the caller must not change."""
        if self._array is not None:
            return self._array
        array = self._compute()
        if self.size <= SMALL:
            self._array, self._compute, self.steps = array.copy(), _never, 0
            return self._array
        return array

    @property
    def nbytes(self) -> int:
        return self.size * self.type.dtype.numpy.itemsize

    @property
    def key(self) -> Hashable:
        if self._key is None:
            if self.size <= SMALL:
                self._key = (self.shape, self.type.element, _content(self.array()))
            elif (element := self.single_value()) is not None:
                self._key = (self.shape, self.type.element, _content(element))
            else:
                self._key = object()
        return self._key

    def single_value(self) -> Array | None:
        """The element that fills this constant, if that is cheap to see."""
        array = self.array() if self.size <= SMALL else self._array
        if array is None or not self.size:
            return None
        first = array[(slice(1),) * array.ndim + (...,)].reshape(())
        if not any(array.strides) or self.size == 1:
            return first
        return first if self.size <= SMALL and is_uniform(array) else None

    def __repr__(self) -> str:
        return f"Constant({self.type})"


def is_uniform(array: Array) -> bool:
    """Whether all elements have the same bits."""
    if array.dtype == object:
        return len(set(array.flat)) == 1
    rows = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8)
    return rows[:1].tobytes() == rows[-1:].tobytes() and bool((rows == rows[:1]).all())


def _content(array: Array) -> Hashable:
    return tuple(array.flat) if array.dtype == object else array.tobytes()


def _never() -> Array:
    raise AssertionError("this constant holds its elements")
