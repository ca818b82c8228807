"""The gradients of resizing, and the ops that compute them."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.cotangents import spread_over_taps, ungathered
from tflower.ops.core.registry import (
    EVALUATIONS,
    Gradients,
    bind,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.media.resampling import bicubic_taps, filter_taps
from tflower.ops.media.resizing import build_positions, nearest_pixels, resize_shape

_NEAREST, _SCALED = "tf.ResizeNearestNeighborGrad", "tf.ScaleAndTranslateGrad"
_FORWARD = {
    f"tf.{name}Grad": name
    for name in ("ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor", "ScaleAndTranslate")
}
_SETTINGS = ("align_corners", "half_pixel_centers", "kernel_type", "antialias")


@gradient(*(f"tf.{name}" for name in _FORWARD.values()))
def resize_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Only the images have one. The nearest neighbour's op takes their sizes in their place."""
    (images, _, *placement), name = op.operands, f"{op.name}Grad"
    if name == _NEAREST:
        original = tf.Slice(tf.Shape(images), [1], [2])
    else:
        original = tf.cast(images, dy.dtype)
    [dx] = tf.call(name[3:], dy, original, *placement, **op.pick(*_SETTINGS))
    return tf.cast(dx, images.dtype)


@gradient(*_FORWARD)
def resize_gradient_gradient(tf: TfBuilder, op: Op, dx: Value) -> Gradients:
    dy, _, *placement = op.operands
    size = tf.Slice(tf.Shape(dy), [1], [2])
    return tf.cast(
        tf.call(_FORWARD[op.name], dx, size, *placement, **op.pick(*_SETTINGS))[0], dy.dtype
    )


@shape_rule(*_FORWARD)
def original_shape(dy: Value, original: Value, *placement: Value, op: Op) -> Shape:
    return resize_shape(dy, original) if op.name == _NEAREST else original.shape


@evaluation(*_FORWARD)
def resize_back(dy: Array, original: Array, *placement: Array, op: Op) -> Array:
    """Resizing an identity matrix shows what each pixel takes from each other along an axis."""
    resize = bind(EVALUATIONS[f"tf.{_FORWARD[op.name]}"], op)
    for axis, old in enumerate(
        original.tolist() if op.name == _NEAREST else original.shape[1:3], 1
    ):
        identity = np.eye(old, dtype=np.float32).reshape(1, old, 1, old)
        along = (
            np.array([x[axis - 1], idle], np.float32)
            for x, idle in zip(placement, (1, 0), strict=False)
        )
        shares = resize(identity, np.array([dy.shape[axis], 1]), *along)[0, :, 0]
        dy = np.moveaxis(np.tensordot(dy, shares, (axis, 0)), -1, axis)
    return dy


def _linear_taps(tf: TfBuilder, op: Op, axis: int, old: Value, new: Size) -> tuple[Value, Value]:
    at = tf.Sub(build_positions(tf, op, old, new), attribute(op, "half_pixel_centers") / 2)
    at = tf.ExpandDims(at, 1)
    taps = tf.AddV2(tf.Floor(at), [0, 1])
    return taps, tf.Sub(1, tf.Abs(tf.Sub(taps, at)))


_TAPS = {
    "tf.ResizeBicubicGrad": bicubic_taps,
    "tf.ResizeBilinearGrad": _linear_taps,
    _SCALED: filter_taps,
}


@decomposition(*_FORWARD)
def resize_back_by_taps(tf: TfBuilder, op: Op) -> Outcome:
    dy, original, *_ = op.operands
    for axis in (1, 2):
        new = tf.size(dy, axis)
        if op.name == _NEAREST:
            old: Size = tf.GatherV2(original, axis - 1, 0)
            dy = ungathered(tf, dy, nearest_pixels(tf, op, old, new), axis, old)
        else:
            old = tf.size(original, axis)
            taps, weights = _TAPS[op.name](tf, op, axis, tf.Cast(old, DstT=types.f32), new)
            dy = spread_over_taps(tf, dy, taps, weights, axis, old)
    return tf.cast(dy, op.result.dtype)
