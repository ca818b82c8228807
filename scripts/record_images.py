"""Records how TensorFlow decodes image files of every kind. Needs TensorFlow and Pillow.

python scripts/record_images.py
"""

import io
import json
import lzma
import struct
import zlib
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

OUT = Path(__file__).parents[1] / "tests/fixtures/images.json.xz"
RANDOM = np.random.default_rng(0)


def pixels(height, width, channels, top=255):
    y, x = np.mgrid[:height, :width]
    waves = np.stack([np.sin(x / (2 + k) + y / 3 + k) for k in range(channels)], -1)
    noisy = 0.5 + 0.45 * waves + RANDOM.normal(size=waves.shape) * 0.05
    return np.round(noisy.clip(0, 1) * top).astype(np.uint8 if top < 256 else ">u2")


def picture(mode, height=11, width=19):
    return Image.frombytes(mode, (width, height), pixels(height, width, len(mode)).tobytes())


def saved(image, format, **options):
    image.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def png(kind, depth, **chunks):
    """Pillow writes only some of the kinds."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + zlib.crc32(name + data).to_bytes(4)

    rows = pixels(5, 8, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[kind], 2**depth - 1)
    rows[0, 0] = 1
    if depth < 8:
        rows = np.packbits(np.unpackbits(rows, -1)[..., -depth:].reshape(5, -1), -1)
    parts = {
        "IHDR": struct.pack(">IIBBBBB", 8, 5, depth, kind, 0, 0, 0),
        **({"PLTE": RANDOM.bytes(3 << depth)} if kind == 3 else {}),
        **chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        "IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(k.encode(), x) for k, x in parts.items())


def animation(**options):
    frames = [picture("RGB", 6, 7).quantize(8) for _ in range(3)]
    return saved(frames[0], "GIF", save_all=True, append_images=frames[1:], **options)


def one_above_the_other():
    """4:4:0, which Pillow does not write: a square 4:2:2 image has as many blocks."""
    data = saved(picture("RGB", 16, 16), "JPEG", subsampling=1)
    return data.replace(b"\x03\x01\x21\x00", b"\x03\x01\x12\x00", 1)


FILES = {
    **{f"jpeg_{k}": saved(picture("RGB"), "JPEG", subsampling=k) for k in range(3)},
    "jpeg_tall_samples": one_above_the_other(),
    "jpeg_even": saved(picture("RGB", 18, 20), "JPEG", quality=95),
    "jpeg_narrow": saved(picture("RGB", 9, 3), "JPEG"),
    "jpeg_progressive": saved(picture("RGB"), "JPEG", progressive=True),
    "jpeg_grey": saved(picture("L"), "JPEG"),
    "jpeg_rgb": saved(picture("RGB"), "JPEG", keep_rgb=True),
    "jpeg_cmyk": saved(picture("CMYK"), "JPEG"),
    "jpeg_cut_short": saved(picture("RGB", 40, 40), "JPEG")[:-200],
    **{f"png_{k}_{depth}": png(k, depth) for k in (0, 2, 4, 6) for depth in (8, 16)},
    **{f"png_{k}_{depth}": png(k, depth) for k in (0, 3) for depth in (1, 4)},
    "png_palette": png(3, 8),
    "png_palette_alpha": png(3, 4, tRNS=bytes([0, 99, 200])),
    **{f"png_grey_key_{depth}": png(0, depth, tRNS=b"\0\1") for depth in (1, 2, 8, 16)},
    "png_colour_key": png(2, 8, tRNS=b"\0\1" * 3),
    "png_gamma": png(2, 8, gAMA=(45455).to_bytes(4)),
    "png_srgb": png(6, 8, sRGB=b"\0"),
    "gif": saved(picture("RGB", 6, 7).quantize(16), "GIF", interlace=True),
    "gif_transparent": saved(picture("RGB", 6, 7).quantize(8), "GIF", transparency=2),
    "gif_animated": animation(),
    "gif_disposed": animation(transparency=1, disposal=2),
    **{f"bmp_{mode}": saved(picture(mode, 4, 5), "BMP") for mode in ("L", "RGB", "RGBA")},
    "bmp_palette": saved(picture("RGB", 4, 5).quantize(200), "BMP"),
    "text": b"not an image",
    "empty": b"",
}
CALLS = [
    *(("DecodeImage", {"channels": channels}) for channels in (0, 1, 3, 4)),
    *(("DecodeImage", {"dtype": dtype}) for dtype in ("uint16", "float32")),
    ("DecodeImage", {"expand_animations": False}),
    *((name, {}) for name in ("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp")),
]
JPEG_CALLS = [
    *(("DecodeJpeg", {"ratio": ratio}) for ratio in (2, 4, 8)),
    ("DecodeJpeg", {"fancy_upscaling": False}),
    ("DecodeJpeg", {"dct_method": "INTEGER_ACCURATE"}),
    ("DecodeJpeg", {"dct_method": "INTEGER_ACCURATE", "fancy_upscaling": False}),
    *(
        ("DecodeAndCropJpeg", {"crop_window": x})
        for x in ([1, 1, 4, 2], [3, 4, 6, 10], [0, 0, 99, 1])
    ),
    ("ExtractJpegShape", {}),
]


def result(name, data, arguments):
    """None if TensorFlow refuses."""
    try:
        return getattr(tf.raw_ops, name)(contents=data, **arguments).numpy().tolist()
    except tf.errors.OpError:
        return None


def main():
    recorded = {
        key: {
            "file": data.hex(),
            "calls": [
                [name, arguments, result(name, data, arguments)]
                for name, arguments in CALLS + JPEG_CALLS * key.startswith("jpeg")
            ],
        }
        for key, data in FILES.items()
    }
    OUT.write_bytes(lzma.compress(json.dumps(recorded, separators=(",", ":")).encode()))


if __name__ == "__main__":
    main()
