"""Bounds the work that a generated input may cause.

A model may take a scale or a count as an input. A made-up value can then ask for a huge tensor, or
for a loop that never ends.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.inference import result_sizes
from tflower.ops.windows import Window, channels_last, is_channels_first, spatial

_ELEMENTS = 1 << 25
_STEPS, _STEPS_ON_GIVEN_INPUTS = 200_000, 1_000_000
_PASSES_OVER_DATA = 100
_LARGEST_TENSORS_HELD = 8
_PRODUCTS, _PRODUCTS_PER_WEIGHT = 100e9, 50_000
_PRODUCTS_PER_STEP_OF_A_WINDOW = 50
"""Pooling has no BLAS behind it."""
_LONGEST_SHAPE = 16
_CONVOLUTIONS = ("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative", "tf.Dilation2D")
_POOLINGS = ("tf.AvgPool", "tf.AvgPool3D", "tf.MaxPool", "tf.MaxPool3D")


class Budget:
    """Called before each op. It allows for the model's own size, and well beyond."""

    def __init__(self, *modules: Op) -> None:
        ops = [op for module in modules for op in module.walk()]
        sizes = [math.prod(x.static_shape) for op in ops for x in op.results if x.is_static]
        constants = [x for op in ops if isinstance(x := op.attrs.get("value"), Constant)]
        # A shape or a splat can claim any size, but weights take room in the model's files.
        sizes = [min(size, _ELEMENTS) for size in (*sizes, *(x.size for x in constants))]
        weights = [x.size for x in constants if x.size > SMALL and x.single_value() is None]
        sizes += weights
        self._most_elements = max(_ELEMENTS, 4 * max(sizes, default=0))
        self._most_steps = _STEPS + 10 * len(ops)
        self._most_work = _PASSES_OVER_DATA * (_ELEMENTS + sum(sizes))
        self._most_products = _PRODUCTS + _PRODUCTS_PER_WEIGHT * sum(weights)
        self._most_held = _LARGEST_TENSORS_HELD * self._most_elements + sum(weights)
        self.overruns = 0
        self.start()

    def start(self) -> None:
        self._steps = self._work = self._products = 0
        self._held = _Held()

    def __call__(self, op: Op, operands: Sequence[Any]) -> Callable[[Sequence[Any]], None]:
        arrays = [x for x in operands if isinstance(x, np.ndarray)]
        sizes = list(map(_size, arrays))
        results = [math.prod(x.static_shape) for x in op.results if x.is_static]
        takes_sizes = any(x.dtype.kind == "i" and x.size <= _LONGEST_SHAPE for x in arrays)
        takes_sizes |= op.name == "tf.Range"
        if takes_sizes or (len(sizes) > 1 and math.prod(sizes) > _ELEMENTS and not results):
            results += result_sizes(op, operands)
        padded, products = _window_work(op, arrays) or (0, _matrix_products(op, sizes, results))
        self._steps, self._work = self._steps + 1, self._work + sum(sizes) + sum(results)
        self._products += products
        if (largest := max([padded, *sizes, *results])) > self._most_elements:
            self._overrun(f"a tensor would have {largest:,} elements")
        is_long = self._steps > self._most_steps or self._work > self._most_work
        if is_long or self._products > self._most_products:
            self._overrun("the model runs for too long")
        return self._hold

    def _hold(self, results: Sequence[Any]) -> None:
        for result in results:
            self._held.add(result)
        if self._held.elements > self._most_held:
            self._overrun(f"the tensors in memory would have {self._held.elements:,} elements")

    def _overrun(self, why: str) -> None:
        self.overruns += 1
        raise ValueError(why)


class _Held:
    """Counts each array until it is freed, wherever it is kept: in a list, or behind a view."""

    def __init__(self) -> None:
        self.elements = 0
        self._ids: set[int] = set()

    def add(self, array: Any) -> None:
        while isinstance(array, np.ndarray) and array.base is not None:
            array = array.base
        is_new = isinstance(array, np.ndarray) and id(array) not in self._ids
        if is_new and (size := _size(array)) > SMALL:
            self._ids.add(id(array))
            self.elements += size
            weakref.finalize(array, self._remove, id(array), size)

    def _remove(self, key: int, size: int) -> None:
        self._ids.remove(key)
        self.elements -= size


def _size(array: Array) -> int:
    """Strings count by their characters."""
    if not array.dtype.hasobject or array.size > _ELEMENTS:
        return array.size
    return array.size + sum(len(item) for item in array.flat if isinstance(item, bytes))


def _matrix_products(op: Op, sizes: Sequence[int], results: Sequence[int]) -> int:
    """For matrices of m x k and k x n, the three sizes multiply to the square of m k n."""
    is_product = "MatMul" in op.name or op.name == "tf.Einsum"
    return math.isqrt(math.prod(sizes) * max(results, default=0)) if is_product else 0


def _window_work(op: Op, arrays: Sequence[Array]) -> tuple[int, int] | None:
    """For a convolution or a pooling: the size of its padded input, and how many products."""
    is_pooling = op.name in _POOLINGS
    if not (is_pooling or op.name in _CONVOLUTIONS):
        return None
    try:
        batch, *sizes, channels = channels_last(arrays[0].shape, is_channels_first(op))
        taps = spatial(op, "ksize") if is_pooling else arrays[1].shape[: len(sizes)]
        window = Window.of(op, taps)
        margins, places = window.paddings(sizes) or (), window.output_sizes(sizes)
    except ValueError:
        return None  # A rare form, or a fault that the op will report.
    padded = (size + sum(pair) for size, pair in zip(sizes, margins, strict=False))
    counts: Any = (*places, *(taps if is_pooling else arrays[1].shape))
    steps = channels * _PRODUCTS_PER_STEP_OF_A_WINDOW if is_pooling else 1
    return batch * channels * math.prod(padded), batch * steps * math.prod(counts)


class StepLimit:
    """For inputs that the user gave, where only a loop that never ends is in doubt."""

    def __init__(self, module: Op) -> None:
        self.steps_left = _STEPS_ON_GIVEN_INPUTS + 10 * len(module.walk())

    def __call__(self, op: Op, operands: Sequence[Any]) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise ValueError("the model runs for too long")
