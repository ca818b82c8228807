"""Image files, as pixels from 0 to 255 in the shape of an input."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tflower.formats import require_fetched
from tflower.formats.files import os_errors
from tflower.formats.samples.decoder import Decoder, Sample, Sizes
from tflower.formats.samples.finding import Found
from tflower.formats.samples.preparation import Preparation
from tflower.ir.diagnostics import error
from tflower.ir.types import Array, TensorType

# Pillow's other decoders are little used, and some of them start programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_LEAST_SIDE = 5
"""Fewer are more likely channels or features."""
_RESIZED = {"stretch": "stretched", "crop": "resized and cropped", "pad": "resized and padded"}
_DAMAGED = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)


class _Layout(NamedTuple):
    axes: str
    """Of the input, from N, H, W and C. F is the pixels of a square in one row."""
    batch: int
    height: int | None
    width: int | None
    channels: int


def _layout(sizes: Sizes) -> _Layout | None:
    options = {4: ["NHWC", "NCHW"], 3: ["HWC", "CHW", "NHW"], 2: ["NF", "HW"], 1: ["F"]}
    fits = []
    for axes in options.get(len(sizes), ()):
        size = dict(zip(axes, sizes, strict=True))
        if "F" in size:
            size["H"] = size["W"] = side = math.isqrt(size["F"] or 0)
            if side * side != size["F"] or size.get("N") == size["F"]:
                continue
        channels, sides = size.get("C", 1), (size["H"], size["W"])
        if channels in (*_MODES, None) and all(x is None or x >= _LEAST_SIDE for x in sides):
            if axes == "HW" and None in sides:
                continue
            layout = _Layout(axes, size.get("N") or 1, *sides, channels or 3)
            fits.append((channels is None, layout))
    # One whose channels are stated is likelier than one whose channels are unknown.
    return min(fits, key=lambda fit: fit[0])[1] if fits else None


class Images(Decoder):
    noun = "image"

    def __init__(self, found: Found, inputs: Mapping[str, TensorType], how: Preparation) -> None:
        super().__init__(found, inputs, how)
        self._name, type = self.only_input()
        layout = _layout(self.sizes(self._name))
        if layout is None or type.dtype.numpy.kind in "bc":
            raise self.unsuited(self._name, "prepare the inputs yourself, as .npz files")
        self._layout, self.batch, axes = layout, layout.batch, layout.axes
        self.channel_axis = axes.index("C") - len(axes) if "C" in axes else None
        colors = "grey" if layout.channels == 1 else f"{how.channel_order}a"[: layout.channels]
        self.facts = {"resize": how.resize, "channels": colors, "layout": axes}
        first = " with the channels first" * ("CH" in axes)
        self.steps[f"as {colors.upper() if layout.channels > 1 else colors}{first}"] = None

    def samples(self, most: int | None) -> Iterator[Sample]:
        axes = self._layout.axes
        for path in self.chosen_files(most):
            image = self._fitted(_decoded(path, _MODES[self._layout.channels]))
            pixels = np.atleast_3d(np.asarray(image))
            if self.how.channel_order == "bgr" and self._layout.channels > 1:
                pixels = pixels[..., [2, 1, 0, 3][: self._layout.channels]]
            pixels = pixels.transpose(2, 0, 1) if "CH" in axes else pixels
            pixels = pixels.ravel() if "F" in axes else pixels if "C" in axes else pixels[..., 0]
            yield Sample(str(path), {self._name: pixels[None] if "N" in axes else pixels})

    def _fitted(self, image: Image.Image) -> Image.Image:
        """A side that the model leaves open keeps the image's proportions."""
        height, width = self._layout.height, self._layout.width
        zoom = height / image.height if height else width / image.width if width else 1
        size = (width or round(image.width * zoom) or 1, height or round(image.height * zoom) or 1)
        if size == image.size:
            return image
        self.steps[f"{_RESIZED[self.how.resize]} to {height or '?'}x{width or '?'}"] = None
        fit = {"stretch": Image.Image.resize, "crop": ImageOps.fit, "pad": ImageOps.pad}
        fitted: Image.Image = fit[self.how.resize](image, size, Image.Resampling.BILINEAR)  # type: ignore[operator]
        return fitted


def _decoded(path: Path, mode: str) -> Image.Image:
    """Upright, with 8 bits to a channel. Unwanted alpha is dropped, as TensorFlow drops it."""
    with os_errors("read", path), path.open("rb") as file:
        require_fetched(file.read(64), path)
        try:
            # Pillow warns of odd metadata and of large photographs, and reads both well.
            with warnings.catch_warnings(action="ignore"):
                image = ImageOps.exif_transpose(Image.open(file, formats=_FORMATS))
                if image.mode.startswith(("I", "F")):
                    image = Image.fromarray(_eight_bits(np.asarray(image)))
                return image.convert(mode)
        except _DAMAGED as fault:
            is_other = isinstance(fault, UnidentifiedImageError)
            cause = f"it is none of {', '.join(_FORMATS)}" if is_other else fault
            message = f"{path} is not a usable image: {cause}"
            raise error("bad-file", message, hint="remove it, or save it again as PNG") from None


def _eight_bits(pixels: Array) -> Array:
    """Pillow's own conversion clips 16-bit grey."""
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() >> 16:
        raise ValueError("its pixels have neither 8 nor 16 bits, so their range is unknown")
    return np.round(pixels / 257).astype(np.uint8)
