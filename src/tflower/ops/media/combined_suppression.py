"""Suppression within each class of each image, and then the best of what is left.

TensorFlow ranks by score alone here, so its C++ library decides between equal scores. Its steps are
retraced for an image that has a tie. They are slow as ops, so in an image where very many scores
pass the threshold, the first of equals wins.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape, Symbol
from tflower.ir.types import Array
from tflower.ops.control.control_flow import build_if, build_while
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import refuse_gradient
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import merged, with_rank
from tflower.ops.media import tie_loops, tie_orders
from tflower.ops.media.suppression import overlaps_among, require_fraction, select

_MOST_RETRACED = 2048
_VACANT = -1
"""The score and the class of a place that no box fills. It outranks a box with a lower score."""


@shape_rule("tf.CombinedNonMaxSuppression")
def combined_shape(
    boxes: Value, scores: Value, per_class: Value, total: Value, *others: Value, pad_per_class: bool
) -> list[Shape]:
    batch, _, classes = with_rank(scores, 3)
    batch = merged(batch, with_rank(boxes, 4)[0], "batch sizes")
    size: Dim = ANY if total.constant is None else total.item()
    if pad_per_class:
        most = ANY if per_class.constant is None else per_class.item() * classes
        size = min(size, most) if isinstance(size, int) and isinstance(most, int) else ANY
    size = Symbol() if size is ANY else size
    return [(batch, size, 4), (batch, size), (batch, size), (batch,)]


@evaluation("tf.CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Array, scores: Array, per_class: Array, total: Array, most_overlap: Array,
    least_score: Array, *, pad_per_class: bool, clip_boxes: bool,
) -> list[Array]:  # fmt: skip
    require_fraction(most_overlap)
    batch, count, classes = scores.shape
    if boxes.shape not in ((batch, count, 1, 4), (batch, count, classes, 4)):
        raise ValueError("the boxes do not fit the scores")
    if min(int(per_class), int(total)) < 1:
        raise ValueError("the numbers of boxes to keep must be positive")
    size = min(int(total), int(per_class) * classes) if pad_per_class else int(total)
    boxes, limit = np.broadcast_to(boxes, (*scores.shape, 4)), min(int(per_class), count)
    # Each detection is a row: its box, its score and its class.
    table, counts = np.zeros((batch, size, 6), np.float32), np.zeros(batch, np.int32)
    for image, passes in enumerate(scores > least_score):
        is_retraced = np.count_nonzero(passes) <= _MOST_RETRACED
        rows = np.tile(np.array([0, 0, 0, 0, _VACANT, _VACANT], np.float32), (classes, limit, 1))
        for label in range(classes):
            own_boxes, own_scores = boxes[image, :, label], scores[image, :, label]
            left = np.flatnonzero(passes[:, label])
            left = left[tie_orders.queue_order(own_scores[left])] if is_retraced else left
            kept, _ = select(overlaps_among(own_boxes), own_scores, left, limit, most_overlap)
            found = [own_boxes[kept], own_scores[kept], np.full(len(kept), label)]
            rows[label, : len(kept)] = np.column_stack(found)
        rows = rows.reshape(-1, 6)
        counts[image] = filled = min(np.count_nonzero(rows[:, 5] != _VACANT), size)
        rows = rows[tie_orders.order_before_insertion(rows[:, 4])] if is_retraced else rows
        table[image, :filled] = rows[np.argsort(-rows[:, 4], kind="stable")[:filled]]
    corners = table[..., :4].clip(0, 1) if clip_boxes else table[..., :4]
    return [corners, table[..., 4], table[..., 5], counts]


@decomposition("tf.CombinedNonMaxSuppression")
def combined_as_suppression_and_top_k(tf: TfBuilder, op: Op) -> Outcome:
    boxes, scores, per_class, total, most_overlap, least_score = op.operands
    # One more box, never selected, keeps the tensors from being empty.
    per_class, wanted_per_class = tf.Minimum(per_class, tf.size(scores, 1)), per_class
    boxes = tf.Pad(boxes, [[0, 0], [0, 1], [0, 0], [0, 0]])
    scores = tf.SelectV2(tf.Greater(scores, least_score), scores, -np.inf)
    scores = tf.PadV2(scores, [[0, 0], [0, 1], [0, 0]], -np.inf)
    batch, count, classes = tf.sizes(scores)
    is_short = op.attrs.get("pad_per_class")
    size = tf.Minimum(total, tf.Mul(wanted_per_class, classes)) if is_short else total
    per_class, sets = tf.Maximum(per_class, 1), tf.size(boxes, 2)
    flat_scores = tf.Reshape(scores, [-1])
    retraced = _are_retraced(tf, tf.Reshape(scores, [batch, tf.Mul(count, classes)]), least_score)

    def scores_at(tf: TfBuilder, places: Value) -> Value:
        found = tf.GatherV2(flat_scores, tf.Maximum(places, 0), 0)
        return tf.SelectV2(tf.Less(places, 0), _VACANT, found)

    def search(tf: TfBuilder, index: Value) -> Value:
        """The row of one image and class: its survivors' places in `scores`, then -1s."""
        image, label = tf.FloorDiv(index, classes), tf.FloorMod(index, classes)
        own_boxes = tf.Slice(boxes, [image, 0, tf.FloorMod(label, sets), 0], [1, -1, 1, 4])
        own_scores = tf.Reshape(tf.Slice(scores, [image, 0, label], [1, -1, 1]), [-1])
        [order] = build_if(
            tf,
            tf.GatherV2(retraced, image, 0),
            lambda tf: [_as_queued(tf, own_scores, least_score)],
            lambda tf: [tf.Range(0, count, 1)],
        ).results
        order = tf.Reshape(order, [count])
        kept, _, found = tf.call(
            "NonMaxSuppressionV5",
            *(tf.GatherV2(x, order, 0) for x in (tf.Reshape(own_boxes, [-1, 4]), own_scores)),
            *(per_class, most_overlap, least_score, 0),
            pad_to_max_output_size=True,
        )
        rows = tf.AddV2(tf.GatherV2(order, kept, 0), tf.Mul(image, count))
        places = tf.AddV2(tf.Mul(rows, classes), label)
        return tf.SelectV2(tf.Less(tf.Range(0, per_class, 1), found), places, -1)

    width = tf.Mul(per_class, classes)
    table = tf.Reshape(_rows(tf, tf.Mul(batch, classes), per_class, search), [batch, width])

    def arrange(tf: TfBuilder, image: Value) -> Value:
        row = tf.GatherV2(table, image, 0)
        wanted = tf.SelectV2(tf.GatherV2(retraced, image, 0), size, 0)
        order = tie_loops.order_before_insertion(tf, scores_at(tf, row), wanted)
        return tf.GatherV2(row, order, 0)

    places = _rows(tf, batch, width, arrange)
    counts = tf.Minimum(tf.Sum(tf.cast(tf.GreaterEqual(places, 0), types.i32), 1), size)
    spare = [[0, 0], [0, size]]  # There may be fewer than are wanted.
    best_scores, order = tf.call("TopKV2", tf.PadV2(scores_at(tf, places), spare, -np.inf), size)
    places = tf.GatherV2(tf.PadV2(places, spare, -1), order, 1, batch_dims=1)
    is_counted = tf.Less(tf.Range(0, size, 1), tf.ExpandDims(counts, 1))
    is_filled, places = tf.GreaterEqual(places, 0), tf.Maximum(places, 0)
    rows = tf.FloorDiv(places, tf.FloorDiv(classes, sets))
    corners = tf.GatherV2(tf.Reshape(boxes, [-1, 4]), rows, 0)
    if op.attrs.get("clip_boxes", True):
        corners = tf.ClipByValue(corners, 0, 1)
    labels = tf.SelectV2(is_filled, tf.FloorMod(places, classes), _VACANT)
    return [
        tf.SelectV2(tf.ExpandDims(tf.LogicalAnd(is_counted, is_filled), 2), corners, 0),
        tf.SelectV2(is_counted, best_scores, 0),
        tf.cast(tf.SelectV2(is_counted, labels, 0), scores.dtype),
        counts,
    ]


