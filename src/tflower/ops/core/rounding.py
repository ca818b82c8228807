"""The formats of floats, and the roundings of C that TensorFlow has no ops for."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.types import Array, ScalarType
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


def float_format(dtype: ScalarType) -> np.finfo[Any]:
    if dtype in (types.f16, types.f32, types.f64):
        return np.finfo(dtype.numpy)
    import ml_dtypes  # It takes a second to load.

    return ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]
