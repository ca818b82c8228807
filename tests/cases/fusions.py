"""For each fusion, graphs where it must fire and near misses where it must not."""

import numpy as np

from tests.support.case import Case, floats

IMAGES, ROWS, SEQUENCES = floats(2, 6, 6, 4), floats(3, 4, low=-5, high=5), floats(2, 5, 4)
CHANNELS, POSITIVE = floats(4, seed=1), floats(4, low=0.5, seed=2)
MATRIX = floats(4, 4, seed=3)
ONE_AROUND = [[0, 0], [1, 1], [1, 1], [0, 0]]
ROOT_HALF, ROOT_2_OVER_PI = 0.5**0.5, (2 / np.pi) ** 0.5
CASES = []


def becomes(builtins, name, build, *inputs, **fields):
    CASES.append(Case(name, build, inputs or [IMAGES], builtins=builtins, dynamic=True, **fields))


def conv(tf, x, padding="SAME", strides=1, size=3, inputs=4, **attrs):
    return tf.nn.conv2d(x, floats(size, size, inputs, 4) / 4, strides, padding, **attrs)


def depthwise(tf, x, padding="SAME", multiplier=1):
    return tf.nn.depthwise_conv2d(x, floats(3, 3, 4, multiplier), [1] * 4, padding)


def transposed(tf, x):
    return tf.nn.conv2d_transpose(x, floats(3, 3, 4, 4), [2, 12, 12, 4], 2)


def conv_3d(tf, x):
    return tf.nn.conv3d(x, floats(2, 2, 2, 4, 4), [1] * 5, "SAME")


def transposed_3d(tf, x):
    return tf.nn.conv3d_transpose(x, floats(2, 2, 2, 4, 4), [1, 4, 6, 6, 4], 2)


def dense(tf, x):
    return tf.matmul(x, MATRIX)


def batch_norm(tf, x, layout="NHWC"):
    statistics = POSITIVE, CHANNELS, CHANNELS / 2, POSITIVE
    return tf.compat.v1.nn.fused_batch_norm(x, *statistics, 0.01, layout, is_training=False)[0]


def twice(make, use):
    """The value that `make` gives is an output too."""
    return lambda tf, x: [use(tf, y := make(tf, x)), y]


# Scales, shifts and activations join the layer next to them.
VOLUMES = floats(1, 2, 3, 3, 4)
for builtin, layer, x in [
    ("CONV_2D", conv, IMAGES),
    ("DEPTHWISE_CONV_2D", depthwise, IMAGES),
    ("TRANSPOSE_CONV", transposed, IMAGES),
    ("CONV_3D", conv_3d, VOLUMES),
    ("CONV_3D_TRANSPOSE", transposed_3d, VOLUMES),
    ("FULLY_CONNECTED", dense, ROWS),
]:

    def whole(tf, x, layer=layer):
        return tf.nn.relu6((layer(tf, x * POSITIVE) + CHANNELS) * CHANNELS - 0.5)

    becomes(builtin, f"all_into_{layer.__name__}", whole, x)

