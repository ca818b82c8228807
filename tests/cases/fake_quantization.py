import numpy as np

from tests.support.case import Case, const, floats, op

X = floats(4, 6, 3, low=-3, high=3)
LOWS, HIGHS = np.float32([-1, -2.5, 0]), np.float32([1.1, 0.3, 2])
MARKS = "QUANTIZE DEQUANTIZE"
# Integer kernels may round a sum to the next of the output's 255 steps. Each case's result
# fills its range, since the tolerance is relative to the result.
ONE_STEP = 1.1 / 127


def fed(*values):
    return [np.array(value, np.float32) for value in values]


def rounded(tf, x, low=-4.0, high=4.1, **attrs):
    return tf.quantization.fake_quant_with_min_max_vars(x, low, high, **attrs)


def symmetric(tf, weights, **attrs):
    limit = float(np.abs(weights).max())
    return rounded(tf, weights, -limit, limit, narrow_range=True, **attrs)


def asymmetric(tf, weights):
    return rounded(tf, weights, weights.min(), weights.max(), narrow_range=True)


def per_channel(tf, weights, is_symmetric=True):
    columns = weights.reshape(-1, weights.shape[-1])
    highs = np.abs(columns).max(0) if is_symmetric else columns.max(0)
    lows = -highs if is_symmetric else columns.min(0)
    return tf.quantization.fake_quant_with_min_max_vars_per_channel(
        weights, lows, highs, narrow_range=is_symmetric
    )


def per_channel_asymmetric(tf, weights):
    return per_channel(tf, weights, is_symmetric=False)


def as_they_are(tf, weights):
    return weights


def skewed(*shape, seed=0):
    return floats(*shape, low=-0.15, high=0.4, seed=seed)


def conv(tf, x, scheme=per_channel, seed=0):
    weights = scheme(tf, skewed(3, 3, 3, 3, seed=seed))
    return tf.nn.conv2d(x, weights, 1, "SAME") + floats(3, seed=seed)


def depthwise(tf, x, scheme):
    weights = tf.reshape(scheme(tf, skewed(3, 3, 6)), [3, 3, 3, 2])
    return tf.nn.depthwise_conv2d(x, weights, [1, 1, 1, 1], "VALID") + floats(6)


def dense(tf, x, scheme):
    return tf.nn.relu(tf.reshape(x, [-1, 108]) @ scheme(tf, skewed(108, 5)) + floats(5))


def batch_norm(tf, x, gains=(0.5, -1.5, 1.1)):
    variances = floats(3, low=0.5)
    return tf.compat.v1.nn.fused_batch_norm(
        x, gains, floats(3), floats(3, seed=1), variances, is_training=False
    )[0]


def norm_folded_first(tf, x):
    """As tf.contrib.quantize does it."""
    gains = floats(3, low=0.5) * tf.math.rsqrt(floats(3, low=0.5, seed=1) + 1e-3)
    weights = rounded(tf, skewed(3, 3, 3, 3) * gains, -0.3, 0.9, narrow_range=True)
    return tf.nn.relu6(
        tf.nn.conv2d(x, weights, 1, "SAME") + (floats(3) - gains * floats(3, seed=2))
    )


def other_range(tf, x):
    return rounded(tf, conv(tf, x), -2.0, 5.0)


def network(name, function, builtins, low=-4.0, high=4.1, bits=8):
    """`function`, between fake-quantized images and a fake-quantized result."""

    def build(tf, x):
        return rounded(tf, function(tf, rounded(tf, x, -2.0, 1.9)), low, high, num_bits=bits)

    return Case(
        name,
        build,
        [floats(2, 6, 6, 3)],
        builtins=builtins and f"{MARKS} {builtins}",
        tolerance=ONE_STEP,
    )


def unmarked(name, function, scheme):
    """`function` has no range of its own, and runs in the signedness of the layer before it."""

    def twice(tf, x):
        y = function(tf, rounded(tf, conv(tf, x, scheme), -2.0, 2.05))
        return y + y

    return network(f"unmarked_{name}_{scheme.__name__}", twice, None)


