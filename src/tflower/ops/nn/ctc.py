"""Decoding the output of a model that was trained with connectionist temporal classification."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import with_rank


def require_lengths(logits: Array, lengths: Array) -> None:
    steps, batch, _ = logits.shape
    if lengths.shape != (batch,) or lengths.max(initial=0) > steps:
        raise ValueError(f"there must be {batch} lengths, none above {steps}")


@shape_rule("tf.CTCGreedyDecoder")
def greedy_shapes(logits: Value, lengths: Value) -> list[Shape]:
    return [(ANY, 2), (ANY,), (2,), (with_rank(logits, 3)[1], 1)]


@evaluation("tf.CTCGreedyDecoder")
def decode_greedily(
    logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int
) -> list[Array]:
    require_lengths(logits, lengths)
    steps, batch, classes = logits.shape
    if not -classes <= blank_index < classes:
        raise ValueError(f"there is no class {blank_index}")
    best, is_inside = logits.argmax(2).T, np.arange(steps) < lengths[:, None]
    is_kept = is_inside & (best != blank_index % classes)
    if merge_repeated:
        is_kept &= np.diff(best, prepend=-1) != 0
    counts = is_kept.sum(1)
    indices = np.argwhere(np.arange(steps) < counts[:, None])
    cost = -logits.max(2).T.sum(1, keepdims=True, where=is_inside)
    return [indices, best[is_kept], np.array([batch, counts.max(initial=0)]), cost]


@decomposition("tf.CTCGreedyDecoder")
def greedy_by_masks(tf: TfBuilder, op: Op) -> Outcome:
    logits, lengths = tf.Transpose(op.operands[0], [1, 0, 2]), op.operands[1]
    best, steps = tf.ArgMax(logits, 2, output_type=types.i32), tf.Range(0, tf.size(logits, 1), 1)
    is_inside = tf.Less(steps, tf.ExpandDims(lengths, 1))
    blank = tf.FloorMod(attribute(op, "blank_index"), tf.size(logits, 2))
    is_kept = tf.LogicalAnd(is_inside, tf.NotEqual(best, blank))
    if attribute(op, "merge_repeated"):
        is_kept = without_repeats(tf, best, is_kept)
    cost = tf.Neg(tf.Sum(tf.SelectV2(is_inside, tf.Max(logits, 2), 0), 1, keep_dims=True))
    return [*kept_labels(tf, best, is_kept), cost]


def without_repeats(tf: TfBuilder, labels: Value, is_kept: Value) -> Value:
    before = tf.Slice(tf.PadV2(labels, [[0, 0], [1, 0]], -1), [0, 0], tf.Shape(labels))
    return tf.LogicalAnd(is_kept, tf.NotEqual(labels, before))


def kept_labels(tf: TfBuilder, labels: Value, is_kept: Value) -> list[Value]:
    """As a sparse matrix, with each row's labels moved to its start."""
    counts = tf.Sum(tf.cast(is_kept, types.i32), 1, keep_dims=True)
    longest = tf.Maximum(tf.Max(counts, [0, 1]), 0)
    return [
        tf.Where(tf.Less(tf.Range(0, tf.size(labels, 1), 1), counts)),
        tf.cast(tf.GatherNd(labels, tf.Where(is_kept)), types.i64),
        tf.cast(tf.Pack([tf.size(labels, 0), longest]), types.i64),
    ]
