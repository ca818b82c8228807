"""What each value of a simplified signature depends on: inputs, their sizes, or state."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import NamedTuple

from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs
from tflower.ir.core import Block, Op, Value
from tflower.ir.dims import Dim, unknowns_in
from tflower.ops.control.loops import blocks

_SIZES, _STATE, _FIRST_INPUT = 1, 2, 4
_MEASURE = ("tf.Shape", "tf.ShapeN", "tf.Size")


class Sources(NamedTuple):
    inputs: tuple[str, ...]
    """Those whose elements matter."""
    sizes: bool
    state: bool


class Dependence:
    def __init__(self, function: Op) -> None:
        inputs = named_inputs(function)
        self._names = list(inputs)
        self._given_sizes = _unknown_sizes(inputs.values())
        self._bits = {x: _FIRST_INPUT << index for index, x in enumerate(inputs.values())}
        self._bits |= dict.fromkeys(bound_inputs(function), _STATE)
        self._follow(function.body)

    def of(self, *values: Value) -> Sources | None:
        """None if they are the same in every call."""
        if not (bits := self._joined(values)):
            return None
        names = (name for index, name in enumerate(self._names) if bits & _FIRST_INPUT << index)
        return Sources(tuple(names), bool(bits & _SIZES), bool(bits & _STATE))

    def _joined(self, values: Iterable[Value]) -> int:
        return functools.reduce(operator.or_, (self._bits.get(x, 0) for x in values), 0)

    def _follow(self, block: Block) -> None:
        for op in block:
            if op.name == WHILE:
                self._follow_loop(op)
                continue
            bits = self._joined(op.operands)
            for inner in (block for region in op.regions for block in region.blocks):
                self._follow(inner)
                bits |= self._joined(inner.terminator.operands)
            if op.name in _MEASURE:
                is_given = all(x.has_rank for x in op.operands)
                is_given = is_given and _unknown_sizes(op.operands) <= self._given_sizes
                bits = _SIZES if is_given else bits | _SIZES
            if bits:
                self._bits.update(dict.fromkeys(op.results, bits))

    def _follow_loop(self, loop: Op) -> None:
        condition, body = blocks(loop)
        carried, before = [self._joined([x]) for x in loop.operands], None
        while carried != before:
            for block in (condition, body):
                self._bits.update(zip(block.arguments, carried, strict=True))
                self._follow(block)
            pairs = zip(carried, body.terminator.operands, strict=True)
            before, carried = carried, [bits | self._joined([x]) for bits, x in pairs]
        steps = self._joined(condition.terminator.operands[:1])
        self._bits.update(zip(loop.results, (bits | steps for bits in carried), strict=True))


def _unknown_sizes(values: Iterable[Value]) -> set[Dim]:
    sizes = (size for x in values if x.has_rank for size in x.shape if not isinstance(size, int))
    return {unknown for size in sizes for unknown in unknowns_in(size)}
