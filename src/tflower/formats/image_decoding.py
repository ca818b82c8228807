"""JPEG, PNG, GIF and BMP files as the pixels that TensorFlow makes of them.

Pillow unpacks them. The rest is where the two choose otherwise. Every fault is a ValueError.
"""

from __future__ import annotations

import io
import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, UnidentifiedImageError

from tflower.formats import most_unpacked
from tflower.ir.types import Array

Opened: TypeAlias = Any
"""Each of Pillow's formats has members of its own."""

_DAMAGED = (OSError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError)
_BYTES_PER_PIXEL = 4
_PNG_DEPTH, _PNG_KIND = 24, 25
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_PALETTE = 3
_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)
"""Of red, green and blue, in 15 bits."""
_SRGB_GAMMA = 0.45455
_BMP_DEPTH = 28


@contextmanager
def opened(data: bytes, formats: Sequence[str]) -> Iterator[Opened]:
    """Only the header has been read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=list(formats))
            _require_room(image, data)
            yield image
    except UnidentifiedImageError:
        raise ValueError(f"the string is not a file of the format {' or '.join(formats)}") from None
    except _DAMAGED as fault:
        raise ValueError(f"the image cannot be decoded: {fault}") from None


def _require_room(image: Opened, data: bytes, frames: int = 1) -> None:
    if (count := frames * image.width * image.height) * _BYTES_PER_PIXEL > most_unpacked(len(data)):
        raise ValueError(f"an image of {len(data):,} bytes may not unpack to {count:,} pixels")


def jpeg(
    image: Opened, data: bytes, channels: int, ratio: int, is_fast: bool, is_smooth: bool,
    columns: range | None = None,
) -> Array:  # fmt: skip
    """Pillow's fast transform also turns off the smoothing of colours, so that is done here.

    If only some `columns` are wanted, the smoothing sees nothing beyond them and their first block.
    """
    if channels == 4 or ratio not in (1, 2, 4, 8):
        raise ValueError("a JPEG has 1 or 3 channels, and shrinks by 1, 2, 4 or 8")
    size = math.ceil(image.width / ratio), math.ceil(image.height / ratio)

    def decoded(mode: str, is_draft: bool = is_fast) -> Array:
        planes = Image.frombytes(mode, size, data, "jpeg", mode, "", ratio, is_draft)
        return np.atleast_3d(np.array(planes))

    if image.mode == "CMYK":
        if channels == 1:
            raise ValueError("a CMYK JPEG cannot be made grey")
        inks = decoded("CMYK").astype(np.uint16)
        light = inks if "adobe" in image.info else 255 - inks
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if channels == 1 or image.mode == "L":
        return decoded("L").repeat(channels or 1, -1)
    sampling = np.array([(down, across) for _, across, down, _ in image.layer])
    if is_fast != is_smooth or (sampling == sampling[0]).all():
        return decoded("RGB")
    planes, block = decoded("YCbCr"), sampling[:, 1].max() * 8 // ratio
    seen = planes[:, columns.start // block * block : columns.stop] if columns else planes
    for index, steps in enumerate(sampling.max(0) // sampling):
        if not is_smooth and steps.max() > 1:
            planes[..., index] = decoded("YCbCr", True)[..., index]
        down, across = _steps_left(steps.tolist(), ratio)
        if is_smooth and ratio < 8 and max(down, across) == 2 and (across == 1 or size[0] > 4):
            seen[..., index] = _smoothed(seen[..., index], down, across)
    return _from_luma_and_chroma(planes)


def _steps_left(steps: list[int], ratio: int) -> list[int]:
    """An image that shrinks has its colours shrink less, if that suits both axes."""
    common = math.gcd(*steps, ratio)
    return [step // common for step in steps]


def _smoothed(plane: Array, down: int, across: int) -> Array:
    """From samples that were repeated, to three parts of the nearest and one of the next."""
    samples = plane[::down, ::across].astype(np.int16)
    for axis in (axis for axis, step in enumerate((down, across)) if step == 2):
        places = np.arange(plane.shape[axis])
        others = (places // 2 + places % 2 * 2 - 1).clip(0, samples.shape[axis] - 1)
        samples = 3 * samples.take(places // 2, axis) + samples.take(others, axis)
    # Neighbours round in opposite directions.
    is_odd = (places % 2).astype(np.int16).reshape((1, -1) if across == 2 else (-1, 1))
    return (samples + 8 - is_odd) >> 4 if down == across else (samples + 1 + is_odd) >> 2


def _from_luma_and_chroma(planes: Array) -> Array:
    """JFIF's formulas, with 16 bits after the point."""
    luma, blue, red = (planes[..., i].astype(np.int32) - 128 * bool(i) for i in range(3))
    for index, weights in enumerate([(0, 1.402), (-0.34414, -0.71414), (1.772, 0)]):
        of_blue, of_red = (round(weight * 65536) for weight in weights)
        planes[..., index] = (luma + ((of_blue * blue + of_red * red + 32768) >> 16)).clip(0, 255)
    return planes


