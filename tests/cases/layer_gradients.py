"""The ops that TensorFlow's gradients of layers are made of, as tf.gradients wires them up."""

import inspect

import numpy as np

from tests.support.case import Case, floats, op

IMAGES, VOLUMES = floats(2, 7, 6, 4), floats(2, 4, 5, 4, 2)


def backward(name, function, *inputs, **fields):
    """The gradient of a weighted sum of the function's result, with respect to each input."""

    def build(tf, *placeholders):
        y = function(tf, *placeholders)
        weights = tf.reshape(tf.sin(tf.cast(tf.range(tf.size(y)), y.dtype)), tf.shape(y))
        return tf.gradients(y, list(placeholders), tf.stop_gradient(weights))

    shapes = [[None, *inputs[0].shape[1:]], *(x.shape for x in inputs[1:])]
    return Case(name, build, inputs, **{"shapes": shapes} | fields)


def raw(op_type, *constants, result=None, **attrs):
    def function(tf, *inputs):
        build = getattr(tf.raw_ops, op_type)
        operands = zip(inspect.signature(build).parameters, (*inputs, *constants), strict=False)
        y = build(**dict(operands), **attrs)
        return y if result is None else y[result]

    return function


def window(padding, *strides, size=None, **attrs):
    attrs |= {"ksize": [1, *size, 1]} if size else {}
    return {"padding": padding, "strides": [1, *strides, 1], **attrs}


def batch_norm(version, **attrs):
    moments = ([], []) if attrs["is_training"] else (floats(4), floats(4, low=0.5))
    return raw(f"FusedBatchNorm{version}", *moments, result=0, **attrs)


FIRST = {"data_format": "NCHW", "strides": [1, 1, 2, 2], "padding": "SAME"}
EXPLICIT = window("EXPLICIT", 2, 2, explicit_paddings=[0, 0, 1, 0, 0, 1, 0, 0])
CONVOLUTIONS = {
    "same": window("SAME", 1, 1),
    "strided": window("SAME", 2, 2),
    "valid": window("VALID", 3, 3),
    "explicit": EXPLICIT,
}
POOLS = {"same": window("SAME", 2, 1, size=(3, 2)), "valid": window("VALID", 2, 3, size=(2, 2))}
RESIZES = {
    "plain": {},
    "aligned": {"align_corners": True},
    "centered": {"half_pixel_centers": True},
}
PER_CHANNEL = floats(4, seed=1), floats(4, seed=2)
CUBE = floats(2, 2, 2, 2, 3)
POOLED, PAIRS = IMAGES.reshape(2, 7, 3, 2, 4).max(3), [1, 1, 2, 1]

