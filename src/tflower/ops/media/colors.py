"""Color spaces and color adjustments. The last axis holds red, green and blue."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import same_shape

# A hue here runs from 0 to 6. Each primary's share of it is a clipped tent around some hue.
_TENT_CENTERS, _TENT_SLOPES, _TENT_TIPS = np.array([[3, 2, 4], [1, -1, -1], [-1, 2, 2]], np.float32)
_IMAGE_AXES = (-3, -2)

shape_rule(
    "tf.RGBToHSV", "tf.HSVToRGB", "tf.AdjustContrastv2", "tf.AdjustHue", "tf.AdjustSaturation"
)(same_shape)


def _extremes(rgb: Array) -> tuple[Array, Array]:
    """The largest primary, and how far below it the smallest is."""
    top = rgb.max(-1, keepdims=True)
    return top, top - rgb.min(-1, keepdims=True)


def _hue(rgb: Array, top: Array, spread: Array) -> Array:
    red, green, blue = np.unstack(rgb[..., None], axis=-2)
    hue = np.select(
        [spread <= 0, red == top, green == top],
        [0, (green - blue) / spread, (blue - red) / spread + 2],
        (red - green) / spread + 4,
    )
    return np.where(hue < 0, hue + 6, hue)


def _shares(hue: Array) -> Computed:
    return (np.abs(hue - _TENT_CENTERS) * _TENT_SLOPES + _TENT_TIPS).clip(0, 1)


@evaluation("tf.RGBToHSV")
def rgb_to_hsv(rgb: Array) -> Array:
    top, spread = _extremes(rgb)
    return np.concatenate([_hue(rgb, top, spread) / 6, np.where(top > 0, spread / top, 0), top], -1)


@evaluation("tf.HSVToRGB")
def hsv_to_rgb(hsv: Array) -> Computed:
    hue, saturation, top = np.unstack(hsv[..., None], axis=-2)
    return (1 - saturation + saturation * _shares(hue * 6)) * top


@evaluation("tf.AdjustHue")
def adjust_hue(rgb: Array, delta: Array) -> Computed:
    top, spread = _extremes(rgb)
    return top - spread + spread * _shares((_hue(rgb, top, spread) + delta * 6) % 6)


@evaluation("tf.AdjustSaturation")
def adjust_saturation(rgb: Array, scale: Array) -> Computed:
    hsv = rgb_to_hsv(rgb)
    hsv[..., 1] = (hsv[..., 1] * scale).clip(0, 1)
    return hsv_to_rgb(hsv)


@evaluation("tf.AdjustContrastv2")
def adjust_contrast(images: Array, factor: Array) -> Computed:
    mean = images.mean(_IMAGE_AXES, np.float64, keepdims=True).astype(images.dtype)
    return (images - mean) * factor + mean


def _build_extremes(tf: TfBuilder, rgb: Value) -> tuple[Value, Value]:
    top = tf.Max(rgb, -1, keep_dims=True)
    return top, tf.Sub(top, tf.Min(rgb, -1, keep_dims=True))


def _over_positive(tf: TfBuilder, x: Value, divisor: Value) -> Value:
    """Zero elsewhere, and so is its gradient."""
    return tf.DivNoNan(x, tf.Relu(divisor))


def _build_hue(tf: TfBuilder, rgb: Value, top: Value, spread: Value) -> Value:
    red, green, blue = tf.call("Split", rgb.rank - 1, rgb, num_split=3)
    hue = tf.AddV2(_over_positive(tf, tf.Sub(red, green), spread), 4)
    for primary, start, rise in ((green, 2, tf.Sub(blue, red)), (red, 0, tf.Sub(green, blue))):
        near = tf.AddV2(_over_positive(tf, rise, spread), start)
        hue = tf.SelectV2(tf.Equal(primary, top), near, hue)
    return tf.SelectV2(tf.Less(hue, 0), tf.AddV2(hue, 6), hue)


def _build_shortfalls(tf: TfBuilder, hue: Value) -> Value:
    """One less each primary's share."""
    tents = tf.Mul(tf.Abs(tf.Sub(hue, _TENT_CENTERS)), _TENT_SLOPES)
    return tf.ClipByValue(tf.Sub(1 - _TENT_TIPS, tents), 0, 1)


@decomposition("tf.RGBToHSV")
def rgb_to_hsv_by_formula(tf: TfBuilder, op: Op) -> Outcome:
    [rgb] = op.operands
    top, spread = _build_extremes(tf, rgb)
    hue = tf.RealDiv(_build_hue(tf, rgb, top, spread), 6)
    return tf.ConcatV2([hue, _over_positive(tf, spread, top), top], -1)


@decomposition("tf.HSVToRGB")
def hsv_to_rgb_by_formula(tf: TfBuilder, op: Op) -> Outcome:
    [hsv] = op.operands
    hue, saturation, top = tf.call("Split", hsv.rank - 1, hsv, num_split=3)
    return tf.Mul(tf.Sub(1, tf.Mul(_build_shortfalls(tf, tf.Mul(hue, 6)), saturation)), top)


@decomposition("tf.AdjustHue")
def adjust_hue_by_formula(tf: TfBuilder, op: Op) -> Outcome:
    rgb, delta = op.operands
    top, spread = _build_extremes(tf, rgb)
    hue = tf.AddV2(_build_hue(tf, rgb, top, spread), tf.Mul(tf.cast(delta, rgb.dtype), 6))
    return tf.Sub(top, tf.Mul(_build_shortfalls(tf, tf.FloorMod(hue, 6)), spread))


@decomposition("tf.AdjustSaturation")
def adjust_saturation_by_formula(tf: TfBuilder, op: Op) -> Outcome:
    """The hue does not change, so neither does each primary's place between the extremes."""
    rgb, scale = op.operands
    top, spread = _build_extremes(tf, rgb)
    saturation = tf.Mul(_over_positive(tf, spread, top), tf.cast(scale, rgb.dtype))
    stretch = _over_positive(tf, tf.Mul(tf.ClipByValue(saturation, 0, 1), top), spread)
    return tf.Sub(top, tf.Mul(tf.Sub(top, rgb), stretch))


@decomposition("tf.AdjustContrastv2")
def adjust_contrast_by_formula(tf: TfBuilder, op: Op) -> Outcome:
    images, factor = op.operands
    mean = tf.Mean(images, _IMAGE_AXES, keep_dims=True)
    return tf.AddV2(tf.Mul(tf.Sub(images, mean), tf.cast(factor, images.dtype)), mean)