becomes("CONV_2D", "batch_norm", lambda tf, x: tf.nn.relu(batch_norm(tf, conv(tf, x))))
becomes("CONV_2D", "subtracted_from", lambda tf, x: CHANNELS - conv(tf, x))
becomes("CONV_2D", "divided", lambda tf, x: conv(tf, x) / POSITIVE)
becomes("DEPTHWISE_CONV_2D", "scale_first", lambda tf, x: depthwise(tf, x * CHANNELS, "SAME", 2))
becomes(
    "CONV_2D DIV EQUAL SELECT_V2 EQUAL SELECT_V2",
    "dividing",
    lambda tf, x: POSITIVE / (conv(tf, x) + 50),
)
becomes("CONV_2D ADD", "bias_after_relu", lambda tf, x: tf.nn.relu(conv(tf, x)) + CHANNELS)
becomes("CONV_2D MUL", "scale_after_relu6", lambda tf, x: tf.nn.relu6(conv(tf, x)) * POSITIVE)
becomes("CONV_2D ADD", "bias_on_rows", lambda tf, x: conv(tf, x) + floats(4, 1), floats(1, 4, 4, 4))
becomes("CONV_2D ADD", "bias_adds_an_axis", lambda tf, x: conv(tf, x) + floats(1, 1, 1, 1, 4))
becomes("CONV_2D ADD", "fed_bias", lambda tf, x, bias: conv(tf, x) + bias, IMAGES, CHANNELS)
becomes("CONV_2D ADD", "layer_used_twice", twice(conv, lambda tf, y: y + CHANNELS))
becomes("FULLY_CONNECTED ADD", "bias_widens", lambda tf, x: x @ floats(4, 1) + CHANNELS, ROWS)
becomes(
    "FULLY_CONNECTED BROADCAST_TO PACK REDUCE_PROD",
    "infinite_scale",
    lambda tf, x: dense(tf, x) * np.inf,
    ROWS,
)
becomes("ADD CONV_2D", "shift_first", lambda tf, x: conv(tf, x + CHANNELS))
becomes("MUL CONV_2D", "scale_on_rows_first", lambda tf, x: conv(tf, x * floats(6, 1)))
becomes("MUL CONV_2D", "scale_then_relu", lambda tf, x: conv(tf, tf.nn.relu(x * CHANNELS)))
becomes("MUL CONV_2D", "scale_used_twice", twice(lambda tf, x: x * CHANNELS, conv))
becomes("CONV_2D", "grouped", lambda tf, x: conv(tf, x, inputs=2) * CHANNELS + 1)
becomes("MUL CONV_2D", "scale_before_groups", lambda tf, x: conv(tf, x * CHANNELS, inputs=2))
becomes("DEPTHWISE_CONV_2D", "groups_of_one", lambda tf, x: conv(tf, x * CHANNELS, inputs=1))

# Clamps
becomes("ADD", "relu_into_add", lambda tf, x: tf.nn.relu(x + CHANNELS))
becomes("MAX_POOL_2D", "relu_into_pool", lambda tf, x: tf.nn.relu(tf.nn.max_pool(x, 2, 2, "SAME")))
becomes("CONV_2D", "clip_into_conv", lambda tf, x: tf.clip_by_value(conv(tf, x), -1, 1))
becomes("CONV_2D RELU", "relu_of_shared", twice(conv, lambda tf, y: tf.nn.relu(y)))
becomes(
    "CONV_2D RELU", "two_clamps", lambda tf, x: tf.nn.relu(tf.clip_by_value(conv(tf, x), -1, 1))
)
becomes("RELU", "maximum_0", lambda tf, x: tf.maximum(0.0, x))
becomes("RELU6", "clip_0_6", lambda tf, x: tf.minimum(tf.nn.relu(x), 6), ROWS * 2)
becomes("MAXIMUM MINIMUM", "clip_0_5", lambda tf, x: tf.clip_by_value(x, 0.5, 5), ROWS * 2)
becomes("MAXIMUM MINIMUM", "crossed_bounds", lambda tf, x: tf.minimum(tf.maximum(x, 1), -1))
becomes("MAXIMUM", "zeros_widen", lambda tf, x: tf.maximum(x, np.zeros((2, 3, 4), "f")), ROWS)


# Padding
def padded(amounts, value=0, **attrs):
    return lambda tf, x: conv(tf, tf.pad(x, amounts, constant_values=value), "VALID", **attrs)


def padded_depthwise(amounts):
    return lambda tf, x: depthwise(tf, tf.pad(x, amounts), "VALID")


