"""Ragged tensors packed in variants, which is how `tf.map_fn` takes them through a loop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import splits_of
from tflower.ops.core.shapes import with_rank
from tflower.ops.sparse.ragged import gather
from tflower.ops.text.strings import object_array


@dataclass(frozen=True)
class _Ragged:
    nested_splits: Sequence[Array]
    values: Array

    @property
    def row_count(self) -> int:
        return len(self.nested_splits[0]) - 1 if self.nested_splits else len(self.values)

    def row(self, index: int) -> _Ragged:
        if not self.nested_splits:
            return _Ragged((), self.values[index, ...])
        *nested_splits, values = gather(*self.nested_splits, self.values, np.array(index))
        return _Ragged(nested_splits, values)


@shape_rule("tf.RaggedTensorToVariant")
def packed_shape(*operands: Value, batched_input: bool) -> Shape:
    if not batched_input:
        return ()
    return (with_rank(operands[0], 1)[0] - 1 if len(operands) > 1 else ANY,)


@evaluation("tf.RaggedTensorToVariant")
def pack(*operands: Array, batched_input: bool) -> Array:
    whole = _Ragged(operands[:-1], operands[-1])
    if batched_input:
        return object_array(map(whole.row, range(whole.row_count)))
    return object_array([whole], ())


@shape_rule("tf.RaggedTensorFromVariant")
def unpacked_shapes(packed: Value, *, op: Op) -> list[Shape | None]:
    splits: list[Shape | None] = [(ANY,)] * (len(op.results) - 1)
    return [*splits, None]


@evaluation("tf.RaggedTensorFromVariant")
def unpack(packed: Array, *, op: Op) -> list[Array]:
    """Each axis of `packed` becomes an outer axis of the result."""
    packed, ragged_rank = np.asarray(packed), len(op.results) - 1
    parts: list[_Ragged] = list(packed.flat)
    inner_rank = max(ragged_rank - packed.ndim, 0)
    if not all(isinstance(x, _Ragged) and len(x.nested_splits) == inner_rank for x in parts):
        raise ValueError(f"the variants do not hold tensors with {inner_rank} ragged axes")
    if not packed.ndim:
        return [*parts[0].nested_splits, parts[0].values]
    values = [part.values for part in parts]
    if not ragged_rank:
        return [np.stack(values) if values else np.empty(0)]
    nested_lengths = [
        *([packed.shape[i]] * math.prod(packed.shape[:i]) for i in range(1, packed.ndim)),
        [part.row_count for part in parts],
        *(
            [length for part in parts for length in np.diff(part.nested_splits[axis])]
            for axis in range(inner_rank)
        ),
    ]
    return [*map(splits_of, nested_lengths), np.concatenate(values or [np.empty(0)])]