UNMARKED = {
    "transpose": lambda tf, x: tf.transpose(x, [0, 3, 1, 2]),
    "slices": lambda tf, x: tf.slice(x[:, ::2, 1:], [0, 0, 0, 1], [-1, 2, -1, 2]),
    "gather": lambda tf, x: tf.gather(x, [2, 0, 2], axis=3),
    "stack": lambda tf, x: tf.stack(tf.unstack(x, 3, 3)[::-1], 1),
    "split_v": lambda tf, x: tf.split(x, [1, 2], 3)[1],
    "tile": lambda tf, x: tf.tile(tf.reverse(x, [1]), [1, 1, 2, 1]),
    "mirror": lambda tf, x: tf.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT"),
    "extremes": lambda tf, x: tf.maximum(x, tf.reduce_min(x, 3, keepdims=True)[:, ::-1]),
    "reduce_max": lambda tf, x: tf.reduce_max(x, 1),
    "nearest": lambda tf, x: tf.image.resize(x, [9, 8], "nearest"),
    "depth": lambda tf, x: tf.nn.depth_to_space(tf.nn.space_to_depth(x, 2)[..., ::-1], 2),
    "batches": lambda tf, x: tf.batch_to_space(
        tf.space_to_batch(x, [2, 2], [[1, 1], [0, 2]]), [2, 2], [[0, 1], [0, 0]]
    ),
    "clamps": lambda tf, x: tf.concat(
        [tf.nn.relu(x), tf.nn.relu6(x), tf.clip_by_value(x, -1, 1)], 1
    ),
}