AT_END, ODD = [[0, 0], [0, 1], [0, 1], [0, 0]], floats(2, 7, 7, 4)
becomes("CONV_2D", "pad_as_same", padded(ONE_AROUND))
becomes("CONV_2D", "pad_at_end_strided", padded(AT_END, strides=2))
becomes("CONV_2D", "pad_around_odd_strided", padded(ONE_AROUND, strides=2), ODD)
becomes("CONV_2D", "pad_even_window", padded(AT_END, size=2))
becomes("CONV_2D", "pad_dilated", padded(np.multiply(ONE_AROUND, 2), dilations=2))
becomes("CONV_2D", "pad_any_size", padded(ONE_AROUND), shapes=[[2, None, None, 4]])
becomes("DEPTHWISE_CONV_2D", "pad_dw", padded_depthwise(ONE_AROUND))
becomes("PAD CONV_2D", "pad_around_even_strided", padded(ONE_AROUND, strides=2))
becomes("PAD CONV_2D", "pad_at_start", padded(np.flip(AT_END, 1), size=2))
becomes("PAD CONV_2D", "pad_too_little", padded(AT_END))
becomes("PAD DEPTHWISE_CONV_2D", "pad_batch", padded_depthwise([[1, 0], *ONE_AROUND[1:]]))
becomes(
    "PAD DEPTHWISE_CONV_2D",
    "pad_channels",
    padded_depthwise([*ONE_AROUND[:3], [0, 1]]),
    IMAGES[..., :3],
)
becomes("PAD CONV_2D", "pad_unknown_parity", padded(AT_END, strides=2), shapes=[[2, None, None, 4]])
becomes("PADV2 CONV_2D", "pad_with_ones", padded(ONE_AROUND, 1))
becomes("PAD CONV_2D", "pad_then_same", lambda tf, x: conv(tf, tf.pad(x, ONE_AROUND)))
becomes(
    "PAD MAX_POOL_2D",
    "pad_before_pool",
    lambda tf, x: tf.nn.max_pool(tf.pad(x, ONE_AROUND), 3, 1, "VALID"),
    IMAGES - 3,
)


# Dilated convolutions
def in_blocks(inside, back=(2, 2), crops=((0, 0), (0, 0))):
    def build(tf, x):
        return tf.batch_to_space(
            inside(tf, tf.space_to_batch(x, [2, 2], [[2, 2]] * 2)), back, crops
        )

    return build


def valid(tf, x):
    return conv(tf, x, "VALID")


def atrous_1d(tf, x):
    return tf.nn.relu(tf.nn.convolution(x, floats(3, 4, 4), padding="SAME", dilations=2) + CHANNELS)


BLOCKS = "SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND"
becomes("CONV_2D", "dilated", in_blocks(valid))
becomes("DEPTHWISE_CONV_2D", "dilated_dw", in_blocks(lambda tf, x: depthwise(tf, x, "VALID")))
becomes("PAD CONV_2D", "dilated_cropped", in_blocks(valid, crops=[[1, 0], [0, 2]]))
becomes("RESHAPE CONV_2D RESHAPE", "dilated_1d", atrous_1d, SEQUENCES)
becomes(BLOCKS, "blocks_same_padding", in_blocks(conv))
becomes(BLOCKS, "blocks_strided", in_blocks(lambda tf, x: conv(tf, x, "VALID", 2)))
becomes(BLOCKS, "blocks_differ", in_blocks(valid, back=[4, 1]))
becomes(BLOCKS, "blocks_cropped_deep", in_blocks(valid, crops=[[3, 0], [0, 0]]))
becomes(
    f"{BLOCKS} MUL MUL LOGISTIC",
    "blocks_sigmoid",
    in_blocks(lambda tf, x: valid(tf, tf.sigmoid(x))),
)


# Formulas
def tanh_gelu(tf, x, cubic=0.044715):
    return 0.5 * x * (1 + tf.tanh(ROOT_2_OVER_PI * (x + cubic * x * x * x)))


for name, formula in {
    "erf": lambda tf, x: 0.5 * x * (1 + tf.math.erf(x / 2**0.5)),
    "erf_gate": lambda tf, x: x * (0.5 + 0.5 * tf.math.erf(x * ROOT_HALF)),
    "erf_halved_last": lambda tf, x: (tf.math.erf(x * ROOT_HALF) + 1) * x / 2,
    "erfc": lambda tf, x: 0.5 * x * tf.math.erfc(-x * ROOT_HALF),
    "tanh": tanh_gelu,
    "tanh_pow": lambda tf, x: tf.nn.gelu(x, approximate=True),
}.items():
    becomes("GELU", f"gelu_{name}", formula, ROWS)
