import numpy as np

from tests.support.case import Case, const, floats, ints, op

IMAGES, VOLUMES, SIGNALS = floats(2, 9, 8, 4), floats(2, 5, 6, 4, 4), floats(2, 11, 4)
ONES, TWOS, UNEVEN = [1, 1, 1, 1], [1, 2, 2, 1], [1, 2, 3, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 2, 0, 0, 0]}
STRIDED = {"strides": TWOS, "padding": "SAME"}
FILTER, MARGINS = floats(3, 3, 4, 5), [[0, 0], [1, 2], [2, 0], [0, 0]]
FIRST = IMAGES.transpose(0, 3, 1, 2)


def conv(name, weights, x=IMAGES, kind="Conv2D", **attrs):
    attrs = {"strides": [1] * x.ndim, "padding": "SAME", "dynamic": True} | attrs
    return op(kind, name, x, const(floats(*weights)), **attrs)


def depthwise(name, weights, **attrs):
    return conv(name, weights, kind="DepthwiseConv2dNative", **attrs)


def volume(name, weights, **attrs):
    return conv(name, weights, VOLUMES, "Conv3D", **attrs)


def transposed(name, sizes, weights, x, kind="Conv2DBackpropInput", **attrs):
    attrs = {"strides": TWOS, "padding": "SAME", "dynamic": True} | attrs
    return op(kind, name, sizes, const(floats(*weights)), floats(*x), **attrs)


def upsampled(tf, x):
    batch, height, width, _ = tf.unstack(tf.shape(x))
    sizes = [batch, height * 2, width * 2, 3]
    return tf.nn.conv2d_transpose(x, floats(3, 3, 3, 4), sizes, 2) + floats(3)


def grouped_volumes(tf, x):
    """As Keras does it: on a CPU, only XLA has this convolution."""

    @tf.function(jit_compile=True)
    def convolve(x):
        return tf.nn.conv3d(x, floats(2, 2, 2, 2, 6), [1] * 5, "SAME")

    return convolve(tf.reshape(x, tf.concat([tf.shape(x)[:4], [4]], 0)))


def atrous(name, x, weights, padding, rate):
    def build(tf, x):
        return tf.nn.convolution(x, floats(*weights), padding=padding, dilations=rate)

    return Case(name, build, [x], shapes=[[None] * (x.ndim - 1) + [4]], dynamic=True)


def prefused(kind, steps, x, weights, extras, builtins, **attrs):
    """Only TensorFlow's optimizer makes these ops, so tf.raw_ops lacks them."""

    def build(tf, x):
        from tensorflow.python.framework import op_def_library, op_def_registry

        names = ("a", "b") if kind == "_FusedMatMul" else ("input", "filter")
        operands = dict(zip(names, (x, floats(*weights)), strict=True))
        operands["args"] = [floats(*shape, low=0.1, seed=i) for i, shape in enumerate(extras)]
        if kind == "_FusedConv2D":
            operands |= {"host_args": [], "num_args": len(extras)}
        plain = ("bool", "float", "string", "list(int)")
        defaults = {a.name: None for a in op_def_registry.get(kind).attr if a.type in plain}
        settings = defaults | attrs | {"fused_ops": steps.split()}
        return op_def_library.apply_op(kind, "fused", **operands, **settings)

    return Case(f"{kind}-{steps.replace(' ', '_')}", build, [x], builtins=builtins, dynamic=True)


def blocks(name, x, block, paddings):
    def build(tf, x):
        batched = tf.space_to_batch(x, block, paddings)
        return batched, tf.batch_to_space(batched + batched, block, np.flip(paddings, 1))

    return Case(f"blocks_{name}", build, [x], dynamic=True)


