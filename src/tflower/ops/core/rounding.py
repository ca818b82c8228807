"""C's roundings, which TensorFlow has no ops for: halves away from zero, and toward zero."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Value
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import Computed

# With a whole half, the float just below 0.5 would round up too.
_ALMOST_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


def round_away(x: Computed) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def build_round_away(tf: TfBuilder, x: Value) -> Value:
    return tf.Mul(tf.Sign(x), tf.Floor(tf.AddV2(tf.Abs(x), _ALMOST_HALF)))


def build_truncated(tf: TfBuilder, x: Value) -> Value:
    return tf.Mul(tf.Sign(x), tf.Floor(tf.Abs(x)))
