"""Convolutions and gathers whose layouts are attributes."""

import numpy as np

from tests.support.case import Case, const, floats, ints, op


def compiled(tf, function, *inputs):
    """XLA's own ops run only under XLA."""
    return tf.function(function, jit_compile=True, autograph=False)(*inputs)


def xla_conv(name, x, weights, layouts, strides, padding, spacing, dilations, groups=1, **fields):
    """Each layout has the letters N and C, or I and O, and a digit for each spatial axis."""

    def build(tf, images):
        from tensorflow.compiler.tf2xla.python import xla
        from tensorflow.compiler.xla import xla_data_pb2

        def spatial(layout):
            return [layout.index(digit) for digit in sorted(filter(str.isdigit, layout))]

        given, kernel, result = layouts.split()
        numbers = xla_data_pb2.ConvolutionDimensionNumbers(
            input_batch_dimension=given.index("N"),
            input_feature_dimension=given.index("C"),
            input_spatial_dimensions=spatial(given),
            kernel_input_feature_dimension=kernel.index("I"),
            kernel_output_feature_dimension=kernel.index("O"),
            kernel_spatial_dimensions=spatial(kernel),
            output_batch_dimension=result.index("N"),
            output_feature_dimension=result.index("C"),
            output_spatial_dimensions=spatial(result),
        )
        settings = strides, padding, spacing, dilations, numbers, groups
        return compiled(
            tf, lambda y: xla.conv(y, tf.constant(weights), *settings, use_v2=True), images
        )

    return Case(f"XlaConvV2-{name}", build, [x], **fields)


def xla_gather(name, x, starts, sizes, **numbers):
    def build(tf, *inputs):
        from tensorflow.compiler.tf2xla.python import xla
        from tensorflow.compiler.xla import xla_data_pb2

        dimensions = xla_data_pb2.GatherDimensionNumbers(**numbers)
        return compiled(tf, lambda a, b: xla.gather(a, b, dimensions, sizes), *inputs)

    return Case(
        f"XlaGather-{name}", build, [x, starts], dynamic=starts.ndim == numbers["index_vector_dim"]
    )


NONE, ONES = [[0, 0], [0, 0]], [1, 1]
CASES = [
    op(
        "Conv",
        "image",
        floats(1, 5, 6, 2),
        const(floats(2, 3, 2, 4)),
        strides=[1, 1, 2, 1],
        padding="VALID",
        builtins="CONV_2D",
    ),
    op(
        "Conv",
        "two_batch_axes",
        floats(2, 3, 5, 5, 2),
        const(floats(2, 2, 2, 3)),
        strides=[1] * 4,
        padding="SAME",
        batch_dims=2,
    ),
    op(
        "Conv",
        "volume",
        floats(1, 3, 4, 4, 2),
        const(floats(2, 2, 2, 2, 3)),
        strides=[1] * 5,
        padding="VALID",
    ),
    op(
        "Conv",
        "explicit",
        floats(1, 5, 5, 2),
        const(floats(2, 2, 2, 3)),
        strides=[1] * 4,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 2, 1, 0, 3, 0, 0],
        dilations=[1, 2, 1, 1],
    ),
    xla_conv(
        "plain",
        floats(2, 5, 6, 3),
        floats(2, 3, 3, 4),
        "N01C 01IO N01C",
        [2, 1],
        NONE,
        ONES,
        ONES,
        builtins="CONV_2D",
    ),
    xla_conv(
        "layouts",
        floats(3, 2, 5, 6),
        floats(4, 3, 3, 2),
        "CN01 OI10 1NC0",
        ONES,
        [[1, 2], [0, 1]],
        ONES,
        [2, 1],
    ),
    xla_conv(
        "transposed",
        floats(1, 3, 4, 2),
        floats(3, 3, 2, 2),
        "N01C 01IO N01C",
        ONES,
        [[2, 0], [1, 2]],
        [2, 3],
        ONES,
    ),
    xla_conv(
        "cropped",
        floats(2, 9, 4),
        floats(2, 2, 6),
        "N0C 0IO NC0",
        [2],
        [[-1, -2]],
        [1],
        [1],
        groups=2,
    ),
    xla_gather(
        "rows",
        floats(5, 3),
        ints(2, 4, low=-2, high=8),
        [1, 3],
        offset_dims=[2],
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=2,
    ),
    xla_gather(
        "windows",
        floats(5, 4, 6),
        ints(2, 3, low=-1, high=6),
        [2, 3, 4],
        offset_dims=[0, 2, 3],
        start_index_map=[2, 0],
        index_vector_dim=0,
    ),
    xla_gather(
        "one_element",
        ints(3, 4),
        np.int32([2, 1]),
        [1, 1],
        collapsed_slice_dims=[0, 1],
        start_index_map=[0, 1],
        index_vector_dim=0,
    ),
]
