"""When each tensor, and each part of one, must be in memory."""

from __future__ import annotations

import math
from typing import NamedTuple

from tflower.backends.tflite.builtins import builtin_named
from tflower.devices.memory.costs import ALIGNMENT, bytes_of, states_of
from tflower.ir.core import Block, Op, Value


class Span(NamedTuple):
    """The bytes from `low` up to `high`, from the step `first` to the step `last` inclusive."""

    low: int
    high: int
    first: int
    last: int

    def moved(self, by: int) -> Span:
        return Span(self.low + by, self.high + by, self.first, self.last)

    def overlaps(self, low: int, high: int) -> bool:
        return self.low < high and low < self.high


def kernels(block: Block) -> list[Op]:
    """The ops that the runtime runs, in order."""
    return [op for op in block if builtin_named(op.name)]


def sliced_bytes(op: Op) -> tuple[int, int] | None:
    """The part of its operand that a SLICE takes, if that is all in one piece."""
    if op.name != "tfl.slice" or op.operands[1].constant is None:
        return None
    x, result = op.operands[0], op.result
    if not (x.is_static and result.is_static):
        return None
    whole, taken = x.static_shape, result.static_shape
    axis = next((axis for axis, size in enumerate(taken) if size > 1), len(taken))
    if whole[axis + 1 :] != taken[axis + 1 :]:
        return None
    start = sum(at * math.prod(whole[i + 1 :]) for i, at in enumerate(op.operands[1].ints()))
    low = start * x.dtype.numpy.itemsize
    return low, low + bytes_of(result)


class Lifetimes:
    """Each op is a step. As the runtime sees it, a region's ops run inside its op's steps."""

    def __init__(self, block: Block) -> None:
        self.steps: dict[Op, tuple[int, int]] = {}
        """The first and the last of each op."""
        self.spans: dict[Value, list[Span]] = {}
        """For each tensor with an offset: all of it, then the parts that are read later."""
        self.end = 0
        self._states = {x for op in block.walk() for x in states_of(op)}
        self._visit(block)

    def whole(self, x: Value) -> Span:
        """The runtime's own view, in which a tensor is needed entirely or not at all."""
        return self.spans[x][0]._replace(last=max(span.last for span in self.spans[x]))

    def _visit(self, block: Block) -> None:
        self._create(block.arguments)
        for op in kernels(block):
            self.end = first = self.end + 1
            self.steps[op] = first, first
            self._create(op.results)
            for inner in op.blocks:
                self.end += 1
                self._visit(inner)
            self.steps[op] = first, self.end
            part = sliced_bytes(op)
            for x in (*op.operands, *op.results):
                self._read(x, part if part and x is op.operands[0] else None)
        self.end += 1  # The last op must not overwrite an output.
        for x in block.terminator.operands:
            self._read(x, None)

    def _create(self, values: list[Value]) -> None:
        for x in values:
            if x not in self._states and (size := bytes_of(x)):
                self.spans[x] = [Span(0, size, self.end, self.end)]

    def _read(self, x: Value, part: tuple[int, int] | None) -> None:
        if spans := self.spans.get(x):
            if part is None:
                spans[:] = [Span(0, spans[0].high, spans[0].first, self.end)]
            else:
                low, high = part
                spans.append(Span(low - low % ALIGNMENT, high, spans[0].first, self.end))
