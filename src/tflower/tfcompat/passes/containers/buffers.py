"""A buffer is a tensor of fixed shape with a container's elements along its first axis.

A position in one is a vector of one int32. Nothing is folded here, so the ops are those that
TensorFlow's passes make, in the same order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.types import ScalarType, TensorType, Type, handle_type, held_type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import infer

_MOST_UNROLLED = 32


class BufferBuilder(TfBuilder):
    def add(self, name: str, *operands: Value, dtype: Type | None = None, **attrs: Any) -> Value:
        """A tf op with one result, by default of its first operand's dtype."""
        op = self.create(
            f"tf.{name}", operands, [TensorType(None, dtype or operands[0].dtype)], attrs
        )
        infer(op)
        return op.result

    def vector(self, numbers: Sequence[int]) -> Value:
        return self.const(np.array(numbers, np.int32))

    def reshaped(self, x: Value, shape: Sequence[int]) -> Value:
        return self.add("Reshape", x, self.vector(shape))

    def zeros(self, shape: Sequence[int], dtype: ScalarType) -> Value:
        zero = self.const(b"", dtype) if dtype is types.string else self.const(0)
        zero = zero if zero.dtype is dtype else self.add("Cast", zero, dtype=dtype)
        return self.add("BroadcastTo", zero, self.vector(shape))

    def summed(self, a: Value, b: Value) -> Value:
        return self.add("LogicalOr" if a.dtype is types.i1 else "AddV2", a, b)

    def stepped(self, position: Value, step: int) -> Value:
        return self.add("AddV2" if step > 0 else "Sub", position, self.vector([abs(step)]))

    def variable(self, held: TensorType) -> Value:
        return self.create("tf.MlirLocalVarOp", (), [handle_type(types.resource, held)]).result

    def read(self, variable: Value) -> Value:
        return self.add("ReadVariableOp", variable, dtype=buffer_type(variable).dtype)

    def write(self, variable: Value, value: Value) -> None:
        self.create("tf.AssignVariableOp", [variable, value])

    def _followed_by(self, first: Value, rest: Sequence[int]) -> Value:
        if not rest:
            return first
        return self.add("ConcatV2", first, self.vector(rest), self.const(0))

    def _corner(self, buffer: Value, position: Value) -> Value:
        return self._followed_by(position, [0] * (buffer.rank - 1))

    def row(self, buffer: Value, position: Value) -> Value:
        """An element that still has the first axis."""
        sizes = self.vector(row_shape(buffer))
        return self.add("Slice", buffer, self._corner(buffer, position), sizes)

    def element(self, buffer: Value, position: Value) -> Value:
        return self.reshaped(self.row(buffer, position), buffer.static_shape[1:])

    def leading(self, buffer: Value, count: Value) -> Value:
        sizes = self._followed_by(count, buffer.static_shape[1:])
        return self.add("Slice", buffer, self.vector([0] * buffer.rank), sizes)

    def as_row(self, buffer: Value, element: Value) -> Value:
        """Raises ValueError for an element of another shape, which a reshape would let by."""
        if not element.tensor_type.admits(buffer.shape[1:]):
            raise ValueError(f"writes a {element.type} among elements of {list(buffer.shape[1:])}")
        return self.reshaped(element, row_shape(buffer))

    def with_row(self, buffer: Value, position: Value, row: Value) -> Value:
        return self.add("XlaDynamicUpdateSlice", buffer, row, self._corner(buffer, position))

    def with_element(self, buffer: Value, position: Value, element: Value) -> Value:
        return self.with_row(buffer, position, self.as_row(buffer, element))

    def gathered(self, buffer: Value, indices: Value) -> Value:
        if (start := _start_of_run(indices)) is None:
            return self.add("GatherV2", buffer, indices, self.const(0))
        corner = self.vector([start, *[0] * (buffer.rank - 1)])
        sizes = self.vector([len(indices.ints()), *buffer.static_shape[1:]])
        return self.add("Slice", buffer, corner, sizes)

    def scattered(self, name: str, buffer: Value, indices: Value, rows: Value) -> Value:
        column = self.reshaped(indices, [indices.size_of(0) if indices.is_static else -1, 1])
        return self.add(name, buffer, column, rows, bad_indices_policy="")

    def with_rows_added(self, buffer: Value, indices: Value, rows: Value) -> Value:
        if _start_of_run(indices) == 0 and rows.type == buffer.type:
            return self.summed(buffer, rows)
        if not rows.is_static or rows.size_of(0) > _MOST_UNROLLED:
            return self.scattered("TensorScatterAdd", buffer, indices, rows)
        sizes = self.vector(row_shape(buffer))
        for index in range(rows.size_of(0)):
            position = self.add("Slice", indices, self.vector([index]), self.vector([1]))
            old = self.row(buffer, position)
            new = self.add("Slice", rows, self.vector([index, *[0] * (rows.rank - 1)]), sizes)
            buffer = self.with_row(buffer, position, self.summed(old, new))
        return buffer


def buffer_type(variable: Value) -> TensorType:
    return cast(TensorType, held_type(variable.type))


def row_shape(buffer: Value) -> tuple[int, ...]:
    return (1, *buffer.static_shape[1:])


def _start_of_run(indices: Value) -> int | None:
    """The first of constant indices that count up by one."""
    numbers = indices.ints() if indices.constant is not None else []
    is_run = numbers and numbers[0] >= 0 and numbers == list(range(numbers[0], numbers[-1] + 1))
    return numbers[0] if is_run else None


def new_buffer(tf: BufferBuilder, count: Value, element: TensorType) -> Value:
    """Zeros, for as many elements as a constant says."""
    if count.constant is None or count.item() < 0:
        raise ValueError("unknown max element count")
    if element.dtype in (types.variant, types.resource):
        raise ValueError(f"holds elements of {element.dtype}, which no buffer can")
    return tf.zeros((count.item(), *cast(tuple[int, ...], element.shape)), element.dtype)