becomes("GELU MUL", "gelu_doubled", lambda tf, x: x * tf.math.erfc(-x * ROOT_HALF), ROWS)
becomes("MUL " * 6 + "ADD ADD TANH", "gelu_other_cubic", lambda tf, x: tanh_gelu(tf, x, 0.05), ROWS)
becomes(None, "gelu_other_scale", lambda tf, x: 0.5 * x * (1 + tf.math.erf(x)), ROWS)
becomes(None, "gelu_other_sign", lambda tf, x: 0.5 * x * tf.math.erfc(x * ROOT_HALF), ROWS)
becomes(None, "gelu_other_gate", lambda tf, x, y: x * tf.math.erfc(-y * ROOT_HALF), ROWS, -ROWS)

for name, formula in {
    "divided_last": lambda tf, x: x * tf.nn.relu6(x + 3) / 6,
    "gate_scaled": lambda tf, x: x * (tf.nn.relu6(x + 3) * (1 / 6)),
    "input_scaled": lambda tf, x: tf.nn.relu6(3 + x) * (x / 6),
    "hard_sigmoid": lambda tf, x: x * tf.clip_by_value(x / 6 + 0.5, 0, 1),
}.items():
    becomes("HARD_SWISH", f"hard_swish_{name}", formula, ROWS)
becomes("ADD MUL", "hard_swish_other_shift", lambda tf, x: x * tf.nn.relu6(x + 2), ROWS)
becomes("ADD MUL", "hard_swish_no_top", lambda tf, x: x * tf.nn.relu(x + 3), ROWS)
becomes("ADD MUL", "hard_swish_other_gate", lambda tf, x, y: x * tf.nn.relu6(y + 3), ROWS, -ROWS)

for name, formula in {
    "keras": lambda tf, x, slope: tf.nn.relu(x) + -slope * tf.nn.relu(-x),
    "difference": lambda tf, x, slope: tf.nn.relu(x) - slope * tf.nn.relu(-x),
    "extremes": lambda tf, x, slope: tf.maximum(0.0, x) + slope * tf.minimum(0.0, x),
    "abs": lambda tf, x, slope: tf.nn.relu(x) + slope * (x - tf.abs(x)) * 0.5,
    "maximum": lambda tf, x, slope: tf.maximum(slope * x, x),
    "where": lambda tf, x, slope: tf.where(x < 0, x * slope, x),
}.items():
    becomes("PRELU", f"prelu_{name}", lambda tf, x, f=formula: f(tf, x, CHANNELS / 2))
    becomes("LEAKY_RELU", f"leaky_{name}", lambda tf, x, f=formula: f(tf, x, 0.1))
becomes("PRELU", "prelu_by_pixel", lambda tf, x: tf.maximum(x, x * (floats(1, 6, 6, 4) / 2)))
becomes(
    "MUL MAXIMUM", "slope_over_one", lambda tf, x: tf.maximum(x, x * np.float32([0.5, 1, 1.5, 0.1]))
)
becomes("MUL MAXIMUM", "slope_widens", lambda tf, x: tf.maximum(x, x * (floats(2, 1, 4) / 2)), ROWS)
becomes("MUL MAXIMUM", "slope_of_another", lambda tf, x, y: tf.maximum(x, y * 0.1), ROWS, -ROWS)
becomes("GREATER MUL SELECT_V2", "bend_off_zero", lambda tf, x: tf.where(x > 1, x, x * 0.1))


# Reshapes
def flat_dense(shape, rows=(-1, 4), weights=MATRIX):
    return lambda tf, x: tf.reshape(tf.reshape(x, rows) @ weights, shape)


def heads(bias):
    return lambda tf, x: tf.einsum("btc,chd->bthd", x, floats(4, 5, 2)) + bias


def conv_1d(tf, x):
    return tf.nn.conv1d(x, floats(3, 4, 4), 1, "SAME")


