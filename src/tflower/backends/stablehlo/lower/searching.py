"""Ops that look for elements."""

from __future__ import annotations

import numpy as np

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome


@lowering("tf.Bucketize")
def lower_bucketize(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    x = x if x.dtype is types.f64 else tf.cast(x, types.f32)
    boundaries = tf.const(np.array([op.attrs["boundaries"]], np.float32), x.dtype)
    return tf.Reshape(tf.UpperBound(boundaries, tf.Reshape(x, [1, -1])), tf.Shape(x))
