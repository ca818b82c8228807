"""Reads each unknown size once, however many tensors have it."""

from __future__ import annotations

from tflower.ir import types
from tflower.ir.core import Block, Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.symbols import entry_functions
from tflower.ops.core.builder import TfBuilder

_JOINS = ("tf.ConcatV2", "tf.Pack")


def share_sizes(module: Op) -> None:
    """Rebuilds sizes from the first tensor that has them. The next sweep merges the duplicates.

    Before: tf.Reshape(%y, [tf.Shape(%y)[0], tf.Shape(%y)[1], 4])
    After:  tf.Reshape(%y, [tf.Shape(%input)[0], tf.Shape(%input)[1], 4])

    That also frees %y of a second use, which would stop fusions.
    """
    for function in entry_functions(module):
        for op in function.walk():
            for block in op.blocks:
                _Sizes(block).share()


class _Sizes:
    """The tensors of one block whose sizes may be read: arguments, and those read already."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._by_shape: dict[Shape, Value] = {}
        self._by_size: dict[Dim, tuple[Value, int]] = {}
        for argument in block.arguments:
            self._add(argument)

    def _add(self, x: Value) -> None:
        if x.has_rank and x.dtype not in (types.resource, types.variant):
            self._by_shape.setdefault(x.shape, x)
            for axis, size in enumerate(x.shape):
                self._by_size.setdefault(size, (x, axis))

    def share(self) -> None:
        for op in self._block:
            if op.name == "tf.Shape" and (x := op.operands[0]).has_rank:
                self._add(x)
                op.set_operand(0, self._by_shape.get(x.shape, x))
                continue
            for result in op.results:
                if self._is_worth_rebuilding(op, result):
                    result.replace_uses(self._rebuilt(TfBuilder.preceding(op), result))

    def _is_worth_rebuilding(self, op: Op, value: Value) -> bool:
        """A slice of a shape is one op already."""
        if value.partial is None or not value.uses:
            return False
        is_scalar_or_join = value.rank == 0 or (value.rank == 1 and op.name in _JOINS)
        return is_scalar_or_join and all(
            isinstance(size, int) or size in self._by_size for size in value.partial.flat
        )

    def _rebuilt(self, tf: TfBuilder, value: Value) -> Value:
        def read(size: Dim) -> Value:
            if isinstance(size, int):
                return tf.const(size, value.dtype)
            x, axis = self._by_size[size]
            return tf.cast(tf.GatherV2(tf.Shape(x), axis, 0), value.dtype)

        assert value.partial is not None
        sizes = [read(size) for size in value.partial.flat]
        return tf.Pack(sizes) if value.rank else sizes[0]