DENSE_1D, CONV_1D = "RESHAPE FULLY_CONNECTED", "RESHAPE CONV_2D RESHAPE"
becomes("FULLY_CONNECTED", "dense_keeps_axes", flat_dense([2, 5, 4]), SEQUENCES)
becomes(DENSE_1D, "dense_other_axes", flat_dense([5, 2, 4]), SEQUENCES)
becomes(DENSE_1D, "dense_other_rows", flat_dense([2, 2, 3], [4, 10], floats(10, 3)), SEQUENCES)
becomes(f"{DENSE_1D} RESHAPE", "dense_outputs_split", flat_dense([10, 2, 2]), SEQUENCES)
becomes(f"{DENSE_1D} RESHAPE", "dense_outputs_joined", flat_dense([2, 20]), SEQUENCES)
becomes("FULLY_CONNECTED RESHAPE", "bias_of_heads", heads(floats(5, 2)), SEQUENCES)
becomes("FULLY_CONNECTED RESHAPE", "bias_for_each_head", heads(floats(5, 1)), SEQUENCES)
becomes("FULLY_CONNECTED RESHAPE ADD", "bias_for_each_step", heads(floats(5, 1, 1)), SEQUENCES)
becomes(
    "FULLY_CONNECTED RESHAPE ADD",
    "bias_widens_reshaped",
    lambda tf, x: (x @ floats(4, 1))[:, None] + CHANNELS,
    ROWS,
)
becomes(CONV_1D, "bias_1d", lambda tf, x: tf.nn.relu(conv_1d(tf, x) + CHANNELS), SEQUENCES)
becomes(
    f"{CONV_1D} ADD", "bias_1d_on_steps", lambda tf, x: conv_1d(tf, x) + floats(5, 1), SEQUENCES
)
becomes(
    f"{CONV_1D} RELU", "relu_1d_of_shared", twice(conv_1d, lambda tf, y: tf.nn.relu(y)), SEQUENCES
)
becomes(f"{CONV_1D} CONV_2D", "two_1d", lambda tf, x: conv_1d(tf, conv_1d(tf, x)), SEQUENCES)


# Transposes
def between_nchw(middle, inputs=4):
    def build(tf, x, *others):
        y = middle(tf, conv(tf, x, data_format="NCHW"), *others)
        return conv(tf, y, inputs=inputs, data_format="NCHW")

    return build


def excited(tf, x):
    gate = tf.sigmoid(dense(tf, tf.reduce_mean(x, [2, 3])))
    return x * gate[:, :, None, None]


NCHW, PLANES = "TRANSPOSE CONV_2D CONV_2D TRANSPOSE", floats(2, 4, 5, 6)
for name, more, middle in [
    ("batch_norm", "", lambda tf, x: tf.nn.relu(batch_norm(tf, x, "NCHW"))),
    ("residual", "CONV_2D ADD", lambda tf, x: x + conv(tf, x, data_format="NCHW")),
    ("columns", "MUL", lambda tf, x: x * floats(6)),
    ("gelu", "GELU", lambda tf, x: tf.nn.gelu(x)),
    ("pad", "PAD", lambda tf, x: tf.pad(x, [[0, 0], [0, 0], [1, 0], [2, 3]])),
    ("excited", "MEAN FULLY_CONNECTED LOGISTIC RESHAPE MUL", excited),
    ("softmax", "TRANSPOSE SOFTMAX TRANSPOSE", lambda tf, x: tf.nn.softmax(x)),
]:
    becomes(f"{NCHW} {more}", f"nchw_{name}", between_nchw(middle), PLANES)
becomes(
    f"{NCHW} TANH CONCATENATION",
    "nchw_concat",
    between_nchw(lambda tf, x: tf.concat([x, tf.tanh(x)], 1), inputs=8),
    PLANES,
)
becomes(
    "TRANSPOSE TRANSPOSE ADD",
    "transposes_differ",
    lambda tf, x: tf.transpose(x, [0, 2, 1]) + tf.transpose(x, [1, 0, 2]),
    floats(3, 3, 3),
)


def two_ncw(tf, x):
    for _ in range(2):
        x = tf.nn.conv1d(x, floats(3, 4, 4), 1, "SAME", data_format="NCW")
        x = tf.nn.relu(x + CHANNELS[:, None])
    return x


becomes(f"{NCHW} RESHAPE RESHAPE", "ncw", two_ncw, floats(2, 4, 7))
