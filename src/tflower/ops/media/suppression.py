"""Non-maximum suppression of overlapping boxes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape, Symbol
from tflower.ir.types import Array
from tflower.ops.control.control_flow import build_while
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import refuse_gradient
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import merged, sizes_in, with_rank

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


def overlaps_among(boxes: Array) -> Callable[[int, Array], Array]:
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


def select(
    overlaps: Callable[[int, Array], Array],
    scores: Array,
    left: Array,
    limit: int,
    most_overlap: Computed,
    least_score: Computed = 0,
    sigma: Computed = 0,
) -> tuple[Array, Array]:
    """Which of the candidates in `left` are kept, in order, and their scores.

    Of equals, the first in `left` wins. Decay raises a negative score, but TensorFlow applies it
    only once the box's turn has come, so a box waits by the lower of its first and present scores.
    """
    if limit < 0 or sigma < 0:
        raise ValueError("the output size and sigma must not be negative")
    current, kept, kept_scores = scores[left], list[int](), []
    while len(left) and len(kept) < limit:
        best = np.minimum(current, scores[left]).argmax()
        kept.append(left[best])
        kept_scores.append(current[best])
        overlap = overlaps(left[best], left)
        if sigma:
            current = current * np.exp(np.float32(-0.5) / sigma * overlap * overlap)
        survives = current > least_score if sigma else ~(overlap > most_overlap)
        survives[best] = False
        left, current = left[survives], current[survives]
    return np.array(kept, np.int32), np.array(kept_scores, np.float32)


def require_fraction(threshold: Computed) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError("iou_threshold must be in [0, 1]")


@evaluation(*_OLDER, "tf.NonMaxSuppressionV5")
def suppress(boxes: Array, scores: Array, limit: Array, *given: Array, op: Op) -> list[Computed]:
    settings: list[Computed] = [np.float32(op.attrs.get("iou_threshold", 0.5)), _NO_THRESHOLD, 0]
    settings[: len(given)] = given
    most_overlap, least_score, _ = settings
    require_fraction(most_overlap)
    if scores.shape != boxes.shape[:1]:
        raise ValueError("each box must have one score")
    passing = np.flatnonzero(scores > least_score)
    found = select(overlaps_among(boxes), scores, passing, int(limit), *settings)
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
    passing = np.flatnonzero(scores > least_score)
    return select(
        lambda one, others: overlaps[others, one], scores, passing, int(limit), most_overlap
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
        return [tf.LogicalAnd(tf.Less(found, limit), tf.Any(tf.Greater(current, least_score), 0))]

    def keep_best(tf: TfBuilder, found: Value, current: Value, *kept: Value) -> list[Value]:
        best = tf.ArgMax(tf.Minimum(current, scores), 0, output_type=types.i32)
        longer = (
            tf.XlaDynamicUpdateSlice(vector, tf.Reshape(item, [1]), [found])
            for vector, item in zip(kept, (best, tf.GatherV2(current, best, 0)), strict=True)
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
    most_overlap = tf.SelectV2(tf.Greater(sigma, 0), np.inf, most_overlap)
    is_padded = attribute(op, "pad_to_max_output_size")
    return suppress_in_loop(tf, boxes, scores, limit, most_overlap, least_score, sigma, is_padded)


def suppress_in_loop(
    tf: TfBuilder, boxes: Value, scores: Value, limit: Value,
    most_overlap: Value, least_score: Value, sigma: Value, is_padded: bool,
) -> list[Value]:  # fmt: skip
    """Drops the boxes that overlap too much, and with a positive `sigma` decays the others."""
    rate = tf.DivNoNan(-0.5, sigma)
    corners = tf.call("Split", 1, tf.ConcatV2([boxes, np.zeros((1, 4))], 0), num_split=2)
    low, high = tf.Minimum(*corners), tf.Maximum(*corners)
    areas = tf.Prod(tf.Sub(high, low), 1)

    def lowered(tf: TfBuilder, best: Value, current: Value) -> Value:
        own_low, own_high, own_area = (tf.GatherV2(x, best, 0) for x in (low, high, areas))
        shared = tf.Prod(tf.Relu(tf.Sub(tf.Minimum(high, own_high), tf.Maximum(low, own_low))), 1)
        overlap = tf.DivNoNan(shared, tf.Sub(tf.AddV2(areas, own_area), shared))
        decay = tf.Exp(tf.Mul(tf.Mul(overlap, rate), overlap))
        return tf.SelectV2(tf.Greater(overlap, most_overlap), -np.inf, tf.Mul(current, decay))

    return _select_in_loop(tf, scores, limit, least_score, lowered, is_padded)


@decomposition("tf.NonMaxSuppressionWithOverlaps")
def suppression_by_overlaps_as_loop(tf: TfBuilder, op: Op) -> Outcome:
    overlaps, scores, limit, most_overlap, least_score = op.operands
    overlaps = tf.Pad(overlaps, [[0, 1], [0, 1]])

    def lowered(tf: TfBuilder, best: Value, current: Value) -> Value:
        is_suppressed = tf.Greater(tf.GatherV2(overlaps, best, 1), most_overlap)
        return tf.SelectV2(is_suppressed, -np.inf, current)

    return _select_in_loop(tf, scores, limit, least_score, lowered)[0]


refuse_gradient("tf.NonMaxSuppressionV5")
