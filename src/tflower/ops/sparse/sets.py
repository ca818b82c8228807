"""Operations on the sets that lie along the last axis of a dense or sparse tensor."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import flattened, rows_and_columns, sparse_shapes
from tflower.ops.core.shapes import sizes_in, with_rank
from tflower.ops.sparse.layout import require_sparse

_Sets: TypeAlias = defaultdict[tuple[int, ...], set[Any]]
_OPERATIONS = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}
_FIRST_OPERANDS = {
    "tf.DenseToDenseSetOperation": 1,
    "tf.DenseToSparseSetOperation": 1,
    "tf.SparseToSparseSetOperation": 3,
}


def _sets(parts: Sequence[Array]) -> tuple[_Sets, list[int]]:
    """The set at each index of the outer axes, and the sizes of those axes."""
    if len(parts) == 1:
        [dense] = parts
        parts = np.argwhere(np.ones(dense.shape)), dense.ravel(), np.array(dense.shape)
    indices, values, shape = parts
    require_sparse(indices, values, shape)
    if len(shape) < 2:
        raise ValueError("a tensor of sets needs two axes or more")
    sets: _Sets = defaultdict(set)
    for index, value in zip(indices[:, :-1].tolist(), values.tolist(), strict=True):
        sets[tuple(index)].add(value)
    return sets, shape[:-1].tolist()


@shape_rule(*_FIRST_OPERANDS)
def combined_shapes(first: Value, *others: Value, op: Op) -> list[Shape]:
    if _FIRST_OPERANDS[op.name] > 1:
        return sparse_shapes(with_rank(first, 2)[1])
    return sparse_shapes(first.rank if first.has_rank else ANY)


@evaluation(*_FIRST_OPERANDS)
def combine(*operands: Array, op: Op, set_operation: str) -> list[Array]:
    count = _FIRST_OPERANDS[op.name]
    (a, outer), (b, other_outer) = _sets(operands[:count]), _sets(operands[count:])
    if outer != other_outer:
        raise ValueError(f"the sets are arranged as {outer} and as {other_outer}")
    if (operation := _OPERATIONS.get(set_operation.lower())) is None:
        raise ValueError(f"{set_operation!r} is not an operation on sets")
    places = sorted({*a, *b})
    members = [sorted(operation(a[place], b[place])) for place in places]
    values, lengths = flattened(members, op.results[1].dtype.numpy)
    rows, columns = rows_and_columns(lengths)
    indices = np.column_stack([np.array(places, np.int64).reshape(-1, len(outer))[rows], columns])
    return [indices, values, np.array([*outer, lengths.max(initial=0)])]


@shape_rule("tf.SetSize")
def sizes_shape(indices: Value, values: Value, shape: Value) -> Shape:
    return sizes_in(shape)[:-1]


@evaluation("tf.SetSize")
def set_sizes(*operands: Array) -> Array:
    sets, outer = _sets(operands)
    sizes = np.zeros(outer, np.int32)
    for place, members in sets.items():
        sizes[place] = len(members)
    return sizes
