"""Which values decide the shapes of others, and so must be known when XLA compiles."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.backends.stablehlo.builder import SIZE_OPERANDS
from tflower.ir.core import Op, Value, leading_to


def size_operands(op: Op) -> list[Value]:
    """Those that are needed in order to know the results' shapes."""
    if all(result.is_static for result in op.results):
        return []
    return [op.operands[index] for index in SIZE_OPERANDS.get(op.name, ())]


def deciding_values(owner: Op, ops: Iterable[Op]) -> set[Value]:
    """The values from whose elements these ops take sizes, back to those that `owner` captures."""

    def operands(op: Op) -> list[Value]:
        return op.operands if op.name != "tf.Shape" and op.is_inside(owner) else []

    return set(leading_to((x for op in ops for x in size_operands(op)), operands))
