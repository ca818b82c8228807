import numpy as np

from tests.support.case import Case, floats


def cut_filter(name, size, padding, strides=1, dilations=1):
    def build(tf, x, weights, size):
        y = tf.raw_ops.DepthwiseConv2dNative(
            input=x,
            filter=weights[: size[0], : size[1]],
            strides=[1, strides, strides, 1],
            dilations=[1, dilations, dilations, 1],
            padding=padding,
        )
        return tf.nn.relu(y * 2 + 1)

    return Case(name, build, [floats(2, 7, 8, 3), floats(9, 9, 3, 2), np.int32(size)])


CASES = [
    cut_filter("same", (3, 5), "SAME"),
    cut_filter("even", (2, 4), "SAME", strides=2),
    cut_filter("wider_than_image", (9, 9), "SAME"),
    cut_filter("valid", (3, 2), "VALID"),
    cut_filter("dilated", (3, 2), "SAME", dilations=2),
]
