"""For each rewrite that only makes a model faster, graphs where it must fire and near misses."""

import numpy as np

from tests.cases.fusions import conv, dense, twice
from tests.support.case import Case, floats

IMAGES, WIDE, SEQUENCES = floats(2, 6, 6, 4), floats(2, 6, 5, 8), floats(2, 5, 4)
SCALE, SHIFT = floats(8, seed=1), floats(8, seed=2)
DEPTHWISE = "DEPTHWISE_CONV_2D "
CASES = []


def becomes(builtins, name, build, *inputs, **fields):
    CASES.append(Case(name, build, inputs, builtins=builtins, **fields))


# Slices move ahead of layers. Two operands show it, since each needs a slice of its own.
def residual(tf, x):
    return tf.tanh(x) + dense(tf, x * x)


def normalized(tf, x):
    centered = x - tf.reduce_mean(x, -1, keepdims=True)
    return centered * tf.math.rsqrt(tf.reduce_mean(centered**2, -1, keepdims=True) + 1e-3)


def attention(tf, q, k):
    weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) + floats(5, 5))
    return tf.reshape(tf.transpose(weights @ k, [0, 2, 1, 3]), [-1, 5, 8])


RESIDUAL, HEADS = "TANH MUL FULLY_CONNECTED ADD SLICE", floats(2, 2, 5, 4)
becomes(f"{RESIDUAL} SLICE RESHAPE", "last_step", lambda tf, x: residual(tf, x)[:, -1], SEQUENCES)
becomes(f"{RESIDUAL} SLICE", "middle_steps", lambda tf, x: residual(tf, x)[:, 1:3], SEQUENCES)
becomes(f"{RESIDUAL} SLICE", "two_axes", lambda tf, x: residual(tf, x)[1:, 1:3], SEQUENCES)
becomes(RESIDUAL, "most_steps", lambda tf, x: residual(tf, x)[:, 1:], SEQUENCES)
becomes(RESIDUAL, "some_channels", lambda tf, x: residual(tf, x)[..., :1], SEQUENCES)
becomes(RESIDUAL, "whole_read_too", twice(residual, lambda tf, y: y[:, :1]), SEQUENCES)
becomes(
    f"{RESIDUAL} SLICE",
    "parts_differ",
    lambda tf, x: [(y := residual(tf, x))[:, :1], y[:, 4:]],
    SEQUENCES,
)
becomes("TANH ADD SLICE", "no_layer", lambda tf, x: (tf.tanh(x) + x)[:, :1], SEQUENCES)
becomes(None, "past_norm", lambda tf, x: normalized(tf, residual(tf, x))[:, -1], SEQUENCES)
becomes(None, "past_attention", lambda tf, q, k: attention(tf, q, k)[:, 3], HEADS, -HEADS)
becomes(
    f"{RESIDUAL} MEAN SUB",
    "mean_over_steps",
    lambda tf, x: ((y := residual(tf, x)) - tf.reduce_mean(y, 1, True))[:, :1],
    SEQUENCES,
)
becomes(
    f"{RESIDUAL} RESHAPE",
    "reshape_mixes_steps",
    lambda tf, x: tf.reshape(residual(tf, x), [5, 2, 4])[:1],
    SEQUENCES,
)


# Strides move ahead of convolutions.
def block(padding="SAME", **attrs):
    def build(tf, x):
        y = conv(tf, tf.nn.relu(conv(tf, x, padding, **attrs)), size=1)
        return tf.nn.relu(y + x) if padding == "SAME" else y

    return build


def shrunk(before, size=1):
    return lambda tf, x: conv(tf, before(tf, x), strides=2, size=size)


BLOCK = "CONV_2D CONV_2D CONV_2D"
becomes(f"{BLOCK} ADD {DEPTHWISE} PAD", "strided_even", shrunk(block()), IMAGES)
becomes(f"{BLOCK} ADD {DEPTHWISE}", "strided_odd", shrunk(block()), floats(1, 5, 7, 4))
becomes(BLOCK, "strided_valid", shrunk(block("VALID")), IMAGES)
becomes(f"{BLOCK} ADD", "strided_wide_window", shrunk(block(), size=3), IMAGES)
becomes(f"{BLOCK} ADD {DEPTHWISE}", "strided_dilated", shrunk(block(dilations=2)), IMAGES)
becomes("CONV_2D TANH", "strided_no_layer", shrunk(lambda tf, x: tf.tanh(x)), IMAGES)
becomes(
    "CONV_2D CONV_2D ADD STRIDED_SLICE PAD",
    "strided_by_column",
    lambda tf, x, y: conv(tf, conv(tf, x) + y, strides=2, size=1),
    IMAGES,
    floats(6, 4),
)


# Large depthwise windows
def large(height, width, padding="SAME", stride=1, dilation=1, channels=8, multiplier=1):
    weights, steps = floats(height, width, channels, multiplier) / 4, [1, dilation, dilation, 1]

    def build(tf, x):
        strides = [1, stride, stride, 1]
        y = tf.nn.depthwise_conv2d_native(x, weights, strides, padding, dilations=steps)
        return tf.nn.relu(y + floats(channels * multiplier))

    return lambda tf, x: build(tf.compat.v1, x)