CASES = [
    conv("same", (3, 3, 4, 5), builtins="CONV_2D"),
    conv("even_window", (2, 4, 4, 5), strides=UNEVEN),
    conv("valid", (3, 2, 4, 5), strides=TWOS, padding="VALID"),
    conv("stride_over_window", (1, 1, 4, 5), strides=UNEVEN),
    conv("window_over_image", (11, 10, 4, 2)),
    conv("dilated", (3, 2, 4, 5), dilations=UNEVEN, builtins="CONV_2D"),
    conv("dilated_and_strided", (3, 3, 4, 5), dilations=TWOS, strides=TWOS),
    conv("explicit", (3, 3, 4, 5), **EXPLICIT),
    conv("grouped", (3, 3, 2, 6), builtins="CONV_2D"),
    conv("group_per_channel", (3, 3, 1, 8), builtins="DEPTHWISE_CONV_2D"),
    conv("nchw", (3, 3, 4, 5), FIRST, strides=[1, 1, 2, 3], data_format="NCHW"),
    op("Conv2D", "fed_filter", IMAGES, floats(3, 3, 4, 5), strides=ONES, padding="SAME"),
    depthwise("same", (3, 3, 4, 1), builtins="DEPTHWISE_CONV_2D"),
    depthwise("multiplier", (2, 3, 4, 3), strides=TWOS, padding="VALID"),
    depthwise("explicit", (3, 3, 4, 2), **EXPLICIT),
    volume("same", (2, 3, 3, 4, 3), builtins="CONV_3D"),
    volume("strided", (2, 3, 2, 4, 3), strides=[1, 2, 1, 3, 1]),
    volume("valid", (2, 3, 2, 4, 3), strides=[1, 2, 2, 1, 1], padding="VALID"),
    Case("Conv3D-grouped", grouped_volumes, [VOLUMES], dynamic=True),
    transposed("same", [2, 8, 7, 3], (3, 3, 3, 4), (2, 4, 4, 4), builtins="TRANSPOSE_CONV"),
    transposed("valid", [2, 10, 9, 3], (3, 3, 3, 4), (2, 4, 4, 4), padding="VALID"),
    transposed("even_window", [2, 7, 12, 3], (4, 2, 3, 4), (2, 4, 4, 4), strides=UNEVEN),
    transposed("pointwise", [2, 8, 7, 3], (1, 1, 3, 4), (2, 4, 4, 4)),
    transposed("spatial_sizes", [8, 7], (3, 3, 3, 4), (2, 4, 4, 4)),
    transposed("fed_sizes", np.int32([2, 8, 7, 3]), (3, 3, 3, 4), (2, 4, 4, 4), dynamic=False),
    transposed("explicit", [2, 7, 7, 3], (3, 3, 3, 4), (2, 4, 4, 4), **EXPLICIT),
    transposed("dilated", [2, 6, 6, 3], (2, 3, 3, 4), (2, 6, 6, 4), strides=ONES, dilations=TWOS),
    transposed("grouped", [2, 8, 7, 6], (3, 3, 3, 4), (2, 4, 4, 4)),
    transposed(
        "nchw", [2, 3, 8, 7], (3, 3, 3, 5), (2, 5, 4, 4), strides=[1, 1, 2, 2], data_format="NCHW"
    ),
    transposed(
        "same", [2, 8, 7, 3], (3, 3, 3, 2), (2, 4, 4, 6), "DepthwiseConv2dNativeBackpropInput"
    ),
    *(
        transposed(
            padding,
            [2, *sizes, 3],
            (3, 2, 3, 3, 4),
            (2, 2, 3, 2, 4),
            "Conv3DBackpropInputV2",
            strides=[1, 2, 1, 2, 1],
            padding=padding,
        )
        for padding, sizes in [("SAME", [4, 3, 3]), ("VALID", [6, 4, 5])]
    ),
    prefused("_FusedConv2D", "BiasAdd Relu6", IMAGES, (3, 3, 4, 5), [[5]], "CONV_2D", **STRIDED),
    prefused(
        "_FusedConv2D",
        "FusedBatchNorm LeakyRelu",
        *(IMAGES, (3, 3, 4, 5), [[5]] * 4, "CONV_2D LEAKY_RELU"),
        **STRIDED,
        epsilon=0.1,
        leakyrelu_alpha=0.3,
    ),
    prefused(
        "_FusedConv2D",
        "BiasAdd Add Relu",
        *(IMAGES, (3, 3, 4, 5), [[5], [2, 5, 4, 5]], "CONV_2D ADD"),
        **STRIDED,
    ),
    prefused(
        "_FusedDepthwiseConv2dNative",
        "BiasAdd Relu",
        *(IMAGES, (3, 3, 4, 2), [[8]], "DEPTHWISE_CONV_2D"),
        **STRIDED,
    ),
    prefused(
        "_FusedMatMul",
        "BiasAdd Elu",
        *(SIGNALS[0], (3, 4), [[3]], "FULLY_CONNECTED ELU"),
        transpose_b=True,
    ),
    # One image only: in a batch, TensorFlow's kernel gives each image the first one's result.
    op("FusedPadConv2D", "plain", IMAGES[:1], MARGINS, const(FILTER), mode="REFLECT", **STRIDED),
    op(
        "FusedResizeAndPadConv2D",
        "plain",
        *(IMAGES[:1], [12, 5], MARGINS, const(FILTER)),
        mode="SYMMETRIC",
        resize_align_corners=True,
        **STRIDED,
    ),
    Case("upsampled", upsampled, [IMAGES], dynamic=True),
    atrous("atrous_1d", SIGNALS, (3, 4, 2), "SAME", 4),
    atrous("atrous_2d", IMAGES, (3, 2, 4, 2), "SAME", [2, 3]),
    atrous("atrous_2d_valid", IMAGES, (3, 2, 4, 2), "VALID", [2, 3]),
    atrous("atrous_3d", VOLUMES, (2, 3, 2, 4, 2), "SAME", [2, 2, 1]),
    blocks("images", IMAGES, [2, 3], [[1, 2], [1, 0]]),
    blocks("signals", SIGNALS, [4], [[0, 1]]),
    blocks("matrix", SIGNALS[0], [3], [[2, 0]]),
    blocks("volumes", VOLUMES, [2, 3, 2], [[0, 1], [2, 1], [0, 0]]),
    blocks("first_axis_only", IMAGES, [5], [[1, 0]]),
    blocks("no_channels", ints(2, 4, 5), [2, 3], [[0, 0], [0, 1]]),
    op("SpaceToBatch", "plain", IMAGES, [[1, 0], [0, 0]], block_size=2, dynamic=True),
    op("BatchToSpace", "plain", floats(4, 3, 2, 2), [[1, 0], [0, 1]], block_size=2, dynamic=True),
    op("SpaceToDepth", "plain", floats(2, 4, 6, 3), block_size=2, dynamic=True),
    op("SpaceToDepth", "integers", ints(2, 3, 6, 2), block_size=3, dynamic=True),
    op("DepthToSpace", "plain", floats(2, 2, 3, 8), block_size=2, dynamic=True),
]
