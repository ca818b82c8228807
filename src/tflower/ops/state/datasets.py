"""Simple datasets and their iterators."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op
from tflower.ir.types import Array, ScalarType
from tflower.ops.control.optionals import Optional
from tflower.ops.core.registry import Scope, evaluation, nested_kernel

Element: TypeAlias = Sequence[Array]


@dataclass(frozen=True)
class Dataset:
    """Each pass over it starts anew."""

    elements: Callable[[], Iterator[Element]]


@dataclass
class DatasetIterator:
    remaining: Iterator[Element] | None = None

    def next(self) -> Element | None:
        if self.remaining is None:
            raise ValueError("the iterator has not been given a dataset")
        return next(self.remaining, None)


@evaluation("tf.RangeDataset")
def range_dataset(
    start: Array, stop: Array, step: Array, *, output_types: tuple[ScalarType, ...]
) -> Dataset:
    numbers, dtype = range(start.item(), stop.item(), step.item()), output_types[0].numpy
    return Dataset(lambda: ([np.asarray(number).astype(dtype)] for number in numbers))


@evaluation("tf.TensorSliceDataset")
def tensor_slice_dataset(*components: Array) -> Dataset:
    if any(x.ndim == 0 or len(x) != len(components[0]) for x in components):
        raise ValueError("the components must have a first axis, of one size")
    rows = range(len(components[0]))
    return Dataset(lambda: ([x[row, ...] for x in components] for row in rows))


@evaluation("tf.BatchDatasetV2")
def batch_dataset(dataset: Dataset, size: Array, drop_remainder: Array) -> Dataset:
    if size <= 0:
        raise ValueError("the batch size must be positive")

    def batches() -> Iterator[Element]:
        elements = dataset.elements()
        while batch := list(itertools.islice(elements, size.item())):
            if len(batch) == size or not drop_remainder:
                yield [np.stack(components) for components in zip(*batch, strict=True)]

    return Dataset(batches)


@evaluation("tf.TakeDataset")
def take_dataset(dataset: Dataset, count: Array) -> Dataset:
    return Dataset(
        lambda: itertools.islice(dataset.elements(), count.item() if count >= 0 else None)
    )


@evaluation("tf.OptionsDataset", "tf.FinalizeDataset", "tf.PrefetchDataset")
def same_dataset(dataset: Dataset, *tuning: Array) -> Dataset:
    return dataset


@nested_kernel("tf.ReduceDataset")
def reduce_dataset(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    step, count = scope.function_runner(op, symbols_in(op.attrs["f"])[0]), len(op.results)

    def run(dataset: Dataset, *operands: Any) -> list[Any]:
        state, captured = list(operands[:count]), operands[count:]
        for element in dataset.elements():
            state = step([*state, *element, *captured])
        return state

    return run


@evaluation("tf.AnonymousIteratorV3")
def new_iterator() -> DatasetIterator:
    return DatasetIterator()


@evaluation("tf.MakeIterator")
def start_iterator(dataset: Dataset, iterator: DatasetIterator) -> None:
    iterator.remaining = dataset.elements()


@evaluation("tf.IteratorGetNext")
def next_element(iterator: DatasetIterator) -> list[Array]:
    if (element := iterator.next()) is None:
        raise ValueError("the dataset has no more elements")
    return list(element)


@evaluation("tf.IteratorGetNextAsOptional")
def next_element_if_any(iterator: DatasetIterator) -> Optional:
    return Optional(iterator.next())
