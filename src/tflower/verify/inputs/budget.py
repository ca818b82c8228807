"""Bounds the work that a generated input may cause.

A model may take a scale or a count as an input. A made-up value can then ask for a huge tensor, or
for a loop that never ends.
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tflower.analysis.arithmetic import is_layer, pooled_elements, products
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.ops.core.inference import result_shapes
from tflower.ops.core.names import tf_ops
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.core.windows import Window, channels_last, is_channels_first, spatial

_ELEMENTS = 1 << 25
_STEPS = 200_000
_PASSES_OVER_DATA = 100
_LARGEST_TENSORS_HELD = 8
_PRODUCTS, _PRODUCTS_PER_WEIGHT = 100e9, 50_000
_PRODUCTS_PER_STEP_OF_A_WINDOW = 50
"""Pooling has no BLAS behind it."""
_PRODUCTS_PER_STEP_ON_AN_ENTRY = {
    **dict.fromkeys(tf_ops("MatrixSolveLs MatrixSquareRoot SelfAdjointEigV2 Svd"), 3000),
    **dict.fromkeys(
        tf_ops("Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSolve Qr"),
        100,
    ),
}
"""Nor have the loops that these become, which step through the whole matrix for each row."""
_COST_OF_A_STEP, _ELEMENTS_FOR_A_COST, _PRODUCTS_FOR_A_COST = 30, 125, 7500
_LONGEST_SHAPE = 16
_NEVER_GROW = set(
    """ConcatV2 ExpandDims Identity Max Mean Min Pack Prod Reshape Shape Slice Squeeze StridedSlice
    Sum Transpose Unpack""".split()
)
_LIST_PLACES = {
    "tf.TensorArrayV3": [0], "tf.TensorArrayWriteV3": [1], "tf.TensorArrayScatterV3": [1],
    "tf.TensorListReserve": [1], "tf.TensorListResize": [1], "tf.TensorListSetItem": [1],
    "tf.TensorListScatter": [1], "tf.TensorListScatterV2": [1, 3],
    "tf.TensorListScatterIntoExistingList": [2],
}  # fmt: skip
"""The operands that can set a list's length. Each write then copies that many places."""
_CONVOLUTIONS = ("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative", "tf.Dilation2D")
_POOLINGS = ("tf.AvgPool", "tf.AvgPool3D", "tf.MaxPool", "tf.MaxPool3D")


class _Demand(NamedTuple):
    results: list[int]
    """Their sizes, where these can be told and may exceed the operands'."""
    padded: int
    products: int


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
        self._demands: dict[tuple[Any, ...], _Demand] = {}
        self.start()

    def start(self, most_cost: float = math.inf) -> None:
        self.most_cost = most_cost
        self._steps = self._work = self._products = 0
        self._held = _Held()

    @property
    def cost_of_steps(self) -> float:
        return self._steps * _COST_OF_A_STEP

    @property
    def cost(self) -> float:
        """So far, in microseconds or so, on the reference and the runtimes together."""
        data = self._work / _ELEMENTS_FOR_A_COST + self._products / _PRODUCTS_FOR_A_COST
        return self.cost_of_steps + data

    def __call__(self, op: Op, operands: Sequence[Any]) -> Callable[[Sequence[Any]], None]:
        arrays = [x for x in operands if isinstance(x, np.ndarray)]
        sizes = list(map(_size, arrays))
        results, padded, count = self._foreseen(op, operands, arrays)
        self._steps, self._work = self._steps + 1, self._work + sum(sizes) + sum(results)
        self._products += count
        if (largest := max([padded, *sizes, *results])) > self._most_elements:
            self._overrun(f"a tensor would have {largest:,} elements")
        if op.name in _LIST_PLACES and _longest_list(op, operands) > self._most_steps:
            self._overrun("a list would be too long")
        is_long = self._steps > self._most_steps or self._work > self._most_work
        if is_long or self._products > self._most_products or self.cost > self.most_cost:
            self._overrun("the model runs for too long")
        return self._hold

    def _foreseen(self, op: Op, operands: Sequence[Any], arrays: Sequence[Array]) -> _Demand:
        """Inferring shapes costs more than most ops do, so each answer is kept."""
        key = op, *((x.shape, _may_hold_sizes(op, x) and x.tobytes()) for x in arrays)
        if key not in self._demands:
            self._demands[key] = _demand(op, operands, arrays)
        return self._demands[key]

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


def _may_hold_sizes(op: Op, x: Array) -> bool:
    is_short = x.dtype.kind == "i" and x.size <= _LONGEST_SHAPE
    return op.name == "tf.Range" or (is_short and not _never_grows(op.name))


@functools.cache
def _never_grows(name: str) -> bool:
    """No value of an integer operand makes its result larger."""
    return name in ELEMENT_WISE or name.removeprefix("tf.") in _NEVER_GROW


def _demand(op: Op, operands: Sequence[Any], arrays: Sequence[Array]) -> _Demand:
    results = [math.prod(x.static_shape) for x in op.results if x.is_static]
    shapes = None
    may_multiply = len(arrays) > 1 and math.prod(x.size for x in arrays) > _ELEMENTS
    if may_multiply and not results and op.name in ELEMENT_WISE and "BiasAdd" not in op.name:
        with suppress(ValueError):  # The op will report it.
            results = [math.prod(np.broadcast_shapes(*(x.shape for x in arrays)))]
    elif (may_multiply and not results) or any(_may_hold_sizes(op, x) for x in arrays):
        results = list(map(math.prod, shapes := result_shapes(op, operands))) or results
    if rate := _PRODUCTS_PER_STEP_ON_AN_ENTRY.get(op.name):
        return _Demand(results, 0, rate * arrays[0].size * min(arrays[0].shape[-2:], default=0))
    is_windowed = op.name in _POOLINGS or op.name in _CONVOLUTIONS
    return _Demand(
        results,
        _padded_size(op, arrays) if is_windowed else 0,
        _products(op, operands, shapes) if is_windowed or is_layer(op) else 0,
    )


def _longest_list(op: Op, operands: Sequence[Array]) -> int:
    return max(int(operands[position].max(initial=0)) for position in _LIST_PLACES[op.name])


def _size(array: Array) -> int:
    """Strings count by their characters."""
    if not array.dtype.hasobject or array.size > _ELEMENTS:
        return array.size
    return array.size + sum(len(item) for item in array.flat if isinstance(item, bytes))


def _products(op: Op, operands: Sequence[Any], shapes: list[tuple[int, ...]] | None) -> int:
    def sizes(x: Value) -> Sequence[int]:
        if x.op is not op:
            return tuple(np.shape(operands[op.operands.index(x)]))
        return x.static_shape if x.is_static else (shapes or result_shapes(op, operands))[0]

    try:
        if is_layer(op):
            return products(op, sizes)
        return _PRODUCTS_PER_STEP_OF_A_WINDOW * pooled_elements(op, sizes)
    except (Unknown, LookupError, ValueError):
        return 0  # A fault that the op will report.


def _padded_size(op: Op, arrays: Sequence[Array]) -> int:
    """That of the input of a convolution or a pooling."""
    try:
        batch, *sizes, channels = channels_last(arrays[0].shape, is_channels_first(op))
        taps = spatial(op, "ksize") if op.name in _POOLINGS else arrays[1].shape[: len(sizes)]
        margins = Window.of(op, taps).paddings(sizes) or ()
    except ValueError:
        return 0  # A rare form, or a fault that the op will report.
    padded = (size + sum(pair) for size, pair in zip(sizes, margins, strict=False))
    return int(batch * channels * math.prod(padded))
