"""Tensor lists, tensor arrays and stacks, as the interpreter runs them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape, from_sizes
from tflower.ir.types import Array, ScalarType, TensorType
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import scalar_shape


@dataclass(frozen=True)
class TensorList:
    """None is an element that has not been written, and reads as zeros."""

    items: tuple[Array | None, ...]
    element: TensorType

    def narrowed(self, shape: Shape | None) -> TensorList:
        if not self.element.admits(shape):
            raise ValueError(f"the elements are {self.element}, not of shape {list(shape or ())}")
        return replace(self, element=self.element.refined(self.element.with_shape(shape)))

    def written(self, indices: Iterable[int], values: Iterable[Array], grows: bool) -> TensorList:
        items = list(self.items)
        for index, value in zip(indices, values, strict=True):
            items += [None] * (index + 1 - len(items) if grows else 0)
            require_within(np.array(index), len(items))
            self.narrowed(np.shape(value))
            items[index] = np.asarray(value, self.element.dtype.numpy)
        return replace(self, items=tuple(items))

    def blank(self) -> Array:
        shapes = (item.shape for item in self.items if item is not None)
        shape: Any = self.element.shape if self.element.is_static else next(shapes, None)
        if shape is None:
            raise ValueError("the shape of an element that was never written is unknown")
        dtype = self.element.dtype.numpy
        return np.full(shape, b"" if dtype.hasobject else 0, dtype)

    def read(self, index: int) -> Array:
        require_within(np.array(index), len(self.items))
        return self.blank() if (item := self.items[index]) is None else item

    def stacked(self, indices: Sequence[int] | None = None) -> Array:
        chosen = range(len(self.items)) if indices is None else indices
        return (
            np.stack([self.read(index) for index in chosen]) if chosen else self.blank()[None][:0]
        )

    def zeroed(self) -> TensorList:
        return replace(self, items=tuple(x if x is None else np.zeros_like(x) for x in self.items))

    def __add__(self, other: TensorList) -> TensorList:
        """A loop's gradient sums lists."""
        pairs = zip(self.items, other.items, strict=True)
        items = (a if b is None else b if a is None else np.asarray(a + b) for a, b in pairs)
        return replace(self.narrowed(other.element.shape), items=tuple(items))

    def joined(self) -> list[Array]:
        """All the elements end to end, and the length of each."""
        parts = [self.read(index) for index in range(len(self.items))]
        if not parts and self.element.shape is None:
            raise ValueError("the list is empty, and the shape of its elements is unknown")
        rest: Any = (self.element.shape or ())[1:]
        empty = () if parts else (np.zeros((0, *rest), self.element.dtype.numpy),)
        return [np.concatenate([*parts, *empty]), np.array([len(part) for part in parts], np.int64)]


def element_shape(sizes: Array) -> Shape | None:
    """The scalar -1 is an unknown rank."""
    return from_sizes(sizes.tolist()) if sizes.ndim else None


def _new(sizes: Array, dtype: ScalarType, length: int = 0) -> TensorList:
    if length < 0:
        raise ValueError(f"a list cannot have {length} elements")
    return TensorList((None,) * length, TensorType(element_shape(sizes), dtype))


def _rows(tensor: Array) -> list[Array]:
    return [tensor[index, ...] for index in range(len(tensor))]


def _pieces(tensor: Array, lengths: Array) -> list[Array]:
    return np.split(tensor, np.cumsum(lengths))[:-1]


@evaluation("tf.TensorListReserve", "tf.EmptyTensorList")
def reserve(sizes: Array, length: Array, *, op: Op, element_dtype: ScalarType) -> TensorList:
    return _new(sizes, element_dtype, int(length) if op.name == "tf.TensorListReserve" else 0)


@evaluation("tf.TensorListFromTensor")
def from_tensor(tensor: Array, sizes: Array, *, element_dtype: ScalarType) -> TensorList:
    listed = _new(sizes, element_dtype)
    return (
        replace(listed, items=tuple(_rows(tensor)))
        if len(tensor)
        else listed.narrowed(tensor.shape[1:])
    )


@evaluation("tf.TensorListScatter", "tf.TensorListScatterV2")
def scatter(
    tensor: Array,
    indices: Array,
    sizes: Array,
    length: Array | int = 0,
    *,
    element_dtype: ScalarType,
) -> TensorList:
    return _new(sizes, element_dtype, max(int(length), 0)).written(
        indices.tolist(), _rows(tensor), grows=True
    )


@evaluation("tf.TensorListScatterIntoExistingList")
def scatter_into(listed: TensorList, tensor: Array, indices: Array) -> TensorList:
    return listed.written(indices.tolist(), _rows(tensor), grows=True)


@evaluation("tf.TensorListSplit")
def split(tensor: Array, sizes: Array, lengths: Array, *, element_dtype: ScalarType) -> TensorList:
    return replace(_new(sizes, element_dtype), items=tuple(_pieces(tensor, lengths)))


@evaluation("tf.TensorListSetItem")
def set_item(
    listed: TensorList, index: Array, item: Array, *, resize_if_index_out_of_bounds: bool
) -> TensorList:
    return listed.written([int(index)], [item], resize_if_index_out_of_bounds)


@evaluation("tf.TensorListPushBack")
def push_back(listed: TensorList, item: Array) -> TensorList:
    return listed.written([len(listed.items)], [item], grows=True)


@evaluation("tf.TensorListPopBack")
def pop_back(listed: TensorList, sizes: Array) -> list[Any]:
    last = listed.narrowed(element_shape(sizes)).read(len(listed.items) - 1)
    return [replace(listed, items=listed.items[:-1]), last]


@evaluation("tf.TensorListResize")
def resize(listed: TensorList, length: Array) -> TensorList:
    return replace(listed, items=(*listed.items, *[None] * int(length))[: int(length)])


