"""Operations on the sets that lie along the last axis of a dense or sparse tensor."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.cotangents import part_of
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.rows import flattened, rows_and_columns, sparse_shapes
from tflower.ops.core.shapes import sizes_in, with_rank
from tflower.ops.sparse.grouping import (
    Groups,
    largest,
    rows_where,
    run_numbers,
    sorting_order,
    starts_of_runs,
)
from tflower.ops.sparse.layout import fixed_rank, require_sparse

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


def _build_members(tf: TfBuilder, parts: Sequence[Value]) -> tuple[Value, Value, int]:
    """Rows of a set's index and then a member, the sizes of the outer axes, and how many."""
    if parts[len(parts) > 1].dtype is types.string:
        raise Unknown("strings cannot be sorted")
    if len(parts) == 1:
        [dense], shape = parts, tf.Shape(parts[0], out_type=types.i64)
        parts = tf.Where(tf.Fill(tf.Shape(dense), True)), tf.Reshape(dense, [-1]), shape
    indices, values, shape = parts
    outer, members = fixed_rank(indices, shape) - 1, tf.ExpandDims(tf.cast(values, types.i64), 1)
    rows = tf.ConcatV2([part_of(tf, indices, 1, 0, outer), members], 1)
    return rows, part_of(tf, shape, 0, 0, outer), outer


@decomposition(*_FIRST_OPERANDS)
def combine_by_grouping(tf: TfBuilder, op: Op) -> Outcome:
    count, operation = _FIRST_OPERANDS[op.name], attribute(op, "set_operation").lower()
    if operation not in _OPERATIONS:
        return Skip(f"{operation!r} is not an operation on sets")
    a, sizes, outer = _build_members(tf, op.operands[:count])
    both = tf.ConcatV2([a, _build_members(tf, op.operands[count:])[0]], 0)
    groups = Groups.of(tf, both, outer + 1)
    is_of_a = tf.cast(tf.Less(tf.Range(0, tf.size(both, 0), 1), tf.size(a, 0)), types.i32)
    # 0 stands for a member of b alone, 1 for one of both, and 2 for one of a alone.
    kinds = tf.AddV2(groups.reduced(tf, is_of_a, "Min"), groups.reduced(tf, is_of_a, "Max"))
    is_wanted = [bool(_OPERATIONS[operation]({1, 2}, {0, 1}) & {kind}) for kind in range(3)]
    [kept] = rows_where(tf, tf.GatherV2(is_wanted, kinds, 0), groups.distinct)
    places, numbers = part_of(tf, kept, 1, 0, outer), tf.Range(0, tf.size(kept, 0), 1)
    [starts] = rows_where(tf, starts_of_runs(tf, places), numbers)
    starts = tf.GatherV2(starts, run_numbers(tf, places), 0)
    columns = tf.cast(tf.Sub(numbers, starts), types.i64)
    return [
        tf.ConcatV2([places, tf.ExpandDims(columns, 1)], 1),
        tf.cast(tf.GatherV2(kept, outer, 1), op.results[1].dtype),
        tf.ConcatV2([sizes, [largest(tf, tf.AddV2(columns, 1))]], 0),
    ]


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


@decomposition("tf.SetSize")
def sizes_by_grouping(tf: TfBuilder, op: Op) -> Outcome:
    members, sizes, outer = _build_members(tf, op.operands)
    members = tf.GatherV2(members, sorting_order(tf, members, outer + 1), 0)
    places, is_new = part_of(tf, members, 1, 0, outer), starts_of_runs(tf, members)
    return tf.ScatterNd(
        tf.cast(places, types.i32), tf.cast(is_new, types.i32), tf.cast(sizes, types.i32)
    )