def png(image: Opened, data: bytes, channels: int, is_wide: bool) -> Array:
    """`is_wide` asks for 16 bits."""
    depth, kind, key = data[_PNG_DEPTH], data[_PNG_KIND], image.info.get("transparency")
    gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
    count = _PNG_CHANNELS[kind] + (kind == _PALETTE and key is not None)
    if depth == 16:
        pixels = _sixteen_bits(image, data, count)
    else:
        pixels = np.atleast_3d(np.asarray(image.convert(["L", "LA", "RGB", "RGBA"][count - 1])))
    colours, channels = pixels[..., : 1 if count < 3 else 3], channels or count
    if count % 2 == 0:
        alpha = pixels[..., -1:]
    elif key is not None:
        own = np.multiply(key, 255 // (2**depth - 1) if depth in (2, 4) else 1)
        alpha = (colours != own).any(-1, keepdims=True) * np.iinfo(pixels.dtype).max
    else:
        # TensorFlow's own filler is only as wide as the file's samples.
        alpha = np.full_like(colours[..., :1], 2**depth - 1)
    if count < 3 <= channels:
        colours = colours.repeat(3, -1)
    elif channels < 3 <= count:
        colours = _grey(colours, gamma)
    pixels = colours if channels % 2 else np.dstack([colours, alpha.astype(colours.dtype)])
    if is_wide == (depth == 16):
        return pixels
    return pixels * np.uint16(257) if is_wide else (pixels >> 8).astype(np.uint8)


def _sixteen_bits(image: Opened, data: bytes, count: int) -> Array:
    """Pillow keeps only the high bytes of colours, so it is told that they lie otherwise."""
    if count == 1:
        return np.asarray(image).astype(np.uint16)[..., None]
    again: Opened = Image.open(io.BytesIO(data), formats=["PNG"])
    layout = "RGBA" if count == 2 else f"{image.mode};16L"
    again.tile = [(*tile[:3], layout) for tile in again.tile]
    if count == 2:
        return np.asarray(again).view(">u2").astype(np.uint16)
    whole: Array = np.asarray(image).astype(np.uint16) << 8 | np.asarray(again)
    return whole


def _grey(colours: Array, gamma: float) -> Array:
    """As libpng mixes it: in linear light, if the file states a gamma."""
    top = np.iinfo(colours.dtype).max
    if abs(gamma - 1) < 0.05:
        grey = (colours @ _GREY_WEIGHTS + (top > 255) * 16384) >> 15
    else:
        levels = np.arange(top + 1) / top
        linear, encoded = (
            np.round(levels**x * top).astype(colours.dtype) for x in (1 / gamma, gamma)
        )
        mixed = encoded[(linear[colours] @ _GREY_WEIGHTS + 16384) >> 15]
        grey = np.where((colours == colours[..., :1]).all(-1), colours[..., 0], mixed)
    found: Array = grey.astype(colours.dtype)[..., None]
    return found


def gif(image: Opened, data: bytes, channels: int, all_frames: bool) -> Array:
    """Each frame is drawn over the last, whatever the file says, and the first over black."""
    if channels not in (0, 3):
        raise ValueError("a GIF has 3 channels")
    count, frames = image.n_frames if all_frames else 1, []
    for index in range(count):
        image.dispose = None
        image.seek(index)
        _require_room(image, data, count)
        pixels = np.asarray(image.convert("RGBA"))
        frames.append(pixels[..., :3] * (pixels[..., 3:] > 0))
    return np.stack(frames)


def bmp(image: Opened, data: bytes, channels: int) -> Array:
    """The bytes as they are stored: a palette is not applied, and a fourth byte is alpha."""
    count, (kind, _, offset, layout) = data[_BMP_DEPTH] // 8, image.tile[0]
    if channels == 1 or count not in (1, 3, 4) or kind != "raw":
        raise ValueError(
            "a BMP must be uncompressed, of 8, 24 or 32 bits, and have 3 or 4 channels"
        )
    mode, order = {1: ("L", "L"), 3: ("RGB", "BGR"), 4: ("RGBA", "BGRA")}[count]
    stored = Image.frombytes(mode, image.size, data[offset:], "raw", order, *layout[1:])
    return np.atleast_3d(np.asarray(stored.convert("RGBA"[:channels] or mode)))