@evaluation("tf.TensorListGetItem")
def get_item(listed: TensorList, index: Array, sizes: Array) -> Array:
    return listed.narrowed(element_shape(sizes)).read(int(index))


@evaluation("tf.TensorListStack")
def stack(listed: TensorList, sizes: Array) -> Array:
    return listed.narrowed(element_shape(sizes)).stacked()


@evaluation("tf.TensorListGather")
def gather(listed: TensorList, indices: Array, sizes: Array) -> Array:
    return listed.narrowed(element_shape(sizes)).stacked(indices.tolist())


@evaluation("tf.TensorListConcatV2")
def concat(listed: TensorList, sizes: Array, lengths: Array) -> list[Array]:
    shape = element_shape(sizes)
    return listed.narrowed(shape and (ANY, *shape[1:])).joined()


@evaluation("tf.TensorListLength")
def length(listed: TensorList) -> int:
    return len(listed.items)


@evaluation("tf.TensorListElementShape")
def stated_shape(listed: TensorList) -> Any:
    shape = listed.element.shape
    return -1 if shape is None else tuple(size if isinstance(size, int) else -1 for size in shape)


shape_rule(
    "tf.TensorListReserve", "tf.EmptyTensorList", "tf.TensorListFromTensor", "tf.TensorListSetItem",
    "tf.TensorListPushBack", "tf.TensorListResize", "tf.TensorListScatter", "tf.TensorListSplit",
    "tf.TensorListScatterV2", "tf.TensorListScatterIntoExistingList", "tf.TensorListLength",
)(scalar_shape)  # fmt: skip


@shape_rule("tf.TensorListGetItem", "tf.TensorListPopBack")
def item_shape(listed: Value, *operands: Value, op: Op) -> list[Shape | None]:
    return [(), element_shape(operands[-1].array())][-len(op.results) :]


class _Cell:
    """What the handle of a tensor array or a stack refers to."""

    def __init__(self, contents: TensorList, grows: bool) -> None:
        self.contents, self.grows = contents, grows
        self.gradients: dict[str, _Sums] = {}

    def write(self, indices: Iterable[int], values: Iterable[Array], flow: Array) -> Array:
        self.contents = self.contents.written(indices, values, self.grows)
        return flow


class _Sums(_Cell):
    """An array's gradient, to which each read of the array adds."""

    def write(self, indices: Iterable[int], values: Iterable[Array], flow: Array) -> Array:
        for index, value in zip(indices, values, strict=True):
            super().write([index], [self.contents.read(index) + value], flow)
        return flow


shape_rule(
    "tf.TensorArrayWriteV3",
    "tf.TensorArrayScatterV3",
    "tf.TensorArraySplitV3",
    "tf.TensorArraySizeV3",
)(scalar_shape)
shape_rule("tf.StackPushV2")(lambda stack, item: item.shape)


@evaluation("tf.TensorArrayV3")
def new_array(
    size: Array, *, dtype: ScalarType, element_shape: ShapeAttr, dynamic_size: bool
) -> list[Any]:
    contents = TensorList((None,) * int(size), TensorType(element_shape.shape, dtype))
    return [_Cell(contents, dynamic_size), 0]


@evaluation("tf.TensorArrayGradV3")
def gradient_array(array: _Cell, flow: Array, *, source: str) -> list[Any]:
    """One for each call of tf.gradients, which `source` names."""
    if source not in array.gradients:
        array.gradients[source] = _Sums(array.contents.zeroed(), grows=False)
    return [array.gradients[source], flow]


@evaluation("tf.TensorArrayWriteV3")
def write_array(array: _Cell, index: Array, value: Array, flow: Array) -> Array:
    return array.write([int(index)], [value], flow)


@evaluation("tf.TensorArrayScatterV3")
def scatter_array(array: _Cell, indices: Array, values: Array, flow: Array) -> Array:
    return array.write(indices.tolist(), _rows(values), flow)


@evaluation("tf.TensorArraySplitV3")
def split_array(array: _Cell, values: Array, lengths: Array, flow: Array) -> Array:
    return array.write(range(len(lengths)), _pieces(values, lengths), flow)


@evaluation("tf.TensorArrayReadV3")
def read_array(array: _Cell, index: Array, flow: Array) -> Array:
    return array.contents.read(int(index))


@evaluation("tf.TensorArrayGatherV3")
def gather_array(array: _Cell, indices: Array, flow: Array, *, element_shape: ShapeAttr) -> Array:
    return array.contents.narrowed(element_shape.shape).stacked(indices.tolist())


@evaluation("tf.TensorArrayConcatV3")
def concat_array(array: _Cell, flow: Array, *, element_shape_except0: ShapeAttr) -> list[Array]:
    rest = element_shape_except0.shape
    return array.contents.narrowed(None if rest is None else (ANY, *rest)).joined()


@evaluation("tf.TensorArraySizeV3")
def array_size(array: _Cell, flow: Array) -> int:
    return len(array.contents.items)


@evaluation("tf.TensorArrayCloseV3", "tf.StackCloseV2")
def close(array: _Cell) -> None:
    array.contents = replace(array.contents, items=())


@evaluation("tf.StackV2")
def new_stack(most: Array, *, elem_type: ScalarType) -> _Cell:
    return _Cell(TensorList((), TensorType(None, elem_type)), grows=True)


@evaluation("tf.StackPushV2")
def push(stack: _Cell, item: Array) -> Array:
    stack.contents = push_back(stack.contents, item)
    return item


@evaluation("tf.StackPopV2")
def pop(stack: _Cell) -> Any:
    stack.contents, last = pop_back(stack.contents, np.array(-1))
    return last
