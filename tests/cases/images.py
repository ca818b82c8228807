import numpy as np

from tests.support.case import Case, floats, ints, op

IMAGES = floats(2, 7, 9, 3, low=0, high=1)
BYTES = ints(2, 7, 9, 3, low=0, high=256, dtype=np.uint8)
COARSE = np.round(floats(1, 6, 8, 3))  # Grays, ties between primaries, and negative values.
SIZES = {"up": [14, 20], "down": [3, 4], "to_one": [1, 5]}
ALIGNMENTS = {"plain": {}, "corners": {"align_corners": True}, "half": {"half_pixel_centers": True}}
KERNELS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()
WARPS = np.float32(
    [
        [0.93, 0.41, -1.37, -0.43, 0.91, 2.23, 0.011, -0.017],
        [4.13, 1.07, -21.3, 0.77, -4.9, 19.1, 0, 0],
    ]
)
RESIZES = ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")


def scaled(name, size, scale, shift, **attrs):
    return op("ScaleAndTranslate", name, IMAGES, size, scale, shift, **attrs, dynamic=True)


def warped(name, images, transforms, interpolation, mode):
    attrs = {"interpolation": interpolation, "fill_mode": mode, "dynamic": True}
    return op("ImageProjectiveTransformV3", name, images, transforms, [8, 10], 3.0, **attrs)


def resized(method, **options):
    def build(tf, x):
        return tf.image.resize(x, tf.shape(x)[1:3] * 2 // 3, method, **options)

    return Case(f"resize_{method}", build, [IMAGES], dynamic=True)


CASES = [
    *(
        op(kind, f"{change}_{alignment}", IMAGES, size, **attrs, dynamic=True)
        for kind in RESIZES
        for change, size in SIZES.items()
        for alignment, attrs in ALIGNMENTS.items()
    ),
    *(
        op("ResizeArea", f"{change}_{corners}", IMAGES, size, align_corners=corners, dynamic=True)
        for change, size in SIZES.items()
        for corners in (False, True)
    ),
    *(op(kind, "bytes", BYTES, [10, 4], dynamic=True) for kind in (*RESIZES, "ResizeArea")),
    *(op(kind, "fed_size", IMAGES, np.int32([10, 4])) for kind in (*RESIZES, "ResizeArea")),
    *(
        op("ResizeNearestNeighbor", f"labels_{name}", ints(1, 7, 9, 1), [13, 4], **attrs)
        for name, attrs in ALIGNMENTS.items()
    ),
    op("ResizeNearestNeighbor", "shorts", ints(1, 7, 9, 1, dtype=np.int16), [13, 4]),
    op("ResizeBilinear", "idle", BYTES, [7, 9], builtins="CAST"),
    *(scaled(kernel, [3, 14], [3 / 7, 14 / 9], [0, 0], kernel_type=kernel) for kernel in KERNELS),
    scaled("aliased", [3, 4], [3 / 7, 4 / 9], [0, 0], antialias=False),
    scaled("shifted", [9, 9], [1.3, 0.8], [2.5, -1.25]),
    scaled("fed_scale", [9, 9], np.float32([1.3, 0.4]), np.float32([2.5, -1.25])),
    resized("bilinear", antialias=True),
    resized("bicubic"),
    resized("area"),
    Case(
        "resize_with_pad", lambda tf, x: tf.image.resize_with_pad(x, 6, 12), [IMAGES], dynamic=True
    ),
    *(
        case
        for name, x in [("plain", IMAGES), ("coarse", COARSE)]
        for case in [
            op("RGBToHSV", name, x, dynamic=True),
            op("HSVToRGB", name, x, dynamic=True),
            op("AdjustContrastv2", name, x, 1.7, dynamic=True),
            op("AdjustHue", name, x, 0.3, dynamic=True),
            op("AdjustSaturation", name, x, 1.6, dynamic=True),
        ]
    ),
    *(
        warped(f"{interpolation}_{mode}", IMAGES, WARPS, interpolation, mode)
        for interpolation in ("NEAREST", "BILINEAR")
        for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
    ),
    warped("shared", IMAGES, WARPS[:1], "BILINEAR", "CONSTANT"),
    warped("halves", IMAGES, np.float32([[0.5, 0, -1, 0, 1.5, -2, 0, 0]]), "NEAREST", "CONSTANT"),
    warped("horizon", IMAGES, np.float32([[1, 0, 0, 0, 1, 0, -0.25, 0]]), "BILINEAR", "NEAREST"),
    warped("one_row", IMAGES[:, :1], WARPS, "BILINEAR", "WRAP"),
    warped("labels", BYTES, WARPS, "NEAREST", "CONSTANT"),
    op("ImageProjectiveTransformV2", "plain", IMAGES, WARPS, [5, 6], interpolation="BILINEAR"),
    op("RGBToHSV", "one_pixel", IMAGES[0, 0, 0]),
    op("AdjustContrastv2", "one_image", IMAGES[0], np.float32(0.4)),
    op("AdjustHue", "backward", IMAGES, np.float32(-0.8)),
    op("AdjustSaturation", "faded", IMAGES, np.float32(0.3)),
]
