"""The ops on codes that have a scale and a zero point."""

import numpy as np

from tests.support.case import Case, floats, ints

BYTE, WORD = (-128, 127), (-(2**31), 2**31 - 1)
SCALES, ZEROS = [0.011, 0.02, 0.3], [3, -5, 0]


def side(name, ends, axis=-1):
    values = {"min_val": ends[0], "max_val": ends[1], "axis": axis}
    return {f"{name}quantization_{key}": value for key, value in values.items()}


def quantized(tf, x, scale=0.015, zero=-7, ends=BYTE, axis=-1):
    dtype = tf.qint8 if ends[1] < 128 else tf.qint32
    return tf.raw_ops.UniformQuantize(
        input=x, scales=scale, zero_points=zero, Tout=dtype, **side("", ends, axis)
    )


def dequantized(tf, x, ends):
    codes = quantized(tf, x, SCALES, ZEROS, ends, 1)
    return tf.raw_ops.UniformDequantize(
        input=codes, scales=SCALES, zero_points=ZEROS, Tout=tf.float32, **side("", ends, 1)
    )


def requantized(tf, x, scale, zero, axis):
    return tf.raw_ops.UniformRequantize(
        input=quantized(tf, x, 1e-8, 11, WORD),
        input_scales=1e-8,
        input_zero_points=11,
        output_scales=scale,
        output_zero_points=zero,
        Tout=tf.qint8,
        **side("input_", WORD) | side("output_", (-127, 127), axis),
    )


def added_and_clipped(tf, a, b):
    total = tf.raw_ops.UniformQuantizedAdd(
        lhs=quantized(tf, a, SCALES, ZEROS, WORD, 1),
        rhs=quantized(tf, b, SCALES, ZEROS, WORD, 0),
        lhs_scales=SCALES,
        lhs_zero_points=ZEROS,
        rhs_scales=SCALES,
        rhs_zero_points=ZEROS,
        output_scales=[0.022, 0.007, 0.1],
        output_zero_points=[1, 2, 3],
        **side("lhs_", WORD, 1) | side("rhs_", WORD, 0) | side("output_", WORD, 1),
    )
    low, high = (tf.constant(np.int32(ends), tf.qint32) for ends in ([-20, -90, 0], [50, 90, 9]))
    return total, tf.raw_ops.UniformQuantizedClipByValue(
        operand=total, min=low, max=high, scales=SCALES, zero_points=ZEROS, **side("", WORD, 1)
    )


def product(kind, name, x, shape, axis, channels_last=False, **attrs):
    """`axis` is that of the weights' scales."""

    def build(tf, given):
        from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2 as pb2

        weights = ints(*shape, low=-127 if shape[0] < 99 else 90, high=128, dtype=np.int8)
        arguments = attrs | side("rhs_", BYTE, axis) | {"rhs": tf.constant(weights, tf.qint8)}
        arguments["rhs_scales"], arguments["rhs_zero_points"] = (
            (SCALES, ZEROS) if axis >= 0 else (0.02, 4)
        )
        if channels_last:
            arguments["dimension_numbers"] = pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
                input_feature_dimension=3,
                input_spatial_dimensions=[1, 2],
                kernel_input_feature_dimension=2,
                kernel_output_feature_dimension=3,
                kernel_spatial_dimensions=[0, 1],
                output_feature_dimension=3,
                output_spatial_dimensions=[1, 2],
            ).SerializeToString()
        run = getattr(tf.raw_ops, f"UniformQuantized{kind}")
        if kind.endswith("Hybrid"):
            return run(lhs=given, Tout=tf.float32, **arguments)
        return run(
            lhs=quantized(tf, given),
            lhs_scales=0.015,
            lhs_zero_points=-7,
            output_scales=3e-4,
            output_zero_points=2,
            Tout=tf.qint32,
            **arguments | side("lhs_", BYTE) | side("output_", WORD),
        )

    return Case(f"{kind}-{name}", build, [x], dynamic=kind.startswith("Dot"))


IMAGES = floats(2, 5, 6, 2)
SAME = {"padding": "SAME", "window_strides": [2, 1], "channels_last": True}
CASES = [
    Case("quantize", lambda tf, x: quantized(tf, x), [floats(4, 5)], dynamic=True),
    Case("dequantize-bytes", lambda tf, x: dequantized(tf, x, (-127, 127)), [floats(2, 3, 4)]),
    Case("dequantize-words", lambda tf, x: dequantized(tf, x, WORD), [floats(2, 3) * 1e6]),
    Case("requantize", lambda tf, x: requantized(tf, x, 0.013, 5, -1), [floats(4, 5)]),
    Case("requantize-by_axis", lambda tf, x: requantized(tf, x, SCALES, ZEROS, 0), [floats(3, 5)]),
    Case("add_and_clip", added_and_clipped, [floats(6, 3), floats(3)]),
    product("Dot", "by_channel", floats(2, 7), (7, 3), 1),
    product("Dot", "beyond_float32", floats(2, 1400, low=1.5), (1400, 3), 1),
    product("DotHybrid", "by_channel", floats(3, 7) * np.float32([[1], [0], [5]]), (7, 3), 1),
    product("Convolution", "same", IMAGES, (3, 2, 2, 3), 3, **SAME),
    product(
        *("Convolution", "default_layout", floats(2, 4, 5), (6, 2, 2), -1),
        padding="EXPLICIT",
        explicit_padding=[2, 1],
        lhs_dilation=[2],
        rhs_dilation=[2],
        feature_group_count=2,
    ),
    product("ConvolutionHybrid", "same", IMAGES, (3, 2, 2, 3), 3, **SAME),
]
