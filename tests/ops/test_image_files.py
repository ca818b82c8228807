"""Image files decode to TensorFlow's very pixels, as scripts/record_images.py recorded them."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.support.text import recorded_images
from tflower.ir import types
from tflower.ir.core import Block
from tflower.ops.core import semantics
from tflower.ops.core.builder import TfBuilder

RECORDED = recorded_images()
NOT_IN_PILLOW = {"dct_method": "INTEGER_ACCURATE", "fancy_upscaling": False}
DTYPES = {"uint16": types.ui16, "float32": types.f32}


def decoded(name, data, crop_window=None, **attrs):
    tf = TfBuilder(block := Block([types.TensorType((), types.string)]))
    attrs = {key: DTYPES.get(value, value) for key, value in attrs.items()}
    others = [] if crop_window is None else [np.int32(crop_window)]
    [image] = tf.call(name, *block.arguments, *others, **attrs)
    [found] = semantics.kernel(image.op)(np.array(data, object), *others)
    assert image.type.admits(found.shape)
    return found


@pytest.mark.parametrize("key", RECORDED)
def test_matches_tensorflow(key):
    data = bytes.fromhex(RECORDED[key]["file"])
    for name, attrs, expected in RECORDED[key]["calls"]:
        # TensorFlow does not read what lies below a window, and so misses that it is cut short.
        if expected is None or (key, name) == ("jpeg_cut_short", "DecodeAndCropJpeg"):
            with pytest.raises(ValueError):
                decoded(name, data, **attrs)
        elif attrs == NOT_IN_PILLOW:
            assert np.abs(decoded(name, data, **attrs) - np.array(expected)).max() <= 3
        else:
            assert decoded(name, data, **attrs).tolist() == expected, (name, attrs)


def test_a_small_file_may_not_claim_a_huge_image():
    data = bytearray.fromhex(RECORDED["png_2_8"]["file"])
    data[16:24] = (10_000).to_bytes(4) * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    with pytest.raises(ValueError, match="may not unpack to 100,000,000 pixels"):
        decoded("DecodePng", bytes(data))


def test_the_frames_of_an_animation_count_together():
    frames = [Image.new("L", (2, 2), 9 * shade) for shade in range(20)]
    frames[0].save(stream := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:])
    data = bytearray(stream.getvalue())
    data[6:10] = (2000).to_bytes(2, "little") * 2
    with pytest.raises(ValueError, match="may not unpack to 80,000,000 pixels"):
        decoded("DecodeGif", bytes(data))


@pytest.mark.parametrize(
    "key", ["jpeg_2", "png_4_16", "png_palette_alpha", "gif_disposed", "bmp_L"]
)
def test_a_damaged_file_fails_as_bad_data(key):
    whole, random, refused = bytes.fromhex(RECORDED[key]["file"]), np.random.default_rng(0), 0
    for _ in range(60):
        data = bytearray(whole[: random.integers(len(whole) // 2, 2 * len(whole))])
        data[random.integers(min(len(data), 200))] = random.integers(8)
        try:
            decoded("DecodeImage", bytes(data))
        except (ValueError, IndexError):
            refused += 1
    assert refused
