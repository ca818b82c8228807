"""Ops that write elements by index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, Skip, TfBuilder
from tflower.ops.core.cotangents import reshape_like, sum_like, zeros_like
from tflower.ops.core.registry import Gradients, decomposition, evaluation, gradient, shape_rule
from tflower.ops.core.rows import require_within
from tflower.ops.core.shapes import requested_by, same_shape

_COMBINERS: dict[str, Any] = {
    "tf.TensorScatterAdd": np.add,
    "tf.TensorScatterMax": np.maximum,
    "tf.TensorScatterMin": np.minimum,
    "tf.TensorScatterSub": np.subtract,
    "tf.TensorScatterUpdate": None,
}
_ON_ROWS = {
    "tf.InplaceAdd": "tf.TensorScatterAdd",
    "tf.InplaceSub": "tf.TensorScatterSub",
    "tf.InplaceUpdate": "tf.TensorScatterUpdate",
}

shape_rule(*_COMBINERS, *_ON_ROWS)(same_shape)


def ignores_bad_indices(op: Op) -> bool:
    return op.attrs.get("bad_indices_policy") == "IGNORE"


def scattered(x: Array, indices: Array, updates: Array, combine: Any, lenient: bool) -> Array:
    """Without `combine`, the last update of an element wins."""
    indices = indices[:, None] if indices.ndim == 1 and updates.ndim == x.ndim else indices
    depth, count = indices.shape[-1], math.prod(indices.shape[:-1])
    indices, bounds = indices.reshape(count, depth), np.array(x.shape[:depth], np.int64)
    updates = updates.reshape(count, *x.shape[depth:])
    if lenient:
        is_inside = ((indices >= 0) & (indices < bounds)).all(1)
        indices, updates = indices[is_inside], updates[is_inside]
    require_within(indices, bounds)
    result = x.copy()
    if combine is None:
        result[tuple(indices.T)] = updates
    else:
        combine.at(result, tuple(indices.T), updates)
    return result


shape_rule("tf.ScatterNd")(requested_by(2))


@evaluation("tf.ScatterNd")
def scatter(indices: Array, updates: Array, shape: Array, *, op: Op) -> Array:
    zeros = np.zeros(shape.tolist(), updates.dtype)
    return scattered(zeros, indices, updates, np.add, ignores_bad_indices(op))


@evaluation(*_COMBINERS)
def scatter_into(x: Array, indices: Array, updates: Array, *, op: Op) -> Array:
    return scattered(x, indices, updates, _COMBINERS[op.name], ignores_bad_indices(op))


def index_rows(tf: TfBuilder, indices: Value, updates: Value, rank: int) -> Value:
    """A vector of indices is short for a column of them, if the updates' rank says so."""
    is_short = indices.rank == 1 and updates.rank == rank
    return tf.cast(tf.ExpandDims(indices, 1) if is_short else indices, types.i32)


def _flat_indices(tf: TfBuilder, indices: Value, sizes: Sequence[Size]) -> Value:
    strides = [tf.product(sizes[axis + 1 :]) for axis in range(len(sizes))]
    return tf.Reshape(tf.Sum(tf.Mul(indices, strides), -1), [-1])


def overwrite_rows(tf: TfBuilder, x: Value, rows: Value, updates: Value) -> Value:
    """As a gather from the old and new rows together: arithmetic would spread NaN and infinity."""
    count = tf.size(x, 0)
    numbers = tf.Range(count, tf.AddV2(count, tf.size(rows, 0)), 1)
    latest = tf.Maximum(tf.UnsortedSegmentMax(numbers, rows, count), tf.Range(0, count, 1))
    return tf.GatherV2(tf.ConcatV2([x, updates], 0), latest, 0)


