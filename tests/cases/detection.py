import numpy as np

from tests.support.case import Case, const, floats, ints, op

f32 = np.float32


def boxes(*shape, seed=0):
    """They overlap often, and some reach outside the unit square."""
    corners = floats(*shape, 2, low=-0.1, high=0.5, seed=seed)
    return np.concatenate([corners, corners + floats(*shape, 2, low=0.3, high=0.7, seed=9)], -1)


def scores(*shape):
    return floats(*shape, low=0, high=1)


BOXES, SCORES = boxes(40), scores(40)
TIED = np.round(SCORES * 3)
SWAPPED = np.where(np.arange(40)[:, None] % 2 == 0, BOXES, BOXES[:, [2, 1, 0, 3]])
FLAT = np.where(np.arange(40)[:, None] % 3 > 0, BOXES, BOXES[:, [0, 1, 0, 3]])
TWINS = np.tile(BOXES[:20], (2, 1))
HALF_OVERLAP = f32([[0, 0, 1, 2], [0, 0, 1, 1], [0, 3, 1, 4]])
IMAGES, OWNERS = floats(2, 7, 6, 3), ints(5, low=0, high=2)
WHOLE = f32([[0, 0, 1, 1], [1, 1, 0, 0], [0.1, 0.3, 1, 1], [0, 0, 0, 0], [0.5, 0.5, 0.5, 0.5]])


def v3(name, *arguments):
    return op("NonMaxSuppressionV3", name, *arguments, dynamic=True)


def soft(name, *arguments, **attrs):
    return op("NonMaxSuppressionV5", name, *arguments, **attrs, dynamic=True)


def combined(name, sets, per_class, total, least_score=0.3, **attrs):
    inputs = boxes(2, 12, sets), scores(2, 12, 3)
    return op(
        "CombinedNonMaxSuppression",
        name,
        *inputs,
        per_class,
        total,
        0.4,
        least_score,
        **attrs,
        dynamic=True,
    )


def tied(name, corners, confidence, per_class, total, least_score=0.1):
    inputs = corners, f32(confidence), per_class, total, 0.5, least_score
    return op("CombinedNonMaxSuppression", name, *inputs, clip_boxes=False, dynamic=True)


def apart(count):
    """Boxes of which none overlaps another."""
    return f32(np.arange(count)[:, None] + [0, 0, 1, 1]).reshape(1, count, 1, 4)


def crop(name, *arguments, **attrs):
    return op("CropAndResize", name, *arguments, dynamic=True, **attrs)


def crops_of_survivors(tf, images, corners, confidence):
    kept = tf.image.non_max_suppression(corners, confidence, 10, 0.3, 0.5)
    return tf.image.crop_and_resize(images, tf.gather(corners, kept), kept * 0, [3, 3]) * 2


def classify_survivors(tf, *inputs):
    crops = tf.nn.avg_pool(crops_of_survivors(tf, *inputs), 2, 1, "SAME")
    features = tf.nn.depthwise_conv2d(crops, floats(2, 2, 3, 1), [1] * 4, "VALID")
    features = tf.nn.max_pool(
        tf.nn.conv2d(tf.tanh(features), floats(2, 2, 3, 3), 1, "SAME"), 2, 2, "SAME"
    )
    return tf.nn.softmax(tf.reshape(features, [-1, 3]) @ floats(3, 2))


