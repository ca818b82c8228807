"""Non-maximum suppression of overlapping boxes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape, Symbol
from tflower.ir.types import Array
from tflower.ops.builder import Outcome, TfBuilder
from tflower.ops.control_flow import build_while
from tflower.ops.cotangents import refuse_gradient
from tflower.ops.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.shapes import merged, sizes_in, with_rank

_OLDER = tuple(f"tf.NonMaxSuppression{version}" for version in ("", "V2", "V3", "V4"))
_NO_THRESHOLD = np.finfo(np.float32).min


@shape_rule(*_OLDER, "tf.NonMaxSuppressionV5", "tf.NonMaxSuppressionWithOverlaps")
def suppression_shape(
    boxes: Value, scores: Value, limit: Value, *others: Value, op: Op
) -> list[Shape]:
    merged(with_rank(boxes, 2)[0], with_rank(scores, 1)[0], "box counts")
    is_padded = op.attrs.get("pad_to_max_output_size") and limit.is_static
    kept = sizes_in(limit) if is_padded else (Symbol(),)
    return [*[kept] * max(1, len(op.results) - 1), ()]


def _overlaps_among(boxes: Array) -> Callable[[int, Array], Array]:
    """A function for the intersection over union of one box with others. Corners may be swapped."""
    if boxes.shape[1:] != (4,):
        raise ValueError("a box has four coordinates")
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)

    def overlaps(one: int, others: Array) -> Array:
        sides = np.minimum(high[one], high[others]) - np.maximum(low[one], low[others])
        shared = np.maximum(sides, 0).prod(1)
        return np.where(shared > 0, shared / (areas[one] + areas[others] - shared), 0)

    return overlaps


def _select(
    overlaps: Callable[[int, Array], Array],
    scores: Array,
    limit: int,
    most_overlap: Computed,
    least_score: Computed,
    sigma: Computed = 0,
) -> tuple[Array, Array]:
    """The indices that are kept, best first, and their scores. Of equals, the first wins."""
    if limit < 0 or sigma < 0:
        raise ValueError("the output size and sigma must not be negative")
    left = np.flatnonzero(scores > least_score)
    current, kept, kept_scores = scores[left], list[int](), []
    while len(left) and len(kept) < limit:
        best = current.argmax()
        kept.append(left[best])
        kept_scores.append(current[best])
        overlap = overlaps(left[best], left)
        if sigma:
            current = current * np.exp(np.float32(-0.5) / sigma * overlap * overlap)
        survives = current > least_score if sigma else overlap <= most_overlap
        survives[best] = False
        left, current = left[survives], current[survives]
    return np.array(kept, np.int32), np.array(kept_scores, np.float32)


def _require_fraction(threshold: Computed) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError("iou_threshold must be in [0, 1]")


@evaluation(*_OLDER, "tf.NonMaxSuppressionV5")
def suppress(boxes: Array, scores: Array, limit: Array, *given: Array, op: Op) -> list[Computed]:
    settings: list[Computed] = [np.float32(op.attrs.get("iou_threshold", 0.5)), _NO_THRESHOLD, 0]
    settings[: len(given)] = given
    most_overlap, least_score, sigma = settings
    _require_fraction(most_overlap)
    found = _select(_overlaps_among(boxes), scores, int(limit), most_overlap, least_score, sigma)
    count = len(found[0])
    spare = int(limit) - count if op.attrs.get("pad_to_max_output_size") else 0
    indices, kept_scores = (np.pad(vector, (0, spare)) for vector in found)
    if op.name == "tf.NonMaxSuppressionV5":
        return [indices, kept_scores, count]
    return [indices, count][: len(op.results)]


@evaluation("tf.NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(
    overlaps: Array, scores: Array, limit: Array, most_overlap: Array, least_score: Array
) -> Array:
    return _select(
        lambda one, others: overlaps[others, one], scores, int(limit), most_overlap, least_score
    )[0]


@decomposition(*_OLDER)
def suppression_is_v5(tf: TfBuilder, op: Op) -> Outcome:
    boxes, scores, limit, *given = op.operands
    defaults = (op.attrs.get("iou_threshold", 0.5), _NO_THRESHOLD, 0)
    settings = (*(tf.cast(x, boxes.dtype) for x in given), *defaults[len(given) :])
    indices, _, count = tf.call(
        "NonMaxSuppressionV5", boxes, scores, limit, *settings, **op.pick("pad_to_max_output_size")
    )
    return [indices, count][: len(op.results)]


def _select_in_loop(
    tf: TfBuilder,
    scores: Value,
    limit: Value,
    least_score: Value,
    lowered: Callable[[TfBuilder, Value, Value], Value],
    is_padded: bool = False,
) -> list[Value]:
    """The kept indices, their scores and their count.

    `lowered` takes the index just kept and all the scores, and gives what those become.
    """
    # One more score, never selected, keeps the tensors from being empty.
    scores = tf.ConcatV2([scores, [-np.inf]], 0)
    count = tf.size(scores, 0)
    places, room = (
        tf.Range(0, count, 1),
        tf.AddV2(limit if is_padded else tf.Minimum(limit, count), 1),
    )

    def goes_on(tf: TfBuilder, found: Value, current: Value, *kept: Value) -> list[Value]:
        return [tf.LogicalAnd(tf.Less(found, limit), tf.Greater(tf.Max(current, 0), least_score))]

    def keep_best(tf: TfBuilder, found: Value, current: Value, *kept: Value) -> list[Value]:
        best = tf.ArgMax(current, 0, output_type=types.i32)
        longer = (
            tf.XlaDynamicUpdateSlice(vector, tf.Reshape(item, [1]), [found])
            for vector, item in zip(kept, (best, tf.Max(current, 0)), strict=True)
        )
        is_left = tf.LogicalAnd(tf.NotEqual(places, best), tf.Greater(current, least_score))
        current = tf.SelectV2(is_left, lowered(tf, best, current), -np.inf)
        return [tf.AddV2(found, 1), current, *longer]

    scores = tf.SelectV2(tf.Greater(scores, least_score), scores, -np.inf)
    initial = [tf.const(0), scores, tf.Fill([room], 0), tf.Fill([room], 0.0)]
    found, _, *kept = build_while(tf, initial, goes_on, keep_best).results
    wanted = tf.Range(0, limit if is_padded else found, 1)
    return [*(tf.GatherV2(vector, wanted, 0) for vector in kept), found]


@decomposition("tf.NonMaxSuppressionV5")
def suppression_as_loop(tf: TfBuilder, op: Op) -> Outcome:
    boxes, scores, limit, most_overlap, least_score, sigma = op.operands
    corners = tf.call("Split", 1, tf.ConcatV2([boxes, np.zeros((1, 4))], 0), num_split=2)
    low, high = tf.Minimum(*corners), tf.Maximum(*corners)
    areas = tf.Prod(tf.Sub(high, low), 1)

    def lowered(tf: TfBuilder, best: Value, current: Value) -> Value:
        own_low, own_high, own_area = (tf.GatherV2(x, best, 0) for x in (low, high, areas))
        shared = tf.Prod(tf.Relu(tf.Sub(tf.Minimum(high, own_high), tf.Maximum(low, own_low))), 1)
        overlap = tf.DivNoNan(shared, tf.Sub(tf.AddV2(areas, own_area), shared))
        decay = tf.Exp(tf.Mul(tf.Mul(overlap, tf.RealDiv(-0.5, sigma)), overlap))
        hard = tf.SelectV2(tf.Greater(overlap, most_overlap), -np.inf, current)
        return tf.SelectV2(tf.Greater(sigma, 0), tf.Mul(current, decay), hard)

    is_padded = attribute(op, "pad_to_max_output_size")
    return _select_in_loop(tf, scores, limit, least_score, lowered, is_padded)


@decomposition("tf.NonMaxSuppressionWithOverlaps")
def suppression_by_overlaps_as_loop(tf: TfBuilder, op: Op) -> Outcome:
    overlaps, scores, limit, most_overlap, least_score = op.operands
    overlaps = tf.Pad(overlaps, [[0, 1], [0, 1]])

    def lowered(tf: TfBuilder, best: Value, current: Value) -> Value:
        is_suppressed = tf.Greater(tf.GatherV2(overlaps, best, 1), most_overlap)
        return tf.SelectV2(is_suppressed, -np.inf, current)

    return _select_in_loop(tf, scores, limit, least_score, lowered)[0]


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
    _require_fraction(most_overlap)
    batch, _, classes = scores.shape
    size = min(int(total), int(per_class) * classes) if pad_per_class else int(total)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    # Each detection is a row: its box, its score and its class.
    table, counts = np.zeros((batch, size, 6), np.float32), np.zeros(batch, np.int32)
    for image in range(batch):
        found = [table[image, :0]]
        for label in range(classes):
            own_boxes, own_scores = boxes[image, :, label], scores[image, :, label]
            kept, kept_scores = _select(
                _overlaps_among(own_boxes), own_scores, int(per_class), most_overlap, least_score
            )
            found.append(np.column_stack([own_boxes[kept], kept_scores, np.full(len(kept), label)]))
        rows = np.concatenate(found)
        best = rows[np.argsort(-rows[:, 4], kind="stable")[:size]]
        table[image, : len(best)], counts[image] = best, len(best)
    corners = table[..., :4].clip(0, 1) if clip_boxes else table[..., :4]
    return [corners, table[..., 4], table[..., 5], counts]


@decomposition("tf.CombinedNonMaxSuppression")
def combined_as_suppression_and_top_k(tf: TfBuilder, op: Op) -> Outcome:
    boxes, scores, per_class, total, most_overlap, least_score = op.operands
    batch, count, classes = tf.sizes(scores)
    size = tf.Minimum(total, tf.Mul(per_class, classes)) if op.attrs.get("pad_per_class") else total
    per_class = tf.Minimum(per_class, count)
    sets, searches = tf.size(boxes, 2), tf.Mul(batch, classes)

    def search(tf: TfBuilder, index: Value, table: Value) -> list[Value]:
        """Fills the row of one image and class: its survivors' places in `scores`, then -1s."""
        image, label = tf.FloorDiv(index, classes), tf.FloorMod(index, classes)
        own_boxes = tf.Slice(boxes, [image, 0, tf.FloorMod(label, sets), 0], [1, -1, 1, 4])
        own_scores = tf.Slice(scores, [image, 0, label], [1, -1, 1])
        kept, _, found = tf.call(
            "NonMaxSuppressionV5",
            *(tf.Reshape(own_boxes, [-1, 4]), tf.Reshape(own_scores, [-1])),
            *(per_class, most_overlap, least_score, 0),
            pad_to_max_output_size=True,
        )
        places = tf.AddV2(tf.Mul(tf.AddV2(kept, tf.Mul(image, count)), classes), label)
        row = tf.SelectV2(tf.Less(tf.Range(0, per_class, 1), found), places, -1)
        table = tf.XlaDynamicUpdateSlice(table, tf.ExpandDims(row, 0), [index, 0])
        return [tf.AddV2(index, 1), table]

    initial = [tf.const(0), tf.Fill([searches, per_class], -1)]
    loop = build_while(tf, initial, lambda tf, index, _: [tf.Less(index, searches)], search)
    places = loop.results[1]
    places = tf.Reshape(places, [batch, tf.Mul(per_class, classes)])
    places = tf.PadV2(places, [[0, 0], [0, size]], -1)  # There may be fewer than are wanted.
    flat_scores = tf.Reshape(scores, [-1])
    ranked = tf.SelectV2(
        tf.Less(places, 0), -np.inf, tf.GatherV2(flat_scores, tf.Maximum(places, 0), 0)
    )
    best_scores, order = tf.call("TopKV2", ranked, size)
    places = tf.GatherV2(places, order, 1, batch_dims=1)
    is_found, places = tf.GreaterEqual(places, 0), tf.Maximum(places, 0)
    rows = tf.FloorDiv(places, tf.FloorDiv(classes, sets))
    corners = tf.GatherV2(tf.Reshape(boxes, [-1, 4]), rows, 0)
    if op.attrs.get("clip_boxes", True):
        corners = tf.ClipByValue(corners, 0, 1)
    return [
        tf.SelectV2(tf.ExpandDims(is_found, 2), corners, 0),
        tf.SelectV2(is_found, best_scores, 0),
        tf.cast(tf.FloorMod(places, classes), scores.dtype),
        tf.Sum(tf.cast(is_found, places.dtype), 1),
    ]


refuse_gradient("tf.CombinedNonMaxSuppression", "tf.NonMaxSuppressionV5")
