"""Non-maximum suppression.

LiteRT's kernel differs from TensorFlow's in four ways, and its inputs are arranged to hide each.
It orders equal scores arbitrarily. It suppresses at the threshold, not only above it. It selects a
box without area again and again. And it always pads its result.
"""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, Skip
from tflower.ir.types import TensorType
from tflower.ops.core.shapes import sizes_in

declare("non_max_suppression_v4", "f32")

_FAR = 2.0**100
_UNDER_ONE_STEP = 0.6 * 2.0**-23
"""Adding this share of a float32 to it rounds to the next float32 up."""


def _kept_apart(tf: TflBuilder, boxes: Value, places: Value, most_overlap: Value) -> Value:
    """Each box that can neither suppress nor be suppressed moves to a far place of its own."""
    low, high = tf.call("Split", 1, boxes, num_split=2)
    areas = tf.Abs(tf.Mul(*tf.call("Split", 1, tf.Sub(high, low), num_split=2)))
    least_area = tf.SelectV2(tf.Less(most_overlap, 1), tf.const(0.0), np.inf)
    far = tf.AddV2(tf.Mul(tf.ExpandDims(places, 1), [0, 1, 0, 1]), [_FAR, 0, 2 * _FAR, 1])
    return tf.SelectV2(tf.Greater(areas, least_area), boxes, far)


@LOWERINGS.on("tf.NonMaxSuppressionV5")
def lower_suppression(tf: TflBuilder, op: Op) -> Outcome:
    boxes, scores, limit, most_overlap, least_score, sigma = op.operands
    if sigma.filled_with() != 0:
        return Skip("LiteRT's soft suppression drops a box that has a twin")
    # One more box, never selected, keeps the tensors from being empty.
    boxes = tf.ConcatV2([boxes, np.zeros((1, 4))], 0)
    scores = tf.ConcatV2([scores, [-np.inf]], 0)
    count, is_padded = tf.size(scores, 0), attribute(op, "pad_to_max_output_size")
    scores, order = tf.call("TopKV2", scores, count)
    places = tf.cast(tf.Range(0, count, 1), types.f32)
    ranks = tf.SelectV2(tf.Greater(scores, least_score), tf.Neg(places), -_FAR)
    boxes = _kept_apart(tf, tf.GatherV2(boxes, order, 0), places, most_overlap)
    threshold = tf.AddV2(most_overlap, tf.Mul(most_overlap, _UNDER_ONE_STEP))
    threshold = tf.Minimum(tf.Maximum(threshold, np.finfo(np.float32).tiny), 1)
    limit = limit if is_padded else tf.Minimum(limit, count)
    kept, found = tf.tfl_results(
        "non_max_suppression_v4",
        *(boxes, ranks, limit, threshold, tf.const(-_FAR)),
        like=[TensorType(sizes_in(limit), types.i32), TensorType((), types.i32)],
    )

    def of_kept(vector: Value) -> Value:
        if is_padded:
            is_found = tf.Less(tf.Range(0, limit, 1), found)
            return tf.SelectV2(is_found, tf.GatherV2(vector, kept, 0), 0)
        # The slice goes first: LiteRT's Python API cannot read an empty result of SLICE.
        return tf.GatherV2(vector, tf.Slice(kept, [0], [found]), 0)

    return [of_kept(order), of_kept(scores), found]
