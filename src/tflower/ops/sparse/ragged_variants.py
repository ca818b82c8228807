"""Ragged tensors packed in variants, which is how `tf.map_fn` takes them through a loop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.rewrite import LATE
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, Skip, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule, simplification
from tflower.ops.core.rows import splits_of
from tflower.ops.core.shapes import with_rank
from tflower.ops.sparse.ragged import gather
from tflower.ops.text.strings import object_array

PACK, UNPACK = "tf.RaggedTensorToVariant", "tf.RaggedTensorFromVariant"
_PICKERS = ("tf.GatherV2", "tf.Reshape", "tf.Slice", "tf.StridedSlice", "tf.TensorListGetItem")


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


@shape_rule(PACK)
def packed_shape(*operands: Value, batched_input: bool) -> Shape:
    if not batched_input:
        return ()
    return (with_rank(operands[0], 1)[0] - 1 if len(operands) > 1 else ANY,)


@evaluation(PACK)
def pack(*operands: Array, batched_input: bool) -> Array:
    whole = _Ragged(operands[:-1], operands[-1])
    if batched_input:
        return object_array(map(whole.row, range(whole.row_count)))
    return object_array([whole], ())


@simplification("tf.Shape", priority=LATE)
def count_rows_unpacked(tf: TfBuilder, op: Op) -> Outcome:
    packer = op.operands[0].producer(PACK)
    if packer is None or not attribute(packer, "batched_input"):
        return NO_MATCH
    return tf.cast(tf.Pack([_row_count(tf, packer)]), op.result.dtype)


def _row_count(tf: TfBuilder, packer: Op) -> Value:
    has_splits = len(packer.operands) > 1
    return tf.Sub(tf.GatherV2(tf.Shape(packer.operands[0]), 0, 0), int(has_splits))


@shape_rule(UNPACK)
def unpacked_shapes(packed: Value, *, op: Op) -> list[Shape | None]:
    splits: list[Shape | None] = [(ANY,)] * (len(op.results) - 1)
    return [*splits, None]


@evaluation(UNPACK)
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


def _row_numbers(tf: TfBuilder, packed: Value) -> tuple[Op, Value] | None:
    """The op that packed a tensor's rows, and which of them each of these variants is."""
    if op := packed.producer(PACK):
        return (op, tf.Range(0, _row_count(tf, op), 1)) if attribute(op, "batched_input") else None
    if (picker := packed.producer(*_PICKERS)) is None:
        return None
    whole, *others = picker.operands
    if is_item := picker.name == "tf.TensorListGetItem":
        if (listing := whole.producer("tf.TensorListFromTensor")) is None:
            return None
        whole = listing.operands[0]
    if (found := _row_numbers(tf, whole)) is None:
        return None
    if is_item:
        return found[0], tf.GatherV2(found[1], others[0], 0)
    return found[0], tf.retyped(picker, [found[1], *others], {types.variant: types.i32})[0]


@decomposition(UNPACK)
def unpack_by_gathering(tf: TfBuilder, op: Op) -> Outcome:
    [packed], ragged_rank = op.operands, len(op.results) - 1
    if (whole := packed.producer(PACK)) and not attribute(whole, "batched_input"):
        return tf.cast_like(whole.operands, op)
    if (found := _row_numbers(tf, packed)) is None:
        return Skip("its variants cannot be traced to the rows of one ragged tensor")
    (*nested_splits, values), rows = found[0].operands, found[1]
    if not nested_splits:
        return Skip("its rows are dense") if ragged_rank else tf.GatherV2(values, rows, 0)
    parts = tf.call("RaggedGather", nested_splits, values, rows, OUTPUT_RAGGED_RANK=ragged_rank)
    return tf.cast_like(parts, op)