CASES = [
    op("NonMaxSuppression", "plain", BOXES, SCORES - 1, 30, iou_threshold=0.3, dynamic=True),
    op("NonMaxSuppressionV2", "plain", BOXES, SCORES - 1, 5, 0.5, dynamic=True),
    v3("plain", BOXES, SCORES, 30, 0.4, 0.2),
    v3("fed_settings", BOXES, SCORES, np.int32(6), f32(0.4), f32(0.2)),
    v3("ties", BOXES, TIED, 30, 0.4, 0.0),
    v3("swapped_corners", SWAPPED, SCORES, 30, 0.4, 0.2),
    v3("no_area", FLAT, SCORES, 30, 0.4, 0.2),
    v3("at_threshold", HALF_OVERLAP, f32([3, 2, 1]), 3, 0.5, 0.0),
    v3("at_fed_threshold", HALF_OVERLAP, f32([3, 2, 1]), 3, f32(0.5), 0.0),
    v3("threshold_0", HALF_OVERLAP, f32([3, 2, 1]), 3, 0.0, 0.0),
    v3("threshold_1", TWINS, SCORES, 50, 1.0, 0.2),
    v3("none_pass", BOXES, SCORES, 30, 0.4, 2.0),
    v3("no_boxes", boxes(0), scores(0), 30, 0.4, 0.2),
    v3("none_wanted", BOXES, SCORES, 0, 0.4, 0.2),
    v3("no_limit", BOXES, SCORES, 2**31 - 1, 0.4, -np.inf),
    op("NonMaxSuppressionV4", "plain", BOXES, SCORES, 30, 0.4, 0.2, dynamic=True),
    op("NonMaxSuppressionV4", "padded", BOXES, SCORES, 50, 0.4, 0.2, pad_to_max_output_size=True),
    op("NonMaxSuppressionV5", "hard", BOXES, SCORES, 30, 0.4, 0.2, 0.0, dynamic=True),
    soft("soft", BOXES, SCORES, 30, 0.4, 0.2, 0.5),
    soft("soft_twins", TWINS, SCORES, 30, 0.4, 0.05, 0.5),
    soft("soft_no_area", FLAT, TIED, 10, 0.4, 0.2, 0.1),
    soft("soft_padded", BOXES, SCORES, 50, 0.4, 0.3, 0.2, pad_to_max_output_size=True),
    soft("soft_none_pass", BOXES, SCORES, 30, 0.4, 2.0, 0.5),
    soft("soft_negative", BOXES, SCORES * 4 - 3, 30, 0.4, -2.5, 0.5),
    soft("soft_negative_ties", TWINS, TIED - 2, 50, 0.4, -np.inf, 0.1),
    soft("fed_sigma_0", SWAPPED, SCORES, np.int32(30), 0.4, 0.2, f32(0)),
    op(
        "NonMaxSuppressionWithOverlaps", "plain", scores(9, 9), scores(9), 5, 0.7, 0.1, dynamic=True
    ),
    combined("shared_boxes", 1, 4, 8),
    combined("boxes_by_class", 3, 4, 8, clip_boxes=False),
    combined("padded", 1, 20, 50),
    combined("pad_per_class", 3, 2, 50, pad_per_class=True),
    combined("none_pass", 1, 4, 8, 2.0),
    combined("fed_sizes", 1, np.int32(3), np.int32(7)),
    tied("ties", boxes(2, 20, 1), np.round(scores(2, 20, 3) * 4), 8, 20),
    tied("all_equal", apart(20), np.ones((1, 20, 2)), 15, 25),
    tied("below_vacant_places", boxes(1, 9, 1), np.round(scores(1, 9, 2) * 4) - 3, 9, 20, -np.inf),
    # Two falling runs that make the sort give up on splitting.
    tied(
        "sorted_by_heap", apart(80), np.round(floats(1, 80, 2, low=0, high=160, seed=22)), 80, 160
    ),
    tied("no_boxes", boxes(1, 0, 1), scores(1, 0, 2), 3, 4),
    crop("bilinear", IMAGES, boxes(5), OWNERS, [4, 5], extrapolation_value=7),
    crop("nearest", IMAGES, boxes(5), OWNERS, [4, 5], method="nearest"),
    crop("edges", IMAGES, WHOLE, OWNERS, [8, 12], extrapolation_value=7),
    crop("nearest_halves", IMAGES, WHOLE, OWNERS, [5, 3], method="nearest"),
    crop("one_sample", IMAGES, boxes(5), OWNERS, [1, 2]),
    crop("fed_size", IMAGES, boxes(5), OWNERS, np.int32([3, 1])),
    crop("fixed_boxes", IMAGES, const(boxes(5)), const(OWNERS), [3, 3]),
    crop("bytes", ints(2, 7, 6, 3, low=0, high=256, dtype=np.uint8), boxes(5), OWNERS, [4, 5]),
    crop("no_boxes", IMAGES, boxes(0), OWNERS[:0], [4, 5]),
    Case("crops_of_survivors", crops_of_survivors, [IMAGES, BOXES, SCORES], dynamic=True),
    Case("classify_survivors", classify_survivors, [IMAGES, BOXES, SCORES], dynamic=True),
    Case("crops_of_nothing", crops_of_survivors, [IMAGES, BOXES, SCORES * 0], dynamic=True),
    Case("classify_nothing", classify_survivors, [IMAGES, BOXES, SCORES * 0], dynamic=True),
]
