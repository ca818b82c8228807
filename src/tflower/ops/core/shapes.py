"""Shape arithmetic that many ops' rules share."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from tflower.ir.core import Unknown, Value
from tflower.ir.dims import ANY, Dim, Shape, better_known, may_equal

T = TypeVar("T")


def same_shape(x: Value, *others: Value) -> Shape:
    """The shape rule of an op whose result is shaped like its first operand."""
    return x.shape


def scalar_shape(*operands: Value) -> Shape:
    return ()


def broadcast_shape(*operands: Value) -> Shape:
    return broadcast(*(x.shape for x in operands))


def common_shape(*operands: Value) -> Shape:
    """The shape rule of an op whose operands and result are all of one shape."""
    return merged_shapes(operands)


def requested_shape(sizes: Value, *others: Value) -> Shape:
    """The shape rule of an op whose first operand is its result's shape."""
    return sizes_in(sizes)


def requested_by(position: int) -> Callable[..., Shape]:
    """The same, for another operand."""
    return lambda *operands: sizes_in(operands[position])


def operand_shapes(*operands: Value) -> list[Shape | None]:
    """The shape rule of an op whose results are shaped like its operands, one for one."""
    return [x.tensor_type.shape for x in operands]


def with_rank(x: Value, rank: int) -> Shape:
    if not x.has_rank:
        return (ANY,) * rank
    if x.rank != rank:
        raise ValueError(f"an input must have rank {rank}")
    return x.shape


def sizes_in(value: Value) -> Shape:
    """What is known of the elements of an integer tensor, such as a shape operand."""
    if value.constant is not None:
        return tuple(value.ints())
    if value.partial is not None:
        return tuple(value.partial.flat)
    return (ANY,) * math.prod(value.static_shape)


def counts_up(indices: Value) -> bool:
    """Whether they are 0, 1, 2 and so on."""
    if steps := indices.producer("tf.Range"):
        return bool(steps.operands[0].filled_with() == 0 and steps.operands[2].filled_with() == 1)
    return indices.constant is not None and indices.ints() == list(range(indices.size_of(0)))


def inverse_permutation(axes: Sequence[int]) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def merged(a: Dim, b: Dim, what: str = "sizes") -> Dim:
    """Two descriptions of a size that must be one."""
    if not may_equal(a, b):
        raise ValueError(f"the {what} {a} and {b} differ")
    return better_known(a, b)


def merged_shapes(values: Sequence[Value]) -> Shape:
    shapes = [value.shape for value in values if value.has_rank]
    if not shapes:
        raise Unknown("no input has a known rank")
    if len(set(map(len, shapes))) > 1:
        raise ValueError("the ranks differ")
    return tuple(functools.reduce(merged, sizes) for sizes in zip(*shapes, strict=True))


def broadcast(*shapes: Shape) -> Shape:
    if shapes and shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return tuple(functools.reduce(_broadcast_size, sizes) for sizes in columns)[::-1]


def _broadcast_size(a: Dim, b: Dim) -> Dim:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    # Of two different unknowns, either might be 1.
    return merged(a, b) if isinstance(a, int) or isinstance(b, int) else ANY


def replaced(items: Sequence[T], index: int, *new: T) -> tuple[T, ...]:
    """With the item at a non-negative index replaced by any number of others."""
    return (*items[:index], *new, *items[index + 1 :])


def inserted(items: Sequence[T], index: int, new: T) -> tuple[T, ...]:
    return (*items[:index], new, *items[index:])


def lesser(a: Dim, b: Dim) -> Dim:
    """Unknown sizes have an order only if they differ by a constant."""
    return (b if gap > 0 else a) if isinstance(gap := a - b, int) else ANY
