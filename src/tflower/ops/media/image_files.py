"""The ops that decode images. As in TensorFlow, a file's first bytes decide its format."""

from __future__ import annotations

import numpy as np

from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, no_gradient, shape_rule
from tflower.ops.core.shapes import with_rank

_STILL = ("PNG", "JPEG", "GIF")
FORMATS = {
    "tf.DecodeAndCropJpeg": ("JPEG",),
    "tf.DecodeBmp": ("BMP",),
    "tf.DecodeGif": ("GIF", "PNG", "JPEG"),
    "tf.DecodeImage": (*_STILL, "BMP"),
    "tf.DecodeJpeg": ("JPEG", "PNG", "GIF"),
    "tf.DecodePng": _STILL,
    "tf.ExtractJpegShape": ("JPEG",),
}
"""What each op takes, its own format first."""


@shape_rule("tf.DecodeJpeg", "tf.DecodePng", "tf.DecodeBmp", "tf.DecodeImage")
def image_shape(contents: Value, *, channels: int, expand_animations: bool = False) -> Shape:
    with_rank(contents, 0)
    if expand_animations:
        raise Unknown("a GIF has one axis more than other images")
    return (ANY, ANY, channels or ANY)


@shape_rule("tf.DecodeAndCropJpeg")
def cropped_shape(contents: Value, window: Value, *, channels: int) -> Shape:
    height, width = window.ints()[2:] if window.constant else (ANY, ANY)
    return (height, width, channels or ANY)


@shape_rule("tf.DecodeGif")
def frames_shape(contents: Value) -> Shape:
    return (ANY, ANY, ANY, 3)


@shape_rule("tf.ExtractJpegShape")
def jpeg_shape_shape(contents: Value) -> Shape:
    return (3,)


@evaluation("tf.ExtractJpegShape")
def extract_jpeg_shape(contents: Array) -> Array:
    from tflower.formats import image_decoding

    with image_decoding.opened(contents.item(), ["JPEG"]) as image:
        return np.array([image.height, image.width, len(image.getbands())])


@evaluation(*(name for name in FORMATS if name.startswith("tf.Decode")))
def decode_image(
    contents: Array,
    window: Array | None = None,
    *,
    op: Op,
    channels: int = 3,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    dct_method: str = "",
    expand_animations: bool = True,
) -> Array:
    from tflower.formats import image_decoding

    if contents.ndim:
        raise ValueError("it takes one string")
    if channels not in (0, 1, 3, 4):
        raise ValueError("the number of channels must be 0, 1, 3 or 4")
    data, dtype = contents.item(), op.result.dtype.numpy
    with image_decoding.opened(data, FORMATS[op.name]) as image:
        match image.format:
            case "PNG":
                pixels = image_decoding.png(image, data, channels, is_wide=dtype != np.uint8)
            case "BMP":
                pixels = image_decoding.bmp(image, data, channels)
            case "GIF":
                pixels = image_decoding.gif(image, data, channels, expand_animations)
            case _:
                is_fast = dct_method != "INTEGER_ACCURATE"
                columns = None if window is None else range(window[1], window[1] + window[3])
                pixels = image_decoding.jpeg(
                    image, data, channels, ratio, is_fast, fancy_upscaling, columns
                )
    if op.name == "tf.DecodeGif":
        pixels = pixels.reshape(-1, *pixels.shape[-3:])
    elif pixels.ndim == 4 and not (op.name == "tf.DecodeImage" and expand_animations):
        if len(pixels) > 1:
            raise ValueError("only DecodeGif and DecodeImage take an animated GIF")
        pixels = pixels[0]
    if dtype.kind == "f":
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    pixels = pixels if pixels.dtype == dtype else pixels.astype(dtype) << 8
    return pixels if window is None else _cropped(pixels, window)


def _cropped(pixels: Array, window: Array) -> Array:
    top, left, height, width = window.ravel().tolist()
    part = pixels[top : top + height, left : left + width]
    if min(top, left, height - 1, width - 1) < 0 or part.shape[:2] != (height, width):
        raise ValueError(f"the window {window.tolist()} is not within {list(pixels.shape[:2])}")
    return part


no_gradient("tf.DecodeImage")
