"""Each op's integer form, on LiteRT's own kernels and on XNNPACK's."""

import numpy as np
import pytest

from tests.support.quantized_graphs import File, feeds, fidelity, model, normal, quantize, type_of
from tflower.backends.tflite.builtins import BUILTINS
from tflower.backends.tflite.integers.rules import KERNELS

SHAPE = (1, 4, 4, 4)
SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
POOL = {"ksize": [1, 2, 2, 1], **SAME}
PADDING = [[0, 0], [1, 1], [1, 0], [0, 0]]


def hard_swish(tf, x):
    return tf.Mul(x, tf.Mul(tf.Relu6(tf.AddV2(x, 3)), 1 / 6))


# `x` and `y` are computed tensors of SHAPE, and `positive` lies between 1 and 3.
OPS = {
    "abs": lambda tf, x, y, positive: tf.Abs(x),
    "add": lambda tf, x, y, positive: tf.AddV2(x, y),
    "add_constant": lambda tf, x, y, positive: tf.AddV2(x, normal(4, 1)),
    "average_pool": lambda tf, x, y, positive: tf.AvgPool(x, **POOL),
    "batch_matmul": lambda tf, x, y, positive: tf.BatchMatMulV2(x, y),
    "batch_matmul_constant": lambda tf, x, y, positive: tf.BatchMatMulV2(x, normal(4, 4, 3)),
    "batch_to_space": lambda tf, x, y, positive: tf.BatchToSpaceND(
        tf.Reshape(x, [4, 2, 2, 4]), [2, 2], [[0, 0], [0, 1]]
    ),
    "broadcast_to": lambda tf, x, y, positive: tf.BroadcastTo(x, [2, *SHAPE]),
    "concatenation": lambda tf, x, y, positive: tf.ConcatV2([x, y, normal(*SHAPE)], 3),
    "conv": lambda tf, x, y, positive: tf.Conv2D(x, normal(3, 3, 4, 2), **SAME),
    "conv_grouped": lambda tf, x, y, positive: tf.Conv2D(x, normal(3, 3, 2, 4), **SAME),
    "dense": lambda tf, x, y, positive: tf.BatchMatMulV2(x, normal(4, 3)),
    "depth_to_space": lambda tf, x, y, positive: tf.DepthToSpace(x, block_size=2),
    "depthwise": lambda tf, x, y, positive: tf.DepthwiseConv2dNative(x, normal(3, 3, 4, 2), **SAME),
    "divide": lambda tf, x, y, positive: tf.RealDiv(x, 7),
    "elu": lambda tf, x, y, positive: tf.Elu(x),
    "exp": lambda tf, x, y, positive: tf.Exp(positive),
    "fill": lambda tf, x, y, positive: tf.Fill([2, 3], tf.Max(x, [0, 1, 2, 3])),
    "gather": lambda tf, x, y, positive: tf.GatherV2(x, [3, 0, 3], 1),
    "gather_nd": lambda tf, x, y, positive: tf.GatherNd(x, [[0, 1], [0, 3]]),
    "gelu": lambda tf, x, y, positive: tf.Mul(
        tf.Mul(x, 0.5), tf.AddV2(tf.Erf(tf.Mul(x, 0.5**0.5)), 1)
    ),
    "hard_swish": lambda tf, x, y, positive: hard_swish(tf, tf.AddV2(x, y)),
    "hard_swish_of_a_layer": lambda tf, x, y, positive: hard_swish(tf, x),
    "leaky_relu": lambda tf, x, y, positive: tf.LeakyRelu(x),
    "log": lambda tf, x, y, positive: tf.Log(positive),
    "log_softmax": lambda tf, x, y, positive: tf.LogSoftmax(x),
    "logistic": lambda tf, x, y, positive: tf.Sigmoid(x),
    "max_pool": lambda tf, x, y, positive: tf.MaxPool(x, **POOL),
    "maximum": lambda tf, x, y, positive: tf.Maximum(x, y),
    "mean": lambda tf, x, y, positive: tf.Mean(x, [1, 2]),
    "minimum": lambda tf, x, y, positive: tf.Minimum(x, y),
    "mirror_pad": lambda tf, x, y, positive: tf.MirrorPad(x, PADDING, mode="REFLECT"),
    "mul": lambda tf, x, y, positive: tf.Mul(x, y),
    "negate": lambda tf, x, y, positive: tf.Neg(x),
    "pack": lambda tf, x, y, positive: tf.Pack([x, y], axis=1),
    "pad": lambda tf, x, y, positive: tf.Pad(x, PADDING),
    "padv2": lambda tf, x, y, positive: tf.PadV2(x, PADDING, 1.5),
    "prelu": lambda tf, x, y, positive: tf.Sub(tf.Relu(x), tf.Mul(tf.Relu(tf.Neg(x)), normal(4))),
    "prelu_of_each_pixel": lambda tf, x, y, positive: tf.Sub(
        tf.Relu(y), tf.Mul(tf.Relu(tf.Neg(y)), normal(*SHAPE[1:]))
    ),
    "reduce_min": lambda tf, x, y, positive: tf.Min(x, [1]),
    "relu": lambda tf, x, y, positive: tf.Relu(x),
    "relu1": lambda tf, x, y, positive: tf.Minimum(tf.Maximum(x, -1), 1),
    "relu6": lambda tf, x, y, positive: tf.Relu6(x),
    "resize_bilinear": lambda tf, x, y, positive: tf.ResizeBilinear(x, [6, 7]),
    "resize_nearest": lambda tf, x, y, positive: tf.ResizeNearestNeighbor(x, [6, 7]),
    "reverse": lambda tf, x, y, positive: tf.ReverseV2(x, [2]),
    "rsqrt": lambda tf, x, y, positive: tf.Rsqrt(positive),
    "select": lambda tf, x, y, positive: tf.SelectV2(normal(4) > 0.5, x, y),
    "slice": lambda tf, x, y, positive: tf.Slice(x, [0, 1, 1, 0], [1, 2, 2, 4]),
    "softmax": lambda tf, x, y, positive: tf.Softmax(x),
    "space_to_batch": lambda tf, x, y, positive: tf.SpaceToBatchND(x, [2, 2], [[0, 0], [1, 1]]),
    "space_to_depth": lambda tf, x, y, positive: tf.SpaceToDepth(x, block_size=2),
    "split": lambda tf, x, y, positive: tf.Sub(*tf.call("Split", 3, x, num_split=2)),
    "split_v": lambda tf, x, y, positive: tf.Sub(*tf.call("SplitV", x, [1, 3], 3, num_split=2)),
    "sqrt": lambda tf, x, y, positive: tf.Sqrt(positive),
    "square": lambda tf, x, y, positive: tf.Square(x),
    "squared_difference": lambda tf, x, y, positive: tf.SquaredDifference(x, y),
    "strided_slice": lambda tf, x, y, positive: tf.StridedSlice(x, [0, 0], [1, 4], [1, 2]),
    "sum": lambda tf, x, y, positive: tf.Sum(x, [3]),
    "tanh": lambda tf, x, y, positive: tf.Tanh(x),
    "tile": lambda tf, x, y, positive: tf.Tile(x, [1, 2, 1, 2]),
    "top_k": lambda tf, x, y, positive: tf.call("TopKV2", x, 2)[0],
    "transpose": lambda tf, x, y, positive: tf.Transpose(x, [0, 2, 1, 3]),
    "transpose_conv": lambda tf, x, y, positive: tf.Conv2DBackpropInput(
        [1, 8, 8, 2], normal(3, 3, 2, 4), x, strides=[1, 2, 2, 1], padding="SAME"
    ),
    "unpack": lambda tf, x, y, positive: tf.AddN(tf.call("Unpack", x, num=4, axis=1)),
    "update_slice": lambda tf, x, y, positive: tf.XlaDynamicUpdateSlice(
        x, tf.Mean(y, [1], keep_dims=True), [0, 2, 0, 0]
    ),
}
ELSEWHERE = {"arg_max", "arg_min", "assign_variable", "expand_dims", "shape", "squeeze"}
"""Those that give no floats, or that only unknown sizes call for."""