THREE_PIECES = DEPTHWISE * 3 + "ADD ADD "
becomes(THREE_PIECES + "SLICE " * 2 + "PAD " * 3, "window_7", large(7, 7), WIDE)
becomes(THREE_PIECES + "SLICE " * 3, "window_valid", large(7, 7, "VALID"), floats(1, 8, 9, 8))
becomes(None, "window_strided", large(9, 9, stride=2), floats(1, 9, 8, 8))
becomes(None, "window_dilated", large(6, 5, dilation=2), floats(1, 9, 8, 8))
becomes(None, "window_long", large(1, 31), floats(1, 1, 20, 8))
becomes(f"{DEPTHWISE} PAD", "window_over_one_pixel", large(7, 7), floats(2, 1, 1, 8))
becomes(DEPTHWISE, "window_5", large(5, 5), WIDE)
becomes(DEPTHWISE, "window_multiplied", large(7, 7, multiplier=2), WIDE)
becomes(DEPTHWISE, "window_few_channels", large(7, 7, channels=4), IMAGES)


# Depthwise convolutions of many channels. The numbers repeat, to keep the recordings small.
def deep(size=5, channels=272, stride=1, multiplier=1):
    weights = np.resize(floats(37) / 4, (size, size, channels, multiplier))
    bias = np.resize(floats(7), channels * multiplier)

    def build(tf, x):
        x = tf.tile(x, [1, 1, 1, channels // 8]) + np.resize(floats(11), channels)
        y = tf.nn.depthwise_conv2d(tf.tanh(x), weights, [1, stride, stride, 1], "SAME")
        return tf.reduce_mean(tf.nn.relu(y + bias), [0, 1, 2])

    return build


AROUND, PIECE = "TILE ADD TANH MEAN ", f"SLICE {DEPTHWISE}"
becomes(AROUND + PIECE * 2 + "CONCATENATION", "channels_272", deep(), WIDE)
becomes(AROUND + PIECE * 6 + "CONCATENATION " * 2, "channels_1000", deep(4, 1000), WIDE)
becomes(None, "channels_and_window", deep(7), WIDE)
becomes(None, "channels_strided", deep(stride=2), floats(1, 10, 9, 8))
becomes(None, "channels_of_any_batch", deep(), WIDE, shapes=[(None, 6, 5, 8)])
becomes(AROUND + DEPTHWISE, "channels_256", deep(channels=256), WIDE)
becomes(AROUND + DEPTHWISE, "channels_small_window", deep(3), WIDE)
becomes(AROUND + DEPTHWISE, "channels_few_pixels", deep(stride=2), WIDE)
becomes(AROUND + DEPTHWISE, "channels_multiplied", deep(4, 136, multiplier=2), WIDE)


# Attention. test_speedups.py lowers the number of scores from which it is split.
def heads(adjust=lambda tf, scores: scores, also=lambda tf, scores: []):
    def build(tf, q, k):
        scores = tf.matmul(q, k[:, :1], transpose_b=True)
        return [tf.nn.softmax(adjust(tf, scores)) @ k, *also(tf, scores)]

    return build


def biased(tf, scores):
    return floats(5, 1, 1) * scores + floats(4)


QUERIES, KEYS = floats(2, 5, 3, 2), floats(2, 5, 4, 2)
becomes("SLICE BATCH_MATMUL SOFTMAX BATCH_MATMUL", "heads", heads(), QUERIES, KEYS)
becomes(
    None, "heads_biased", heads(biased), QUERIES, KEYS, shapes=[(None, 5, 3, 2), (None, 5, 4, 2)]
)
becomes(None, "heads_scores_read", heads(also=lambda tf, y: [-y]), QUERIES, KEYS)
becomes(None, "heads_mixed", heads(lambda tf, y: y - tf.reduce_mean(y, 1, True)), QUERIES, KEYS)


def one_head(transposed=False):
    def build(tf, q, k):
        scores = tf.matmul(q, k, transpose_a=True) + floats(5, 5)
        return tf.matmul(tf.nn.softmax(scores), tf.tanh(k), transposed, True)

    return build


COLUMNS = floats(2, 1, 3, 5), floats(2, 1, 3, 5, seed=1)
becomes(None, "one_head", one_head(), *COLUMNS)
becomes(None, "one_head_transposed", one_head(transposed=True), *COLUMNS)


# Layer norms
def layer_norm(axes=(-1,), reuses=True, mean_of=lambda x: x, clamp=lambda tf, y: y):
    def build(tf, x):
        mean = tf.reduce_mean(mean_of(x), axes, keepdims=True)
        squares = tf.square(x - mean) if reuses else tf.math.squared_difference(x, mean)
        scale = tf.math.rsqrt(tf.reduce_mean(squares, axes, keepdims=True) + 1e-3) * SCALE
        return tf.nn.relu(x * scale + clamp(tf, SHIFT - mean * scale))

    return build


CENTERED = "MEAN SUB MEAN ADD RSQRT MUL MUL ADD "
UNCENTERED = CENTERED + "SQUARE MUL SUB "
becomes(CENTERED + "SQUARE", "layer_norm", layer_norm(), WIDE, shapes=[(None, None, 5, 8)])
becomes(CENTERED + "SQUARED_DIFFERENCE", "layer_norm_anew", layer_norm(reuses=False), WIDE)
becomes(UNCENTERED, "instance_norm", layer_norm(axes=(1, 2)), WIDE)
becomes(UNCENTERED + "ABS", "layer_norm_other_mean", layer_norm(mean_of=abs), WIDE)
becomes(UNCENTERED, "layer_norm_clamped", layer_norm(clamp=lambda tf, y: tf.nn.relu(y)), WIDE)


# Colours
def standardized(copies):
    def build(tf, x):
        x = tf.tile(x, [1, copies, copies, 1])
        return (tf.tanh(x - floats(3)) / (floats(3, seed=1) + 4))[:, -1]

    return build


COLOURED = "TILE SUB TANH DIV SLICE RESHAPE"
becomes(COLOURED, "colours", standardized(16), floats(2, 4, 5, 3))
becomes(COLOURED, "colours_small_image", standardized(2), floats(2, 4, 5, 3))

# A scale and a shift
becomes(DEPTHWISE, "norm", lambda tf, x: tf.nn.relu(x * SCALE + SHIFT), WIDE, dynamic=True)
becomes("MUL ADD", "norm_clamped_between", lambda tf, x: tf.nn.relu(x * SCALE) + SHIFT, WIDE)
becomes("MUL ADD", "norm_of_columns", lambda tf, x: x * SCALE + floats(5, 1), WIDE)
becomes("MUL ADD", "norm_of_rows", lambda tf, x: x * SCALE + SHIFT, floats(3, 8))
becomes("MUL ADD", "norm_shared", twice(lambda tf, x: x * SCALE, lambda tf, y: y + SHIFT), WIDE)


# Pooling. Only the results tell the two orders apart; test_speedups.py looks at the order.
def pooled(activation=lambda tf, y: y, size=1, pool="avg_pool2d"):
    def build(tf, x):
        y = activation(tf, tf.nn.conv2d(x, floats(size, size, 8, 9), 1, "SAME") + floats(9))
        return tf.nn.relu(getattr(tf.nn, pool)(y, 3, 2, "SAME"))

    return build


POOLED = "CONV_2D AVERAGE_POOL_2D"
becomes(POOLED, "pool_first", pooled(), WIDE)
becomes(POOLED, "pool_after_clamp", pooled(lambda tf, y: tf.nn.relu6(y)), WIDE)
becomes(POOLED, "pool_after_window", pooled(size=3), WIDE)
becomes("CONV_2D MAX_POOL_2D", "pool_of_largest", pooled(pool="max_pool2d"), WIDE)

# Softmax
ROWS = floats(3, 4)
becomes("SOFTMAX", "shifted", lambda tf, x: tf.nn.softmax(x + 1e-3), ROWS, dynamic=True)
becomes("ADD SOFTMAX", "shifted_far", lambda tf, x: tf.nn.softmax(x + -1e9), ROWS)
becomes("ADD SOFTMAX", "shifted_unevenly", lambda tf, x: tf.nn.softmax(x + floats(4) / 4), ROWS)
becomes("ADD SOFTMAX", "shift_clamped", lambda tf, x: tf.nn.softmax(tf.nn.relu(x + 0.5)), ROWS)
becomes(
    "ADD SOFTMAX", "shift_widens", lambda tf, x: tf.nn.softmax(x + np.ones((2, 1, 1), "f")), ROWS
)


# Repeated rows
LONG, TABLE = np.zeros((1, 65, 64), "f"), np.tile(floats(64), (65, 1))


def sampled(combine):
    return lambda tf, x: tf.reduce_sum(combine(x), 1)


becomes("ADD SUM", "rows_repeat", sampled(lambda x: x + TABLE), LONG)
becomes("ADD SUM", "last_row_differs", sampled(lambda x: x + (TABLE + np.eye(65, 64, -64))), LONG)
becomes("ADD SUM", "rows_widen", sampled(lambda x: x + TABLE), LONG[:, :1])


# Loops
def recurrent(stride=1, sequence=lambda tf, x, state: x):
    def build(tf, x):
        def body(time, state):
            inputs = tf.gather(sequence(tf, x, state), time) @ floats(4, 3)
            return time + stride, tf.tanh(inputs + state @ floats(3, 3))

        start = [0, tf.zeros([tf.shape(x)[1], 3])]
        return tf.while_loop(lambda time, _: time < tf.shape(x)[0], body, start)[1]

    return build


def changing(tf, x, state):
    return x + tf.reduce_mean(state)


STEPS = floats(5, 2, 4)
becomes(None, "steps_at_once", recurrent(), STEPS, dynamic=True)
becomes(None, "steps_skipped", recurrent(stride=2), STEPS)
becomes(None, "steps_change", recurrent(sequence=changing), STEPS)