@decomposition(*_COMBINERS)
def scatter_into_by_rows(tf: TfBuilder, op: Op) -> Outcome:
    x, indices, updates = op.operands
    if ignores_bad_indices(op):
        return Skip("LiteRT cannot ignore indices that are out of range")
    indices = index_rows(tf, indices, updates, x.rank)
    if op.name in ("tf.TensorScatterAdd", "tf.TensorScatterSub"):
        change = tf.ScatterNd(indices, updates, tf.Shape(x))
        return (tf.AddV2 if op.name == "tf.TensorScatterAdd" else tf.Sub)(x, change)
    sizes, depth = tf.sizes(x), indices.size_of(-1)
    count, rows = tf.product(sizes[:depth]), _flat_indices(tf, indices, sizes[:depth])
    table = tf.Reshape(x, [count, *sizes[depth:]])
    updates = tf.Reshape(updates, [tf.size(rows, 0), *sizes[depth:]])
    if op.name != "tf.TensorScatterUpdate":
        extreme = op.name[-3:]
        best = getattr(tf, f"UnsortedSegment{extreme}")(updates, rows, count)
        updates = getattr(tf, f"{extreme}imum")(*(tf.GatherV2(y, rows, 0) for y in (table, best)))
    return tf.Reshape(overwrite_rows(tf, table, rows, updates), sizes)


@evaluation(*_ON_ROWS)
def update_rows(x: Array, rows: Array, updates: Array, *, op: Op) -> Array:
    return scattered(x, rows[:, None] % len(x), updates, _COMBINERS[_ON_ROWS[op.name]], False)


@decomposition(*_ON_ROWS)
def update_rows_as_scatter(tf: TfBuilder, op: Op) -> Outcome:
    x, rows, updates = op.operands
    indices = tf.ExpandDims(tf.FloorMod(rows, tf.Maximum(tf.size(x, 0), 1)), 1)
    return tf.call(_ON_ROWS[op.name][3:], x, indices, updates)


shape_rule("tf.SparseToDense")(requested_by(1))


@evaluation("tf.SparseToDense")
def sparse_to_dense(indices: Array, shape: Array, values: Array, default: Array) -> Array:
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    require_within(indices, shape)
    dense = np.full(shape.tolist(), default, values.dtype)
    dense[tuple(indices.T)] = values
    return dense


@decomposition("tf.SparseToDense")
def sparse_to_dense_as_update(tf: TfBuilder, op: Op) -> Outcome:
    indices, shape, values, default = op.operands
    indices = tf.Reshape(indices, [-1, 1]) if indices.rank < 2 else indices
    values = values if values.rank else tf.Fill([tf.size(indices, 0)], values)
    return tf.TensorScatterUpdate(tf.Fill(shape, default), indices, values)


def _read_back(tf: TfBuilder, op: Op, dy: Value, indices: Value, updates: Value) -> Value:
    """The part of `dy` that each update lands on."""
    if ignores_bad_indices(op):
        raise Unknown("it ignores indices that are out of range")
    return reshape_like(tf, tf.GatherNd(dy, index_rows(tf, indices, updates, dy.rank)), updates)


@gradient("tf.ScatterNd")
def scatter_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return None, _read_back(tf, op, dy, *op.operands[:2])


@gradient("tf.TensorScatterAdd", "tf.TensorScatterSub", "tf.TensorScatterUpdate")
def scatter_into_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """As in TensorFlow, an update that a later one overwrites has a gradient all the same."""
    _, indices, updates = op.operands

    def by_updates() -> Value:
        picked = _read_back(tf, op, dy, indices, updates)
        return tf.Neg(picked) if op.name == "tf.TensorScatterSub" else picked

    if op.name == "tf.TensorScatterUpdate":
        return lambda: tf.rebuild(op, dy, indices, zeros_like(tf, updates))[0], None, by_updates
    return dy, None, by_updates


@gradient("tf.TensorScatterMax", "tf.TensorScatterMin")
def scatter_extreme_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Equal extremes share it evenly."""
    x, indices, updates = op.operands
    stays = tf.cast(tf.Equal(x, op.result), dy.dtype)
    wins = tf.cast(tf.Equal(updates, _read_back(tf, op, op.result, indices, updates)), dy.dtype)
    share = tf.RealDiv(dy, tf.TensorScatterAdd(stays, indices, wins))
    return tf.Mul(share, stays), None, tf.Mul(_read_back(tf, op, share, indices, updates), wins)


@gradient("tf.SparseToDense")
def sparse_to_dense_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    indices, _, values, default = op.operands
    picked = tf.GatherNd(dy, tf.Reshape(indices, [-1, 1]) if indices.rank < 2 else indices)
    return (
        None,
        None,
        lambda: sum_like(tf, picked, values),
        lambda: tf.Sub(sum_like(tf, dy, default), tf.Sum(picked, 0)),
    )
