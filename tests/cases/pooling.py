import numpy as np

from tests.support.case import Case, const, floats, ints, op

IMAGES, VOLUMES = floats(2, 7, 8, 3), floats(2, 5, 6, 7, 2)
NEGATIVE = IMAGES - 3
PADDINGS = ("SAME", "VALID")
MAXOUT = {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3]}
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1], "dynamic": True}


def patches(name, x, size, stride, rate=(1, 1), padding="VALID", **fields):
    ksizes, strides, rates = ([1, *pair, 1] for pair in (size, stride, rate))
    attrs = {"ksizes": ksizes, "strides": strides, "rates": rates, "padding": padding}
    return op("ExtractImagePatches", name, x, **attrs, dynamic=True, **fields)


def dilation(name, x, weights, padding):
    attrs = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": padding}
    return op("Dilation2D", name, x, const(weights), **attrs, dynamic=True)


def volume_pool(kind, name, size, stride, padding, x=VOLUMES, **fields):
    return op(kind, name, x, ksize=size, strides=stride, padding=padding, dynamic=True, **fields)


CASES = [
    *(
        op(kind, padding, NEGATIVE, **WINDOW, padding=padding)
        for kind in ("MaxPool", "AvgPool", "MaxPoolWithArgmax")
        for padding in PADDINGS
    ),
    *(
        op(kind, "nchw", IMAGES, ksize=[1, 1, 3, 2], strides=[1, 1, 2, 1], **attrs)
        for kind in ("MaxPool", "AvgPool")
        for attrs in [{"padding": "SAME", "data_format": "NCHW", "dynamic": True}]
    ),
    *(
        op(kind, name, NEGATIVE, ksize=size, strides=[1, 2, 2, 1], padding="SAME", dynamic=True)
        for kind in ("MaxPool", "AvgPool")
        for name, size in [("subsample", [1, 1, 1, 1]), ("window_over_image", [1, 9, 12, 1])]
    ),
    op(
        "MaxPool",
        "explicit",
        NEGATIVE,
        **WINDOW,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0],
    ),
    op("MaxPool", "integers", ints(2, 7, 8, 3, high=0), **WINDOW, padding="SAME"),
    op("MaxPool", "bytes", ints(2, 7, 8, 3, low=0, dtype=np.uint8), **WINDOW, padding="SAME"),
    op("MaxPool", "maxout", floats(2, 3, 2, 6), **MAXOUT, padding="VALID", dynamic=True),
    op("MaxPoolV2", "plain", IMAGES, [1, 2, 2, 1], [1, 2, 2, 1], padding="SAME", dynamic=True),
    op("MaxPoolWithArgmax", "ties", np.sign(IMAGES), **WINDOW, padding="SAME"),
    op("MaxPoolWithArgmax", "batch", IMAGES, **WINDOW, padding="SAME", include_batch_in_index=True),
    *(
        case
        for kind in ("MaxPool3D", "AvgPool3D")
        for case in [
            volume_pool(kind, "SAME", [1, 3, 2, 3, 1], [1, 2, 1, 3, 1], "SAME", VOLUMES - 3),
            volume_pool(kind, "VALID", [1, 2, 3, 2, 1], [1, 2, 2, 1, 1], "VALID"),
            volume_pool(kind, "planes_only", [1, 1, 2, 2, 1], [1, 1, 2, 2, 1], "VALID"),
            volume_pool(kind, "depth_only", [1, 2, 1, 1, 1], [1, 1, 1, 1, 1], "SAME"),
            volume_pool(
                kind, "ncdhw", [1, 1, 2, 3, 2], [1, 1, 2, 2, 1], "SAME", data_format="NCDHW"
            ),
        ]
    ),
    patches("tiles", floats(2, 6, 9, 2), (3, 3), (3, 3), builtins="SPACE_TO_DEPTH"),
    patches("tiles_with_remainder", IMAGES, (3, 3), (3, 3)),
    patches("same", IMAGES, (3, 4), (2, 3), padding="SAME"),
    patches("dilated", IMAGES, (2, 3), (1, 2), (3, 2), "SAME"),
    patches("integers", ints(1, 4, 5, 2), (2, 2), (1, 1)),
    patches("pixels", IMAGES, (1, 1), (1, 1)),
    *(
        op("ExtractVolumePatches", padding, VOLUMES, **attrs, padding=padding, dynamic=True)
        for padding in PADDINGS
        for attrs in [{"ksizes": [1, 2, 3, 2, 1], "strides": [1, 2, 2, 3, 1]}]
    ),
    *(dilation(padding, NEGATIVE, floats(3, 2, 3), padding) for padding in PADDINGS),
    dilation("integers", ints(2, 7, 8, 3), ints(3, 2, 3), "SAME"),
    Case(
        "dilated_pool",
        lambda tf, x: tf.nn.pool(x, [2, 2], "MAX", padding="VALID", dilations=[2, 3]),
        [IMAGES],
        dynamic=True,
    ),
    Case("pool_1d", lambda tf, x: tf.nn.avg_pool1d(x, 3, 2, "SAME"), [IMAGES[0]], dynamic=True),
]
