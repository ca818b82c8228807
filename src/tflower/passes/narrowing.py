"""Computes only the part of a tensor that is read. Each back end says how its ops can.

A language model's logits are often sliced to the last position, and a ResNet's strided 1x1
convolutions read every other pixel. One sweep backwards finds the part that all users of each
tensor read. One sweep forwards then rebuilds the ops on those parts, from the first layer on.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import ClassVar, Generic, TypeAlias, TypeVar

from tflower.ir import types
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.dims import Shape, product
from tflower.ops.core.builder import TfBuilder

B = TypeVar("B", bound=TfBuilder)
Part: TypeAlias = dict[int, range]
"""The positions kept on each axis that is cut. An empty one is the whole tensor."""

_MOST_KEPT = 2 / 3
"""Taking a part is a copy, which pays only if it spares much."""


class Narrowing(ABC, Generic[B]):
    builder: type[B]
    layers: ClassVar[Collection[str]]
    """The ops that are worth narrowing for their own sake."""
    cutters: ClassVar[Collection[str]]
    """These may read only a part, even to give their whole result."""

    @abstractmethod
    def reads(self, op: Op, part: Part) -> list[Part]:
        """What this part of the result needs of the first operands. Unknown if it cannot say."""

    @abstractmethod
    def rebuilt(self, tf: B, op: Op, part: Part) -> Value:
        """This part of the op's result."""

    def take(self, tf: B, x: Value, part: Part) -> Value:
        spans = [part.get(axis, range(0)) for axis in range(x.rank)]
        starts, stops, steps = zip(*((s.start, s.stop, s.step) for s in spans), strict=True)
        whole = sum(1 << axis for axis in range(x.rank) if axis not in part)
        return tf.StridedSlice(x, starts, stops, steps, end_mask=whole)

    @classmethod
    def run(cls, function: Op) -> bool:
        """Whether anything changed. It leaves dead ops."""
        changes = [cls(block)._rebuild() for op in function.walk() for block in op.blocks]
        return any(changes)

    def __init__(self, block: Block) -> None:
        self._ops = list(block)
        self._wanted: dict[Op, Part] = {}
        """The part of its result that is read, for each op that can compute just that."""
        self._reads: dict[Op, list[Part]] = {}
        """The parts of its first operands that an op then reads."""
        self.narrowed: dict[Value, Value] = {}
        self._taken: dict[tuple[Value, tuple[tuple[int, range], ...]], Value] = {}
        for op in reversed(self._ops):
            self._plan(op)

    def _plan(self, op: Op) -> None:
        for part in (self._common_part(op), {}):
            try:
                reads = self.reads(op, part) if part or op.name in self.cutters else []
            except Unknown:
                continue
            if reads:
                self._wanted[op], self._reads[op] = part, reads
            return

    def _common_part(self, op: Op) -> Part:
        if len(op.results) != 1:
            return {}
        first: Part = {}
        for user, index in op.result.uses:
            reads = self._reads.get(user, ())
            if index >= len(reads) or not reads[index] or (first and reads[index] != first):
                return {}
            first = reads[index]
        kept = math.prod(len(span) / op.result.size_of(axis) for axis, span in first.items())
        return first if 0 < kept <= _MOST_KEPT and op.result.dtype is types.f32 else {}

    def _rebuild(self) -> bool:
        for op in self._ops:
            if (part := self._wanted.get(op)) is None:
                continue
            is_fed = any(x in self.narrowed for x in op.operands)
            if is_fed or (part and op.name in self.layers):
                new = self.rebuilt(self.builder.preceding(op), op, part)
                if part:
                    self.narrowed[op.result] = new
                else:
                    op.replace_with([new])
        return bool(self.narrowed)

    def parts_read(self, tf: B, op: Op) -> list[Value]:
        """Of the op's first operands."""
        return [
            self._part_of(tf, *pair) for pair in zip(op.operands, self._reads[op], strict=False)
        ]

    def _part_of(self, tf: B, x: Value, part: Part) -> Value:
        if not part or x in self.narrowed:
            return self.narrowed.get(x, x)
        if (key := (x, tuple(sorted(part.items())))) not in self._taken:
            self._taken[key] = self.take(tf, x, part)
        return self._taken[key]


def parts_along(
    op: Op, part: Part, source_axes: Callable[[Op, int], Sequence[int | None]]
) -> list[Part]:
    """`source_axes` gives the axis of each first operand that one of the result follows."""
    reads: list[Part] = [{} for _ in op.operands]
    for axis, span in part.items():
        for read, source in zip(reads, source_axes(op, axis), strict=False):
            if source is not None:
                read[source] = span
    return reads


def shape_of_part(x: Value, part: Part) -> Shape:
    return tuple(len(part[axis]) if axis in part else size for axis, size in enumerate(x.shape))


def axis_unless_broadcast(x: Value, from_end: int, result: Value) -> int | None:
    if x.rank < -from_end or x.size_of(from_end) != result.shape[from_end]:
        return None
    return x.rank + from_end


def axis_before_reduction(op: Op, axis: int) -> int:
    x, axes = op.operands
    reduced = {given % x.rank for given in axes.ints()}
    return axis if op.result.rank == x.rank else sorted(set(range(x.rank)) - reduced)[axis]


def axis_before_reshape(op: Op, axis: int) -> int:
    x, shape = op.operands[0], op.result.shape
    size, after = shape[axis], product(shape[axis + 1 :])
    if after and sum(not isinstance(n, int) for n in shape) < 2:
        for source in range(x.rank):
            if (x.shape[source], product(x.shape[source + 1 :])) == (size, after):
                return source
    raise Unknown("the reshape mixes the positions on this axis")


def pixel_steps(part: Part) -> list[int]:
    return [part[axis].step if axis in part else 1 for axis in (1, 2)]


def pixels(images: Value, steps: Sequence[int]) -> Part:
    return {
        axis: range(0, images.size_of(axis), step)
        for axis, step in enumerate(steps, 1)
        if step > 1 and images.size_of(axis) > 1
    }
