"""Reads unknown sizes from tensors that are at hand, instead of from ones that are costly."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.ir import types
from tflower.ir.core import Op, Value, captured_values
from tflower.ir.dims import Dim
from tflower.ops.core.builder import Size, TfBuilder


class SizeSources:
    def __init__(self, donors: Iterable[Value]) -> None:
        self._places: dict[Dim, tuple[Value, int]] = {}
        for x in (x for x in donors if x.has_rank):
            for axis, size in enumerate(x.shape):
                self._places.setdefault(size, (x, axis))

    @classmethod
    def before(cls, op: Op) -> SizeSources:
        """Those that can be read before an op with regions runs."""
        block = op.block
        while block and block.parent and not block.parent.info.isolated:
            block = block.parent.block
        return cls([*(block.arguments if block else ()), *op.operands, *captured_values(op)])

    def has(self, size: Dim) -> bool:
        return isinstance(size, int) or size in self._places

    def cover(self, x: Value) -> bool:
        return x.has_rank and all(map(self.has, x.shape))

    def read(self, tf: TfBuilder, size: Dim) -> Size:
        return size if isinstance(size, int) else tf.size(*self._places[size])

    def of(self, tf: TfBuilder, x: Value) -> list[Size]:
        """From `x` itself only where there is no other way."""
        return [
            self.read(tf, size) if self.has(size) else tf.size(x, axis)
            for axis, size in enumerate(x.shape)
        ]

    def blank(self, tf: TfBuilder, like: Value, *leading: Size) -> Value:
        """Zeros. A size that cannot be read is 0."""
        sizes = [self.read(tf, size) if self.has(size) else 0 for size in like.shape]
        zero = tf.const(b"" if like.dtype is types.string else 0, like.dtype)
        return tf.Fill([*leading, *sizes], zero)

    def tie(self, tf: TfBuilder, x: Value, like: Value) -> Value:
        """`x`, which has the shape of `like`, in a form from which inference can tell so.

        It is a slice of everything, since a reshape would be simplified to one with a -1.
        """
        if not like.has_rank:
            return x
        if like.is_static:
            return x if x.op is None else tf.Reshape(x, list(like.shape))
        return tf.Slice(x, [0] * like.rank, self.of(tf, like))
