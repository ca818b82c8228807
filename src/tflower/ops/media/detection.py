"""The last step of the Object Detection API's detectors. Only LiteRT has a kernel for it."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.cotangents import refuse_gradient
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.shapes import merged, with_rank
from tflower.ops.media.suppression import overlaps_among, select
from tflower.ops.media.tie_orders import partial_sort_order

DETECTION_CODE = "TFLite_Detection_PostProcess"
DETECTION = f"tf.{DETECTION_CODE}"
_COUNTS = ("max_detections", "max_classes_per_detection", "num_classes")


def _require_sound(op: Op, encodings: Shape, scores: Shape, anchors: Shape) -> None:
    is_regular = attribute(op, "use_regular_nms")
    for name in (*_COUNTS, *["detections_per_class"] * is_regular):
        if not 0 < attribute(op, name) < 2**31:
            raise ValueError(f"{name} must be a positive int32")
    if not 0 < op.attrs["nms_iou_threshold"] <= 1:
        raise ValueError("nms_iou_threshold must be in (0, 1]")
    merged(merged(encodings[0], scores[0], "batch sizes"), 1, "the batch size and 1")
    merged(merged(encodings[1], scores[1], "box counts"), anchors[0], "box and anchor counts")
    merged(anchors[1], 4, "an anchor's size and 4")
    if isinstance(encodings[2], int) and encodings[2] < 4:
        raise ValueError("a box has at least four numbers")
    if isinstance(scores[2], int) and scores[2] - op.attrs["num_classes"] not in (0, 1):
        raise ValueError("there must be a score for each class, and at most one for the background")


@shape_rule(DETECTION)
def detection_shape(
    encodings: Value, scores: Value, anchors: Value, *,
    max_detections: int, max_classes_per_detection: int, op: Op,
) -> list[Shape]:  # fmt: skip
    _require_sound(op, with_rank(encodings, 3), with_rank(scores, 3), with_rank(anchors, 2))
    slots = max_detections * max_classes_per_detection
    return [(1, slots, 4), (1, slots), (1, slots), (1,)]


def _decoded(encodings: Array, anchors: Array, op: Op) -> Array:
    """Corners, from offsets to the anchors' centres and logarithms of ratios to their sizes."""
    scales = np.array([op.attrs[f"{name}_scale"] for name in "yxhw"], np.float32)
    steps = encodings[:, :4].astype(np.float64) / scales
    centres = (steps[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (0.5 * np.exp(steps[:, 2:]) * anchors[:, 2:]).astype(np.float32)
    low, high = centres - halves, centres + halves
    if (low > high).any():
        raise ValueError("an anchor's size is negative")
    return np.concatenate([low, high], 1)


@evaluation(DETECTION)
def detect(
    encodings: Array, scores: Array, anchors: Array, *, max_detections: int,
    max_classes_per_detection: int, detections_per_class: int, num_classes: int,
    use_regular_nms: bool, nms_score_threshold: float, nms_iou_threshold: float, op: Op,
) -> list[Array]:  # fmt: skip
    """The slots that hold no detection are zeros."""
    _require_sound(op, encodings.shape, scores.shape, anchors.shape)
    boxes, scores = _decoded(encodings[0], anchors, op), scores[0, :, -num_classes:]
    overlaps = overlaps_among(boxes)

    def survivors(own: Array, limit: int) -> Array:
        """Unlike in TensorFlow's ops, a score at the threshold passes."""
        passing = np.flatnonzero(own >= np.float32(nms_score_threshold))
        return select(overlaps, own, passing, limit, np.float32(nms_iou_threshold))[0]

    labels: Array
    slots: Array
    if use_regular_nms:
        limit = min(detections_per_class, max_detections)
        kept = [survivors(own, limit) for own in scores.T]
        rows, labels = np.concatenate(kept), np.repeat(range(num_classes), list(map(len, kept)))
        best = np.argsort(-scores[rows, labels], kind="stable")[:max_detections]
        rows, labels, slots, count = rows[best], labels[best], np.arange(len(best)), len(best)
    else:
        # A box competes with its best score, and then fills a slot for each of its best classes.
        rows = survivors(np.fmax.reduce(scores, 1), max_detections)[:, None]
        count, each = len(rows), min(max_classes_per_detection, num_classes)
        ranked = [partial_sort_order(own, each) for own in scores[rows[:, 0]]]
        labels = np.array(ranked, int).reshape(count, each)
        slots = np.arange(count)[:, None] * max_classes_per_detection + np.arange(each)
    table = np.zeros((1, max_detections * max_classes_per_detection, 6), np.float32)
    table[0, slots, :4], table[0, slots, 4] = boxes[rows], labels
    table[0, slots, 5] = scores[rows, labels]
    return [table[..., :4], table[..., 4], table[..., 5], np.array([count])]


refuse_gradient(DETECTION)
