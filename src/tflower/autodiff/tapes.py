"""Makes a loop record a value on every iteration, along the first axis of one tensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from tflower.autodiff.trips import most_trips
from tflower.ir import types
from tflower.ir.attributes import UNIT
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import ANY
from tflower.ir.types import TensorType
from tflower.ops.control.loops import blocks, stride
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.size_sources import SizeSources
from tflower.passes.signatures import add_result, add_yielded

_GROWTH_DIVISOR = 8


class Tapes:
    """A tape has room for all the iterations if their number is known, and else grows.

    It is also padded to fit values that change size, whose sizes go on tapes of their own.
    """

    def __init__(self, loop: Op, sizes: SizeSources) -> None:
        self._loop, self._sizes, self._body = loop, sizes, blocks(loop)[1]
        self._outside = TfBuilder.preceding(loop)
        self._inside = TfBuilder(self._body, self._body.terminator, loop.location)
        zero = self._outside.const(0)
        self.count = self._carry(zero, zero.tensor_type, lambda i: self._inside.AddV2(i, 1))
        """How many times the loop ran."""
        self._index = self._body.arguments[-1]

    @cached_property
    def capacity(self) -> Value | None:
        return most_trips(self._outside, self._loop)

    def recall(self, tf: TfBuilder, value: Value, iteration: Value) -> Value:
        """What a value of the body was on that iteration."""
        if value.op is None and (step := stride(self._loop, value.index)):
            passed = tf.Mul(tf.cast(iteration, value.dtype), step)
            return tf.AddV2(passed, self._loop.operands[value.index])
        if not value.has_rank or value.dtype in (types.variant, types.resource):
            raise Unknown("the loop would have to save a list, or a tensor of unknown rank")
        item = tf.GatherV2(self._record(value), iteration, 0)
        if self._sizes.cover(value):
            return item
        sizes = [
            -1
            if self._sizes.has(size)
            else tf.GatherV2(self._record(self._size(value, axis)), iteration, 0)
            for axis, size in enumerate(value.shape)
        ]
        return tf.Slice(item, [0] * value.rank, sizes)

    def _size(self, value: Value, axis: int) -> Value:
        return self._inside.GatherV2(self._inside.Shape(value), axis, 0)

    def _record(self, value: Value) -> Value:
        tf, capacity = self._inside, self.capacity
        blank = self._sizes.blank(self._outside, value, capacity or 1)
        is_steady = [capacity is not None, *map(self._sizes.has, value.shape)]
        shape = [
            size if steady else ANY for size, steady in zip(blank.shape, is_steady, strict=True)
        ]

        def write(tape: Value) -> Value:
            if not all(is_steady):
                self._loop.attrs["shape_invariant"] = UNIT
                wanted = [_room_for(tf, self._index, tape), *tf.sizes(value)]
                tape = _padded(
                    tf, tape, [None if s else w for s, w in zip(is_steady, wanted, strict=True)]
                )
            corner = [self._index, *[0] * value.rank]
            return tf.XlaDynamicUpdateSlice(tape, tf.ExpandDims(value, 0), corner)

        return self._carry(blank, TensorType(shape, value.dtype), write)

    def _carry(self, initial: Value, type: TensorType, step: Callable[[Value], Value]) -> Value:
        self._loop.set_operands([*self._loop.operands, initial])
        _, argument = (block.add_argument(type) for block in blocks(self._loop))
        add_yielded(self._body, step(argument))
        result = add_result(self._loop, type)
        result.type = type
        return result


def _room_for(tf: TfBuilder, index: Value, tape: Value) -> Value:
    """A full tape grows by a share of its length, so that it is seldom copied."""
    longer = tf.AddV2(tf.AddV2(index, 1), tf.FloorDiv(index, _GROWTH_DIVISOR))
    return tf.SelectV2(tf.Less(index, tf.size(tape, 0)), 0, longer)


def _padded(tf: TfBuilder, x: Value, least_sizes: list[Size | None]) -> Value:
    lacking = [
        0 if least is None else tf.Maximum(tf.Sub(least, tf.size(x, axis)), 0)
        for axis, least in enumerate(least_sizes)
    ]
    return tf.Pad(x, [[0, amount] for amount in lacking])