CASES = [
    *(unmarked(*entry, scheme) for entry in UNMARKED.items() for scheme in (symmetric, asymmetric)),
    op("FakeQuantWithMinMaxArgs", "plain", X, min=-1.0, max=2.2, builtins=MARKS, dynamic=True),
    op("FakeQuantWithMinMaxArgs", "above_zero", X, min=0.5, max=2.0, builtins=MARKS),
    op("FakeQuantWithMinMaxArgs", "below_zero", X, min=-2.5, max=-0.5, builtins=MARKS),
    op("FakeQuantWithMinMaxArgs", "narrow", X, min=-1.0, max=1.0, narrow_range=True),
    op("FakeQuantWithMinMaxArgs", "empty", floats(0, 3)),
    *(
        op("FakeQuantWithMinMaxArgs", f"{n}_bits", X, min=-1.0, max=2.2, num_bits=n, dynamic=True)
        for n in (2, 4, 7, 12)
    ),
    op("FakeQuantWithMinMaxVars", "plain", X, -2.0, 1.0, builtins=MARKS, dynamic=True),
    op("FakeQuantWithMinMaxVars", "zero_point_tie", X, -0.5, 254.5),
    op("FakeQuantWithMinMaxVars", "untrained", X, 0.0, 0.0),
    op("FakeQuantWithMinMaxVars", "fed_range", X, *fed(-2, 1.3), dynamic=True),
    op("FakeQuantWithMinMaxVars", "fed_empty_range", X, *fed(0, 0)),
    op("FakeQuantWithMinMaxVarsPerChannel", "plain", X, const(LOWS), const(HIGHS), dynamic=True),
    op("FakeQuantWithMinMaxVarsPerChannel", "fed", X, LOWS, HIGHS * (LOWS != 0), num_bits=5),
    op("QuantizeAndDequantizeV2", "given", X, -2.0, 1.0, range_given=True, builtins=MARKS),
    op("QuantizeAndDequantizeV2", "measured", X, 0.0, 0.0, dynamic=True),
    op("QuantizeAndDequantizeV2", "all_zeros", X * 0, 0.0, 0.0),
    op("QuantizeAndDequantizeV2", "unsigned", X, 0.0, 2.0, range_given=True, signed_input=False),
    op(
        "QuantizeAndDequantizeV2",
        "half_up",
        *fed([-127, -2.5, 2.5], 0, 0),
        round_mode="HALF_UP",
        narrow_range=True,
    ),
    op("QuantizeAndDequantizeV2", "half_to_even", *fed([-127, -2.5, 2.5], 0, 0), narrow_range=True),
    op("QuantizeAndDequantizeV3", "bits", X, -1.0, 2.0, 5, dynamic=True),
    op("QuantizeAndDequantizeV3", "axis", X, const(LOWS), const(HIGHS), 8, axis=2, dynamic=True),
    op("QuantizeAndDequantizeV4", "measured_axis", X, [0.0] * 4, [0.0] * 4, axis=0),
    network("conv_per_channel", conv, "CONV_2D"),
    network("conv_symmetric", lambda tf, x: tf.nn.relu6(conv(tf, x, symmetric)), "CONV_2D", 0.0),
    network("conv_asymmetric", lambda tf, x: conv(tf, x, asymmetric), "CONV_2D"),
    network(
        "conv_per_channel_asymmetric",
        lambda tf, x: conv(tf, x, per_channel_asymmetric),
        "CONCATENATION CONV_2D",
    ),
    network(
        "conv_4_bit_weights",
        lambda tf, x: conv(tf, x, lambda tf, w: symmetric(tf, w, num_bits=4)),
        "CONV_2D",
    ),
    network("conv_4_bit_result", conv, "CONV_2D MINIMUM", bits=4),
    network("conv_float_weights", lambda tf, x: conv(tf, x, as_they_are), f"CONV_2D {MARKS}"),
    network("conv_16_bit_result", conv, None, bits=16),
    network(
        "conv_transposed",
        lambda tf, x: tf.nn.conv2d_transpose(
            x, symmetric(tf, skewed(3, 3, 2, 3)), [2, 12, 12, 2], 2
        ),
        "TRANSPOSE_CONV",
    ),
    network(
        "conv_1d",
        lambda tf, x: (
            tf.nn.conv1d(x[:, 0], per_channel(tf, skewed(3, 3, 4)), 1, "SAME") + floats(4)
        ),
        None,
        -2.5,
        2.6,
    ),
    network("norm_after_conv", lambda tf, x: batch_norm(tf, conv(tf, x)), "CONV_2D"),
    network(
        "norm_with_dead_channels",
        lambda tf, x: batch_norm(tf, conv(tf, x), gains=(1e-12, 0.0, 1.0)),
        "CONV_2D",
    ),
    network("norm_folded_first", norm_folded_first, "CONV_2D", 0.0, 6.0),
    network("depthwise", lambda tf, x: depthwise(tf, x, per_channel), "DEPTHWISE_CONV_2D"),
    network("depthwise_uint8", lambda tf, x: depthwise(tf, x, asymmetric), "DEPTHWISE_CONV_2D"),
    network(
        "depthwise_per_channel_asymmetric",
        lambda tf, x: depthwise(tf, x, per_channel_asymmetric),
        f"DEPTHWISE_CONV_2D {MARKS}",
    ),
    *(
        network(
            f"dense_{scheme.__name__}",
            lambda tf, x, scheme=scheme: dense(tf, x, scheme),
            "RESHAPE FULLY_CONNECTED" + extra,
        )
        for scheme, extra in ((symmetric, ""), (per_channel, ""), (asymmetric, " QUANTIZE"))
    ),
    network("add", lambda tf, x: tf.nn.relu(x + other_range(tf, x)), "CONV_2D ADD"),
    network("subtract", lambda tf, x: x - other_range(tf, x), "CONV_2D SUB"),
    network("multiply", lambda tf, x: x * other_range(tf, x), "CONV_2D MUL"),
    network("add_constant", lambda tf, x: x + floats(3), "ADD"),
    network("add_huge_constant", lambda tf, x: x + np.float32([500, 0.3, 0]), f"ADD {MARKS}"),
    network("scale", lambda tf, x: x * -1.7, "MUL"),
    network(
        "uint8_residual",
        lambda tf, x: conv(
            tf, rounded(tf, rounded(tf, conv(tf, x, asymmetric)) + x), asymmetric, seed=1
        ),
        None,
        -12.0,
        12.1,
    ),
    network(
        "max_pool_before_range",
        lambda tf, x: tf.nn.max_pool2d(conv(tf, x), 2, 2, "SAME"),
        "CONV_2D MAX_POOL_2D",
    ),
    network(
        "average_pool_without_range",
        lambda tf, x: conv(tf, tf.nn.avg_pool2d(x, 3, 2, "SAME")),
        "AVERAGE_POOL_2D CONV_2D",
        -2.5,
        2.6,
    ),
    network(
        "average_pool_to_finer_range",
        lambda tf, x: tf.nn.avg_pool2d(x, 3, 3, "VALID"),
        "DEPTHWISE_CONV_2D",
        -0.5,
        0.6,
    ),
    network("mean", lambda tf, x: tf.reduce_mean(x, [1, 2]), "MEAN", -0.35, 0.2),
    network(
        "concat_of_different_ranges",
        lambda tf, x: tf.concat([x, other_range(tf, x)], 3),
        "CONV_2D QUANTIZE QUANTIZE CONCATENATION",
    ),
    network(
        "concat_without_range",
        lambda tf, x: conv(tf, tf.concat([x, other_range(tf, x)], 1), seed=1),
        "CONV_2D QUANTIZE CONCATENATION CONV_2D",
        -8.0,
        8.1,
    ),
    network(
        "pad_and_split",
        lambda tf, x: conv(tf, tf.split(tf.pad(x, [[0, 0], [1, 3], [0, 0], [0, 0]]), 2, 1)[1]),
        "PAD SPLIT CONV_2D",
    ),
    network(
        "resize",
        lambda tf, x: conv(tf, tf.image.resize(x, [9, 9])),
        "RESIZE_BILINEAR CONV_2D",
    ),
    network("sigmoid", lambda tf, x: tf.sigmoid(x), "LOGISTIC QUANTIZE", 0.0, 1.0),
    network("tanh", lambda tf, x: tf.tanh(x), "TANH QUANTIZE", -1.0, 1.0),
    network("softmax", lambda tf, x: tf.nn.softmax(x), "SOFTMAX QUANTIZE", 0.0, 1.0),
    network("sigmoid_to_finer_range", lambda tf, x: tf.sigmoid(x), f"LOGISTIC {MARKS}", 0.0, 0.2),
    network("leaky_relu", lambda tf, x: tf.nn.leaky_relu(x), "LEAKY_RELU", -0.5, 2.0),
    network("batch_matmul", lambda tf, x: tf.matmul(x, x, adjoint_b=True), "BATCH_MATMUL"),
    network("hard_swish", lambda tf, x: x * tf.nn.relu6(x + 3) / 6, "HARD_SWISH", -0.4, 1.6),
    *(
        network(
            f"uint8_{name}",
            lambda tf, x, f=function: f(tf, rounded(tf, conv(tf, x, asymmetric), -1.0, 1.1), x),
            None,
            -end,
            end,
        )
        for name, end, function in (
            ("subtract", 2.5, lambda tf, y, x: y - x),
            ("multiply", 1.9, lambda tf, y, x: y * x),
            ("leaky_relu", 1.1, lambda tf, y, x: tf.nn.leaky_relu(y)),
            ("mean", 1.1, lambda tf, y, x: tf.reduce_mean(y, 1)),
            ("resize", 1.1, lambda tf, y, x: tf.image.resize(y, [9, 9])),
            (
                "conv_transposed",
                1.5,
                lambda tf, y, x: tf.nn.conv2d_transpose(
                    y, asymmetric(tf, skewed(3, 3, 2, 3)), [2, 12, 12, 2], 2
                ),
            ),
        )
    ),
    network("no_integer_kernel", lambda tf, x: tf.sin(x), f"SIN {MARKS}", -1.0, 1.1),
]