CASES = [
    *(
        backward(f"{layer}-{name}", raw(layer, **attrs), IMAGES, floats(3, 2, 4, 2))
        for layer in ("Conv2D", "DepthwiseConv2dNative")
        for name, attrs in CONVOLUTIONS.items()
    ),
    backward("Conv2D-first", raw("Conv2D", **FIRST), IMAGES, floats(3, 2, 7, 2)),
    backward("Conv3D", raw("Conv3D", **window("SAME", 1, 2, 1)), VOLUMES, CUBE),
    op("Conv2DBackpropFilter", "dilated", IMAGES, [2, 2, 4, 3], floats(2, 5, 3, 3),
       **window("VALID", 1, 1, dilations=[1, 2, 3, 1])),
    *(
        backward(f"{pool}-{name}", raw(pool, **attrs), IMAGES, dynamic=True)
        for pool in ("AvgPool", "MaxPool")
        for name, attrs in POOLS.items()
    ),
    *(
        backward(f"{pool}-first", raw(pool, ksize=[1, 1, 3, 2], **FIRST), IMAGES)
        for pool in ("AvgPool", "MaxPool")
    ),
    *(
        backward(pool, raw(pool, **window("SAME", 2, 1, 2, size=(2, 3, 2))), VOLUMES, dynamic=True)
        for pool in ("AvgPool3D", "MaxPool3D")
    ),
    backward("MaxPool-explicit", raw("MaxPool", ksize=[1, 2, 3, 1], **EXPLICIT), IMAGES),
    backward("MaxPoolV2", raw("MaxPoolV2", [1, 2, 3, 1], [1, 2, 1, 1], padding="SAME"), IMAGES),
    *(
        backward(
            f"MaxPoolWithArgmax-{with_batch}",
            raw("MaxPoolWithArgmax", result=0, include_batch_in_index=with_batch, **POOLS["same"]),
            IMAGES,
        )
        for with_batch in (False, True)
    ),
    op("MaxPoolGradGrad", "plain", IMAGES, POOLED, IMAGES**2, **window("VALID", 1, 2, size=(1, 2))),
    op("MaxPoolGradGradV2", "plain", IMAGES, POOLED, IMAGES**2, PAIRS, PAIRS, padding="VALID"),
    op("MaxPool3DGradGrad", "plain", IMAGES[None], POOLED[None], IMAGES[None] ** 2,
       **window("VALID", 1, 1, 2, size=(1, 1, 2))),
    backward("Dilation2D", raw("Dilation2D", rates=[1, 1, 2, 1], **window("SAME", 2, 1)),
             IMAGES, floats(3, 2, 4)),
    *(
        backward(f"FusedBatchNorm{version}", batch_norm(version, is_training=True),
                 IMAGES, *PER_CHANNEL)
        for version in ("", "V2", "V3")
    ),
    backward("FusedBatchNormV3-frozen", batch_norm("V3", is_training=False), IMAGES, *PER_CHANNEL),
    backward("FusedBatchNormV3-first", batch_norm("V3", is_training=True, data_format="NCHW"),
             floats(2, 4, 3, 5), *PER_CHANNEL),
    backward("LRN", raw("LRN", depth_radius=1, bias=2.0, alpha=0.3, beta=0.75),
             IMAGES, dynamic=True),
    *(
        backward(f"{resize}-{name}", raw(resize, [4, 11], **attrs), IMAGES, dynamic=True)
        for resize in ("ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor")
        for name, attrs in RESIZES.items()
    ),
    backward("ScaleAndTranslate", raw("ScaleAndTranslate", [4, 9], [0.6, 1.4], [0.3, -0.2]),
             IMAGES),
    *(
        backward(f"MirrorPad-{mode}", raw("MirrorPad", [[0, 0], [2, 3], [0, 1], [0, 0]], mode=mode),
                 IMAGES, dynamic=True)
        for mode in ("REFLECT", "SYMMETRIC")
    ),
    backward("slice", lambda tf, x: x[:, -2, None, -4:9, ..., :3], IMAGES, dynamic=True),
    backward("empty_slice", lambda tf, x: x[:, 9:, 3:1], IMAGES),
    *(
        op(f"SparseSegment{kind}Grad", "plain", IMAGES, [3, 0, 3, 1], [0, 0, 0, 1], 5)
        for kind in ("Sum", "Mean", "SqrtN")
    ),
    *(
        backward(name, function, IMAGES, floats(*shape, low=0.5), dynamic=True)
        for name, function, shape in [
            ("affine", lambda tf, x, w: x * w + w, (6, 1)),
            ("squared_error", lambda tf, x, w: tf.reduce_mean((w - x) ** 2 / w, [1, 2]), (4,)),
            ("centered", lambda tf, x, w: (x - tf.reduce_max(x, 0)) / tf.reduce_sum(x * w), ()),
            ("joined", lambda tf, x, w: tf.concat([x, tf.tile(x * w, [1, 2, 1, 1])], 1), (4,)),
        ]
    ),
    op("InvGrad", "plain", IMAGES, IMAGES**2),
    op("FakeQuantWithMinMaxVarsGradient", "empty_range", IMAGES**2, IMAGES,
       np.float32(0), np.float32(0)),
]  # fmt: skip