def _rows(
    tf: TfBuilder, count: Size, width: Size, row: Callable[[TfBuilder, Value], Value]
) -> Value:
    """A table of integers, filled a row at a time."""

    def fill(tf: TfBuilder, index: Value, table: Value) -> list[Value]:
        filled = tf.Reshape(row(tf, tf.reshape(index, ())), [1, width])
        return [tf.AddV2(index, 1), tf.XlaDynamicUpdateSlice(table, filled, [index, 0])]

    initial = [tf.const(0), tf.Fill([count, width], -1)]
    loop = build_while(tf, initial, lambda tf, index, _: [tf.Less(index, count)], fill)
    return tf.Reshape(loop.results[1], [count, width])


def _are_retraced(tf: TfBuilder, scores: Value, least_score: Value) -> Value:
    """For each image, whether few enough scores pass, and two of them are equal."""
    count = tf.Minimum(tf.size(scores, 1), _MOST_RETRACED + 1)
    best = tf.call("TopKV2", scores, count)[0]
    following = tf.Slice(tf.PadV2(best, [[0, 0], [0, 1]], -np.inf), [0, 1], [-1, -1])
    is_tied = tf.LogicalOr(tf.Equal(best, following), tf.Equal(best, _VACANT))
    passes = tf.Greater(best, least_score)
    return tf.LogicalAnd(
        tf.Any(tf.LogicalAnd(is_tied, passes), 1), tf.LogicalNot(tf.All(passes, 1))
    )


def _as_queued(tf: TfBuilder, scores: Value, least_score: Value) -> Value:
    """All the indices, with those of the scores that pass in the order in which they are tried."""
    passes = tf.cast(tf.Greater(scores, least_score), types.i32)
    order = tf.call("TopKV2", passes, count := tf.size(scores, 0))[1]
    head = tf.Slice(order, [0], [tf.Minimum(count, _MOST_RETRACED)])
    queued = tie_loops.queue_order(tf, tf.GatherV2(scores, head, 0), tf.Sum(passes, 0))
    return tf.XlaDynamicUpdateSlice(order, tf.GatherV2(head, queued, 0), [0])


refuse_gradient("tf.CombinedNonMaxSuppression")
