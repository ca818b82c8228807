import numpy as np

from tests.support.case import Case, floats

X, Y = floats(2, 5, 5, 3, low=-1.3, high=7), floats(2, 5, 5, 3, seed=1)
LOWS, HIGHS = np.float32([-1, -2.5, 0]), np.float32([1.1, 0.3, 6])
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
# MIN_FIRST ignores this attribute, but it keeps out oneDNN's kernel, which rounds differently.
OWN_KERNEL = {"narrow_range": True}


def measured(tf, x, dtype="quint8"):
    """As graph_transforms quantizes a tensor."""
    ends = tf.reduce_min(x), tf.reduce_max(x)
    return raw(tf, "quantize_v2", x, *ends, dtype, "MIN_FIRST", **OWN_KERNEL)


def values(tf, codes):
    return tf.quantization.dequantize(*codes, mode="MIN_FIRST")


def narrowed(tf, codes, dtype="quint8"):
    x, low, high = codes
    new = tf.raw_ops.RequantizationRange(input=x, input_min=low, input_max=high)
    return tf.raw_ops.Requantize(
        input=x,
        input_min=low,
        input_max=high,
        requested_output_min=new[0],
        requested_output_max=new[1],
        out_type=dtype,
    )


def raw(tf, name, *operands, **attrs):
    from tensorflow.python.ops import gen_array_ops, gen_image_ops, gen_math_ops, gen_nn_ops

    modules = (gen_array_ops, gen_image_ops, gen_math_ops, gen_nn_ops)
    return next(getattr(m, name) for m in modules if hasattr(m, name))(*operands, **attrs)


def binary(tf, name, a, b, **attrs):
    (a, *ends_a), (b, *ends_b) = measured(tf, a), measured(tf, b)
    return raw(tf, name, a, b, *ends_a, *ends_b, **attrs)


def conv(tf, x, padding="SAME", stride=1):
    weights, strides = floats(3, 3, 3, 4), [1, stride, stride, 1]
    return binary(tf, "quantized_conv2d", x, weights, strides=strides, padding=padding)


def round_trip(name, low, high, dtype, mode, round_mode="HALF_AWAY_FROM_ZERO", **attrs):
    attrs |= OWN_KERNEL if mode == "MIN_FIRST" else {}

    def build(tf, x):
        codes = raw(tf, "quantize_v2", x, low, high, dtype, mode, round_mode, **attrs)
        return [*codes, raw(tf, "dequantize", *codes, mode, **attrs)]

    return Case(f"{name}-{dtype}-{mode}", build, [X], dynamic=True)


def case(name, build, *inputs, dynamic=True):
    return Case(name, build, inputs or [X], dynamic=dynamic)


def pool(name, padding):
    def build(tf, x):
        codes = raw(tf, "quantize_v2", x, 0.0, 255.0, "quint8", "MIN_FIRST", **OWN_KERNEL)
        return raw(tf, name, *codes, [1, 3, 2, 1], [1, 2, 1, 1], padding)

    return build


def resize(size, **attrs):
    def build(tf, x):
        codes, low, high = measured(tf, x)
        return raw(tf, "quantized_resize_bilinear", codes, size, low, high, **attrs)

    return build


def reshape(tf, x):
    codes, low, high = measured(tf, x)
    return raw(tf, "quantized_reshape", codes, [-1, 15], low, high)


def concat(tf, *parts):
    return raw(
        tf, "quantized_concat", 3, *map(list, zip(*(measured(tf, x) for x in parts), strict=True))
    )


CASES = [
    *(
        round_trip("plain", -1.0, 5.3, dtype, mode)
        for mode in MODES
        for dtype in ("quint8", "qint8", "qint16", "quint16")
    ),
    *(round_trip("no_width", 0.0, 0.0, "quint8", mode) for mode in MODES),
    *(round_trip("above_zero", 2.0, 5.0, "quint8", mode) for mode in MODES),
    round_trip("symmetric", -1.0, 1.0, "quint8", "MIN_FIRST"),
    round_trip("narrow", -1.0, 0.5, "qint8", "SCALED", "HALF_TO_EVEN", narrow_range=True),
    round_trip("axis", LOWS, HIGHS, "qint8", "SCALED", axis=3),
    round_trip("axis", LOWS, HIGHS, "quint8", "MIN_COMBINED", axis=3),
    case("ties", lambda tf, x: measured(tf, x), np.float32([-100, -2.5, -0.5, 0.5, 2.5, 155])),
    case("conv_sums", conv),
    case("conv_strided", lambda tf, x: conv(tf, x, "VALID", 2)),
    case("conv_requantized", lambda tf, x: narrowed(tf, conv(tf, x))),
    case("conv_requantized_signed", lambda tf, x: narrowed(tf, conv(tf, x), "qint8")),
    case("conv_dequantized", lambda tf, x: values(tf, conv(tf, x))),
    case(
        "conv_shrunk",
        lambda tf, x: raw(tf, "quantize_down_and_shrink_range", *conv(tf, x), tf.quint8),
    ),
    case(
        "relu_of_sums",
        lambda tf, x: values(tf, raw(tf, "quantized_relu", *conv(tf, x), tf.qint32)),
    ),
    case(
        "matmul",
        lambda tf, a, b: binary(tf, "quantized_mat_mul", a, b, transpose_b=True),
        floats(3, 7),
        floats(4, 7),
    ),
    case("mul", lambda tf, x, y: binary(tf, "quantized_mul", x, y), X, floats(3)),
    case("add", lambda tf, x, y: values(tf, binary(tf, "quantized_add", x, y)), X, Y),
    case("add_scalar", lambda tf, x: values(tf, binary(tf, "quantized_add", x, 1.7))),
    case(
        "bias_add",
        lambda tf, x: narrowed(
            tf, binary(tf, "quantized_bias_add", x, floats(3), out_type=tf.qint32)
        ),
    ),
    case("relu", lambda tf, x: raw(tf, "quantized_relu", *measured(tf, x))),
    case("relu6", lambda tf, x: raw(tf, "quantized_relu6", *measured(tf, x))),
    case("reshape", reshape),
    case("max_pool", pool("quantized_max_pool", "SAME"), X * 30),
    # oneDNN's kernel rounds where TensorFlow's truncates, so these averages are whole.
    case("average_pool_whole", pool("quantized_avg_pool", "SAME"), X.round() * 12),
    case("concat", concat, X, Y),
    case("concat_of_one_range", lambda tf, x: concat(tf, x, x)),
    case("resize", resize([7, 9])),
    case("resize_aligned", resize([8, 3], align_corners=True)),
    case("resize_half_pixel", resize([11, 4], half_pixel_centers=True)),
]
