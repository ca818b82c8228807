"""`--tune-for cpu` computes only the part of a tensor that is read."""

import re

import pytest

import tflower
from tests.support.case import floats
from tflower.building import Graph, ops


def layer_shapes(function, shape):
    with Graph() as graph:
        y = function(graph.input("x", shape))
    converted = tflower.convert(graph.model({"y": y}), "stablehlo", tune_for="cpu")
    assert converted.report["verification"]["status"] == "verified"
    pattern = r"(?:dot_general|convolution).*-> tensor<(\S+)xf32>"
    return re.findall(pattern, bytes(converted).decode())


def last(x):
    return ops.strided_slice(x, [0, -1], [0, 0], [1, 1], end_mask=1, shrink_axis_mask=2)


def rows(x, start, stop, step):
    return ops.strided_slice(x, [0, start], [0, stop], [1, step], end_mask=1)


def normalized(y):
    return ops.softmax(y - ops.max(y, 2, keep_dims=True) * floats(6, 1))


@pytest.mark.parametrize(
    ("head", "batch", "shape"),
    [
        (last, None, "?x1x5"),
        (lambda y: last(normalized(y)), 2, "2x1x5"),
        (lambda y: rows(y, 1, 6, 2), 2, "2x3x5"),
        (lambda y: ops.slice(ops.transpose(y, [1, 0, 2]), [4, 0, 0], [-1, -1, -1]), 2, "2x2x5"),
        (lambda y: rows(y, 0, 5, 1), 2, "2x6x5"),
        (lambda y: rows(y, 3, 1, -1), 2, "2x6x5"),
        (lambda y: last(y) + ops.sum(y, 1), 2, "2x6x5"),
        (lambda y: last(ops.cumsum(y, 1)), 2, "2x6x5"),
        (lambda y: last(ops.reshape(y, [2, 5, 6])), 2, "2x6x5"),
    ],
)
def test_a_layer_computes_the_rows_that_are_read(head, batch, shape):
    assert layer_shapes(lambda x: head(ops.tanh(x @ floats(4, 5))), (batch, 6, 4)) == [shape]


@pytest.mark.parametrize(
    ("size", "attrs", "shape"),
    [
        (8, {}, "2x4x4x5"),
        (7, {"padding": "VALID"}, "2x3x3x5"),
        (10, {"strides": [1, 2, 2, 1]}, "2x3x3x5"),
        (8, {"dilations": [1, 2, 2, 1]}, "2x8x8x5"),
    ],
)
def test_a_stride_passes_to_the_convolution_before(size, attrs, shape):
    def function(x):
        y = ops.conv2d(x, floats(3, 3, 4, 5), **{"strides": [1] * 4, "padding": "SAME"} | attrs)
        return ops.conv2d(ops.relu(y), floats(1, 1, 5, 6), strides=[1, 2, 2, 1], padding="VALID")

    assert layer_shapes(function, (2, size, size, 4))[0] == shape
