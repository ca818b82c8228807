"""Scales and shifts that must stay out of a layer's weights, and some like them that need not."""

import numpy as np

from tests.support.case import Case, floats

ROWS, IMAGES = floats(5, 16, low=-5, high=5), floats(1, 4, 4, 8, low=-5, high=5)
MATRIX, BIAS, FILTER = floats(16, 8, seed=1), floats(8, seed=2), floats(2, 2, 8, 8, seed=3)
TO_WHOLE, TO_SIXTEENTHS, TINY = 1.5 * 2**23, 1.5 * 2**19, 1e-36
ONE_TINY = np.float32([TINY] + [1] * 7)


def kept(tf, y):
    """An identity that TensorFlow's own optimizer moves no constant across."""
    return tf.guarantee_const(y)


def rounded(tf, y, addend):
    return kept(tf, kept(tf, kept(tf, y) + addend) - addend)


def conv(tf, x, weights=FILTER):
    return tf.nn.conv2d(x, weights, 1, "SAME")


def rounding(name, layer, x=ROWS, addend=TO_WHOLE, then=lambda y: y):
    def build(tf, x):
        return then(rounded(tf, layer(tf, x), addend))

    return Case(name, build, [x])


def with_many_weights(tf, x):
    weights = tf.tile(MATRIX / 1000, [600, 1])
    return kept(tf, tf.tile(x, [1, 600]) * TINY) @ weights


CASES = [
    rounding("round", lambda tf, x: x @ MATRIX),
    rounding("round_to_sixteenths", lambda tf, x: x @ MATRIX, addend=TO_SIXTEENTHS),
    rounding("round_downward", lambda tf, x: x @ MATRIX, addend=-TO_WHOLE),
    rounding("round_between_biases", lambda tf, x: x @ MATRIX + BIAS, then=lambda y: y + 0.25),
    rounding("round_then_scale", lambda tf, x: x @ MATRIX * 0.3, then=lambda y: y * 0.3),
    rounding("round_convolution", conv, IMAGES),
    rounding("round_input", lambda tf, x: x),
    Case(
        "round_across_reshape",
        lambda tf, x: kept(tf, tf.reshape(x @ MATRIX + TO_SIXTEENTHS, [5, 1, 8])) - TO_SIXTEENTHS,
        [ROWS],
    ),
    Case("two_tiny_scales", lambda tf, x: kept(tf, x * TINY) / 1e5, [ROWS * 1e36]),
    Case("two_huge_scales", lambda tf, x: kept(tf, x * 1e30) * 1e10, [ROWS * 1e-30]),
    Case("tiny_scale_before", lambda tf, x: (x * TINY) @ (MATRIX / 1000), [ROWS * 1e36]),
    Case("tiny_scale_after", lambda tf, x: x @ (MATRIX / 1000) * TINY, [ROWS * 1e36]),
    Case(
        "huge_divisor", lambda tf, x: kept(tf, conv(tf, x, FILTER / 1000)) / 1e36, [IMAGES * 1e36]
    ),
    Case("tiny_weights", lambda tf, x: x @ (MATRIX * 1e-34) * 1e-5, [ROWS * 1e36]),
    Case("tiny_scale_of_many_weights", with_many_weights, [ROWS * 1e36], tolerance=2e-4),
    Case(
        "one_tiny_channel",
        lambda tf, x: tf.tanh(x @ (MATRIX / 1000) * ONE_TINY),
        [ROWS * 1e36],
    ),
    Case(
        "small_scale_folds",
        lambda tf, x: (x @ MATRIX + BIAS) * 2.0**-31,
        [ROWS],
        builtins="FULLY_CONNECTED",
    ),
    Case(
        "dead_channel_folds",
        lambda tf, x: x @ (MATRIX * ONE_TINY) * 1e-3,
        [ROWS],
        builtins="FULLY_CONNECTED",
    ),
    Case("large_bias_folds", lambda tf, x: x @ MATRIX + 2e5, [ROWS], builtins="FULLY_CONNECTED"),
]