def every_op(tf, given):
    x, y = (tf.conv("source", given, normal(1, 1, 4, 4, seed=seed) / 2) for seed in (1, 2))
    positive = tf.AddV2(tf.Tanh(y), 2)
    return {name: build(tf.named(name), x, y, positive) for name, build in OPS.items()}


@pytest.fixture(scope="module", params=[8, 16])
def built(request, tmp_path_factory):
    path = model(tmp_path_factory.mktemp("ops"), SHAPE, main=every_op)
    return request.param, path, quantize(path, f"int{request.param}", calibration=feeds(SHAPE))


def test_every_kernel_is_used(built):
    bits, _, converted = built
    found = {
        name for name, _, _, outputs in File(converted).ops() if type_of(outputs[0]) == f"INT{bits}"
    }
    wanted = {name for name, width in KERNELS if width == bits and name[4:] not in ELSEWHERE}
    assert found - {"QUANTIZE"} == {BUILTINS[name].code for name in wanted}


def test_only_ops_with_no_kernel_stay_in_float(built):
    bits, _, converted = built
    assert all(note.code == "stays-float" for note in converted.diagnostics)
    assert not [note for note in converted.diagnostics if (note.op, bits) in KERNELS]
    assert bits == 8 or "elu" in {note.node for note in converted.diagnostics}


@pytest.mark.parametrize("delegate", [True, False], ids=["xnnpack", "builtin"])
def test_results_are_close(built, delegate):
    bits, path, converted = built
    ratios = fidelity(path, converted, feeds(SHAPE), delegate=delegate)
    assert not {name: ratio for name, ratio in ratios.items() if ratio < {8: 27, 16: 38}[bits]}


def test_ops_that_move_values_keep_their_scale(built):
    for _, _, inputs, [output] in File(built[2]).ops("CONCATENATION", "MAX_POOL_2D", "PACK"):
        for x in inputs:
            np.testing.assert_array_equal(x.quantization.scale, output.quantization.scale)
            np.testing.assert_array_equal(x.quantization.zeroPoint, output.quantization.zeroPoint)


def test_fixed_ranges(built):
    bits, _, converted = built
    wanted = {"LOGISTIC": (2**-8, -128), "SOFTMAX": (2**-8, -128), "TANH": (2**-7, 0)}
    for name, _, _, [output] in File(converted).ops(*wanted):
        found = (*output.quantization.scale, *output.quantization.zeroPoint)
        assert found == (wanted[name] if bits == 8 else (2**-15, 0))
